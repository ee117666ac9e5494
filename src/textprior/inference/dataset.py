"""The rows of a table, in the one form that models read."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from textprior.inference.tokens import LATEST_RULES, Tokens, tokenize

_COLUMNS = ("texts", "fields", "numbers", "embeddings")
_ARRAYS = ("labels", "weights", "groups", "times", "copies", "truth", "given_weights")


@dataclass(frozen=True)
class Dataset:
    """Aligned columns, one entry per row.

    texts: text column → `objects` of strings.
    fields: metadata column → `objects` of tuples of distinct ids; an empty one is missing.
    labels: class indices, where -1 is a class that training never saw; or (rows, classes) booleans.
    weights: positive or zero row weights.
    given_weights: the user's own, before the factors for class and age.
    groups: integer codes; rows of one code stay on one side of every split.
    times: numbers, by which the training job holds later rows back. No learner sees them.
    numbers: number or date column → floats; NaN is missing.
    dates: those of `numbers` that are seconds since 1970.
    copies: integer codes, equal for rows that repeat one text; no split parts them.
    truth: what a label says beyond its class, such as its exact number. Its kind decides.
    embeddings: column of the user's vectors → (rows, length); a row of zeros is missing.
    """

    texts: dict[str, np.ndarray]
    fields: dict[str, np.ndarray]
    labels: np.ndarray | None = None
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    token_rules: int = LATEST_RULES
    numbers: dict[str, np.ndarray] = field(default_factory=dict)
    dates: frozenset[str] = frozenset()
    copies: np.ndarray | None = None
    truth: np.ndarray | None = None
    embeddings: dict[str, np.ndarray] = field(default_factory=dict)
    given_weights: np.ndarray | None = None
    _tokens: dict[str, Tokens] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(next(iter(self.texts.values())))

    @property
    def y(self) -> np.ndarray:
        """The labels of rows that are known to have them."""
        assert self.labels is not None
        return self.labels

    @property
    def w(self) -> np.ndarray:
        """The weights, which default to one."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def metadata(self) -> tuple[str, ...]:
        """The fields, numbers and dates."""
        return (*self.fields, *self.numbers)

    @property
    def text_bytes(self) -> int:
        return sum(len(text.encode()) for column in self.texts.values() for text in column)

    def tokens(self, column: str) -> Tokens:
        """A text column's tokens, found once for all who ask."""
        if column not in self._tokens:
            self._tokens[column] = tokenize(self.texts[column], self.token_rules)
        return self._tokens[column]

    def label_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the row and the class of each label that a row has."""
        if self.y.ndim == 1:
            return np.arange(len(self)), self.y
        rows, classes = np.nonzero(self.y)
        return rows, classes

    def label_codes(self) -> np.ndarray:
        """Return an integer for each row, equal where rows are labelled alike."""
        if self.y.ndim == 1:
            return self.y
        packed = np.ascontiguousarray(np.packbits(self.y, axis=1))
        return np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]

    def empty_texts(self) -> np.ndarray:
        """Which rows have nothing but spaces in every text column."""
        rows = zip(*self.texts.values(), strict=True)
        return np.array([not "".join(texts).strip() for texts in rows], dtype=bool)

    def updated(self, **changes: Any) -> Self:
        """Return a copy with other labels, weights or the like, which keeps the texts' tokens."""
        copy = replace(self, **changes)
        copy._tokens.update(self._tokens)
        return copy

    def take(self, rows: np.ndarray) -> Self:
        """The rows at these integer positions."""
        taken: dict[str, Any] = {
            kind: {name: column[rows] for name, column in getattr(self, kind).items()}
            for kind in _COLUMNS
        }
        for name in _ARRAYS:
            if (values := getattr(self, name)) is not None:
                taken[name] = values[rows]
        return replace(self, **taken)

    def take_with_tokens(self, rows: np.ndarray) -> Self:
        """Do as `take`, and keep the tokens that have been found, at the cost of their memory."""
        taken = self.take(rows)
        taken._tokens.update({name: tokens.take(rows) for name, tokens in self._tokens.items()})
        return taken

    def followed_by(self, other: Self) -> Self:
        """The labelled rows of both. Groups and times of two tables do not compare, and go."""
        joined: dict[str, Any] = dict.fromkeys(_ARRAYS)
        for kind in _COLUMNS:
            own, more = getattr(self, kind), getattr(other, kind)
            joined[kind] = {name: np.concatenate([own[name], more[name]]) for name in own}
        joined["labels"] = np.concatenate([self.y, other.y])
        if self.truth is not None and other.truth is not None:
            joined["truth"] = np.concatenate([self.truth, other.truth])
        if self.copies is not None and other.copies is not None:
            joined["copies"] = np.concatenate([self.copies, other.copies + self.copies.max() + 1])
        if self.weights is not None or other.weights is not None:
            joined["weights"] = np.concatenate(
                [one.w / (one.w.mean() or 1) for one in (self, other)]
            )
        return replace(self, **joined)

    def blank(self, *names: str) -> Self:
        """The same rows with these fields, numbers or dates missing."""
        numbers = {name: np.full(len(self), np.nan) for name in names if name in self.numbers}
        fields = {name: objects([()] * len(self)) for name in names if name not in numbers}
        return replace(self, fields=self.fields | fields, numbers=self.numbers | numbers)


def objects(cells: Collection[Any]) -> np.ndarray:
    """A column of Python values. `np.array` would make a matrix of tuples of one length."""
    return np.fromiter(cells, dtype=object, count=len(cells))
