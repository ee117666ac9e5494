"""From held-out scores to probabilities that mean what they say, and to decisions on them."""

import math

import numpy as np
from scipy.optimize import minimize_scalar

from textprior.validation.metrics import macro_f1

FEWEST_ACCEPTED = 10


def fit_temperature(scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """The T > 0 for which softmax(scores / T) has the least log loss.

    Few rows may all be right by luck. So log T has a standard normal prior, and as in Platt's
    scaling one more row is imagined, whose label is the best of the wrong classes.
    """
    usable = (y >= 0) & (weights > 0)
    if not usable.any():
        return 1.0
    scores, y, weights = scores[usable], y[usable], weights[usable] / weights[usable].mean()
    # A class that a fold never saw has a hopeless score, which must not flatten all the others.
    floor = np.log(1e-6)
    own = np.arange(len(y)), y
    rival = own[0], np.where(y[:, None] == np.arange(scores.shape[1]), -np.inf, scores).argmax(1)

    scores = scores - scores.max(axis=1, keepdims=True)

    def cost(log_temperature: float) -> float:
        factor = math.exp(-log_temperature)
        powers = np.maximum(scores * factor, -40)  # denormal numbers would be slow
        totals = np.log(np.exp(powers, out=powers).sum(axis=1, dtype=float))
        right, wrong = (np.logaddexp(scores[at] * factor - totals, floor) for at in (own, rival))
        return log_temperature**2 / 2 - float(weights @ right + wrong.mean())

    grid = np.linspace(-4, 4, 9)
    start = grid[np.argmin([cost(point) for point in grid])]
    found = minimize_scalar(cost, bounds=(start - 1, start + 1), options={"xatol": 1e-2})
    return float(np.exp(found.x))


def fit_class_boost(
    probabilities: np.ndarray, y: np.ndarray, weights: np.ndarray, class_shares: np.ndarray
) -> np.ndarray:
    """Factors share^−τ on the probabilities, whose largest product has the best macro-F1."""
    boosts = [np.maximum(class_shares, 1e-6) ** -power for power in np.linspace(0, 1, 11)]
    scores = [macro_f1((probabilities * boost).argmax(axis=1), y, weights) for boost in boosts]
    return boosts[int(np.argmax(scores))]


def precision_threshold(
    confidence: np.ndarray, correct: np.ndarray, target: float, evidence: np.ndarray | None = None
) -> float | None:
    """The lowest confidence from which rows are right `target` of the time, if there is one.

    The best of many thresholds flatters itself, so the precision must hold one standard error
    below what was measured. In that, a row counts for its `evidence`.
    """
    order = np.argsort(-confidence, kind="stable")
    confidence, correct = confidence[order], correct[order]
    evidence = np.ones(len(order)) if evidence is None else evidence[order]
    count = np.cumsum(evidence)
    least = assured(np.cumsum(evidence * correct) / count, count)
    return lowest(confidence, correct, (least >= target) & (count >= FEWEST_ACCEPTED), target)


def assured(precision: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The lower end of Wilson's interval of one standard error."""
    spread = np.sqrt((precision * (1 - precision)).clip(min=0) / count + 1 / (4 * count**2))
    return (precision + 1 / (2 * count) - spread) / (1 + 1 / count)


def lowest(
    confidence: np.ndarray, correct: np.ndarray, allowed: np.ndarray, target: float
) -> float | None:
    """Of rows sorted surest first, the last allowed confidence whose rows reach the target."""
    ends_a_tie = np.append(confidence[1:] < confidence[:-1], True)
    precision = np.cumsum(correct) / np.arange(1, len(correct) + 1)
    reached = np.flatnonzero(allowed & ends_a_tie & (precision >= target))
    return float(confidence[reached[-1]]) if len(reached) else None
