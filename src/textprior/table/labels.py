"""Labels: which spellings are one class, and in what order the classes stand."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, Self

import numpy as np
import polars as pl

from textprior.inference.cells import plain, tidy
from textprior.inference.targets import label_name
from textprior.runtime.display import listed, quoted
from textprior.runtime.errors import InputError, warn
from textprior.table.frames import as_series
from textprior.table.limits import MAX_CLASSES

Label = bool | int | float | str
Key = Decimal | str

_NUMBER = re.compile(
    r"[+-]?(?:[0-9]{1,60}(?:\.[0-9]{0,60})?|\.[0-9]{1,60})(?:[eE][+-]?[0-9]{1,2})?"
)
_JOINER = re.compile(r"(?<=\w)[\s_-]+(?=\w)")


class LabelSet:
    """The classes of a model.

    classes: the labels, with the type and spelling that training gave them.
    names: the same as strings.
    values: the positions of ordered labels, or None.
    """

    def __init__(self, classes: Sequence[Label], values: Sequence[float] | None = None) -> None:
        self._labels = list(classes)
        self._index = {_key(label): index for index, label in enumerate(classes)}
        self.classes = np.array(classes)
        self.names = list(map(label_name, classes))
        self.values = None if values is None else np.array(values, dtype=float)

    @classmethod
    def fit(cls, values: Any, order: Sequence[Any] | None = None, column: str = "label") -> Self:
        """Find the classes of the training rows. Empty labels belong to none."""
        spellings: dict[Key, list[Label]] = {}
        sizes: dict[Key, int] = {}
        distinct, codes = _distinct(values, column)
        for value, size in zip(distinct, np.bincount(codes).tolist(), strict=True):
            if (key := _key(value)) != "":
                label = value if isinstance(value, bool | int | float) else tidy(value)
                spellings.setdefault(key, []).append(label)
                sizes[key] = sizes.get(key, 0) + size
        labels = {key: found[0] for key, found in spellings.items()}
        _check_count(list(labels.values()), sum(sizes.values()), column)
        _warn_of_twins(spellings)
        if lonely := [labels[key] for key, size in sizes.items() if size == 1]:
            warn(
                f"These classes have only one row each: {listed(lonely)}. They are kept, but will "
                "seldom be predicted. Add rows, or leave them out with --ignore-label."
            )
        numeric = all(isinstance(key, Decimal) for key in labels)
        if order is not None:
            keys = _in_order(labels, order)
        else:
            keys = sorted(
                labels, key=(lambda key: key) if numeric else lambda key: str(labels[key])
            )
        positions: list[float] | None = None
        if numeric and keys in (sorted(keys), sorted(keys, reverse=True)):
            positions = [float(key) for key in keys]
        elif order is not None:
            positions = list(range(len(keys)))
        return cls([labels[key] for key in keys], positions)

    def __len__(self) -> int:
        return len(self._labels)

    def encode(self, values: Any) -> np.ndarray:
        """The class index of each label; -1 for one that is empty or unknown."""
        return _by_key(values, lambda key: self._index.get(key, -1), np.int64)

    def state(self) -> dict[str, Any]:
        values = None if self.values is None else self.values.tolist()
        return {"classes": list(self._labels), "values": values}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(state["classes"], state["values"])


def is_empty(values: Any) -> np.ndarray:
    """Which labels are null, NaN or only spaces."""
    return _by_key(values, lambda key: key == "", np.bool_)


def matches(values: Any, spellings: Sequence[Any]) -> np.ndarray:
    """Which labels are one of `spellings`."""
    keys = {_key(plain(spelling)) for spelling in spellings}
    return _by_key(values, keys.__contains__, np.bool_)


def _key(value: Any) -> Key:
    """Labels with equal keys are one class: 0, `0` and `0.0`; True and `TRUE`."""
    text = tidy(value)
    if _NUMBER.fullmatch(text):
        return Decimal(text)
    return text.lower() if text.lower() in ("true", "false") else text


def _by_key(values: Any, function: Callable[[Key], Any], dtype: type) -> np.ndarray:
    distinct, codes = _distinct(values, str(getattr(values, "name", None) or "label"))
    return np.array([function(_key(value)) for value in distinct], dtype=dtype)[codes]


def _distinct(values: Any, name: str) -> tuple[list, np.ndarray]:
    """The distinct values in order of appearance, and each row's index among them."""
    column = as_series(values, name)
    if column.dtype.is_nested():
        raise InputError(
            f"Column {quoted(name)} holds lists or objects, but a row can have only one label. "
            "Keep one label per row, or train one model per label."
        )
    if column.dtype == pl.Float32:
        column = column.cast(pl.String).cast(pl.Float64)
    if column.dtype.is_float() and column.is_infinite().any():
        raise InputError(f"Column {quoted(name)} holds an infinite label. Remove those rows.")
    index: dict[Any, int] = {}
    cells = (column.fill_nan(None) if column.dtype.is_float() else column).to_list()
    codes = np.array([index.setdefault(cell, len(index)) for cell in cells], dtype=np.int64)
    return list(index), codes


def _check_count(labels: list[Label], rows: int, column: str) -> None:
    name = quoted(column)
    if not labels:
        raise InputError(f"Column {name} has no labels. Choose the label column with --label.")
    if len(labels) == 1:
        raise InputError(
            f"Column {name} has only one class, {listed(labels)}. "
            "Training needs rows of at least two classes."
        )
    if len(labels) > max(3, 0.8 * rows):
        raise InputError(
            f"Column {name} has a different label on nearly every row ({len(labels):,} in "
            f"{rows:,} rows), so it looks like an id, a text or a measurement. "
            "Choose another column with --label, or group its values into classes."
        )
    if len(labels) > MAX_CLASSES:
        raise InputError(
            f"Column {name} has {len(labels):,} classes, past the limit of {MAX_CLASSES:,}. "
            "Merge or leave out the rare ones."
        )


def _warn_of_twins(spellings: dict[Key, list[Label]]) -> None:
    merged = [forms for found in spellings.values() if len(forms := dict.fromkeys(found)) > 1]
    if merged:
        warn(f"Labels with one value are read as one class: {_pairs(merged)}.")
    alike: dict[str, list[Label]] = {}
    for key, found in spellings.items():
        if isinstance(key, str):
            loose = unicodedata.normalize("NFKC", key).casefold().removesuffix(".")
            alike.setdefault(_JOINER.sub("", loose), []).append(found[0])
    if twins := [group for group in alike.values() if len(group) > 1]:
        warn(
            f"These labels are nearly the same, and are kept as separate classes: {_pairs(twins)}. "
            "If they mean one class, spell them alike."
        )


def _pairs(groups: list) -> str:
    shown = "; ".join(" and ".join(map(quoted, list(group)[:4])) for group in groups[:5])
    return shown if len(groups) <= 5 else f"{shown}; and {len(groups) - 5:,} more"


def _in_order(labels: dict[Key, Label], order: Sequence[Any]) -> list[Key]:
    if isinstance(order, str) or not hasattr(order, "__iter__"):
        raise InputError("order must be a list of labels, such as ['low', 'mid', 'high'].")
    entries = [plain(entry) for entry in order]
    given = {_key(entry): entry for entry in entries}
    if len(given) < len(entries):
        raise InputError(f"The order {listed(entries)} names a label twice. Name each once.")
    if missing := [label for key, label in labels.items() if key not in given]:
        raise InputError(f"The order lacks {listed(missing)}. List every class, lowest first.")
    if unused := [entry for key, entry in given.items() if key not in labels]:
        warn(f"The order names {listed(unused)}, which no training row has.")
    return [key for key in given if key in labels]
