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
from textprior.labels.cells import Spellings
from textprior.runtime.display import listed, quoted
from textprior.runtime.errors import InputError, warn
from textprior.tasks.evaluate.multilabel_tally import label_cutoffs
from textprior.training.trained import Trained

WhatIf = Mapping[str, Any] | Sequence[Mapping[str, Any]]
"""Metadata column → value to try in place of each row's own, or several such alternatives."""

_ROWS_AT_ONCE = 256


def explain(
    trained: Trained, data: Dataset, what_if: WhatIf | None = None, versus: Any = None
) -> Explanations:
    """Explain each row's prediction, and the prediction under each alternative."""
    alternatives = [_read_change(trained, change) for change in _alternatives(what_if)]
    rival = None if versus is None else find_label(trained, versus)
    found = Explanations()
    for start in range(0, len(data), _ROWS_AT_ONCE):
        block = data.take(np.arange(start, min(start + _ROWS_AT_ONCE, len(data))))
        own = explain_rows(trained, block, versus=rival)
        for change in alternatives:
            others = explain_rows(trained, _changed(block, change), versus=rival)
            for explanation, other in zip(own, others, strict=True):
                explanation.what_if.append(replace(other, changed=list(change)))
        found += own
    return found


def find_field(trained: Trained, name: object) -> str:
    """The model's own spelling of a column that is no text."""
    fields = [column for column in trained.schema.columns if column not in trained.schema.text]
    for field in fields:
        if fold(field) == fold(str(name)):
            return field
    fix = f"Choose from: {listed(fields)}." if fields else "Train it with --meta to have one."
    raise InputError(f"The model has no metadata column {quoted(name)}. {fix}")


def find_label(trained: Trained, label: Any) -> int:
    place = Spellings(trained.labels.classes.tolist()).find(plain(label))
    if place < 0:
        raise InputError(
            f"The model has no label {quoted(label)}. Choose from: {listed(trained.labels.names)}."
        )
    return place


def explain_rows(
    trained: Trained,
    data: Dataset,
    probabilities: np.ndarray | None = None,
    versus: int | None = None,
) -> list[Explanation]:
    """Explain a few rows. `probabilities`, such as a fold's, choose the class that is explained."""
    scores = trained.model.score(data)
    if probabilities is None:
        probabilities = trained.target.probabilities(scores)
    how = _several_labels if trained.labels.multilabel else _one_class
    return how(trained, data, scores, probabilities, versus)


def _one_class(
    trained: Trained, data: Dataset, scores: np.ndarray, chances: np.ndarray, versus: int | None
) -> list[Explanation]:
    target, names = trained.target, trained.labels.names
    predicted = target.decide(chances)
    directions = target.directions(predicted)
    if versus is None:
        return _explained(trained, data, scores, chances, predicted, directions)
    # Where that class is the prediction, the question is why not the next.
    rivals = np.where(predicted == versus, target.rank(chances, 2)[:, 1], versus)
    directions = (directions - target.directions(rivals)) * (1 - 1 / len(names))
    found = _explained(trained, data, scores, chances, predicted, directions)
    return [replace(one, versus=names[rival]) for one, rival in zip(found, rivals, strict=True)]


def _several_labels(
    trained: Trained, data: Dataset, scores: np.ndarray, chances: np.ndarray, versus: int | None
) -> list[Explanation]:
    """Each label has an explanation of its own: those given, or else the likeliest; `versus`."""
    target: Any = trained.target
    given, names = target.decide(chances), trained.labels.names
    asked = []
    for row, ranked in enumerate(np.argsort(-chances, axis=1, kind="stable")):
        own = ranked[given[row, ranked]].tolist() or [int(ranked[0])]
        asked.append(own if versus is None or versus in own else [*own, versus])
    rows, labels = np.arange(len(data)).repeat(list(map(len, asked))), np.concatenate(asked)
    directions, cutoffs = target.directions(labels), label_cutoffs(trained)
    shifts = np.broadcast_to(target.intercepts, len(names)).tolist()
    found = _explained(trained, data.take(rows), scores[rows], chances[rows], labels, directions)
    logits = target.logits(scores)[rows, labels].tolist()
    each = (
        replace(
            one,
            score=logit,
            base=one.base + logit - one.score,
            coupling=logit - one.score - shifts[label],
            threshold=cutoffs[label],
        )
        for one, label, logit in zip(found, labels, logits, strict=True)
    )
    return [replace(next(each), other_labels=[next(each) for _ in own[1:]]) for own in asked]


def _explained(
    trained: Trained,
    data: Dataset,
    scores: np.ndarray,
    chances: np.ndarray,
    labels: np.ndarray,
    directions: np.ndarray,
) -> list[Explanation]:
    """For each row, why `directions @ scores`, which speaks of `labels`, is what it is."""
    names, target = trained.labels.names, trained.target
    predictions, confidence = target.predict(chances).tolist(), target.confidence(chances).tolist()

    def marked(row: int, marks: list[Marks]) -> list[MarkedText]:
        return [
            MarkedText(one.column, data.texts[one.column][row], one.spans, one.weights)
            for one in marks
        ]

    def effect(row: int, name: str, weight: float) -> FieldEffect:
        if name in data.numbers:
            shown = trained.schema.show(name, data.numbers[name][row])
            return FieldEffect(name, [shown] if shown else [], bool(shown), float(weight))
        values, known = list(data.fields[name][row]), trained.categories[name].index
        return FieldEffect(name, values, any(value in known for value in values), float(weight))

    return [
        Explanation(
            prediction=predictions[row],
            confidence=confidence[row],
            name=names[labels[row]],
            probabilities=dict(zip(names, chances[row].tolist(), strict=True)),
            kind=why.kind,
            score=float(directions[row] @ scores[row]),
            base=float(why.base),
            approximate_share=float(why.approximate),
            texts=marked(row, why.marks),
            fields=[effect(row, name, why.fields.get(name, 0.0)) for name in data.metadata],
            bases=[
                Basis(gamma, marked(row, why.basis_marks[basis]) if why.basis_marks else [])
                for basis, gamma in enumerate([] if why.gamma is None else why.gamma.tolist())
            ],
        )
        for row, why in enumerate(trained.model.explain(data, directions))
    ]


def _alternatives(what_if: Any) -> list[Mapping[str, Any]]:
    changes = [] if what_if is None else what_if if isinstance(what_if, list | tuple) else [what_if]
    if not all(isinstance(change, Mapping) for change in changes):
        raise InputError(
            f"what_if is {quoted(what_if)}. Map metadata columns to values, as in "
            "{'user': 'u17'}, or give a list of such mappings."
        )
    return [change for change in changes if change]


def _read_change(trained: Trained, change: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Column → its new cell, as a `Dataset` of one row would hold it."""
    schema, cells = trained.schema, {}
    for given, value in change.items():
        name = find_field(trained, given)
        if name not in schema.meta:
            try:
                cells[name] = schema.values(name, [value])
            except InputError as error:
                raise InputError(str(error).replace("Row 1 of", "The what-if for", 1)) from None
            continue
        ids = ids_in(plain(value), schema.multi.get(name))
        if unseen := [one for one in ids if one not in trained.categories[name].index]:
            warn(f"Training never saw {listed(unseen)} in {quoted(name)}, so it counts as blank.")
        cells[name] = objects([tuple(ids)])
    return cells


def _changed(data: Dataset, cells: dict[str, np.ndarray]) -> Dataset:
    fields, numbers = (
        {name: cells[name].repeat(len(data)) if name in cells else own[name] for name in own}
        for own in (data.fields, data.numbers)
    )
    return replace(data, fields=fields, numbers=numbers)
