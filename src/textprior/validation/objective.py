"""What a label is, in training: its loss, its metric and its calibration."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from textprior.inference.dataset import Dataset
from textprior.inference.targets import Target
from textprior.runtime.display import listed
from textprior.runtime.errors import InputError, warn
from textprior.table.labels import LabelSet
from textprior.validation.calibration import fit_class_boost, fit_temperature
from textprior.validation.copies import evidence
from textprior.validation.metrics import measure
from textprior.validation.thresholds import Claims, class_thresholds, has_enough, pooled_threshold


@dataclass(frozen=True)
class Objective:
    """For one class a row, ordered or not.

    per_class: the target precision is for each predicted class, not for all of them together.
    """

    metrics: ClassVar[tuple[str, ...]] = ("accuracy", "macro_f1", "log_loss", "rmse")

    labels: LabelSet
    metric: str = "accuracy"
    target_precision: float | None = None
    per_class: bool = False

    def __post_init__(self) -> None:
        if self.metric not in self.metrics:
            choices = ", ".join(self.metrics)
            raise InputError(f"There is no metric {self.metric!r}. Choose one of: {choices}.")
        if self.metric == "rmse" and self.labels.values is None:
            raise InputError("rmse needs ordered labels. Use numbers, or give --order A,B,C.")
        if self.per_class and self.target_precision is None:
            raise InputError("--per-class needs a target. Add one, as in --target-precision 0.9.")

    @property
    def sign(self) -> int:
        """Of the metric, so that more is better."""
        return -1 if self.metric in ("log_loss", "rmse") else 1

    def uncalibrated(self) -> Target:
        return Target(self.labels.classes.tolist(), self.labels.values)

    def indicators(self, y: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
        """(rows, classes): each row's weight, in the column of its label."""
        cells = weights.astype(np.float32), y.astype(np.int32), np.arange(len(y) + 1, dtype="i4")
        return sparse.csr_array(cells, shape=(len(y), len(self.labels)))

    def class_totals(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.bincount(y, weights, len(self.labels))

    def class_shares(self, rows: Dataset) -> np.ndarray:
        return self.class_totals(rows.y, rows.w) / rows.w.sum()

    def loss(self, scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[float, Any]:
        """The summed log loss of (classes, rows) scores, and its gradient in them."""
        slopes, own = (
            np.subtract(scores, scores.max(axis=0), order="C"),
            y * len(y) + np.arange(len(y)),
        )
        logits = slopes.take(own)
        np.exp(np.maximum(slopes, -40, out=slopes), out=slopes)  # denormal numbers would be slow
        totals = slopes.sum(axis=0)
        slopes *= weights / totals
        slopes.ravel()[own] -= weights
        return float((np.log(totals) - logits).astype(np.float64) @ weights), slopes

    def measure(self, target: Target, probabilities: np.ndarray, rows: Dataset) -> float:
        predicted = target.decide(probabilities)
        return measure(self.metric, probabilities, rows.y, target.values, rows.weights, predicted)

    def baseline(self, class_shares: np.ndarray, rows: Dataset) -> float:
        """The metric of a model that knows only the classes' shares."""
        guesses = np.broadcast_to(class_shares, (len(rows), len(class_shares)))
        return self.measure(self.uncalibrated(), guesses, rows)

    def merit(self, scores: np.ndarray, rows: Dataset, metric: str | None = None) -> float:
        """The metric of scores as they are, signed so that more is better."""
        goal, target = replace(self, metric=metric or self.metric), self.uncalibrated()
        return goal.sign * goal.measure(target, target.probabilities(scores), rows)

    def calibrate(self, scores: np.ndarray, rows: Dataset, class_shares: np.ndarray) -> Target:
        """The link and the decision rule, from held-out scores. `class_shares` are training's."""
        target = replace(self.uncalibrated(), temperature=fit_temperature(scores, rows.y, rows.w))
        probabilities = target.probabilities(scores)
        if self.metric == "macro_f1":
            target.class_boost = fit_class_boost(probabilities, rows.y, rows.w, class_shares)
        return self._with_thresholds(target, probabilities, rows)

    def acceptance(self, target: Target, probabilities: np.ndarray, rows: Dataset) -> dict:
        """The coverage and precision that a target precision gives on these rows, and by class."""
        if target.target_precision is None:
            return {}
        claims = self._claims(target, probabilities, rows)
        given = claims.take(claims.confidence >= target.thresholds[claims.classes])
        accepted, right = (c.counts(len(self.labels)) for c in (given, given.take(given.correct)))
        totals, covered = self._covered(claims, given, rows)
        enough = has_enough(claims, len(self.labels))
        by_class = [
            {
                "label": name,
                "rows": int(totals[place]),
                "threshold": float(threshold) if threshold < np.inf else None,
                "coverage": float(covered[place] / totals[place]) if totals[place] else None,
                "precision": float(right[place] / accepted[place]) if accepted[place] else None,
                "too_few": not enough[place],
            }
            for place, (name, threshold) in enumerate(
                zip(self.labels.names, target.thresholds, strict=True)
            )
        ]
        return {
            "coverage": float(target.accepted(probabilities).mean()),
            "precision": float(given.correct.mean()) if len(given.correct) else None,
            "by_class": by_class,
        }

    def _claims(self, target: Target, probabilities: np.ndarray, rows: Dataset) -> Claims:
        predicted = target.decide(probabilities)
        confidence = target.confidence(probabilities)
        return Claims(predicted, confidence, predicted == rows.y, evidence(rows))

    def _covered(self, claims: Claims, given: Claims, rows: Dataset) -> tuple[Any, Any]:
        """Each class's rows, and how many are covered: of those predicted as it, the accepted."""
        return claims.counts(len(self.labels)), given.counts(len(self.labels))

    def _with_thresholds(self, target: Target, probabilities: np.ndarray, rows: Dataset) -> Target:
        if (goal := self.target_precision) is None:
            return target
        claims = self._claims(target, probabilities, rows)
        target = replace(target, target_precision=goal)
        if self.per_class:
            target.class_thresholds = class_thresholds(claims, len(self.labels), goal)
        else:
            target.threshold = pooled_threshold(claims, goal)
        names, missing = np.array(self.labels.names), np.isinf(target.thresholds)
        few = ~has_enough(claims, len(self.labels)) & self.per_class
        if few.any():
            warn(
                f"Too few rows to promise a precision for {listed(names[few].tolist())}, so those "
                "predictions are never accepted. Label more rows of them."
            )
        if missing.all():
            warn(
                f"No threshold reaches a precision of {goal:g} on the {len(rows):,} validation "
                "rows, so no prediction will be accepted. Lower the target, or train on more rows."
            )
        elif (missing & ~few).any():
            warn(
                f"No threshold reaches a precision of {goal:g} for "
                f"{listed(names[missing & ~few].tolist())}, so those predictions are never "
                "accepted. Lower the target, or label more rows."
            )
        return target
