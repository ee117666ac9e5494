"""What is refused, or warned of, in a training column of labels."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from textprior.inference.cells import ids_in
from textprior.inference.folding import normalize
from textprior.runtime.display import listed, quoted
from textprior.runtime.errors import InputError, warn
from textprior.table.limits import MAX_CLASSES, MAX_SINGLE_ROW_CLASSES

_JOINER = re.compile(r"(?<=\w)[\s_-]+(?=\w)")
# An object, or a span of text such as [0, 5, "NAME"].
_OBJECT = re.compile(r"""(?:\[\s*)?\{\s*["'][^"']*["']\s*:|\[+[0-9]+, ?[0-9]+, ?["']""")


def check_classes(labels: Sequence[Any], sizes: Sequence[int], column: str) -> None:
    """For one label a row. `sizes` are the classes' numbers of rows."""
    name, rows = quoted(column), sum(sizes)
    if not labels:
        raise InputError(f"Column {name} has no labels. Choose the label column with --label.")
    check_labels(labels, column)
    warn_of_sets(labels, column)
    if len(labels) == 1:
        raise InputError(
            f"Column {name} has only one class, {listed(list(labels))}. "
            "Training needs rows of at least two classes."
        )
    if len(labels) > max(MAX_SINGLE_ROW_CLASSES, 0.8 * rows):
        raise InputError(
            f"Column {name} has a different label on nearly every row ({len(labels):,} in "
            f"{rows:,} rows; the limit is {MAX_SINGLE_ROW_CLASSES}), so it looks like an id, a "
            "text or a measurement. Choose another with --label, or group its values into classes."
        )
    if len(labels) == rows:
        warn(
            f"The {rows} classes of {name} have only one row each, so nothing can be validated. "
            "Add rows; or, if the column is an id, choose another with --label."
        )
    elif lonely := [label for label, size in zip(labels, sizes, strict=True) if size == 1]:
        warn(
            f"These classes have only one row each: {listed(lonely)}. They are learnt, but cannot "
            "be validated. Add rows, or leave them out with --ignore-label."
        )


def check_labels(labels: Sequence[Any], column: str) -> None:
    """For any number of labels a row."""
    if objects := [label for label in labels if _OBJECT.match(str(label))]:
        raise InputError(
            f"Column {quoted(column)} holds objects, such as {quoted(objects[0])}, and not labels. "
            f"Name the key that holds the label, as in --label {column}.KEY; for several labels "
            "a row, use --labels. Labels of spans cannot be learnt."
        )
    if len(labels) > MAX_CLASSES:
        raise InputError(
            f"Column {quoted(column)} has {len(labels):,} classes, past the limit of "
            f"{MAX_CLASSES:,}. Merge or leave out the rare ones."
        )


def warn_of_sets(labels: Sequence[Any], column: str) -> None:
    """`['a', 'b']` or `a;b`. Other marks occur in single labels too, so a part must recur."""
    texts = [label for label in labels if isinstance(label, str)]
    sets = [(text, column) for text in texts if text[0] == "[" and len(ids_in(text)) > 1]
    for mark in ";|,#":
        parts = {text: ids_in(text, mark) for text in texts}
        uses = Counter(part for own in parts.values() for part in own)
        sets += [
            (text, f"{column}='{mark}'")
            for text, own in parts.items()
            if len(own) > 1 and (mark == ";" or any(uses[part] > 1 for part in own))
        ]
    if sets:
        warn(
            f"Cells of {quoted(column)} such as {quoted(sets[0][0])} look like sets of labels, but "
            f"each is read as one label. For several labels a row, use --labels {sets[0][1]}."
        )


def warn_of_twins(classes: Sequence[list], value_of: Callable[[Any], Any]) -> None:
    """`classes` holds the spellings of each class; `value_of` gives a number's value, or None."""
    if merged := [forms for found in classes if len(forms := dict.fromkeys(found)) > 1]:
        warn(f"Labels with one value are read as one class: {_pairs(merged)}.")
    alike: dict[Any, list] = {}
    for label, *_ in classes:
        if (loose := value_of(label)) is None:
            text = normalize("NFKC", str(label)).casefold().removesuffix(".")
            loose = _JOINER.sub("", text)
        alike.setdefault(loose, []).append(label)
    if twins := [group for group in alike.values() if len(group) > 1]:
        warn(
            f"These labels are nearly the same, and are kept as separate classes: {_pairs(twins)}. "
            "If they mean one class, spell them alike."
        )


def _pairs(groups: list) -> str:
    shown = "; ".join(" and ".join(map(quoted, list(group)[:4])) for group in groups[:5])
    return shown if len(groups) <= 5 else f"{shown}; and {len(groups) - 5:,} more"
