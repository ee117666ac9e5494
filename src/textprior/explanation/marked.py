"""A text with a weight on each of its tokens, and the ways to abridge it for people."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import add
from typing import Any, NamedTuple

import numpy as np

from textprior.inference.tokens import fold
from textprior.runtime.display import printable

_LEVEL_CUTS = np.array([0.12, 0.3, 0.6])
_PUNCTUATION = frozenset(".,;:。、")


class Piece(NamedTuple):
    """A run of text that is safe to show. `level` runs from −3 to 3, and 0 is unmarked."""

    text: str
    level: int = 0
    weight: float = 0.0


@dataclass(frozen=True, eq=False)
class MarkedText:
    """A text with a weight on each token. `spans` has their (start, end) positions, in order."""

    column: str
    text: str
    spans: np.ndarray
    weights: np.ndarray

    def tokens(self) -> list[tuple[int, int, float]]:
        """Return the start, the end and the weight of each token."""
        pairs = zip(self.spans.tolist(), self.weights.tolist(), strict=True)
        return [(start, end, weight) for (start, end), weight in pairs]

    def to_dict(self) -> dict[str, Any]:
        words = [
            {"word": self.text[start:end], "start": start, "end": end, "weight": weight}
            for start, end, weight in self.tokens()
        ]
        return {"column": self.column, "text": self.text, "words": words}

    def window(self, length: int) -> tuple[int, int]:
        """Return the stretch of at most `length` characters that holds the most weight."""
        if len(self.text) <= length or not len(self.weights):
            return 0, min(length, len(self.text))
        starts, ends = self.spans.T
        before = np.concatenate([[0], np.cumsum(np.abs(self.weights))])
        stops = np.searchsorted(ends, starts + length, side="right")
        first = int(np.argmax(before[stops] - before[:-1]))
        start = int(starts[first]) if first else 0
        if start + length >= len(self.text):
            return start, len(self.text)
        return start, int(ends[stops[first] - 1]) if stops[first] > first else start + length

    def pieces(self, window: tuple[int, int], largest: float, floor: float = 0.0) -> list[Piece]:
        """Return the window's text, with tokens marked by their size from `floor` to `largest`."""
        at, stop = window
        levels = np.digitize(np.abs(self.weights) - floor, _LEVEL_CUTS * (largest - floor) + 1e-9)
        inside = (self.spans[:, 0] >= at) & (self.spans[:, 1] <= stop)
        found = [Piece("… ")] if at else []
        for token in np.flatnonzero(inside & (levels > 0)):
            (start, end), weight = self.spans[token], float(self.weights[token])
            start = max(start, at)  # a tokenizer may cut one character into several tokens
            level = int(levels[token]) * (1 if weight > 0 else -1)
            found += [Piece(self.text[at:start]), Piece(self.text[start:end], level, weight)]
            at = end
        found += [Piece(self.text[at:stop]), Piece(" …" if stop < len(self.text) else "")]
        return [
            piece._replace(text=printable(piece.text.replace("\r\n", "\n")))
            for piece in found
            if piece.text
        ]


def largest_weight(texts: list[MarkedText]) -> float:
    return max(float(np.abs(text.weights).max(initial=0)) for text in texts)


def word_totals(
    texts: list[MarkedText], combine: Callable[[float, float], float] = add
) -> list[tuple[str, float]]:
    """Return each distinct word with its combined weight, largest first, without punctuation."""
    totals: dict[str, float] = {}
    for text in texts:
        for start, end, weight in text.tokens():
            word = fold(text.text[start:end])
            if word not in _PUNCTUATION:
                totals[word] = combine(totals.get(word, 0.0), weight)
    return sorted(totals.items(), key=lambda item: -item[1])
