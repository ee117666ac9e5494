"""Whole pages: each is one string of HTML, with no script and nothing to fetch."""

from importlib.metadata import version
from typing import Any

import numpy as np

from textprior.explanation.html import templates
from textprior.report import charts
from textprior.report.facts import basis_leanings, training_facts
from textprior.report.maps import SIZE, FieldMaps, field_maps
from textprior.report.results import Curve, ModelResults, Report
from textprior.report.score_lines import score_names, slices_shown
from textprior.runtime.display import counted

_MOST_CLASSES_IN_MATRIX = 10
_PRECISIONS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
_FEWEST_KEPT = 10
_MOST_EFFECTS, _LEAST_SWING = 12, 0.005


def evaluation_page(report: Report) -> str:
    models, scores = report.models, report.models[0].scores
    several, confusion = report.learnt["multilabel"], scores.get("confusion")
    own = None if scores.get("precision") is None else (scores["coverage"], scores["precision"])
    if several:
        own = scores["micro_recall"], scores["micro_precision"]
    fits = confusion and len(confusion["labels"]) <= _MOST_CLASSES_IN_MATRIX
    felt = [one for one in report.effects if one.swing >= _LEAST_SWING]
    felt, moving = sorted(felt, key=lambda one: -one.swing), {one.column for one in felt}
    return _render(
        "evaluation.html",
        **vars(report),
        scores=scores,
        several=several,
        titles=score_names(scores),
        spec=".3f" if several else ".1%",
        confusion=confusion if fits else None,
        calibration=charts.calibration_chart(
            [one.bins for one in models], "Probability of a label" if several else "Confidence"
        ),
        mean_confidence=float(models[0].bins[1].sum() / scores["rows"]),
        coverage=charts.coverage_chart(
            [one.curve for one in models], own, "Recall" if several else "Share of rows kept"
        ),
        thresholds=_thresholds(models[0].curve, own[1] if several and own else None),
        frequency_charts={k: charts.frequency_chart(v) for k, v in report.frequencies.items()},
        effect_charts=[(one, charts.effect_chart(one)) for one in felt[:_MOST_EFFECTS]],
        unfelt=list(
            dict.fromkeys(one.column for one in report.effects if one.column not in moving)
        ),
        maps=_maps(models),
    )


def unscored_page(name: str, learnt: dict[str, Any]) -> str:
    """For a model that nothing could validate."""
    return _render("unscored.html", name=name, learnt=learnt, several=learnt["multilabel"])


def comparison_page(comparison: Any, source: str) -> str:
    """`comparison`: a suite's table, with its `score` drawn as one dot a model."""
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


def _render(template: str, **values: Any) -> str:
    page = templates(__package__).get_template(template)
    helpers = {one.__name__: one for one in (basis_leanings, counted, slices_shown, training_facts)}
    return page.render(version=version("textprior"), map_size=SIZE, **helpers, **values)


def _thresholds(curve: Curve, precision: float | None) -> list[dict[str, float]]:
    """The lowest threshold that reaches each of a few precisions above the model's own."""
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
    """For each field, the maps of each model that learnt something about it."""
    found: dict[str, list[tuple[ModelResults, FieldMaps]]] = {}
    for model in models:
        for name, learnt in model.categories.items():
            found.setdefault(name, []).append((model, field_maps(learnt)))
    return found
