"""One run of training: epochs, early stopping, progress, the time budget and checkpoints."""

import time
from dataclasses import dataclass, field

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.model import State
from textprior.neural.fitted import Inputs, NeuralModel
from textprior.neural.session import Session
from textprior.neural.steps import Recipe, Stepper

_LEAST_GAIN = 1e-3  # of log loss: on rows that are all right, it would fall for ever
_LEAST_PATIENCE = 250  # steps: an epoch of a small table is too short to show a trend
_SCORING_COST = 0.4  # of the time that training takes on as many tokens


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


class Run:
    """Trains `model` on `rows`. With `held` rows, it is left at its best epoch on those."""

    def __init__(
        self, model: NeuralModel, rows: Dataset, held: Dataset | None, inputs: Inputs,
        held_inputs: Inputs | None, recipe: Recipe, session: Session,
    ) -> None:  # fmt: skip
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
        """`name` labels the progress bar, and this run's place in the checkpoint."""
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
        """The time that must be left for scoring the held rows, with each field blank too."""
        once = self._scoring_seconds or _SCORING_COST * seconds_a_token * self._held_tokens
        return once * (1 + len(self._blanks()))

    def _blanks(self) -> list[np.ndarray]:
        """Masks of all fields together and then, if that differs, of each alone."""
        count = len(self.model.fields)
        return list(np.vstack([np.ones(count), np.eye(count)]) > 0)[: count + (count > 1)]

    def _score(self, inputs: Inputs) -> np.ndarray:
        world = self.session.world
        own = np.arange(world.rank, len(inputs), world.size)
        scores = np.zeros((len(inputs), self.model.classes))
        scores[own] = self.network.eval().scores(inputs.take(own), self.model.classes)
        return world.total(scores)

    def _merits(self, scores: np.ndarray) -> tuple[float, float]:
        """The task's metric, and log loss to break its ties; more is better."""
        assert self.held is not None
        own = self.task.objective.merit(scores, self.held)
        return own, self.task.objective.merit(scores, self.held, "log_loss")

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
        self._latest = f", dev {self.task.objective.metric} {abs(merits[0]):.3f}"
        best = (-np.inf, -np.inf) if self.best.scores is None else self._merits(self.best.scores)
        if self.best.scores is None or merits > best:
            self.best.epoch, self.best.scores = epoch, scores
            self.best.arrays = self.network.arrays()
        if merits[0] > best[0] and self.task.objective.metric != "log_loss":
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
