"""Whole pages: each is one string of HTML, with no script and nothing to fetch."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from textprior.explanation.html import templates
from textprior.labels.tally import Curve
from textprior.report import charts
from textprior.report.instructions import current_instructions
from textprior.report.maps import SIZE, FieldMaps, field_maps
from textprior.report.results import ModelResults, Report
from textprior.report.text import basis_leanings, slices_shown, training_facts
from textprior.runtime.display import counted

_MOST_CLASSES_IN_MATRIX = 10
_PRECISIONS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
_FEWEST_KEPT = 10
_MOST_EFFECTS, _LEAST_SWING = 12, 0.005


def evaluation_page(report: Report) -> str:
    models, scores = report.models, report.models[0].scores
    confusion = scores.get("confusion")
    matrix_fits = confusion and len(confusion["labels"]) <= _MOST_CLASSES_IN_MATRIX
    effects = [one for one in report.effects if one.swing >= _LEAST_SWING]
    effects.sort(key=lambda one: -one.swing)
    with_effect = {one.column for one in effects}
    without_effect = [one.column for one in report.effects if one.column not in with_effect]
    return _render(
        "evaluation.html",
        **vars(report),
        scores=scores,
        confusion=confusion if matrix_fits else None,
        frequency_charts={k: charts.frequency_chart(v) for k, v in report.frequencies.items()},
        effect_charts=[(one, charts.effect_chart(one)) for one in effects[:_MOST_EFFECTS]],
        without_effect=list(dict.fromkeys(without_effect)),
        maps=_maps(models),
    )


def unscored_page(model_file: str, learnt: dict[str, Any]) -> str:
    """Return the page for a model that nothing could validate."""
    return _render(
        "unscored.html", name=Path(model_file).name, model_file=model_file, learnt=learnt
    )


def comparison_page(comparison: Any, source: str) -> str:
    """Return the page for a suite's table, with each model's score drawn as a dot."""
    score = next(column for column in comparison.columns if column.key == comparison.score)
    name = comparison.columns[0].key
    scored = [
        (row[name], row[score.key], row.get(comparison.spread) or 0.0)
        for row in comparison.rows
        if isinstance(row.get(score.key), int | float)
    ]
    low = min((value - spread for _, value, spread in scored), default=0)
    high = max((value + spread for _, value, spread in scored), default=0)
    margin = (high - low) / 12 or 0.01
    return _render(
        "comparison.html",
        comparison=comparison,
        source=source,
        score=score,
        scored=scored,
        low=low - margin,
        high=high + margin,
    )


def _render(file: str, /, **values: Any) -> str:
    page = templates(__package__).get_template(file)
    functions = (
        basis_leanings,
        charts.calibration_chart,
        charts.coverage_chart,
        charts.scatter_chart,
        counted,
        slices_shown,
        threshold_choices,
        training_facts,
    )
    helpers = {function.__name__: function for function in functions}
    instructions = current_instructions()
    return page.render(
        version=version("textprior"), map_size=SIZE, instructions=instructions, **helpers, **values
    )


def threshold_choices(curve: Curve, precision: float | None) -> list[dict[str, float]]:
    """Return the lowest threshold that reaches each of a few precisions above the model's own."""
    found = {}
    for goal in _PRECISIONS:
        reached = np.flatnonzero((curve.precision >= goal) & (curve.kept >= _FEWEST_KEPT))
        if len(reached) and goal > (precision or curve.precision[-1]):
            at = reached[-1]
            found[at] = {
                "goal": goal,
                "threshold": curve.thresholds[at],
                "coverage": curve.coverage[at],
            }
    return list(found.values())[:5]


def _maps(models: list[ModelResults]) -> dict[str, list[tuple[ModelResults, FieldMaps]]]:
    """Return, for each field, the maps of each model that learnt something about it."""
    found: dict[str, list[tuple[ModelResults, FieldMaps]]] = {}
    for model in models:
        for name, learnt in model.categories.items():
            found.setdefault(name, []).append((model, field_maps(learnt)))
    return found
