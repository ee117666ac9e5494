"""The confidence from which a model's claims are right often enough: of all, or class by class."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from textprior.inference.dataset import Dataset
from textprior.inference.targets import Target, label_name
from textprior.runtime.display import listed
from textprior.runtime.errors import warn
from textprior.validation.calibration import FEWEST_ACCEPTED, assured, lowest, precision_threshold

_MARGIN = 1.5  # standard errors of the curve
_CURVE_ROWS = 30  # what the curve is worth beside the claims that were counted
_POOLED_PRIOR = np.array([2.0, 1.0])  # deviations of intercept and slope from perfect calibration
_CLASS_PRIOR = np.array([1.0, 0.3])  # and of a class's from the pooled ones
_CENTRE = 0.5  # the logit about which a slope turns, so that it is nearly free of the intercept


class Claims(NamedTuple):
    """Labels that a model would give to held-out rows, one entry each.

    evidence: what a claim counts for as a trial; copies of one row share a count of one.
    rows: the place of the row that each claim is about.
    """

    classes: np.ndarray
    confidence: np.ndarray
    correct: np.ndarray
    evidence: np.ndarray
    rows: np.ndarray

    def take(self, places: np.ndarray) -> Self:
        return type(self)(*(values[places] for values in self))

    def counts(self, n_classes: int) -> np.ndarray:
        return np.bincount(self.classes, minlength=n_classes)


def with_thresholds(
    target: Target, claims: Claims, rows: Dataset, precision: float | None, per_class: bool = False
) -> Target:
    """Return the target with the thresholds from which its claims on `rows` reach a precision."""
    if precision is None:
        return target
    names = np.array(list(map(label_name, target.classes)))
    target = replace(target, target_precision=precision)
    if per_class:
        target.class_thresholds = class_thresholds(claims, len(names), precision)
    else:
        target.threshold = pooled_threshold(claims, precision)
    missing = np.isinf(target.thresholds)
    few = ~has_enough(claims, len(names)) & per_class
    if few.any():
        warn(
            f"Too few rows to promise a precision for {listed(names[few].tolist())}, so those "
            "predictions are never accepted. Label more rows of them."
        )
    if missing.all():
        warn(
            f"No threshold reaches a precision of {precision:g} on the {len(rows):,} validation "
            "rows, so no prediction will be accepted. Lower the target, or train on more rows."
        )
    elif (missing & ~few).any():
        warn(
            f"No threshold reaches a precision of {precision:g} for "
            f"{listed(names[missing & ~few].tolist())}, so those predictions are never "
            "accepted. Lower the target, or label more rows."
        )
    return target


def acceptance(
    target: Target, claims: Claims, accepted_rows: np.ndarray, support: np.ndarray | None = None
) -> dict:
    """Return the coverage and precision of a target's thresholds, in all and by class.

    A class's coverage is the accepted share of its claims. Given each class's number of true
    rows as `support`, it is the share of those that get the class.
    """
    size = len(target.classes)
    given = claims.take(claims.confidence >= target.thresholds[claims.classes])
    accepted, right = given.counts(size), given.take(given.correct).counts(size)
    totals, covered = (claims.counts(size), accepted) if support is None else (support, right)
    enough = has_enough(claims, size)
    by_class = [
        {
            "label": label_name(target.classes[place]),
            "rows": int(totals[place]),
            "threshold": float(threshold) if threshold < np.inf else None,
            "coverage": float(covered[place] / totals[place]) if totals[place] else None,
            "precision": float(right[place] / accepted[place]) if accepted[place] else None,
            "too_few": not enough[place],
        }
        for place, threshold in enumerate(target.thresholds)
    ]
    return {
        "coverage": float(accepted_rows.mean()),
        "precision": float(given.correct.mean()) if len(given.correct) else None,
        "by_class": by_class,
    }


def pooled_threshold(claims: Claims, target: float) -> float | None:
    return precision_threshold(claims.confidence, claims.correct, target, claims.evidence)


def has_enough(claims: Claims, n_classes: int) -> np.ndarray:
    """For each class, whether it has the claims to be given a threshold of its own."""
    return np.bincount(claims.classes, claims.evidence, n_classes) >= FEWEST_ACCEPTED


def class_thresholds(claims: Claims, n_classes: int, target: float) -> np.ndarray:
    """For each class, the lowest confidence that reaches the target; infinity if none does.

    A class has too few rows to be judged by counting alone. So its chance of being right is a
    logistic curve in the confidence, which starts from the curve of all classes.
    """
    pooled = _curve(claims, np.array([_CENTRE, 1.0]), _POOLED_PRIOR)[0]
    order = np.lexsort((-claims.confidence, claims.classes))
    ends = np.cumsum(claims.counts(n_classes))
    owns = map(claims.take, np.split(order, ends[:-1]))
    found = [_class_threshold(own, pooled, target) for own in owns]
    return np.where(has_enough(claims, n_classes), found, np.inf)


def _class_threshold(claims: Claims, pooled: np.ndarray, target: float) -> float:
    """From one class's claims, the surest first."""
    weights, count = claims.evidence, np.cumsum(claims.evidence)
    curve, covariance = _curve(claims, pooled, _CLASS_PRIOR)
    inputs = _inputs(claims)
    chance = expit(inputs @ curve)
    expected = np.cumsum(weights * chance) / count
    slopes = np.cumsum(inputs * (weights * chance * (1 - chance))[:, None], axis=0) / count[:, None]
    # The curve is uncertain, and so is the mix of confidences that will come.
    variance = ((slopes @ covariance) * slopes).sum(axis=1)
    variance += (np.cumsum(weights * chance**2) / count - expected**2).clip(min=0) / count
    # Wrong labels make errors that no confidence escapes, which the curve cannot show.
    blend = (np.cumsum(weights * claims.correct) + _CURVE_ROWS * expected) / (count + _CURVE_ROWS)
    least = np.minimum(expected - _MARGIN * np.sqrt(variance), assured(blend, count + _CURVE_ROWS))
    holds = (least >= target) & (count >= FEWEST_ACCEPTED / 2)
    found = lowest(claims.confidence, claims.correct, holds, target)
    return np.inf if found is None else found


def _curve(claims: Claims, mean: np.ndarray, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mode and covariance of a logistic fit of being right, under a normal prior."""
    inputs, curve, prior = _inputs(claims), mean.copy(), np.diag(spread**-2)
    for _ in range(50):
        chance = expit(inputs @ curve)
        gradient = inputs.T @ (claims.evidence * (chance - claims.correct)) + prior @ (curve - mean)
        hessian = (inputs.T * (claims.evidence * chance * (1 - chance))) @ inputs + prior
        step = np.linalg.solve(hessian, gradient)
        curve -= step / max(1, 4 * np.abs(step).max())  # whole Newton steps can overshoot
        if np.abs(step).max() < 1e-4:
            break
    return curve, np.linalg.inv(hessian)


def _inputs(claims: Claims) -> np.ndarray:
    logits = logit(claims.confidence.clip(1e-4, 1 - 1e-4))
    return np.column_stack([np.ones(len(logits)), logits - _CENTRE])
