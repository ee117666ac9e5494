"""Words, and pairs of neighbouring words."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import FeatureBlock, Saved
from textprior.inference.featurizers.ngrams import NGrams, Occurrences
from textprior.inference.keys import KeyIndex
from textprior.inference.model import State
from textprior.inference.tokens import Tokens


@dataclass(frozen=True, eq=False)
class Words(NGrams):
    """A vocabulary whose features are `words`, then `pairs` of them.

    A pair is kept as `first * len(words) + second`, and the pairs are sorted.
    weighting: "presence", as in `NGrams`; raw "counts"; or "tfidf", with `idf` as each feature's
    scale, in which "binary tfidf" counts a feature at most once.
    """

    kind = "words"
    words: list[str]
    pairs: np.ndarray
    weighting: Literal["presence", "counts", "tfidf", "binary tfidf"] = "presence"
    idf: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.words) + len(self.pairs)

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: column for column, word in enumerate(self.words)}

    @cached_property
    def _pair_index(self) -> KeyIndex:
        return KeyIndex(self.pairs)

    def name(self, column: int) -> str:
        if column < len(self.words):
            return self.words[column]
        pair = divmod(int(self.pairs[column - len(self.words)]), len(self.words))
        return " ".join(self.words[word] for word in pair)

    def numbers(self, tokens: Tokens) -> np.ndarray:
        """Each token's place in `words`, or -1."""
        return tokens.lookup(self.index)[tokens.ids]

    def pair_keys(self, numbers: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tokens at which two known words of one text start, and the key of each such pair."""
        starts = np.flatnonzero((numbers[:-1] >= 0) & (numbers[1:] >= 0) & (rows[:-1] == rows[1:]))
        return starts, numbers[starts].astype(np.int64) * len(self.words) + numbers[starts + 1]

    def occurrences(self, tokens: Tokens) -> Iterator[Occurrences]:
        numbers = self.numbers(tokens)
        known = np.flatnonzero(numbers >= 0)
        yield Occurrences((0,), known, numbers[known])
        starts, keys = self.pair_keys(numbers, tokens.rows)
        places = self._pair_index.find(keys)
        known = np.flatnonzero(places >= 0)
        yield Occurrences((0, 1), starts[known], places[known] + len(self.words))

    def transform(self, data: Dataset) -> FeatureBlock:
        if self.weighting == "presence":
            return super().transform(data)
        counts = self.counts(data.tokens(self.column))
        if self.weighting == "binary tfidf":
            counts.data[:] = 1
        return FeatureBlock(
            counts if self.idf is None else replace(counts, data=tfidf_values(counts, self.idf))
        )

    def state(self) -> State:
        # Differences of sorted keys are small, so they compress well.
        steps = np.diff(self.pairs, prepend=0)
        return {"words": self.words, "steps": steps, "weighting": self.weighting, "idf": self.idf}

    @classmethod
    def from_state(cls, column: str, state: State, saved: Saved) -> Self:
        pairs = np.cumsum(state["steps"])
        return cls(column, state["words"], pairs, state["weighting"], state["idf"])


def tfidf_values(counts: Any, idf: np.ndarray) -> np.ndarray:
    """(1 + log count) · idf of each stored count, with each row scaled to unit length."""
    values = (1 + np.log(counts.data)) * idf[counts.indices]
    lengths = np.diff(counts.indptr)
    norms = np.sqrt(np.add.reduceat(values * values, counts.indptr[:-1][lengths > 0]))
    return values / np.repeat(np.maximum(norms, 1e-12), lengths[lengths > 0])
