"""The model of classes that are only named and described, with no labelled row at all.

It is a text's likeness to each class, improved by any unlabelled rows.
"""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from textprior.features.counting import training_block
from textprior.inference.scorer import Scorer
from textprior.inference.tables import ClassContrasts
from textprior.runtime.budget import OutOfTime
from textprior.training.auto.collapse import collapse
from textprior.training.auto.features import Features
from textprior.training.auto.folds import Blocks, Term
from textprior.training.auto.head import Bases, Head
from textprior.training.auto.stacker import Stack
from textprior.training.auto.top_words import describe_words
from textprior.training.auto.views.descriptions import (
    extra_points,
    likeness_factors,
    likeness_terms,
)
from textprior.training.auto.views.discriminant import SelfTraining
from textprior.training.auto.views.latent import LatentSpace
from textprior.training.base import Validation

_CAUTION = 0.6  # a factor on all scores, since no label calibrates them
_SELF_TRAINED_LOGITS = 10.0  # of a typical row's best class
_LIKENESS_BESIDE_SELF_TRAINING = 0.3
_CANDIDATES, _ROWS_AT_ONCE = 20, 1_000
_MOST_DESCRIBED_CELLS = 20_000_000  # texts × classes, for the top words
_SHARE_ROUNDS, _PSEUDO_ROWS = 3, 2.0


def fit_without_rows(features: Features) -> tuple[Scorer, Validation]:
    """Return the model of the classes' texts and the pool. Only dev rows can validate it."""
    task = features.task
    terms = likeness_terms(features)
    terms = list(map(_scaled, terms, likeness_factors(terms)))
    bias, views = np.zeros(task.n_classes, np.float32), ["descriptions"]

    self_trained = _self_trained(features)
    if self_trained:
        terms = [_scaled(term, _LIKENESS_BESIDE_SELF_TRAINING) for term in terms] + self_trained
        views.append("unlabelled rows")
    elif features.extra.pool_size:
        bias = _log_shares(terms, features)
        views.append("class shares of the unlabelled rows")

    features.notes["settings"]["views"] = views
    scorer = collapse(features, terms, _plain_sum(len(terms), _CAUTION * bias))
    count = len(features.extra.rows)
    sample = np.arange(0, count, 1 + count * task.n_classes // _MOST_DESCRIBED_CELLS)
    scorer.notes.update(describe_words(scorer, _extra_blocks(features, sample)))
    if features.dev is None:
        return scorer, Validation(features.train, np.zeros((0, task.n_classes)), "nothing")
    return scorer, Validation(features.dev, scorer.score(features.dev), "dev rows")


def _extra_blocks(features: Features, places: np.ndarray) -> Blocks:
    """Return the blocks of some of the classes' texts and the pool's."""
    blocks = {key: block.take(places) for key, block in features.extra_blocks.items()}
    rows = features.extra.rows.take(places)
    for key in features.of("words", "chars"):
        blocks[key] = training_block(features.featurizers[key], rows)
    return blocks


def _self_trained(features: Features) -> list[Term]:
    """Return discriminants on the pool's guessed labels, or nothing if the pool is too thin."""
    task, named = features.task, features.extra.named
    if not features.extra.can_self_train(task.n_classes):
        return []
    targets = task.labels.indicators(named, np.ones(len(named))).toarray()

    def fit(points: np.ndarray) -> np.ndarray:
        points = np.ascontiguousarray(points)
        guess = SelfTraining.over(points, len(named), task.budget, has_rows=False)
        return guess(targets)[0] * np.float32(_SELF_TRAINED_LOGITS)

    task.progress.note("Learning from the unlabelled rows...")
    try:
        keys = list(features.of("encoder"))
        if keys:
            points = [extra_points(features, key) for key in keys]
            edges = np.cumsum([part.shape[1] for part in points])[:-1]
            return list(map(Term, keys, np.split(fit(np.hstack(points)), edges)))
        spaces = [LatentSpace.of(features, name, task.budget) for name in features.train.texts]
        return [term for one in spaces if one is not None for term in one.terms(fit(one.values))]
    except OutOfTime:
        task.progress.note("Out of time: the unlabelled rows only tell the classes' shares.")
        return []


def _log_shares(terms: list[Term], features: Features) -> np.ndarray:
    """Return the logarithms of the classes' shares of the pool, by expectation maximisation."""
    n_classes = features.task.n_classes
    pool = np.arange(len(features.extra.named), len(features.extra.rows))
    count = min(_CANDIDATES, n_classes)
    candidates, logits = [], []
    for start in range(0, len(pool), _ROWS_AT_ONCE):
        part = _extra_blocks(features, pool[start : start + _ROWS_AT_ONCE])
        scores = np.sum([term.score(part) for term in terms], axis=0)
        best = np.argpartition(scores, -count, axis=1)[:, -count:]
        candidates.append(best.copy())  # a view would keep the whole table
        logits.append(np.take_along_axis(scores, best, axis=1))
    classes, scores = np.vstack(candidates), np.vstack(logits)
    bias = np.zeros(n_classes)
    for _ in range(_SHARE_ROUNDS):
        guesses = softmax(scores + bias[classes], axis=1)
        bias = np.log(np.bincount(classes.ravel(), guesses.ravel(), n_classes) + _PSEUDO_ROWS)
    return (bias - bias.mean()).astype(np.float32)


def _scaled(term: Term, factor: float) -> Term:
    return replace(term, weights=term.weights * np.float32(factor))


def _plain_sum(count: int, bias: np.ndarray) -> Stack:
    """Return the head that only adds up its `count` terms."""
    head = Head(np.full(count, _CAUTION, np.float32), np.zeros((0, len(bias)), np.float32), bias)
    nothing = np.zeros((len(bias), 1, 0), np.float32)
    bases = Bases(nothing, bias[:, None], nothing, nothing)
    return Stack(head, bases, ClassContrasts(), [], {})
