"""Compiled twins of the NumPy code that tokenizes, counts and multiplies.

All compile as this module loads, use no threads of their own, and release the GIL.
"""

from typing import Any

import numpy as np
from numba import types

from textprior.inference.alphabet import (
    APOSTROPHE,
    KIND_SHIFT,
    LETTER,
    LONGEST_OPENING,
    QUOTED,
    SPACE,
)
from textprior.inference.fast.instructions import (
    CODES,
    FLOATS,
    INTS,
    KEYS,
    LONGS,
    NARROW,
    OUT,
    given,
    inlined,
    kernel,
)
from textprior.inference.hashing import MIXER

_u: Any = np.uint64  # unsigned subscripts spare numba its test for negative ones
_CHARACTER = (1 << KIND_SHIFT) - 1


@inlined
def _follows_a_break(codes: Any, at: Any, alphabet: Any) -> Any:
    """Return whether a line ends between this token and the one before it, which must exist."""
    found = False
    while not found and alphabet[codes[_u(at - 1)]] >> KIND_SHIFT == SPACE:
        at -= 1
        found = codes[_u(at)] == ord("\n") or codes[_u(at)] == ord("\r")
    return found


@kernel(CODES, types.int64, types.int64, CODES, types.uint32[::1], types.int64[::1], KEYS)
def split_text(
    codes: Any, at: Any, stop: Any, alphabet: Any, letters: Any, bounds: Any, keys: Any
) -> Any:
    """Write the tokens of one text. Return how many it has, and how many its opening has.

    Token i is `letters[bounds[i] : bounds[i + 1]]`, and has the hash `keys[i]`.
    """
    count = opening = end = bounds[0] = 0
    while at < stop:
        entry = alphabet[codes[_u(at)]]
        kind = entry >> KIND_SHIFT
        if kind == SPACE:
            at += 1
            continue
        if count == opening and count < LONGEST_OPENING:
            opening += count == 0 or not _follows_a_break(codes, at, alphabet)
        at, mixed = at + (kind == QUOTED), _u(0)
        while True:
            letter = codes[_u(at)] if kind == QUOTED else np.uint32(entry & _CHARACTER)
            letters[_u(end)], mixed = letter, (mixed + letter) * MIXER
            at, end = at + 1, end + 1
            entry = alphabet[codes[_u(at)]]
            following = entry >> KIND_SHIFT
            if kind != LETTER:
                if kind != QUOTED or following == QUOTED:
                    break
            elif following != LETTER and (
                following != APOSTROPHE or alphabet[codes[_u(at + 1)]] >> KIND_SHIFT != LETTER
            ):
                break
        at += (kind == QUOTED) | (following == SPACE)
        keys[_u(count)] = mixed
        count += 1
        bounds[_u(count)] = end
    return count, opening


@kernel(CODES, LONGS, CODES)
def tokenize(codes: Any, starts: Any, alphabet: Any) -> Any:
    """Return (ids, pointers, openings, the distinct words with a line feed after each).

    codes: the characters of all rows, as `tokens.kernel_input` gives them. Each ends in a space.
    """
    ids, pointers = np.empty(len(codes), np.int32), np.zeros(len(starts), np.int64)
    openings, longest = np.zeros(len(starts) - 1, np.int64), 0
    for row in range(len(starts) - 1):
        longest = max(longest, starts[row + 1] - starts[row])
    letters, keys = np.empty(longest, np.uint32), np.empty(longest, np.uint64)
    bounds = np.empty(longest + 1, np.int64)
    words, hashes = np.empty(2 * len(codes), np.uint32), np.empty(len(codes), np.uint64)
    word_bounds = np.empty(len(codes) + 1, np.int64)
    slots, shift = np.zeros(2, np.uint32), _u(63)  # a word's number plus one
    distinct = word_bounds[0] = 0
    for row in range(len(starts) - 1):
        first, stop = starts[row], starts[row + 1]
        count, openings[row] = split_text(codes, first, stop, alphabet, letters, bounds, keys)
        if 2 * (distinct + count) >= len(slots):  # it grows, as fresh memory is slow to touch
            while 8 * distinct + 2 * count >> np.int64(_u(64) - shift):
                shift -= _u(1)
            slots = np.zeros(1 << np.int64(_u(64) - shift), np.uint32)
            for word in range(distinct):
                slot = hashes[word] >> shift
                while slots[slot]:
                    slot = slot + _u(1) & _u(len(slots) - 1)
                slots[slot] = word + 1
        for token in range(count):
            start, size, slot = (
                bounds[token],
                bounds[token + 1] - bounds[token],
                keys[token] >> shift,
            )
            while slots[slot]:
                word = _u(slots[slot] - 1)
                known = word_bounds[word]
                if hashes[word] == keys[token] and word_bounds[word + _u(1)] == known + size + 1:
                    differences = 0
                    for place in range(size):
                        differences |= words[_u(known + place)] ^ letters[_u(start + place)]
                    if not differences:
                        break
                slot = slot + _u(1) & _u(len(slots) - 1)
            if not slots[slot]:
                end = word_bounds[distinct]
                for place in range(size):
                    words[_u(end + place)] = letters[_u(start + place)]
                words[_u(end + size)], hashes[distinct] = ord("\n"), keys[token]
                distinct += 1
                slots[slot], word_bounds[distinct] = distinct, end + size + 1
            ids[_u(pointers[row] + token)] = slots[slot] - 1
        pointers[row + 1] = pointers[row] + count
    return ids[: pointers[-1]], pointers, openings, words[: word_bounds[distinct]]


@kernel(LONGS, LONGS, INTS, types.int64)
def find(queries: Any, keys: Any, slots: Any, bits: Any) -> Any:
    """`KeyIndex.find`, over its hash table."""
    found, mask = np.empty(len(queries), np.int32), _u(len(slots) - 1)
    # With no branch to guess, the first probes of many queries wait for memory together.
    for place in range(len(queries)):
        found[place] = slots[_u(queries[place]) * MIXER >> _u(64 - bits)]
    again, count = np.empty(len(queries) + 1, np.int32), 0
    for place in range(len(queries)):
        again[_u(count)] = place
        count += (found[place] >= 0) & (keys[_u(max(found[place], 0))] != queries[place])
    for place in again[:count]:
        slot = _u(queries[place]) * MIXER >> _u(64 - bits)
        while slots[slot] >= 0 and keys[_u(slots[slot])] != queries[place]:
            slot = (slot + _u(1)) & mask
        found[place] = slots[slot]
    return found


@kernel(given(types.int32, 2), LONGS, types.int64)
def count(columns: Any, pointers: Any, width: Any) -> Any:
    """`SparseMatrix.of_runs`: (data, indices, indptr), with columns in the order they came."""
    data, indices = np.empty(columns.size + 1, np.float32), np.empty(columns.size + 1, np.int32)
    indptr, cells = np.zeros(len(pointers), np.int64), np.zeros(width, np.int32)
    size = 0
    for row in range(len(pointers) - 1):
        first = end = size
        for layer in range(len(columns)):
            for place in range(pointers[row], pointers[row + 1]):
                indices[_u(end)] = columns[layer, _u(place)]
                end += columns[layer, _u(place)] >= 0
        for place in range(first, end):
            column = indices[_u(size)] = indices[_u(place)]
            size += cells[_u(column)] == 0
            cells[_u(column)] += 1
        for place in range(first, size):
            data[_u(place)] = cells[_u(indices[_u(place)])]
            cells[_u(indices[_u(place)])] = 0
        indptr[row + 1] = size
    return data[:size], indices[:size], indptr


@kernel(OUT, FLOATS, INTS, LONGS, given(types.float32, 2))
def times_dense(out: Any, data: Any, indices: Any, indptr: Any, table: Any) -> None:
    width = table.shape[1]
    for row in range(len(out)):
        if width > NARROW:
            for place in range(indptr[row], indptr[row + 1]):
                value, index = np.float64(data[_u(place)]), _u(indices[_u(place)])
                for column in range(width):
                    out[row, column] += value * table[index, column]
            continue
        for column in range(0, width, 2):
            other, first, second = min(column + 1, width - 1), 0.0, 0.0
            for place in range(indptr[row], indptr[row + 1]):
                value, index = np.float64(data[_u(place)]), _u(indices[_u(place)])
                first += value * table[index, _u(column)]
                second += value * table[index, _u(other)]
            out[row, column], out[row, other] = first, second


@kernel(OUT, FLOATS, INTS, LONGS, FLOATS, INTS, LONGS)
def times_sparse(
    out: Any, data: Any, indices: Any, indptr: Any, weights: Any, columns: Any, starts: Any
) -> None:
    for row in range(len(out)):
        for place in range(indptr[row], indptr[row + 1]):
            value, index = np.float64(data[_u(place)]), indices[_u(place)]
            for cell in range(starts[_u(index)], starts[_u(index + 1)]):
                out[row, _u(columns[_u(cell)])] += value * weights[_u(cell)]
