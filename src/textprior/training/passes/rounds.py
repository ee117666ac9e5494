"""Passes of the regression over the shards, in rounds of jobs whose changes are merged.

A job is a pure function of the saved weights and its stretch of rows. So one that runs again,
after its worker was lost, counts once; and a run that was killed goes on from its last round.
"""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar

from textprior.labels.base import LabelKind
from textprior.runtime.budget import Budget
from textprior.runtime.jobs import remote_runner, run_jobs
from textprior.training.base import Task
from textprior.training.passes.one_pass import one_pass
from textprior.training.passes.regression import Change, Regression, Start, Step
from textprior.training.passes.scratch import Scratch
from textprior.training.passes.shards import Shards
from textprior.training.passes.sizes import MOST_DENSE_CLASSES, Sizes

MOST_PASSES = 4
_STEPS = [Step(0.35, 1.0), Step(1.0, 0.3), Step(2.5, 0.05)]
_TRIAL_ROWS, _MOST_SCORED_CELLS = 30_000, 1_000_000
_LEAST_GAIN = 0.004  # of the held rows' loss, for one more pass
_FEWEST_JOB_ROWS, _ROWS_BETWEEN_SAVES, _MOST_ROUNDS = 10_000, 250_000, 40
# A job is so long that its rows cost far more than merging. Few classes make rows cheap.
_WEIGHTS_A_ROW, _WEIGHTS_A_CHEAP_ROW = 70, 15
_STATE = "state"


@dataclass(frozen=True)
class HeldOutLoss:
    """The loss of held rows at the best temperature. It chooses the step and ends the passes."""

    matrix: sparse.csr_array
    y: np.ndarray
    weights: np.ndarray
    label_kind: LabelKind

    def __call__(self, model: Regression) -> float:
        rows = slice(_MOST_SCORED_CELLS // model.table.shape[1])
        scores = (self.matrix[rows] @ model.table).T.toarray(order="C")

        def loss(scale: float) -> float:
            return self.label_kind.loss(
                scores * np.float32(scale), self.y[rows], self.weights[rows]
            )[0]

        return minimize_scalar(loss, bounds=(0.3, 2.5), options={"xatol": 0.05}).fun


@dataclass
class DescentState:
    """How far the descent on one role's rows is, with the model so far.

    rows: those of each pass. losses: those of the held rows, after each whole pass.
    """

    model: Regression
    slices: int = 0
    rows: list[int] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Descent:
    shards: Shards
    task: Task
    sizes: Sizes

    def run(
        self,
        start: Callable[[], Regression],
        budget: Budget,
        passes: int,
        held_loss: HeldOutLoss | None,
    ) -> DescentState:
        """Up to so many passes, until they gain little or the time is up."""
        scratch = self.shards.scratch
        state = scratch.once(
            self._name, lambda: DescentState(self._with_best_step(start(), held_loss))
        )
        while state.slices or (len(state.rows) < passes and not _settled(state.losses)):
            if state.rows and budget.expired:
                break
            number = len(state.rows) + (not state.slices)
            label = f"Pass {number} of at most {passes}"
            label = label if held_loss else f"Adding the held rows, {number} of {passes}"
            with one_pass(self.task.progress, label) as tick:
                tick(0, state.slices / len(self.shards))
                for stretches in self._rounds(state):
                    self._round(state, stretches, tick)
                    if not state.slices and held_loss:
                        state.losses.append(held_loss(state.model))
                    scratch.save(self._name, state)
                    if budget.expired:
                        break
        return state

    @property
    def _name(self) -> str:
        return f"{_STATE}-{self.shards.role}"

    def _rounds(self, state: DescentState) -> Iterator[list[range]]:
        """For each round in the rest of the pass, the stretch of each of its jobs."""
        total, rows = len(self.shards), self.shards.rows
        jobs = min(self._at_once(state.model), max(1, rows // (2 * _FEWEST_JOB_ROWS)))
        job_rows = self._job_rows(state.model.table, jobs)
        rounds = int(np.clip(round(rows / (jobs * job_rows)), min(jobs, 2), _MOST_ROUNDS))
        ends = np.unique(np.linspace(0, total, rounds + 1).astype(int).clip(min=state.slices))
        for start, end in pairwise(ends):
            cuts = np.unique(np.linspace(start, end, jobs + 1).astype(int)).tolist()
            yield [range(*pair) for pair in pairwise(cuts)]

    def _job_rows(self, table: sparse.csr_array, jobs: int) -> int:
        # Without a cluster one thread merges all the changes, so more jobs must be longer.
        crowd = 1 if remote_runner.get() else max(1, jobs // 8)
        weights = _WEIGHTS_A_ROW if table.shape[1] > MOST_DENSE_CLASSES else _WEIGHTS_A_CHEAP_ROW
        rows = table.nnz * crowd // weights
        if self.task.budget.deadline is not None:  # it is looked at between rounds
            rows = min(rows, table.nnz // _WEIGHTS_A_ROW)
        elif jobs == 1:  # rounds then only save the work
            rows = max(rows, _ROWS_BETWEEN_SAVES)
        return max(rows, _FEWEST_JOB_ROWS)

    def _round(self, state: DescentState, stretches: list[range], tick: Callable) -> None:
        if not state.slices:
            state.rows.append(0)
        job = partial(
            _change, self._model(state.model), self.shards, self.task.seed, len(state.rows)
        )

        def done(rows: int, stretch: range) -> None:
            state.rows[-1] += rows
            tick(rows, len(stretch) / len(self.shards))

        def changes() -> Iterator[Change]:
            for change, stretch in zip(run_jobs(job, stretches), stretches, strict=True):
                done(change.rows, stretch)
                yield change

        if remote_runner.get() is None:
            state.model = state.model.merged(changes())
        else:
            state.model = exchanged(state.model, job, stretches, self.shards.scratch, done)
        state.slices = stretches[-1].stop % len(self.shards)

    def _with_best_step(self, model: Regression, held_loss: HeldOutLoss | None) -> Regression:
        if held_loss is None:
            return model
        self.task.progress.note("Choosing the step size...")
        if remote_runner.get():
            self.shards.scratch.save(self._name + "-trial", DescentState(model))
        count = -(-len(self.shards) * _TRIAL_ROWS // max(self.shards.rows, _TRIAL_ROWS))
        source = self._model(model, "-trial")
        trial = partial(_trial, source, self.shards, self.task.seed, range(count), held_loss)
        losses = list(run_jobs(trial, _STEPS, at_once=self._at_once(model)))
        return replace(model, step=_STEPS[int(np.argmin(losses))])

    def _model(self, model: Regression, suffix: str = "") -> Callable[[], Regression]:
        """Workers read it where it is saved, so that it need not pass through the scheduler."""
        if remote_runner.get() is None:
            return lambda: model
        return partial(_saved_model, self.shards.scratch, self._name + suffix)

    def _at_once(self, model: Regression) -> int:
        size = 8 * model.table.nnz + 16 * len(model.squares) + 3 * self.sizes.window_bytes
        return self.sizes.jobs(size)


def _settled(losses: list[float]) -> bool:
    return len(losses) > 1 and losses[-1] >= losses[-2] * (1 - _LEAST_GAIN)


def _saved_model(scratch: Scratch, name: str) -> Regression:
    return scratch.load(name).model


def _change(
    model: Callable[[], Regression], shards: Shards, seed: int, turn: int, stretch: range
) -> Change:
    return model().after(shards.windows(stretch, seed, turn))


def _trial(
    model: Callable[[], Regression],
    shards: Shards,
    seed: int,
    rows: range,
    held_loss: HeldOutLoss,
    step: Step,
) -> float:
    start = replace(model(), step=step)
    return held_loss(start.merged([start.after(shards.windows(rows, seed, 0))]))


def exchanged(
    model: Regression,
    job: Callable[[range], Change],
    stretches: list[range],
    scratch: Scratch,
    done: Callable[[int, range], None],
) -> Regression:
    """Run one round on a cluster, and return `model` with the merged changes of its jobs.

    Each job saves its change in the scratch folder, in as many parts as there are jobs. Then job k
    merges everyone's k-th part, so no process handles more than one table of weights. `done` gets
    the rows of each job.
    """
    ends = model.table.indptr
    cuts = np.searchsorted(ends, np.linspace(0, ends[-1], len(stretches) + 1))
    cuts[-1] = len(model.squares)
    spans = [(slice(*pair), slice(*ends[list(pair)])) for pair in pairwise(cuts)]
    places, saving = {}, partial(_save_change, job, scratch, spans)
    for (name, starts, rows), stretch in zip(run_jobs(saving, stretches), stretches, strict=True):
        places[name] = starts
        done(rows, stretch)
    names = list(places)
    if len(names) > 1:
        parts = [
            (f"merged-{part}", model.start(features), {n: at[part] for n, at in places.items()})
            for part, (features, _) in enumerate(spans)
        ]
        names = list(run_jobs(partial(_merge_part, scratch), parts))
    model = model.plus(map(scratch.load, names))
    scratch.remove(*places, *names)
    return model


def _save_change(
    job: Callable[[range], Change],
    scratch: Scratch,
    spans: list[tuple[slice, slice]],
    stretch: range,
) -> tuple[str, list[int], int]:
    """The file's name, where each part starts in it, and the rows."""
    change, starts = job(stretch), []
    with scratch.writing(name := f"change-{stretch.start}") as file:
        for features, weights in spans:
            starts.append(file.tell())
            part = Change(change.weights[weights], change.squares[features], change.rows)
            pickle.dump(part, file, protocol=5)
    return name, starts, change.rows


def _merge_part(scratch: Scratch, part: tuple[str, Start, dict[str, int]]) -> str:
    name, start, places = part
    scratch.save(name, start.merge(scratch.load(*place) for place in places.items()))
    return name
