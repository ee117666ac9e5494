"""The class of each character, and one spelling for all the ways to write a word.

Saved models depend on every line of this. The classes come from a table of our own, so that no
library's upgrade moves a token:

    w  a letter, digit or joiner of a script with spaces     m  a combining mark of one
    '  an apostrophe                                         n  any other combining mark
    o  any other visible character, such as one of Han, kana, Thai, Lao, Khmer, Myanmar or Tibetan

A space stands for spaces, controls and format characters. A capital is a character that came after
Unicode 14, which Python 3.11 has.
"""

import json
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Literal

_UNSEEN = re.compile(
    # Invisible: format characters, joiners, fillers and variation selectors.
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\ufe00-\ufe0f\ufeff\ufff9-\ufffb\U00013430-\U00013438\U0001bca0-\U0001bca3"
    "\U0001d173-\U0001d17a\U000e0000-\U000e01ef"
    # Hebrew points and cantillation.
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\ufb1e"
    # Tatweel, and Arabic vowel points and Koranic marks. Hamza and madda are parts of letters.
    "\u0640\u0610-\u061a\u064b-\u0652\u0656-\u065f\u0670\u06d6-\u06dc\u06df-\u06e8\u06ea-\u06ed"
    "\u0898-\u089f\u08ca-\u08e1\u08e3-\u08ff]"
)
_SAME = str.maketrans(
    # Dotless i; apostrophes; Hebrew's abbreviation marks; Persian and Urdu forms; digits.
    "ı’ʼ´\u05f3\u05f4" + "\u06a9\u06cc\u0649\u06c1\u06d5\u0671" + "٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹",
    "i''''\"" + "\u0643\u064a\u064a\u0647\u0647\u0627" + "0123456789" * 2,
)
# The dot of İ, and stress on Cyrillic. An acute makes other letters of г, к, с and з.
_IDLE_MARKS = re.compile(
    "(?<=i)\u0307+|(?:(?<=[\u0400-\u052f])(?<![гксз])|(?<=[\u0400-\u052f][\u0306\u0308]))"
    "[\u0300\u0301]+"
)
_RUNS_BY_AGE = re.compile(r"([A-Z]+)|[^A-Z]+")
_LONG_RUN = re.compile(rb"[^\0]{16,}")
_SHORT_TEXT = 32


class CharacterTable(dict[int, str]):
    """A table for `str.translate`, filled as characters come."""

    def __init__(self, replacement: Callable[[str], str]) -> None:
        self._replacement = replacement

    def __missing__(self, code: int) -> str:
        self[code] = self._replacement(chr(code))
        return self[code]


def character_classes(text: str) -> str:
    """One letter for each character of the text."""
    return text.translate(_CLASSES)


def _class_of(character: str) -> str:
    starts, classes = _runs()
    return classes[bisect_right(starts, ord(character)) - 1]


@cache
def _runs() -> tuple[list[int], str]:
    table = json.loads(Path(__file__).with_name("characters.json").read_bytes())
    return table["starts"], table["classes"]


def plain_characters(text: str) -> str:
    """Each character in its one spelling, which may be several characters or none."""
    return text.translate(_PLAIN)


def composed(token: str) -> str:
    """A token of `plain_characters`, with its marks joined to their letters or dropped."""
    return _by_age(_IDLE_MARKS.sub("", token), partial(normalize, "NFC"))


def first_spelling(token: str) -> str:
    """Version 1 of the rules: lower case and NFKC, after the text is split."""
    return _by_age(token, lambda part: normalize("NFKC", part).lower()).replace("’", "'")


def normalize(form: Literal["NFC", "NFKC"], text: str) -> str:
    """`unicodedata.normalize` in linear time: it sorts each run of marks by insertion."""
    if len(text) > _SHORT_TEXT and not text.isascii():
        text = text.translate(_DECOMPOSED[form])
        ranks = bytes(map(unicodedata.combining, text))
        parts, done = [], 0
        for run in _LONG_RUN.finditer(ranks):
            parts += [text[done : run.start()]]
            parts += sorted(text[run.start() : run.end()], key=unicodedata.combining)
            done = run.end()
        text = "".join(parts) + text[done:]
    return unicodedata.normalize(form, text)


def _by_age(token: str, change: Callable[[str], str]) -> str:
    """Only some Pythons can fold the newest characters, so none may."""
    classes = character_classes(token)
    if classes.islower():
        return change(token)
    parts = ((token[run.start() : run.end()], run[1]) for run in _RUNS_BY_AGE.finditer(classes))
    return "".join(part if new else change(part) for part, new in parts)


def _plain(character: str) -> str:
    if character_classes(character).isupper():
        return character
    character = unicodedata.normalize("NFD", character)
    parts = unicodedata.normalize("NFKD", character.translate(_SAME)).casefold()
    parts = _UNSEEN.sub("", unicodedata.normalize("NFKD", parts)).translate(_SAME)
    if parts.startswith(" ") and not character.isspace():  # a mark that is shown on its own
        return composed(character) if parts.strip() else ""
    if character in "™℠" or "\u2044" in parts[1:]:  # no part of the word or number before
        return f" {parts} "
    return composed(parts)


_CLASSES = CharacterTable(_class_of)
_PLAIN = CharacterTable(_plain)
_DECOMPOSED = {
    "NFC": CharacterTable(partial(unicodedata.normalize, "NFD")),
    "NFKC": CharacterTable(partial(unicodedata.normalize, "NFKD")),
}
