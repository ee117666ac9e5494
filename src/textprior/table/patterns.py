"""Patterns that name several files."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError
from textprior.table.source import refuse_address

# What Spark and Dask leave beside a table's parts.
_BOOKKEEPING = {"_SUCCESS", "_metadata", "_common_metadata"}


def expanded(paths: Sequence[str]) -> list[str]:
    """Return the paths, with each pattern replaced by its files. A real path is no pattern."""
    found = []
    for path in paths:
        refuse_address(path)
        is_pattern = not os.path.lexists(path) and re.search(r"[*?[]", path)
        found += _matches(path) if is_pattern else [path]
    return [path for path in found if Path(path).name not in _BOOKKEEPING] or found


def _matches(pattern: str) -> list[str]:
    paths = sorted(glob.glob(os.path.expanduser(pattern), recursive=True))  # noqa: PTH111, PTH207
    if not paths:
        raise InputError(f"No file matches {quoted(pattern, 200)}. Check the pattern.")
    # `**` matches a folder and its files, which must not be read twice.
    matched = set(map(Path, paths))
    return [path for path in paths if matched.isdisjoint(Path(path).parents)]
