"""One class a row, ordered or not. `y` is the class's index."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from scipy import sparse

from textprior.inference.cells import plain, tidy
from textprior.inference.dataset import Dataset
from textprior.inference.targets import Target
from textprior.labels.base import LabelKind, Question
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
from textprior.labels.tally import (
    Scored,
    Tally,
    class_lines,
    largest_classes,
    pair_lines,
    score_text,
)
from textprior.runtime.display import counted, listed, quoted
from textprior.runtime.errors import InputError, Parameter, warn
from textprior.runtime.layout import one_line, table
from textprior.table.frames import as_series
from textprior.table.options import MAX_SINGLE_ROW_CLASSES
from textprior.validation.calibration import fit_class_boost, fit_temperature
from textprior.validation.copies import evidence, labels_of_texts, row_hashes
from textprior.validation.intervals import (
    Interval,
    macro_f1_interval,
    mean_interval,
    moments,
    ratio_interval,
    share_interval,
)
from textprior.validation.label_noise import wrong_class_chances
from textprior.validation.metrics import (
    calibration_error,
    macro_f1,
    measure,
    row_losses,
    squared_errors,
    true_values,
)
from textprior.validation.thresholds import Claims, acceptance

_SHARE_IN_SETS = 0.2  # of the rows; slips of labelling seldom make so many
_MOST_ROWS_OF_A_SET = 20
_MOST_POINTS = 11  # of a scale that is inferred, as from 0 to 10
_MOST_CLASSES_IN_MATRIX, _MOST_CLASSES_IN_TABLE = 1_000, 10
_MOST_CLASSES_A_ROW, _LEAST_SHARE = 3, 0.15  # of the likeliest class's probability


@dataclass(frozen=True, eq=False)
class OneClass(LabelKind):
    """One class a row.

    order: the user's order of the labels, until the kind is fitted. Empty means none.
    positions: the places of ordered classes on their scale, or None.
    order_inferred: whether those come from the labels' values alone.
    unvalidated: the classes that a split can never both learn and score.
    other: the label whose rows belong to no class.
    """

    kind: ClassVar[str] = "one class"
    description: ClassVar[str] = "one label a row"
    metrics: ClassVar[tuple[str, ...]] = ("accuracy", "macro_f1", "log_loss", "rmse")
    has_novelty: ClassVar[bool] = True

    order: Sequence[Any] | None = None
    positions: Sequence[float] | None = None
    order_inferred: bool = False
    unvalidated: Sequence[int] = ()
    other: str | None = None

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        order = settings.get("order")
        if isinstance(order, str) or not (order is None or hasattr(order, "__iter__")):
            raise InputError("order must be a list of labels, such as ['low', 'mid', 'high'].")
        return cls(order=None if order is None else list(order), other=other_label(settings))

    @property
    def values(self) -> np.ndarray | None:
        """`positions` as an array."""
        return None if self.positions is None else np.array(self.positions, dtype=float)

    def other_classes(self) -> list[int]:
        if self.other is None:
            return []
        places = self._classes_named(self.other)
        if not 0 < len(places) < len(self):
            raise InputError(
                Parameter("other", self.other),
                " must name some of the training rows, and not all. Choose from: "
                f"{listed(self.names)}.",
            )
        return places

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

    def attach(self, data: Dataset, values: Any) -> Dataset:
        """On a scale of numbers, `truth` is each label's number, even if no class has it."""
        data = super().attach(data, values)
        if self.positions is None or list(self.positions) != list(map(_as_float, self.names)):
            return data
        return replace(data, truth=map_cells(values, _as_float, np.float64))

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
        labels = _in_order(labels, self.order) if self.order else sort_labels(labels)
        positions = self._positions(labels)
        if self.metric == "rmse" and positions is None:
            raise InputError(
                "rmse needs ordered labels. Use numbers, or give ",
                Parameter("order", ["A", "B", "C"]),
                ".",
            )
        inferred = positions is not None and self.order is None
        return replace(
            self, class_labels=labels, order=None, positions=positions, order_inferred=inferred
        )

    def warn_of_rows(self, data: Dataset) -> None:
        """Warn of an export with one row for each label of a text."""
        if data.copies is None:
            return
        if data.metadata:  # rows that differ there may rightly differ in their label
            data = data.updated(copies=np.unique(row_hashes(data), return_inverse=True)[1])
        assert data.copies is not None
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

    def for_cross_validation(self, class_units: np.ndarray) -> Self:
        return replace(self, unvalidated=np.flatnonzero(class_units == 1).tolist())

    def measure(
        self, target: Target, probabilities: np.ndarray, rows: Dataset, metric: str | None = None
    ) -> float:
        metric, predicted = metric or self.metric, target.decide(probabilities)
        weights = self._weights(rows)
        if metric == "macro_f1":  # a class that could not be learnt says nothing of the model
            return macro_f1(predicted, rows.y, weights, skipped=[-1, *self.unvalidated])
        return measure(metric, probabilities, rows.y, target.values, weights, predicted, rows.truth)

    def uncalibrated(self) -> Target:
        return Target(self.classes.tolist(), self.values, other=self.other_classes())

    def calibrate(self, scores: np.ndarray, rows: Dataset, class_shares: np.ndarray) -> Target:
        weights = self._weights(rows)
        target = replace(self.uncalibrated(), temperature=fit_temperature(scores, rows.y, weights))
        if self.metric == "macro_f1":
            probabilities = target.probabilities(scores)
            target.class_boost = fit_class_boost(probabilities, rows.y, weights, class_shares)
        return target

    def claims(self, target: Target, probabilities: np.ndarray, rows: Dataset) -> Claims:
        predicted, confidence = target.decide(probabilities), target.confidence(probabilities)
        correct = predicted == rows.y
        return Claims(predicted, confidence, correct, evidence(rows), np.arange(len(rows)))

    def acceptance(
        self,
        target: Target,
        probabilities: np.ndarray,
        rows: Dataset,
        novelty: np.ndarray | None = None,
    ) -> dict:
        if target.target_precision is None:
            return {}
        claims = self.claims(target, probabilities, rows)
        return acceptance(target, claims, target.accepted(probabilities, novelty))

    def tally(self, target: Target, class_rows: np.ndarray, rows: int, top: int | None) -> Tally:
        return ClassTally(target, class_rows, rows, top)

    def questions(
        self, target: Target, scores: np.ndarray, probabilities: np.ndarray, versus: Any = None
    ) -> list[Question]:
        """Ask why the predicted class, against the mean of the others or against `versus`."""
        predicted = target.decide(probabilities)
        directions = target.directions(predicted)
        against: list[str | None] = [None] * len(predicted)
        if versus is not None:
            place = self.find(versus)
            # Where that class is the prediction, the question is why not the next.
            others = np.where(predicted == place, target.rank(probabilities, 2)[:, 1], place)
            directions = (directions - target.directions(others)) * (1 - 1 / len(self))
            against = [self.names[other] for other in others]
        return [
            Question(row, self.names[k], self.by_name(chances), directions[row], against[row])
            for row, (k, chances) in enumerate(zip(predicted, probabilities, strict=True))
        ]

    def chances_wrong(self, probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
        return wrong_class_chances(probabilities, y)

    def soft_labels(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give each row once for each of its likely classes, weighted by their probabilities."""
        ranks = np.argsort(np.argsort(-probabilities, axis=1, kind="stable"), axis=1)
        likely = probabilities >= _LEAST_SHARE * probabilities.max(axis=1, keepdims=True)
        kept = likely & (ranks < _MOST_CLASSES_A_ROW)
        kept[probabilities.argmax(axis=0), np.arange(kept.shape[1])] = (
            True  # no class without a row
        )
        shares = (probabilities + 1e-6) * kept
        rows, classes = np.nonzero(kept)
        return rows, classes, (shares / shares.sum(axis=1, keepdims=True))[kept]

    def describe(self) -> dict[str, Any]:
        order = {"ordered": self.positions is not None, "order_inferred": self.order_inferred}
        return super().describe() | order

    def _classes_named(self, label: str) -> list[int]:
        place = self.spellings.find(label)
        return [place] if 0 <= place < len(self) else []

    def _weights(self, rows: Dataset) -> np.ndarray:
        """Return the rows' weights. A row that could not be learnt weighs no more than a usual one.

        Balanced weights would give it a whole class's share of the score.
        """
        weights = rows.w if rows.w.any() else np.ones(len(rows))
        hopeless = np.isin(rows.y, self.unvalidated)
        others = weights[~hopeless & (weights > 0)]
        if not hopeless.any() or not len(others):
            return weights
        return np.where(hopeless, np.minimum(weights, np.median(others)), weights)

    def _positions(self, labels: list[Label]) -> list[float] | None:
        numbers = [number for number in map(number_in, labels) if number is not None]
        # Two spellings of one number are codes, such as 1.1 and 1.10, and not points on a scale.
        numeric = len(set(numbers)) == len(labels) and sorted(numbers) in (numbers, numbers[::-1])
        if self.order:
            return list(map(float, numbers if numeric else range(len(labels))))
        if self.order is None and numeric and (self.metric == "rmse" or _is_scale(numbers)):
            return list(map(float, numbers))
        return None


class ClassTally(Tally):
    """The scores of a model that gives each row one class."""

    metric = "accuracy"
    template = "kind_one_class.html"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._errors = np.zeros(3)  # `moments` of the squared errors
        self._values = np.zeros(3)  # and of the true values
        self._in_top = 0
        self._accepted = np.zeros((2, self.n_classes))  # rows and right ones, by prediction
        self._outside = np.zeros((2, 3), int)  # of outside and ordinary rows: all, caught, accepted

    def add(self, scored: Scored) -> None:
        super().add(scored)
        y, probabilities, predicted = scored.data.y, scored.probabilities, scored.predicted
        truth = y.copy()
        truth[y < 0] = [self._unknown_class(name) for row in scored.unknown for name in row]
        self.pairs.update(zip(truth.tolist(), predicted.tolist(), strict=True))
        self._losses += moments(row_losses(probabilities, y))
        if (values := self.target.values) is not None:
            true = true_values(y, values, scored.data.truth)
            self._errors += moments(squared_errors(probabilities, values, true))
            self._values += moments(true[~np.isnan(true)])
        if self.top is not None:
            self._in_top += int(np.sum(self.target.rank(probabilities, self.top) == y[:, None]))
        accepted = self.target.accepted(probabilities, scored.novelty)
        caught, outside = (
            self.target.is_outside(probabilities, scored.novelty),
            self.target.has_no_class(y),
        )
        for counts, rows in zip(self._outside, (outside, ~outside), strict=True):
            counts += [rows.sum(), caught[rows].sum(), accepted[rows].sum()]
        for counts, rows in zip(
            self._accepted, (accepted, accepted & (predicted == y)), strict=True
        ):
            counts += np.bincount(predicted, rows, len(counts))

    def credit(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        return scored.predicted == scored.data.y, np.ones(len(scored.data))

    def baseline_answers(self, rows: int) -> np.ndarray:
        return np.full(rows, self.commonest)

    def surest_errors(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        confidence, right = self._claims(scored)
        # A class that training never saw is always missed, and there is nothing in that to explain.
        return scored.predicted, confidence * (~right & (scored.data.y >= 0))

    def to_dict(self) -> dict[str, Any]:
        """`rmse` is that of the expected value, over the rows that have a place on the scale."""
        counts = self._counts()
        classes = self._per_class(counts)
        scores: dict[str, Any] = {
            "rows": self.rows,
            "accuracy": self.score,
            "macro_f1": float(np.mean([one["f1"] for one in classes.values()])),
            "log_loss": float(self._losses[1] / self.rows),
        }
        if self._errors[0]:
            scores["rmse"] = float(np.sqrt(self._errors[1] / self._errors[0]))
        if self.top is not None:
            scores |= {"top": self.top, "top_accuracy": self._in_top / self.rows}
        scores["calibration_error"] = calibration_error(self.bins)
        accepted, right = self._accepted.sum(axis=1)
        scores |= self._acceptance(accepted, accepted, right)
        if self.target.target_precision is not None:
            for k in (classes.keys() & range(self.n_classes)) - set(self.target.other):
                classes[k]["accepted"] = self._accepted_as(k, counts[2, k])
        if self.target.other or self.target.novelty_limit is not None:
            scores["outside"] = self._outside_counts()
        scores["majority"] = float(counts[1, self.commonest] / self.rows)
        scores["classes"] = list(classes.values())
        scores["unknown_classes"] = list(self.unknown)
        scores["most_confused"] = self._most_confused()
        if self.n_classes <= _MOST_CLASSES_IN_MATRIX:
            scores["confusion"] = {"labels": self.names, "matrix": self._confusion().tolist()}
        return scores

    def intervals(self) -> dict[str, Interval | None]:
        squares = mean_interval(self._errors)
        return {
            "accuracy": ratio_interval(self.sums),
            "top_accuracy": share_interval(self._in_top, self.rows),
            "macro_f1": macro_f1_interval(self.pairs),
            "log_loss": mean_interval(self._losses),
            "rmse": None if squares is None else (squares[0] ** 0.5, squares[1] ** 0.5),
        }

    def baselines(self) -> dict[str, float]:
        rows = self.class_rows if self.training_rows else np.ones(self.n_classes)
        shares, values = rows / rows.sum(), self.target.values
        # One row stands for each class, weighted by the class's size.
        rows = self._counts()[1]
        classes = np.arange(len(rows))
        y = np.where(classes < len(shares), classes, -1)
        guesses = np.broadcast_to(shares, (len(y), len(shares)))
        commonest = np.argsort(-shares, kind="stable")[: self.top or 1]
        found = {
            "accuracy": measure("accuracy", guesses, y, weights=rows),
            "log_loss": measure("log_loss", guesses, y, weights=rows),
            "macro_f1": macro_f1(self.baseline_answers(len(y)), classes, rows),
            "top_accuracy": float(rows[commonest].sum() / self.rows),
        }
        if values is not None and self._values[0]:
            _, mean, mean_square = self._values / self._values[0]
            guess = shares @ values
            found["rmse"] = float(np.sqrt(max(mean_square - 2 * guess * mean + guess**2, 0)))
        return found

    def titles(self) -> dict[str, str]:
        return {
            "accuracy": "Accuracy",
            "majority": "Majority baseline",
            "top_accuracy": f"Top-{self.top} accuracy",
            "macro_f1": "Macro F1",
            "log_loss": "Log loss",
            "rmse": "RMSE",
            "calibration_error": "Calibration error",
            "target_precision": "Target precision",
            "precision": "Precision of accepted rows",
            "coverage": "Coverage",
        }

    def sections(self, scores: dict[str, Any]) -> list[list[str]]:
        classes = class_lines(scores["classes"], "Class")
        return [outside_lines(scores), classes, _accepted_lines(scores), _confusion_lines(scores)]

    def _claims(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        confidence = scored.probabilities[np.arange(len(scored.data)), scored.predicted]
        return confidence, scored.predicted == scored.data.y

    def _acceptable(self, scored: Scored) -> np.ndarray | slice:
        return ~self.target.is_outside(scored.probabilities, None)

    def _outside_counts(self) -> dict[str, int | None]:
        """Count the rows of no class and those that the model turns away, rightly or not."""
        (rows, caught, accepted), (ordinary, lost, _) = self._outside.tolist()
        return {
            "rows": rows,
            "caught": caught,
            "accepted": None if self.target.target_precision is None else accepted,
            "ordinary_rows": ordinary,
            "lost": lost,
        }

    def _counts(self) -> np.ndarray:
        truth, predicted = np.array(list(self.pairs)).T
        rows, size = np.array(list(self.pairs.values())), len(self.names)
        cells = (truth, rows * (truth == predicted)), (truth, rows), (predicted, rows)
        return np.array([np.bincount(place, weights, size) for place, weights in cells])

    def _accepted_as(self, k: int, predicted_rows: float) -> dict[str, Any]:
        """Of the rows that were predicted as this class."""
        (rows, right), threshold = self._accepted[:, k].tolist(), float(self.target.thresholds[k])
        return {
            "threshold": threshold if threshold < np.inf else None,
            "rows": int(rows),
            "coverage": rows / float(predicted_rows) if predicted_rows else None,
            "precision": right / rows if rows else None,
        }

    def _confusion(self) -> np.ndarray:
        """(`names`, the model's classes): rows by true and predicted class."""
        matrix = np.zeros((len(self.names), self.n_classes), dtype=np.int64)
        for pair, count in self.pairs.items():
            matrix[pair] = count
        return matrix


def other_label(settings: Mapping[str, Any]) -> str | None:
    """Return the label that an estimator's `other` names, as text."""
    given = plain(settings.get("other"))
    if not isinstance(given, str | int | float | None):
        raise InputError(Parameter("other"), f" takes one label, and not {given!r}.")
    return None if given is None else tidy(given) or None


def outside_lines(scores: dict[str, Any]) -> list[str]:
    """Return how many rows of no class were caught, and how many ordinary ones were lost."""
    counts = scores.get("outside")
    if counts is None or not (counts["rows"] or counts["accepted"] is not None):
        return []
    lines = ["None of these"]
    for rows, turned_away, noun, verb in (
        (counts["rows"], counts["caught"], "outside row", "Caught"),
        (counts["ordinary_rows"], counts["lost"], "ordinary row", "Lost"),
    ):
        if rows:
            share = turned_away / rows
            lines.append(f"  {verb} {turned_away:,} of {counted(rows, noun)} ({share:.1%}).")
    if counts["rows"] and counts["accepted"] is not None:
        lines.append(f"  Accepted {counted(counts['accepted'], 'outside row')} by mistake.")
    return lines


def check_classes(
    labels: Sequence[Any], sizes: Sequence[int], column: str, parameter: str = "y"
) -> None:
    """For one label a row. `sizes` are the classes' numbers of rows."""
    name, rows = quoted(column), sum(sizes)
    if not labels:
        raise InputError(
            f"Column {name} has no labels. Choose the label column with ", Parameter(parameter), "."
        )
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
            "text or a measurement. Choose another with ",
            Parameter(parameter),
            [". To predict it as a number, use ", Parameter("value")],
            ", which is TextRegressor in Python. If each row describes a class, give the table as ",
            [Parameter("classes"), "."],
        )
    if len(labels) == rows:
        warn(
            f"The {rows} classes of {name} have only one row each, so nothing can be validated. "
            "Add rows; or, if the column is an id, choose another with ",
            Parameter(parameter),
            [". If each row describes a class, give the table as ", Parameter("classes"), "."],
        )
    elif lonely := [label for label, size in zip(labels, sizes, strict=True) if size == 1]:
        warn(
            f"These classes have only one row each: {listed(lonely)}. They are learnt, but cannot "
            "be validated. Add rows, or leave them out with ",
            Parameter("ignore_label"),
            ".",
        )


def _is_scale(numbers: list[Decimal]) -> bool:
    """Return whether rising numbers are a few evenly spaced points, of which one may be absent."""
    if len(numbers) == 2:  # any two numbers are evenly spaced
        return max(map(abs, numbers)) < _MOST_POINTS
    steps = [high - low for low, high in pairwise(numbers)]
    points = (numbers[-1] - numbers[0]) / min(steps) + 1
    if points > _MOST_POINTS or any(step % min(steps) for step in steps):
        return False
    return points - len(numbers) <= (1 if points >= 5 else 0)


def _as_float(label: Any) -> float:
    number = number_in(label)
    return np.nan if number is None else float(number)


def _in_order(labels: list[Label], order: Sequence[Any]) -> list[Label]:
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


def _accepted_lines(scores: dict[str, Any]) -> list[str]:
    classes = [one for one in scores["classes"] if "accepted" in one]
    if not classes or scores["precision"] is None:
        return []
    classes, rest = largest_classes(classes)
    keys = ("threshold", "coverage", "precision")
    rows = [("Predicted", "Accepted", *map(str.capitalize, keys))]
    for one in classes:
        own = one["accepted"]
        rows.append((one["label"], f"{own['rows']:,}", *(score_text(own[key]) for key in keys)))
    return ["Accepted rows, by predicted class", *table(rows), *rest]


def _confusion_lines(scores: dict[str, Any]) -> list[str]:
    confusion = scores.get("confusion")
    if not confusion or len(confusion["labels"]) > _MOST_CLASSES_IN_TABLE:
        return pair_lines(scores["most_confused"], "True class", "Predicted")
    labels, matrix = confusion["labels"], confusion["matrix"]
    header = [one_line(label, 70 // len(labels)) for label in labels[: len(matrix[0])]]
    if len(set(header)) < len(header):  # cut to the same start: number them instead
        header = [f"({place})" for place in range(1, len(header) + 1)]
        labels = [f"({place}) {label}" for place, label in enumerate(labels, start=1)]
    rows = [[label, *map("{:,}".format, row)] for label, row in zip(labels, matrix, strict=True)]
    return ["Confusion matrix (true class down, prediction across)", *table([["", *header], *rows])]
