"""Adam and Adadelta with gradient clipping, touching only the table rows that a batch used.

torch's Adadelta and clipping refuse sparse gradients, and a dense step over a table of words or
of per-category weights costs more than all the rest of a batch.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from textprior.neural.weights import BasisMixed, Mixer

_BETAS, _ADAM_EPSILON = (0.9, 0.999), 1e-8
_RHO, _ADADELTA_EPSILON = 0.9, 1e-6
_RECENCY = 5  # step t weighs about t to this power in the average of the weights
_FEWEST_ROWS_TO_LAST = 30  # one row has too little say in such a category's vector to matter
_PULL_AN_EPOCH, _MOST_PULL_A_STEP = 2.0, 0.02
_EPSILON = 1e-16


class Optimizer:
    """rule "adadelta" equals the dense one: a row's missed decay is made up at its next use.

    rule "adam" treats each row of a table as a parameter of its own, which steps when it is used.
    rates: the learning rate of each parameter, by name.
    averaging: whether to keep a running average of all but the tables, for `averaged`.
    """

    def __init__(
        self,
        network: nn.Module,
        rule: str,
        rates: Mapping[str, float],
        max_norm: float,
        averaging: bool = False,
    ) -> None:
        self.rule, self.rates, self.max_norm = rule, rates, max_norm
        self.values = {name: v for name, v in network.named_parameters() if v.requires_grad}
        self.steps = 0
        # Two running means, and for each row: its steps so far (Adam) or its last (Adadelta).
        self.slots = {
            name: [torch.zeros_like(v), torch.zeros_like(v), v.new_zeros(v.shape[:1])]
            for name, v in self.values.items()
        }
        tables = {m.weight for m in network.modules() if isinstance(m, nn.Embedding) and m.sparse}
        self.averages = {
            name: v.detach().clone()
            for name, v in self.values.items()
            if averaging and v not in tables
        }

    def start_epoch(self) -> None:
        """Called before the first batch of each epoch."""

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradients and clear them."""
        self.steps += 1
        gradients = {name: _rows(v.grad) for name, v in self.values.items() if v.grad is not None}
        flat = [gradient.reshape(-1) for _, gradient in gradients.values()]
        norm = float(torch.stack([part @ part for part in flat]).sum().sqrt())
        for name, (rows, gradient) in gradients.items():
            value, slots, rate = self.values[name], self.slots[name], self.rates[name]
            if norm > self.max_norm:
                gradient = gradient * (self.max_norm / norm)
            if rows is None:
                value.add_(self._change(gradient, slots[0], slots[1], None), alpha=-rate)
            else:
                used = [slot.index_select(0, rows) for slot in slots]
                value.index_add_(0, rows, self._row_change(name, gradient, used), alpha=-rate)
                for slot, part in zip(slots, used, strict=True):
                    slot.index_copy_(0, rows, part)
            value.grad = None
        for name, average in self.averages.items():
            average.lerp_(self.values[name], (1 + _RECENCY) / (self.steps + _RECENCY))

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Put the averages, which lack the noise of the last steps, in the weights' place."""
        latest = {name: self.values[name].data for name in self.averages}
        try:
            for name, average in self.averages.items():
                self.values[name].data = average
            yield
        finally:
            for name, data in latest.items():
                self.values[name].data = data

    def _change(self, gradient: Tensor, one: Tensor, two: Tensor, clock: Tensor | None) -> Tensor:
        rule = self._adam if self.rule == "adam" else self._adadelta
        return rule(gradient, one, two, clock)

    def _row_change(self, name: str, gradient: Tensor, slots: list[Tensor]) -> Tensor:
        """Return the direction for some rows of a table, whose `slots` it updates."""
        return self._change(gradient, slots[0], slots[1], slots[2][:, None])

    def _adam(self, gradient: Tensor, mean: Tensor, square: Tensor, clock: Tensor | None) -> Tensor:
        steps = self.steps if clock is None else clock.add_(1)
        mean.lerp_(gradient, 1 - _BETAS[0])
        square.mul_(_BETAS[1]).addcmul_(gradient, gradient, value=1 - _BETAS[1])
        unbias = (1 - _BETAS[1] ** steps) ** 0.5
        spread = square.sqrt().add_(_ADAM_EPSILON * unbias)
        return torch.div(mean, spread, out=spread).mul_(unbias / (1 - _BETAS[0] ** steps))

    def _adadelta(
        self, gradient: Tensor, square: Tensor, moved: Tensor, clock: Tensor | None
    ) -> Tensor:
        if clock is not None:
            missed = _RHO ** (self.steps - 1 - clock)
            square.mul_(missed)
            moved.mul_(missed)
            clock.fill_(self.steps)
        square.mul_(_RHO).addcmul_(gradient, gradient, value=1 - _RHO)
        change = (
            (square + _ADADELTA_EPSILON).div_(moved + _ADADELTA_EPSILON).rsqrt_().mul_(gradient)
        )
        moved.mul_(_RHO).addcmul_(change, change, value=1 - _RHO)
        return change

    def state(self) -> dict[str, Any]:
        slots = {name: [slot.cpu().numpy() for slot in own] for name, own in self.slots.items()}
        averages = {name: average.cpu().numpy() for name, average in self.averages.items()}
        return {"steps": self.steps, "slots": slots, "averages": averages}

    def load(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
        for name, own in self.slots.items():
            for slot, saved in zip(own, state["slots"][name], strict=True):
                slot.copy_(torch.tensor(saved))
        for name, average in self.averages.items():
            average.copy_(torch.tensor(state["averages"][name]))


def _rows(gradient: Tensor) -> tuple[Tensor | None, Tensor]:
    """Return the distinct rows of a sparse gradient (None for a dense one), and its values."""
    if not gradient.is_sparse:
        return None, gradient
    if bool((gradient._indices()[0].diff() <= 0).any()):
        gradient = gradient.coalesce()
    return gradient._indices()[0], gradient._values()


class OnePassOptimizer(Optimizer):
    """Adam with averaging, and rules of its own for a network that has bases.

    A user with two rows has a vector that can store both labels. From the second epoch on, the
    bases would learn to trust it, and do worse on new rows than without metadata. So a rare
    category's vector starts from zero in every epoch, and a row meets one made from other rows.

    The vectors behind γ move by Adagrad, with one sum to a vector, so that common ones settle.
    Bases of a matrix decay towards their mean, so that they differ only where the data insists.
    codes: every category of every training row. per_epoch: the steps of an epoch.
    """

    def __init__(
        self,
        network: nn.Module,
        rates: Mapping[str, float],
        max_norm: float,
        codes: np.ndarray,
        per_epoch: int,
    ) -> None:
        super().__init__(network, "adam", rates, max_norm, averaging=True)
        parts = dict(network.named_modules())
        self._vectors = [f"{name}.table.weight" for name in parts if isinstance(parts[name], Mixer)]
        self._matrices = [
            part.bases
            for part in parts.values()
            if isinstance(part, BasisMixed) and part.bases[0].dim() > 1
        ]
        self._rare = torch.as_tensor(np.flatnonzero(np.bincount(codes) < _FEWEST_ROWS_TO_LAST))
        self._pull = min(_PULL_AN_EPOCH / per_epoch, _MOST_PULL_A_STEP)

    @torch.no_grad()
    def start_epoch(self) -> None:
        for name in self._vectors:
            for value in (self.values[name], *self.slots[name]):
                value[self._rare if self.steps else slice(None)] = 0
        if not self.steps:  # their mean is what lasts, so give it the size of one random weight
            for bases in self._matrices:
                bases.add_(bases.mean(dim=0), alpha=len(bases) ** 0.5 - 1)

    @torch.no_grad()
    def step(self) -> None:
        for bases in self._matrices:
            bases.lerp_(bases.mean(dim=0, keepdim=True), self._pull)
        super().step()

    def _row_change(self, name: str, gradient: Tensor, slots: list[Tensor]) -> Tensor:
        if name not in self._vectors:
            return super()._row_change(name, gradient, slots)
        total = slots[2].add_(gradient.square().mean(dim=1))
        return gradient * (total[:, None] + _EPSILON).rsqrt()
