"""The text columns of each row as one sequence of word numbers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from textprior.features.vocabulary import fit_lexicon
from textprior.inference.dataset import Dataset
from textprior.inference.lexicon import Lexicon
from textprior.inference.model import State
from textprior.inference.tokens import Tokens
from textprior.runtime.errors import warn

UNKNOWN, SEPARATOR = 0, 1
# With a space in each, no token can be mistaken for them.
RESERVED = ["<unknown word>", "<next column>"]


def kept(steps: np.ndarray, lengths: np.ndarray | int, max_length: int) -> np.ndarray:
    """Return whether the token at each step of a text is read: a long text keeps its two ends."""
    return (steps < max_length - max_length // 2) | (steps >= lengths - max_length // 2)


def read_texts(data: Dataset, columns: list[str], max_length: int, report: bool = True) -> Tokens:
    """Each row's columns, cut to `max_length` tokens each, with a separator between them."""
    index = {word: number for number, word in enumerate(RESERVED)}
    ids, rows = [], []
    for place, name in enumerate(columns):
        if place:
            ids.append(np.full(len(data), SEPARATOR, dtype=np.int32))
            rows.append(np.arange(len(data), dtype=np.int32))
        tokens = data.tokens(name)
        numbers = np.array([index.setdefault(word, len(index)) for word in tokens.words], np.int32)
        own_ids, own_rows = numbers[tokens.ids], tokens.rows
        if long := int(np.sum(tokens.lengths > max_length)):
            steps = np.arange(len(own_ids)) - tokens.pointers[own_rows]
            read = kept(steps, tokens.lengths[own_rows], max_length)
            own_ids, own_rows = own_ids[read], own_rows[read]
            if report:
                warn(
                    f"{long:,} of {len(data):,} texts in {name!r} are longer than {max_length:,} "
                    f"tokens, so their middles are cut: {1 - read.mean():.1%} of all tokens. "
                    "To read more, train with a larger max_length."
                )
        ids.append(own_ids)
        rows.append(own_rows)
    all_rows = np.concatenate(rows)
    pointers = np.concatenate([[0], np.cumsum(np.bincount(all_rows, minlength=len(data)))])
    return Tokens(list(index), np.concatenate(ids)[np.argsort(all_rows, kind="stable")], pointers)


def frequent_words(
    texts: Tokens, min_count: int, known: np.ndarray | None = None, keep_numbers: bool = False
) -> Lexicon:
    """Return the reserved words and then, most frequent first, those that are worth a vector.

    known: (words,) marks the words that are worth one after a single occurrence.
    """
    counts = np.bincount(texts.ids, minlength=len(texts.words))
    least = min_count if known is None else np.where(known, 1, min_count)
    counts[counts < least] = 0
    counts[: len(RESERVED)] = 0
    lexicon = fit_lexicon(texts, counts, len(counts), keep_numbers)
    return Lexicon(RESERVED + lexicon.named, lexicon.hashes)


@dataclass(frozen=True)
class Vocabulary:
    """The words that have vectors, and how texts are read."""

    lexicon: Lexicon
    columns: list[str]
    max_length: int

    def encode(self, data: Dataset) -> Tokens:
        return self.renumber(read_texts(data, self.columns, self.max_length))

    def renumber(self, texts: Tokens) -> Tokens:
        numbers = np.maximum(self.lexicon.find(texts.words), UNKNOWN)
        return Tokens([], numbers[texts.ids], texts.pointers)

    def state(self) -> State:
        return {
            "words": self.lexicon.named,
            "hashes": self.lexicon.hashes,
            "columns": self.columns,
            "max_length": self.max_length,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        lexicon = Lexicon(state["words"], state["hashes"])
        return cls(lexicon, state["columns"], state["max_length"])
