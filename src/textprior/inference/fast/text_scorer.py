"""What one text column adds to the scores, with its words, phrases and spelling scored together.

This is the fast twin of adding up each block times its table. A word's character n-grams always
come with it, so their weights are folded into the word's own, and only new words are spelt out.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from textprior.inference.acceleration import ACCELERATION
from textprior.inference.caching import cached
from textprior.inference.feature_table import FeatureTable
from textprior.inference.featurizers.base import Featurizer, Key
from textprior.inference.featurizers.spelling import Characters
from textprior.inference.featurizers.words import Emphasis, Grams, Length, Phrases, Words
from textprior.inference.sparse import SparseMatrix, dense, row_sum, weighted_sum
from textprior.inference.tables import stacked
from textprior.inference.tokens import Tokens, opening_length, split, tokenize

_LONG_TEXT = 5_000  # characters; a longer text is quicker as a batch
_WORDS_AT_ONCE = 20_000  # bounds the memory of their n-grams
_MOST_FOLDED_WEIGHTS = 1_000_000  # the first words are the common ones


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
        count, table = len(words.lexicon), weights[words.key]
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
                    first = words.lexicon.named[: _MOST_FOLDED_WEIGHTS // len(length)]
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
        lexicon, emphasis = self.words.lexicon, self.words.emphasis
        numbers, amounts = lexicon.of_distinct(tokens), emphasis.words(tokens)
        totals = amounts.renumbered(numbers, len(lexicon)) @ self.singles
        if self.spelling:
            new = np.flatnonzero((numbers < 0) | (numbers >= self.folded))
            for start in range(0, len(new), _WORDS_AT_ONCE):
                some = new[start : start + _WORDS_AT_ONCE]
                totals += _spelt(tokens.words, amounts, some, *self.spelling)
        if ACCELERATION.kernels_for(len(tokens.ids)) and self._is_dense and emphasis.is_plain:
            from_one = (numbers + 1).astype(np.uint64).take(tokens.ids)
            totals += self._features.compiled_sums(from_one, tokens.pointers)
        else:
            totals += np.concatenate([self._phrases(piece) for piece in tokens.pieces()])
        totals /= emphasis.norms(tokens)[:, None]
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
        numbers = [number + 1 for number in self.words.lexicon.find_few(tokens)]
        if self.words.weighting != "presence":
            return self._weighted_row(features.occurrences(numbers))
        new: Collection[str] = ()
        if self.spelling and (0 in numbers or folded < len(self.words.lexicon)):
            new = {word for word, n in zip(tokens, numbers, strict=True) if not 0 < n <= folded}
        if not self.words.emphasis.is_plain:
            return self._emphasised_row(tokens, numbers, new, opening_length(text, rules))
        compiled = ACCELERATION.kernels and self._is_dense
        sums = features.compiled_sum(numbers, new) if compiled else features.sum(numbers, new)
        return sums, (len(set(tokens)) or 1) ** -0.5, math.log1p(len(tokens))

    def _phrases(self, tokens: Tokens) -> np.ndarray:
        """(texts, contrasts): the weights of each text's phrases."""
        totals = np.zeros((len(tokens), len(self.length)))
        for grams, table in self.grams:
            totals += self.words.emphasis.weigh(partial(self._counts, grams), tokens) @ table
        return totals

    def _counts(self, grams: Grams, tokens: Tokens) -> SparseMatrix:
        columns = grams.columns(self.words.lexicon.numbers(tokens), tokens.pointers)
        return SparseMatrix.of_runs(columns, tokens.pointers, len(grams.index))

    def _emphasised_row(
        self, tokens: list[str], numbers: list[int], new: Collection[str], opening: int
    ) -> tuple[np.ndarray, float, float]:
        features, emphasis = self._features, self.words.emphasis
        found, early = (features.occurrences(one).tolist() for one in (numbers, numbers[:opening]))
        of_features = _amounts(emphasis, found, early)
        of_words = _amounts(emphasis, tokens, tokens[:opening])
        amounts = np.fromiter(of_features.values(), float)
        sums = weighted_sum(amounts, list(of_features), features.weights)
        for amount in {of_words[word] for word in new}:
            sums += amount * features.spelling_sum([w for w in new if of_words[w] == amount])
        return sums, 1 / (math.hypot(*of_words.values()) or 1), math.log1p(len(tokens))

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


def _spelt(
    words: list[str], amounts: SparseMatrix, chosen: np.ndarray, characters: Characters, table: Any
) -> np.ndarray:
    """(texts, contrasts): the weights of the n-grams of the `chosen` among the words."""
    places = np.full(len(words), -1, np.int32)
    places[chosen] = np.arange(len(chosen))
    held = amounts.renumbered(places, len(chosen))
    grams = characters.of_words([words[word] for word in chosen.tolist()])[held.indices]
    values, shape = held.data.repeat(grams.lengths), (amounts.shape[0], grams.shape[1])
    return SparseMatrix(values, grams.indices, grams.indptr[held.indptr], shape) @ table


def _amounts(emphasis: Emphasis, found: list[Any], in_opening: list[Any]) -> dict[Any, float]:
    """Return what `Emphasis.weigh` gives each distinct item of one text."""
    if emphasis.repeats:
        amounts = {item: 1 + math.log(count) for item, count in Counter(found).items()}
    else:
        amounts = dict.fromkeys(found, 1.0)
    for item in set(in_opening):
        amounts[item] *= emphasis.opening
    return amounts
