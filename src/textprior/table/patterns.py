"""Patterns that name several files."""

import glob
import os
import re
from collections.abc import Sequence

from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError


def expanded(paths: Sequence[str]) -> list[str]:
    """Return the paths, with each pattern replaced by its files. A real path is no pattern."""
    found = []
    for path in paths:
        plain = os.path.lexists(path) or not re.search(r"[*?[]", path)
        files = [path] if plain else sorted(glob.glob(os.path.expanduser(path), recursive=True))  # noqa: PTH111, PTH207
        if not files:
            raise InputError(f"No file matches {quoted(path, 200)}. Check the pattern.")
        found += files
    return found
