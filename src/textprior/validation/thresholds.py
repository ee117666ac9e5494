"""The confidence from which a model's claims are right often enough: of all, or class by class."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from textprior.validation.calibration import FEWEST_ACCEPTED, assured, lowest, precision_threshold

_MARGIN = 1.5  # standard errors of the curve
_CURVE_ROWS = 30  # what the curve is worth beside the claims that were counted
_POOLED_PRIOR = np.array([2.0, 1.0])  # deviations of intercept and slope from perfect calibration
_CLASS_PRIOR = np.array([1.0, 0.3])  # and of a class's from the pooled ones
_CENTRE = 0.5  # the logit about which a slope turns, so that it is nearly free of the intercept


class Claims(NamedTuple):
    """Labels that a model would give to held-out rows, one entry each.

    evidence: what a claim counts for as a trial; copies of one row share a count of one.
    """

    classes: np.ndarray
    confidence: np.ndarray
    correct: np.ndarray
    evidence: np.ndarray

    def take(self, places: np.ndarray) -> Self:
        return type(self)(*(values[places] for values in self))

    def counts(self, n_classes: int) -> np.ndarray:
        return np.bincount(self.classes, minlength=n_classes)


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
