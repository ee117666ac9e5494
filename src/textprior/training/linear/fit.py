"""Tune on dev rows or on splits, then fit on all the training rows."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.model import Model
from textprior.runtime.errors import warn
from textprior.runtime.jobs import run_jobs
from textprior.runtime.memory import require_memory
from textprior.solver.problem import Solution
from textprior.solver.solve import shortfall
from textprior.training.base import Task, Validation
from textprior.training.linear.config import TERMS, Linear
from textprior.training.linear.design import most_features
from textprior.training.linear.findings import findings
from textprior.training.linear.grid import Candidate, paths
from textprior.training.linear.search import Fold, Setup, Trial, choose, search
from textprior.training.linear.structure import Sources
from textprior.training.missing import with_fallbacks
from textprior.validation.splits import Split, cross_validation, holdout, unseen_shares

_GAP = 1e-4
_FOLDS = 3
_ONE_SPLIT_FROM = 10_000  # rows; a fifth of these is enough to choose by
_HELD_SHARE = 0.2
_TUNING_SHARE = 0.6  # of the time left; the rest is for the final fit
_SETUPS_IN_CROSS_VALIDATION = 15  # about how long it takes, in times of one setup


def fit(
    config: Linear, train: Dataset, dev: Dataset | None, task: Task
) -> tuple[Model, Validation]:
    if not train.w.all():
        train = train.take(np.flatnonzero(train.w))
    sources = Sources.read(config, train, task)
    task.progress.note("Building features and word groups...")
    started = time.monotonic()
    setup = Setup.build(config, train, sources, task)
    setup_seconds = time.monotonic() - started

    budget = task.budget.share(_TUNING_SHARE)
    if dev is not None:
        splits, folds = [], [Fold.of(setup, dev)]
    else:
        hurried = budget.remaining < _SETUPS_IN_CROSS_VALIDATION * setup_seconds
        if hurried or len(train) >= _ONE_SPLIT_FROM:
            splits = [holdout(train, _HELD_SHARE, task.seed)]
        else:
            splits = cross_validation(train, _FOLDS, task.seed)
        folds = list(run_jobs(partial(_fold, config, train, sources, task), splits))
    candidates = paths(config, float(train.w.mean()))
    trials = search(folds, candidates, task, budget)
    held = dev if dev is not None else _held_rows(train, splits[: len(trials)])
    best = choose(trials, held, task)
    if (tried := len(trials[0])) < (count := sum(map(len, candidates))):
        warn(f"The time budget let tuning try {tried} of {count} settings.")

    task.progress.note("Fitting the chosen setting...")
    solution = setup.solve(best, task.budget, _GAP)
    if not solution.converged:
        warn(_cut_short(solution) if task.budget.expired else shortfall(solution, _GAP))
    facts = {"settings": _settings(config, best)} | findings(setup, solution.coef)
    chosen = [found[best] for found in trials] if dev is None else [folds[0].trial(solution)]
    method = "dev rows" if dev is not None else _method(train, len(trials))
    validation = _validation(list(zip(folds, chosen, strict=False)), held, method)
    unseen = unseen_shares(train, task.categories, splits[: len(trials)])
    scorer = setup.design.scorer(solution.coef, solution.intercept, facts)
    return with_fallbacks(scorer, replace(validation, unseen=unseen), train, task.objective)


def check_memory(train: Dataset, task: Task) -> int:
    tokens = train.text_bytes // 5
    ids = sum(len(set().union(*column)) for column in train.fields.values())
    outputs = 1 if task.n_classes == 2 else task.n_classes
    weights = (min(tokens // 2, most_features(task.n_classes)) + ids) * outputs
    size = 300_000_000 + 130 * tokens + 160 * weights + 100 * len(train) * outputs
    size += 800 * len(train) * len(train.numbers)
    size += 150 * sum(sum(map(len, column)) for column in train.fields.values())
    require_memory(size, "This linear model", "Use fewer rows, classes or metadata columns.")
    return size


def _fold(config: Linear, rows: Dataset, sources: Sources, task: Task, split: Split) -> Fold:
    return Fold.of(Setup.build(config, rows.take(split[0]), sources, task), rows.take(split[1]))


def _cut_short(solution: Solution) -> str:
    gap = "" if np.isnan(solution.gap) else f" at a duality gap of {solution.gap:.2g}"
    return f"The time budget stopped the final fit{gap}. Give it more seconds for a better model."


def _held_rows(train: Dataset, splits: list[Split]) -> Dataset:
    return train.take(np.concatenate([held for _, held in splits]))


def _method(train: Dataset, splits: int) -> str:
    if train.times is not None:
        return "later rows"
    return "held-out rows" if splits == 1 else f"{splits}-fold cross-validation"


def _settings(config: Linear, best: Candidate) -> dict[str, Any]:
    settings = {"penalty": config._penalty, "features": config.features, "loss": config.loss}
    tuned = [*TERMS[config._penalty], *(["rho"] if config.solver == "admm" else [])]
    return settings | {name: getattr(best, name) for name in tuned}


def _validation(results: list[tuple[Fold, Trial]], held: Dataset, method: str) -> Validation:
    scores = np.vstack([trial.scores for _, trial in results])
    added = {
        name: np.vstack([fold.field_scores(trial, name) for fold, trial in results])
        for name in held.metadata
    }
    blank = {name: scores - part for name, part in added.items()}
    return Validation(held, scores, method, scores - sum(added.values()), blank)
