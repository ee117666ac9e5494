"""One run of training: steps, epochs, early stopping, progress, the time budget and checkpoints."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from textprior.inference.dataset import Dataset
from textprior.inference.model import State
from textprior.neural.devices import World, seed_torch
from textprior.neural.fitted import CustomizedNetwork, Inputs, NeuralModel
from textprior.neural.optimizer import OnePassOptimizer, Optimizer
from textprior.neural.session import Session
from textprior.runtime.errors import InputError

_BATCHES_A_POOL = 20  # rows are sorted by length within pools of this many batches
_MOST_LOSS = 1e12  # clipping can keep a run that has diverged finite
_LEAST_GAIN = 1e-3  # of log loss: on rows that are all right, it would fall for ever
_LEAST_PATIENCE = 250  # steps: an epoch of a small table is too short to show a trend
_SCORING_COST = 0.4  # of the time that training takes on as many tokens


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
        network: CustomizedNetwork,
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
        """Return every row once, in batches whose sizes differ by at most one."""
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
    """Return each row's log loss, summed over the labels where `y` is a matrix."""
    if y.ndim == 1:
        return nn.functional.cross_entropy(logits, y.long(), reduction="none")
    losses = nn.functional.binary_cross_entropy_with_logits(logits, y.float(), reduction="none")
    return losses.sum(1)


@dataclass
class Outcome:
    """A run's best epoch so far. `scores`, `text_only` and `blank` are of the held rows."""

    epoch: int = 0
    arrays: dict[str, np.ndarray] | None = None
    history: list[list[State]] = field(default_factory=list)
    scores: np.ndarray | None = None
    text_only: np.ndarray | None = None
    blank: dict[str, np.ndarray] = field(default_factory=dict)
    seconds_an_epoch: float = 0.0
    stopped: bool = False  # by Ctrl-C or the time budget


class TrainingRun:
    """Trains `model` on `rows`. With `held` rows, it is left at its best epoch on those."""

    def __init__(
        self,
        model: NeuralModel,
        rows: Dataset,
        held: Dataset | None,
        inputs: Inputs,
        held_inputs: Inputs | None,
        recipe: Recipe,
        session: Session,
    ) -> None:
        self.model, self.network = model, model.network
        self.held, self.held_inputs = held, held_inputs
        self.recipe, self.session, self.task = recipe, session, session.task
        self.stepper = Stepper(
            self.network, inputs, rows.y, rows.w, recipe, self.task.seed, session.world
        )
        self.best = Outcome()
        self.least_loss, self.gained_at = np.inf, 0
        self._lengths = inputs.texts.lengths + 1
        self._bytes = 16 * sum(value.numel() for value in self.stepper.optimizer.values.values())
        self._held_tokens = 0 if held_inputs is None else (held_inputs.texts.lengths + 1).sum()
        self._scoring_seconds: float | None = None
        self._latest = ""

    @property
    def steps(self) -> int:
        return self.stepper.optimizer.steps

    def train(self, name: str) -> Outcome:
        """Run the epochs. `name` labels the progress bar, and this run in the checkpoint."""
        if saved := self.session.checkpoint.runs.get(name):
            self._load(saved)
        per_epoch, first_step, started = self.stepper.per_epoch, self.steps, time.monotonic()
        last_step = self.recipe.epochs * per_epoch
        patience = max(self.recipe.patience * per_epoch, _LEAST_PATIENCE)
        most_reserve, recent_loss = self.task.budget.remaining / 3, None
        with self.task.progress.bar(name, last_step - first_step) as advance:
            while self.steps < last_step and not self.best.stopped:
                epoch, done = divmod(self.steps, per_epoch)
                for rows in self.stepper.batches(epoch)[done:]:
                    before = time.monotonic()
                    loss = self.stepper.step(rows)
                    reserve = self._reserve((time.monotonic() - before) / self._lengths[rows].sum())
                    recent_loss = loss if recent_loss is None else 0.95 * recent_loss + 0.05 * loss
                    status = f"epoch {epoch + 1}, loss {recent_loss:.3f}"
                    advance(status + self._latest)
                    if self.session.must_stop(min(reserve, most_reserve)):
                        self.best.stopped = self.steps < last_step
                        break
                    if self.steps % per_epoch:
                        self._checkpoint(name, epoch_ended=False)
                with self.stepper.optimizer.averaged():
                    self._end_epoch(epoch + 1)
                self.task.progress.note(f"{name}: {status}{self._latest}")
                if self.steps - self.gained_at >= patience:
                    break
                if not self.best.stopped:
                    self._checkpoint(name, epoch_ended=True)
        seconds_a_step = (time.monotonic() - started) / max(1, self.steps - first_step)
        self.best.seconds_an_epoch = seconds_a_step * per_epoch
        return self._finish()

    def _reserve(self, seconds_a_token: float) -> float:
        """Return the time to leave for scoring the held rows, with each field blank too."""
        once = self._scoring_seconds or _SCORING_COST * seconds_a_token * self._held_tokens
        return once * (1 + len(self._blanks()))

    def _blanks(self) -> list[np.ndarray]:
        """Return masks of all fields together and then, if that differs, of each alone."""
        count = len(self.model.fields)
        return list(np.vstack([np.ones(count), np.eye(count)]) > 0)[: count + (count > 1)]

    def _score(self, inputs: Inputs) -> np.ndarray:
        world = self.session.world
        own = np.arange(world.rank, len(inputs), world.size)
        scores = np.zeros((len(inputs), self.model.classes))
        scores[own] = self.network.eval().scores(inputs.take(own), self.model.classes)
        return world.total(scores)

    def _merits(self, scores: np.ndarray) -> tuple[float, float]:
        """Return the task's metric, and log loss to break its ties; more is better."""
        assert self.held is not None
        own = self.task.labels.merit(scores, self.held)
        return own, self.task.labels.merit(scores, self.held, "log_loss")

    def _end_epoch(self, epoch: int) -> None:
        self.best.history.append(self.network.category_sample())
        if self.held_inputs is None:
            self.best.epoch, self.best.arrays = epoch, self.network.arrays()
            self.gained_at = self.steps
            return
        started = time.monotonic()
        scores = self._score(self.held_inputs)
        self._scoring_seconds = time.monotonic() - started
        merits = self._merits(scores)
        self._latest = f", dev {self.task.labels.metric} {abs(merits[0]):.3f}"
        best = (-np.inf, -np.inf) if self.best.scores is None else self._merits(self.best.scores)
        if self.best.scores is None or merits > best:
            self.best.epoch, self.best.scores = epoch, scores
            self.best.arrays = self.network.arrays()
        if merits[0] > best[0] and self.task.labels.metric != "log_loss":
            self.gained_at = self.steps
        # Accuracy may stand still for long while the loss falls.
        labels = self.model.classes if self.model.several_labels else 1  # the loss is their mean
        if -merits[1] < self.least_loss - _LEAST_GAIN / labels:
            self.least_loss, self.gained_at = -merits[1], self.steps

    def _finish(self) -> Outcome:
        best = self.best
        del best.history[best.epoch :]
        self.network.eval()
        assert best.arrays is not None
        self.network.load_arrays(best.arrays)
        if self.held_inputs is None:
            return best
        blanked = []
        for mask in self._blanks():
            if self.session.world.any(self.task.budget.remaining < (self._scoring_seconds or 0)):
                break
            blanked.append(self._score(self.held_inputs.blank(mask)))
        best.text_only = next(iter(blanked), None) if self.model.fields else best.scores
        each = blanked[1:] if len(self.model.fields) > 1 else blanked
        best.blank = dict(zip(self.model.fields, each, strict=False))
        return best

    def _checkpoint(self, name: str, epoch_ended: bool) -> None:
        if self.session.checkpoint.due(self._bytes, epoch_ended):
            state = {
                "best": vars(self.best),
                "arrays": self.network.arrays(),
                "optimizer": self.stepper.optimizer.state(),
                "least_loss": self.least_loss,
                "gained_at": self.gained_at,
            }
            self.session.checkpoint.write(name, state)

    def _load(self, state: State) -> None:
        self.best = Outcome(**state["best"])
        self.network.load_arrays(state["arrays"])
        self.stepper.optimizer.load(state["optimizer"])
        self.least_loss, self.gained_at = state["least_loss"], state["gained_at"]
