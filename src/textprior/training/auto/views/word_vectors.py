"""The views through word vectors: words with similar vectors get similar weights."""

from typing import Any

import numpy as np

from textprior.features.counting import inverse_frequency
from textprior.inference.featurizers.base import FeatureBlock, Key
from textprior.training.auto.features import Features
from textprior.training.auto.folds import OutOfFoldScores
from textprior.training.auto.views.base import ViewInputs
from textprior.training.auto.views.logistic import ScoredLearner, tuned_ridge
from textprior.training.auto.views.ridge import ProjectedRidge

_RANDOM_FEATURES = 512
_FEWEST_TOKENS, _MOST_TOKENS = 5_000, 1_000_000  # to learn vectors from
_PLENTY_OF_ROWS = 25_000  # from here on, learnt vectors tell nothing that the words do not
_MOST_WORDS = 20_000
_GROUP_STRENGTHS = (0.01, 0.04)
_GROUPS_SHOWN = 12


def word_vectors(inputs: ViewInputs) -> list[OutOfFoldScores]:
    """Ridge regression on a random layer over the vectors of a text's words."""
    scores, seed = [], inputs.features.task.seed
    for key, vectors in inputs.once(_vectors).items():
        block = inputs.features.blocks[key]
        projection = _random_layer(vectors, block, seed)
        inputs.budget.check()
        learner = ProjectedRidge.of(inputs, key, projection)
        inputs.budget.check()
        scores += inputs.cross_fit(learner)
    return scores


def word_groups(inputs: ViewInputs) -> list[OutOfFoldScores]:
    """The tuned regression again, under a group lasso over clusters of word vectors."""
    features, groups = inputs.features, {}
    if features.train.metadata or not inputs.folds.exclusive:  # there it adds nothing
        return []
    from textprior.groups.word_vectors import word_vector_groups

    for key, vectors in inputs.once(_vectors).items():
        common = vectors * _is_common(features, key, 2)[:, None]
        groups[key] = word_vector_groups(
            common, clusters=500, neighbours=1, seed=features.task.seed
        )
    if not any(groups.values()):
        return []
    ridge = inputs.once(tuned_ridge)
    learners = [ridge.learner.with_groups(groups, strength) for strength in _GROUP_STRENGTHS]
    trials = [ScoredLearner.of(learner, inputs) for learner in learners]
    best = min(ridge, *trials, key=lambda trial: trial.loss)
    if best is ridge:
        return []
    scores = inputs.cross_fit(best.learner, best.scores)
    features.notes["groups"] = _describe_groups(features, groups, scores)
    return scores


def _vectors(inputs: ViewInputs) -> dict[Key, np.ndarray]:
    """Return each column's word vectors: pretrained, or else learnt from its own text."""
    from textprior.groups.cooccurrence import learn_vectors

    features, found = inputs.features, {}
    plenty = inputs.folds.few_classes and len(features.train) >= _PLENTY_OF_ROWS
    plenty |= bool(features.of("encoder"))  # which knows more of words than a table can teach
    for key in features.of("words"):
        words, tokens = features.words(key.column).lexicon, features.train.tokens(key.column)
        if key.column in features.word_vectors:
            found[key] = features.word_vectors[key.column]
        elif len(tokens.ids) >= _FEWEST_TOKENS and not plenty:
            common = np.flatnonzero(_is_common(features, key, 3))
            only = tokens.sample(_MOST_TOKENS).only([words.named[word] for word in common])
            learnt = learn_vectors(only, dim=50, seed=features.task.seed)
            found[key] = np.zeros((len(words), learnt.shape[1]), np.float32)
            found[key][common] = learnt
    return {key: vectors for key, vectors in found.items() if vectors.any()}


def _is_common(features: Features, key: Key, least: int) -> np.ndarray:
    """Whether each word has a name, is in `least` rows or more, and among the most frequent."""
    lexicon = features.words(key.column).lexicon
    words = len(lexicon)
    rows = np.bincount(features.blocks[key].values.indices, minlength=words)[:words]
    rows[len(lexicon.named) :] = 0
    if words > _MOST_WORDS:
        least = max(least, np.sort(rows)[-_MOST_WORDS] + 1)
    return rows >= least


def _describe_groups(
    features: Features, groups: dict[Key, list[np.ndarray]], scores: list[OutOfFoldScores]
) -> dict[str, Any]:
    weights = {one.term.key: one.term.weights for one in scores}
    ranked = sorted(
        (-float(np.abs(weights[key][group]).mean()), key.column, group[:10].tolist())
        for key, found in groups.items()
        for group in found
    )
    words = [list(map(features.words(column).name, group)) for _, column, group in ranked]
    kept = sum(size < 0 for size, _, _ in ranked)
    return {
        "count": len(words),
        "kept_count": kept,
        "kept": words[:kept][:_GROUPS_SHOWN],
        "zeroed": words[kept:][:_GROUPS_SHOWN],
    }


def _random_layer(vectors: np.ndarray, words: FeatureBlock, seed: int) -> np.ndarray:
    """Return a fixed random ReLU layer on each word's vector, times the word's idf.

    Meaning is far from linear in word vectors, so this beats their plain mean; and a text is still
    a sum over its words. A word whose vector is zero has none.
    """
    known = np.asarray(vectors.any(axis=1))
    layer = np.random.default_rng(seed).normal(size=(vectors.shape[1], _RANDOM_FEATURES))
    hidden = _standardize(vectors.copy(), known) @ layer.astype(np.float32)
    hidden -= 1
    projection = _standardize(np.maximum(hidden, 0, out=hidden), known)
    idf = inverse_frequency(words.values)
    typical = np.sqrt(np.mean(idf[words.values.indices[:1_000_000]] ** 2))
    projection *= idf[: len(projection), None] / typical
    return projection


def _standardize(vectors: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Centre the known vectors and scale them to unit length, in place."""
    vectors -= vectors.sum(axis=0) / np.float32(known.sum())
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    vectors *= (known / np.maximum(norms, 1e-9))[:, None]
    return vectors
