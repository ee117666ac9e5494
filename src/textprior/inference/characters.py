"""The class of each character, from a table of our own, so that no library's upgrade moves a token.

    w  a letter, digit or joiner of a script with spaces     m  a combining mark of one
    '  an apostrophe                                         n  any other combining mark
    o  any other visible character, such as one of Han, kana, Thai, Lao, Khmer, Myanmar or Tibetan

A space stands for spaces, controls and format characters. A capital is a character that came after
Unicode 14, which Python 3.11 has.
"""

import json
from bisect import bisect_right
from collections.abc import Callable
from functools import cache
from pathlib import Path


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
    table = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    return table["starts"], table["classes"]


_CLASSES = CharacterTable(_class_of)
