"""The token rules as a table of characters, which is how the compiled tokenizer knows them.

Most characters fold to one character whatever their neighbours are. A chunk with any other, such
as a combining mark, is split in Python, and reaches the kernel as ready tokens between `QUOTE`s.
"""

import string
from collections.abc import Callable
from functools import cache

import numpy as np

from textprior.inference.folding import character_classes, plain_characters

SPACE, SIGN, LETTER, APOSTROPHE, QUOTED = range(5)
KIND_SHIFT = 24
LONGEST_OPENING = 20  # tokens
PUNCTUATION = frozenset(string.punctuation + "¡¿«»‘“”„–—·•、。「」『』《》【】・،؛؟।")
# How familiar a text is: it has only punctuation, only words that are new, or one that is known.
NO_WORD, NEW_WORDS, KNOWN_WORD = range(3)
QUOTE = "\u2028"  # a space, so in no token
_ASCII = bytes(range(128))
_MANY_TEXTS = 100
_KINDS = {" ": SPACE, "o": SIGN, "w": LETTER, "'": APOSTROPHE}


class Alphabet:
    """table: for each code point met so far, its kind beside the character that it folds to."""

    def __init__(self, rules: int) -> None:
        self.table = np.zeros(0x110000, np.uint32)
        self.table[ord(QUOTE)] = QUOTED << KIND_SHIFT
        self._rules, self._simple, self._met = rules, set[str](), {QUOTE}
        self._meet(set(_ASCII.decode()))

    def unreadable(self, texts: list[str]) -> list[int]:
        """The places of the texts that may have a character which the table cannot fold."""
        places = np.flatnonzero(~np.fromiter(map(str.isascii, texts), bool, len(texts)))
        if len(places) < _MANY_TEXTS:
            return places.tolist()
        others = [texts[place] for place in places.tolist()]
        codes = np.frombuffer("".join(others).encode("utf-32-le", "surrogatepass"), "<u4")
        wide = np.flatnonzero(codes >= len(_ASCII))
        codes = codes[wide]
        self._meet(set(map(chr, np.unique(codes[self.table[codes] == 0]))) - self._met)
        odd = wide[(self.table[codes] == 0) | (codes == ord(QUOTE))]
        ends = np.cumsum(np.fromiter(map(len, others), np.int64, len(others)))
        return places[np.unique(np.searchsorted(ends, odd, "right"))].tolist()

    def readable(self, text: str, quoted: Callable[[str], str]) -> str:
        """The text, with `quoted(chunk)` for each chunk that the table cannot fold."""
        encoded = text.encode(errors="surrogatepass").translate(None, _ASCII)
        is_simple, beyond_ascii = self._simple.issuperset, encoded.decode(errors="surrogatepass")
        if is_simple(beyond_ascii):
            return text
        self._meet(set(beyond_ascii) - self._met)
        lines = map(str.split, text.replace("\r", "\n").split("\n"))
        return "\n".join(
            " ".join([one if one.isascii() or is_simple(one) else quoted(one) for one in chunks])
            for chunks in lines
        )

    def _meet(self, characters: set[str]) -> None:
        for character in characters:
            plain = plain_characters(character)
            kind = _KINDS.get(character_classes(plain).lower())
            joins = "\u1160" <= plain <= "\u11ff"  # Hangul's vowels and finals
            if kind is not None and not joins and (self._rules > 1 or character.isascii()):
                self.table[ord(character)] = kind << KIND_SHIFT | ord(plain)
                self._simple.add(character)
        self._met |= characters


alphabet_of = cache(Alphabet)
