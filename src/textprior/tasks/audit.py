"""Which labels of a table are probably wrong, and which classes are not told apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from textprior.inference.dataset import Dataset, objects
from textprior.inference.rows import fold
from textprior.tasks.listing import given_columns, listing
from textprior.tasks.out_of_fold import out_of_fold
from textprior.training.sources.memory import RowsInMemory
from textprior.validation.label_noise import alike_classes


@dataclass(frozen=True)
class Audit:
    """table: every row, the most suspect first. findings: plain JSON."""

    table: pl.DataFrame
    findings: dict[str, Any]


def audit(source: RowsInMemory, keep: Sequence[str] = ()) -> Audit:
    """Judge each label by models that saw neither its row nor a copy of it."""
    given = given_columns(source.given.frame, source.schema.text, keep)
    places, unlabelled = source.places, source.unlabelled_places
    # Weights and goals would tilt the probabilities, and a time split leaves early rows unscored.
    data = source.sample.updated(weights=None, given_weights=None, times=None)
    kind = replace(source.task.labels, metric="")
    probabilities, target = out_of_fold(source, data, replace(source.task, labels=kind))
    chances, names = kind.chances_wrong(probabilities, data.y), kind.names
    has_label = kind.indicators(data.y, np.ones(len(data))).astype(bool).toarray()
    conflicts = _conflicts(data)
    first_copy = np.full(len(data), None)
    for copies in conflicts:
        first_copy[copies] = int(places[copies[0]]) + 1
    labels = target.labels_of(data.y)

    ranked = np.argsort(-chances, kind="stable")
    order = np.append(places[ranked], unlabelled)
    columns = {
        "label": labels,
        "suggested": target.predict(probabilities),
        "score": chances,
        "conflict": first_copy,
    }
    ours = {name: v[ranked].tolist() + [None] * len(unlabelled) for name, v in columns.items()}
    ours["conflict"] = pl.Series(ours["conflict"], dtype=pl.Int64)  # also where there is none
    theirs = {name: objects(v)[order] for name, v in given.items() if fold(name) != "label"}
    findings = {
        "rows": len(data),
        "unlabelled": len(unlabelled),
        "estimated_wrong": round(float(chances.sum())),
        "conflicting_copies": [
            {"rows": (places[copies] + 1).tolist(), "labels": labels[copies].tolist()}
            | {"text": " ".join(column[copies[0]] for column in data.texts.values())}
            for copies in conflicts
        ],
        "alike_classes": [
            {"labels": [names[first], names[second]], "confused": confused, "auc": auc}
            for first, second, confused, auc in alike_classes(probabilities, has_label)
        ],
    }
    return Audit(listing(order, theirs, ours), findings)


def _conflicts(data: Dataset) -> list[np.ndarray]:
    """The rows of each set of copies that has more than one label, the largest set first."""
    assert data.copies is not None
    _, firsts, codes = np.unique(data.copies, return_index=True, return_inverse=True)
    labels = data.label_codes()
    differs = labels != labels[firsts[codes]]
    rows = np.flatnonzero(np.isin(codes, codes[differs]))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    sets = np.split(rows, np.flatnonzero(np.diff(codes[rows])) + 1) if len(rows) else []
    return sorted(sets, key=len, reverse=True)
