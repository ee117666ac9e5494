"""From a trained model and rows to explanations."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from textprior.explanation.reasons import Basis, FieldEffect, MarkedText
from textprior.explanation.result import Explanation, Explanations
from textprior.inference.cells import CellError, ids_in, plain
from textprior.inference.dataset import Dataset, objects
from textprior.inference.model import Attribution, Marks
from textprior.inference.rows import fold
from textprior.labels.base import Question
from textprior.runtime.display import listed, quoted
from textprior.runtime.errors import InputError, Parameter, Part, warn
from textprior.training.trained import Trained

WhatIf = Mapping[str, Any] | Sequence[Mapping[str, Any]]
"""Metadata column → value to try in place of each row's own, or several such alternatives."""

_ROWS_AT_ONCE = 256


def explain(
    trained: Trained, data: Dataset, what_if: WhatIf | None = None, versus: Any = None
) -> Explanations:
    """Explain each row's prediction, and the prediction under each alternative."""
    alternatives = [_read_change(trained, change) for change in _alternatives(what_if)]
    check_versus(trained, versus)
    found = Explanations()
    for start in range(0, len(data), _ROWS_AT_ONCE):
        block = data.take(np.arange(start, min(start + _ROWS_AT_ONCE, len(data))))
        own = explain_rows(trained, block, versus=versus)
        for change in alternatives:
            others = explain_rows(trained, _changed(block, change), versus=versus)
            for explanation, other in zip(own, others, strict=True):
                explanation.what_if.append(replace(other, changed=list(change)))
        found += own
    return found


def find_field(trained: Trained, name: object) -> str:
    """Return the model's own spelling of a field, a number or a date."""
    fields = [*trained.schema.meta, *trained.schema.number, *trained.schema.date]
    for field in fields:
        if fold(field) == fold(str(name)):
            return field
    fix: Part = f"Choose from: {listed(fields)}."
    if not fields:
        fix = ("Train it with ", Parameter("meta"), " to have one.")
    raise InputError(f"The model has no metadata column {quoted(name)}. ", fix)


def check_versus(trained: Trained, versus: Any) -> None:
    """Refuse a label that the model lacks, even if there are no rows to explain."""
    no_rows = np.zeros((0, len(trained.labels)))
    trained.labels.questions(trained.target, no_rows, no_rows, versus)


def explain_rows(
    trained: Trained, data: Dataset, probabilities: np.ndarray | None = None, versus: Any = None
) -> list[Explanation]:
    """Explain a few rows. `probabilities`, such as a fold's, choose the class that is explained."""
    target, scores = trained.target, trained.model.score(data)
    if probabilities is None:
        probabilities = target.probabilities(scores)
    predictions = target.predict(probabilities).tolist()
    confidences = target.confidence(probabilities).tolist()
    questions = trained.labels.questions(target, scores, probabilities, versus)
    rows = np.array([question.row for question in questions])
    directions = np.array([question.direction for question in questions])
    attributions = trained.model.explain(data.take(rows), directions)
    found: dict[int, Explanation] = {}
    for question, why in zip(questions, attributions, strict=True):
        row = question.row
        score = float(question.direction @ scores[row])
        one = _explanation(trained, data, question, why, score, predictions[row], confidences[row])
        if row not in found:
            found[row] = one
        elif one.level is None:
            found[row].other_labels.append(one)
        else:
            found[row].levels.append(one)
    return list(found.values())


def _explanation(
    trained: Trained,
    data: Dataset,
    question: Question,
    why: Attribution,
    score: float,
    prediction: Any,
    confidence: float,
) -> Explanation:
    row = question.row

    def marked(marks: list[Marks]) -> list[MarkedText]:
        return [
            MarkedText(one.column, data.texts[one.column][row], one.spans, one.weights)
            for one in marks
        ]

    def effect(name: str) -> FieldEffect:
        weight = float(why.fields.get(name, 0.0))
        if name in data.embeddings:
            present = bool(data.embeddings[name][row].any())
            return FieldEffect(name, ["vector"] if present else [], present, weight)
        if name in data.numbers:
            shown = trained.schema.show(name, data.numbers[name][row])
            return FieldEffect(name, [shown] if shown else [], bool(shown), weight)
        values = list(data.fields[name][row])
        seen = not trained.categories[name].unseen(data.fields[name][row : row + 1])[0]
        return FieldEffect(name, values, seen, weight)

    shares = [] if why.gamma is None else why.gamma.tolist()
    return Explanation(
        prediction=prediction,
        confidence=confidence,
        name=question.name,
        probabilities=question.probabilities,
        kind=why.kind,
        score=score + question.offset,
        base=float(why.base) + question.offset,
        approximate_share=float(why.approximate),
        texts=marked(why.marks),
        fields=list(map(effect, (*data.metadata, *data.embeddings))),
        bases=[
            Basis(share, marked(why.basis_marks[basis]) if why.basis_marks else [])
            for basis, share in enumerate(shares)
        ],
        versus=question.versus,
        threshold=question.threshold,
        coupling=question.coupling,
        level=question.level,
        range=question.range,
        scale=question.scale,
    )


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
            except CellError as error:
                raise InputError(f"The what-if for column {quoted(name)} ", error.problem) from None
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
