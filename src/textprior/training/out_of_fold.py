"""Probabilities for every training row, each from a model that never saw it or a copy of it."""

from dataclasses import replace

import numpy as np

from textprior.inference.keys import KeyIndex
from textprior.inference.targets import Target
from textprior.runtime.errors import InputError
from textprior.training.plan import Plan
from textprior.training.train import train
from textprior.validation.copies import crossing, evidence, row_hashes
from textprior.validation.splits import cross_validation

_FOLDS = 5
_FEWEST_ROWS = 10
_MOST_STACKED_CELLS = 4_000_000  # rows × classes; more would take the stacker gigabytes


def out_of_fold(plan: Plan) -> tuple[np.ndarray, Target]:
    """(rows, classes), and a target that decides on them.

    `auto` cross-validates anyway, so one fit of it does. Other models are fitted for each fold.
    """
    data, task = plan.train, plan.task
    counts = task.labels.class_totals(data.y, evidence(data))
    if counts[counts > 1.001].sum() < _FEWEST_ROWS:
        raise InputError(
            f"Too few rows to judge one by the others. Give at least {_FEWEST_ROWS} different "
            "texts, with two or more for each label."
        )
    probabilities = np.zeros((len(data), task.n_classes))
    todo = np.ones(len(data), dtype=bool)
    if plan.config.kind == "auto" and probabilities.size <= _MOST_STACKED_CELLS:
        trained, validation = train(replace(plan, task=replace(task, score_all=True)))
        # Validation has its rows in an order of its own. Equal rows have equal scores.
        keys, firsts = np.unique(row_hashes(validation.rows).view(np.int64), return_index=True)
        found = KeyIndex(keys).find(row_hashes(data).view(np.int64))
        target, todo = trained.target, found < 0
        probabilities[~todo] = target.probabilities(validation.scores[firsts[found[~todo]]])
        if todo.any():  # a time budget may have left some out of training
            seen, rows = np.flatnonzero(trained.in_training(data)), np.flatnonzero(todo)
            rows = rows[~crossing(data, seen, rows)]
            probabilities[rows], todo[rows] = trained.probabilities(data.take(rows)), False
    splits = cross_validation(data, _FOLDS, task.seed) if todo.any() else []
    splits = [(fit, held[todo[held]]) for fit, held in splits if todo[held].any()]
    for done, (fit, held) in enumerate(splits):
        task.progress.note(f"Fold {done + 1} of {len(splits)}")
        own = replace(task, budget=task.budget.share(1 / (len(splits) - done)))
        trained = train(replace(plan, train=data.take(fit), task=own))[0]
        probabilities[held], target = trained.probabilities(data.take(held)), trained.target
    return probabilities, target
