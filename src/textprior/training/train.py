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
from textprior.validation.copies import Fingerprints
from textprior.validation.leaks import leaking_fields
from textprior.validation.ranges import number_facts
from textprior.validation.thresholds import with_thresholds

_LEAST_VALIDATED_SHARE = 0.2  # of the rows; below it, a score would mostly count absent classes


def train(plan: Plan) -> tuple[Trained, Validation]:
    data = plan.trainer.affordable(plan.train, plan.task)
    data = with_late_labels_spread(data, plan.task.labels.names)
    warn_of_leaks(data)
    # Done first, so that little is left to do when the model has used up the time budget.
    seen = Fingerprints.of(data)
    categories = {name: Categories.fit(column) for name, column in data.fields.items()}
    task = replace(plan.task, categories=categories)
    model, validation = plan.trainer.fit(data, plan.dev, task)
    labels = task.labels
    if plan.dev is None and task.labels.exclusive and _one_row_a_class(data):
        warn(
            "Hardly a class has two rows that a split can part, so nothing could be validated: "
            "there is no score, and the probabilities are not calibrated. Add rows, or give --dev."
        )
        target = replace(labels.uncalibrated(), target_precision=plan.settings.target_precision)
        validation = Validation(data.take(np.arange(0)), validation.scores[:0], "nothing")
    else:
        target = calibrated(plan, validation, labels.class_shares(data))
    summary = summarize(data, task, target, validation)
    trained = Trained(
        plan.schema, task.labels, plan.config, model, target, categories, seen, summary
    )
    return trained, validation


def calibrated(plan: Plan, validation: Validation, class_shares: np.ndarray) -> Target:
    """Return the calibrated target, with its thresholds if a precision is asked for."""
    labels, rows, settings = plan.task.labels, validation.rows, plan.settings
    target = labels.calibrate(validation.scores, rows, class_shares)
    if settings.target_precision is None:
        return target
    claims = labels.claims(target, target.probabilities(validation.scores), rows)
    return with_thresholds(target, claims, rows, settings.target_precision, settings.per_class)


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
    labels, rows = task.labels, validation.rows

    def value(scores: np.ndarray | None) -> Any:
        if scores is None or not len(scores):
            return None
        return labels.measure(target, target.probabilities(scores), rows)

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
        added = None if without is None else labels.sign * (score - without)
        fields[name] = facts | {"added": added, "blank": value(blank)}
    counts = labels.class_totals(data.y, np.ones(len(data))).astype(int)
    probabilities = target.probabilities(validation.scores)
    acceptance = labels.acceptance(target, probabilities, rows) if len(rows) else {}
    return {
        "version": version("textprior"),
        "seed": task.seed,
        "rows": len(data),
        "class_counts": dict(zip(task.labels.names, counts.tolist(), strict=True)),
        "metric": labels.metric,
        "method": validation.method,
        "validation_rows": len(rows),
        "score": score,
        "majority": labels.baseline(labels.class_shares(data), rows) if len(rows) else None,
        "text_only": value(validation.text_only) if fields else score,
        "fields": fields,
    } | acceptance


def _flag(column: str, data: Dataset) -> str:
    return "--meta" if column in data.fields else "--date" if column in data.dates else "--number"


def _one_row_a_class(data: Dataset) -> bool:
    return bool(np.mean(units_by_class(data)[data.y] > 1) < _LEAST_VALIDATED_SHARE)
