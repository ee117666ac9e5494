"""The hashes of words and of their character n-grams. Saved models depend on them."""

import struct
import zlib
from collections.abc import Sequence
from itertools import repeat

import numpy as np

MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio: a product's top bits mix well
BUCKET = 8  # entries of a hash table that fill one line of the processor's cache
SIZES = (3, 4, 5)  # of the n-grams
LONGEST_WORD = 30  # characters; the rest of a longer token is noise, such as a hash or a URL

_MIXER, _LANES = int(MIXER), range(LONGEST_WORD + 2)
_LOW_HALVES = sum((2**64 - 1) << 128 * lane for lane in _LANES)
_HASH_FORMATS = ["<" + "4xI8x" * count for count in _LANES]


def word_hash(word: str) -> int:
    """Return the CRC-32 of a word.

    The hash is short on purpose. It can confirm a guess, as any hash can, but all the words of
    seven letters or more share each value with many others.
    """
    return zlib.crc32(word.encode(errors="surrogatepass"))


def word_hashes(words: Sequence[str]) -> np.ndarray:
    """Return the `word_hash` of each word."""
    encoded = map(str.encode, words, repeat("utf-8"), repeat("surrogatepass"))
    return np.fromiter(map(zlib.crc32, encoded), np.uint32, len(words))


def gram_hashes(words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """(sizes, letters): the hash of the n-gram that starts at each letter of the padded words, or
    -1 if the word ends too soon. And where each word starts."""
    cut = [word[:LONGEST_WORD] for word in words]
    pointers = np.append(0, np.cumsum(np.fromiter(map(len, cut), np.int64, len(cut)) + 2))
    padded = f" {'  '.join(cut)}{' ' * max(SIZES)}".encode("utf-32-le")
    letters, count = np.frombuffer(padded, "<u4").astype(np.uint64), pointers[-1]
    rolling, hashes = letters[:count] * MIXER, np.empty((len(SIZES), count), np.int64)
    for size in range(2, max(SIZES) + 1):
        rolling += letters[size - 1 : size - 1 + count]
        rolling *= MIXER
        if size in SIZES:
            own = hashes[SIZES.index(size)]
            np.right_shift(rolling, np.uint64(32), out=own.view(np.uint64))
            own[np.maximum(pointers[1:, None] - np.arange(1, size), 0)] = -1
    return hashes, pointers


def gram_hashes_of_word(word: str) -> set[int]:
    """The same hashes for one word, rolled side by side in the 128-bit lanes of one integer."""
    padded = f" {word[:LONGEST_WORD]} "
    letters = int.from_bytes("\0\0\0".join(padded).encode("utf-32-le"), "little")
    rolling, hashes = letters * _MIXER & _LOW_HALVES, set[int]()
    for size in range(2, min(max(SIZES), len(padded)) + 1):
        letters >>= 128
        rolling = (rolling + letters) * _MIXER & _LOW_HALVES
        if size in SIZES:
            lanes = rolling.to_bytes(16 * len(padded), "little")
            hashes.update(struct.unpack_from(_HASH_FORMATS[len(padded) - size + 1], lanes))
    return hashes
