"""`python -m textprior`, which is also how torchrun starts the command."""

import sys

from textprior.cli import main

if __name__ == "__main__":
    sys.exit(main())
