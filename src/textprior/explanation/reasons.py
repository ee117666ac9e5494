"""The reasons for one prediction: its marked texts, its fields, and what each view shows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from operator import add
from typing import Any, Literal, NamedTuple

import numpy as np

from textprior.inference.tokens import fold
from textprior.runtime.display import printable, quoted, show_threshold

_LEVEL_CUTS = np.array([0.12, 0.3, 0.6])
_PUNCTUATION = frozenset(".,;:。、")

_FAINTEST_WORD = 0.005  # below this, a weight would be shown as 0.00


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


@dataclass(frozen=True)
class FieldEffect:
    """The weight of one field, number or date. It is `seen` unless it is blank or new."""

    name: str
    values: list[str]
    seen: bool
    weight: float

    @property
    def shown(self) -> str:
        if not self.values:
            return "(blank)"
        cell = ", ".join(self.values)
        return (cell if len(cell) <= 60 else cell[:59] + "…") + ("" if self.seen else " (unseen)")


@dataclass(frozen=True)
class Basis:
    """A basis's share γ in the row's mixture, and for neural models its attention alone."""

    gamma: float
    texts: list[MarkedText]


@dataclass(frozen=True, repr=False, eq=False)
class Reasons:
    """Why a row got its prediction.

    `score` is the calibrated logit of the class `name` less the mean of the others', or less that
    of `versus`. With several labels a row it is the log odds of the label `name`, which is given
    from `threshold` up. With kind "contribution" it is base + Σ fields + Σ words. With kind
    "attention" the words carry attention, and a field's weight is the fall when it is blank.

    In a tree, `levels` explain each step of the path against the others under the same parent.

    For a number, `name` is the estimate as text, and `scale` names what `score` is.
    """

    prediction: Any
    confidence: float
    name: str  # as `probabilities` spells it
    probabilities: dict[str, float]
    kind: Literal["contribution", "attention"]
    score: float
    base: float
    texts: list[MarkedText]
    fields: list[FieldEffect]
    bases: list[Basis] = field(default_factory=list)
    what_if: list["Reasons"] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)  # the fields that a what-if replaced
    approximate_share: float = 0.0  # of the words' absolute weight; their sum is exact
    versus: str | None = None
    threshold: float | None = None
    coupling: float = 0.0  # the part of `base` that calibration on all labels' scores adds
    other_labels: list["Reasons"] = field(default_factory=list)
    level: int | None = None  # of the step that this explains, from 1
    levels: list["Reasons"] = field(default_factory=list)
    range: tuple[float, float] | None = None
    scale: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the explanation as plain JSON values."""
        result = {
            "prediction": self.prediction,
            "confidence": self.confidence,
            "probabilities": dict(self.probabilities),
            "kind": self.kind,
            **self._label_dict(),
        }
        if self.range is not None:
            del result["confidence"], result["probabilities"]
            result.update(low=self.range[0], high=self.range[1], scale=self.scale)
        if self.threshold is not None:
            result["other_labels"] = [other._label_dict() for other in self.other_labels]
        if self.levels:
            result["levels"] = [step._label_dict() for step in self.levels]
        if self.changed:
            result["changed"] = list(self.changed)
        else:
            result["what_if"] = [other.to_dict() for other in self.what_if]
        return result

    def _label_dict(self) -> dict[str, Any]:
        subject: dict[str, Any] = {} if self.versus is None else {"versus": self.versus}
        if self.threshold is not None:
            threshold = self.threshold if self.threshold <= 1 else None
            subject = {"label": self.name, "given": self._is_given, "threshold": threshold}
            subject["coupling"] = self.coupling
        if self.level is not None:
            subject = {"level": self.level, "label": self.name}
            subject["probabilities"] = dict(self.probabilities)
        return {
            **subject,
            "score": self.score,
            "base": self.base if self.kind == "contribution" else None,
            "texts": [text.to_dict() for text in self.texts],
            "approximate_share": self.approximate_share,
            "fields": {
                item.name: {"values": list(item.values), "seen": item.seen, "weight": item.weight}
                for item in self.fields
            },
            "bases": [
                {"gamma": basis.gamma, "texts": [text.to_dict() for text in basis.texts]}
                for basis in self.bases
            ],
        }

    def __repr__(self) -> str:
        words = ", ".join(quoted(word, 20) for word, _ in self._strongest_words(3)[0])
        noun = "strongest words" if self.kind == "contribution" else "most attention on"
        why = f"; {noun} {words}" if words else ""
        sureness = "" if self.range else f" at {self.probabilities[self.name]:.0%}"
        return f"<Explanation of {quoted(self.name)}{sureness}{why}>"

    # The terminal and the HTML views share what follows.

    @property
    def _is_given(self) -> bool:
        return self.threshold is None or self.probabilities[self.name] >= self.threshold

    def _given_labels(self) -> list[str]:
        return [one.name for one in (self, *self.other_labels) if one._is_given]

    def _runners_up(self, count: int) -> list[str]:
        ranked = sorted(self.probabilities, key=lambda name: -self.probabilities[name])
        answers = self._given_labels()
        others = [name for name in ranked if name not in answers]
        return others[:count] + [name for name in others[count:] if name == self.versus]

    def _with_chances(self, names: list[str]) -> str:
        return ", ".join(f"{name} {self._sureness(name)}" for name in names)

    def _sureness(self, name: str) -> str:
        if self.range is None:
            return f"at {self.probabilities[name]:.1%}"
        low, high = (f"{end:,.0f}" if abs(end) >= 1_000 else f"{end:.4g}" for end in self.range)
        return f"(likely {low} to {high})"

    def _verdict(self) -> str:
        """Introduce a step of a path, or say whether one of several labels is given and why."""
        label = self._with_chances([self.name])
        if self.level is not None:
            return f"Level {self.level}: {label}, then {self._with_chances(self._runners_up(1))}"
        if self.threshold == np.inf:
            return f"{label} is not given: no threshold reaches the precision"
        threshold = show_threshold(self.threshold or 0, ".1%")
        how = "is given: it reaches" if self._is_given else "is not given: it is under"
        return f"{label} {how} its threshold of {threshold}"

    def _caption(self) -> str:
        """Return the title of the table of `_parts`."""
        if self.scale is not None:
            if self.kind == "attention":
                return f"What each field adds, over a blank, to {self.scale}"
            return f"The parts of {self.scale}"
        if self.threshold is not None:
            what = f"log odds of {self.name}"
        elif self.level is not None:
            what = f"score of {self.name} against the steps beside it"
        else:
            what = f"score of {self.name} against {self.versus or 'the other classes'}"
        if self.kind == "attention":
            return f"What each field adds, over a blank, to the {what}"
        return what[0].upper() + what[1:]

    def _strongest_words(
        self, count: int
    ) -> tuple[list[tuple[str, float]], list[tuple[str, float]]]:
        """Return the words that add most, and those that take most away."""
        # Summed attention would only favour the words that occur most often.
        words = (
            word_totals(self.texts, max) if self.kind == "attention" else word_totals(self.texts)
        )
        return (
            [item for item in words[:count] if item[1] >= _FAINTEST_WORD],
            [item for item in words[::-1][:count] if item[1] <= -_FAINTEST_WORD],
        )

    def _caveat(self) -> str:
        """Say how far the marks on the words can be trusted."""
        if self.kind == "attention":
            return "Attention is where the model looked, not the cause of its answer."
        if not self.approximate_share:
            return ""
        return (
            f"{self.approximate_share:.0%} of the words' weight is the encoder's, which reads them "
            "in context. How that is shared among them is approximate; the sum is exact."
        )

    def _parts(self) -> list[tuple[str, str, float]]:
        """Return the name, the detail and the weight of each part of the score."""
        fields = [(item.name, item.shown, item.weight) for item in self.fields]
        if self.kind == "attention":
            return fields
        texts = [(text.column, "all words", float(text.weights.sum())) for text in self.texts]
        others = [("other labels", "", self.coupling)] if abs(self.coupling) > 1e-6 else []
        return [*texts, *fields, *others, ("base", "any row", self.base - self.coupling)]

    def _passages(
        self, length: int, texts: list[MarkedText] | None = None
    ) -> list[tuple[str, list[Piece]]]:
        """Return a caption and pieces for each text. Other `texts` are cut where this row's are."""
        texts = self.texts if texts is None else texts
        largest = largest_weight(texts)
        attention = self.kind == "attention"
        found = []
        for own, text in zip(self.texts, texts, strict=True):
            start, stop = own.window(length)
            caption = [text.column] if len(texts) > 1 else []
            if stop - start < len(text.text):
                caption.append(f"{stop - start:,} of {len(text.text):,} characters")
            # Every token gets some attention; only more than most get is worth a mark.
            floor = float(np.median(text.weights)) if attention and len(text.weights) > 1 else 0.0
            pieces = text.pieces((start, stop), largest, floor) or [Piece("(empty)")]
            found.append((", ".join(caption), pieces))
        return found

    def _what_if_table(self) -> list[list[str]]:
        """Return the table's rows: a name, then a cell for this row and for each alternative."""
        cases = [self, *self.what_if]
        changed = {name for case in cases for name in case.changed}
        rows = [
            [item.name, *(case.fields[place].shown for case in cases)]
            for place, item in enumerate(self.fields)
            if item.name in changed
        ]
        rows.append(
            ["prediction", *(", ".join(case._given_labels()) or "(none)" for case in cases)]
        )
        likely = {name for case in cases for name in (*case._given_labels(), *case._runners_up(2))}
        return rows + [
            [f"p({name})", *(f"{case.probabilities[name]:.1%}" for case in cases)]
            for name in self.probabilities
            if name in likely
        ]

    def _changes_text(self) -> str:
        changes = (item for item in self.fields if item.name in self.changed)
        return ", ".join(f"{item.name} = {item.shown}" for item in changes)
