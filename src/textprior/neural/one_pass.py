"""An optimizer that keeps bases from learning the training rows by heart.

A user with two rows has a vector that can store both labels. From the second epoch on, the bases
would learn to trust it, and do worse on new rows than no metadata at all. So a rare category's
vector starts from zero in every epoch: a row meets one made from other rows, as in prediction.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from textprior.neural.optimizer import Optimizer
from textprior.neural.weights import BasisMixed, Mixer

_FEWEST_ROWS_TO_LAST = 30  # one row has too little say in such a category's vector to matter
_PULL_AN_EPOCH, _MOST_PULL_A_STEP = 2.0, 0.02
_EPSILON = 1e-16


class OnePassOptimizer(Optimizer):
    """Adam with averaging, and rules of its own for a network that has bases.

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
