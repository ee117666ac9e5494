"""The reasons for one prediction, and the parts of them that each view shows."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from textprior.explanation.marked import MarkedText, Piece, largest_weight, word_totals
from textprior.runtime.display import quoted

_FAINTEST_WORD = 0.005  # below this, a weight would be shown as 0.00


@dataclass(frozen=True)
class FieldEffect:
    """One metadata field of a row. `seen`: training had at least one of its values."""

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

    `score` is the calibrated logit of the predicted class less the mean of the others'; for two
    classes, the log odds. With kind "contribution" it is base + Σ fields + Σ words. With kind
    "attention" the words carry attention, and a field's weight is the fall when it is blank.
    """

    prediction: Any
    name: str  # the prediction, as `probabilities` spells it
    probabilities: dict[str, float]
    kind: Literal["contribution", "attention"]
    score: float
    base: float
    texts: list[MarkedText]
    fields: list[FieldEffect]
    bases: list[Basis] = field(default_factory=list)
    what_if: list["Reasons"] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)  # the fields that a what-if replaced

    @property
    def confidence(self) -> float:
        return self.probabilities[self.name]

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        result = {
            "prediction": self.prediction,
            "confidence": self.confidence,
            "probabilities": dict(self.probabilities),
            "kind": self.kind,
            "score": self.score,
            "base": self.base if self.kind == "contribution" else None,
            "texts": [text.to_dict() for text in self.texts],
            "fields": {
                item.name: {"values": list(item.values), "seen": item.seen, "weight": item.weight}
                for item in self.fields
            },
            "bases": [
                {"gamma": basis.gamma, "texts": [text.to_dict() for text in basis.texts]}
                for basis in self.bases
            ],
        }
        if self.changed:
            return result | {"changed": list(self.changed)}
        return result | {"what_if": [other.to_dict() for other in self.what_if]}

    def __repr__(self) -> str:
        words = ", ".join(quoted(word, 20) for word, _ in self._strongest(3)[0])
        noun = "strongest words" if self.kind == "contribution" else "most attention on"
        why = f"; {noun} {words}" if words else ""
        return f"<Explanation of {quoted(self.name)} at {self.confidence:.0%}{why}>"

    # The terminal and the HTML views share what follows.

    def _likeliest(self, count: int) -> list[str]:
        """The predicted class, then the likeliest of the others."""
        others = sorted(self.probabilities, key=lambda name: -self.probabilities[name])
        return list(dict.fromkeys([self.name, *others]))[:count]

    def _strongest(self, count: int) -> tuple[list[tuple[str, float]], list[tuple[str, float]]]:
        """The words that add most, and those that take most away."""
        # Summed attention would only favour the words that occur most often.
        words = (
            word_totals(self.texts, max) if self.kind == "attention" else word_totals(self.texts)
        )
        return (
            [item for item in words[:count] if item[1] >= _FAINTEST_WORD],
            [item for item in words[::-1][:count] if item[1] <= -_FAINTEST_WORD],
        )

    def _parts(self) -> list[tuple[str, str, float]]:
        """(name, detail, weight) of each part of the score."""
        fields = [(item.name, item.shown, item.weight) for item in self.fields]
        if self.kind == "attention":
            return fields
        texts = [(text.column, "all words", float(text.weights.sum())) for text in self.texts]
        return [*texts, *fields, ("base", "any row", self.base)]

    def _passages(
        self, length: int, texts: list[MarkedText] | None = None
    ) -> list[tuple[str, list[Piece]]]:
        """(caption, pieces) for each text column. Other `texts` are cut where this row's are."""
        texts = self.texts if texts is None else texts
        largest, attention, found = largest_weight(texts), self.kind == "attention", []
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

    def _scenarios(self) -> list[list[str]]:
        """The what-if table, by rows: a name, then a cell for this row and each alternative."""
        cases = [self, *self.what_if]
        changed = {name for case in cases for name in case.changed}
        rows = [
            [item.name, *(case.fields[place].shown for case in cases)]
            for place, item in enumerate(self.fields)
            if item.name in changed
        ]
        rows.append(["prediction", *(case.name for case in cases)])
        likely = {name for case in cases for name in case._likeliest(3)}
        return rows + [
            [f"p({name})", *(f"{case.probabilities[name]:.1%}" for case in cases)]
            for name in self.probabilities
            if name in likely
        ]

    def _change(self) -> str:
        changes = (item for item in self.fields if item.name in self.changed)
        return ", ".join(f"{item.name} = {item.shown}" for item in changes)
