"""Operations on the tokens of a batch laid end to end, without padding."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable


def project(inputs: Tensor, weights: Tensor, pointers: np.ndarray) -> Tensor:
    """inputs (n, a) times weights (1 or rows, a, b); row i has inputs pointers[i : i + 2]."""
    if len(weights) == 1:
        return inputs @ weights.squeeze(0)
    return _RowProducts.apply(inputs, weights, [slice(*ends) for ends in pairwise(pointers)])


class _RowProducts(torch.autograd.Function):
    """Written in place, because autograd would copy every row's result and gradient again."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weights: Tensor, stretches: list[slice]) -> Tensor:
        ctx.save_for_backward(inputs, weights)
        ctx.stretches = stretches
        out = inputs.new_empty(len(inputs), weights.shape[2])
        for own, weight in zip(stretches, weights, strict=True):
            torch.mm(inputs[own], weight, out=out[own])
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor, None]:
        inputs, weights = ctx.saved_tensors
        d_inputs, d_weights = torch.empty_like(inputs), torch.empty_like(weights)
        for own, weight, d_weight in zip(ctx.stretches, weights, d_weights, strict=True):
            torch.mm(d_out[own], weight.T, out=d_inputs[own])
            torch.mm(inputs[own].T, d_out[own], out=d_weight)
        return d_inputs, d_weights, None


def row_dots(states: Tensor, vectors: Tensor, rows: Tensor) -> Tensor:
    """Return each state, (tokens, d), times its row's vector, (1 or rows, d)."""
    if len(vectors) == 1:
        return states @ vectors.squeeze(0)
    return (states * vectors.index_select(0, rows)).sum(dim=1)


def row_softmax(energies: Tensor, rows: Tensor, count: int) -> Tensor:
    """Return the softmax within each of `count` rows, (tokens,)."""
    zeros = energies.new_zeros(count)
    peaks = zeros.scatter_reduce(0, rows, energies.detach(), "amax", include_self=False)
    raised = (energies - peaks.index_select(0, rows)).exp()
    return raised / zeros.index_add(0, rows, raised).index_select(0, rows)


def row_sums(states: Tensor, shares: Tensor, rows: Tensor, count: int) -> Tensor:
    """Return Σ share·state over each row's tokens, (count, d); zero for a row that has none."""
    return states.new_zeros(count, states.shape[1]).index_add(0, rows, states * shares[:, None])
