"""An optimizer that keeps customization from learning the training rows by heart.

A user with two rows has a vector that can store both labels. From the second epoch on, the bases
would learn to trust it, and do worse on new rows than no metadata at all. So the vectors start from
zero in every epoch: the one that a row meets was made from other rows only, as in prediction.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from textprior.models.neural.optimizer import Optimizer
from textprior.models.neural.weights import BasisMixed

_EPSILON = 1e-16
_PULL_AN_EPOCH, _MOST_PULL_A_STEP = 2.0, 0.02


class OnePassOptimizer(Optimizer):
    """Adam with averaging, but for two things.

    Tables last one epoch, and move by Adagrad with one sum to a row, so that the vector of a common
    category settles. Bases decay towards their mean, so that they differ only where the data keeps
    them apart; those of the bias are too small to need it.
    """

    def __init__(
        self, network: nn.Module, rates: Mapping[str, float], max_norm: float, per_epoch: int
    ) -> None:
        super().__init__(network, "adam", rates, max_norm, averaging=True)
        self._pull = min(_PULL_AN_EPOCH / per_epoch, _MOST_PULL_A_STEP)
        self._bases = [
            module.bases
            for name, module in network.named_modules()
            if isinstance(module, BasisMixed) and name != "bias"
        ]

    @torch.no_grad()
    def start_epoch(self) -> None:
        for name in self.tables:
            for value in (self.values[name], *self.slots[name]):
                value.zero_()

    @torch.no_grad()
    def step(self) -> None:
        for bases in self._bases:
            bases.lerp_(bases.mean(dim=0, keepdim=True), self._pull)
        super().step()

    def _row_change(self, gradient: Tensor, slots: list[Tensor]) -> Tensor:
        total = slots[2].add_(gradient.square().mean(dim=1))
        return gradient * (total[:, None] + _EPSILON).rsqrt()
