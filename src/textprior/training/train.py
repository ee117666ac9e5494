"""Fit any kind of model, then calibrate it and record how it validated."""

from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.inference.targets import Target
from textprior.runtime.errors import warn
from textprior.training.base import Task, Validation
from textprior.training.late_labels import with_late_labels_spread
from textprior.training.plan import Plan
from textprior.training.trained import Trained
from textprior.training.units import units_by_class
from textprior.validation.leaks import fingerprints, leaking_fields
from textprior.validation.ranges import number_facts

_LEAST_VALIDATED_SHARE = 0.2  # of the rows; below it, a score would mostly count absent classes


def train(plan: Plan) -> tuple[Trained, Validation]:
    data = plan.trainer.affordable(plan.train, plan.task)
    data = with_late_labels_spread(data, plan.task.labels.names)
    warn_of_leaks(data)
    # Done first, so that little is left to do when the model has used up the time budget.
    seen = np.unique(fingerprints(data))
    categories = {name: Categories.fit(column) for name, column in data.fields.items()}
    task = replace(plan.task, categories=categories)
    model, validation = plan.trainer.fit(data, plan.dev, task)
    objective = task.objective
    if plan.dev is None and _one_row_a_class(data):
        warn(
            "Hardly a class has two rows that a split can part, so nothing could be validated: "
            "there is no score, and the probabilities are not calibrated. Add rows, or give --dev."
        )
        target = replace(objective.uncalibrated(), target_precision=objective.target_precision)
        validation = Validation(data.take(np.arange(0)), validation.scores[:0], "nothing")
    else:
        target = objective.calibrate(
            validation.scores, validation.rows, objective.class_shares(data)
        )
    summary = summarize(data, task, target, validation)
    trained = Trained(
        plan.schema, task.labels, plan.config, model, target, categories, seen, summary
    )
    return trained, validation


def warn_of_leaks(data: Dataset) -> None:
    for name, accuracy in leaking_fields(data).items():
        warn(
            f"{name!r} alone gives the label of {accuracy:.0%} of the rows. If it is filled in "
            "only once the label is known, the scores here are too good: leave it out of "
            f"{_flag(name, data)}."
        )


def summarize(data: Dataset, task: Task, target: Target, validation: Validation) -> dict[str, Any]:
    """Scores are in the metric being optimised, on the validation rows; None where unknown.

    A field's `added` is its gain over the model without it, signed so that more is better.
    """
    objective, rows = task.objective, validation.rows

    def value(scores: np.ndarray | None) -> Any:
        if scores is None or not len(scores):
            return None
        return objective.measure(target, target.probabilities(scores), rows)

    score, fields = value(validation.scores), {}
    for name in data.metadata:
        blank = validation.blank.get(name)
        without = value(validation.without.get(name, blank))
        if (categories := task.categories.get(name)) is None:
            facts = number_facts(name, data)
        else:
            if (unseen := validation.unseen.get(name)) is None:
                unseen = categories.unseen(rows.fields[name]).mean() if len(rows) else 0
            facts = {"categories": len(categories), "unseen": float(unseen)}
        added = None if without is None else objective.sign * (score - without)
        fields[name] = facts | {"added": added, "blank": value(blank)}
    counts = objective.class_totals(data.y, np.ones(len(data))).astype(int)
    probabilities = target.probabilities(validation.scores)
    acceptance = objective.acceptance(target, probabilities, rows) if len(rows) else {}
    return {
        "version": version("textprior"),
        "seed": task.seed,
        "rows": len(data),
        "class_counts": dict(zip(task.labels.names, counts.tolist(), strict=True)),
        "metric": objective.metric,
        "method": validation.method,
        "validation_rows": len(rows),
        "score": score,
        "majority": objective.baseline(objective.class_shares(data), rows) if len(rows) else None,
        "text_only": value(validation.text_only) if fields else score,
        "fields": fields,
    } | acceptance


def _flag(column: str, data: Dataset) -> str:
    return "--meta" if column in data.fields else "--date" if column in data.dates else "--number"


def _one_row_a_class(data: Dataset) -> bool:
    return data.y.ndim == 1 and np.mean(units_by_class(data)[data.y] > 1) < _LEAST_VALIDATED_SHARE
