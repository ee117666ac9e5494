"""The features of a text that are made of whole tokens: words, pairs, phrases and its length."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from textprior.inference.caching import cached
from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import FeatureBlock, Featurizer, Key, Parts, Saved
from textprior.inference.keys import KeyIndex
from textprior.inference.lexicon import Lexicon
from textprior.inference.model import State
from textprior.inference.sparse import SparseMatrix
from textprior.inference.tokens import Tokens

_WORD_BITS = 21

Shape = tuple[int, ...]
"""How far each word of a feature stands from its first."""


@dataclass(frozen=True)
class Emphasis:
    """How much a feature counts in a text. By default, each that is present counts once.

    repeats: a feature that occurs n times counts 1 + log(n).
    opening: the factor on a feature that occurs in the text's opening (see `Tokens`).

    A row is divided by the length that its words have under the same rule, known or not. That
    scale needs no vocabulary, so every view shares it, and their weights add up into one table.
    """

    repeats: bool = False
    opening: float = 1.0

    @property
    def is_plain(self) -> bool:
        return not self.repeats and self.opening == 1

    def weigh(self, count: Callable[[Tokens], SparseMatrix], tokens: Tokens) -> SparseMatrix:
        """Return the (texts, features) amounts of the features that `count` counts."""
        counts = count(tokens)
        amounts = 1 + np.log(counts.data) if self.repeats else np.ones_like(counts.data)
        if self.opening != 1:
            amounts[counts.also_in(count(tokens.opening))] *= self.opening
        return replace(counts, data=amounts)

    def words(self, tokens: Tokens) -> SparseMatrix:
        """Return the amounts of `tokens.words` in each text."""
        return self.weigh(lambda texts: texts.distinct, tokens)

    def norms(self, tokens: Tokens) -> np.ndarray:
        """Return what each text's row is divided by."""
        if self.is_plain:
            squares = tokens.distinct.lengths
        else:
            amounts = self.words(tokens)
            squares = np.bincount(amounts.rows, amounts.data**2, len(tokens))
        return np.sqrt(np.maximum(squares, 1), dtype=np.float32)


@dataclass(frozen=True)
class Grams:
    """Features of several words. A key has the words' numbers as its digits in base `radix`."""

    shapes: list[Shape]
    radix: int
    index: KeyIndex

    def keys(self, numbers: np.ndarray, pointers: np.ndarray) -> Iterator[np.ndarray]:
        """For each shape, the key that starts at each token: -1 if a word is unknown or missing."""
        for shape in self.shapes:
            count = max(len(numbers) - shape[-1], 0)
            keys, signs = numbers.astype(np.int64), numbers.copy()
            for offset in shape[1:]:
                keys *= self.radix
                keys[:count] += numbers[offset : offset + count]
                signs[:count] |= numbers[offset : offset + count]
            keys |= signs >> 31
            past_the_end = pointers[1:, None] - np.arange(1, shape[-1] + 1)
            keys[past_the_end[past_the_end >= 0]] = -1
            yield keys

    def columns(self, numbers: np.ndarray, pointers: np.ndarray) -> np.ndarray:
        """(shapes, tokens): the place in `index` of the feature that starts there, or -1."""
        return np.stack([self.index.find(keys) for keys in self.keys(numbers, pointers)])


class NGrams(Featurizer):
    """Features that are each a few tokens at fixed distances."""

    shapes: ClassVar[list[Shape]]

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def columns(self, tokens: Tokens) -> np.ndarray:
        """(shapes, tokens): the feature that starts at each token, or -1."""

    def counts(self, tokens: Tokens) -> SparseMatrix:
        """(texts, features) occurrences."""
        parts = [
            SparseMatrix.of_runs(self.columns(piece), piece.pointers, len(self))
            for piece in tokens.pieces()
        ]
        return SparseMatrix.stack(parts)

    def emphasised(self, tokens: Tokens, emphasis: Emphasis) -> SparseMatrix:
        """(texts, features) values."""
        return emphasis.weigh(self.counts, tokens).divided(emphasis.norms(tokens))

    def attribute(self, row: Dataset, block: FeatureBlock, weights: np.ndarray) -> Parts:
        """Divide each feature's part evenly among the tokens of its occurrences."""
        tokens, cells = row.tokens(self.column), block.values
        each = np.zeros(len(self))
        each[cells.indices] = cells.data * weights[cells.indices] / self.counts(tokens).data
        shares = np.zeros(len(tokens.ids))
        for shape, columns in zip(self.shapes, self.columns(tokens), strict=True):
            starts = np.flatnonzero(columns >= 0)
            for offset in shape:
                shares[starts + offset] += each[columns[starts]] / len(shape)
        return {self.column: shares}


@dataclass(frozen=True, eq=False)
class Words(NGrams):
    """The words of a `lexicon`, and then `pairs` of its named words.

    A pair is kept as `first * len(lexicon) + second`, and the pairs are sorted.
    weighting: "presence", under `emphasis`; raw "counts"; or "tfidf", with `idf` as each feature's
    scale, in which "binary tfidf" counts a feature at most once.
    """

    kind = "words"
    shapes: ClassVar = [(0,), (0, 1)]
    lexicon: Lexicon
    pairs: np.ndarray
    weighting: Literal["presence", "counts", "tfidf", "binary tfidf"] = "presence"
    idf: np.ndarray | None = None
    emphasis: Emphasis = Emphasis()

    def __len__(self) -> int:
        return len(self.lexicon) + len(self.pairs)

    @cached
    def grams(self) -> Grams:
        return Grams(self.shapes[1:], len(self.lexicon), KeyIndex(self.pairs))

    @property
    def has_name(self) -> np.ndarray:
        """Whether each feature can be shown. A hashed word cannot."""
        has_name = np.ones(len(self), bool)
        has_name[len(self.lexicon.named) : len(self.lexicon)] = False
        return has_name

    def name(self, feature: int) -> str:
        """Return the word or pair of a feature that `has_name`."""
        named, count = self.lexicon.named, len(self.lexicon)
        if feature < count:
            return named[feature]
        first, second = divmod(int(self.pairs[feature - count]), count)
        return f"{named[first]} {named[second]}"

    def columns(self, tokens: Tokens) -> np.ndarray:
        numbers = self.lexicon.numbers(tokens)
        [pairs] = self.grams.columns(numbers, tokens.pointers)
        return np.stack([numbers, np.where(pairs >= 0, pairs + len(self.lexicon), -1)])

    def transform(self, data: Dataset) -> FeatureBlock:
        return FeatureBlock(self.weighted(data.tokens(self.column)))

    def weighted(self, tokens: Tokens) -> SparseMatrix:
        """(texts, features) values."""
        if self.weighting == "presence":
            return self.emphasised(tokens, self.emphasis)
        counts = self.counts(tokens)
        if self.weighting == "binary tfidf":
            counts.data[:] = 1
        return counts if self.idf is None else replace(counts, data=tfidf_values(counts, self.idf))

    def state(self) -> State:
        return {
            "words": self.lexicon.named,
            "hashes": self.lexicon.hashes,
            "steps": np.diff(self.pairs, prepend=0),  # small numbers, which compress well
            "weighting": self.weighting,
            "idf": self.idf,
            "emphasis": asdict(self.emphasis),
        }

    @classmethod
    def from_state(cls, column: str, state: State, saved: Saved) -> Self:
        lexicon, pairs = Lexicon(state["words"], state["hashes"]), np.cumsum(state["steps"])
        emphasis = Emphasis(**state["emphasis"])
        return cls(column, lexicon, pairs, state["weighting"], state["idf"], emphasis)


@dataclass(frozen=True, eq=False)
class Phrases(NGrams):
    """Phrases that a pair cannot hold, of a vocabulary of under 2²¹ `words`.

    All of a kind's `shapes` share their features.
    """

    words: Words
    index: KeyIndex

    def __len__(self) -> int:
        return len(self.index)

    @property
    def grams(self) -> Grams:
        return Grams(self.shapes, 1 << _WORD_BITS, self.index)

    def columns(self, tokens: Tokens) -> np.ndarray:
        return self.grams.columns(self.words.lexicon.numbers(tokens), tokens.pointers)

    def transform(self, data: Dataset) -> FeatureBlock:
        return FeatureBlock(self.emphasised(data.tokens(self.column), self.words.emphasis))

    def state(self) -> State:
        return {"steps": np.diff(self.index.keys, prepend=0)}

    @classmethod
    def from_state(cls, column: str, state: State, saved: Saved) -> Self:
        return cls(column, saved_words(column, saved), KeyIndex(np.cumsum(state["steps"])))


class Triples(Phrases):
    kind = "triples"
    shapes: ClassVar = [(0, 1, 2)]


class GappedPairs(Phrases):
    kind = "gaps"
    shapes: ClassVar = [(0, 2), (0, 3)]


class Length(Featurizer):
    """The logarithm of one more than a text's number of tokens."""

    kind = "length"

    def transform(self, data: Dataset) -> FeatureBlock:
        return FeatureBlock(np.log1p(data.tokens(self.column).lengths, dtype=np.float32)[:, None])


def saved_words(column: str, saved: Saved) -> Words:
    """Return a column's words, which a model file holds before the featurizers that share them."""
    words = saved.featurizers[Key(Words.kind, column)]
    assert isinstance(words, Words)
    return words


def tfidf_values(counts: Any, idf: np.ndarray) -> np.ndarray:
    """(1 + log count) · idf of each stored count, with each row scaled to unit length."""
    values = (1 + np.log(counts.data)) * idf[counts.indices]
    lengths = np.diff(counts.indptr)
    norms = np.sqrt(np.add.reduceat(values * values, counts.indptr[:-1][lengths > 0], dtype=float))
    return values / np.repeat(np.maximum(norms, 1e-12).astype(values.dtype), lengths[lengths > 0])
