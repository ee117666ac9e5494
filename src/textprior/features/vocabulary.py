"""Choosing the words, phrases and character n-grams that a text column's featurizers know."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from textprior.features.counting import most_frequent
from textprior.inference.featurizers.phrases import Phrases
from textprior.inference.featurizers.spelling import Characters, gram_hashes
from textprior.inference.featurizers.words import Words
from textprior.inference.keys import KeyIndex
from textprior.inference.tokens import Tokens

_FEW_TOKENS = 10_000  # below this, even a common word may occur only once
_NO_PAIRS = np.zeros(0, np.int64)


def fit_words(column: str, tokens: Tokens, limit: int) -> Words:
    """The most frequent words, up to half of `limit`, then pairs that occur at least twice."""
    kept = most_frequent(np.bincount(tokens.ids), limit // 2)
    words = Words(column, [tokens.words[word] for word in kept], _NO_PAIRS)
    pairs = words.grams.keys(words.numbers(tokens), tokens.pointers)
    return replace(words, pairs=_repeated(pairs, limit - len(kept)))


def fit_word_counts(column: str, tokens: Tokens, limit: int) -> Words:
    """No pairs, and no punctuation, whose raw counts would drown the words and fill the topics."""
    is_word = np.array([word[:1].isalnum() for word in tokens.words], dtype=bool)
    kept = most_frequent(np.bincount(tokens.ids, minlength=len(is_word)) * is_word, limit)
    return Words(column, [tokens.words[word] for word in kept], _NO_PAIRS, "counts")


def with_words(known: Words, more: list[str]) -> Words:
    """The same pairs, over a vocabulary that has these new words too."""
    first, second = np.divmod(known.pairs, max(len(known.words), 1))
    words = known.words + more
    return replace(known, words=words, pairs=first * len(words) + second)


def fit_phrases(kind: type[Phrases], words: Words, tokens: Tokens, limit: int) -> Phrases:
    keys = kind(words.column, words, KeyIndex(_NO_PAIRS)).grams.keys(
        words.numbers(tokens), tokens.pointers
    )
    return kind(words.column, words, KeyIndex(_repeated(keys, limit)))


def fit_characters(column: str, tokens: Tokens, limit: int) -> Characters:
    hashes, pointers = gram_hashes(tokens.words)
    sizes, starts = np.nonzero(hashes >= 0)
    owners = np.repeat(np.arange(len(tokens.words)), np.diff(pointers))[starts]
    hashes = hashes[sizes, starts].astype(np.uint32)
    keys, places = np.unique(hashes, return_inverse=True)
    counts = np.bincount(places, np.bincount(tokens.ids, minlength=len(tokens.words))[owners])
    least = 1 if len(tokens.ids) < _FEW_TOKENS else 2
    return Characters(column, KeyIndex(keys[most_frequent(counts, limit, least)]))


def _repeated(candidates: Iterable[np.ndarray], limit: int) -> np.ndarray:
    """The `limit` most frequent keys that occur at least twice, sorted."""
    keys = np.concatenate([keys[keys >= 0] for keys in candidates])
    keys, counts = np.unique(keys, return_counts=True)
    return keys[most_frequent(counts, limit, least=2)]
