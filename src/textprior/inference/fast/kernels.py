"""Compiled twins of the NumPy code that tokenizes, scores texts, counts and multiplies.

All compile as this module loads, use no threads of their own, and release the GIL.
"""

import math
import zlib
from typing import Any

import numpy as np
from numba import types

from textprior.inference.alphabet import (
    APOSTROPHE,
    KIND_SHIFT,
    KNOWN_WORD,
    LETTER,
    LONGEST_OPENING,
    NEW_WORDS,
    NO_WORD,
    PUNCTUATION,
    QUOTED,
    SPACE,
)
from textprior.inference.fast.instructions import LANES, inlined, kernel, match, prefetch
from textprior.inference.hashing import LONGEST_WORD, MIXER, SIZES

_CHARACTER = (1 << KIND_SHIFT) - 1
_NONE = np.uint64(2**64 - 1)
_HASH_MIXER = np.uint64(0xD6E8FEB86659FD93)  # keeps hashed words' keys apart from named ones'
_CRC_TABLE = np.array([zlib.crc32(bytes([byte]), 2**32 - 1) ^ (2**32 - 1) for byte in range(256)])
_PUNCTUATION = np.array(sorted(map(ord, PUNCTUATION)), np.uint32)
_SHORTEST_GRAM, _LONGEST_GRAM = min(SIZES), max(SIZES)
_MOST_GRAMS = len(SIZES) * LONGEST_WORD  # of one word
_AHEAD = 16  # lookups that wait for memory together
_NARROW = 8  # so few columns are added up two at a time, in registers, and more as vectors
# Unsigned subscripts spare numba its test for negative ones.
_u: Any = np.uint64


def _given(scalar: Any, dimensions: int = 1) -> Any:
    return types.Array(scalar, dimensions, "C", readonly=True)


_CODES, _INTS, _LONGS = _given(types.uint32), _given(types.int32), _given(types.int64)
_WIDE, _FLOATS, _OUT = _given(types.uint64), _given(types.float32), types.float64[:, ::1]
_DOUBLES, _KEYS = _given(types.float64), types.uint64[::1]
_DIGITS, _PLACES = _given(types.uint64, 2), types.int32[::1]


@inlined
def _follows_a_break(codes: Any, at: Any, alphabet: Any) -> Any:
    """Return whether a line ends between this token and the one before it, which must exist."""
    found = False
    while not found and alphabet[codes[_u(at - 1)]] >> KIND_SHIFT == SPACE:
        at -= 1
        found = codes[_u(at)] == ord("\n") or codes[_u(at)] == ord("\r")
    return found


@kernel(_CODES, types.int64, types.int64, _CODES, types.uint32[::1], types.int64[::1], _KEYS)
def _split(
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


@kernel(_CODES, _LONGS, _CODES)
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
        count, openings[row] = _split(codes, first, stop, alphabet, letters, bounds, keys)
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


@kernel(_CODES, _CODES)
def word_keys(letters: Any, hashes: Any) -> Any:
    """Return the key of each word of a lexicon. letters: the named, with a line feed after each."""
    keys, count, mixed = np.empty(len(letters) + len(hashes), np.uint64), 0, _u(0)
    for letter in letters:
        if letter == ord("\n"):
            keys[count], count, mixed = mixed, count + 1, _u(0)
        else:
            mixed = (mixed + letter) * MIXER
    for value in hashes:
        keys[count], count = (value + _u(1)) * _HASH_MIXER, count + 1
    return keys[:count].copy()


@inlined
def _word_hash(letters: Any, start: Any, end: Any) -> Any:
    """Return `hashing.word_hash` of these letters: the CRC-32 of their UTF-8."""
    crc = 0xFFFFFFFF
    for place in range(start, end):
        letter = np.int64(letters[_u(place)])
        more = np.int64(letter >= 0x80) + (letter >= 0x800) + (letter >= 0x10000)
        byte = (0xFF80 >> more & 0xFF) | letter >> 6 * more if more else letter
        for rest in range(more, -1, -1):
            crc = _CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
            byte = 0x80 | letter >> 6 * max(rest - 1, 0) & 0x3F
    return _u(crc ^ 0xFFFFFFFF)


@inlined
def _probe(table: Any, key: Any, low: Any, high: Any, window: Any) -> Any:
    """Return a key's position in a `WindowIndex`, or a number past the last one."""
    slot, mark, found = key >> high, key << low, _NONE
    for step in range(0, np.int64(window), LANES):
        found &= match(table, slot + _u(step), mark, low)
    return found


@inlined
def _room(items: Any) -> Any:
    """Return arrays to work on so many features of a text."""
    wide, narrow = np.empty((3, items), np.uint64), np.empty((3, items), np.int32)
    return wide, narrow, np.empty(items), np.empty(8 * items, np.int32)


@inlined
def _amount(count: Any, in_opening: Any, raw: Any, repeats: Any, opening: Any) -> Any:
    """Return how much a feature counts, before its idf and the row's norm."""
    amount = opening if in_opening else 1.0
    if raw:
        amount *= count
    elif repeats and count > 1:
        amount *= 1 + math.log(count)
    return amount


@kernel(_OUT, types.int64, types.int64, _WIDE, _DOUBLES, types.int64, _FLOATS, _INTS, _LONGS)
def _add_rows(
    out: Any,
    row: Any,
    width: Any,
    features: Any,
    amounts: Any,
    count: Any,
    weights: Any,
    columns: Any,
    pointers: Any,
) -> None:
    """Add the weights of the first features, times their amounts. Dense ones have no pointers."""
    if len(pointers):
        for place in range(count):
            feature, amount = features[place], amounts[place]
            for cell in range(pointers[feature], pointers[feature + _u(1)]):
                out[row, _u(columns[_u(cell)])] += amount * weights[_u(cell)]
    elif width > _NARROW:
        for place in range(count):
            first, amount = features[place] * _u(width), amounts[place]
            for column in range(width):
                out[row, _u(column)] += amount * weights[first + _u(column)]
    else:
        for column in range(0, width, 2):
            other, one, two = min(column + 1, width - 1), 0.0, 0.0
            for place in range(count):
                first = features[place] * _u(width)
                one += amounts[place] * weights[first + _u(column)]
                two += amounts[place] * weights[first + _u(other)]
            out[row, column] += one
            out[row, other] += two * (other > column)


@kernel(_CODES, types.int64, types.int64, _WIDE, _WIDE, _KEYS, _KEYS)
def _spell(
    letters: Any, start: Any, end: Any, table: Any, layout: Any, keys: Any, found: Any
) -> Any:
    """Write the distinct known n-grams of one word to `found`. Return how many they are."""
    low, high, known, window, mixer = layout[4], layout[5], layout[6], layout[7], layout[9]
    size, count, distinct = min(end - start, LONGEST_WORD), 0, 0
    for first in range(-1, size - 1):  # the word has a space at each end
        mixed = _u(0)
        for place in range(first, min(first + _LONGEST_GRAM, size + 1)):
            letter = letters[_u(start + place)] if 0 <= place < size else np.uint32(ord(" "))
            mixed = (mixed + letter) * MIXER
            if place - first + 1 >= _SHORTEST_GRAM:
                keys[count] = (mixed >> _u(32)) * mixer
                prefetch(table, keys[count] >> high)
                count += 1
    for place in range(count):
        feature = _probe(table, keys[place], low, high, window)
        is_new = feature < known
        for other in range(distinct):
            is_new &= found[other] != feature
        found[distinct] = feature
        distinct += is_new
    return distinct


@inlined
def _is_punctuation(letters: Any, start: Any, end: Any) -> Any:
    found = False
    for place in range(len(_PUNCTUATION) if end == start + 1 else 0):
        found |= _PUNCTUATION[place] == letters[start]
    return found


@kernel(_WIDE, types.int64, _DIGITS, _WIDE, _WIDE, _KEYS, _PLACES)
def _find_phrases(
    numbers: Any, length: Any, digits: Any, table: Any, layout: Any, keys: Any, ends: Any
) -> Any:
    """Write the feature and the last token of each known phrase of a text. Return their number."""
    low, high, known, window = layout[4], layout[5], layout[6], layout[7]
    (span, shapes), count, hits = digits.shape, 0, 0
    for shape in range(shapes):
        reach = span - 1
        while not digits[reach, shape]:
            reach -= 1
        phrases = max(length - reach, 0)
        for place in range(phrases):
            keys[_u(count + place)], ends[_u(count + place)] = 0, place + reach
        for offset in range(reach + 1):
            digit = digits[offset, shape]
            for place in range(phrases if digit else 0):
                keys[_u(count + place)] += numbers[_u(place + offset)] * digit
        count += phrases
    for place in range(-_AHEAD, count):  # with no branch that is hard to guess
        slot = keys[_u(place + _AHEAD)] >> high
        prefetch(table, slot)
        prefetch(table, slot + window)
        if place >= 0:
            feature = _probe(table, keys[_u(place)], low, high, window)
            keys[_u(hits)], ends[_u(hits)] = feature, ends[_u(place)]
            hits += feature < known
    return hits


@kernel(_WIDE, _PLACES, types.int64, _PLACES, _KEYS, _PLACES, _PLACES)
def _count_distinct(
    items: Any, places: Any, count: Any, slots: Any, distinct: Any, firsts: Any, counts: Any
) -> Any:
    """Write the distinct items, each with its least place and its count. Return their number.

    Each item's place is then replaced by its number among them. slots: room for a hash table.
    """
    bits, found = 3, 0
    while 1 << bits < 4 * count:
        bits += 1
    shift, mask = _u(64 - bits), _u((1 << bits) - 1)
    for slot in range(1 << bits):
        slots[_u(slot)] = 0
    for at in range(count):
        item = items[at]
        slot = item * MIXER >> shift
        while slots[slot] and distinct[_u(slots[slot] - 1)] != item:
            slot = slot + _u(1) & mask
        if not slots[slot]:
            distinct[found], firsts[found], counts[found] = item, places[at], 0
            found += 1
            slots[slot] = found
        number = _u(slots[slot] - 1)
        firsts[number], places[at] = min(firsts[number], places[at]), number
        counts[number] += 1
    return found


@kernel(
    *(_OUT, types.int64, _CODES, _LONGS, _CODES),
    *(_WIDE, _WIDE, _WIDE, _DIGITS, _DOUBLES, _FLOATS, _FLOATS, _INTS, _LONGS),
)
def score_texts(
    out: Any,
    first_row: Any,
    codes: Any,
    starts: Any,
    alphabet: Any,
    lexicon: Any,
    table: Any,
    layout: Any,
    digits: Any,
    rule: Any,
    idf: Any,
    weights: Any,
    columns: Any,
    pointers: Any,
) -> None:
    """Write `TextScorer.lines` into zeros, from `first_row` on. With no `starts`, it is one text.

    lexicon, table: the `WindowIndex` of the `word_keys`, and that of the `FeatureTable`.
    layout: those of the two, the number of folded words, and the n-grams' mixer or else zero.
    digits: the `FeatureTable`'s, for its phrases.
    rule: whether counts are raw, whether repeats count, the opening's factor, and the contrasts.
    """
    low, high, words, window, folded = layout[0], layout[1], layout[2], layout[3], layout[8]
    raw, repeats, emphasis, width = rule[0] > 0, rule[1] > 0, rule[2], np.int64(rule[3])
    longest = 0 if len(starts) else len(codes)
    for text in range(len(starts) - 1):
        longest = max(longest, starts[text + 1] - starts[text])
    letters, bounds = np.empty(longest, np.uint32), np.empty(longest + 1, np.int64)
    tokens = np.empty(longest, np.uint64)
    wide, narrow, amounts, slots = _room(0)

    for text in range(max(len(starts) - 1, 1)):
        at, stop = (starts[text], starts[text + 1]) if len(starts) else (0, len(codes))
        length, opening = _split(codes, at, stop, alphabet, letters, bounds, tokens)
        most, row = length * (digits.shape[1] + 1) + _MOST_GRAMS, first_row + text
        if most > len(amounts):
            wide, narrow, amounts, slots = _room(most)
        keys, distinct, found = wide[0], wide[1], wide[2]
        places, firsts, counts = narrow[0], narrow[1], narrow[2]

        # Each distinct word's number and amount, and the n-grams of those that are not folded.
        for token in range(length):
            places[token] = token
            prefetch(lexicon, tokens[token] >> high)
        squares, size, familiarity = 0.0, 0, NO_WORD
        for word in range(_count_distinct(tokens, places, length, slots, distinct, firsts, counts)):
            start, end = bounds[_u(firsts[word])], bounds[_u(firsts[word] + 1)]
            number = _probe(lexicon, distinct[word], low, high, window)
            if number >= words:
                key = (_word_hash(letters, start, end) + _u(1)) * _HASH_MIXER
                number = _probe(lexicon, key, low, high, window)
            amount = _amount(counts[word], firsts[word] < opening, raw, repeats, emphasis)
            squares += amount * amount
            if layout[9] and number >= folded:
                grams, rest = found[size:], amounts[size:]
                spelt = _spell(letters, start, end, table, layout, keys, grams)
                rest[:spelt] = amount
                _add_rows(out, row, width, grams, rest, spelt, weights, columns, pointers)
            if familiarity < KNOWN_WORD and not _is_punctuation(letters, start, end):
                familiarity = KNOWN_WORD if number < words else NEW_WORDS
            distinct[word] = 0
            if number < words:
                prefetch(weights, number * _u(width))
                distinct[word], found[size], amounts[size] = number + _u(1), number, amount
                size += 1

        # Each distinct phrase's number and amount.
        for token in range(length):
            tokens[token] = distinct[_u(places[token])]
        hits = _find_phrases(tokens, length, digits, table, layout, keys, places)
        for hit in range(hits):
            prefetch(weights, keys[hit] * _u(width))
        for phrase in range(_count_distinct(keys, places, hits, slots, distinct, firsts, counts)):
            in_opening = firsts[phrase] < opening
            amounts[size] = _amount(counts[phrase], in_opening, raw, repeats, emphasis)
            found[size] = distinct[phrase]
            size += 1

        if len(idf):
            squares = 0.0
            for place in range(size):
                amounts[place] *= idf[found[place]]
                squares += amounts[place] * amounts[place]
        _add_rows(out, row, width, found, amounts, size, weights, columns, pointers)
        scale = 1 / math.sqrt(squares) if squares > 0 and not raw else 1.0
        for column in range(width):
            out[row, column] *= scale
        out[row, width], out[row, width + 1] = length, familiarity


@kernel(
    _OUT, types.int64, _given(types.boolean), _given(types.float64, 3), _given(types.float64, 2)
)
def mix(parts: Any, texts: Any, covers: Any, factors: Any, contrasts: Any) -> Any:
    """Return the (1, classes) scores of one row's parts, as `FastScorer._mix` does."""
    lines, (bases, _, width) = len(parts), factors.shape
    gamma, values, familiarity = np.zeros(bases), np.zeros((1, width)), 0
    for line in range(lines):
        if line < texts:
            familiarity = max(familiarity, int(parts[line, width + 1]))
        for basis in range(bases if line >= texts else 0):
            gamma[basis] += parts[line, width + basis]
    top, total, is_unknown = gamma.max(), 0.0, covers[familiarity]
    for basis in range(bases):
        gamma[basis] = math.exp(gamma[basis] - top)
        total += gamma[basis]
    for basis in range(bases):
        share = gamma[basis] / total
        for line in range(lines):
            for column in range(width):
                values[0, column] += share * factors[basis, line, column] * parts[line, column]
        for line in range(lines, lines + texts + 2):
            if line < lines + texts:
                amount = 0.0 if is_unknown else math.log1p(parts[line - lines, width])
            else:
                amount = 1.0 if is_unknown or line == lines + texts else 0.0
            for column in range(width):
                values[0, column] += share * amount * factors[basis, line, column]
    if not len(contrasts):
        return values
    scores = np.zeros((1, len(contrasts)))
    for place in range(len(contrasts)):
        for column in range(width):
            scores[0, place] += contrasts[place, column] * values[0, column]
    return scores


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
