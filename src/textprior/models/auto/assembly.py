"""Fold the head into the views, so that prediction is one product for each space."""

from collections import defaultdict
from typing import Any

import numpy as np

from textprior.features.categories import Categories
from textprior.models.auto.bases import Bases
from textprior.models.auto.evidence import Evidence
from textprior.models.auto.head import Head
from textprior.models.auto.model import AutoModel
from textprior.models.auto.signals import Term
from textprior.models.auto.spaces import Key, TextFeatures
from textprior.models.auto.tables import add_tables, compact


def assemble(
    texts: dict[str, TextFeatures],
    fields: dict[str, Categories],
    terms: list[Term],
    evidence: Evidence,
    head: Head,
    bases: Bases,
    notes: dict[str, Any],
) -> AutoModel:
    """`terms` are those of the signals in `evidence`, in their order."""
    axes, bias = evidence.axes, bases.bias.T.copy()
    tables: dict[Key, list[Any]] = defaultdict(list)
    gates: dict[Key, list[np.ndarray]] = defaultdict(list)
    for place, term in enumerate(term for term in terms if term.class_scores):
        tables[term.key].append(head.apply(place, axes.project(term.weights)))
        if np.ndim(term.intercept):  # only with many classes, and so with one basis
            bias += head.apply(place, term.intercept)
    start = 0
    for term in (term for term in terms if not term.class_scores):
        features = slice(start, start := start + term.weights.shape[1])
        tables[term.key].append(term.weights @ head.extra[features])
        gates[term.key].append(term.weights @ bases.extra_keys[:, features].T)

    weights, affinities = {}, {}
    for key, parts in tables.items():
        height = len(fields[key.column]) if key.kind == "field" else max(p.shape[0] for p in parts)
        table = add_tables(parts, height)
        weights[key] = compact(table, prune=axes.matrix is None)
        if key.kind == "field" and len(bias) > 1:
            source = evidence.sources.index(key)
            gate = [table @ bases.part_keys[:, :, source].T, *gates[key]]
            affinities[key] = compact(add_tables(gate, height), prune=False)
    scales = {source: bases.scale[:, :, place].T for place, source in enumerate(evidence.sources)}
    return AutoModel(texts, fields, axes, weights, scales, bias, affinities, notes)
