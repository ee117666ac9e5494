"""The shared head: a convex blend of the signals."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from textprior.models.auto.descent import Arrays, descend
from textprior.models.auto.evidence import Evidence
from textprior.runtime.budget import Budget

_BLEND_RIDGE = 5.0
_LEAST_SPREAD = 0.1  # of a signal, in logits: one that barely moves is not blown up
_STEPS = 40


@dataclass(frozen=True)
class Head:
    """values = Σ_j scores_j @ mix_j + extras @ extra + bias

    mix: (signals, axes, axes), or one number a signal when classes are many.
    """

    mix: np.ndarray
    extra: np.ndarray
    bias: np.ndarray

    def apply(self, signal: int, values: Any) -> Any:
        """(rows, axes) → (rows, axes). It is linear, so it serves for weights as for scores."""
        return values * self.mix[signal] if self.mix.ndim == 1 else values @ self.mix[signal]

    def parts(self, evidence: Evidence) -> np.ndarray:
        """(axes, sources, rows): what each text column and field adds to the bias."""
        parts = np.zeros((len(self.bias), len(evidence.sources), len(evidence)), np.float32)
        for signal, source in enumerate(evidence.score_sources):
            parts[:, source] += self.apply(signal, evidence.scores[:, signal].T).T
        for feature, source in enumerate(evidence.extra_sources):
            parts[:, source] += np.outer(self.extra[feature], evidence.extras[feature])
        return parts


def fit_head(evidence: Evidence, *, ordered: bool, cross_ridge: float, budget: Budget) -> Head:
    """Each signal gets one lightly penalised weight, or with `ordered` one for each axis.

    With few classes, every input also reaches every axis under the heavy `cross_ridge`. Inputs are
    standardized for the penalties, and the parameters whitened, since the signals are so alike.
    """
    few = evidence.axes.matrix is not None
    n_axes, n_signals, n_rows = evidence.scores.shape
    inputs = np.vstack([evidence.scores.reshape(-1, n_rows), evidence.extras])
    centre = inputs.mean(axis=1) * few
    inputs -= centre[:, None]
    scores = inputs[: n_axes * n_signals].reshape(evidence.scores.shape)
    variance = np.einsum("in,in->i", inputs, inputs) / n_rows
    own = _tie(variance[: n_axes * n_signals].reshape(n_axes, -1), ordered, np.mean)
    blend_spread = np.sqrt(own).clip(min=_LEAST_SPREAD)
    cross_spread = np.sqrt(variance).clip(min=_LEAST_SPREAD)

    curvature = 0.8 / (n_axes + 1)
    gram = _tie(scores @ scores.transpose(0, 2, 1), ordered, np.sum) * curvature
    blend_penalty = _BLEND_RIDGE * blend_spread**2
    blend_steps = _inverse_root(gram + blend_penalty[:, :, None] * np.eye(n_signals))
    crossing = inputs if few else inputs[:0]
    cross_penalty = cross_ridge * cross_spread[: len(crossing)] ** 2
    cross_steps = _inverse_root(crossing @ crossing.T * curvature + np.diag(cross_penalty))
    # With many classes, most have too few rows here for a free intercept.
    bias_ridge = 0.1 if few else 5.0
    bias_step = 1 / (n_rows * curvature + bias_ridge) ** 0.5
    trust = evidence.trust.astype(np.float32)

    def natural(whitened: Arrays) -> Arrays:
        shift = (blend_steps @ whitened[0][:, :, None])[:, :, 0]
        return shift, whitened[1] @ cross_steps, whitened[2] * bias_step

    def cost(whitened: Arrays) -> tuple[float, Arrays]:
        shift, cross, bias = natural(whitened)
        values = ((trust + shift)[:, None] @ scores)[:, 0] + bias[:, None]
        if few:
            values += cross @ crossing
        loss, slopes = evidence.loss(values)
        pulls = blend_penalty * shift, cross_penalty * cross, bias_ridge * bias
        loss += float(np.vdot(pulls[0], shift) + np.vdot(pulls[1], cross) + pulls[2] @ bias) / 2
        to_shift = _tie((scores @ slopes[:, :, None])[:, :, 0], ordered, np.sum) + pulls[0]
        return loss, (
            (blend_steps @ to_shift[:, :, None])[:, :, 0],
            (slopes @ crossing.T + pulls[1]) @ cross_steps,
            (slopes.sum(axis=1) + pulls[2]) * bias_step,
        )

    start = np.zeros(own.shape), np.zeros((n_axes, len(crossing))), np.zeros(n_axes)
    shift, cross, bias = natural(descend(cost, start, _STEPS, budget))
    if not few:
        return Head((trust + shift)[0], np.zeros((0, n_axes), np.float32), bias)
    diagonal = np.arange(n_axes)[:, None]
    cross[diagonal, diagonal * n_signals + np.arange(n_signals)] += trust + shift
    mix, extra = np.split(cross.T, [n_axes * n_signals])
    mix = mix.reshape(n_axes, n_signals, n_axes).transpose(1, 0, 2)
    return Head(np.ascontiguousarray(mix), extra, bias - cross @ centre)


def _tie(per_axis: np.ndarray, ordered: bool, combine: Any) -> np.ndarray:
    return per_axis if ordered else combine(per_axis, axis=0, keepdims=True)


def _inverse_root(matrices: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrices.astype(np.float64))
    scaled = vectors / np.sqrt(values.clip(min=1e-3))[..., None, :]
    return (scaled @ np.swapaxes(vectors, -1, -2)).astype(np.float32)
