"""The one training job, which the command and the estimators both call.

rows → checks → splits → fit → calibrate → refit → save → score the holdout
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from textprior.labels.base import LabelKind
from textprior.labels.cells import Spellings
from textprior.runtime.display import listed
from textprior.runtime.errors import InputError, Parameter, warn
from textprior.tasks.evaluate.result import EvaluationResult, evaluate
from textprior.tasks.models import save_model
from textprior.tasks.train.choice import open_rows
from textprior.tasks.train.preview import preview_of
from textprior.tasks.train.validating import Validated, fit_and_validate
from textprior.training.base import Validation
from textprior.training.request import Request
from textprior.training.settings import Settings
from textprior.training.sources.base import RowSource, label_column_name
from textprior.training.summary import Summary
from textprior.training.trained import Trained
from textprior.validation.leaks import warn_of_leaks

_SHARE_BEFORE_REFIT = 0.45  # of the time budget
_KEPT_FROM_BEFORE_REFIT = ("rows", "metric", "method", "validation_rows", "score", "majority")


@dataclass(frozen=True)
class TrainingResult:
    """What a job gives.

    settings: those of the request, with the formats of numbers and dates settled.
    validated: the model before any refit, with the target that takes the `validation` scores.
    holdout: that model's scores on the held-out rows. like_holdout: beside the earlier model's.
    """

    trained: Trained
    settings: Settings
    validated: Trained
    validation: Validation
    holdout: EvaluationResult | None = None
    like_holdout: EvaluationResult | None = None


def train(
    request: Request,
    show_preview: Callable[[dict[str, Any]], None] | None = None,
    names: tuple[object, object] = ("this model", "the earlier model"),
    for_report: bool = False,
) -> TrainingResult | None:
    """Train one model, or return None after the preview of a dry run.

    `names` are those of the new and the earlier model in the scores of the holdout.
    """
    with open_rows(request) as source:
        request, task = source.request, source.task
        task.labels.other_classes()  # a wrong label is refused before any fit
        changes = _class_changes(task.labels, request.earlier)
        if show_preview is not None:
            show_preview(preview_of(source))
        refits = request.refit and (source.dev is not None or source.counts.held_out > 0)
        if request.refit and not refits:
            warn(Parameter("refit"), " has no dev or held-out rows to add, so there is one fit.")
        if request.run.dry:
            return None
        if request.has_rows:
            warn_of_leaks(source.sample)

        budget = task.budget.share(_SHARE_BEFORE_REFIT) if refits else task.budget
        first = last = fit_and_validate(source, budget)
        if refits:
            whole = source.with_scored_rows()
            task.progress.note(f"Fitting again, on all {whole.counts.training:,} rows...")
            last = fit_and_validate(whole, task.budget)
            changes = _class_changes(whole.task.labels, request.earlier)
            before = {name: getattr(first.summary, name) for name in _KEPT_FROM_BEFORE_REFIT}
            last = replace(last, summary=replace(last.summary, before_refit=before))

        trained = _trained(source, last, changes)
        number, date = source.schema.number or None, source.schema.date or None
        settings = request.settings.copy(number=number, date=date)
        if request.run.output is not None:
            save_model(request.run.output, settings, trained)

        scored = _trained(source, first, {})
        result = TrainingResult(
            trained, settings, replace(scored, target=first.validation_target), first.validation
        )
        if not source.counts.held_out:
            return result
        holdout = evaluate([scored], source.held_out(), names[:1], None, for_report=for_report)
        return replace(result, holdout=holdout, like_holdout=_beside_earlier(source, scored, names))


def _trained(source: RowSource, validated: Validated, changes: dict[str, Any]) -> Trained:
    fit = validated.fit
    summary = _with_reading_notes(replace(validated.summary, **changes), source)
    class_list = None
    if source.classes is not None:
        facts = source.classes.describe(validated.labels, fit.class_counts)
        summary, class_list = replace(summary, listed_classes=facts), source.classes.columns()
    return Trained(
        schema=source.schema,
        labels=validated.labels,
        config=source.request.config,
        model=fit.model,
        target=validated.target,
        categories=fit.categories,
        fingerprints=fit.fingerprints,
        summary=summary,
        class_list=class_list,
    )


def _with_reading_notes(summary: Summary, source: RowSource) -> Summary:
    """Add what later commands need, to read labelled rows as training did."""
    request, labels = source.request, source.task.labels
    options: dict[str, Any] = {} if source.roles is None else source.roles.remembered()
    if request.skip_empty:
        options["skip_empty"] = True
    ignored = list(map(str, request.ignore_label))
    summary = replace(summary, ignored_labels=ignored, options=options)
    if source.roles is not None:
        return replace(summary, label_column=source.roles.label)
    as_matrix = labels.came_as_matrix(labels.as_column(source.given.labels))
    name = label_column_name(source.given.labels)
    return replace(summary, label_name=name, label_matrix=as_matrix or None)


def _class_changes(labels: LabelKind, earlier: Trained | None) -> dict[str, Any]:
    """Return the classes that came and went since an earlier model, and warn of them."""
    if earlier is None:
        return {}
    if not (labels.has_classes and earlier.labels.has_classes):
        return {"new_classes": [], "lost_classes": []}
    new, lost = _absent(labels, earlier.labels), _absent(earlier.labels, labels)
    if new:
        warn(f"These classes are new since the earlier model: {listed(new)}.")
    if lost:
        warn(f"These classes of the earlier model have no rows now: {listed(lost)}.")
    return {"new_classes": new, "lost_classes": lost}


def _absent(labels: LabelKind, others: LabelKind) -> list[str]:
    known = Spellings(others.names)
    return [name for name in labels.names if known.find(name) < 0]


def _beside_earlier(
    source: RowSource, new: Trained, names: tuple[object, object]
) -> EvaluationResult | None:
    """Score both models on the held-out rows that neither trained on, if they can be compared."""
    earlier = source.request.earlier
    if earlier is None:
        return None
    try:
        if new.labels.kind != earlier.labels.kind:
            kinds = new.labels.description, earlier.labels.description
            raise InputError(f"One of them gives {kinds[0]}, and the other {kinds[1]}.")
        frame, labels = next(iter(source.held_out()))
        seen = [model.in_training(model.schema.dataset(frame)) for model in (new, earlier)]
        fresh = np.flatnonzero(~(seen[0] | seen[1]))
        if not len(fresh):
            raise InputError("One of them trained on every held-out row. Add newer rows.")
        rows = [(frame[fresh], labels[fresh])]
        return evaluate([new, earlier], rows, names, None, for_report=False)
    except InputError as error:  # the new model is none the worse for it
        warn(f"The model is not compared with {names[1]}. ", error.args)
        return None
