"""A whole fit of any neural model: choose the epochs and bases, then train on all the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.neural.config import INTERRUPTED
from textprior.neural.devices import seed_torch
from textprior.neural.fields import FieldCodes
from textprior.neural.fitted import Inputs, NeuralModel, Texts
from textprior.neural.session import Session
from textprior.neural.training import Outcome, Recipe, TrainingRun
from textprior.runtime.errors import warn
from textprior.training.base import Validation
from textprior.validation.splits import cross_validation, holdout

COARSE_BASES = (2, 4, 8, 16, 30)

Builder = Callable[[np.ndarray, int], tuple[NeuralModel, Texts, Texts | None]]
"""(positions of the rows to learn from, bases) → an untrained model on the CPU, and the texts of
all training rows and of the dev rows as that model reads them."""


@dataclass(frozen=True)
class _Trial:
    """One number of bases, tried on the first splits or all. `model` is the first split's."""

    bases: int
    model: NeuralModel
    outcomes: list[Outcome]
    validation: Validation
    merit: float


def neighbours(bases: int) -> list[int]:
    """Return the fine search around the best of `COARSE_BASES`."""
    reach = 1 if bases < 8 else 2
    near = range(max(2, bases - reach), min(COARSE_BASES[-1], bases + reach) + 1)
    return [count for count in near if count not in COARSE_BASES]


class NetworkSearch:
    """Chooses the epochs and bases. Without dev rows, `folds` validate; 1 is a single split."""

    def __init__(
        self,
        build: Builder,
        train: Dataset,
        dev: Dataset | None,
        folds: int,
        recipe: Recipe,
        session: Session,
    ) -> None:
        self.build, self.train, self.dev = build, train, dev
        self.recipe, self.session, self.task = recipe, session, session.task
        self.rows = np.flatnonzero(train.w > 0)
        self.splits: list[tuple[np.ndarray, np.ndarray | None]] = [(self.rows, None)]
        if dev is None:
            usable, seed = train.take(self.rows), self.task.seed
            share = float(np.clip(0.1, min(0.2, 200 / len(usable)), 5000 / len(usable)))
            one = folds == 1
            splits = (
                [holdout(usable, share, seed)] if one else cross_validation(usable, folds, seed)
            )
            self.splits = [(self.rows[fit], self.rows[held]) for fit, held in splits]
        self.cut_short = False

    def fit(self, bases: int | None) -> tuple[NeuralModel, Validation]:
        """With `bases` None, search for their number: coarsely, then around the best."""
        if bases is None:
            best = self._best_of(None, list(COARSE_BASES))
            best = self._best_of(best, neighbours(best.bases))
        else:
            best = self._try(bases)
        model, epochs = best.model, best.outcomes[0].epoch
        refitted = self._refit(best) if self.dev is None else None
        model, epochs = refitted or (model, epochs)
        model.chosen = {"epochs": epochs}
        if self.session.world.size > 1:
            model.chosen["processes"] = self.session.world.size
        if self.cut_short or self.session.interrupted:
            cause = INTERRUPTED if self.session.interrupted else "the time budget"
            model.chosen["stopped_by"] = cause
            rows = len(self.rows if refitted else self.splits[0][0])
            warn(
                f"Training was stopped early by {cause}. The model is the best so far: "
                f"epoch {epochs} on {rows:,} of the {len(self.rows):,} rows."
            )
        return model, best.validation

    def _best_of(self, best: _Trial | None, candidates: list[int]) -> _Trial:
        for bases in candidates:
            if best is not None and not self._time_for_more(best.outcomes):
                break
            trial = self._try(bases)
            if best is None:
                best = trial
                continue
            wins = not self.cut_short and (trial.merit, -bases) > (best.merit, -best.bases)
            best, loser = (trial, best) if wins else (best, trial)
            loser.outcomes[0].arrays, loser.outcomes[0].history = None, []
        assert best is not None
        return best

    def _time_for_more(self, outcomes: list[Outcome]) -> bool:
        """Return whether another run like these would leave time for the last one, on all rows."""
        seconds = max(one.seconds_an_epoch * (one.epoch + self.recipe.patience) for one in outcomes)
        self.cut_short |= self.session.must_stop(2 * seconds if self.dev is None else seconds)
        return not self.cut_short

    def _try(self, bases: int) -> _Trial:
        outcomes: list[Outcome] = []
        unseen: dict[str, list[np.ndarray]] = {}
        used: set[str] = set()
        for number, (rows, held) in enumerate(self.splits):
            if outcomes and not self._time_for_more(outcomes):
                break
            model, outcome = self._run(bases, rows, held, self.recipe, number)
            for name, column in self._held(held).fields.items():
                if name in model.fields:
                    unseen.setdefault(name, []).append(model.fields[name].unseen(column))
            used |= model.fields.keys()
            if outcomes:
                outcome.arrays, outcome.history = None, []
            else:
                first = model
            outcomes.append(outcome)
        validation = self._validation(outcomes, used, unseen)
        value = self.task.labels.merit(validation.scores, validation.rows)
        return _Trial(bases, first, outcomes, validation, value)

    def _held(self, held: np.ndarray | None) -> Dataset:
        rows = self.dev if held is None else self.train.take(held)
        assert rows is not None
        return rows

    def _run(
        self,
        bases: int,
        rows: np.ndarray,
        held: np.ndarray | None,
        recipe: Recipe,
        split: int | None,
    ) -> tuple[NeuralModel, Outcome]:
        """Train on `rows`, or fetch that from the checkpoint. With no `split`, nothing is held."""
        seed_torch(self.session.device, self.task.seed, 0)
        model, texts, dev_texts = self.build(rows, bases)
        if not self.task.labels.exclusive:
            # Most labels are rare, and learning only that would take the first epochs.
            weights, model.several_labels = self.train.w[rows] / self.train.w[rows].mean(), True
            own = self.task.labels.class_totals(self.train.y[rows], weights)
            model.network.shift_bias(np.log((own + 0.5) / (len(rows) - own + 0.5)))
        model.network.to(self.session.device)
        name = "Training" if split is not None else "Training on all rows"
        name += f" with {bases} bases" if model.network.customizer.mixer else ""
        name += f", fold {split + 1}" if split is not None and len(self.splits) > 1 else ""
        runs = self.session.checkpoint.runs
        if "epoch" in runs.get(name, ()):
            outcome = Outcome(**runs[name])
            if outcome.arrays is not None:
                model.network.load_arrays(outcome.arrays)
        else:
            inputs = Inputs(texts, FieldCodes.encode(model.fields, self.train))
            held_rows, held_inputs = None if split is None else self._held(held), None
            if held_rows is not None:
                held_texts = dev_texts if held is None else texts.take(held)
                held_inputs = Inputs(held_texts, FieldCodes.encode(model.fields, held_rows))
            learnt = self.train.take(rows)
            run = TrainingRun(
                model, learnt, held_rows, inputs.take(rows), held_inputs, recipe, self.session
            )
            outcome = run.train(name)
        runs[name] = vars(outcome)
        model.history = outcome.history
        self.cut_short |= outcome.stopped
        return model, outcome

    def _refit(self, trial: _Trial) -> tuple[NeuralModel, int] | None:
        """Return the model of all rows and its epochs, if there is time to finish it."""
        epochs = int(np.ceil(np.median([outcome.epoch for outcome in trial.outcomes])))
        growth = len(self.rows) / len(self.splits[0][0])
        if self.session.must_stop(epochs * growth * trial.outcomes[0].seconds_an_epoch):
            self.cut_short = True
            return None
        recipe = replace(self.recipe, epochs=epochs)
        model, outcome = self._run(trial.bases, self.rows, None, recipe, None)
        return None if outcome.stopped else (model, epochs)

    def _validation(
        self, outcomes: list[Outcome], used: set[str], unseen: dict[str, list[np.ndarray]]
    ) -> Validation:
        def joined(parts: list[np.ndarray | None]) -> np.ndarray | None:
            present = [part for part in parts if part is not None]
            return np.concatenate(present) if len(present) == len(parts) else None

        held = joined([rows for _, rows in self.splits[: len(outcomes)]])
        method = "dev rows" if held is None else "a held-out split"
        if len(self.splits) > 1:
            part = "" if len(outcomes) == len(self.splits) else f"{len(outcomes)} folds of "
            method = f"{part}{len(self.splits)}-fold cross-validation"
        scores = joined([outcome.scores for outcome in outcomes])
        assert scores is not None
        blank = {name: joined([one.blank.get(name) for one in outcomes]) for name in used}
        unused = dict.fromkeys(set(self.train.metadata) - used, scores)
        return Validation(
            rows=self._held(held),
            scores=scores,
            method=method,
            text_only=joined([outcome.text_only for outcome in outcomes]),
            blank=unused | {name: value for name, value in blank.items() if value is not None},
            unseen={name: float(np.concatenate(parts).mean()) for name, parts in unseen.items()},
        )
