"""Fitting a model, measuring it, and setting its thresholds.

A model is measured on the dev rows, or else on later rows, or else by cross-validation. For later
rows, a second model is fitted on the earlier ones. It gives the score and the thresholds, and the
model that is kept is the one that would have been fitted without any time split.
"""

from dataclasses import dataclass, replace

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.targets import Target
from textprior.labels.base import LabelKind
from textprior.runtime.budget import Budget
from textprior.runtime.display import listed
from textprior.runtime.errors import Parameter, warn
from textprior.training.base import Validation
from textprior.training.fits import Fit, can_be_cross_validated
from textprior.training.novelty import HeldAnswers, with_novelty, with_ranks_of
from textprior.training.sources.base import (
    FitStage,
    RowSource,
    has_something_to_learn,
    quietly,
    warn_of_repeated,
)
from textprior.training.summary import Summary, summarize
from textprior.training.weights import class_factors
from textprior.validation.splits import holdout

# The later rows are a fifth of a large table, and up to a third of a small one.
_LATER_SHARES, _ENOUGH_LATER_ROWS = (1 / 5, 1 / 3), 1_000
_SHARE_TO_MEASURE = 0.4  # of the time budget, for the fits that are not kept


@dataclass(frozen=True)
class Validated:
    """A fit with its calibrated target, and the validation that measured it.

    validation_target: turns the validation's scores into answers, under the same thresholds.
    """

    fit: Fit
    labels: LabelKind
    target: Target
    summary: Summary
    validation: Validation
    validation_target: Target


@dataclass(frozen=True)
class _Measurement:
    """A fit, and its scores of rows that it did not learn from."""

    fit: Fit
    target: Target
    validation: Validation

    def value(self, metric: str | None = None) -> float:
        probabilities = self.target.probabilities(self.validation.scores)
        return self.fit.labels.measure(self.target, probabilities, self.validation.rows, metric)


def fit_and_validate(source: RowSource, budget: Budget) -> Validated:
    """Fit the model to keep, with the thresholds and the summary of its validation."""
    start = _start_of_later_rows(source)
    later = None if start is None else _later_rows(source, start)
    measuring = budget.share(_SHARE_TO_MEASURE)
    undecayed = earlier = None
    if source.decay() is not None and (later is not None or source.dev is not None):
        stage = FitStage("undecayed", before=np.inf if start is None else start)
        undecayed = _measure(source, stage, measuring.share(1 if later is None else 0.5), later)
    if start is not None:
        stage = FitStage("earlier", before=start, decay=source.decay(start), watched=later)
        earlier = _measure(source, stage, measuring, later)
    kept = _measure(source, FitStage(decay=source.decay(), watched=source.dev), budget, None)
    _remove_checkpoints(source, "undecayed", "earlier")

    measured = earlier or kept
    rows = measured.validation.rows
    repeated = None
    if later is not None or source.dev is not None:  # no split keeps copies apart from those
        repeated = measured.fit.fingerprints.has_texts(rows)
        warn_of_repeated(repeated, "dev" if later is None else "later")
    target = with_ranks_of(measured.target, kept.target)
    target = validation_target = _with_thresholds(source, target, measured, repeated)
    if earlier is not None:
        with quietly():
            validation_target = _with_thresholds(source, earlier.target, earlier, repeated)

    summary = summarize(
        replace(kept.fit, labels=measured.fit.labels),
        validation_target,
        measured.validation,
        source.task.seed,
    )
    summary = replace(summary, copies=source.counts.copies)
    if source.dev is not None and repeated is not None:
        summary = replace(summary, dev_copies=int(repeated.sum()))
    if start is not None:
        summary = replace(summary, validated_from=source.show_time(start))
    if undecayed is not None:
        summary = replace(summary, without_half_life=undecayed.value())
        _warn_if_decay_hurts(measured, undecayed)
    labels = source.task.labels
    return Validated(kept.fit, labels, target, summary, measured.validation, validation_target)


def _start_of_later_rows(source: RowSource) -> float | None:
    """Return the time from which rows validate a fit on the earlier ones, if any do."""
    sample, labels = source.sample, source.task.labels
    if sample.times is None or source.dev is not None:
        return None
    share = float(np.clip(_ENOUGH_LATER_ROWS / source.counts.training, *_LATER_SHARES))
    earlier_places, later_places = holdout(sample, share, source.task.seed)
    earlier = sample.take(earlier_places)
    totals = labels.class_totals(earlier.y, earlier.w)
    learnable = has_something_to_learn(totals, labels) and can_be_cross_validated(earlier, labels)
    if not learnable or not sample.w[later_places].any():
        warn(
            "The earlier rows have too few classes or rows to be scored on the later ones, so "
            "validation ignores the times, and tells nothing of drift."
        )
        return None
    late = np.flatnonzero((totals == 0) & (source.counts.class_rows > 0))
    if len(late):
        warn(
            f"Only the latest rows have {listed([labels.names[place] for place in late])}. The "
            "model learns from them, but validation counts them as errors, as a new class would be."
        )
    return float(sample.times[later_places].min())


def _later_rows(source: RowSource, start: float) -> Dataset:
    rows, labels = source.rows_from(start), source.task.labels
    totals = labels.class_totals(source.sample.y, source.sample.w)
    factors = class_factors(source.request.settings.class_weight, totals, labels)
    return rows if factors is None else rows.updated(weights=rows.w * factors[rows.y])


def _measure(
    source: RowSource, stage: FitStage, budget: Budget, later: Dataset | None
) -> _Measurement:
    task = replace(source.task, budget=budget)
    if stage.name:
        about = "without the half-life" if stage.name == "undecayed" else "on the earlier rows"
        task.progress.note(f"Fitting {about}, to validate...")
        if task.checkpoint is not None:
            name = f"{task.checkpoint.name}.{stage.name}"
            task = replace(task, checkpoint=task.checkpoint.with_name(name))
    fit = source.fit(stage, task)

    # A listed class has its descriptions to learn from, even when its only row is held out.
    has_folds = source.classes is not None or can_be_cross_validated(source.sample, task.labels)
    if source.dev is None and not len(source.sample):
        warn(
            "There are no labelled rows, so nothing was validated. The confidences are raw "
            "similarities, not probabilities, and no precision is promised until calibrate has "
            "true labels."
        )
    elif source.dev is None and not has_folds:
        warn(
            "Most classes have only one row, one repeated text or one group, so nothing could be "
            "validated. There is no score, and the probabilities are not calibrated. Add rows, "
            "or give ",
            [Parameter("dev"), "."],
        )
        nothing = replace(_take(fit.validation, np.arange(0)), method="nothing")
        fit = replace(fit, validation=nothing)
    if later is not None:
        validation = _validation_on(later, fit, "later rows")
    elif source.dev is not None:
        validation = _with_unknown_classes(fit, source.dev)
    else:
        validation = fit.validation
    weights = validation.rows.given_weights
    if weights is not None and weights.any() and not weights.all():
        validation = _take(validation, np.flatnonzero(weights))
    target = fit.calibrated()
    if source.request.config.has_novelty and task.labels.has_novelty:
        in_folds = later is None and source.dev is None
        target, validation = with_novelty(target, fit, validation, in_folds)
    if later is not None:  # every class counts there, unlike in folds
        fit = replace(fit, labels=task.labels)
    return _Measurement(fit, target, validation)


def _validation_on(rows: Dataset, fit: Fit, method: str) -> Validation:
    blank = {name: fit.scores(rows.blank(name)) for name in rows.metadata}
    unseen = {
        name: float(categories.unseen(rows.fields[name]).mean())
        for name, categories in fit.categories.items()
    }
    text_only = fit.scores(rows.blank(*rows.metadata)) if rows.metadata else None
    return Validation(rows, fit.scores(rows), method, text_only, blank, unseen=unseen)


def _with_unknown_classes(fit: Fit, dev: Dataset) -> Validation:
    """Add the dev rows of classes that training lacks. No learner saw them, and they are errors."""
    unknown = dev.take(np.flatnonzero(~fit.labels.is_known(dev.y)))
    if not len(unknown):
        return fit.validation
    scores = fit.scores(unknown)
    rows = fit.validation.rows.followed_by(unknown)
    return fit.validation.with_rows(rows, lambda known: np.vstack([known, scores]))


def _take(validation: Validation, places: np.ndarray) -> Validation:
    return validation.with_rows(validation.rows.take(places), lambda scores: scores[places])


def _with_thresholds(
    source: RowSource, target: Target, measured: _Measurement, repeated: np.ndarray | None
) -> Target:
    """Return `target` with the thresholds, or the range, that a measurement calls for."""
    settings, validation = source.request.settings, measured.validation
    precision = settings.target_precision
    if not len(validation.rows):
        return replace(target, target_precision=precision)
    probabilities = measured.target.probabilities(validation.scores)
    if precision is None:
        return source.task.labels.with_range(target, probabilities, validation.rows)
    held = HeldAnswers(
        source.task.labels, validation.rows, probabilities, validation.novelty, repeated
    )
    return held.with_thresholds(target, precision, settings.per_class)


def _warn_if_decay_hurts(decayed: _Measurement, undecayed: _Measurement) -> None:
    """Warn where the metric and the log loss agree, since the metric alone is noisy."""
    labels = decayed.fit.labels
    with_decay, without = decayed.value(), undecayed.value()
    is_worse = labels.sign * (without - with_decay) > 0
    if is_worse and undecayed.value("log_loss") < decayed.value("log_loss"):
        warn(
            f"The half-life hurts: validation {labels.metric} is {with_decay:.3f} with it, and "
            f"{without:.3f} without. Give a longer one, or leave out ",
            [Parameter("half_life"), "."],
        )


def _remove_checkpoints(source: RowSource, *stages: str) -> None:
    checkpoint = source.task.checkpoint
    if checkpoint is not None:
        for stage in stages:
            checkpoint.with_name(f"{checkpoint.name}.{stage}").unlink(missing_ok=True)
