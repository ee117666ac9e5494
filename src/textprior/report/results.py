"""The plain results that a page is drawn from. None of them holds a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from textprior.explanation.reasons import Reasons
from textprior.inference.model import CategoryMap
from textprior.labels.tally import Curve
from textprior.validation.intervals import Interval

FREQUENCY_BANDS = {"unseen": 0, "1–2": 1, "3–9": 3, "10–29": 10, "30–99": 30, "100+": 100}


@dataclass(frozen=True)
class LearntCategories:
    """The commonest of a field's `count` categories, at the end and after some `epochs`.

    rows: each one's training rows. leans: from 0 to 4, its pull between the classes `ends`.
    """

    count: int
    shown: CategoryMap
    epochs: dict[int, CategoryMap]
    rows: dict[str, int]
    leans: dict[str, int]
    ends: tuple[str, str] | None

    def rows_of(self, shown: CategoryMap) -> np.ndarray:
        return np.array([self.rows[name] for name in shown.names])


@dataclass(frozen=True)
class ModelResults:
    """scores: what `evaluate --json` prints. bins: `calibration_bins`."""

    name: str
    scores: dict[str, Any]
    intervals: dict[str, Interval | None]
    baselines: dict[str, float]
    bins: np.ndarray
    curve: Curve
    points: np.ndarray
    categories: dict[str, LearntCategories]


class Suspect(NamedTuple):
    """A row whose label the model contradicts. `row` counts from 1."""

    row: int
    labels: list[str]
    explanation: Reasons


class EffectCurves(NamedTuple):
    """Mean probabilities as one number or date runs through `points`: those that move most.

    along: "value", "date", "hour", "weekday" or "month". missing: where the cell is blank.
    unit: if the one line is a predicted number, the values that its 0 and its 1 stand for.
    """

    column: str
    along: str
    points: list[str]
    lines: dict[str, np.ndarray]
    missing: dict[str, float]
    unit: tuple[float, float] | None = None

    @property
    def swing(self) -> float:
        return max(
            np.ptp([*own, self.missing.get(name, own[0])]) for name, own in self.lines.items()
        )


@dataclass(frozen=True)
class ScoredRows:
    """The scored rows.

    name: follows "on", as in "on test.csv". cautions: what makes the scores mislead.
    numbered: their positions are those of a file. refitted: the model has since trained on them.
    file: where they can be read again, if they are fit to calibrate on.
    """

    name: str
    cautions: Sequence[str] = ()
    numbered: bool = False
    refitted: bool = False
    file: str | None = None


@dataclass(frozen=True)
class Report:
    """All that the page of an evaluation shows. What names no model is about the first.

    metric: the key of the leading score. commonest: the baseline's answer.
    titles, template: what the kind of label calls its scores, and its part of the page.
    learnt: what `inspect --json` prints.
    sure_errors: rows with a wrong answer of probability `sure` or more.
    weak_slices: as in `scores["by"]`, each with its `column`; `slices_tried` were tested.
    frequencies: field → band → (rows, summed `ratio_terms` of each model, then the baseline).
    """

    models: list[ModelResults]
    model_file: str
    rows: ScoredRows
    metric: str
    titles: dict[str, str]
    template: str
    commonest: str
    learnt: dict[str, Any]
    suspects: list[Suspect]
    sure: float
    sure_errors: int
    weak_slices: list[dict[str, Any]]
    slices_tried: int
    frequencies: dict[str, dict[str, tuple[int, np.ndarray]]]
    effects: list[EffectCurves]
