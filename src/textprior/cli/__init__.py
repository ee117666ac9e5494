"""The command line. Modules here import the library inside functions, so `--help` is quick."""

from textprior.cli.app import main

__all__ = ["main"]
