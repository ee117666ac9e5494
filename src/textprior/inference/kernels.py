"""Compiled twins of the NumPy code that tokenizes, counts n-grams and multiplies.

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
from textprior.inference.compiling import LANES, kernel, match, prefetch
from textprior.inference.keys import MIXER

_CHARACTER = (1 << KIND_SHIFT) - 1
_NONE = np.uint64(2**64 - 1)
_AHEAD = 16  # lookups that wait for memory together
_NARROW = 8  # so few columns are added up two at a time, in registers, and more as vectors
# Unsigned subscripts spare numba its test for negative ones.
_u: Any = np.uint64


def _given(scalar: Any, dimensions: int = 1) -> Any:
    return types.Array(scalar, dimensions, "C", readonly=True)


_CODES, _INTS, _LONGS = _given(types.uint32), _given(types.int32), _given(types.int64)
_WIDE, _FLOATS, _OUT = _given(types.uint64), _given(types.float32), types.float64[:, ::1]


@kernel(_CODES, types.int64, _CODES)
def _follows_a_break(codes: Any, at: Any, alphabet: Any) -> Any:
    """Whether a line ends between this token and the one before it, which must exist."""
    while alphabet[codes[at - 1]] >> KIND_SHIFT == SPACE:
        at -= 1
        if codes[at] == ord("\n") or codes[at] == ord("\r"):
            return True
    return False


@kernel(_CODES, _LONGS, _CODES)
def tokenize(codes: Any, starts: Any, alphabet: Any) -> Any:
    """(ids, pointers, openings, the distinct words with a line feed after each).

    codes: the characters of all rows, as `Alphabet.readable` gives them. Each ends in a space.
    """
    ids, pointers = np.empty(len(codes), np.int32), np.zeros(len(starts), np.int64)
    words, hashes = np.empty(2 * len(codes), np.uint32), np.empty(len(codes), np.uint64)
    bounds = np.empty(len(codes) + 1, np.int64)  # of each word in `words`
    slots, shift = np.zeros(2, np.uint32), _u(63)  # a word's number plus one
    openings = np.zeros(len(starts) - 1, np.int64)
    count = distinct = bounds[0] = 0
    for row in range(len(starts) - 1):
        at, stop = starts[row], starts[row + 1]
        if 2 * distinct + stop - at >= len(slots):  # it grows, as fresh memory is slow to touch
            while 8 * distinct + 2 * (stop - at) >> np.int64(_u(64) - shift):
                shift -= _u(1)
            slots = np.zeros(1 << np.int64(_u(64) - shift), np.uint32)
            for word in range(distinct):
                slot = hashes[word] >> shift
                while slots[slot]:
                    slot = slot + _u(1) & _u(len(slots) - 1)
                slots[slot] = word + 1
        while at < stop:
            entry = alphabet[codes[_u(at)]]
            kind = entry >> KIND_SHIFT
            if kind == SPACE:
                at += 1
                continue
            place = count - pointers[row]
            if place == openings[row] and place < LONGEST_OPENING:
                openings[row] += place == 0 or not _follows_a_break(codes, at, alphabet)
            # The token is written after the last word, and stays there if it is new.
            start = end = bounds[_u(distinct)]
            at, mixed = at + (kind == QUOTED), _u(0)
            while True:
                letter = codes[_u(at)] if kind == QUOTED else np.uint32(entry & _CHARACTER)
                words[_u(end)], mixed = letter, (mixed + letter) * MIXER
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
            words[_u(end)], slot = ord("\n"), mixed >> shift
            while slots[slot]:
                word = _u(slots[slot] - 1)
                if hashes[word] == mixed:
                    known, differences = bounds[word], 0
                    for place in range(end + 1 - start):
                        differences |= words[_u(known + place)] ^ words[_u(start + place)]
                    if not differences:
                        break
                slot = slot + _u(1) & _u(len(slots) - 1)
            if not slots[slot]:
                hashes[distinct] = mixed
                distinct += 1
                slots[slot], bounds[distinct] = distinct, end + 1
            ids[_u(count)] = slots[slot] - 1
            count += 1
        pointers[row + 1] = count
    return ids[:count], pointers, openings, words[: bounds[distinct]]


@kernel(_OUT, _WIDE, _LONGS, _given(types.uint64, 2), _WIDE, _WIDE, _given(types.float32, 2))
def sum_features(
    out: Any, numbers: Any, pointers: Any, digits: Any, table: Any, layout: Any, weights: Any
) -> None:
    """For each row, the weights of its distinct features, found as `FeatureTable` finds them."""
    low, high, known, window = layout[0], layout[1], layout[2], np.int64(layout[3])
    (span, shapes), width, longest = digits.shape, weights.shape[1], 0
    for row in range(len(out)):
        longest = max(longest, pointers[row + 1] - pointers[row])
    keys, found = np.zeros(longest * shapes + _AHEAD, np.uint64), np.empty(longest * shapes, _u)
    seen = np.zeros(np.int64(known) // 64 + 1, np.uint64)
    for row in range(len(out)):
        start, length = pointers[row], pointers[row + 1] - pointers[row]
        for place in range(length * shapes):
            keys[place] = 0
        for shape in range(shapes):
            for offset in range(span):
                digit, first = digits[offset, shape], shape * length
                for place in range(length - offset if digit else 0):
                    keys[_u(first + place)] += numbers[_u(start + place + offset)] * digit
        count = distinct = 0
        for place in range(-_AHEAD, length * shapes):  # with no branch that is hard to guess
            slot = keys[_u(place + _AHEAD)] >> high
            prefetch(table, slot)
            prefetch(table, slot + _u(window))
            if place >= 0:
                slot, mark, feature = keys[_u(place)] >> high, keys[_u(place)] << low, _NONE
                for step in range(0, window, LANES):
                    feature &= match(table, slot + _u(step), mark, low)
                prefetch(weights, feature * _u(width))
                found[_u(count)] = feature
                count += feature < known
        for place in range(count):
            feature = found[_u(distinct)] = found[place]
            bit = _u(1) << (feature & _u(63))
            distinct += (seen[feature >> _u(6)] & bit) == 0
            seen[feature >> _u(6)] |= bit
        for place in range(distinct):
            seen[found[place] >> _u(6)] = 0
        if width > _NARROW:
            for place in range(distinct):
                feature = found[place]
                for column in range(width):
                    out[row, column] += weights[feature, column]
            continue
        for column in range(0, width, 2):
            other, one, two = min(column + 1, width - 1), 0.0, 0.0
            for place in range(distinct):
                one += weights[found[place], _u(column)]
                two += weights[found[place], _u(other)]
            out[row, column], out[row, other] = one, two


@kernel(_LONGS, _LONGS, _INTS, types.int64)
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


@kernel(_given(types.int32, 2), _LONGS, types.int64)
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


@kernel(_OUT, _FLOATS, _INTS, _LONGS, _given(types.float32, 2))
def times_dense(out: Any, data: Any, indices: Any, indptr: Any, table: Any) -> None:
    width = table.shape[1]
    for row in range(len(out)):
        if width > _NARROW:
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


@kernel(_OUT, _FLOATS, _INTS, _LONGS, _FLOATS, _INTS, _LONGS)
def times_sparse(
    out: Any, data: Any, indices: Any, indptr: Any, weights: Any, columns: Any, starts: Any
) -> None:
    for row in range(len(out)):
        for place in range(indptr[row], indptr[row + 1]):
            value, index = np.float64(data[_u(place)]), indices[_u(place)]
            for cell in range(starts[_u(index)], starts[_u(index + 1)]):
                out[row, _u(columns[_u(cell)])] += value * weights[_u(cell)]
