"""The words that a fitted model leans on, for `inspect`."""

from typing import Any

import numpy as np

from textprior.features.ngrams import most_frequent
from textprior.models.auto.model import AutoModel
from textprior.models.auto.spaces import Key, Spaces, dense

_WORDS_SHOWN = 20
_COMMON_WORDS = 5_000  # rarer ones have large weights by luck, and tell a reader little


def describe_words(model: AutoModel, spaces: Spaces) -> dict[str, Any]:
    """The strongest common words of each class, and those that each basis weighs differently."""
    names, tables = [], []
    for column, text in model.texts.items():
        key = Key("words", column)
        common = most_frequent(np.bincount(spaces[key].first.indices), _COMMON_WORDS)
        table = dense(model.weights[key][common])
        if (spelling := model.weights.get(Key("chars", column))) is not None:
            words = [text.grams.words[word] for word in common[common < len(text.grams.words)]]
            table[: len(words)] += dense(text.chars.presence(words) @ spelling)
        prefix = f"{column}: " if len(model.texts) > 1 else ""
        names += [prefix + text.grams.name(feature) for feature in common]
        tables.append([model.axes.restore(table * scale) for scale in model.scales[key.source]])
    per_basis = np.concatenate(tables, axis=1)  # (bases, words, classes)
    mean = per_basis.mean(axis=0)
    description: dict[str, Any] = {
        "top_words": [
            [[names[word], float(weights[word])] for word in _strongest(weights)]
            for weights in mean.T
        ]
    }
    if len(per_basis) > 1:
        description["bases"] = [{"words": _most_changed(names, own - mean)} for own in per_basis]
    return description


def _strongest(weights: np.ndarray) -> np.ndarray:
    best = np.argsort(-weights, kind="stable")[:_WORDS_SHOWN]
    return best[weights[best] > 0]


def _most_changed(names: list[str], change: np.ndarray) -> list[list[Any]]:
    classes = change.argmax(axis=1)
    best = _strongest(change.max(axis=1))
    return [[names[word], int(classes[word]), float(change[word, classes[word]])] for word in best]
