"""Compiled twins of `TextScorer` and of the sum of one row's parts.

They are apart from the other kernels, so that training need not wait for them to compile.
"""

import math
import zlib
from typing import Any

import numpy as np
from numba import types

from textprior.inference.alphabet import (
    KNOWN_WORD,
    NEW_WORDS,
    NO_WORD,
    PUNCTUATION,
)
from textprior.inference.fast.instructions import (
    CODES,
    DIGITS,
    DOUBLES,
    FLOATS,
    INTS,
    KEYS,
    LONGS,
    NARROW,
    OUT,
    PLACES,
    WIDE,
    given,
    inlined,
    kernel,
    match,
    prefetch,
)
from textprior.inference.fast.kernels import split_text
from textprior.inference.hashing import BUCKET, LONGEST_WORD, MIXER, SIZES

_u: Any = np.uint64  # unsigned subscripts spare numba its test for negative ones
_NONE = np.uint64(2**64 - 1)
_HASH_MIXER = np.uint64(0xD6E8FEB86659FD93)  # keeps hashed words' keys apart from named ones'
_CRC_TABLE = np.array([zlib.crc32(bytes([byte]), 2**32 - 1) ^ (2**32 - 1) for byte in range(256)])
_PUNCTUATION = np.array(sorted(map(ord, PUNCTUATION)), np.uint32)
_SHORTEST_GRAM, _LONGEST_GRAM = min(SIZES), max(SIZES)
_MOST_GRAMS = len(SIZES) * LONGEST_WORD  # of one word
_AHEAD = 32  # lookups that wait for memory together


@kernel(CODES, CODES)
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
def _bucket(key: Any, high: Any) -> Any:
    return (key >> high) * _u(BUCKET)


@inlined
def _probe(table: Any, key: Any, low: Any, high: Any) -> Any:
    """Return a key's position in a `BucketIndex`, or a number past the last one."""
    slot = _bucket(key, high)
    found = match(table, slot, key << low, low)
    while table[slot + _u(BUCKET - 1)] != _NONE:
        slot += _u(BUCKET)
        found &= match(table, slot, key << low, low)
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


@kernel(OUT, types.int64, types.int64, WIDE, DOUBLES, types.int64, FLOATS, INTS, LONGS)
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
    elif width > NARROW:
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


@kernel(CODES, types.int64, types.int64, WIDE, WIDE, KEYS, KEYS)
def _spell(
    letters: Any, start: Any, end: Any, table: Any, layout: Any, keys: Any, found: Any
) -> Any:
    """Write the distinct known n-grams of one word to `found`. Return how many they are."""
    low, high, known, mixer = layout[3], layout[4], layout[5], layout[7]
    size, count, distinct = min(end - start, LONGEST_WORD), 0, 0
    for first in range(-1, size - 1):  # the word has a space at each end
        mixed = _u(0)
        for place in range(first, min(first + _LONGEST_GRAM, size + 1)):
            letter = letters[_u(start + place)] if 0 <= place < size else np.uint32(ord(" "))
            mixed = (mixed + letter) * MIXER
            if place - first + 1 >= _SHORTEST_GRAM:
                keys[count] = (mixed >> _u(32)) * mixer
                prefetch(table, _bucket(keys[count], high))
                count += 1
    for place in range(count):
        feature = _probe(table, keys[place], low, high)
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


@kernel(WIDE, types.int64, DIGITS, WIDE, WIDE, FLOATS, types.int64, KEYS, PLACES)
def _find_phrases(
    numbers: Any,
    length: Any,
    digits: Any,
    table: Any,
    layout: Any,
    weights: Any,
    width: Any,
    keys: Any,
    ends: Any,
) -> Any:
    """Write the feature and the last token of each known phrase of a text. Return their number."""
    low, high, known = layout[3], layout[4], layout[5]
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
    # With no branch that is hard to guess.
    for place in range(-_AHEAD if count else 0, count):
        prefetch(table, _bucket(keys[_u(min(place + _AHEAD, count - 1))], high))
        if place >= 0:
            feature = _probe(table, keys[_u(place)], low, high)
            prefetch(weights, (feature if feature < known else _u(0)) * _u(width))
            keys[_u(hits)], ends[_u(hits)] = feature, ends[_u(place)]
            hits += feature < known
    return hits


@kernel(WIDE, PLACES, types.int64, PLACES, KEYS, PLACES, PLACES)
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


@inlined
def _keep_distinct(features: Any, count: Any, seen: Any, distinct: Any) -> Any:
    """Write the distinct features, and return their number.

    seen: a bit for each of the model's features. All are zero, and are left so for the next text.
    """
    found = 0
    for place in range(count):
        feature = distinct[_u(found)] = features[_u(place)]
        byte, bit = feature >> _u(3), _u(1) << (feature & _u(7))
        found += (seen[byte] & bit) == 0
        seen[byte] |= bit
    for place in range(found):
        seen[distinct[_u(place)] >> _u(3)] = 0
    return found


@kernel(
    *(OUT, types.int64, CODES, LONGS, CODES),
    *(WIDE, WIDE, WIDE, DIGITS, DOUBLES, FLOATS, FLOATS, INTS, LONGS),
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

    lexicon, table: the `BucketIndex` of the `word_keys`, and that of the `FeatureTable`.
    layout: those of the two, the number of folded words, and the n-grams' mixer or else zero.
    digits: the `FeatureTable`'s, for its phrases.
    rule: whether counts are raw, whether repeats count, the opening's factor, and the contrasts.
    """
    low, high, words, folded, spells = layout[0], layout[1], layout[2], layout[6], layout[7] > 0
    raw, repeats, emphasis, width = rule[0] > 0, rule[1] > 0, rule[2], np.int64(rule[3])
    longest = 0 if len(starts) else len(codes)
    for text in range(len(starts) - 1):
        longest = max(longest, starts[text + 1] - starts[text])
    letters, bounds = np.empty(longest, np.uint32), np.empty(longest + 1, np.int64)
    tokens = np.empty(longest, np.uint64)
    wide, narrow, amounts, slots = _room(0)
    # For one text, making a bit for each feature would cost more than it saves.
    presence_only = len(starts) > 0 and not (raw or repeats) and emphasis == 1
    seen = np.zeros(np.int64(layout[5]) // 8 + 1 if presence_only else 0, np.uint8)

    for text in range(max(len(starts) - 1, 1)):
        at, stop = (starts[text], starts[text + 1]) if len(starts) else (0, len(codes))
        length, opening = split_text(codes, at, stop, alphabet, letters, bounds, tokens)
        most, row = length * (digits.shape[1] + 2) + 4 * _MOST_GRAMS, first_row + text
        if most > len(amounts):
            wide, narrow, amounts, slots = _room(most)
        keys, distinct, found = wide[0], wide[1], wide[2]
        places, firsts, counts = narrow[0], narrow[1], narrow[2]

        # Each distinct word's number and amount, and the n-grams of those that are not folded.
        for token in range(length):
            places[token] = token
            prefetch(lexicon, _bucket(tokens[token], high))
        squares, size, familiarity = 0.0, 0, NO_WORD
        for word in range(_count_distinct(tokens, places, length, slots, distinct, firsts, counts)):
            start, end = bounds[_u(firsts[word])], bounds[_u(firsts[word] + 1)]
            number = _probe(lexicon, distinct[word], low, high)
            if number >= words:
                key = (_word_hash(letters, start, end) + _u(1)) * _HASH_MIXER
                number = _probe(lexicon, key, low, high)
            amount = _amount(counts[word], firsts[word] < opening, raw, repeats, emphasis)
            squares += amount * amount
            if spells and number >= folded:
                if size > length + 3 * _MOST_GRAMS:  # or the phrases might have no room
                    _add_rows(out, row, width, found, amounts, size, weights, columns, pointers)
                    size = 0
                for _ in range(_spell(letters, start, end, table, layout, keys, found[size:])):
                    prefetch(weights, found[size] * _u(width))
                    amounts[size] = amount
                    size += 1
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
        hits = _find_phrases(tokens, length, digits, table, layout, weights, width, keys, places)
        if presence_only:
            phrases = _keep_distinct(keys, hits, seen, found[size:])
            amounts[size : size + phrases] = 1.0
        else:
            phrases = _count_distinct(keys, places, hits, slots, distinct, firsts, counts)
            for phrase in range(phrases):
                amount = _amount(counts[phrase], firsts[phrase] < opening, raw, repeats, emphasis)
                found[size + phrase], amounts[size + phrase] = distinct[phrase], amount
        size += phrases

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


@kernel(OUT, types.int64, given(types.boolean), given(types.float64, 3), given(types.float64, 2))
def mix(parts: Any, texts: Any, covers: Any, factors: Any, contrasts: Any) -> Any:
    """Return the (1, classes) scores of one row's parts, as `FastScorer._mix` does."""
    lines, (bases, _, width) = len(parts), factors.shape
    gamma, values, familiarity = np.zeros(bases), np.zeros((1, width)), 0
    for line in range(lines):
        if line < texts:
            familiarity = max(familiarity, int(parts[line, width + 1]))
        for basis in range(bases if line >= texts else 0):
            gamma[basis] += parts[line, width + basis]
    top, total, is_unknown = gamma[0], 0.0, covers[familiarity]
    for basis in range(bases):
        top = max(top, gamma[basis])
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
