"""Both directions of an LSTM over unpadded rows, with shared weights or each row's own."""

import os
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from textprior.neural.bilstm import kernels

_WORK_A_THREAD = 20_000_000  # multiplications that repay waking one


def recur(projected: Tensor, places: Tensor, pointers: np.ndarray, weights: Tensor) -> Tensor:
    """Return each token's forward and backward state, (tokens, 2·H). `kernels` gives the shapes."""
    on_cpu = projected.device.type == "cpu"
    hidden = (_Compiled.apply if on_cpu else recur_padded)(projected, places, pointers, weights)
    return hidden.flatten(1)


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, projected: Tensor, places: Tensor, pointers: np.ndarray, weights: Tensor
    ) -> Tensor:
        projected, weights = projected.contiguous(), weights.contiguous()
        size = weights.shape[2]
        gates, cells, hidden = (
            projected.new_empty(len(places), 2, width) for width in (4 * size, size, size)
        )
        _share_out(kernels.forward, pointers, weights, projected, places, gates, cells, hidden)
        ctx.save_for_backward(places, weights, gates, cells, hidden)
        ctx.pointers, ctx.inputs = pointers, len(projected)
        return hidden

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_hidden: Tensor) -> tuple[Tensor, None, None, Tensor]:
        places, weights, gates, cells, hidden = ctx.saved_tensors
        d_hidden = d_hidden.contiguous()
        _share_out(kernels.backward, ctx.pointers, weights, gates, cells, hidden, d_hidden)
        torch.autograd.graph.increment_version(gates)  # overwritten: refuse a second backward
        d_gates, before = gates, cells
        d_projected = d_gates.new_zeros(ctx.inputs, *d_gates.shape[1:])
        d_projected.index_add_(0, places, d_gates)
        # One product for all the steps that shared a weight, instead of one a step.
        d_weights = torch.empty_like(weights)
        stretches = pairwise(ctx.pointers.tolist()) if len(weights) > 1 else [(0, len(places))]
        for out, (start, end) in zip(d_weights, stretches, strict=True):
            torch.bmm(
                before[start:end].permute(1, 2, 0), d_gates[start:end].transpose(0, 1), out=out
            )
        return d_projected, None, None, d_weights


def _share_out(
    kernel: Callable[..., None], pointers: np.ndarray, weights: Tensor, *arrays: Tensor
) -> None:
    """Run every row and direction, longest first, on as many threads as torch uses."""
    order = np.argsort(-np.diff(pointers), kind="stable")
    block = kernels.BLOCK if len(weights) == 1 else 1
    jobs = np.array([(way, n, n + block) for n in range(0, len(order), block) for way in (0, 1)])
    arguments = [order, pointers, *(array.detach().numpy() for array in (weights, *arrays))]
    threads = min(torch.get_num_threads(), pointers[-1] * weights[0].numel() // _WORK_A_THREAD)
    if threads <= 1:
        return kernel(jobs, *arguments)
    waiting = iter(list(jobs[:, None]))

    def work() -> None:
        for job in waiting:
            kernel(job, *arguments)

    others = [_helpers(os.getpid()).submit(work) for _ in range(threads - 1)]
    work()
    for other in others:
        if not other.cancel():
            other.result()


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """Lasting threads, which start work sooner than new ones. A forked process gets its own."""
    return ThreadPoolExecutor(thread_name_prefix="textprior-lstm")


def recur_padded(
    projected: Tensor, places: Tensor, pointers: np.ndarray, weights: Tensor
) -> Tensor:
    """(tokens, 2, H) by torch's own operations, for any device."""
    lengths = np.diff(pointers)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    forward_steps = np.arange(len(rows)) - pointers[rows]
    inputs = projected.index_select(0, places)
    states = []
    for way, steps in enumerate([forward_steps, lengths[rows] - 1 - forward_steps]):
        slots = torch.as_tensor(steps * len(lengths) + rows, device=inputs.device)
        shape = (max(1, lengths.max()), len(lengths))
        padded = inputs.new_zeros(shape[0] * shape[1], inputs.shape[2])
        padded = padded.index_copy(0, slots, inputs[:, way]).unflatten(0, shape)
        run = _fused if len(weights) == 1 else _stepwise
        states.append(run(padded, weights[:, way]).flatten(0, 1).index_select(0, slots))
    return torch.stack(states, dim=1)


def _fused(inputs: Tensor, weights: Tensor) -> Tensor:
    """Run the device's fused LSTM. Inputs arrive projected, so their weights are the identity."""
    start = inputs.new_zeros(1, inputs.shape[1], weights.shape[1])
    matrices = [torch.eye(inputs.shape[2], device=inputs.device), weights[0].T.contiguous()]
    training = torch.is_grad_enabled()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous")
        return torch.lstm(inputs, (start, start), matrices, False, 1, 0.0, training, False, False)[
            0
        ]


def _stepwise(inputs: Tensor, weights: Tensor) -> Tensor:
    h = c = inputs.new_zeros(inputs.shape[1], 1, weights.shape[1])
    states = []
    for step in inputs[:, :, None].unbind():
        i, f, g, o = torch.baddbmm(step, h, weights).chunk(4, dim=2)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
        states.append(h[:, 0])
    return torch.stack(states)
