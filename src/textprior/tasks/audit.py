"""Which labels of a table are probably wrong, and which classes are not told apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from textprior.inference.dataset import Dataset, objects
from textprior.inference.rows import fold
from textprior.inference.targets import Target
from textprior.runtime.errors import InputError
from textprior.tasks.tables import given_columns, listing
from textprior.training.base import Task
from textprior.training.fits import fit_in_memory
from textprior.training.sources.memory import RowsInMemory
from textprior.validation.copies import crossing, evidence, row_hashes
from textprior.validation.label_noise import alike_classes
from textprior.validation.splits import cross_validation

_FOLDS = 5
_FEWEST_ROWS = 10
_MOST_STACKED_CELLS = 4_000_000  # rows × classes; more would take the stacker gigabytes


@dataclass(frozen=True)
class Audit:
    """table: every row, the most suspect first. findings: plain JSON."""

    table: pl.DataFrame
    findings: dict[str, Any]


def audit(source: RowsInMemory, keep: Sequence[str] = ()) -> Audit:
    """Judge each label by models that saw neither its row nor a copy of it."""
    given = given_columns(source.given.frame, source.schema.text, keep)
    places, unlabelled = source.places, source.unlabelled_places
    # Weights and goals would tilt the probabilities, and a time split leaves early rows unscored.
    data = source.sample.updated(weights=None, given_weights=None, times=None)
    kind = replace(source.task.labels, metric="")
    probabilities, target = out_of_fold(source, data, replace(source.task, labels=kind))
    chances, names = kind.suspicion(probabilities, data), kind.names
    has_label = kind.indicators(data.y, np.ones(len(data))).astype(bool).toarray()
    alike = alike_classes(probabilities, has_label) if kind.has_classes else []
    conflicts = _conflicts(data)
    first_copy = np.full(len(data), None)
    for copies in conflicts:
        first_copy[copies] = int(places[copies[0]]) + 1
    labels = kind.true_labels(target, data)

    ranked = np.argsort(-chances, kind="stable")
    order = np.append(places[ranked], unlabelled)
    columns = {
        "label": labels,
        "suggested": target.predict(probabilities),
        "score": chances,
        "conflict": first_copy,
    }
    ours = {name: v[ranked].tolist() + [None] * len(unlabelled) for name, v in columns.items()}
    ours["conflict"] = pl.Series(ours["conflict"], dtype=pl.Int64)  # also where there is none
    theirs = {name: objects(v)[order] for name, v in given.items() if fold(name) != "label"}
    findings = {
        "rows": len(data),
        "unlabelled": len(unlabelled),
        "estimated_wrong": round(float(chances.sum())),
        "conflicting_copies": [
            {"rows": (places[copies] + 1).tolist(), "labels": labels[copies].tolist()}
            | {"text": " ".join(column[copies[0]] for column in data.texts.values())}
            for copies in conflicts
        ],
        "alike_classes": [
            {"labels": [names[first], names[second]], "confused": confused, "auc": auc}
            for first, second, confused, auc in alike
        ],
    }
    return Audit(listing(order, theirs, ours), findings)


def _conflicts(data: Dataset) -> list[np.ndarray]:
    """The rows of each set of copies that has more than one label, the largest set first."""
    assert data.copies is not None
    _, firsts, codes = np.unique(data.copies, return_index=True, return_inverse=True)
    labels = data.label_codes()
    differs = labels != labels[firsts[codes]]
    rows = np.flatnonzero(np.isin(codes, codes[differs]))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    sets = np.split(rows, np.flatnonzero(np.diff(codes[rows])) + 1) if len(rows) else []
    return sorted(sets, key=len, reverse=True)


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
