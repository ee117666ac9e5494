"""The HTML reports of `evaluate` and `train`: from a model and its scored rows to plain results."""

import calendar
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.dates import DAY, show_date
from textprior.labels.tally import Scored, Tally
from textprior.report.page import evaluation_page, unscored_page
from textprior.report.results import EffectCurves, ModelResults, Report, ScoredRows, Suspect
from textprior.runtime.atomic import atomic_write
from textprior.tasks.evaluate.diagnostics import MOST_FIELDS, Diagnostics, Mistake
from textprior.tasks.evaluate.effects import Effect, learnt_categories, number_effects
from textprior.tasks.evaluate.scoring import MOST_PROBABILITIES, Evaluation
from textprior.tasks.explain import explain_rows
from textprior.tasks.inspect import inspection
from textprior.training.base import Validation
from textprior.training.trained import Trained

_LINES = 4  # in a chart of a number's effect
_POINT_NAMES: dict[str, Callable[[float], str]] = {
    "value": lambda x: f"{x:,.0f}" if 1e4 <= abs(x) < 1e7 else f"{x:.4g}",
    "date": show_date,
    "hour": lambda hour: f"{hour:02.0f}:00",
    "weekday": lambda day: calendar.day_abbr[int(day)],
    "month": lambda month: calendar.month_abbr[int(month) + 1],
}


def report_of(
    evaluation: Evaluation, diagnostics: Diagnostics, names: Sequence[str], rows: ScoredRows
) -> Report:
    """names: the files of the models."""
    trained, tally = evaluation.trained, evaluation.tally
    samples = [one.rows for one in diagnostics.samples if one.rows is not None]
    models = list(
        map(_model_results, _model_names(names), evaluation.models, evaluation.tallies, samples)
    )
    models[0] = replace(models[0], scores=evaluation.to_dict())
    weak, tried = diagnostics.weak_slices()
    charted = diagnostics.frequencies if tally.is_share else {}
    return Report(
        models,
        names[0],
        rows,
        tally.metric,
        tally.titles(),
        tally.template,
        commonest=trained.labels.names[tally.commonest],
        learnt=inspection(trained),
        suspects=[_suspect(trained, one) for one in diagnostics.mistakes],
        sure=tally.sure,
        sure_errors=diagnostics.sure_errors,
        weak_slices=weak,
        slices_tried=tried,
        frequencies={name: one.groups()[1] for name, one in charted.items()},
        effects=[_curves(trained, one) for one in number_effects(trained, samples[0])],
    )


def report_validation(
    path: Path, trained: Trained, validation: Validation, name: Path, *, dev: bool
) -> None:
    """The page for the rows that tuned a model: `dev` rows, or else folds of its training rows."""
    if trained.summary.score is None:
        write_page(path, unscored_page(str(name), inspection(trained)))
        return
    data, evaluation, target = validation.rows, Evaluation(trained), trained.target
    diagnostics = Diagnostics(evaluation, own_rows=not dev)
    evaluation.observers.append(diagnostics)
    known = trained.labels.is_known(data.y)
    if not dev and (data.groups is not None or data.times is not None):
        diagnostics.frequencies = {}  # such a fold saw far less of a category, often nothing
    blocks = 1 + validation.scores.size // MOST_PROBABILITIES
    for block in np.array_split(np.flatnonzero(known), blocks):
        rows, chances = data.take(block), target.probabilities(validation.scores[block])
        novelty = None if validation.novelty is None else validation.novelty[block]
        decided = target.decide(chances)
        evaluation.count([Scored(block, rows, [[]] * len(rows), chances, decided, novelty)])
    cautions = [
        "These rows also tuned and calibrated the model, so the scores lean a little high. "
        "For an independent score, evaluate it on other rows."
    ]
    if not known.all():
        cautions.append(
            f"This page leaves out {np.sum(~known):,} rows of classes that training lacks."
        )
    if np.ptp(data.w):
        cautions.append("Training weighted the rows. Here each row counts once.")
    scored = ScoredRows(validation.method, cautions, refitted=not dev)
    write_page(path, evaluation_page(report_of(evaluation, diagnostics, [str(name)], scored)))


def source_name(source: str | None) -> str:
    if source is None:
        return "held-out rows"
    return "standard input" if source == "-" else Path(source).name or source


def write_page(path: str | os.PathLike[str], page: str) -> None:
    with atomic_write(path) as file:
        file.write(page.encode())


def _model_results(name: str, trained: Trained, tally: Tally, sample: Dataset) -> ModelResults:
    categories = {}
    for field, found in list(trained.model.categories().items())[:MOST_FIELDS]:
        if learnt := learnt_categories(trained, field, found, sample):
            categories[field] = learnt
    scores = tally.to_dict(), tally.intervals(), tally.baselines()
    return ModelResults(name, *scores, tally.bins, tally.curve(), tally.points(), categories)


def _suspect(trained: Trained, mistake: Mistake) -> Suspect:
    """The wrong answer, explained: against the row's class, or among several labels by itself."""
    kind = trained.labels
    truth = kind.shown_labels(mistake.data)
    versus = truth[0] if truth and kind.exclusive and kind.has_classes else None
    [row] = explain_rows(trained, mistake.data, mistake.probabilities, versus)
    others = (one for one in row.other_labels if one.name == kind.names[mistake.answer])
    why = row if row.name == kind.names[mistake.answer] else next(others, row)
    return Suspect(
        mistake.position + 1, [*truth, *mistake.unknown], replace(why, other_labels=[], levels=[])
    )


def _curves(trained: Trained, effect: Effect) -> EffectCurves:
    names = trained.labels.names
    moved = np.argsort(-np.ptp(effect.probabilities, axis=0), kind="stable")[:_LINES].tolist()
    shown = [1] if trained.labels.is_binary else sorted(moved)
    points = [_POINT_NAMES[effect.along](x) for x in effect.grid.tolist()]
    if effect.along == "date":  # the day, or the time where days would repeat
        days = [point[:10] for point in points]
        points = days if np.ptp(effect.grid) > 7 * DAY else [point[5:16] for point in points]
    if not trained.labels.has_classes and (values := trained.target.values) is not None:
        places = (values - values[0]) / (values[-1] - values[0])
        line = {"Estimate": effect.probabilities @ places}
        blank = {} if effect.missing is None else {"Estimate": effect.missing @ places}
        return EffectCurves(
            effect.column, effect.along, points, line, blank, tuple(values[[0, -1]])
        )
    lines = {names[k]: effect.probabilities[:, k] for k in shown}
    missing = {} if effect.missing is None else {names[k]: effect.missing[k] for k in shown}
    return EffectCurves(effect.column, effect.along, points, lines, missing)


def _model_names(paths: Sequence[str]) -> list[str]:
    """File names without their folders, unless only the folders tell them apart."""
    names = [Path(path).name for path in paths]
    return names if len(set(names)) == len(names) else list(paths)
