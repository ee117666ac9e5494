"""How unlike every class a row is, judged by its scores and by the words of its best class."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import compress
from typing import Self

import numpy as np

from textprior.inference.caching import cached
from textprior.inference.dataset import Dataset
from textprior.inference.hashing import SIZES, gram_hashes
from textprior.inference.keys import KeyIndex
from textprior.inference.model import State
from textprior.inference.sparse import SparseMatrix, pointers_of, ranges
from textprior.inference.tokens import Tokens, split, tokenize

SIGNALS = ("margin", "lead", "cosine", "cover")

# Saved models depend on these.
_FIRST_TOKENS, _FIRST_CHARACTERS = 150, 1_500  # of a text; the second only saves time
_GRAM_SIZE = 4

_ROWS_AT_ONCE = 1_000


@dataclass(frozen=True, eq=False)
class ClassProfiles:
    """For each class, how many of its texts had each n-gram of characters.

    grams: the sorted hashes of the n-grams.
    cells: sorted, `class * len(grams) + gram` for each of the `counts`.
    texts: how many texts were counted.
    """

    grams: np.ndarray
    cells: np.ndarray
    counts: np.ndarray
    classes: int
    texts: int

    def likeness(self, data: Dataset, classes: np.ndarray) -> np.ndarray:
        """Return (rows, 2): the cosine and the cover of each row under its class.

        The cosine is to the class's mean. The cover is the share of the row's n-grams that the
        class has had. Rare n-grams weigh more in both. Both are NaN for a class with no profile.
        """
        if len(data) == 1:
            return self._likeness_of_one(data, classes)
        columns = [
            tokenize([text[:_FIRST_CHARACTERS] for text in texts], data.token_rules)
            for texts in data.texts.values()
        ]
        return self.likeness_of_tokens(columns, classes)

    def likeness_of_tokens(self, columns: list[Tokens], classes: np.ndarray) -> np.ndarray:
        """Return `likeness`, from the tokens of each text column."""
        sums = np.zeros((4, len(classes)))
        for column, tokens in enumerate(map(beginnings, columns)):
            spellings = word_grams(tokens.words, column)
            spellings = replace(spellings, indices=self._gram_index.find(spellings.indices))
            for start in range(0, len(tokens), _ROWS_AT_ONCE):
                part = slice(start, start + _ROWS_AT_ONCE)
                words = tokens.distinct[part]
                grams = spellings[words.indices]
                rows = words.rows.repeat(grams.lengths)
                terms = self._terms(grams.indices, classes[part][rows])
                sums[:, part] += [np.bincount(rows, term, words.shape[0]) for term in terms]
        return self._ratios(sums, classes)

    def state(self) -> State:
        return {
            "grams": self.grams.astype(np.uint32),
            "steps": np.diff(self.cells, prepend=0).astype(np.uint32),  # these compress well
            "counts": self.counts.astype(np.uint16),
            "classes": self.classes,
            "texts": self.texts,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        cells = np.cumsum(state["steps"], dtype=np.int64)
        return cls(state["grams"], cells, state["counts"], state["classes"], state["texts"])

    def _likeness_of_one(self, row: Dataset, classes: np.ndarray) -> np.ndarray:
        """Do the same for a server's usual request, in a third of the time."""
        sums = np.zeros((4, 1))
        for column, [text] in enumerate(row.texts.values()):
            tokens = split(text[:_FIRST_CHARACTERS], row.token_rules)[:_FIRST_TOKENS]
            words = list(dict.fromkeys(tokens))
            grams = self._gram_index.find(word_grams(words, column).indices)
            sums[:, 0] += self._terms(grams, classes).sum(axis=1)
        return self._ratios(sums, classes)

    def _terms(self, grams: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return what each n-gram adds to the two sides of the cosine, and then of the cover."""
        cells = self._cell_index.find(classes * len(self.grams) + grams)
        counts, idf = self._counts_or_zero.take(cells) * (grams >= 0), self._idf.take(grams)
        squares = idf * idf
        return np.array(
            [np.sqrt(idf) * counts * idf, idf, squares * counts / (counts + 1), squares]
        )

    def _ratios(self, sums: np.ndarray, classes: np.ndarray) -> np.ndarray:
        product, square, covered, whole = sums
        lengths = self._lengths[classes]
        cosine = product / np.maximum(np.sqrt(square) * lengths, 1e-9)
        found = np.array([cosine, covered / np.maximum(whole, 1e-9)]).T
        found[lengths == 0] = np.nan
        return found

    @cached
    def _counts_or_zero(self) -> np.ndarray:
        return np.append(self.counts, 0).astype(float)

    @cached
    def _idf(self) -> np.ndarray:
        """The inverse frequency of each n-gram, and last that of an unknown one."""
        size = len(self.grams)
        holders = np.bincount(self.cells % max(size, 1), self.counts, size + 1)
        return 1 + np.log((1 + self.texts) / (1 + holders.clip(max=self.texts)))

    @cached
    def _lengths(self) -> np.ndarray:
        classes, grams = np.divmod(self.cells, max(len(self.grams), 1))
        return np.sqrt(np.bincount(classes, (self.counts * self._idf[grams]) ** 2, self.classes))

    @cached
    def _gram_index(self) -> KeyIndex:
        return KeyIndex(self.grams)

    @cached
    def _cell_index(self) -> KeyIndex:
        return KeyIndex(self.cells)


@dataclass(frozen=True, eq=False)
class Novelty:
    """Ranks a row among ordinary validation rows, by the most unusual of its `SIGNALS`.

    centres: (classes, signals), what is usual for a row whose best class that is.
    spreads, weights: (signals,).
    knots: the rising `strangeness` of some validation rows; none if nothing was validated.
    shares: the novelty at each knot.
    """

    profiles: ClassProfiles
    centres: np.ndarray
    spreads: np.ndarray
    weights: np.ndarray
    knots: np.ndarray
    shares: np.ndarray

    def shortfalls(self, signals: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return how many deviations each signal is below the usual. A missing one is usual."""
        found = (self.centres[classes] - signals) / self.spreads
        found[np.isnan(found)] = 0
        return found

    def strangeness(self, signals: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return a soft maximum of the shortfalls: an outside text may fail in just one way."""
        return np.logaddexp.reduce(self.shortfalls(signals, classes) + np.log(self.weights), axis=1)

    def of_signals(self, signals: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return each row's novelty, from 0 to 1. It is NaN if nothing was validated."""
        if not len(self.knots):
            return np.full(len(signals), np.nan)
        strangeness = self.strangeness(signals, classes)
        shares = np.interp(strangeness, self.knots, self.shares)
        below = np.maximum(self.knots[0] - strangeness, 0)
        beyond = np.maximum(strangeness - self.knots[-1], 0)
        return 1 - (1 - shares / (1 + below)) / (1 + beyond)

    def state(self) -> State:
        state = {item.name: getattr(self, item.name) for item in fields(self)}
        state["profiles"] = self.profiles.state()
        return state

    @classmethod
    def from_state(cls, state: State) -> Self:
        values = dict(state)
        values["profiles"] = ClassProfiles.from_state(state["profiles"])
        return cls(**values)


def best_classes(scores: np.ndarray, other: Sequence[int] = ()) -> np.ndarray:
    """Return each row's class with the highest score, but for those of `other`."""
    if len(other):
        scores = scores.copy()
        scores[:, other] = -np.inf
    return scores.argmax(axis=1)


def signals_of(scores: np.ndarray, classes: np.ndarray, likeness: np.ndarray) -> np.ndarray:
    """Return the (rows, `SIGNALS`) of each row's class. Each is higher for a familiar row.

    The margin is the class's log odds. The lead is its score above the mean of all: unlike the
    margin, it stays high for a text that lies between two classes.
    """
    rest, rows = np.array(scores, np.float64), np.arange(len(scores))
    own = rest[rows, classes]
    lead = own - rest.mean(axis=1)
    rest[rows, classes] = -np.inf
    second = rest.max(axis=1)
    rest -= second[:, None]
    margin = own - second - np.log(np.exp(rest, out=rest).sum(axis=1))
    return np.column_stack([margin, lead, likeness])


def beginnings(tokens: Tokens) -> Tokens:
    """Return the part of each text that a profile reads, over only the words that it has."""
    lengths = tokens.lengths.clip(max=_FIRST_TOKENS)
    ids = tokens.ids[ranges(tokens.pointers[:-1], lengths)]
    is_used = np.bincount(ids, minlength=len(tokens.words)) > 0
    numbers = np.cumsum(is_used, dtype=np.int32) - 1
    return Tokens(list(compress(tokens.words, is_used)), numbers[ids], pointers_of(lengths))


def word_grams(words: Sequence[str], column: int) -> SparseMatrix:
    """Return the (words, hashes) n-grams of " word ". Each text column has its own hashes."""
    hashes, pointers = gram_hashes(words)
    grams = hashes[SIZES.index(_GRAM_SIZE)]
    too_short = pointers[:-1][grams[pointers[:-1]] < 0]
    grams[too_short] = hashes[0, too_short]
    present = grams >= 0
    keys, starts = grams[present] ^ column, pointers_of(present)[pointers]
    return SparseMatrix(np.ones(len(keys), np.float32), keys, starts, (len(words), 2**32))
