"""Signs that a score is too good: a field that holds the label, or rows seen in training."""

from hashlib import blake2b

import numpy as np
import polars as pl

from textprior.inference.dataset import Dataset

_FEWEST_ERRORS = 10  # of always guessing the largest class; below this, luck explains anything
_ERRORS_LEFT = 0.1


def leaking_fields(data: Dataset) -> dict[str, float]:
    """The fields whose value alone gives nearly every label, with the accuracy of that."""
    baseline_errors = len(data) - np.bincount(data.y).max()
    if baseline_errors < _FEWEST_ERRORS:
        return {}
    found = {}
    for name, column in data.fields.items():
        hits = _right_from_other_rows(_cell_keys(column), data.y)
        if len(data) - hits <= _ERRORS_LEFT * baseline_errors:
            found[name] = hits / len(data)
    return found


def fingerprints(data: Dataset) -> np.ndarray:
    """A 64-bit hash of each row's texts and metadata, the same in every version."""
    columns = [*data.texts.values(), *map(_cell_keys, data.fields.values())]
    digests = b"".join(
        blake2b("\x1e".join(row).encode(), digest_size=8).digest()
        for row in zip(*columns, strict=True)
    )
    return np.frombuffer(digests, dtype="<i8")


def _cell_keys(column: np.ndarray) -> list[str]:
    return ["\x1f".join(sorted(ids)) for ids in column]


def _right_from_other_rows(keys: list[str], y: np.ndarray) -> int:
    """Rows whose label is still the most common one of their key when they are left out."""
    cells = pl.DataFrame({"key": keys, "label": y}).group_by("key", "label").len()
    counts = cells.group_by("key").agg(pl.col("len").cast(pl.Int64).sort(descending=True))
    first = counts["len"].list.first()
    second = counts["len"].list.get(1, null_on_oob=True).fill_null(0)
    return int(first.filter(first - 1 > second).sum())
