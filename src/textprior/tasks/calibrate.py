"""New calibration and thresholds for a fitted model, from fresh labelled rows."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.labels.base import LabelKind
from textprior.runtime.display import counted, listed
from textprior.runtime.errors import InputError, Parameter, warn
from textprior.training.trained import Trained
from textprior.validation.copies import repeated_rows, with_copies
from textprior.validation.thresholds import with_thresholds

_FEWEST_ROWS = 30
_ROWS_AT_ONCE = 10_000


def recalibrate(
    trained: Trained,
    frame: Any,
    labels: Any,
    *,
    target_precision: float | None = None,
    per_class: bool | None = None,
) -> Trained:
    """The same weights under a new target. What is not given stays as the model had it."""
    old, summary = trained.target, trained.summary
    goal = old.target_precision if target_precision is None else target_precision
    if goal is not None and not (isinstance(goal, Real) and 0 < goal < 1):
        raise InputError(f"The target precision is {goal!r}. Give a share such as 0.95.")
    per_class = old.class_thresholds is not None if per_class is None else per_class
    if per_class and goal is None:
        example = Parameter("target_precision", 0.9)
        raise InputError(Parameter("per_class"), " needs a target. Add one, as in ", example, ".")
    kind = trained.labels
    rows, left_out = _fresh_rows(trained, frame, labels)
    blocks = np.array_split(np.arange(len(rows)), -(-len(rows) // _ROWS_AT_ONCE))
    scores = np.concatenate([trained.model.score(rows.take(block)) for block in blocks])
    counts = np.array(list(summary["class_counts"].values()))
    new = kind.calibrate(scores, rows, counts / summary["rows"])
    if goal is not None:
        claims = kind.claims(new, new.probabilities(scores), rows)
        new = with_thresholds(new, claims, rows, goal, per_class)

    def judged(target: Any) -> dict[str, Any]:
        probabilities = target.probabilities(scores)
        loss = kind.measure(target, probabilities, rows, "log_loss")
        return {"log_loss": loss} | kind.acceptance(target, probabilities, rows)

    before, after = judged(old), judged(new)
    before.pop("by_class", None)
    facts = {"rows": len(rows), **left_out, "log_loss": after.pop("log_loss"), "before": before}
    return replace(trained, target=new, summary=summary | after | {"calibration": facts})


def _fresh_rows(trained: Trained, frame: Any, labels: Any) -> tuple[Dataset, dict[str, int]]:
    """The labelled rows that the model has not seen, and counts of those left out."""
    data, classes = trained.schema.dataset(frame), trained.labels
    if labels is None or isinstance(labels, str):
        raise InputError("Pass the labels themselves: calibrate(frame, frame['label']).")
    data = classes.attach(data, labels)
    if len(data.y) != len(data):
        raise InputError(
            f"There are {len(data):,} rows but {len(data.y):,} labels. Give one for each row."
        )
    empty = classes.is_empty(labels)
    ignored = classes.is_ignored(labels) & ~empty
    seen = trained.in_training(data) & ~(empty | ignored)
    reasons = {
        "empty_labels": (empty, "with an empty label"),
        "ignored_labels": (ignored, "with a label that training ignored"),
        "in_training": (seen, "that the model trained on"),
    }
    for rows, reason in reasons.values():
        if rows.any():
            warn(f"Left out {counted(int(rows.sum()), 'row')} {reason}.")
    kept = ~(empty | ignored | seen)
    fresh = with_copies(data.take(np.flatnonzero(kept)))
    if (distinct := len(fresh) - repeated_rows(fresh)) < _FEWEST_ROWS:
        raise InputError(
            f"Too few rows to calibrate on: {distinct:,} of the {len(data):,} are labelled, "
            f"distinct and were not in training. Give at least {_FEWEST_ROWS}, and better hundreds."
        )
    _check_labels(classes, labels, kept, fresh.y)
    return fresh, {name: int(rows.sum()) for name, (rows, _) in reasons.items()}


def _check_labels(classes: LabelKind, labels: Any, kept: np.ndarray, y: np.ndarray) -> None:
    """Rows of a new class stay, because they will come in service too, and be answered wrongly."""
    of_rows, known = classes.unknown(labels), classes.is_known(y)
    unknown = [name for row in np.flatnonzero(kept) for name in of_rows[row]]
    errors = counted(int(np.sum(~known)), "error")
    effect = "They are left out." if known.all() else f"That counts as {errors}."
    if not known.any():
        raise InputError(
            f"No row has a label that the model knows, such as {listed(classes.names, 3)}. "
            "Name the label column with --label, or train on these labels."
        )
    if unknown:
        warn(f"The model was never trained on {listed(list(dict.fromkeys(unknown)))}. {effect}")
