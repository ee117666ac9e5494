"""Words, and pairs of neighbouring words."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from textprior.inference.caching import cached
from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import FeatureBlock, Saved
from textprior.inference.featurizers.ngrams import Grams, NGrams
from textprior.inference.keys import KeyIndex
from textprior.inference.model import State
from textprior.inference.sparse import SparseMatrix
from textprior.inference.tokens import Tokens


@dataclass(frozen=True, eq=False)
class Words(NGrams):
    """A vocabulary whose features are `words`, then `pairs` of them.

    A pair is kept as `first * len(words) + second`, and the pairs are sorted.
    weighting: "presence", as in `NGrams`; raw "counts"; or "tfidf", with `idf` as each feature's
    scale, in which "binary tfidf" counts a feature at most once.
    """

    kind = "words"
    shapes: ClassVar = [(0,), (0, 1)]
    words: list[str]
    pairs: np.ndarray
    weighting: Literal["presence", "counts", "tfidf", "binary tfidf"] = "presence"
    idf: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.words) + len(self.pairs)

    @cached
    def index(self) -> dict[str, int]:
        return dict(zip(self.words, range(len(self.words)), strict=True))

    @cached
    def _identity(self) -> object:
        """Unlike `self`, it costs nothing to keep or to send to a worker."""
        return object()

    @cached
    def grams(self) -> Grams:
        return Grams(self.shapes[1:], len(self.words), KeyIndex(self.pairs))

    def name(self, column: int) -> str:
        if column < len(self.words):
            return self.words[column]
        pair = divmod(int(self.pairs[column - len(self.words)]), len(self.words))
        return " ".join(self.words[word] for word in pair)

    def numbers(self, tokens: Tokens) -> np.ndarray:
        """Each token's place in `words`, or -1."""
        if (found := tokens.looked_up.get(self._identity)) is None:
            found = tokens.looked_up[self._identity] = tokens.lookup(self.index)
        return found.take(tokens.ids)

    def columns(self, tokens: Tokens) -> np.ndarray:
        numbers = self.numbers(tokens)
        [pairs] = self.grams.columns(numbers, tokens.pointers)
        return np.stack([numbers, np.where(pairs >= 0, pairs + len(self.words), -1)])

    def transform(self, data: Dataset) -> FeatureBlock:
        if self.weighting == "presence":
            return super().transform(data)
        return FeatureBlock(self.weighted(data.tokens(self.column)))

    def weighted(self, tokens: Tokens) -> SparseMatrix:
        """(texts, features) counts or tf-idf."""
        counts = self.counts(tokens)
        if self.weighting == "binary tfidf":
            counts.data[:] = 1
        return counts if self.idf is None else replace(counts, data=tfidf_values(counts, self.idf))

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
    norms = np.sqrt(np.add.reduceat(values * values, counts.indptr[:-1][lengths > 0], dtype=float))
    return values / np.repeat(np.maximum(norms, 1e-12).astype(values.dtype), lengths[lengths > 0])
