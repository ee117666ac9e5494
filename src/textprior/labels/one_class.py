"""One class a row, ordered or not. `y` is the class's index."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from scipy import sparse

from textprior.inference.cells import plain, tidy
from textprior.inference.dataset import Dataset
from textprior.inference.targets import Target
from textprior.labels.base import LabelKind
from textprior.labels.cells import (
    Label,
    Spellings,
    check_labels,
    count_cells,
    find_classes,
    is_empty,
    label_key,
    map_cells,
    matches,
    number_in,
    sort_labels,
    warn_of_sets,
)
from textprior.runtime.display import listed, quoted
from textprior.runtime.errors import InputError, Parameter, warn
from textprior.table.frames import as_series
from textprior.table.limits import MAX_SINGLE_ROW_CLASSES
from textprior.validation.calibration import fit_class_boost, fit_temperature
from textprior.validation.copies import evidence, labels_of_texts
from textprior.validation.metrics import measure
from textprior.validation.thresholds import Claims, acceptance

_SHARE_IN_SETS = 0.2  # of the rows; slips of labelling seldom make so many
_MOST_ROWS_OF_A_SET = 20


@dataclass(frozen=True, eq=False)
class OneClass(LabelKind):
    """One class a row.

    order: the user's order of the labels, until the kind is fitted.
    positions: the places of ordered classes on their scale, or None.
    """

    kind: ClassVar[str] = "one class"
    description: ClassVar[str] = "one label a row"
    metrics: ClassVar[tuple[str, ...]] = ("accuracy", "macro_f1", "log_loss", "rmse")
    multilabel: ClassVar[bool] = False

    order: Sequence[Any] | None = None
    positions: Sequence[float] | None = None

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        return cls(order=settings.get("order"))

    @property
    def values(self) -> np.ndarray | None:
        """`positions` as an array."""
        return None if self.positions is None else np.array(self.positions, dtype=float)

    def as_column(self, values: Any, name: str = "label") -> pl.Series:
        shape: tuple[int, ...] = getattr(values, "shape", ())
        if len(shape) == 2 and shape[1] > 1:
            raise InputError(
                f"The labels have shape {shape}, but a row can have only one. Pass one column; or, "
                "for one 0/1 column a label, set ",
                Parameter("multilabel", True),
                ".",
            )
        own_name = getattr(values, "name", None)
        return as_series(values, own_name if isinstance(own_name, str) and own_name else name)

    def is_empty(self, values: Any) -> np.ndarray:
        return is_empty(values)

    def is_ignored(self, values: Any) -> np.ndarray:
        if not len(self):  # the cells themselves must tell 2.1 from 2.10
            return matches(values, self.ignored)
        return map_cells(values, self.spellings.find, np.int64) >= len(self)

    def unknown(self, values: Any) -> list[list[str]]:
        def name_if_unknown(label: Any) -> str:
            return tidy(label) if self.spellings.find(label) < 0 else ""

        return [[name] if name else [] for name in map_cells(values, name_if_unknown, object)]

    def encode(self, values: Any) -> np.ndarray:
        """Return the class index of each label; -1 for one that is empty, ignored or unknown."""
        places = map_cells(values, self.spellings.find, np.int64)
        return np.where(places < len(self), places, -1)

    def count(self, cells: pl.Series) -> Counter:
        return Counter(count_cells(cells, cells.name))

    def warn_of_absent_ignored(self, counts: Counter) -> None:
        cells = as_series(list(counts), "label")
        for label in self.ignored:
            if not matches(cells, [label]).any():
                message = f"No row has the label {quoted(label)}, which "
                warn(message, Parameter("ignore_label"), " names.")

    def fit_counts(self, counts: Counter, sample: pl.Series) -> Self:
        cells = as_series(list(counts), sample.name)  # of one type, though the files' may differ
        ignored = matches(cells, self.ignored)
        counted = zip(cells.to_list(), counts.values(), ignored, strict=True)
        labels, sizes = find_classes((cell, rows) for cell, rows, out in counted if not out)
        check_classes(labels, sizes, sample.name)
        warn_of_sets(labels, sample.name)
        labels = sort_labels(labels) if self.order is None else _in_order(labels, self.order)
        positions = self._positions(labels)
        if self.metric == "rmse" and positions is None:
            raise InputError(
                "rmse needs ordered labels. Use numbers, or give ",
                Parameter("order", ["A", "B", "C"]),
                ".",
            )
        return replace(self, class_labels=labels, order=None, positions=positions)

    def warn_of_rows(self, data: Dataset) -> None:
        """Warn of an export with one row for each label of a text."""
        if data.copies is None:
            return
        sizes = np.bincount(data.copies)
        sets = (labels_of_texts(data) > 1) & (sizes < _MOST_ROWS_OF_A_SET)
        rows = int(sizes[sets].sum())
        if rows >= _SHARE_IN_SETS * len(data):
            warn(
                f"{rows:,} of the {len(data):,} rows repeat a text under another label. If a text "
                "can have several labels, give it one row that lists them, and train with ",
                Parameter("multilabel", True),
                ".",
            )

    def indicators(self, y: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
        cells = weights.astype(np.float32), y.astype(np.int32), np.arange(len(y) + 1, dtype="i4")
        return sparse.csr_array(cells, shape=(len(y), len(self)))

    def class_totals(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.bincount(y, weights, len(self))

    def loss(self, scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[float, Any]:
        slopes = np.subtract(scores, scores.max(axis=0), order="C")
        own = y * len(y) + np.arange(len(y))
        logits = slopes.take(own)
        np.exp(np.maximum(slopes, -40, out=slopes), out=slopes)  # denormal numbers would be slow
        totals = slopes.sum(axis=0)
        slopes *= weights / totals
        slopes.ravel()[own] -= weights
        return float((np.log(totals) - logits).astype(np.float64) @ weights), slopes

    def measure(
        self, target: Target, probabilities: np.ndarray, rows: Dataset, metric: str | None = None
    ) -> float:
        metric, predicted = metric or self.metric, target.decide(probabilities)
        return measure(metric, probabilities, rows.y, target.values, rows.weights, predicted)

    def uncalibrated(self) -> Target:
        return Target(self.classes.tolist(), self.values)

    def calibrate(self, scores: np.ndarray, rows: Dataset, class_shares: np.ndarray) -> Target:
        target = replace(self.uncalibrated(), temperature=fit_temperature(scores, rows.y, rows.w))
        if self.metric == "macro_f1":
            probabilities = target.probabilities(scores)
            target.class_boost = fit_class_boost(probabilities, rows.y, rows.w, class_shares)
        return target

    def claims(self, target: Target, probabilities: np.ndarray, rows: Dataset) -> Claims:
        predicted, confidence = target.decide(probabilities), target.confidence(probabilities)
        correct = predicted == rows.y
        return Claims(predicted, confidence, correct, evidence(rows), np.arange(len(rows)))

    def acceptance(self, target: Target, probabilities: np.ndarray, rows: Dataset) -> dict:
        if target.target_precision is None:
            return {}
        claims = self.claims(target, probabilities, rows)
        return acceptance(target, claims, target.accepted(probabilities))

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"ordered": self.positions is not None}

    def _positions(self, labels: list[Label]) -> list[float] | None:
        numbers = [number for number in map(number_in, labels) if number is not None]
        # Two spellings of one number are codes, such as 1.1 and 1.10, and not points on a scale.
        if len(set(numbers)) == len(labels) and sorted(numbers) in (numbers, numbers[::-1]):
            return list(map(float, numbers))
        return None if self.order is None else list(map(float, range(len(labels))))


def check_classes(labels: Sequence[Any], sizes: Sequence[int], column: str) -> None:
    """For one label a row. `sizes` are the classes' numbers of rows."""
    name, rows = quoted(column), sum(sizes)
    if not labels:
        raise InputError(f"Column {name} has no labels. Choose the label column with --label.")
    check_labels(labels, column)
    if len(labels) == 1:
        raise InputError(
            f"Column {name} has only one class, {listed(list(labels))}. "
            "Training needs rows of at least two classes."
        )
    if len(labels) > max(MAX_SINGLE_ROW_CLASSES, 0.8 * rows):
        raise InputError(
            f"Column {name} has a different label on nearly every row ({len(labels):,} in "
            f"{rows:,} rows; the limit is {MAX_SINGLE_ROW_CLASSES}), so it looks like an id, a "
            "text or a measurement. Choose another with --label, or group its values into classes."
        )
    if len(labels) == rows:
        warn(
            f"The {rows} classes of {name} have only one row each, so nothing can be validated. "
            "Add rows; or, if the column is an id, choose another with --label."
        )
    elif lonely := [label for label, size in zip(labels, sizes, strict=True) if size == 1]:
        warn(
            f"These classes have only one row each: {listed(lonely)}. They are learnt, but cannot "
            "be validated. Add rows, or leave them out with --ignore-label."
        )


def _in_order(labels: list[Label], order: Sequence[Any]) -> list[Label]:
    if isinstance(order, str) or not hasattr(order, "__iter__"):
        raise InputError("order must be a list of labels, such as ['low', 'mid', 'high'].")
    entries = [plain(entry) for entry in order]
    places = list(map(Spellings(labels).find, entries))
    found = [place for place in places if place >= 0]
    if len(set(found)) < len(found) or len(set(map(label_key, entries))) < len(entries):
        raise InputError(f"The order {listed(entries)} names a label twice. Name each once.")
    if missing := [labels[place] for place in sorted(set(range(len(labels))) - set(found))]:
        raise InputError(f"The order lacks {listed(missing)}. List every class, lowest first.")
    if unused := [entry for entry, place in zip(entries, places, strict=True) if place < 0]:
        warn(f"The order names {listed(unused)}, which no training row has.")
    return [labels[place] for place in found]
