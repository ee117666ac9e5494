"""Choosing the words, phrases and character n-grams that a text column's featurizers know.

Model files are handed to others, so what only one training text has is kept out of sight. Copies
count as one text. Such a word is saved as a hash, and such a phrase is not saved at all.
The words of a list of classes are no secret, and are `public`.
"""

from collections.abc import Sequence, Set
from dataclasses import replace
from itertools import compress

import numpy as np

from textprior.features.counting import most_frequent
from textprior.inference.featurizers.spelling import Characters
from textprior.inference.featurizers.words import Grams, Phrases, Words
from textprior.inference.hashing import gram_hashes, word_hashes
from textprior.inference.keys import KeyIndex
from textprior.inference.lexicon import Lexicon
from textprior.inference.tokens import Tokens

_FEW_TOKENS = 10_000  # below this, even a common word may occur only once
_DIGITS_OF_A_NUMBER = 4
_COPIES_OF_A_STOCK_TEXT = 20
_NO_KEYS = np.zeros(0, np.int64)


def fit_lexicon(
    tokens: Tokens,
    counts: np.ndarray,
    limit: int,
    keep_numbers: bool = False,
    public: Set[str] = frozenset(),
) -> Lexicon:
    """Return the `limit` words with the highest `counts`, most frequent first.

    A number of only one text is left out, since trying every number would find its hash. It stays
    if that is a stock text, or with `keep_numbers`.
    """
    is_public = _among(tokens.words, public)
    shared = shared_words(tokens) | is_public
    if not keep_numbers:
        sources = _sources(tokens)[tokens.rows]
        alone = ~_in_several(tokens.ids, sources, len(tokens.words)) & ~is_public
        counts = np.where(_has_digits(tokens.words, alone, _DIGITS_OF_A_NUMBER), 0, counts)
    kept = most_frequent(counts, limit)
    # In the order in which they came, the words would spell out the first texts.
    named = np.array(sorted(kept[shared[kept]].tolist(), key=tokens.words.__getitem__), np.int64)
    named = named[np.argsort(-counts[named], kind="stable")]
    hashes = word_hashes([tokens.words[word] for word in kept[~shared[kept]].tolist()])
    return Lexicon([tokens.words[word] for word in named.tolist()], np.unique(hashes))


def fit_words(
    column: str,
    tokens: Tokens,
    limit: int,
    keep_numbers: bool = False,
    public: Set[str] = frozenset(),
) -> Words:
    """Return the most frequent words, up to half of `limit`, and then the most frequent pairs."""
    lexicon = fit_lexicon(tokens, _counts(tokens), limit // 2, keep_numbers, public)
    words = Words(column, lexicon, _NO_KEYS)
    return replace(words, pairs=_shared_keys(words.grams, lexicon, tokens, limit - len(lexicon)))


def fit_word_counts(column: str, tokens: Tokens, limit: int, keep_numbers: bool = False) -> Words:
    """Return words alone. The raw counts of punctuation would drown them and fill the topics."""
    is_word = np.array([word[:1].isalnum() for word in tokens.words], dtype=bool)
    lexicon = fit_lexicon(tokens, _counts(tokens) * is_word, limit, keep_numbers)
    return Words(column, lexicon, _NO_KEYS, "counts")


def with_words(known: Words, more: list[str]) -> Words:
    """Return the same pairs, over a lexicon that has these words too.

    They are hashed. If they were named, a gap in a public list would show a word of one text.
    """
    new = [word for word, number in zip(more, known.lexicon.find(more), strict=True) if number < 0]
    lexicon = Lexicon(known.lexicon.named, np.union1d(known.lexicon.hashes, word_hashes(new)))
    first, second = np.divmod(known.pairs, max(len(known.lexicon), 1))
    return replace(known, lexicon=lexicon, pairs=first * len(lexicon) + second)


def fit_phrases(kind: type[Phrases], words: Words, tokens: Tokens, limit: int) -> Phrases:
    grams = kind(words.column, words, KeyIndex(_NO_KEYS)).grams
    return kind(words.column, words, KeyIndex(_shared_keys(grams, words.lexicon, tokens, limit)))


def fit_characters(
    words: Words, tokens: Tokens, limit: int, most_words: int | None = None
) -> Characters:
    """Return the most frequent n-grams of the `most_words` most frequent words.

    N-grams overlap, so they can spell a word out. A word of only one text therefore counts once
    however often it occurs, and not at all if it holds a digit. A public one is kept whole.
    """
    counts, alone = _counts(tokens), ~shared_words(tokens)
    is_public = np.zeros(len(alone), bool)
    is_public[alone] = _are_named(words.lexicon, list(compress(tokens.words, alone)))
    alone &= ~is_public
    counts[is_public] += 1
    counts[alone] = np.minimum(counts[alone], 1)
    counts[_has_digits(tokens.words, alone, 1)] = 0
    spelt = most_frequent(counts, len(counts) if most_words is None else most_words)
    hashes, pointers = gram_hashes([tokens.words[word] for word in spelt.tolist()])
    sizes, starts = np.nonzero(hashes >= 0)
    owners = np.repeat(spelt, np.diff(pointers))[starts]
    keys, places = np.unique(hashes[sizes, starts].astype(np.uint32), return_inverse=True)
    is_original = tokens.originals == np.arange(len(tokens))
    least = 1 if tokens.lengths[is_original].sum() < _FEW_TOKENS else 2
    kept = most_frequent(np.bincount(places, counts[owners]), limit, least)
    return Characters(words.column, KeyIndex(keys[kept]), words.emphasis)


def needs_numbers(rows: int, classes: int) -> bool:
    """Return whether rows are so few that a number of one text may be all that tells a class."""
    return rows < 2 * classes


def shared_words(tokens: Tokens) -> np.ndarray:
    """Return whether each of `tokens.words` is in two texts that are not copies of each other."""
    return _in_several(tokens.ids, tokens.originals[tokens.rows], len(tokens.words))


def _among(words: Sequence[str], wanted: Set[str]) -> np.ndarray:
    return np.fromiter(map(wanted.__contains__, words), bool, len(words))


def _are_named(lexicon: Lexicon, words: Sequence[str]) -> np.ndarray:
    numbers = lexicon.find(words)
    return (numbers >= 0) & (numbers < len(lexicon.named))


def _counts(tokens: Tokens) -> np.ndarray:
    return np.bincount(tokens.ids, minlength=len(tokens.words))


def _has_digits(words: Sequence[str], among: np.ndarray, least: int) -> np.ndarray:
    """Return which words have so many digits, of those that `among` marks."""
    found = np.zeros(len(words), bool)
    for place in np.flatnonzero(among).tolist():
        word = words[place]
        found[place] = not word.isalpha() and sum(map(str.isdigit, word)) >= least
    return found


def _sources(tokens: Tokens) -> np.ndarray:
    """Return a code for each text that its copies share, unless it is a stock text."""
    is_stock = np.bincount(tokens.originals)[tokens.originals] >= _COPIES_OF_A_STOCK_TEXT
    return np.where(is_stock, np.arange(len(tokens), dtype=np.int32), tokens.originals)


def _in_several(items: np.ndarray, sources: np.ndarray, count: int) -> np.ndarray:
    """Return whether each of `count` items has two sources, from those of its occurrences."""
    one_source = np.zeros(count, sources.dtype)
    one_source[items] = sources
    several = np.zeros(count, bool)
    several[items.compress(one_source.take(items) != sources)] = True
    return several


def _shared_keys(grams: Grams, lexicon: Lexicon, tokens: Tokens, limit: int) -> np.ndarray:
    """Return the sorted keys of the `limit` most frequent grams that have two sources."""
    radix, size = max(len(lexicon.named), 1), len(grams.shapes[0])
    numbers = lexicon.numbers(tokens)
    numbers[numbers >= len(lexicon.named)] = -1
    # One sort orders the grams and their sources. Two sources that agree in the bits that are left
    # count as one, which is rare and errs on the safe side.
    bits = min(63 - (radix**size).bit_length(), 31)
    sources = (_sources(tokens) & (1 << bits) - 1).repeat(tokens.lengths)
    parts = []
    for keys in replace(grams, radix=radix).keys(numbers, tokens.pointers):
        keys <<= bits
        keys |= sources
        parts.append(keys[keys >= 0])
    cells = np.concatenate(parts)
    del parts, keys, sources
    cells.sort()
    is_first = np.ones(len(cells) + 1, bool)
    is_first[1:-1] = cells[1:] ^ cells[:-1] >= 1 << bits
    edges = np.flatnonzero(is_first)
    shared = np.flatnonzero(cells[edges[:-1]] != cells[edges[1:] - 1])
    kept = shared[most_frequent(edges[shared + 1] - edges[shared], limit)]
    words = np.unravel_index(cells[edges[kept]] >> bits, (radix,) * size)
    return np.column_stack(words) @ grams.radix ** np.arange(size - 1, -1, -1)
