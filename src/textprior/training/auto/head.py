"""The shared head: a convex blend of the terms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from textprior.runtime.budget import Budget
from textprior.training.auto.descent import Arrays, descend
from textprior.training.auto.stacker_inputs import StackerInputs
from textprior.validation.pooled_logistic import fit_pooled

_BLEND_RIDGE = 5.0
_FIELD_RIDGE = 4.0
_SCARCE_RIDGE = 50.0  # a few rows a class cannot say much against the prior weights
_LEAST_SPREAD = 0.1  # of a term, in logits: one that barely moves is not blown up
_STEPS = 40


@dataclass(frozen=True)
class Head:
    """values = Σ_j scores_j @ mix_j + extras @ extra + bias

    mix: for each term, a (contrasts, contrasts) matrix, a factor for each contrast, or one number.
    """

    mix: np.ndarray
    extra: np.ndarray
    bias: np.ndarray

    def apply(self, term: int, values: Any) -> Any:
        """Of (rows, contrasts). It is linear, so it serves for weights as for scores."""
        return values * self.mix[term] if self.mix.ndim < 3 else values @ self.mix[term]

    def parts(self, inputs: StackerInputs) -> np.ndarray:
        """(contrasts, sources, rows): what each text column and field adds to the bias."""
        parts = np.zeros((len(self.bias), len(inputs.sources), len(inputs)), np.float32)
        for term, source in enumerate(inputs.score_sources):
            parts[:, source] += self.apply(term, inputs.scores[:, term].T).T
        for feature, source in enumerate(inputs.extra_sources):
            parts[:, source] += np.outer(self.extra[feature], inputs.extras[feature])
        return parts


def fit_head(inputs: StackerInputs, *, ordered: bool, cross_ridge: float, budget: Budget) -> Head:
    """Each term gets one lightly penalised weight, or with `ordered` one for each contrast.

    With few classes, every input also reaches every contrast under the heavy `cross_ridge`.
    Inputs are standardized for the penalties, and the parameters whitened: the terms are so alike.
    """
    few = inputs.contrasts.matrix is not None
    n_contrasts, n_terms, n_rows = inputs.scores.shape
    design = np.vstack([inputs.scores.reshape(-1, n_rows), inputs.extras])
    centre = design.mean(axis=1) * (few and not inputs.scarce)
    design -= centre[:, None]
    scores = design[: n_contrasts * n_terms].reshape(inputs.scores.shape)
    variance = np.einsum("in,in->i", design, design) / n_rows
    own = _tie(variance[: n_contrasts * n_terms].reshape(n_contrasts, -1), ordered, np.mean)
    blend_spread = np.sqrt(own).clip(min=_LEAST_SPREAD)
    cross_spread = np.sqrt(variance).clip(min=_LEAST_SPREAD)

    curvature = 0.8 / (n_contrasts + 1)
    gram = _tie(scores @ scores.transpose(0, 2, 1), ordered, np.sum) * curvature
    # The metadata's terms share one allowance: each with its own, dozens would fit the noise.
    of_field = inputs.is_field[inputs.score_sources]
    ridge = np.where(of_field, _FIELD_RIDGE * of_field.sum(), 0).astype(np.float32)
    ridge = ridge.clip(min=_SCARCE_RIDGE if inputs.scarce else _BLEND_RIDGE)
    blend_penalty = ridge * blend_spread**2
    blend_steps = _inverse_root(gram + blend_penalty[:, :, None] * np.eye(n_terms))
    crossing = design if few else design[:0]
    cross_penalty = cross_ridge * cross_spread[: len(crossing)] ** 2
    cross_steps = _inverse_root(crossing @ crossing.T * curvature + np.diag(cross_penalty))
    # With many classes, most have too few rows here for a free intercept.
    bias_ridge = 0.1 if few and not inputs.scarce else 5.0 if few else inputs.bias_ridge
    bias_step = 1 / (n_rows * curvature + bias_ridge) ** 0.5
    prior_weight = inputs.prior_weights.astype(np.float32)

    def natural(whitened: Arrays) -> Arrays:
        shift = (blend_steps @ whitened[0][:, :, None])[:, :, 0]
        return shift, whitened[1] @ cross_steps, whitened[2] * bias_step

    def cost(whitened: Arrays) -> tuple[float, Arrays]:
        shift, cross, bias = natural(whitened)
        values = ((prior_weight + shift)[:, None] @ scores)[:, 0] + bias[:, None]
        if few:
            values += cross @ crossing
        loss, slopes = inputs.loss(values)
        pulls = blend_penalty * shift, cross_penalty * cross, bias_ridge * bias
        loss += float(np.vdot(pulls[0], shift) + np.vdot(pulls[1], cross) + pulls[2] @ bias) / 2
        to_shift = _tie((scores @ slopes[:, :, None])[:, :, 0], ordered, np.sum) + pulls[0]
        return loss, (
            (blend_steps @ to_shift[:, :, None])[:, :, 0],
            (slopes @ crossing.T + pulls[1]) @ cross_steps,
            (slopes.sum(axis=1) + pulls[2]) * bias_step,
        )

    start = np.zeros(own.shape), np.zeros((n_contrasts, len(crossing))), np.zeros(n_contrasts)
    if few:  # should time run out at once, a class of one row must not start level with the rest
        totals = inputs.objective.class_totals(inputs.y, inputs.weights)
        start[2][:] = inputs.contrasts.project(np.log(totals + 0.5)) / bias_step
    shift, cross, bias = natural(descend(cost, start, _STEPS, budget))
    if not few:
        return Head((prior_weight + shift)[0], np.zeros((0, n_contrasts), np.float32), bias)
    diagonal = np.arange(n_contrasts)[:, None]
    cross[diagonal, diagonal * n_terms + np.arange(n_terms)] += prior_weight + shift
    mix, extra = np.split(cross.T, [n_contrasts * n_terms])
    mix = mix.reshape(n_contrasts, n_terms, n_contrasts).transpose(1, 0, 2)
    return Head(np.ascontiguousarray(mix), extra, bias - cross @ centre)


def fit_multilabel_head(inputs: StackerInputs, budget: Budget) -> Head:
    """Each term gets a weight that all labels share, from which each may depart."""
    terms = inputs.scores.shape[1]
    columns = [*inputs.scores.transpose(1, 0, 2), *inputs.extras]
    prior = np.append(inputs.prior_weights, np.zeros(len(inputs.extras)))
    found = fit_pooled(columns, inputs.y, inputs.weights, prior, None, lambda: budget.expired)
    mix, bias = (part.astype(np.float32) for part in found)
    return Head(mix[:terms], mix[terms:], bias)


def _tie(per_contrast: np.ndarray, ordered: bool, combine: Any) -> np.ndarray:
    return per_contrast if ordered else combine(per_contrast, axis=0, keepdims=True)


def _inverse_root(matrices: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrices.astype(np.float64))
    scaled = vectors / np.sqrt(values.clip(min=1e-3))[..., None, :]
    return (scaled @ np.swapaxes(vectors, -1, -2)).astype(np.float32)
