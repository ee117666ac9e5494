"""What the user is told of repeated texts that no split can keep apart, or that disagree."""

from dataclasses import replace

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.tokens import Tokens
from textprior.runtime.display import counted
from textprior.runtime.errors import warn
from textprior.validation.copies import crossing, labels_of_texts, with_copies

_FEWEST_TEXTS, _ROWS_OF_A_CHOICE = 10, 20


def with_copies_apart(data: Dataset) -> Dataset:
    """`with_copies`, unless the texts are a handful of choices, as from a menu.

    Those come with every label, so their rows are separate trials, and no new text will come.
    """
    data = with_copies(data)
    assert data.copies is not None
    sizes = np.bincount(data.copies)
    few = len(sizes) < _FEWEST_TEXTS and sizes.min() >= _ROWS_OF_A_CHOICE
    if not few or labels_of_texts(data).min() < 2:
        return data
    warn(
        f"The {len(data):,} rows have only {counted(len(sizes), 'distinct text')}, each under "
        "several labels. Validation tells how the model does on those texts, not on new ones."
    )
    return replace(data, copies=np.arange(len(data)))


def warn_of_later_copies(data: Dataset) -> None:
    if data.copies is None or data.times is None:
        return
    first = np.full(data.copies.max() + 1, np.inf)
    np.minimum.at(first, data.copies, data.times)
    if later := int(np.sum(data.times > first[data.copies])):
        warn(
            f"{later:,} of the {len(data):,} rows are copies of earlier rows. The time split lets "
            "them cross, so validation is too good unless texts will repeat as often in use."
        )


def copies_in_training(train: Dataset, other: Dataset, role: str) -> int:
    """How many of the `other` rows have a copy in `train`, with a warning if any does."""
    blank = (replace(rows, labels=np.zeros(len(rows))) for rows in (train, other))
    both = Dataset.followed_by(*blank)
    both._tokens.update({n: _end_to_end(train.tokens(n), other.tokens(n)) for n in train.texts})
    both = with_copies(both)
    count = int(crossing(both, np.arange(len(train)), np.arange(len(train), len(both))).sum())
    warn_of_crossing(count, len(other), role)
    return count


def warn_of_crossing(count: int, rows: int, role: str) -> None:
    if count:
        warn(
            f"{count:,} of the {rows:,} {role} rows ({count / rows:.1%}) are copies of training "
            "rows, so their score is too good unless texts will repeat as often in use."
        )


def _end_to_end(first: Tokens, second: Tokens) -> Tokens:
    """Far quicker than tokenizing both again."""
    words = list(dict.fromkeys([*first.words, *second.words]))
    ids = second.lookup({word: place for place, word in enumerate(words)})[second.ids]
    pointers = np.append(first.pointers, first.pointers[-1] + second.pointers[1:])
    return Tokens(words, np.append(first.ids, ids), pointers)
