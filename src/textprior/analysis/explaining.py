"""From a trained model and rows to explanations."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from textprior.explanation.marked import MarkedText
from textprior.explanation.reasons import Basis, FieldEffect
from textprior.explanation.result import Explanation, Explanations
from textprior.inference.cells import ids_in, plain
from textprior.inference.dataset import Dataset, objects
from textprior.inference.model import Marks
from textprior.inference.rows import fold
from textprior.runtime.display import listed, quoted
from textprior.runtime.errors import InputError, warn
from textprior.training.trained import Trained

WhatIf = Mapping[str, Any] | Sequence[Mapping[str, Any]]
"""Metadata column → value to try in place of each row's own, or several such alternatives."""

_ROWS_AT_ONCE = 256


def explain(trained: Trained, data: Dataset, what_if: WhatIf | None = None) -> Explanations:
    """Explain each row's prediction, and the prediction under each alternative."""
    alternatives = [_read_change(trained, change) for change in _alternatives(what_if)]
    found = Explanations()
    for start in range(0, len(data), _ROWS_AT_ONCE):
        block = data.take(np.arange(start, min(start + _ROWS_AT_ONCE, len(data))))
        own = explain_rows(trained, block)
        for change in alternatives:
            cells = {name: objects([tuple(ids)] * len(block)) for name, ids in change.items()}
            others = explain_rows(trained, replace(block, fields=block.fields | cells))
            for explanation, other in zip(own, others, strict=True):
                explanation.what_if.append(replace(other, changed=list(change)))
        found += own
    return found


def find_field(trained: Trained, name: object) -> str:
    """The model's own spelling of a metadata column."""
    fields = trained.schema.meta
    for field in fields:
        if fold(field) == fold(str(name)):
            return field
    fix = f"Choose from: {listed(list(fields))}." if fields else "Train it with --meta to have one."
    raise InputError(f"The model has no metadata column {quoted(name)}. {fix}")


def _alternatives(what_if: Any) -> list[Mapping[str, Any]]:
    changes = [] if what_if is None else what_if if isinstance(what_if, list | tuple) else [what_if]
    if not all(isinstance(change, Mapping) for change in changes):
        raise InputError(
            f"what_if is {quoted(what_if)}. Map metadata columns to values, as in "
            "{'user': 'u17'}, or give a list of such mappings."
        )
    return [change for change in changes if change]


def _read_change(trained: Trained, change: Mapping[str, Any]) -> dict[str, list[str]]:
    cells = {}
    for given, value in change.items():
        name = find_field(trained, given)
        cells[name] = ids_in(plain(value), trained.schema.multi.get(name))
        if unseen := [one for one in cells[name] if one not in trained.categories[name].index]:
            warn(f"Training never saw {listed(unseen)} in {quoted(name)}, so it counts as blank.")
    return cells


def explain_rows(
    trained: Trained, data: Dataset, probabilities: np.ndarray | None = None
) -> list[Explanation]:
    """Explain a few rows. `probabilities`, such as a fold's, choose the class that is explained."""
    scores = trained.model.score(data)
    if probabilities is None:
        probabilities = trained.target.probabilities(scores)
    predicted = trained.target.decide(probabilities)
    directions = trained.target.directions(predicted)
    classes, names = trained.labels.classes.tolist(), trained.labels.names
    cells = data.fields

    def marked(row: int, marks: list[Marks]) -> list[MarkedText]:
        return [
            MarkedText(one.column, data.texts[one.column][row], one.spans, one.weights)
            for one in marks
        ]

    def effect(row: int, name: str, weight: float) -> FieldEffect:
        values, known = list(cells[name][row]), trained.categories[name].index
        return FieldEffect(name, values, any(value in known for value in values), float(weight))

    return [
        Explanation(
            prediction=classes[predicted[row]],
            name=names[predicted[row]],
            probabilities=dict(zip(names, probabilities[row].tolist(), strict=True)),
            kind=why.kind,
            score=float(directions[row] @ scores[row]),
            base=float(why.base),
            texts=marked(row, why.marks),
            fields=[effect(row, name, why.fields.get(name, 0.0)) for name in cells],
            bases=[
                Basis(gamma, marked(row, why.basis_marks[basis]) if why.basis_marks else [])
                for basis, gamma in enumerate([] if why.gamma is None else why.gamma.tolist())
            ],
        )
        for row, why in enumerate(trained.model.explain(data, directions))
    ]
