"""The confidence from which a model's claims are right often enough: of all, or class by class.

A threshold must reach its target in each of several populations: the rows as they come, the new
texts among them, and the rows under the user's weights; each with and without the most novel rows.
A population is a weight for each claim.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from textprior.inference.dataset import Dataset
from textprior.inference.targets import Target, label_name
from textprior.runtime.display import listed
from textprior.runtime.errors import warn
from textprior.validation.copies import evidence

_FEWEST_ACCEPTED = 10
_FEWEST_NEW_TEXTS = 30
_TINY = 1e-300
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
    target: Target,
    claims: Claims,
    rows: Dataset,
    precision: float | None,
    per_class: bool = False,
    repeated: np.ndarray | None = None,
    familiar: np.ndarray | None = None,
) -> Target:
    """Return the target with the thresholds from which its claims on `rows` reach a precision.

    `repeated` says which of the rows have a text that the model was trained on, and `familiar`
    which are not too novel to be accepted.
    """
    if precision is None:
        return target
    weights = populations(rows, repeated, familiar)[:, claims.rows]
    counted = weights[0] > 0
    claims, weights = claims.take(counted), weights[:, counted]
    names = np.array(list(map(label_name, target.classes)))
    target = replace(target, target_precision=precision)
    if per_class:
        target.class_thresholds = class_thresholds(claims, weights, len(names), precision)
    else:
        target.threshold = pooled_threshold(claims, weights, precision)
    is_class = ~np.isin(np.arange(len(names)), target.other)
    missing = np.isinf(target.thresholds) & is_class
    few = ~has_enough(claims, len(names)) & is_class & per_class
    if few.any():
        warn(
            f"Too few rows to promise a precision for {listed(names[few].tolist())}, so those "
            "predictions are never accepted. Label more rows of them."
        )
    if missing[is_class].all():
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
    is_sure = claims.confidence >= target.thresholds[claims.classes]
    given = claims.take(is_sure & accepted_rows[claims.rows])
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
        if place not in target.other
    ]
    return {
        "coverage": float(accepted_rows.mean()),
        "precision": float(given.correct.mean()) if len(given.correct) else None,
        "by_class": by_class,
    }


def populations(
    rows: Dataset, repeated: np.ndarray | None, familiar: np.ndarray | None = None
) -> np.ndarray:
    """Return each row's weight in each population, (populations, rows). The first is the widest."""
    given = np.ones(len(rows)) if rows.given_weights is None else rows.given_weights
    counted = given > 0
    found: list[np.ndarray] = [counted]
    if len(np.unique(given[counted])) > 1:
        found.append(given / given.max())
    if repeated is not None and (repeated & counted).any():
        new = counted & ~repeated
        new_texts = round(evidence(rows)[new].sum())
        if new_texts >= _FEWEST_NEW_TEXTS:
            found.append(new)
        else:
            warn(
                f"Only {new_texts:,} of the texts that set the threshold are new to the model, "
                "which is too few to judge apart. So the precision holds for these rows as they "
                "come, and may not for new texts."
            )
    if familiar is not None:
        found += [weights * familiar for weights in found]
    return np.array(found, dtype=float)


def pooled_threshold(claims: Claims, weights: np.ndarray, target: float) -> float | None:
    """Return the lowest confidence from which the claims reach the target, if there is one.

    The best of many thresholds flatters itself, so the precision must hold one standard error
    below what was measured.
    """
    order = np.argsort(-claims.confidence, kind="stable")
    claims = claims.take(order)
    holds = np.ones(len(order), bool)
    for own in weights[:, order]:
        trials = _trials(claims, own)
        precision = _running_mean(claims.correct, own * claims.evidence)
        holds &= _running_mean(claims.correct, own) >= target
        holds &= (_assured(precision, trials) >= target) & (trials >= _FEWEST_ACCEPTED)
    return _lowest(claims.confidence, holds)


def has_enough(claims: Claims, n_classes: int) -> np.ndarray:
    """Return, for each class, whether it has the claims to be given a threshold of its own."""
    return np.bincount(claims.classes, claims.evidence, n_classes) >= _FEWEST_ACCEPTED


def class_thresholds(
    claims: Claims, weights: np.ndarray, n_classes: int, target: float
) -> np.ndarray:
    """Return each class's lowest confidence that reaches the target; infinity if none does.

    A class has too few rows to be judged by counting alone. So its chance of being right is a
    logistic curve in the confidence, which starts from the curve of all classes.
    """
    perfect = np.array([_CENTRE, 1.0])
    pooled = [_curve(_weighted(claims, own), perfect, _POOLED_PRIOR)[0] for own in weights]
    order = np.lexsort((-claims.confidence, claims.classes))
    places_by_class = np.split(order, np.cumsum(claims.counts(n_classes))[:-1])
    thresholds = np.full(n_classes, np.inf)
    for label in np.flatnonzero(has_enough(claims, n_classes)):
        places = places_by_class[label]
        own = claims.take(places)
        holds = np.cumsum(own.evidence) >= _FEWEST_ACCEPTED / 2
        for population, curve in zip(weights[:, places], pooled, strict=True):
            if population.any():
                holds &= _holds_for_class(own, population, curve, target)
        found = _lowest(own.confidence, holds)
        thresholds[label] = np.inf if found is None else found
    return thresholds


def _holds_for_class(
    claims: Claims, weights: np.ndarray, pooled: np.ndarray, target: float
) -> np.ndarray:
    """Return whether the target holds down to each of one class's claims, the surest first."""
    trials, shares = _trials(claims, weights), weights * claims.evidence
    curve, covariance = _curve(_weighted(claims, weights), pooled, _CLASS_PRIOR)
    inputs = _inputs(claims)
    chance = expit(inputs @ curve)
    expected = _running_mean(chance, shares)
    slopes = np.column_stack([_running_mean(x * chance * (1 - chance), shares) for x in inputs.T])
    # The curve is uncertain, and so is the mix of confidences that will come.
    variance = ((slopes @ covariance) * slopes).sum(axis=1)
    variance += (_running_mean(chance**2, shares) - expected**2).clip(min=0) / trials
    by_curve = expected - _MARGIN * np.sqrt(variance)
    # Wrong labels make errors that no confidence escapes, which the curve cannot show.
    hits = trials * _running_mean(claims.correct, shares) + _CURVE_ROWS * expected
    by_counting = _assured(hits / (trials + _CURVE_ROWS), trials + _CURVE_ROWS)
    measured = _running_mean(claims.correct, weights)
    return np.minimum.reduce([by_curve, by_counting, measured]) >= target


def _running_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted mean of the values up to each one; 0 before any has weight."""
    return np.cumsum(weights * values) / np.maximum(np.cumsum(weights), _TINY)


def _trials(claims: Claims, weights: np.ndarray) -> np.ndarray:
    """Return how many independent trials the claims up to each one are worth (Kish's count)."""
    total = np.cumsum(claims.evidence * weights)
    squares = np.cumsum(claims.evidence * weights**2)
    return np.maximum(total * (total / np.maximum(squares, _TINY)), 1e-6)


def _weighted(claims: Claims, weights: np.ndarray) -> Claims:
    """Return the claims with evidence that follows the weights, and adds up to their trials."""
    shares = claims.evidence * weights
    return claims._replace(evidence=shares * shares.sum() / max(shares @ weights, _TINY))


def _assured(precision: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Return the lower end of Wilson's interval of one standard error."""
    spread = np.sqrt((precision * (1 - precision)).clip(min=0) / count + 1 / (4 * count**2))
    return (precision + 1 / (2 * count) - spread) / (1 + 1 / count)


def _lowest(confidence: np.ndarray, holds: np.ndarray) -> float | None:
    """Return the last of falling confidences at which the target holds. Ties are not parted."""
    ends_a_tie = np.append(confidence[1:] < confidence[:-1], True)
    reached = np.flatnonzero(holds & ends_a_tie)
    return float(confidence[reached[-1]]) if len(reached) else None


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
