"""The view of listed classes: a text's cosine to each class's name and descriptions."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from textprior.features.counting import inverse_frequency, training_block
from textprior.inference.featurizers.base import Key
from textprior.inference.featurizers.encoder import VectorFeatures, unit
from textprior.training.auto.features import Features
from textprior.training.auto.folds import OutOfFoldScores, Term
from textprior.training.auto.views.base import ViewInputs
from textprior.training.classes import ClassTexts

_LOGITS = 15.0  # the logit that a cosine of one stands for
_WEIGHT_BESIDE_ROWS = 0.3
_WORDS_BESIDE_AN_ENCODER = 0.1
_POOL_ROWS_FOR_IDF = 5_000
_LEAST_AMOUNT = 0.015  # of a unit vector; smaller ones are many, and are of features that all share


@dataclass(frozen=True)
class Likeness(Term):
    """A term that is made of names and descriptions, and of no labelled row."""


def descriptions(inputs: ViewInputs) -> list[OutOfFoldScores]:
    """Return the likeness to each class. No row is learnt from, so one fit serves every fold."""
    features, scores = inputs.features, []
    if features.task.class_texts is None:
        return []
    for term in likeness_terms(features):
        # A sparse term would make the other views' weights of its block sparse too.
        is_kept = features.sizes.sparse or not sparse.issparse(term.weights)
        weights = term.weights if is_kept else term.weights.toarray()
        term = Likeness(term.key, weights, prior_weight=_WEIGHT_BESIDE_ROWS)
        held = {term.key: features.blocks[term.key].take(inputs.folds.scored)}
        scores.append(OutOfFoldScores(term, term.score(held)))
    return scores


def likeness_terms(features: Features) -> list[Term]:
    """Return a term for each block of words, of characters, and of an encoder's vectors."""
    texts = features.task.class_texts
    assert texts is not None
    terms = []
    for key in features.of("words", "chars", "encoder"):
        weigh = _vector_weights if key.kind == "encoder" else _word_weights
        terms.append(Term(key, weigh(features, key, texts) * np.float32(_LOGITS)))
    return terms


def likeness_factors(terms: list[Term]) -> list[float]:
    """Return each term's weight where no head can learn one."""
    of_words = _WORDS_BESIDE_AN_ENCODER if any(t.key.kind == "encoder" for t in terms) else 1.0
    return [1.0 if term.key.kind == "encoder" else of_words for term in terms]


def extra_points(features: Features, key: Key) -> np.ndarray:
    """Return the encoder's vectors of the classes' texts and of the pool, without the kernel's."""
    featurizer = features.featurizers[key]
    assert isinstance(featurizer, VectorFeatures)
    return features.extra_blocks[key].values[:, : featurizer.basis.shape[1]]


def _vector_weights(features: Features, key: Key, texts: ClassTexts) -> np.ndarray:
    points = extra_points(features, key)[: len(texts)].copy()
    # Names resemble each other for being names, and descriptions likewise. That tells no class.
    for alike in (texts.is_name, ~texts.is_name):
        points[alike] -= points[alike].sum(axis=0) / (alike.sum() + 1)
    return unit(_class_means(texts, features.task.n_classes) @ unit(points)).T


def _word_weights(features: Features, key: Key, texts: ClassTexts) -> sparse.csr_array:
    rows = features.extra.rows
    rows = rows.take(np.arange(min(len(rows), len(texts) + _POOL_ROWS_FOR_IDF)))
    block = training_block(features.featurizers[key], rows)
    matrix = block.values if block.expansion is None else block.values @ block.expansion
    idf = inverse_frequency(matrix)
    if key.kind == "words":
        spellings = features.words(key.column).lexicon.named
        idf[np.flatnonzero([not word[0].isalnum() for word in spellings])] = 0
    matrix = sparse.csr_array(matrix * idf)
    means = _class_means(texts, features.task.n_classes) @ _unit_rows(matrix[: len(texts)])
    means = _unit_rows(means)
    means.data[means.data < _LEAST_AMOUNT] = 0
    means.eliminate_zeros()
    usual_length = np.float32(_lengths(matrix).mean() or 1)
    return sparse.csr_array((means * (idf / usual_length)).T)


def _class_means(texts: ClassTexts, n_classes: int) -> sparse.csr_array:
    """Return (classes, texts) shares. A class's name weighs as much as all its descriptions."""
    groups = 2 * texts.classes + texts.is_name
    shares = (1 / np.bincount(groups)[groups]).astype(np.float32)
    places = texts.classes, np.arange(len(texts))
    return sparse.csr_array((shares, places), shape=(n_classes, len(texts)))


def _unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array(matrix / _lengths(matrix).clip(min=1e-6)[:, None])


def _lengths(matrix: sparse.csr_array) -> np.ndarray:
    return np.sqrt(matrix.power(2).sum(axis=1))
