"""Basis customization of the head: each row mixes a few sets of weights, by its categories."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from textprior.runtime.budget import Budget
from textprior.training.auto.descent import Arrays, descend
from textprior.training.auto.head import Head
from textprior.training.auto.stacker_inputs import StackerInputs

_BASES = 3
_BASIS_RIDGE, _KEY_RIDGE = 20.0, 3.0
_STEPS = 50


@dataclass(frozen=True)
class Bases:
    """values = Σ_b γ_b · (Σ_s scale_bs ⊙ part_s + bias_b), with γ = softmax(Σ_fields c·keys).

    A category's vector c is what it adds to the scores and how many rows it had; a blank or unseen
    one is zero. It has no free part: set against an out-of-fold offset, a category's identity
    would show the labels of the fold that was left out, the row's own among them.

    scale: (contrasts, bases, sources). bias: (contrasts, bases).
    part_keys: (bases, contrasts, sources). extra_keys: (bases, extras).
    """

    scale: np.ndarray
    bias: np.ndarray
    part_keys: np.ndarray
    extra_keys: np.ndarray

    @classmethod
    def single(cls, head: Head, inputs: StackerInputs) -> Self:
        """One basis, which is the shared head."""
        shape = (len(head.bias), len(inputs.sources))
        return cls(
            np.ones((shape[0], 1, shape[1]), np.float32),
            head.bias[:, None],
            np.zeros((1, *shape), np.float32),
            np.zeros((1, len(inputs.extras)), np.float32),
        )

    def scores(self, head: Head, inputs: StackerInputs) -> np.ndarray:
        """(rows, classes)"""
        parts = head.parts(inputs)
        affinity = np.tensordot(self.part_keys, parts, 2) + self.extra_keys @ inputs.extras
        gamma = softmax(affinity, axis=0)
        under_each = self.scale @ parts + self.bias[:, :, None]
        return inputs.contrasts.restore((under_each * gamma).sum(axis=1).T)


def fit_bases(
    head: Head, inputs: StackerInputs, *, ordered: bool, seed: int, budget: Budget
) -> Bases:
    """Start from the shared head, and let each basis depart from it under a ridge."""
    parts = head.parts(inputs)
    n_contrasts, n_sources, n_rows = parts.shape
    shared = parts.sum(axis=1) + head.bias[:, None]
    design = np.concatenate([parts, np.ones((n_contrasts, 1, n_rows), np.float32)], axis=1)
    # Only metadata may choose the mixture: the model stays linear in the text.
    is_field = inputs.is_field
    gated = np.concatenate([np.tile(is_field, n_contrasts), is_field[inputs.extra_sources]])
    query = np.vstack([parts.reshape(-1, n_rows), inputs.extras])[gated]
    spread = np.sqrt(np.mean(query**2, axis=1)).clip(min=0.3)
    query /= spread[:, None]
    # Rough curvatures, which put the parameters on one scale for L-BFGS.
    basis_step = 1 / (0.1 * n_rows / n_contrasts + _BASIS_RIDGE) ** 0.5
    key_step = 1 / (0.002 * n_rows + _KEY_RIDGE) ** 0.5

    def tie(change: np.ndarray) -> np.ndarray:
        """Without an order, no contrast is special, so a source's scale is the same on all."""
        if not ordered:
            change[:, :, :-1] = change[:, :, :-1].mean(axis=0)
        return change

    # A tied scale stands once for each contrast, and is penalised once.
    ridge = np.full(n_sources + 1, _BASIS_RIDGE / (1 if ordered else n_contrasts), np.float32)
    ridge[-1] = _BASIS_RIDGE

    def natural(scaled: Arrays) -> Arrays:
        return tie(scaled[0] * basis_step), scaled[1] * key_step

    def cost(scaled: Arrays) -> tuple[float, Arrays]:
        change, keys = natural(scaled)
        gamma = softmax(keys @ query, axis=0)
        departures = change @ design
        loss, slopes = inputs.loss(shared + np.einsum("abn,bn->an", departures, gamma))
        to_gamma = np.einsum("abn,an->bn", departures, slopes)
        to_affinity = gamma * (to_gamma - (gamma * to_gamma).sum(axis=0))
        to_change = (slopes[:, None] * gamma) @ design.transpose(0, 2, 1)
        penalty = np.sum(ridge * change**2) + _KEY_RIDGE * np.sum(keys**2)
        return loss + float(penalty) / 2, (
            tie(to_change + ridge * change) * basis_step,
            (to_affinity @ query.T + _KEY_RIDGE * keys) * key_step,
        )

    random = np.random.default_rng(seed)
    start = (
        np.zeros((n_contrasts, _BASES, n_sources + 1)),
        random.normal(size=(_BASES, len(query))) / np.sqrt(len(query)) / key_step,
    )
    change, keys = natural(descend(cost, start, _STEPS, budget))
    all_keys = np.zeros((_BASES, len(gated)), np.float32)
    all_keys[:, gated] = keys / spread
    part_keys, extra_keys = np.split(all_keys, [n_contrasts * n_sources], axis=1)
    return Bases(
        1 + change[:, :, :-1],
        head.bias[:, None] + change[:, :, -1],
        part_keys.reshape(_BASES, n_contrasts, n_sources),
        extra_keys,
    )
