"""One step of training for any customized network, and the order of the batches."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from textprior.neural.devices import World, seed_torch
from textprior.neural.fitted import Inputs, Network
from textprior.neural.one_pass import OnePassOptimizer
from textprior.neural.optimizer import Optimizer
from textprior.runtime.errors import InputError

_BATCHES_A_POOL = 20  # rows are sorted by length within pools of this many batches
_MOST_LOSS = 1e12  # clipping can keep a run that has diverged finite


@dataclass(frozen=True)
class Recipe:
    """How a network is trained.

    rule: "adam", as `OnePassOptimizer` applies it, or plain "adadelta".
    rate: the learning rate of the parameter of each name.
    patience: the epochs without a gain on the validation rows after which training stops.
    similar_lengths: batch rows of similar length together, for networks that pad.
    """

    rule: str
    rate: Callable[[str], float]
    epochs: int
    patience: int
    batch_size: int = 32
    max_norm: float = 3.0
    category_dropout: float = 0.0
    similar_lengths: bool = False


class Stepper:
    """Trains a network on these rows. A step depends only on the seed and its own number."""

    def __init__(
        self,
        network: Network,
        inputs: Inputs,
        y: np.ndarray,
        weights: np.ndarray,
        recipe: Recipe,
        seed: int,
        world: World,
    ) -> None:
        self.network, self.inputs, self.y = network, inputs, y
        self.recipe, self.seed, self.world = recipe, seed, world
        self.weights = (weights / weights.mean()).astype(np.float32)
        rates = {name: recipe.rate(name) for name, _ in network.named_parameters()}
        self.per_epoch = -(-len(y) // recipe.batch_size)
        codes = inputs.fields.entries()
        self.optimizer = (
            OnePassOptimizer(network, rates, recipe.max_norm, codes, self.per_epoch)
            if recipe.rule == "adam"
            else Optimizer(network, recipe.rule, rates, recipe.max_norm)
        )
        self._module = world.wrap(network)

    def batches(self, epoch: int) -> list[np.ndarray]:
        """Every row once, in batches whose sizes differ by at most one."""
        random = np.random.default_rng([self.seed, 1, epoch])
        order = random.permutation(len(self.y))
        if self.recipe.similar_lengths:
            pools = np.arange(len(order)) // (_BATCHES_A_POOL * self.recipe.batch_size)
            order = order[np.lexsort((self.inputs.texts.lengths[order], pools))]
        batches = np.array_split(order, self.per_epoch)
        return [batches[place] for place in random.permutation(len(batches))]

    def step(self, rows: np.ndarray) -> float:
        """Learn from one batch, of which each process takes its part, and return the loss."""
        device, world, number = self.network.device, self.world, self.optimizer.steps
        seed_torch(device, self.seed, 2, number, world.rank)
        if number % self.per_epoch == 0:
            self.optimizer.start_epoch()
        fields = self.inputs.fields.take(rows)
        if self.recipe.category_dropout:
            random = np.random.default_rng([self.seed, 3, number])
            fields = fields.dropped(self.recipe.category_dropout, random)
        own = np.arange(world.rank, len(rows), world.size)
        shares = self.weights[rows[own]] * np.float32(world.size / len(rows))
        if not len(own):  # a process without rows must still join in the sum of gradients
            own, shares = np.zeros(1, np.int64), np.zeros(1, np.float32)
        if not self.network.training:
            self.network.train()
        logits = self._module(self.inputs.texts.take(rows[own]), fields.take(own).bags(device))
        losses = _log_losses(logits.float(), torch.as_tensor(self.y[rows[own]], device=device))
        loss = losses @ torch.as_tensor(shares, device=device)
        loss.backward()
        self.optimizer.step()
        value = float(world.total(np.array([loss.item()]))[0]) / world.size
        if not value < _MOST_LOSS:
            raise InputError(
                "The training loss has grown without bound. Set a lower learning_rate."
            )
        return value


def _log_losses(logits: Tensor, y: Tensor) -> Tensor:
    """(rows,): of one class a row, or summed over the labels where `y` is a matrix."""
    if y.ndim == 1:
        return nn.functional.cross_entropy(logits, y.long(), reduction="none")
    return nn.functional.binary_cross_entropy_with_logits(logits, y.float(), reduction="none").sum(
        1
    )
