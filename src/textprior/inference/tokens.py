"""Text to tokens. Saved models depend on these rules: a change is a new version of them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from typing import Self

import numpy as np

from textprior.inference.characters import character_classes
from textprior.inference.folding import composed, first_spelling, plain_characters
from textprior.inference.sparse import SparseMatrix, pointers_of, ranges

LATEST_RULES = 2

# Over `character_classes`: a word with its marks and inner apostrophes, or else one visible
# character with its marks. So a script without spaces has n-grams of characters.
_TOKEN = re.compile(r"[wm]+(?:'[wm]+)*|[^ ][mn]*", re.IGNORECASE)
_ASCII_TOKEN = re.compile(r"\w+(?:'\w+)*|[!-~]", re.ASCII)  # the same, where all is ASCII
_CHUNKS_AT_ONCE = 500_000  # bounds the memory that their strings take


@dataclass(frozen=True)
class Tokens:
    """The tokens of many texts: text i is `words[ids[pointers[i] : pointers[i + 1]]]`."""

    words: list[str]
    ids: np.ndarray
    pointers: np.ndarray

    def __len__(self) -> int:
        return len(self.pointers) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.pointers)

    @property
    def rows(self) -> np.ndarray:
        """The text that each token belongs to."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    @cached_property
    def distinct(self) -> SparseMatrix:
        """(texts, words) occurrences."""
        parts = [
            SparseMatrix.of_cells(part.rows, part.ids, (len(part), len(self.words)))
            for part in self.pieces()
        ]
        return SparseMatrix.stack(parts)

    def take(self, rows: np.ndarray) -> Self:
        """These texts. `words` stays whole, so it may hold words that no longer occur."""
        lengths = self.pointers[rows + 1] - self.pointers[rows]
        ids = self.ids[ranges(self.pointers[rows], lengths)]
        return type(self)(self.words, ids, pointers_of(lengths))

    def sample(self, most_tokens: int) -> Self:
        """Evenly spaced texts, with about this many tokens at most."""
        step = -(-len(self.ids) // most_tokens)
        return self.take(np.arange(0, len(self), step)) if step > 1 else self

    def pieces(self, most_tokens: int = 2_000_000) -> Iterator[Self]:
        """Runs of the texts, so that work on their tokens has bounded memory."""
        parts = min(-(-len(self.ids) // most_tokens), len(self))
        if parts <= 1:
            return iter([self])
        return map(self.take, np.array_split(np.arange(len(self)), parts))

    def only(self, words: list[str]) -> Self:
        """The same texts over these words, with every other token left out."""
        ids = self.lookup({word: place for place, word in enumerate(words)})[self.ids]
        return type(self)(words, ids[ids >= 0], pointers_of(ids >= 0)[self.pointers])

    def lookup(self, index: Mapping[str, int]) -> np.ndarray:
        """For each of `words`, its number in another vocabulary, or -1."""
        return np.array([index.get(word, -1) for word in self.words], dtype=np.int32)


def tokenize(texts: Iterable[str], rules: int = LATEST_RULES) -> Tokens:
    """Words, punctuation marks and emoji, each in its one spelling."""
    words: dict[str, int] = defaultdict(count().__next__)
    ids, lengths = [np.zeros(0, np.int32)], [np.zeros(0, np.int64)]
    for rows in _chunked(texts):
        # No token holds a space, so each distinct chunk between spaces is split and folded once.
        chunks: dict[str, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(chunks.__getitem__, chain.from_iterable(rows)), np.int64)
        parts = [_folded_tokens(chunk, rules) for chunk in chunks]
        numbers = np.fromiter(map(words.__getitem__, chain.from_iterable(parts)), np.int32)
        sizes = np.fromiter(map(len, parts), np.int64)
        ids.append(numbers[ranges(pointers_of(sizes)[codes], sizes[codes])])
        ends = pointers_of(sizes[codes])[pointers_of(list(map(len, rows)))]
        lengths.append(np.diff(ends))
    return Tokens(list(words), np.concatenate(ids), pointers_of(np.concatenate(lengths)))


def split(text: str, rules: int = LATEST_RULES) -> list[str]:
    """The tokens of one text."""
    if text.isascii():
        return _ASCII_TOKEN.findall(text.lower())
    return [token for chunk in text.split() for token in _folded_tokens(chunk, rules)]


def token_spans(text: str, rules: int = LATEST_RULES) -> np.ndarray:
    """(tokens, 2): where each token of `tokenize([text])` starts and ends in `text`.

    The tokens that one character stands for, as "…" does for three, share its span.
    """
    if rules == 1 or text.isascii():
        return _spans(text)
    sizes = np.fromiter(map(len, map(plain_characters, text)), np.int64, len(text))
    # Where each plain character came from. Those that were dropped go with the one before.
    origins = np.append(np.repeat(np.arange(len(text)), sizes), len(text))
    starts, ends = _spans(plain_characters(text)).T
    return np.column_stack([origins[starts], np.maximum(origins[ends], origins[ends - 1] + 1)])


def fold(token: str, rules: int = LATEST_RULES) -> str:
    """The one spelling that stands for all the ways to write a token."""
    if token.isascii():
        return token.lower()
    return first_spelling(token) if rules == 1 else composed(plain_characters(token).strip())


def _spans(text: str) -> np.ndarray:
    spans = [match.span() for match in _TOKEN.finditer(character_classes(text))]
    return np.array(spans, dtype=np.int64).reshape(-1, 2)


def _folded_tokens(chunk: str, rules: int) -> list[str]:
    """Version 1 splits and then folds. Later ones fold first, so a spelling cannot move a cut."""
    if rules > 1 and not chunk.isascii():
        chunk = plain_characters(chunk)
    if chunk.isascii():
        return [chunk.lower()] if chunk.isalnum() else _ASCII_TOKEN.findall(chunk.lower())
    finish = first_spelling if rules == 1 else composed
    matches = _TOKEN.finditer(character_classes(chunk))
    return [finish(chunk[match.start() : match.end()]) for match in matches]


def _chunked(texts: Iterable[str]) -> Iterator[list[list[str]]]:
    rows, size = [], 0
    for text in texts:
        rows.append(text.split())
        if (size := size + len(rows[-1]) + 1) >= _CHUNKS_AT_ONCE:
            yield rows
            rows, size = [], 0
    yield rows
