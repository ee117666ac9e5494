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
from textprior.training.linear.design import CATEGORY_SCALE, most_features
from textprior.training.linear.findings import findings
from textprior.training.linear.structure import GroupSources
from textprior.training.linear.tuning import (
    Candidate,
    Fold,
    HeldOutResult,
    LinearProblem,
    choose,
    metadata_paths,
    paths,
    search,
)
from textprior.training.missing import with_fallbacks
from textprior.validation.splits import Split, cross_validation, holdout, unseen_shares

_GAP = 1e-4
_FOLDS = 3
_ONE_SPLIT_FROM = 10_000  # rows; a fifth of these is enough to choose by
_HELD_SHARE = 0.2
_TUNING_SHARE = 0.6  # of the time left; the rest is for the final fit
_BUILDS_IN_CROSS_VALIDATION = 15  # it takes about so many times as long as building one problem


def fit(
    config: Linear, train: Dataset, dev: Dataset | None, task: Task
) -> tuple[Model, Validation]:
    if not train.w.all():
        train = train.take(np.flatnonzero(train.w))
    sources = GroupSources.read(config, train, task)
    task.progress.note("Building features and word groups...")
    started = time.monotonic()
    training = LinearProblem.build(config, train, sources, task)
    build_seconds = time.monotonic() - started

    budget = task.budget.share(_TUNING_SHARE)
    if dev is None:
        hurried = budget.remaining < _BUILDS_IN_CROSS_VALIDATION * build_seconds
        splits = _splits(train, hurried, task.seed)
        folds = list(run_jobs(partial(_fold, config, train, sources, task), splits))
    else:
        splits = []
        folds = [Fold.of(training, dev)]

    candidates = paths(config, float(train.w.mean()))
    results = search(folds, candidates, task, budget)
    tried, count = len(results[0]), sum(map(len, candidates))
    if tried < count:
        warn(f"The time budget let tuning try {tried} of {count} settings.")
    folds, splits = folds[: len(results)], splits[: len(results)]
    held = _held_rows(train, splits) if dev is None else dev
    best = choose(results, held, task)
    if _tunes_metadata(config, task) and not budget.expired:
        more = search(folds, metadata_paths(best), task, budget)
        for found, rescaled in zip(results, more, strict=False):
            found.update(rescaled)
        best = choose(results, held, task)

    task.progress.note("Fitting the chosen setting...")
    solution = training.solve(best, task.budget, _GAP)
    if not solution.converged:
        warn(_cut_short(solution) if task.budget.expired else shortfall(solution, _GAP))
    notes = {
        "settings": _settings(config, best, task),
        **findings(training, solution.coef, task.labels.exclusive),
    }
    scorer = training.design.scorer(solution.coef, solution.intercept, notes)

    if dev is None:
        chosen = [found[best] for found in results]
        validation = _validation(folds, chosen, held, _method(len(splits)))
    else:
        validation = _validation(folds, [folds[0].result(solution)], dev, "dev rows")
    validation = replace(validation, unseen=unseen_shares(train, task.categories, splits))
    return with_fallbacks(scorer, validation, train, task.labels)


def check_memory(train: Dataset, task: Task) -> int:
    """Return a fit's peak bytes, and refuse one that cannot fit in memory."""
    tokens = train.text_bytes // 5
    ids = sum(len(set().union(*column)) for column in train.fields.values())
    outputs = 1 if task.n_classes == 2 else task.n_classes
    weights = (min(tokens // 2, most_features(task.n_classes)) + ids) * outputs
    size = 300_000_000 + 130 * tokens + 160 * weights + 100 * len(train) * outputs
    size += 800 * len(train) * len(train.numbers)
    size += 150 * sum(sum(map(len, column)) for column in train.fields.values())
    require_memory(size, "This linear model", "Use fewer rows, classes or metadata columns.")
    return size


def _splits(train: Dataset, hurried: bool, seed: int) -> list[Split]:
    if hurried or len(train) >= _ONE_SPLIT_FROM:
        return [holdout(train, _HELD_SHARE, seed)]
    return cross_validation(train, _FOLDS, seed)


def _tunes_metadata(config: Linear, task: Task) -> bool:
    """The paper's protocol has plain one-hot columns, and scale matters only under a penalty."""
    return bool(task.categories) and config.features == "tfidf" and config._penalty != "none"


def _fold(config: Linear, rows: Dataset, sources: GroupSources, task: Task, split: Split) -> Fold:
    fit_rows, held_rows = split
    training = LinearProblem.build(config, rows.take(fit_rows), sources, task)
    return Fold.of(training, rows.take(held_rows))


def _cut_short(solution: Solution) -> str:
    gap = "" if np.isnan(solution.gap) else f" at a duality gap of {solution.gap:.2g}"
    return f"The time budget stopped the final fit{gap}. Give it more seconds for a better model."


def _held_rows(train: Dataset, splits: list[Split]) -> Dataset:
    return train.take(np.concatenate([held for _, held in splits]))


def _method(splits: int) -> str:
    return "held-out rows" if splits == 1 else f"{splits}-fold cross-validation"


def _settings(config: Linear, best: Candidate, task: Task) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "penalty": config._penalty,
        "features": config.features,
        "loss": config.loss,
    }
    for name in TERMS[config._penalty]:
        settings[name] = getattr(best, name)
    if config.solver == "admm":
        settings["rho"] = best.rho
    if _tunes_metadata(config, task):
        settings["metadata_scale"] = round(CATEGORY_SCALE * best.metadata_factor, 3)
    return settings


def _validation(
    folds: list[Fold], results: list[HeldOutResult], held: Dataset, method: str
) -> Validation:
    scores = np.vstack([result.scores for result in results])
    pairs = list(zip(folds, results, strict=True))
    added = {
        name: np.vstack([fold.field_scores(result, name) for fold, result in pairs])
        for name in held.metadata
    }
    blank = {name: scores - part for name, part in added.items()}
    return Validation(held, scores, method, scores - sum(added.values()), blank)
