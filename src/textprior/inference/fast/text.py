"""What one text column adds to the scores, with its words, phrases and spelling scored together.

This is the fast twin of adding up each block times its table. A word's character n-grams always
come with it, so their weights are folded into the word's own, and only new words are spelt out.
There are three ways to one answer: a compiled kernel, NumPy for a batch, and NumPy for one text.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any, Self

import numpy as np

from textprior.inference.acceleration import ACCELERATION
from textprior.inference.alphabet import KNOWN_WORD, NEW_WORDS, PUNCTUATION, alphabet_of
from textprior.inference.caching import cached
from textprior.inference.dataset import Dataset
from textprior.inference.fast.feature_table import BucketIndex, FeatureTable
from textprior.inference.featurizers.base import Featurizer, Key
from textprior.inference.featurizers.spelling import Characters
from textprior.inference.featurizers.words import Emphasis, Grams, Length, Phrases, Words
from textprior.inference.hashing import BUCKET
from textprior.inference.sparse import SparseMatrix, dense, row_sum, weighted_sum
from textprior.inference.tables import stacked
from textprior.inference.tokens import (
    Tokens,
    kernel_input,
    kernel_text,
    opening_length,
    short_runs,
    split,
    tokenize,
)

_LONG_TEXT = 5_000  # characters; a longer text is quicker as a batch
_HUGE_TEXT = 100_000  # characters; the kernel's room for a longer text would be too large
_ONE_TEXT = np.zeros(0, np.int64)  # in place of where each text starts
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

    def lines(self, data: Dataset) -> np.ndarray:
        """Return a line for each text of the column.

        A line is what the text adds to each contrast, but for its length, and then its number of
        tokens and its familiarity.
        """
        kernels, column = ACCELERATION.scoring_kernels(), data.texts[self.words.column].tolist()
        if not kernels or max(map(len, column), default=0) > _HUGE_TEXT:
            return self._batch(data.tokens(self.words.column))
        lines, done = np.zeros((len(data), len(self.length) + 2)), 0
        alphabet = alphabet_of(data.token_rules).table
        for texts in short_runs(column):
            codes, starts = kernel_input(texts, data.token_rules)
            kernels.score_texts(lines, done, codes, starts, alphabet, *self._kernel_tables)
            done += len(texts)
        return lines

    def fill_line(self, lines: np.ndarray, place: int, text: str, rules: int, kernels: Any) -> None:
        """Write one text's line into a row of zeros."""
        if kernels and len(text) <= _HUGE_TEXT:
            codes, alphabet = kernel_text(text, rules), alphabet_of(rules).table
            kernels.score_texts(lines, place, codes, _ONE_TEXT, alphabet, *self._kernel_tables)
        elif len(text) > _LONG_TEXT:
            lines[place, : len(self.length) + 2] = self._batch(tokenize([text], rules))[0]
        else:
            self._fill_short_line(lines[place], text, rules)

    def _batch(self, tokens: Tokens) -> np.ndarray:
        lexicon = self.words.lexicon
        if self.words.weighting == "presence":
            sums = self._emphasised_batch(tokens)
        else:
            sums = self.words.weighted(tokens) @ self.table
        return np.column_stack([sums, tokens.lengths, lexicon.familiarity(tokens)])

    def _emphasised_batch(self, tokens: Tokens) -> np.ndarray:
        lexicon, emphasis = self.words.lexicon, self.words.emphasis
        numbers, amounts = lexicon.of_distinct(tokens), emphasis.words(tokens)
        totals = amounts.renumbered(numbers, len(lexicon)) @ self.singles
        if self.spelling:
            new = np.flatnonzero((numbers < 0) | (numbers >= self.folded))
            for start in range(0, len(new), _WORDS_AT_ONCE):
                some = new[start : start + _WORDS_AT_ONCE]
                totals += _spelt(tokens.words, amounts, some, *self.spelling)
        totals += np.concatenate([self._phrases(piece) for piece in tokens.pieces()])
        return totals / emphasis.norms(tokens)[:, None]

    def _phrases(self, tokens: Tokens) -> np.ndarray:
        """(texts, contrasts): the weights of each text's phrases."""
        totals = np.zeros((len(tokens), len(self.length)))
        for grams, table in self.grams:
            totals += self.words.emphasis.weigh(partial(self._counts, grams), tokens) @ table
        return totals

    def _counts(self, grams: Grams, tokens: Tokens) -> SparseMatrix:
        columns = grams.columns(self.words.lexicon.numbers(tokens), tokens.pointers)
        return SparseMatrix.of_runs(columns, tokens.pointers, len(grams.index))

    def _fill_short_line(self, line: np.ndarray, text: str, rules: int) -> None:
        """This makes few calls of NumPy, each of which costs as much as ten tokens do."""
        tokens, width = split(text, rules), len(self.length)
        numbers = [number + 1 for number in self.words.lexicon.find_few(tokens)]
        new: Collection[str] = ()
        folded = self.folded
        if self.spelling and (0 in numbers or max(numbers, default=0) > folded):
            new = {word for word, n in zip(tokens, numbers, strict=True) if not 0 < n <= folded}
        if self.words.weighting != "presence":
            sums, norm = self._weighted_sums(numbers)
        elif self.words.emphasis.is_plain:
            sums, norm = self._features.sum(numbers, new), math.sqrt(len(set(tokens)))
        else:
            sums, norm = self._emphasised_sums(tokens, numbers, new, opening_length(text, rules))
        np.divide(sums, norm or 1, out=line[:width])
        line[width] = len(tokens)
        if not PUNCTUATION.issuperset(compress(tokens, numbers)):
            line[width + 1] = KNOWN_WORD
        elif not PUNCTUATION.issuperset(tokens):
            line[width + 1] = NEW_WORDS

    def _emphasised_sums(
        self, tokens: list[str], numbers: list[int], new: Collection[str], opening: int
    ) -> tuple[np.ndarray, float]:
        features, emphasis = self._features, self.words.emphasis
        found, early = (features.occurrences(one).tolist() for one in (numbers, numbers[:opening]))
        of_features = _amounts(emphasis, found, early)
        of_words = _amounts(emphasis, tokens, tokens[:opening])
        amounts = np.fromiter(of_features.values(), float)
        sums = weighted_sum(amounts, list(of_features), features.weights)
        for amount in sorted({of_words[word] for word in new}):
            sums += amount * features.spelling_sum([w for w in new if of_words[w] == amount])
        return sums, math.hypot(*of_words.values())

    def _weighted_sums(self, numbers: list[int]) -> tuple[np.ndarray, float]:
        """Return the sums and the norm of a text's counts or tf-idf."""
        words, weights = self.words, self._features.weights
        found = self._features.occurrences(numbers)
        if words.idf is None:
            return row_sum(found, weights), 1.0
        counts = Counter(found.tolist())
        found = np.fromiter(counts, np.intp, len(counts))
        values = words.idf.take(found).astype(float)
        if words.weighting == "tfidf":
            values *= [1 + math.log(count) for count in counts.values()]
        return weighted_sum(values, found, weights), math.sqrt(values.dot(values))

    @cached
    def _features(self) -> FeatureTable:
        return FeatureTable(self.singles, self.grams, self.spelling)

    @cached
    def _kernel_tables(self) -> tuple[np.ndarray, ...]:
        """The last arguments of `scoring_kernels.score_texts`."""
        words, features = self.words, self._features
        letters = "\n".join([*words.lexicon.named, ""]).encode("utf-32-le", "surrogatepass")
        kernels = ACCELERATION.scoring_kernels()
        keys = kernels.word_keys(np.frombuffer(letters, "<u4"), words.lexicon.hashes)
        lexicon, index = BucketIndex(keys, BUCKET), BucketIndex(features.keys, BUCKET)
        if len(keys) != len(words.lexicon):  # the kernel trusts them to agree
            raise ValueError("a word has a line break")
        idf = np.zeros(0) if words.idf is None else words.idf
        if len(idf) not in (0, len(words)):
            raise ValueError("a table of weights is out of shape")
        spelling_mixer = int(features.spelling_mixer) if self.spelling else 0
        layout = [*lexicon.layout, *index.layout, self.folded, spelling_mixer]
        repeats = words.weighting == "tfidf" or words.emphasis.repeats
        rule = [words.weighting == "counts", repeats, words.emphasis.opening, len(self.length)]
        table = features.weights
        if isinstance(table, np.ndarray):
            values, columns, pointers = table.ravel(), np.zeros(0), np.zeros(0)
        else:
            values, columns, pointers = table.data, table.indices, table.indptr
        return (
            lexicon.table,
            index.table,
            np.array(layout, np.uint64),
            features.digits[:, 1:].copy(),
            np.array(rule, float),
            np.ascontiguousarray(idf, np.float32),
            np.ascontiguousarray(values, np.float32),
            np.ascontiguousarray(columns, np.int32),
            np.ascontiguousarray(pointers, np.int64),
        )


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
