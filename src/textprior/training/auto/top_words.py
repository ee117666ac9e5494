"""The words that a fitted model leans on, for `inspect`."""

from typing import Any

import numpy as np

from textprior.features.counting import most_frequent
from textprior.inference.featurizers.base import Key
from textprior.inference.featurizers.spelling import Characters
from textprior.inference.featurizers.words import Words
from textprior.inference.scorer import Scorer
from textprior.inference.sparse import dense
from textprior.training.auto.folds import Blocks

_WORDS_SHOWN = 20
_COMMON_WORDS = 5_000  # rarer ones have large weights by luck, and tell a reader little


def describe_words(scorer: Scorer, blocks: Blocks, most: int = _COMMON_WORDS) -> dict[str, Any]:
    """Return each class's strongest common words, and those that each basis weighs differently."""
    names, tables = [], []
    vocabularies = [one for one in scorer.featurizers.values() if isinstance(one, Words)]
    for words in vocabularies:
        rows = np.bincount(blocks[words.key].values.indices, minlength=len(words))
        common = most_frequent(rows * words.has_name, min(most, _COMMON_WORDS))
        table = dense(scorer.weights[words.key][common])
        chars = scorer.featurizers.get(Key(Characters.kind, words.column))
        if isinstance(chars, Characters) and chars.key in scorer.weights:
            single = [words.name(word) for word in common[common < len(words.lexicon)]]
            table[: len(single)] += chars.of_words(single) @ scorer.weights[chars.key]
        key = Key("encoder", words.column)
        if key in scorer.weights:
            scores = blocks[key].times(scorer.weights[key])
            table += _as_word_weights(blocks[words.key].values[:, common], scores)
        prefix = f"{words.column}: " if len(vocabularies) > 1 else ""
        names += [prefix + words.name(feature) for feature in common]
        scales = scorer.scales.get(words.column, [1])
        tables.append([scorer.contrasts.restore(table * scale) for scale in scales])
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


def _as_word_weights(counts: Any, scores: np.ndarray) -> np.ndarray:
    """An encoder has no weights for words, so each gets the shrunken mean score of its rows.

    Words of one row each claim all of its score, so one factor brings their sum back to it.
    """
    if not counts.nnz:
        return np.zeros((counts.shape[1], scores.shape[1]), np.float32)
    squares = counts.power(2)
    weights = counts.T @ scores / (squares.sum(axis=0) + 3 * squares.data.mean())[:, None]
    sums = counts @ weights
    return weights * (np.vdot(sums, scores) / max(np.vdot(sums, sums), 1e-9))


def _strongest(weights: np.ndarray) -> np.ndarray:
    least = np.sort(weights)[-_WORDS_SHOWN:][:1]  # far quicker than sorting all their places
    best = np.flatnonzero((weights >= least) & (weights > 0))
    return best[np.argsort(-weights[best], kind="stable")[:_WORDS_SHOWN]]


def _most_changed(names: list[str], change: np.ndarray) -> list[list[Any]]:
    classes = change.argmax(axis=1)
    best = _strongest(change.max(axis=1))
    return [[names[word], int(classes[word]), float(change[word, classes[word]])] for word in best]
