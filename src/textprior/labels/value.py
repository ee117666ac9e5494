"""A number to predict. Learners see it as ordered bins, and `Dataset.truth` keeps it exactly.

Probabilities for bins give a range as well as an estimate, and no long tail can disturb a learner.
"""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from scipy.special import ndtr

from textprior.inference.dataset import Dataset
from textprior.inference.numbers import (
    checked_mark,
    number_conventions,
    number_in,
    read_numbers,
    settle_mark,
    show_number,
)
from textprior.inference.targets import Target
from textprior.inference.value import ValueTarget
from textprior.labels.base import Question
from textprior.labels.one_class import OneClass
from textprior.labels.tally import Scored, Tally
from textprior.runtime.display import counted, quoted
from textprior.runtime.errors import InputError, InputWarning, Parameter, warn
from textprior.table.frames import as_series
from textprior.table.options import ReadOptions
from textprior.validation.calibration import fit_temperature
from textprior.validation.intervals import (
    Interval,
    mean_interval,
    moments,
    share_interval,
)
from textprior.validation.metrics import row_losses

_COVERAGE = 0.8  # of true values, by the range
_MOST_BINS, _FEWEST_ROWS_A_POINT = 16, 5
_MOST_POINTS = 12  # a scale with no more values than this gets a bin for each
_TAIL_SHARE, _FEWEST_ROWS_A_TAIL = 0.025, 50  # the ends get narrow bins, where values spread most
_WIDE_GAP = 0.5  # of the values' range
_QUANTILES_A_BIN = 17
_USUAL_SHARE, _FAR = 0.97, 10  # a value is far at ten times the distance of nearly all others
_ROWS_OF_THE_PRIOR = 20  # how much it takes to move the line that corrects the estimates
_LEAST_TAIL = 0.001
_SLIP_RATE = 0.005
_PATH_STEPS = 16
_MOST_POINTS_DRAWN = 600


@dataclass(frozen=True, eq=False)
class Value(OneClass):
    """A number for each row.

    mark, conventions: how its cells are read, as for a column of numbers.
    positions: the mean of each bin. quantiles: those of the values in each bin.
    """

    kind: ClassVar[str] = "value"
    description: ClassVar[str] = "a number to predict"
    parameter: ClassVar[str] = "value"
    nouns: ClassVar[tuple[str, str]] = ("bin", "bins")
    metrics: ClassVar[tuple[str, ...]] = ("rmse", "mae")
    baseline_name: ClassVar[str] = "constant baseline"
    has_classes: ClassVar[bool] = False
    has_novelty: ClassVar[bool] = False
    refused_settings: ClassVar[Mapping[str, str]] = {
        "order": "Numbers have their own.",
        "class_weight": "Give the rows weights instead.",
        "target_precision": "Each estimate comes with a range instead.",
        "per_class": "Leave it out.",
        "other": "Leave it out.",
        "classes": "Train on rows that have a value.",
        "top": "Leave it out.",
        "versus": "Leave it out.",
        "suite": "The suites compare accuracies.",
        "pool": "Predict those rows, and train a fast model on the predictions.",
    }

    mark: str | None = None
    conventions: Mapping[str, Any] = field(default_factory=dict)
    quantiles: Sequence[Sequence[float]] = ()

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        given = settings["value"]
        return cls(mark=None if given is True else checked_mark(given, "y"), sorts_classes=False)

    @property
    def limits(self) -> tuple[float, float]:
        """The lowest and the highest plausible value of training."""
        return self.quantiles[0][0], self.quantiles[-1][-1]

    # Reading cells

    def read_options(self, options: ReadOptions, name: str) -> ReadOptions:
        return replace(options, numbers={**options.numbers, name: self.mark}, value=name)

    def as_column(self, values: Any, name: str = "label") -> pl.Series:
        shape: Any = getattr(values, "shape", ())
        if len(shape) == 2 and shape[1] > 1:
            raise InputError(f"The values have shape {shape}. Train a model for each column.")
        own_name = getattr(values, "name", None)
        return as_series(values, own_name if isinstance(own_name, str) and own_name else name)

    def numbers(self, values: Any) -> np.ndarray:
        """Return the cells as floats, with NaN where a row has no value."""
        cells = self.as_column(values)
        kind = self
        if not len(self):  # training will announce how it reads them
            with warnings.catch_warnings(action="ignore", category=InputWarning):
                kind = self._settled(cells)
        return kind._read(cells)

    def is_empty(self, values: Any) -> np.ndarray:
        return np.isnan(self.numbers(values))

    def is_ignored(self, values: Any) -> np.ndarray:
        if not self.ignored:
            return np.zeros(len(values), bool)
        return np.isin(self.numbers(values), self._ignored_numbers())

    def unknown(self, values: Any) -> list[list[str]]:
        return [[] for _ in range(len(values))]

    def encode(self, values: Any) -> np.ndarray:
        return self._bins(self.numbers(values))

    def attach(self, data: Dataset, values: Any) -> Dataset:
        numbers = self.numbers(values)
        return replace(data, labels=self._bins(numbers), truth=numbers)

    def true_labels(self, target: Target, data: Dataset) -> np.ndarray:
        return _truth(data)

    def shown_labels(self, data: Dataset) -> list[str]:
        return list(map(show_number, _truth(data)))

    # Fitting

    def count(self, cells: pl.Series) -> Counter:
        """Count only the rows. The bins come from a sample, since values are seldom repeated."""
        return Counter(rows=len(cells))

    def warn_of_absent_ignored(self, counts: Counter) -> None:
        self._ignored_numbers()

    def fit_counts(self, counts: Counter, sample: pl.Series) -> Self:
        kind = self._settled(sample)
        numbers = kind._read(sample)
        numbers = np.sort(numbers[~np.isnan(numbers) & ~np.isin(numbers, kind._ignored_numbers())])
        if not len(numbers) or numbers[0] == numbers[-1]:
            holds = f"is {show_number(numbers[0])} in every row" if len(numbers) else "is empty"
            raise InputError(
                f"Column {quoted(sample.name)} {holds}, so there is nothing to learn. ",
                ["Choose another with ", Parameter("value"), "."],
            )
        is_far = _far_from_the_rest(numbers)
        if is_far.any():
            _warn_of_far_values(numbers[is_far], numbers[~is_far], sample.name)
        bins = _split_into_bins(numbers[~is_far])
        levels = np.linspace(0, 1, _QUANTILES_A_BIN)
        return replace(
            kind,
            class_labels=_bin_names(bins),
            positions=[float(one.mean()) for one in bins],
            quantiles=[np.quantile(one, levels).tolist() for one in bins],
        )

    def warn_of_rows(self, data: Dataset) -> None:
        """Give no warning, because one text may rightly have several values."""

    # Scoring and calibrating

    def measure(
        self, target: Target, probabilities: np.ndarray, rows: Dataset, metric: str | None = None
    ) -> float:
        """Return the metric. Far values are clipped, so that no typing slip decides the tuning."""
        metric, weights = metric or self.metric, self._weights(rows)
        if metric == "log_loss":
            return float(np.average(row_losses(probabilities, rows.y), weights=weights))
        errors = target.predict(probabilities) - np.clip(_truth(rows), *self.limits)
        if metric == "mae":
            return float(np.average(np.abs(errors), weights=weights))
        return float(np.sqrt(np.average(errors**2, weights=weights)))

    def uncalibrated(self) -> ValueTarget:
        return ValueTarget(
            self.classes.tolist(),
            self.values,
            quantiles=np.array(self.quantiles),
            by_median=self.metric == "mae",
        )

    def calibrate(self, scores: np.ndarray, rows: Dataset, class_shares: np.ndarray) -> Target:
        weights = self._weights(rows)
        target = replace(self.uncalibrated(), temperature=fit_temperature(scores, rows.y, weights))
        probabilities, truth = target.probabilities(scores), _truth(rows)
        plausible = ~_is_beyond(truth, *self.limits)
        if plausible.any():
            means = target.mean(probabilities)
            line = _correcting_line(means[plausible], truth[plausible], weights[plausible])
            target.values = np.polyval(line, target.values)  # type: ignore[arg-type]
        return self.with_range(target, probabilities, rows)

    def with_range(self, target: Target, probabilities: np.ndarray, rows: Dataset) -> Target:
        """Return the target with the narrowest range that holds enough of these rows' values."""
        assert isinstance(target, ValueTarget)
        weights, truth = self._weights(rows), _truth(rows)
        # As in conformal prediction, the row that is to come counts as one more.
        wanted = min(_COVERAGE * (1 + 1 / len(rows)), 1)
        enough, too_large = _LEAST_TAIL, 0.5
        for _ in range(14):
            tail = (enough + too_large) / 2
            covered = _is_covered(replace(target, tail=tail), probabilities, truth)
            if np.average(covered, weights=weights) >= wanted:
                enough = tail
            else:
                too_large = tail
        return replace(target, tail=enough)

    def acceptance(
        self,
        target: Target,
        probabilities: np.ndarray,
        rows: Dataset,
        novelty: np.ndarray | None = None,
    ) -> dict:
        assert isinstance(target, ValueTarget)
        covered = _is_covered(target, probabilities, _truth(rows))
        return {"range_coverage": float(np.average(covered, weights=self._weights(rows)))}

    # What the tasks ask

    def tally(self, target: Target, class_rows: np.ndarray, rows: int, top: int | None) -> Tally:
        if top is not None:
            self.refuse("top")
        assert isinstance(target, ValueTarget)
        return ValueTally(target, class_rows, rows, float(class_rows @ self.values / rows))

    def questions(
        self, target: Target, scores: np.ndarray, probabilities: np.ndarray, versus: Any = None
    ) -> list[Question]:
        """Ask why the mean is what it is, in the value's own unit.

        The direction is the mean's gradient, averaged on the way from equal scores to the row's
        (Aumann and Shapley). Along it, the parts of the scores add up to the mean.
        """
        if versus is not None:
            self.refuse("versus")
        assert isinstance(target, ValueTarget) and target.values is not None
        directions = np.zeros(scores.shape)
        for share in (np.arange(_PATH_STEPS) + 0.5) / _PATH_STEPS:
            chances = target.probabilities(scores * share)
            directions += chances * (target.values - (chances @ target.values)[:, None])
        directions /= _PATH_STEPS * target.temperature
        offsets = target.mean(target.probabilities(scores)) - np.sum(directions * scores, axis=1)
        estimates, (lows, highs) = target.predict(probabilities), target.ranges(probabilities)
        scale = "the mean of the likely values" if target.by_median else "the estimate"
        return [
            Question(
                row,
                _rounded(estimates[row]),
                {},
                directions[row],
                offset=float(offsets[row]),
                range=(float(lows[row]), float(highs[row])),
                scale=f"{scale}, in the value's own unit",
            )
            for row in range(len(scores))
        ]

    def suspicion(self, probabilities: np.ndarray, data: Dataset) -> np.ndarray:
        """Return the chance that each value is a typing slip. For a far value, it is 1."""
        shares = np.bincount(data.y, minlength=len(self)) / len(data)
        # A slip is taken to land in a bin as often as any row does.
        as_slip = _SLIP_RATE * shares[data.y]
        own = probabilities[np.arange(len(data)), data.y]
        # A few slips teach the model to expect others, so distance from the likely bins counts too.
        as_truth = (1 - _SLIP_RATE) * np.sqrt(own * _chance_by_distance(probabilities, data.y))
        return np.where(_is_beyond(_truth(data), *self.limits), 1, as_slip / (as_slip + as_truth))

    def _settled(self, cells: pl.Series) -> Self:
        written = cells.to_list()
        mark = self.mark or settle_mark(written, cells.name)
        return replace(self, mark=mark, conventions=number_conventions(written, cells.name, mark))

    def _read(self, cells: pl.Series) -> np.ndarray:
        return read_numbers(cells.to_list(), cells.name, self.mark or ".", **self.conventions)

    def _ignored_numbers(self) -> list[float]:
        numbers = []
        for text in self.ignored:
            number = number_in(text)
            if number is None:
                raise InputError(Parameter("ignore_label", text), " is no number. Leave it out.")
            numbers.append(number)
        return numbers

    def _bins(self, numbers: np.ndarray) -> np.ndarray:
        starts = [own[0] for own in self.quantiles[1:]]
        return np.where(np.isnan(numbers), -1, np.searchsorted(starts, numbers, side="right"))


class ValueTally(Tally):
    """The errors of a model that predicts a number. Slices are scored by MAE, and by RMSE too.

    training_mean: the answer of the baseline.
    """

    metric = "mae"
    template = "kind_value.html"
    is_share = False
    sure = np.inf  # an error has no probability to be sure with
    target: ValueTarget

    def __init__(
        self, target: ValueTarget, class_rows: np.ndarray, rows: int, training_mean: float
    ) -> None:
        super().__init__(target, class_rows, rows)
        self.training_mean = training_mean
        self._squares = np.zeros(3)  # `moments` of the squared errors
        self._offsets = np.zeros(3)  # and of the true values, less the baseline's answer
        self._baseline_errors = 0.0
        self._covered, self._widths = 0, 0.0
        self._drawn = np.zeros((0, 3))  # a key, the true value and the estimate

    def add(self, scored: Scored) -> None:
        truth, estimates = _truth(scored.data), self.target.predict(scored.probabilities)
        low, high = self.target.ranges(scored.probabilities)
        self.rows += len(truth)
        self.sums += self.terms(scored).sum(axis=0)
        self._squares += moments((estimates - truth) ** 2)
        self._offsets += moments(truth - self.training_mean)
        self._baseline_errors += float(np.abs(truth - self.training_mean).sum())
        self._covered += int(np.sum((low <= truth) & (truth <= high)))
        self._widths += float(np.sum(high - low))
        # The same rows are drawn however the table is cut into batches.
        keys = scored.positions * 0.6180339887498949 % 1
        drawn = np.vstack([self._drawn, np.column_stack([keys, truth, estimates])])
        self._drawn = drawn[np.argsort(drawn[:, 0])[:_MOST_POINTS_DRAWN]]

    def credit(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        errors = self.target.predict(scored.probabilities) - _truth(scored.data)
        return np.abs(errors), np.ones(len(errors))

    def estimate(self, sums: np.ndarray) -> dict[str, Any]:
        rows, total, _, squares, *_ = sums.tolist()
        interval = mean_interval(np.array([rows, total, squares]))
        return {
            "mae": total / rows,
            "rmse": (squares / rows) ** 0.5,
            "interval": interval and list(interval),
        }

    def chance_of_slice(self, sums: np.ndarray) -> float:
        rows, total, _, squares, *_ = sums.tolist()
        spread = np.sqrt(max(squares / rows - (total / rows) ** 2, 1e-300) / max(rows - 1, 1))
        return float(ndtr((self.score - total / rows) / spread))

    def shortfall(self, score: float) -> float:
        return score / max(self.score, 1e-300) - 1

    def row_merits(self, terms: np.ndarray) -> np.ndarray:
        return -terms[:, 1]

    def wins_sentence(self, first: object, second: object, wins: int, losses: int) -> str:
        return f"{first} is nearer on {counted(wins, 'row')}, and {second} on {losses:,}."

    def baseline_answers(self, rows: int) -> np.ndarray:
        return np.full(rows, self.commonest)

    def surest_errors(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        return scored.predicted, self.credit(scored)[0]

    def points(self) -> np.ndarray:
        return self._drawn[:, 1:]

    def to_dict(self) -> dict[str, Any]:
        baselines = self.baselines()
        return {
            "rows": self.rows,
            "rmse": float(np.sqrt(self._squares[1] / self.rows)),
            "mae": self.score,
            "r2": self._r2(self._squares[1]),
            "baseline_rmse": baselines["rmse"],
            "baseline_mae": baselines["mae"],
            "coverage": self._covered / self.rows,
            "mean_width": self._widths / self.rows,
        }

    def intervals(self) -> dict[str, Interval | None]:
        squares, errors = mean_interval(self._squares), self.estimate(self.sums)["interval"]
        return {
            "rmse": None if squares is None else (squares[0] ** 0.5, squares[1] ** 0.5),
            "mae": errors and tuple(errors),
            "r2": None,
            "coverage": share_interval(self._covered, self.rows),
        }

    def baselines(self) -> dict[str, Any]:
        return {
            "rmse": float(np.sqrt(self._offsets[2] / self.rows)),
            "mae": self._baseline_errors / self.rows,
            "r2": self._r2(self._offsets[2]),
            "coverage": _COVERAGE,
        }

    def titles(self) -> dict[str, str]:
        return {
            "rmse": "RMSE",
            "mae": "MAE",
            "r2": "R²",
            "baseline_rmse": "RMSE of training's mean",
            "baseline_mae": "MAE of training's mean",
            "coverage": "Values in the range",
            "mean_width": "Mean width of the range",
        }

    def sections(self, scores: dict[str, Any]) -> list[list[str]]:
        return []

    def _r2(self, squared_errors: float) -> float | None:
        """Return R², or None if all the true values are equal."""
        rows, total, squares = self._offsets
        spread = squares - total**2 / rows
        return float(1 - squared_errors / spread) if spread > 1e-12 * squares else None


def _truth(rows: Dataset) -> np.ndarray:
    assert rows.truth is not None
    return rows.truth


def _is_covered(target: ValueTarget, probabilities: np.ndarray, truth: np.ndarray) -> np.ndarray:
    low, high = target.ranges(probabilities)
    return (low <= truth) & (truth <= high)


def _chance_by_distance(probabilities: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """Return each bin's chance under a Laplace distribution with its row's quartiles."""
    totals = np.cumsum(probabilities, axis=1)
    low, middle, high = (np.sum(totals < level, axis=1) for level in (0.25, 0.5, 0.75))
    scale = np.maximum(high - low, 1) / (2 * np.log(2))
    return np.exp(-np.abs(bins - middle) / scale) / (2 * scale)


def _is_beyond(numbers: np.ndarray, lowest: float, highest: float) -> np.ndarray:
    """Return which numbers lie outside these limits by more than their whole span."""
    return np.abs(numbers - np.clip(numbers, lowest, highest)) > highest - lowest


def _far_from_the_rest(numbers: np.ndarray) -> np.ndarray:
    """Return which values lie far from all the others.

    Values at the median are not counted, so that a column of mostly zeros keeps its other values.
    """
    distances = np.abs(numbers - np.quantile(numbers, 0.5, method="lower"))
    others = np.sort(distances[distances > 0])
    usual = others[max(min(int(_USUAL_SHARE * len(others)), len(others) - 2), 0)]
    return distances > _FAR * usual


def _warn_of_far_values(far: np.ndarray, plausible: np.ndarray, column: str) -> None:
    furthest = far[np.argsort(-np.abs(far - plausible.mean()))[:5]]
    named = "; ".join(map(show_number, furthest)) + ("; and more" if len(far) > 5 else "")
    warn(
        f"Column {quoted(column)} has {counted(len(far), 'value')} far from all the others: "
        f"{named}. Such a value counts only as high or as low, and estimates stay between "
        f"{show_number(plausible[0])} and {show_number(plausible[-1])}."
    )


def _split_into_bins(numbers: np.ndarray) -> list[np.ndarray]:
    """Cut sorted values into bins of about equal size. Equal values share a bin."""
    rows = len(numbers)
    _, starts, sizes = np.unique(numbers, return_index=True, return_counts=True)
    if len(starts) <= _MOST_POINTS and sizes.min() >= _FEWEST_ROWS_A_POINT:
        return np.split(numbers, starts[1:])
    count = int(np.clip(np.sqrt(rows) / 2, 2, _MOST_BINS))
    shares = list(np.arange(1, count) / count)
    if rows * _TAIL_SHARE >= _FEWEST_ROWS_A_TAIL:
        shares += [_TAIL_SHARE, 1 - _TAIL_SHARE]
    nearest = [np.argmin(np.abs(starts[1:] - share * rows)) for share in shares]
    cuts = np.unique(starts[1:][nearest])

    # A bin across the gap between two clusters would pull both toward values that never occur.
    gaps = np.diff(numbers)
    after_gap = int(np.argmax(gaps)) + 1
    is_wide = gaps.max() > _WIDE_GAP * (numbers[-1] - numbers[0])
    if is_wide and min(after_gap, rows - after_gap) >= _FEWEST_ROWS_A_POINT:
        cuts[np.argmin(np.abs(cuts - after_gap))] = after_gap
    return np.split(numbers, cuts)


def _bin_names(bins: list[np.ndarray]) -> list[str]:
    for show in (_rounded, lambda number: repr(float(number))):
        ends = [dict.fromkeys([show(one[0]), show(one[-1])]) for one in bins]
        names = list(map(" to ".join, ends))
        if len(set(names)) == len(names):
            break
    return names


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if 1_000 <= abs(number) < 1e15 else f"{number:.4g}"


def _correcting_line(means: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> list[float]:
    """Return the slope and intercept that best correct the means, pulled toward no correction."""
    weights = weights / weights.mean() if weights.any() else np.ones(len(means))
    centre, errors = np.average(means, weights=weights), truth - means
    deviations = means - centre
    shift = weights @ errors / (len(means) + _ROWS_OF_THE_PRIOR)
    prior = _ROWS_OF_THE_PRIOR * np.average(errors**2, weights=weights)
    stretch = weights @ (deviations * errors) / max(weights @ deviations**2 + prior, 1e-300)
    return [1 + stretch, shift - stretch * centre]
