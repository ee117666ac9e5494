"""Sizes and patterns of files, as a command is given them."""

import glob
import os
import re
from collections.abc import Sequence

from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError

_SIZE = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+) *(?:([kmgt])(i?)b?|b?)")


def parse_size(text: str) -> int:
    """`4GB`, `500M` or `1.5GiB` in bytes."""
    if not (found := _SIZE.fullmatch(text.strip().lower())) or (not found[2] and len(found[1]) < 7):
        raise InputError(f"--memory got {quoted(text)}. Give a size and its unit, as in 4GB.")
    power = "kmgt".index(found[2]) + 1 if found[2] else 0
    return int(float(found[1]) * (1024 if found[3] else 1000) ** power)


def expanded(paths: Sequence[str]) -> list[str]:
    """With the files of each pattern that names none as it stands."""
    found = []
    for path in paths:
        plain = os.path.lexists(path) or not re.search(r"[*?[]", path)
        files = [path] if plain else sorted(glob.glob(os.path.expanduser(path), recursive=True))  # noqa: PTH111, PTH207
        if not files:
            raise InputError(f"No file matches {quoted(path, 200)}. Check the pattern.")
        found += files
    return found
