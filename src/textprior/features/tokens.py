"""Text to tokens. Saved models depend on these rules: a change needs a new format version."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

# Scripts written without spaces give one token a character, so their n-grams are of characters.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_LETTERS = rf"[\w--{_UNSPACED}]+"
# A word with its marks and inner apostrophes, or else one visible character with its marks.
_TOKEN = rf"{_LETTERS}(?:['’]{_LETTERS})*|[^\s\p{{Cc}}\p{{Cf}}]\p{{M}}*"
_ASCII_TOKEN = re.compile(r"\w+(?:'\w+)*|[!-~]")  # the same rule, where all is ASCII
_CHUNK_BYTES = 8_000_000  # of text at a time: bounds the memory that token strings take
_FEW_TEXTS = 16  # up to here, Python beats the fixed cost of polars queries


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

    def take(self, rows: np.ndarray) -> Self:
        """These texts. `words` stays whole, so it may hold words that no longer occur."""
        lengths = self.lengths[rows]
        pointers = np.concatenate([[0], np.cumsum(lengths)])
        source = np.repeat(self.pointers[rows] - pointers[:-1], lengths) + np.arange(pointers[-1])
        return type(self)(self.words, self.ids[source], pointers)

    def only(self, words: list[str]) -> Self:
        """The same texts over these words, with every other token left out."""
        ids = self.lookup({word: place for place, word in enumerate(words)})[self.ids]
        kept_before = np.concatenate([[0], np.cumsum(ids >= 0)])
        return type(self)(words, ids[ids >= 0], kept_before[self.pointers])

    def lookup(self, index: Mapping[str, int]) -> np.ndarray:
        """For each of `words`, its number in another vocabulary, or -1."""
        return np.array([index.get(word, -1) for word in self.words], dtype=np.int32)

    def counts(self) -> sparse.csr_array:
        """(texts, words) occurrences."""
        ones = np.ones(len(self.ids), dtype=np.float32)
        pointers = self.pointers.astype(np.int32 if len(self.ids) < 2**31 else np.int64)
        shape = (len(self), len(self.words))
        matrix = sparse.csr_array((ones, self.ids.copy(), pointers), shape=shape)
        matrix.sum_duplicates()
        return matrix


def tokenize(texts: pl.Series | Sequence[str]) -> Tokens:
    """Words, punctuation marks and emoji, lower-cased and in Unicode's NFKC form."""
    column = texts if isinstance(texts, pl.Series) else pl.Series(texts, dtype=pl.String)
    if len(column) <= _FEW_TEXTS:
        return _tokenize_few(column.to_list())
    index: dict[str, int] = {}
    ids, lengths = [np.zeros(0, np.int32)], [np.zeros(1, np.int64)]
    for chunk in _chunks(column):
        found = chunk.str.extract_all(_TOKEN)
        tokens = found.explode().drop_nulls()
        spellings = tokens.unique(maintain_order=True)
        codes = tokens.cast(pl.Enum(spellings)).to_physical().to_numpy()
        # Folding each distinct spelling once is far cheaper than folding the text.
        folded = [index.setdefault(fold(spelling), len(index)) for spelling in spellings.to_list()]
        ids.append(np.array(folded, dtype=np.int32)[codes])
        lengths.append(found.list.len().to_numpy())
    return Tokens(list(index), np.concatenate(ids), np.cumsum(np.concatenate(lengths)))


def token_spans(text: str) -> np.ndarray:
    """(tokens, 2): where each token of `tokenize([text])` starts and ends in `text`."""
    spans, end = [], 0
    for token in _split(text):
        start = text.index(token, end)
        end = start + len(token)
        spans.append((start, end))
    return np.array(spans, dtype=np.int64).reshape(-1, 2)


def fold(token: str) -> str:
    """The one spelling that stands for all cases and Unicode forms of a token."""
    if token.isascii():
        return token.lower()
    return unicodedata.normalize("NFKC", token).lower().replace("’", "'")


def _chunks(column: pl.Series) -> list[pl.Series]:
    count = int(column.str.len_bytes().cast(pl.Int64).sum()) // _CHUNK_BYTES + 1
    step = -(-len(column) // count)
    return [column.slice(start, step) for start in range(0, len(column), step)]


def _tokenize_few(texts: list[str]) -> Tokens:
    index: dict[str, int] = {}
    found = [_split(text) for text in texts]
    ids = [index.setdefault(fold(token), len(index)) for tokens in found for token in tokens]
    return Tokens(list(index), np.array(ids, dtype=np.int32), np.cumsum([0, *map(len, found)]))


def _split(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_TOKEN.findall(text)
    return pl.Series([text]).str.extract_all(_TOKEN).to_list()[0]
