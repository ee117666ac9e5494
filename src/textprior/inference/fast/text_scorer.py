"""What one text column adds to the scores, with its words, phrases and spelling scored together.

This is the fast twin of adding up each block times its table. A word's character n-grams always
come with it, so their weights are folded into the word's own, and only new words are spelt out.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import repeat
from typing import Any, Self

import numpy as np

from textprior.inference.acceleration import ACCELERATION
from textprior.inference.caching import cached
from textprior.inference.feature_table import FeatureTable
from textprior.inference.featurizers.base import Featurizer, Key
from textprior.inference.featurizers.length import Length
from textprior.inference.featurizers.ngrams import Grams
from textprior.inference.featurizers.phrases import Phrases
from textprior.inference.featurizers.spelling import Characters
from textprior.inference.featurizers.words import Words
from textprior.inference.sparse import SparseMatrix, dense, row_sum, weighted_sum
from textprior.inference.tables import stacked
from textprior.inference.tokens import Tokens, split, tokenize

_LONG_TEXT = 5_000  # characters; a longer text is quicker as a batch
_WORDS_AT_ONCE = 20_000  # bounds the memory of their n-grams
# Words come in the order that training met them, so the first are the common ones.
_MOST_FOLDED_WEIGHTS = 1_000_000


@dataclass(frozen=True)
class TextScorer:
    """singles: (words, contrasts), whose first `folded` rows hold their spelling's weights too."""

    keys: list[Key]  # the blocks that it stands for
    words: Words
    table: Any  # that of its block
    singles: Any
    folded: int
    grams: list[tuple[Grams, Any]]
    spelling: tuple[Characters, Any] | None
    length: np.ndarray

    @classmethod
    def of(
        cls,
        words: Words,
        featurizers: Mapping[Key, Featurizer],
        weights: Mapping,
        saved: np.ndarray | None,
    ) -> Self:
        """saved: `folded_weights`, if the model's file has them."""
        count, table = len(words.words), weights[words.key]
        singles, pairs = table[:count], table[count:]
        keys, grams, spelling = [words.key], [(words.grams, pairs)], None
        folded, length = count, np.zeros(table.shape[1])
        for key, table in weights.items():
            one = featurizers[key]
            if key.column != words.column or words.weighting != "presence":
                continue
            if isinstance(one, Phrases):
                grams.append((one.grams, table))
            elif type(one) is Length:
                length = dense(table)[0].astype(float)
            elif type(one) is Characters:
                if saved is None:
                    first = words.words[: _MOST_FOLDED_WEIGHTS // len(length)]
                    saved = dense(singles[: len(first)]) + one.of_words(first) @ table
                folded = len(saved)
                singles = stacked([np.asarray(saved, np.float32), singles[folded:]])
                spelling = one, table
            else:
                continue
            keys.append(key)
        return cls(keys, words, weights[words.key], singles, folded, grams, spelling, length)

    @property
    def folded_weights(self) -> np.ndarray:
        return dense(self.singles[: self.folded])

    def score(self, tokens: Tokens) -> np.ndarray:
        """(texts, contrasts)"""
        if self.words.weighting != "presence":
            return self.words.weighted(tokens) @ self.table
        numbers, present = tokens.lookup(self.words.index), tokens.distinct
        totals = present.renumbered(numbers, len(self.words.words)) @ self.singles
        if self.spelling:
            new = np.flatnonzero((numbers < 0) | (numbers >= self.folded))
            for start in range(0, len(new), _WORDS_AT_ONCE):
                totals += self._spelt(tokens, new[start : start + _WORDS_AT_ONCE], *self.spelling)
        if ACCELERATION.kernels_for(len(tokens.ids)) and self._is_dense:
            from_one = (numbers + 1).astype(np.uint64).take(tokens.ids)
            totals += self._features.compiled_sums(from_one, tokens.pointers)
        else:
            totals += np.concatenate([self._phrases(one, numbers) for one in tokens.pieces()])
        totals /= np.sqrt(np.maximum(present.lengths, 1))[:, None]
        if self.length.any():
            totals += np.log1p(tokens.lengths)[:, None] * self.length
        return totals

    def row(self, text: str, rules: int) -> tuple[np.ndarray, float, float]:
        """(sums, a, b), where the text adds a · sums + b · `length`.

        It makes few calls of NumPy, each of which costs as much as ten tokens do.
        """
        if len(text) > _LONG_TEXT:
            return self.score(tokenize([text], rules))[0], 1.0, 0.0
        tokens, features, folded = split(text, rules), self._features, self.folded
        numbers = [number + 1 for number in map(self.words.index.get, tokens, repeat(-1))]
        if self.words.weighting != "presence":
            return self._weighted_row(features.occurrences(numbers))
        new: Collection[str] = ()
        if self.spelling and (0 in numbers or folded < len(self.words.words)):
            new = {word for word, n in zip(tokens, numbers, strict=True) if not 0 < n <= folded}
        compiled = ACCELERATION.kernels and self._is_dense
        sums = features.compiled_sum(numbers, new) if compiled else features.sum(numbers, new)
        return sums, (len(set(tokens)) or 1) ** -0.5, math.log1p(len(tokens))

    def _spelt(self, tokens: Tokens, words: np.ndarray, characters: Characters, table: Any) -> Any:
        """(texts, contrasts): the weights of the n-grams of each text's share of these words."""
        places = np.full(len(tokens.words), -1, np.int32)
        places[words] = np.arange(len(words))
        held = tokens.distinct.renumbered(places, len(words))
        grams = characters.of_words([tokens.words[word] for word in words.tolist()])[held.indices]
        shape = len(tokens), grams.shape[1]
        return SparseMatrix(grams.data, grams.indices, grams.indptr[held.indptr], shape) @ table

    def _phrases(self, tokens: Tokens, numbers: np.ndarray) -> np.ndarray:
        """(texts, contrasts): the weights of each text's distinct phrases."""
        numbers, totals = numbers.take(tokens.ids), np.zeros((len(tokens), len(self.length)))
        for grams, table in self.grams:
            columns = grams.columns(numbers, tokens.pointers)
            totals += SparseMatrix.of_runs(columns, tokens.pointers, len(grams.index)).sums(table)
        return totals

    def _weighted_row(self, found: np.ndarray) -> tuple[np.ndarray, float, float]:
        """Of counts or tf-idf."""
        words, weights = self.words, self._features.weights
        if words.idf is None:
            return row_sum(found, weights), 1.0, 0.0
        counts = Counter(found.tolist())
        found = np.fromiter(counts, np.intp, len(counts))
        values = words.idf.take(found).astype(float)
        if words.weighting == "tfidf":
            values *= [1 + math.log(count) for count in counts.values()]
        return weighted_sum(values, found, weights), 1 / max(values.dot(values) ** 0.5, 1e-12), 0.0

    @cached
    def _features(self) -> FeatureTable:
        return FeatureTable(self.singles, self.grams, self.spelling)

    @cached
    def _is_dense(self) -> bool:
        tables = [self.singles, *(table for _, table in self.grams), *(self.spelling or ())[1:]]
        return all(isinstance(table, np.ndarray) for table in tables)
