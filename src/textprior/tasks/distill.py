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
from textprior.training.plan import Plan
from textprior.training.repeats import with_copies_apart
from textprior.training.settings import Settings
from textprior.training.train import summarize, train
from textprior.training.trained import Trained

_FEWEST_ROWS = 20
_ROWS_AT_ONCE = 500
_KEPT_NOTES = ("label_column", "label_name", "label_matrix", "ignored_labels")


def distill(teacher: Trained, pool: Any, *, seed: int = 0, progress: Progress) -> Trained:
    """An `auto` model of quality "fast", with the teacher's columns and classes.

    Its summary's metric is "agreement": how often, on rows held out in cross-validation, it
    answers as the teacher does. With several labels a row, that is their micro-F1.
    """
    # The solvers are slow to load, and a prediction imports this module.
    from textprior.training.auto.fit import fit
    from textprior.training.auto.sizes import check_memory

    rows = teacher.schema.dataset(pool)
    if len(rows) < _FEWEST_ROWS:
        raise InputError(
            f"The pool has {counted(len(rows), 'row')}, too few to learn from. Give at least "
            f"{_FEWEST_ROWS}, and better thousands. They need no labels."
        )
    probabilities = _taught(teacher, rows, progress)
    answers = teacher.target.decide(probabilities)
    origins, labels, weights = teacher.labels.soft_labels(probabilities)
    # As groups, so that the versions of a row stay on one side of every split.
    data = replace(rows.take(origins), labels=labels, weights=weights, groups=origins)
    data = with_copies_apart(data)
    metric = teacher.labels.metric
    task = Task(teacher.labels, seed=seed, budget=Budget(), progress=progress)
    _warn_of_losses(teacher, teacher.labels.class_totals(answers, np.ones(len(answers))))

    config, memory = Auto(), check_memory(data, task)
    trainer = Trainer(partial(fit, config), check_memory)
    plan = Plan(config, trainer, teacher.schema, data, None, task, memory, Settings(), origins, {})
    student, validation = train(plan)
    task = replace(task, labels=replace(teacher.labels, metric=""), categories=student.categories)
    answered = replace(rows, labels=answers)
    summary = summarize(answered, task, student.target, _against(answered, validation))
    summary |= {name: teacher.summary[name] for name in _KEPT_NOTES if name in teacher.summary}
    return replace(
        student,
        # What the teacher learnt from is no fair test of the student either.
        fingerprints=student.fingerprints.union(teacher.fingerprints),
        summary=summary | {"metric": "agreement", "tuned_for": metric},
    )


def _taught(teacher: Trained, rows: Dataset, progress: Progress) -> np.ndarray:
    parts = []
    with progress.bar(f"Asking the teacher about {len(rows):,} rows", len(rows)) as advance:
        for block in np.array_split(np.arange(len(rows)), -(-len(rows) // _ROWS_AT_ONCE)):
            parts.append(teacher.probabilities(rows.take(block)))
            advance(steps=len(block))
    return np.concatenate(parts)


def _against(answered: Dataset, validation: Validation) -> Validation:
    """Each held-out row once, with the teacher's answer as its label."""
    assert validation.rows.groups is not None
    origins, first = np.unique(validation.rows.groups, return_index=True)
    return Validation(
        answered.take(origins),
        validation.scores[first],
        "with the teacher, by cross-validation",
        None if validation.text_only is None else validation.text_only[first],
        {name: scores[first] for name, scores in validation.blank.items()},
        {name: scores[first] for name, scores in validation.without.items()},
        validation.unseen,
    )


def _warn_of_losses(teacher: Trained, counts: np.ndarray) -> None:
    if absent := [name for name, n in zip(teacher.labels.names, counts, strict=True) if not n]:
        warn(
            f"The teacher gives no row of the pool the class {listed(absent)}, so the student "
            "will hardly predict it. Add the teacher's training rows to the pool."
        )
    if teacher.target.target_precision is not None:
        warn(
            "The student has no threshold: a precision can be measured only on true labels. "
            "Set one with `textprior calibrate --target-precision`."
        )
