"""Whole pages: each is one string of HTML, with no script and nothing to fetch."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np

from textprior.explanation.html import templates
from textprior.explanation.result import Explanation
from textprior.report import charts
from textprior.report.evidence import ByFrequency
from textprior.report.facts import basis_leanings, training_facts
from textprior.report.maps import SIZE, FieldMaps, field_maps
from textprior.report.scores import Contestant, class_shares, headlines
from textprior.runtime.display import counted

_MOST_FIELDS = 8
_MOST_CLASSES_IN_MATRIX = 10


@dataclass(frozen=True)
class Rows:
    """The scored rows.

    name: follows "on", as in "on test.csv". cautions: what makes the scores mislead.
    numbered: their positions are those of a file. refitted: the model has since trained on them.
    """

    name: str
    cautions: Sequence[str] = ()
    numbered: bool = False
    refitted: bool = False


def evaluation_page(
    models: list[Contestant],
    rows: Rows,
    frequency: ByFrequency,
    learnt: dict[str, Any],
    explained_mistakes: list[Explanation],
    sign_test: dict[str, Any] | None = None,
) -> str:
    model = models[0]
    trained, scores = model.trained, model.scores
    names = trained.labels.names
    threshold = (
        None if scores.get("precision") is None else (scores["coverage"], scores["precision"])
    )
    confusion = scores.get("confusion")
    return _render(
        "evaluation.html",
        models=models,
        rows=rows,
        scores=scores,
        learnt=learnt,
        leanings=[basis_leanings(basis) for basis in learnt["bases"]],
        facts=training_facts(learnt),
        commonest=names[int(class_shares(trained).argmax())],
        headlines=headlines(models),
        sign_test=sign_test,
        confusion=confusion if confusion and _fits_a_matrix(confusion["labels"]) else None,
        calibration=charts.calibration_chart([one.bins for one in models]),
        overconfidence=float((model.bins[1] - model.bins[2]).sum() / scores["rows"]),
        coverage=charts.coverage_chart([one.evidence for one in models], threshold),
        surest=_surest_half(model),
        frequencies={
            name: charts.frequency_chart(counts)
            for name, counts in list(frequency.counts.items())[:_MOST_FIELDS]
        },
        maps=_maps(models),
        mistakes=[
            (one.position + 1, names[one.data.y[0]], why)
            for one, why in zip(model.evidence.mistakes, explained_mistakes, strict=True)
        ],
    )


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
    return page.render(version=version("textprior"), counted=counted, map_size=SIZE, **values)


def _fits_a_matrix(labels: list[str]) -> bool:
    return len(labels) <= _MOST_CLASSES_IN_MATRIX


def _surest_half(model: Contestant) -> dict[str, float]:
    thresholds, rows, correct = model.evidence.coverage_curve()
    at = np.searchsorted(rows, rows[-1] / 2)
    return {
        "threshold": thresholds[at],
        "coverage": rows[at] / rows[-1],
        "precision": correct[at] / rows[at],
    }


def _maps(models: list[Contestant]) -> dict[str, list[tuple[Contestant, FieldMaps]]]:
    """For each field, the maps of each model that learnt something about it."""
    found: dict[str, list[tuple[Contestant, FieldMaps]]] = {}
    for model in models:
        for name, learnt in list(model.trained.model.categories().items())[:_MOST_FIELDS]:
            if maps := field_maps(model.evidence, name, learnt):
                found.setdefault(name, []).append((model, maps))
    return found
