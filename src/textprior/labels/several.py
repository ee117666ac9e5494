"""Any number of labels a row: from lists, delimited cells, or one 0/1 column a label.

`y` is (rows, labels) booleans.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import expit

from textprior.inference.cells import tidy
from textprior.inference.dataset import Dataset
from textprior.inference.multilabel import SeveralLabels, coupling_inputs
from textprior.inference.targets import Target
from textprior.labels.base import LabelKind, Question
from textprior.labels.cells import (
    Label,
    Spellings,
    check_labels,
    find_classes,
    label_columns,
    sort_labels,
    warn_of_sets,
)
from textprior.labels.tally import Scored, Tally, class_lines, pair_lines
from textprior.runtime.display import counted, listed, quoted
from textprior.runtime.errors import InputError, Parameter, warn
from textprior.table.label_sets import indicator_names, label_rows, label_series
from textprior.table.options import ReadOptions
from textprior.validation.copies import evidence
from textprior.validation.intervals import (
    Interval,
    label_f1_interval,
    mean_interval,
    moments,
    ratio_interval,
    ratio_terms,
    share_interval,
)
from textprior.validation.label_noise import wrong_labels_chances
from textprior.validation.metrics import LEAST_PROBABILITY, calibration_error, f1_scores
from textprior.validation.pooled_logistic import binary_loss, fit_pooled
from textprior.validation.thresholds import Claims, acceptance

_CUTOFFS = np.linspace(0.02, 0.8, 40)
_ROWS_TO_TRUST = 10  # of a label, before its own F1 counts as much as the typical one
_FEWEST_ROWS_TO_COUPLE = 200
_SOFT_CUTS = (1 / 6, 1 / 2, 5 / 6)


@dataclass(frozen=True, eq=False)
class MultiLabel(LabelKind):
    """Any number of labels a row.

    separator: what stood between the labels of a cell in training, if anything did.
    flag_columns: the names of the 0/1 columns, if training had those.
    """

    kind: ClassVar[str] = "several labels"
    description: ClassVar[str] = "several labels a row"
    parameter: ClassVar[str] = "multilabel"
    metrics: ClassVar[tuple[str, ...]] = ("micro_f1", "macro_f1", "log_loss")
    refused_settings: ClassVar[Mapping[str, str]] = {
        "order": "Leave it out.",
        "other": "Leave it out: a row with no label belongs to no class.",
        "classes": "Leave it out, and train on labelled rows.",
        "class_weight": "Leave it out; to favour rare labels, use the metric macro_f1.",
    }
    exclusive: ClassVar[bool] = False
    nouns: ClassVar[tuple[str, str]] = ("label", "labels")

    separator: str | None = None
    flag_columns: Sequence[str] = ()

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        given = settings["multilabel"]
        if given == "" or not (isinstance(given, str) or given in (True, False)):
            raise InputError(
                f"{given!r} cannot separate labels. Give ",
                Parameter("multilabel"),
                " a mark such as ';'. Lists and 0/1 columns need none.",
            )
        return cls(separator=given if isinstance(given, str) else None)

    def as_column(self, values: Any, name: str = "label") -> pl.Series:
        return label_series(values, name)

    def read_options(self, options: ReadOptions, name: str) -> ReadOptions:
        return replace(options, labels=name)

    def encode(self, values: Any) -> np.ndarray:
        """Return booleans, (rows, labels). Unknown labels and unlabelled rows set nothing."""
        rows, places = self._placed(values)
        matrix = np.zeros((len(rows), len(self) + len(self.ignored) + 1), dtype=bool)
        owners = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        matrix[owners, [places[label] for row in rows for label in row]] = True
        return matrix[:, : len(self)].copy()

    def unknown(self, values: Any) -> list[list[str]]:
        rows, places = self._placed(values)
        return [list(dict.fromkeys(tidy(x) for x in row if places[x] < 0)) for row in rows]

    def is_empty(self, values: Any) -> np.ndarray:
        """Return which rows are null. An empty list is an answer: no label applies."""
        return np.array([row is None for row in self._rows(values)], dtype=bool)

    def is_ignored(self, values: Any) -> np.ndarray:
        """An ignored label leaves its row in."""
        return np.zeros(len(label_series(values)), dtype=bool)

    def columns(self, name: str) -> list[str]:
        return list(self.flag_columns) or [name]

    def labels_in(self, frame: pl.DataFrame, name: str) -> pl.Series:
        return label_columns(frame, self.columns(name), bool(self.flag_columns))

    def is_known(self, y: np.ndarray) -> np.ndarray:
        """A row with no label teaches too, unless no row has one."""
        return np.full(len(y), y.any())

    def written(self, y: np.ndarray) -> list[str]:
        names = np.array(self.names)
        return [", ".join(names[row]) for row in y]

    def count(self, cells: pl.Series) -> Counter:
        """Count the rows of each label as it is written, and under "", those that have none."""
        names = indicator_names(cells)
        rows = [row for row in label_rows(cells, self.separator, names) if row is not None]
        counts = Counter(dict.fromkeys(names, 0))
        counts.update(label for row in rows for label in dict.fromkeys(row or [""]))
        return counts

    def fit_counts(self, counts: Counter, sample: pl.Series) -> Self:
        """0/1 columns keep their order."""
        names, column = indicator_names(sample), sample.name
        labels, sizes = find_classes(counts.items())
        left_out = set(map(Spellings(labels).find, self.ignored))
        kept = {labels[i]: sizes[i] for i in range(len(labels)) if i not in left_out}
        _check(kept, counts[""], column)
        if self.separator is None and not names:
            warn_of_sets(list(kept), column)
        return replace(
            self,
            class_labels=list(kept) if names else sort_labels(list(kept)),
            flag_columns=names if sample.dtype == pl.Struct else (),
            ignored=[labels[place] for place in sorted(left_out - {-1})],
            sorts_classes=not names,
        )

    def came_as_matrix(self, cells: pl.Series) -> bool:
        return bool(indicator_names(cells))

    def indicators(self, y: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
        matrix = sparse.csr_array(y, dtype=np.float32)
        matrix.data *= np.repeat(weights, np.diff(matrix.indptr))
        return matrix

    def class_totals(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.einsum("i,ij->j", weights, y)

    def loss(self, scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[float, Any]:
        return binary_loss(scores, y, weights)

    def measure(
        self, target: Target, probabilities: np.ndarray, rows: Dataset, metric: str | None = None
    ) -> float:
        """Log loss is the mean over rows and labels."""
        metric = metric or self.metric
        weights = rows.w if rows.w.any() else np.ones(len(rows))
        if metric == "log_loss":
            return float(np.average(label_losses(probabilities, rows.y), weights=weights))
        return f1_score(metric, label_counts(target.decide(probabilities), rows.y, weights))

    def uncalibrated(self) -> SeveralLabels:
        return SeveralLabels(self.classes.tolist())

    def baseline(self, class_shares: np.ndarray, rows: Dataset) -> float:
        """For F1, every row gets the commonest label."""
        commonest = np.arange(len(class_shares)) == class_shares.argmax()
        return super().baseline(class_shares if self.metric == "log_loss" else commonest, rows)

    def merit(self, scores: np.ndarray, rows: Dataset, metric: str | None = None) -> float:
        """At 0.5, a weaker penalty would always seem better, so F1 is at the best one cutoff."""
        if (metric := metric or self.metric) == "log_loss":
            return super().merit(scores, rows, metric)
        counts = _counts_by_cutoff(expit(scores), rows.y, rows.w)
        return max(f1_score(metric, one) for one in counts)

    def calibrate(self, scores: np.ndarray, rows: Dataset, class_shares: np.ndarray) -> Target:
        target, size = self.uncalibrated(), len(self)
        weights = rows.w / rows.w.mean() if rows.w.any() else np.ones(len(rows))
        [slopes], shift = fit_pooled([scores.T], rows.y, weights, np.ones(1), np.zeros(size))
        target.slopes, target.intercepts = slopes, shift
        if size > 1 and len(rows) >= _FEWEST_ROWS_TO_COUPLE:
            inputs = [one.T for one in coupling_inputs(target.logits(scores))]
            prior = np.eye(len(inputs))[0]
            target.coupling = np.vstack(fit_pooled(inputs, rows.y, weights, prior, np.zeros(size)))
        probabilities = target.probabilities(scores)
        target.cutoffs = _cutoffs(self.metric, probabilities, rows.y, weights)
        return target

    def claims(self, target: Target, probabilities: np.ndarray, rows: Dataset) -> Claims:
        """Precision is of the labels given, so each that passes its cutoff is a claim."""
        assert isinstance(target, SeveralLabels)
        places, labels = cells = np.nonzero(
            probabilities >= np.maximum(target.cutoffs, _CUTOFFS[0])
        )
        return Claims(labels, probabilities[cells], rows.y[cells], evidence(rows)[places], places)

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
        return acceptance(target, claims, target.accepted(probabilities), rows.y.sum(axis=0))

    def tally(self, target: Target, class_rows: np.ndarray, rows: int, top: int | None) -> Tally:
        return MultilabelTally(target, class_rows, rows, top)

    def questions(
        self, target: Target, scores: np.ndarray, probabilities: np.ndarray, versus: Any = None
    ) -> list[Question]:
        """Ask about each label that is given, or else the likeliest, and about `versus`."""
        assert isinstance(target, SeveralLabels)
        given, logits = target.decide(probabilities), target.logits(scores)
        own_logits = target.own_logits(scores)
        also = [] if versus is None else [self.find(versus)]
        found = []
        for row, ranked in enumerate(np.argsort(-probabilities, axis=1, kind="stable")):
            labels = ranked[given[row, ranked]].tolist() or [int(ranked[0])]
            labels = list(dict.fromkeys([*labels, *also]))
            chances = self.by_name(probabilities[row])
            for label, direction in zip(labels, target.directions(np.array(labels)), strict=True):
                logit = float(logits[row, label])
                question = Question(
                    row,
                    self.names[label],
                    chances,
                    direction,
                    offset=logit - float(direction @ scores[row]),
                    threshold=float(target.given_from[label]),
                    coupling=logit - float(own_logits[row, label]),
                )
                found.append(question)
        return found

    def chances_wrong(self, probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
        return wrong_labels_chances(probabilities, y)

    def soft_labels(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give each row the labels that pass each cut, so that a label's mean is its chance."""
        sets = np.stack([probabilities > cut for cut in _SOFT_CUTS], axis=1)
        same = (sets[:, :, None] == sets[:, None]).all(axis=3)
        rows, cuts = np.nonzero(same.argmax(axis=2) == np.arange(len(_SOFT_CUTS)))
        return rows, sets[rows, cuts], same.mean(axis=2)[rows, cuts]

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"multilabel": True, "classes_are": "labels, any number a row"}

    def _rows(self, values: Any) -> list[list | None]:
        series = label_series(values)
        names = indicator_names(series)
        if series.dtype == pl.Array and names and len(self):  # its columns are the model's labels
            if len(names) != len(self):
                raise InputError(
                    f"The labels have {counted(len(names), 'column')}, but the model has "
                    f"{len(self):,} labels. Give one 0/1 column for each, in the order of classes_."
                )
            names = list(self.class_labels)
        return label_rows(series, self.separator, names)

    def _placed(self, values: Any) -> tuple[list[list], dict[Label, int]]:
        rows = [row or [] for row in self._rows(values)]
        distinct = {label for row in rows for label in row}
        return rows, {label: self.spellings.find(label) for label in distinct}


class MultilabelTally(Tally):
    """A label that training never saw is missed. `pairs` are (missed, wrongly given) on one row."""

    metric = "micro_f1"
    template = "kind_several_labels.html"
    target: SeveralLabels

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._known = np.zeros((3, self.n_classes))  # `label_counts`
        self._unknown_rows: Counter[int] = Counter()
        self._exact = np.zeros(2)  # the model's rows, and the baseline's
        self._top = np.zeros((2, 6))  # the `ratio_terms` of precision and recall
        self._accepted = np.zeros(3)  # rows, their labels, and the right ones

    def add(self, scored: Scored) -> None:
        super().add(scored)
        y, probabilities, given = scored.data.y, scored.probabilities, scored.predicted
        true = _true_labels(scored)
        self._known += label_counts(given, y, np.ones(len(y)))
        self._unknown_rows.update(
            self._unknown_class(name) for row in scored.unknown for name in row
        )
        for place, answers in enumerate((given, self.baseline_answers(len(y)))):
            self._exact[place] += np.sum((answers == y).all(axis=1) & (true == y.sum(axis=1)))
        self._losses += moments(label_losses(probabilities, y))
        missed, extra = (sparse.csr_array(cells, dtype=int) for cells in (y & ~given, given & ~y))
        self.pairs.update(
            {(int(i), int(j)): int(n) for (i, j), n in (missed.T @ extra).todok().items()}
        )
        if self.top is not None:
            found = np.take_along_axis(y, self.target.rank(probabilities, self.top), axis=1)
            for sums, among in zip(self._top, (np.full(len(y), found.shape[1]), true), strict=True):
                sums += ratio_terms(found.sum(axis=1), among).sum(axis=0)
        accepted = self.target.accepted(probabilities)
        self._accepted += [accepted.sum(), given[accepted].sum(), (given & y)[accepted].sum()]

    def credit(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        given = scored.predicted
        return 2 * (given & scored.data.y).sum(axis=1), _true_labels(scored) + given.sum(axis=1)

    def baseline_answers(self, rows: int) -> np.ndarray:
        return np.tile(np.arange(self.n_classes) == self.commonest, (rows, 1))

    def surest_errors(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        wrong = scored.probabilities * (scored.predicted & ~scored.data.y)
        return wrong.argmax(axis=1), wrong.max(axis=1)

    def to_dict(self) -> dict[str, Any]:
        counts = self._counts()
        hits, true, given = counts.sum(axis=1).tolist()
        scores: dict[str, Any] = {
            "rows": self.rows,
            "micro_f1": self.score,
            "macro_f1": f1_score("macro_f1", counts),
            "exact_match": float(self._exact[0] / self.rows),
            "micro_precision": hits / max(given, 1),
            "micro_recall": hits / max(true, 1),
            "log_loss": float(self._losses[1] / self.rows),
        }
        if self.top is not None:
            precision, recall = (self._top[:, 1] / np.maximum(self._top[:, 2], 1)).tolist()
            scores |= {"top": self.top, "top_precision": precision, "top_recall": recall}
        scores["calibration_error"] = calibration_error(self.bins)
        scores |= self._acceptance(*self._accepted)
        scores["majority"] = self.baselines()["micro_f1"]
        classes, cutoffs = self._per_class(counts), self.target.given_from.tolist()
        scores["classes"] = [
            one | {"threshold": cutoffs[k] if k < len(cutoffs) and cutoffs[k] <= 1 else None}
            for k, one in classes.items()
        ]
        scores["unknown_classes"] = list(self.unknown)
        scores["most_confused"] = self._most_confused()
        return scores

    def intervals(self) -> dict[str, Interval | None]:
        return {
            "micro_f1": ratio_interval(self.sums),
            "macro_f1": label_f1_interval(self._counts()),
            "exact_match": share_interval(self._exact[0], self.rows),
            "log_loss": mean_interval(self._losses),
            "top_recall": ratio_interval(self._top[1]),
        }

    def baselines(self) -> dict[str, float]:
        support = self._counts()[1]
        answered = np.arange(len(support)) == self.commonest
        counts = np.array([support * answered, support, self.rows * answered])
        shares = self.class_rows / self.training_rows
        present = self._known[1] / self.rows
        with_it, without = (label_losses(shares[:, None], np.array(y)) for y in (True, False))
        commonest = np.argsort(-shares, kind="stable")[: self.top or 1]
        return {
            "micro_f1": f1_score("micro_f1", counts),
            "macro_f1": f1_score("macro_f1", counts),
            "exact_match": float(self._exact[1] / self.rows),
            "log_loss": float(np.mean(present * with_it + (1 - present) * without)),
            "top_recall": float(support[commonest].sum() / max(support.sum(), 1)),
        }

    def titles(self) -> dict[str, str]:
        return {
            "micro_f1": "Micro F1",
            "majority": "Majority baseline",
            "macro_f1": "Macro F1",
            "exact_match": "Exact match",
            "micro_precision": "Micro precision",
            "micro_recall": "Micro recall",
            "top_precision": f"Top-{self.top} precision",
            "top_recall": f"Top-{self.top} recall",
            "log_loss": "Log loss",
            "calibration_error": "Calibration error",
            "target_precision": "Target precision",
            "precision": "Precision of accepted labels",
            "coverage": "Coverage",
        }

    def sections(self, scores: dict[str, Any]) -> list[list[str]]:
        return [
            class_lines(scores["classes"], "Label", "threshold"),
            pair_lines(scores["most_confused"], "Missed", "Given instead"),
        ]

    def wins_sentence(self, first: object, second: object, wins: int, losses: int) -> str:
        return f"The F1 of {first} is higher on {counted(wins, 'row')}, and lower on {losses:,}."

    def _claims(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        return scored.probabilities.ravel(), scored.data.y.ravel()

    def _coverage(self, kept: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Recall."""
        return right / max(self._counts()[1].sum(), 1)

    def _counts(self) -> np.ndarray:
        unknown = [self._unknown_rows[k] for k in self.unknown.values()]
        return np.hstack([self._known, np.outer([0, 1, 0], unknown)])


def _true_labels(scored: Scored) -> np.ndarray:
    return scored.data.y.sum(axis=1) + np.array(list(map(len, scored.unknown)))


def _check(sizes: dict[Label, int], bare: int, column: str) -> None:
    name = quoted(column)
    if not any(sizes.values()):
        raise InputError(
            f"No row has a label in {name}. Check ",
            Parameter("multilabel"),
            "; in 0/1 columns, an empty cell leaves its row out,"
            " so write 0 where a label does not apply.",
        )
    check_labels(list(sizes), column)
    if bare:
        warn(f"No label applies to {counted(bare, 'training row')} of {name}. They are kept.")
    if rare := [label for label, size in sizes.items() if size < 2]:
        warn(
            f"These labels have at most one row each: {listed(rare)}. They are kept, but will "
            "seldom be predicted. Add rows, or leave them out with ",
            Parameter("ignore_label"),
            ".",
        )


def label_losses(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each row's log loss, as a mean over the labels."""
    own = np.where(y, probabilities, 1 - probabilities)
    return -np.log(np.maximum(own, LEAST_PROBABILITY)).mean(axis=1)


def label_counts(given: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(3, labels): the right predictions, true rows and predicted rows of each."""
    return np.array([np.einsum("i,ij->j", weights, cells) for cells in (given & y, y, given)])


def f1_score(metric: str, counts: np.ndarray) -> float:
    """From `label_counts`. Macro-F1 is over the labels that occur or are predicted."""
    if metric == "micro_f1":
        return float(f1_scores(*counts.sum(axis=1)))
    return float(f1_scores(*counts).sum() / max(np.count_nonzero(counts[1] + counts[2]), 1))


def _counts_by_cutoff(probabilities: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(cutoffs, 3, labels): `label_counts` at each of `_CUTOFFS`."""
    rows, labels = np.nonzero((probabilities >= _CUTOFFS[0]) | y)
    passed = np.searchsorted(_CUTOFFS, probabilities[rows, labels], side="right")
    cells, shape = passed * y.shape[1] + labels, (len(_CUTOFFS) + 1, y.shape[1])
    hits, chosen = (
        np.bincount(cells, w, np.prod(shape)).reshape(shape)[::-1].cumsum(axis=0)[::-1]
        for w in (weights[rows] * y[rows, labels], weights[rows])
    )
    return np.stack([hits[1:], np.broadcast_to(hits[0], hits[1:].shape), chosen[1:]], axis=1)


def _cutoffs(metric: str, probabilities: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Any:
    """With calibrated probabilities, the best cutoff is half of the best F1 (Lipton et al., 2014).

    That F1 is far steadier than the cutoff that happened to reach it. Micro-F1 has one for all
    labels. Under macro-F1 each has its own, and a rare label's is shrunk to the typical one.
    """
    if metric == "log_loss":
        return 0.5
    counts = _counts_by_cutoff(probabilities, y, weights)
    if metric == "micro_f1":
        return max(max(f1_score(metric, one) for one in counts) / 2, _CUTOFFS[0])
    best, rows = f1_scores(*counts.transpose(1, 0, 2)).max(axis=0), counts[0, 1]
    shrunk = (rows * best + _ROWS_TO_TRUST * best.mean()) / (rows + _ROWS_TO_TRUST)
    return np.maximum(shrunk / 2, _CUTOFFS[0])
