"""Probabilities for every training row, each from a model that never saw it or a copy of it."""

from dataclasses import replace

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.targets import Target
from textprior.runtime.errors import InputError
from textprior.training.base import Task
from textprior.training.fits import fit_in_memory
from textprior.training.sources.memory import RowsInMemory
from textprior.validation.copies import crossing, evidence, row_hashes
from textprior.validation.splits import cross_validation

_FOLDS = 5
_FEWEST_ROWS = 10
_MOST_STACKED_CELLS = 4_000_000  # rows × classes; more would take the stacker gigabytes


def out_of_fold(source: RowsInMemory, data: Dataset, task: Task) -> tuple[np.ndarray, Target]:
    """Return the probabilities, (rows, classes), and a target that decides on them.

    `auto` cross-validates anyway, so one fit of it does. Other models are fitted for each fold.
    """
    counts = task.labels.class_totals(data.y, evidence(data))
    if counts[counts > 1.001].sum() < _FEWEST_ROWS:
        raise InputError(
            f"Too few rows to judge one by the others. Give at least {_FEWEST_ROWS} different "
            "texts, with two or more for each label."
        )
    probabilities = np.zeros((len(data), task.n_classes))
    unscored = np.ones(len(data), dtype=bool)
    if source.request.config.kind == "auto" and probabilities.size <= _MOST_STACKED_CELLS:
        fit = fit_in_memory(source.trainer, data, None, replace(task, score_all=True))
        target = fit.calibrated()
        # Validation has its rows in an order of its own. Equal rows have equal scores.
        keys, firsts = np.unique(row_hashes(fit.validation.rows), return_index=True)
        hashes = row_hashes(data)
        unscored = ~np.isin(hashes, keys)
        places = firsts[np.searchsorted(keys, hashes[~unscored])]
        probabilities[~unscored] = target.probabilities(fit.validation.scores[places])
        if unscored.any():  # a time budget may have left some out of training
            seen, rows = np.flatnonzero(fit.fingerprints.has_rows(data)), np.flatnonzero(unscored)
            rows = rows[~crossing(data, seen, rows)]
            probabilities[rows] = target.probabilities(fit.scores(data.take(rows)))
            unscored[rows] = False
    splits = cross_validation(data, _FOLDS, task.seed) if unscored.any() else []
    splits = [(fitted, held[unscored[held]]) for fitted, held in splits if unscored[held].any()]
    for done, (fitted, held) in enumerate(splits):
        task.progress.note(f"Fold {done + 1} of {len(splits)}")
        own = replace(task, budget=task.budget.share(1 / (len(splits) - done)))
        fit = fit_in_memory(source.trainer, data.take(fitted), None, own)
        target = fit.calibrated()
        probabilities[held] = target.probabilities(fit.scores(data.take(held)))
    return probabilities, target
