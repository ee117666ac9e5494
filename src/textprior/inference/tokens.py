"""Text to tokens. Saved models depend on these rules: a change is a new version of them."""

import codecs
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, count, pairwise, repeat
from typing import Any, Self

import numpy as np

from textprior.inference.acceleration import ACCELERATION
from textprior.inference.alphabet import LONGEST_OPENING, QUOTE, alphabet_of
from textprior.inference.caching import cached
from textprior.inference.folding import (
    character_classes,
    composed,
    first_spelling,
    plain_characters,
)
from textprior.inference.sparse import SparseMatrix, pointers_of, ranges

LATEST_RULES = 2

# Over `character_classes`: a word with its marks and inner apostrophes, or else one visible
# character with its marks. So a script without spaces has n-grams of characters.
_TOKEN = re.compile(r"[wm]+(?:'[wm]+)*|[^ ][mn]*", re.IGNORECASE)
_ASCII_TOKEN = re.compile(r"\w+(?:'\w+)*|[!-~]", re.ASCII)  # the same, where all is ASCII
_BEYOND_ASCII = re.compile("[^\0-\x7f][^ ]*")  # to the end of its chunk
_LINE = re.compile("[^\r\n]+")
_CODE_POINT = np.dtype("<u4")
_SHORT_TEXT = 40
_MARKED = re.compile("[mnA-Z]")
_CHARACTERS_AT_ONCE = 2_000_000  # bounds the memory that their strings take


@dataclass(frozen=True)
class Tokens:
    """The tokens of many texts: text i is `words[ids[pointers[i] : pointers[i + 1]]]`.

    A text's opening is its first line that has a token, up to `LONGEST_OPENING` tokens.
    openings: how many tokens that is for each text, or None where line breaks are not known.
    """

    words: list[str]
    ids: np.ndarray
    pointers: np.ndarray
    openings: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.pointers) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.pointers)

    @property
    def rows(self) -> np.ndarray:
        """The text that each token belongs to."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    @cached
    def distinct(self) -> SparseMatrix:
        """(texts, words) occurrences."""
        width = len(self.words)
        parts = [SparseMatrix.of_runs(one.ids[None], one.pointers, width) for one in self.pieces()]
        return SparseMatrix.stack(parts)

    @cached
    def opening(self) -> "Tokens":
        """The same texts, each cut to its opening."""
        lengths = self.lengths.clip(max=LONGEST_OPENING) if self.openings is None else self.openings
        return self._runs(self.pointers[:-1], lengths, None)

    @cached
    def originals(self) -> np.ndarray:
        """For each text, the first one that has the same tokens."""
        texts = (self.ids[start:end].tobytes() for start, end in pairwise(self.pointers.tolist()))
        hashes = np.fromiter(map(hash, texts), np.int64, len(self))
        _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
        return firsts.astype(np.int32)[places]

    @cached
    def looked_up(self) -> dict[object, np.ndarray]:
        """Where a lexicon keeps its numbers of `words`, which several featurizers need."""
        return {}

    def take(self, rows: np.ndarray) -> Self:
        """These texts. `words` stays whole, so it may hold words that no longer occur."""
        lengths = self.pointers[rows + 1] - self.pointers[rows]
        openings = None if self.openings is None else self.openings[rows]
        return self._runs(self.pointers[rows], lengths, openings)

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
        return np.fromiter(map(index.get, self.words, repeat(-1)), np.int32, len(self.words))

    def _runs(self, starts: np.ndarray, lengths: np.ndarray, openings: np.ndarray | None) -> Self:
        ids = self.ids[ranges(starts, lengths)]
        runs = type(self)(self.words, ids, pointers_of(lengths), openings)
        vars(runs)["looked_up"] = self.looked_up  # the words are the same
        return runs


def tokenize(texts: Iterable[str], rules: int = LATEST_RULES) -> Tokens:
    """Words, punctuation marks and emoji, each in its one spelling."""
    texts = list(texts)
    characters = sum(map(len, texts))
    ACCELERATION.tokenizing(characters)
    kernels = ACCELERATION.kernels_for(characters)
    runs = short_runs(texts)
    parts = (_compiled(run, rules, kernels) if kernels else _by_chunks(run, rules) for run in runs)
    return _joined(parts) if len(runs) > 1 else next(parts)


def short_runs(texts: list[str]) -> list[list[str]]:
    """Return the texts in one or more runs, each short enough to work on at once."""
    starts = pointers_of(np.fromiter(map(len, texts), np.int64, len(texts)))
    cuts = np.flatnonzero(np.diff(starts[:-1] // _CHARACTERS_AT_ONCE)) + 1
    return [texts[start:end] for start, end in pairwise([0, *cuts, len(texts)])]


def kernel_input(texts: list[str], rules: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the texts' code points as the kernels read them, and where each text starts."""
    alphabet, quoted = alphabet_of(rules), cache(partial(_quoted, rules=rules))
    texts = list(texts)
    for place in alphabet.unreadable(texts):
        texts[place] = alphabet.readable(texts[place], quoted)
    starts = pointers_of(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)
    return _code_points(" ".join([*texts, ""])), starts


def kernel_text(text: str, rules: int) -> np.ndarray:
    """Return the code points of one text, as `kernel_input` does."""
    if not text.isascii():
        text = alphabet_of(rules).readable(text, partial(_quoted, rules=rules))
    return _code_points(text + " ")


def split(text: str, rules: int = LATEST_RULES) -> list[str]:
    """The tokens of one text."""
    if text.isascii():
        return [text.lower()] if text.isalnum() else _ASCII_TOKEN.findall(text.lower())
    if len(text) < _SHORT_TEXT or len(text.encode("ascii", "ignore")) < 0.9 * len(text):
        return _split_any(text, rules)
    tokens, done = [], 0  # a few odd characters, which slow down only the chunks that hold them
    while odd := _BEYOND_ASCII.search(text, done):
        start = max(text.rfind(" ", done, odd.start()), done)
        tokens += split(text[done:start]) + _split_any(text[start : odd.end()], rules)
        done = odd.end()
    return tokens + split(text[done:])


def opening_length(text: str, rules: int = LATEST_RULES) -> int:
    """Return how many tokens the opening of one text has."""
    for line in _LINE.finditer(text):
        if tokens := split(line[0], rules):
            return min(len(tokens), LONGEST_OPENING)
    return 0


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


def _split_any(text: str, rules: int) -> list[str]:
    """Version 1 splits and then folds. Later ones fold first, so no spelling can move a cut."""
    if rules > 1 and (text := plain_characters(text)).isascii():
        return _ASCII_TOKEN.findall(text)
    classes = character_classes(text)
    tokens = [text[match.start() : match.end()] for match in _TOKEN.finditer(classes)]
    if rules == 1:
        return [token.lower() if token.isascii() else first_spelling(token) for token in tokens]
    if not _MARKED.search(classes) and unicodedata.is_normalized("NFC", text):
        return tokens
    return [token if token.isascii() else composed(token) for token in tokens]


def _by_chunks(texts: list[str], rules: int) -> Tokens:
    """No token holds a space, so each distinct chunk between spaces is split once."""
    rows = list(map(str.split, texts))
    chunks, codes = _numbered(chain.from_iterable(rows))
    parts = list(map(split, chunks, repeat(rules)))
    words, numbers = _numbered(chain.from_iterable(parts))
    sizes = np.fromiter(map(len, parts), np.int64, len(parts))
    ids = numbers[ranges(pointers_of(sizes)[codes], sizes[codes])]
    before, first_chunks = pointers_of(sizes[codes]), pointers_of(list(map(len, rows)))
    pointers = before[first_chunks]
    openings = np.diff(pointers)
    broken = [row for row, text in enumerate(texts) if "\n" in text or "\r" in text]
    lines = [texts[row].lstrip().partition("\n")[0].partition("\r")[0] for row in broken]
    line_ends = first_chunks[broken] + np.fromiter(map(len, map(str.split, lines)), np.int64)
    openings[broken] = before[line_ends] - pointers[broken]
    for row in np.flatnonzero(openings == 0):  # a line of invisible characters has no token
        openings[row] = opening_length(texts[row], rules)
    return Tokens(words, ids, pointers, openings.clip(max=LONGEST_OPENING))


def _compiled(texts: list[str], rules: int, kernels: Any) -> Tokens:
    codes, starts = kernel_input(texts, rules)
    ids, pointers, openings, letters = kernels.tokenize(codes, starts, alphabet_of(rules).table)
    words = letters.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
    return Tokens(words.split("\n")[:-1], ids, pointers, openings)


def _quoted(chunk: str, rules: int) -> str:
    return "".join([QUOTE + token + QUOTE for token in split(chunk, rules)])


def _code_points(text: str) -> np.ndarray:
    return np.frombuffer(codecs.utf_32_le_encode(text, "surrogatepass")[0], _CODE_POINT)


def _joined(parts: Iterable[Tokens]) -> Tokens:
    words: dict[str, int] = defaultdict(count().__next__)
    ids, lengths, openings = [], [], list[Any]()
    for part in parts:
        ids.append(np.fromiter(map(words.__getitem__, part.words), np.int32)[part.ids])
        lengths.append(part.lengths)
        openings.append(part.openings)
    pointers = pointers_of(np.concatenate(lengths))
    return Tokens(list(words), np.concatenate(ids), pointers, np.concatenate(openings))


def _numbered(items: Iterable[str]) -> tuple[list[str], np.ndarray]:
    """The distinct items, and each item's place among them."""
    places: dict[str, int] = defaultdict(count().__next__)
    numbers = np.fromiter(map(places.__getitem__, items), np.int32)
    return list(places), numbers
