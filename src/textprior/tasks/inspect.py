"""What a trained model learnt, as plain JSON."""

from typing import Any

import numpy as np

from textprior.inference.cells import ids_in
from textprior.inference.model import CategoryMap
from textprior.inference.tokens import token_spans
from textprior.runtime.display import listed, quoted
from textprior.runtime.errors import InputError, Parameter
from textprior.tasks.explain import find_field
from textprior.training.trained import Trained, as_json

_FEW_CLASSES = 12
_TYPICAL = 5
_NEAREST = 8


def inspection(trained: Trained) -> dict[str, Any]:
    """`Trained.describe()`, the model's own description, and who uses each basis."""
    learnt, maps = dict(trained.model.describe()), trained.model.categories()
    names = trained.labels.names
    if "top_words" in learnt:
        by_class = list(zip(names, learnt["top_words"], strict=True))
        if len(names) > _FEW_CLASSES:  # the views show only the first of many
            by_class.sort(key=lambda item: -trained.summary.class_counts[item[0]])
        learnt["top_words"] = {
            name: [{"word": _as_written(word), "weight": weight} for word, weight in words]
            for name, words in by_class
        }
    mixtures = {field: found for field, found in maps.items() if found.gamma is not None}
    described = learnt.pop("bases", None) or []
    widths = [found.gamma.shape[1] for found in maps.values() if found.gamma is not None]
    bases = [
        {
            "categories": {
                field: _typical(trained, field, found, basis) for field, found in mixtures.items()
            },
            "words": _basis_words(trained, described[basis]["words"] if described else []),
        }
        for basis in range(max([len(described), *widths]))
    ]
    nearest = [
        _neighbours(
            trained, field, found, int(trained.categories[field].counts_of(found.names).argmax())
        )
        for field, found in maps.items()
        if len(found.names) > 1 and np.ptp(found.vectors, axis=0).any()
    ]
    found = trained.describe() | trained.labels.describe() | learnt
    return as_json(found | {"bases": bases, "nearest": nearest})


def nearest_categories(trained: Trained, column: str, value: str) -> dict[str, Any]:
    """The categories whose vectors lie closest to that of `value`."""
    field = find_field(trained, column)
    if field not in trained.categories:
        raise InputError(
            f"{quoted(field)} holds no categories. Give ",
            Parameter("near"),
            " a column of ",
            Parameter("meta"),
            ".",
        )
    found, seen = trained.model.categories().get(field), trained.categories[field]
    if found is None:
        raise InputError(
            f"The model makes no use of {quoted(field)}, so none of its categories is nearer than "
            "another. Without ",
            Parameter("near"),
            ", inspect lists the fields that it uses.",
        )
    ids = ids_in(value)
    if len(ids) != 1 or ids[0] not in found.names:
        cause = "learnt nothing about" if ids and ids[0] in seen.index else "has no category"
        raise InputError(
            f"The model {cause} {quoted(value)} in {quoted(field)}. "
            f"Give one that it knows, such as {listed(found.names[:3])}."
        )
    return _neighbours(trained, field, found, found.names.index(ids[0]))


def _basis_words(trained: Trained, words: list[list]) -> list[dict[str, Any]]:
    """A basis raises a word's weight for a class by strengthening one that speaks for it, or by
    muting one that speaks against it. Scoring the word alone tells which.
    """
    if not words:
        return []
    columns = trained.schema.text
    rows = [dict.fromkeys(trained.schema.columns) for _ in range(len(words) + 1)]
    for row, (word, _, _) in zip(rows, words, strict=False):
        column = next((name for name in columns if word.startswith(f"{name}: ")), columns[0])
        row[column] = word.removeprefix(f"{column}: ")
    scores = trained.model.score(trained.schema.dataset(rows))
    directions = trained.target.directions(np.array([index or 0 for _, index, _ in words]))
    pulls = ((scores[:-1] - scores[-1]) * directions).sum(axis=1).tolist()
    return [
        {
            "word": _as_written(word),
            "class": None if index is None else trained.labels.names[index],
            "weight": weight,
            "against": index is not None and pull < 0,
        }
        for (word, index, weight), pull in zip(words, pulls, strict=True)
    ]


def _as_written(gram: str) -> str:
    """An n-gram of a script without spaces, without the spaces between its tokens."""
    tokens = gram.split(" ")
    if len(tokens) == 1 or any(token.isascii() for token in tokens):
        return gram
    return "".join(tokens) if len(token_spans("".join(tokens))) == len(tokens) else gram


def _neighbours(trained: Trained, field: str, found: CategoryMap, own: int) -> dict[str, Any]:
    # Euclidean, because a vector of one number, as for two classes, has no angle to compare.
    distances = np.linalg.norm(found.vectors - found.vectors[own], axis=1)
    order = np.argsort(distances, kind="stable")
    others = _entries(trained, field, found, order[order != own][:_NEAREST], "distance", distances)
    return {"field": field, "category": found.names[own], "categories": others}


def _typical(trained: Trained, field: str, found: CategoryMap, basis: int) -> list[dict[str, Any]]:
    """The categories that give this basis the largest share."""
    assert found.gamma is not None
    shares = found.gamma[:, basis]
    order = np.argsort(-shares, kind="stable")[:_TYPICAL]
    return _entries(trained, field, found, order[shares[order] >= shares.mean()], "gamma", shares)


def _entries(
    trained: Trained, field: str, found: CategoryMap, places: np.ndarray, key: str, of: np.ndarray
) -> list[dict[str, Any]]:
    names = [found.names[place] for place in places]
    rows = trained.categories[field].counts_of(names).tolist()
    return [
        {"name": name, key: value, "rows": count}
        for name, value, count in zip(names, of[places].tolist(), rows, strict=True)
    ]
