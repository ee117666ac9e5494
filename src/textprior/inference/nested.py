"""Keys of nested objects, named with dots: `via.channel`."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from textprior.inference.cells import fold, plain

_ABSENT = object()


def parent_of(columns: Iterable[str], name: str) -> str | None:
    """The column whose objects `name` leads into, unless a column has that very name."""
    if "." not in name:
        return None
    path = fold(name) + "."
    found = [column for column in columns if path.startswith(fold(column) + ".")]
    parent = max(found, key=lambda column: len(fold(column)), default=None)
    return None if parent is None or fold(parent) == fold(name) else parent


def nested_cells(cells: list, parent: str, name: str) -> list | None:
    """What `name` holds in each of its parent's cells. None if there are cells and none has it."""
    keys = fold(name).split(".")[parent.count(".") + 1 :]
    objects = list(map(_parsed, cells))
    found = [_follow(value, keys) for value in objects]
    filled = [value for value, cell in zip(found, objects, strict=True) if cell]
    if filled and all(value is _ABSENT for value in filled):
        return None
    return [None if value is _ABSENT else value for value in found]


def _parsed(cell: Any) -> Any:
    """Files hold objects as JSON text."""
    if isinstance(cell, str) and cell.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return plain(cell)


def _follow(value: Any, keys: list[str]) -> Any:
    if not keys or value is None:
        return value
    if isinstance(value, list):  # the key of each object, as one flat list
        parts = [_follow(_parsed(item), keys) for item in value]
        lists = [
            part if isinstance(part, list) else [part] for part in parts if part is not _ABSENT
        ]
        return [item for part in lists for item in part] if lists else _ABSENT
    if isinstance(value, Mapping):
        for key, inner in value.items():
            if keys[: len(own := fold(str(key)).split("."))] == own:
                return _follow(inner, keys[len(own) :])
    return _ABSENT
