"""Classes that have no labelled row, and are known only by their names and descriptions.

With no rows at all, the model is a text's likeness to each class, improved by any unlabelled rows.
Beside classes that have rows, that likeness is raised until the others can be predicted too.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from textprior.features.counting import training_block
from textprior.inference.scorer import Scorer
from textprior.inference.tables import ClassContrasts
from textprior.runtime.budget import OutOfTime
from textprior.training.auto.collapse import collapse
from textprior.training.auto.description import describe_words
from textprior.training.auto.features import Features
from textprior.training.auto.folds import Blocks, Folds, OutOfFoldScores, Term
from textprior.training.auto.head import Bases, Head
from textprior.training.auto.stacker import Stack, Stacker
from textprior.training.auto.views.descriptions import Likeness, extra_points, likeness_terms
from textprior.training.auto.views.discriminant import SelfTraining
from textprior.training.auto.views.latent import LatentSpace
from textprior.training.base import Validation

_WORDS_BESIDE_AN_ENCODER = 0.1
_CAUTION = 0.6  # a factor on all scores, since no label calibrates them
_SELF_TRAINED_LOGITS = 10.0  # of a typical row's best class
_LIKENESS_BESIDE_SELF_TRAINING = 0.3
_POOL_ROWS_A_CLASS = 10  # with fewer, self-training mostly repeats its own errors
_CANDIDATES, _ROWS_AT_ONCE = 20, 1_000
_SHARE_ROUNDS, _PSEUDO_ROWS = 3, 2.0
_SHARE_OF_A_SMALL_CLASS = 0.25
_BOOST_RIDGE = 1.0


def fit_without_rows(features: Features) -> tuple[Scorer, Validation]:
    """Return the model of the classes' texts and the pool. Only dev rows can validate it."""
    task = features.task
    has_encoder = bool(features.of("encoder"))
    blocks = _extra_blocks(features)
    terms = likeness_terms(features)
    if has_encoder:
        terms = [
            _scaled(term, _WORDS_BESIDE_AN_ENCODER) if term.key.kind != "encoder" else term
            for term in terms
        ]
    bias, views = np.zeros(task.n_classes, np.float32), ["descriptions"]

    self_trained = _self_trained(features)
    if self_trained:
        terms = [_scaled(term, _LIKENESS_BESIDE_SELF_TRAINING) for term in terms] + self_trained
        views.append("unlabelled rows")
    elif features.extra.pool_size:
        pool = np.arange(len(features.extra.named), len(features.extra.rows))
        bias = _log_shares(terms, blocks, pool)
        views.append("class shares of the unlabelled rows")

    features.notes["settings"]["views"] = views
    scorer = collapse(features, terms, _plain_sum(len(terms), _CAUTION * bias))
    scorer.notes.update(describe_words(scorer, blocks))
    if features.dev is None:
        return scorer, Validation(features.train, np.zeros((0, task.n_classes)), "nothing")
    return scorer, Validation(features.dev, scorer.score(features.dev), "dev rows")


def _extra_blocks(features: Features) -> Blocks:
    blocks = dict(features.extra_blocks)
    for key in features.of("words", "chars"):
        blocks[key] = training_block(features.featurizers[key], features.extra.rows)
    return blocks


def _self_trained(features: Features) -> list[Term]:
    """Return discriminants on the pool's guessed labels, or nothing if the pool is too thin."""
    task, named = features.task, features.extra.named
    is_thin = features.extra.pool_size < _POOL_ROWS_A_CLASS * task.n_classes
    if is_thin or features.sizes.sparse:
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


def _log_shares(terms: list[Term], blocks: Blocks, pool: np.ndarray) -> np.ndarray:
    """Return the logarithms of the classes' shares of the pool, by expectation maximisation."""
    n_classes = terms[0].weights.shape[1]
    count = min(_CANDIDATES, n_classes)
    candidates, logits = [], []
    for start in range(0, len(pool), _ROWS_AT_ONCE):
        rows = pool[start : start + _ROWS_AT_ONCE]
        part = {term.key: blocks[term.key].take(rows) for term in terms}
        scores = np.sum([term.score(part) for term in terms], axis=0)
        best = np.argpartition(scores, -count, axis=1)[:, -count:]
        candidates.append(best)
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


class Blend(NamedTuple):
    """A fitted head with its terms, its validation, and its scores of the stacker's rows."""

    stack: Stack
    terms: list[Term]
    validation: Validation
    scores: np.ndarray


def with_rowless_classes(
    blend: Blend, views: list[OutOfFoldScores], stacker: Stacker, features: Features, folds: Folds
) -> Blend:
    """Add `factor · likeness + shift` to the score of each listed class that has no row.

    No held row has such a class, so the head has learnt never to predict it.
    """
    likeness = [view for view in views if isinstance(view.term, Likeness)]
    totals = folds.labels.class_totals(folds.y, folds.weights > 0)
    rowless = (totals == 0) & np.isin(np.arange(len(totals)), features.extra.named)
    if not likeness or not rowless.any():
        return blend
    has_encoder = any(view.term.key.kind == "encoder" for view in likeness)
    parts = [
        1.0 if view.term.key.kind == "encoder" or not has_encoder else _WORDS_BESIDE_AN_ENCODER
        for view in likeness
    ]
    values = sum(
        part * _all_scores(view, features) for part, view in zip(parts, likeness, strict=True)
    )
    absent = np.tile(rowless, (len(values), 1))
    absent[stacker.training] = _absent_from_folds(folds)

    own = stacker.training
    y, weights = stacker.rows.y[own], stacker.rows.w[own]
    wanted = _expected_share(totals, rowless)
    factor, shift = _fit_boost(blend.scores[own], values[own], absent[own], y, weights, wanted)

    boost = ((factor * values + shift) * absent).astype(np.float32)
    held = np.concatenate([rows for _, rows in stacker.splits])
    validation = blend.validation.with_rows(blend.validation.rows, lambda old: old + boost[held])
    terms = [
        Term(view.term.key, _columns_times(view.term.weights, factor * part * rowless))
        for part, view in zip(parts, likeness, strict=True)
    ]
    stack = _with_more(blend.stack, len(terms), shift * rowless)
    return Blend(stack, blend.terms + terms, validation, blend.scores + boost)


def _all_scores(view: OutOfFoldScores, features: Features) -> np.ndarray:
    """Return a view's scores of the out-of-fold rows, and then of any dev rows."""
    if features.dev is None:
        return view.scores
    return np.vstack([view.scores, view.term.score(features.dev_blocks)])


def _absent_from_folds(folds: Folds) -> np.ndarray:
    """Return (scored rows, classes): whether the fit that scored a row had no row of a class."""
    by_split = []
    for fit, held in folds.splits:
        absent = folds.labels.class_totals(folds.y, folds.weights_of(fit)) == 0
        by_split.append(np.tile(absent, (len(held), 1)))
    return np.vstack(by_split)


def _expected_share(totals: np.ndarray, rowless: np.ndarray) -> float:
    """Return the least share of future rows that the `rowless` classes are taken to have.

    The user has listed them, so each is expected, if less often than a small class that has rows.
    """
    rows = _SHARE_OF_A_SMALL_CLASS * np.quantile(totals[totals > 0], 0.25) * rowless.sum()
    return min(float(rows / (rows + totals.sum())), 0.5)


def _fit_boost(
    scores: np.ndarray,
    likeness: np.ndarray,
    absent: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    wanted: float,
) -> tuple[float, float]:
    """Return the factor and the shift that give the held rows the least log loss.

    A held row whose class its fold lacked is a true example of a class with no row. Where those
    are less than the `wanted` share, the other rows stand in: each is counted again, with its own
    class scored as an absent one would be.
    """
    weights = weights / (weights.mean() or 1)
    own = np.arange(len(y)), y
    is_example = absent[own]
    missing = wanted - weights[is_example].sum() / len(y)
    others = np.flatnonzero(~is_example)
    if missing > 0 and len(others):
        pretended = _as_absent(scores[others], likeness[others], absent[others], y[others])
        also_absent = absent[others]
        also_absent[np.arange(len(others)), y[others]] = True
        scores, absent = np.vstack([scores, pretended]), np.vstack([absent, also_absent])
        likeness, y = np.vstack([likeness, likeness[others]]), np.append(y, y[others])
        weights = np.append(
            weights, weights[others] * missing / (1 - wanted) * len(weights) / len(others)
        )
        own = np.arange(len(y)), y

    def cost(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        factor, shift = parameters.astype(np.float32)
        logits = scores + (factor * likeness + shift) * absent
        totals = logsumexp(logits, axis=1)
        slopes = np.exp(logits - totals[:, None])
        slopes[own] -= 1
        slopes *= absent * weights[:, None]
        loss = weights @ (totals - logits[own]) + _BOOST_RIDGE / 2 * (factor - 1) ** 2
        gradient = [np.sum(slopes * likeness) + _BOOST_RIDGE * (factor - 1), slopes.sum()]
        return float(loss), np.array(gradient, float)

    bounds = [(0, 10), (-40, 40)]
    found = minimize(
        cost, [1, 0], jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 25}
    )
    return float(found.x[0]), float(found.x[1])


def _as_absent(
    scores: np.ndarray, likeness: np.ndarray, absent: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """Return the scores with each row's own replaced by an absent class's, of equal likeness."""
    shares = absent / absent.sum(axis=1, keepdims=True)
    centred = scores - scores.mean(axis=1, keepdims=True)
    slope = np.polyfit(likeness[absent], centred[absent], 1)[0] if np.ptp(likeness[absent]) else 0
    own, changed = (np.arange(len(y)), y), scores.copy()
    usual_score, usual_likeness = np.sum(shares * scores, axis=1), np.sum(shares * likeness, axis=1)
    changed[own] = usual_score + max(slope, 0) * (likeness[own] - usual_likeness)
    return changed


def _columns_times(weights: np.ndarray | sparse.csr_array, factors: np.ndarray) -> np.ndarray:
    product = weights * factors.astype(np.float32)
    return sparse.csr_array(product) if sparse.issparse(product) else product


def _with_more(stack: Stack, count: int, shift: np.ndarray) -> Stack:
    """Return the head with `count` more terms, which it takes as they are, and a shifted bias."""
    mix = stack.head.mix
    unchanged = np.eye(mix.shape[-1]) if mix.ndim == 3 else np.ones(mix.shape[1:])
    head = replace(stack.head, mix=np.array([*mix, *[unchanged] * count], np.float32))
    bias = stack.bases.bias + stack.contrasts.project(shift.astype(np.float32))[:, None]
    return stack._replace(head=head, bases=replace(stack.bases, bias=bias))
