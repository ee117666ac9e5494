"""One small logistic regression for each label, with all of them pulled toward a shared one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit

_SHARED_RIDGE, _OWN_RIDGE, _INTERCEPT_RIDGE = 5.0, 100.0, 3.0
_LEAST_SPREAD = 0.1  # of an input: one that barely moves is not blown up
_STEPS, _LEAST_GAIN = 12, 5e-4


def binary_loss(scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[float, Any]:
    """The log loss of (labels, rows) logits, summed over both, and its gradient in them."""
    small = np.exp(-np.abs(scores).clip(max=40))  # the cap avoids slow denormal numbers
    losses = np.log1p(small) + ((scores > 0) != y.T) * np.abs(scores)
    slopes = np.where(scores > 0, 1, small) / (1 + small) - y.T
    return float(losses.sum(axis=0, dtype=np.float64) @ weights), slopes * weights


def fit_pooled(
    inputs: list[np.ndarray],
    y: np.ndarray,
    weights: np.ndarray,
    prior: np.ndarray,
    intercepts: np.ndarray | None = None,
    out_of_time: Callable[[], bool] = lambda: False,
) -> tuple[np.ndarray, np.ndarray]:
    """(inputs, labels) coefficients and (labels,) intercepts, from inputs of (labels, rows) each.

    A coefficient is its `prior`, plus a change that all labels share, plus the label's own. So
    a rare label borrows from the others. Without prior `intercepts`, the labels' shares give them.
    """
    labels, weights = y.shape[1], weights.astype(np.float32)
    design = np.ones((labels, len(inputs) + 1, len(y)), np.float32)
    centre = np.array([np.broadcast_to(one.mean(axis=-1), labels) for one in inputs]).T
    for place, one in enumerate(inputs):
        design[:, place] = one - centre[:, place, None]
    variance = np.einsum("ljn,ljn->j", design, design) / (labels * len(y))
    shared_ridge, own_ridge = np.outer([_SHARED_RIDGE, _OWN_RIDGE], variance.clip(_LEAST_SPREAD**2))
    shared_ridge[-1], own_ridge[-1] = _INTERCEPT_RIDGE / 10, _INTERCEPT_RIDGE
    positives = np.einsum("i,ij->j", weights, y) + 0.5
    odds = np.log(positives / (weights.sum() + 1 - positives))
    middle = odds if intercepts is None else intercepts + centre @ prior
    start = np.column_stack([np.tile(prior, (labels, 1)), middle])

    def cost(shared: np.ndarray, own: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        logits = ((start + shared + own).astype(np.float32)[:, None] @ design)[:, 0]
        loss, slopes = binary_loss(logits, y, weights)
        return loss + (shared_ridge @ shared**2 + np.sum(own_ridge * own**2)) / 2, slopes, logits

    shared, own = np.zeros(design.shape[1]), np.zeros(design.shape[:2])
    value, slopes, logits = cost(shared, own)
    for _ in range(_STEPS):
        chances = expit(logits.clip(-30, 30))
        bends = chances * (1 - chances) * weights
        hessians = np.array([(x * b) @ x.T for x, b in zip(design, bends, strict=True)], float)
        gradients = (design @ slopes[:, :, None])[:, :, 0]
        # Newton's step: eliminating each label's own change leaves one system for the shared.
        inverses = np.linalg.inv(hessians + np.diag(own_ridge))
        to_own = (inverses @ (gradients + own_ridge * own)[:, :, None])[:, :, 0]
        pull = gradients.sum(axis=0) - np.einsum("lij,lj->i", hessians, to_own)
        reduced = np.diag(shared_ridge) + (hessians - hessians @ inverses @ hessians).sum(axis=0)
        to_shared = np.linalg.solve(reduced, pull + shared_ridge * shared)
        to_own -= inverses @ hessians @ to_shared
        before = value
        for step in 0.5 ** np.arange(12):
            if (tried := cost(shared - step * to_shared, own - step * to_own))[0] < before:
                shared, own = shared - step * to_shared, own - step * to_own
                value, slopes, logits = tried
                break
        if before - value < _LEAST_GAIN * value or out_of_time():
            break
    found = start + shared + own
    return found[:, :-1].T.copy(), found[:, -1] - (found[:, :-1] * centre).sum(axis=1)
