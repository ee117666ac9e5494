"""A quick model that has learnt from another's probabilities on a pool of rows."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.runtime.budget import Budget
from textprior.runtime.display import counted, listed
from textprior.runtime.errors import InputError, warn
from textprior.runtime.progress import Progress
from textprior.training.auto.config import Auto
from textprior.training.base import Task, Trainer, Validation
from textprior.training.fits import fit_in_memory
from textprior.training.novelty import surplus_rows, with_novelty
from textprior.training.sources.base import with_copies_apart
from textprior.training.summary import summarize
from textprior.training.trained import Trained

_FEWEST_ROWS = 20
_ROWS_AT_ONCE = 500
_KEPT_NOTES = ("label_column", "label_name", "label_matrix", "ignored_labels", "options")


def distill(teacher: Trained, pool: Any, *, seed: int = 0, progress: Progress) -> Trained:
    """An `auto` model of quality "fast", with the teacher's columns and classes.

    Its summary's metric is "agreement": how often, on rows held out in cross-validation, it
    answers as the teacher does. With several labels a row, that is their micro-F1.
    """
    # The solvers are slow to load, and a prediction imports this module.
    from textprior.training.auto.fit import fit
    from textprior.training.auto.sizes import check_memory

    if "pool" in teacher.labels.refused_settings:
        teacher.labels.refuse("pool")
    rows = teacher.schema.dataset(pool)
    if len(rows) < _FEWEST_ROWS:
        raise InputError(
            f"The pool has {counted(len(rows), 'row')}, too few to learn from. Give at least "
            f"{_FEWEST_ROWS}, and better thousands. They need no labels."
        )
    probabilities, novelty = _taught(teacher, rows, progress)
    answers = teacher.target.decide(probabilities)
    origins, labels, weights = teacher.labels.soft_labels(probabilities)
    # As groups, so that the versions of a row stay on one side of every split.
    data = replace(rows.take(origins), labels=labels, weights=weights, groups=origins)
    data = with_copies_apart(data)
    metric = teacher.labels.metric
    task = Task(teacher.labels, seed=seed, budget=Budget(), progress=progress)
    _warn_of_losses(teacher, teacher.labels.class_totals(answers, np.ones(len(answers))))

    config = Auto()
    check_memory(data, task)
    student = fit_in_memory(Trainer(partial(fit, config), check_memory), data, None, task)
    target = student.calibrated()

    # The summary is of the pool's rows, each with the teacher's answer as its label.
    answered = replace(rows, labels=answers)
    pool_fit = replace(
        student,
        labels=replace(teacher.labels, metric=""),
        sample=answered,
        rows=len(rows),
        class_counts=teacher.labels.class_totals(answers, np.ones(len(rows))),
        class_shares=teacher.labels.class_shares(answered),
    )
    validation = _against(answered, student.validation)
    summary = summarize(pool_fit, target, validation, seed)
    if teacher.labels.has_novelty:
        # The pool's outside texts must not come to seem ordinary.
        outside = surplus_rows(novelty)
        ordinary = replace(answered, labels=np.where(outside, -1, answers), weights=1.0 * ~outside)
        validation = _against(ordinary, student.validation)
        target, _ = with_novelty(target, replace(pool_fit, sample=ordinary), validation, True)
    notes: dict[str, Any] = {name: getattr(teacher.summary, name) for name in _KEPT_NOTES}
    summary = replace(summary, **notes, metric="agreement", tuned_for=metric)
    return replace(
        teacher,
        config=config,
        model=student.model,
        target=target,
        categories=student.categories,
        # What the teacher learnt from is no fair test of the student either.
        fingerprints=student.fingerprints.union(teacher.fingerprints),
        summary=summary,
    )


def _taught(teacher: Trained, rows: Dataset, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """Return the teacher's probabilities, and its novelty of each row or else NaN."""
    parts, novelty = [], np.full(len(rows), np.nan)
    with progress.bar(f"Asking the teacher about {len(rows):,} rows", len(rows)) as advance:
        for block in np.array_split(np.arange(len(rows)), -(-len(rows) // _ROWS_AT_ONCE)):
            some = rows.take(block)
            scores = teacher.scores(some)
            parts.append(teacher.target.probabilities(scores))
            if teacher.target.novelty is not None:
                novelty[block] = teacher.target.novelty_of(some, scores)
            advance(steps=len(block))
    return np.concatenate(parts), novelty


def _against(answered: Dataset, validation: Validation) -> Validation:
    """Each held-out row once, with the teacher's answer as its label."""
    assert validation.rows.groups is not None
    origins, first = np.unique(validation.rows.groups, return_index=True)
    by_row = validation.with_rows(answered.take(origins), lambda scores: scores[first])
    return replace(by_row, method="with the teacher, by cross-validation")


def _warn_of_losses(teacher: Trained, counts: np.ndarray) -> None:
    if absent := [name for name, n in zip(teacher.labels.names, counts, strict=True) if not n]:
        warn(
            f"The teacher gives no row of the pool the class {listed(absent)}, so the student "
            "will hardly predict it. Add the teacher's training rows to the pool."
        )
    if teacher.target.target_precision is not None:
        warn(
            "The student has no threshold: a precision can be measured only on true labels. "
            "Calibrate it on some, to set one."
        )
