"""From held-out scores to probabilities that mean what they say, and to decisions on them."""

import math

import numpy as np
from scipy.optimize import minimize_scalar

from textprior.validation.metrics import macro_f1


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


def with_no_zeros(class_shares: np.ndarray) -> np.ndarray:
    """Return the shares, with a class that has no row taken for half the rarest that has one."""
    if class_shares.all() or not class_shares.any():
        return class_shares
    raised = np.maximum(class_shares, class_shares[class_shares > 0].min() / 2)
    return raised * (class_shares.sum() / raised.sum())


def fit_class_boost(
    probabilities: np.ndarray, y: np.ndarray, weights: np.ndarray, class_shares: np.ndarray
) -> np.ndarray:
    """Factors share^−τ on the probabilities, whose largest product has the best macro-F1."""
    shares = np.maximum(with_no_zeros(class_shares), 1e-6)
    boosts = [shares**-power for power in np.linspace(0, 1, 11)]
    scores = [macro_f1((probabilities * boost).argmax(axis=1), y, weights) for boost in boosts]
    return boosts[int(np.argmax(scores))]
