"""Text to sentences."""

import re
from collections.abc import Iterable

from sentencex import segment

# sentencex reads a single line break as a space, which suits wrapped text. A break after a closing
# mark ends a sentence in any text, and is the only sign of one where all is in lower case.
_SURE_END = re.compile(r"(?<=[.!?])[\"')\] \t\r]{0,8}\n|(?<=[。！？।])")


def split_sentences(texts: Iterable[str]) -> list[str]:
    """The sentences of all the texts, in order. None is blank."""
    pieces = (piece for text in texts for piece in _SURE_END.split(text))
    sentences = (sentence.strip() for piece in pieces for sentence in segment("en", piece))
    return [sentence for sentence in sentences if sentence]
