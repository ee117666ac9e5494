"""Fit any kind of model, then calibrate it and record how it validated."""

from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
from scipy.special import softmax

from textprior.evaluation.calibration import fit_class_boost, fit_temperature, precision_threshold
from textprior.evaluation.leaks import fingerprints, leaking_fields
from textprior.evaluation.metrics import macro_f1, measure
from textprior.features.categories import Categories
from textprior.models.base import Validation
from textprior.models.plan import Plan
from textprior.models.trained import Trained
from textprior.runtime.errors import warn


def train(plan: Plan) -> tuple[Trained, Validation]:
    data = plan.config._affordable(plan.train, plan.task)
    plan = replace(plan, train=data)
    for name, accuracy in leaking_fields(data).items():
        warn(
            f"{name!r} alone gives the label of {accuracy:.0%} of the rows. If it is filled in "
            "only once the label is known, the scores here are too good: leave it out of --meta."
        )
    # Done first, so that little is left to do when the model has used up the time budget.
    categories = {name: Categories.fit(column) for name, column in data.fields.items()}
    seen = np.unique(fingerprints(data))
    model, validation = plan.config._fit(data, plan.dev, plan.task)
    trained = Trained(plan.schema, plan.task.labels, plan.config, model, categories, seen, {})
    rows = validation.rows
    trained.temperature = fit_temperature(validation.scores, rows.y, rows.w)
    probabilities = trained.calibrate(validation.scores)
    if plan.task.metric == "macro_f1":
        trained.class_boost = fit_class_boost(probabilities, rows.y, rows.w, _class_shares(plan))
    trained.summary = summarize(trained, plan, validation)
    if plan.target_precision is not None:
        _choose_threshold(trained, probabilities, rows.y, plan.target_precision)
    return trained, validation


def summarize(trained: Trained, plan: Plan, validation: Validation) -> dict[str, Any]:
    """Scores are in the metric being optimised, on the validation rows; None where unknown.

    A field's `added` is its gain over the model without it, signed so that more is better.
    """
    metric, rows = plan.task.metric, validation.rows

    def value(probabilities: np.ndarray) -> float:
        if metric == "macro_f1":
            return macro_f1(trained.decide(probabilities), rows.y, rows.w)
        return measure(metric, probabilities, rows.y, trained.labels.values, rows.weights)

    def value_of(scores: np.ndarray | None) -> float | None:
        return None if scores is None else value(softmax(scores / trained.temperature, axis=1))

    score = value(trained.calibrate(validation.scores))
    sign = -1 if metric in ("log_loss", "rmse") else 1
    fields = {}
    for name, categories in trained.categories.items():
        blank = value_of(validation.blank.get(name))
        without = value_of(validation.without.get(name))
        without = blank if without is None else without
        unseen = validation.unseen.get(name)
        fields[name] = {
            "categories": len(categories),
            "added": None if without is None else sign * (score - without),
            "blank": blank,
            "unseen": float(
                categories.unseen(rows.fields[name]).mean() if unseen is None else unseen
            ),
        }
    prior = np.broadcast_to(_class_shares(plan), validation.scores.shape)
    counts = np.bincount(plan.train.y, minlength=plan.task.n_classes)
    return {
        "version": version("textprior"),
        "seed": plan.task.seed,
        "rows": len(plan.train),
        "class_counts": dict(zip(trained.labels.names, counts.tolist(), strict=True)),
        "metric": metric,
        "method": validation.method,
        "validation_rows": len(rows),
        "score": score,
        "majority": measure(metric, prior, rows.y, trained.labels.values, rows.weights),
        "text_only": value_of(validation.text_only) if fields else score,
        "fields": fields,
    }


def _class_shares(plan: Plan) -> np.ndarray:
    totals = np.bincount(plan.train.y, plan.train.w, plan.task.n_classes)
    return totals / totals.sum()


def _choose_threshold(
    trained: Trained, probabilities: np.ndarray, y: np.ndarray, target: float
) -> None:
    predicted = trained.decide(probabilities)
    confidence, correct = probabilities[np.arange(len(y)), predicted], predicted == y
    trained.target_precision = target
    trained.threshold = precision_threshold(confidence, correct, target)
    accepted = trained.accepted(confidence)
    trained.summary["coverage"] = float(accepted.mean())
    trained.summary["precision"] = float(correct[accepted].mean()) if accepted.any() else None
    if trained.threshold is None:
        warn(
            f"No threshold reaches a precision of {target:g} on the {len(y):,} validation rows, "
            "so no prediction will be accepted. Lower the target, or train on more rows."
        )
