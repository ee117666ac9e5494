"""From the views' scores to a model, in two stages where that pays.

An encoder is slow, so a head without its views answers first, and validation decides how sure
that head must be. A user's vector may be missing, so a head without its views stands by.
"""

from dataclasses import dataclass, replace

import numpy as np

from textprior.inference.cascade import Cascade, UnsureGate, VectorGate, doubt, lead
from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.encoder import VECTOR_KINDS
from textprior.inference.scorer import Scorer
from textprior.labels.base import LabelKind
from textprior.runtime.budget import Budget
from textprior.training.auto.collapse import collapse
from textprior.training.auto.features import Features
from textprior.training.auto.folds import Folds, OutOfFoldScores
from textprior.training.auto.rowless import Blend, with_rowless_classes
from textprior.training.auto.stacker import Stacker
from textprior.training.auto.top_words import describe_words
from textprior.training.base import Validation
from textprior.training.missing import with_fallbacks
from textprior.validation.calibration import fit_temperature
from textprior.validation.copies import evidence

_MOST_LOSS = 0.002  # of accuracy or F1
_MOST_RELATIVE_LOSS = 0.005  # of log loss, or of an error in the label's units
_FEWEST_ROWS = 1000  # with fewer, the allowed loss would be one row or none
_NOVEL_SHARE = 0.035  # of the rows that the first stage is sure of
_SKIPPED_SHARES = np.linspace(0.05, 0.95, 46)
_WORDS_BESIDE_VECTORS = 0.15  # a factor on their prior weights, where a class has few rows
_ROWS_WITHOUT_VECTORS = 0.1  # their weight in a head that will never answer them


@dataclass(frozen=True)
class Stage:
    """A model and how it validated. `scores` are of `rows`: all out-of-fold and dev rows."""

    model: Scorer | Cascade
    validation: Validation
    rows: Dataset
    scores: np.ndarray


def fit_stages(
    views: list[OutOfFoldScores], features: Features, folds: Folds, budget: Budget
) -> Stage:
    """Return the model of these views."""
    columns = list(dict.fromkeys(key.column for key in features.of("embedding")))
    without = _without("embedding", views)
    if len(without) == len(views):
        return _fit_cascade(views, features, folds, budget)
    first = _fit_cascade(without, features, folds, budget.share(0.4))
    full = _fit_cascade(views, features, folds, budget)
    return _joined(first, full, VectorGate(columns), features.task.labels)


def choose_cut(first: np.ndarray, full: np.ndarray, rows: Dataset, labels: LabelKind) -> float:
    """Return the doubt below which the scores `first` may stand in for `full`, or else 0.

    The measured loss is noisy, as it rests on the few rows where the two disagree. So the loss
    that the full model's probabilities lead one to expect must be small too.
    """
    target = labels.calibrate(full, rows, labels.class_shares(rows))
    cheap, best = target.probabilities(first), target.probabilities(full)
    whole = labels.measure(target, best, rows)
    allowed = _MOST_LOSS if labels.sign > 0 else _MOST_RELATIVE_LOSS * whole
    regrets = np.zeros(len(rows))
    if labels.exclusive:
        regrets = best.max(axis=1) - best[np.arange(len(rows)), first.argmax(axis=1)]
    doubts, cut = doubt(first, labels.exclusive), 0.0
    for candidate in np.quantile(doubts, _SKIPPED_SHARES):
        skipped = doubts < candidate
        mixed = labels.measure(target, np.where(skipped[:, None], cheap, best), rows)
        expected_loss = np.average(regrets * skipped, weights=rows.w)
        if labels.sign * (whole - mixed) > allowed or expected_loss > _MOST_LOSS:
            break
        cut = float(candidate)
    return cut


def _fit_cascade(
    views: list[OutOfFoldScores], features: Features, folds: Folds, budget: Budget
) -> Stage:
    """Return a model that runs its encoder, if it has one, on as few rows as validation allows."""
    cheap, labels = _without("encoder", views), features.task.labels
    if len(cheap) == len(views):
        return _fit_head(views, features, folds, budget)
    may_skip = features.config.encode == "auto" and _row_count(features, folds) >= _FEWEST_ROWS
    full = _fit_head(views, features, folds, budget.share(0.5) if may_skip else budget)
    stage, share = full, 1.0
    if may_skip and not budget.expired:
        first = _fit_head(cheap, features, folds, budget)
        cut = choose_cut(first.scores, full.scores, full.rows, labels)
        if cut:
            gate = UnsureGate(cut, labels.exclusive)
            if labels.has_novelty and not labels.is_binary:  # whose lead says no more than doubt
                sure = first.scores[~gate(first.rows, first.scores)]
                gate = replace(gate, least_lead=float(np.quantile(lead(sure), _NOVEL_SHARE)))
            stage = _joined(first, full, gate, labels)
            share = float(gate(first.validation.rows, first.validation.scores).mean())
    assert isinstance(full.model, Scorer)
    full.model.notes["settings"]["encoded_share"] = round(share, 3)
    return replace(stage, validation=replace(stage.validation, encoded_share=share))


def _fit_head(
    views: list[OutOfFoldScores], features: Features, folds: Folds, budget: Budget
) -> Stage:
    kinds = {view.term.key.kind for view in views}
    if folds.scarce and kinds.intersection(VECTOR_KINDS):
        views = [_beside_vectors(view, features) for view in views]
    stacker = Stacker.of(views, features, folds)
    if "embedding" in kinds:
        missing = ~VectorGate(list(stacker.rows.embeddings))(stacker.rows, np.zeros(0))
        stacker.inputs.weights[missing] *= _ROWS_WITHOUT_VECTORS
    stack, validation = stacker.fit(budget)
    scores = stack.bases.scores(stack.head, stacker.inputs)
    blend = Blend(stack, [view.term for view in views], validation, scores)
    blend = with_rowless_classes(blend, views, stacker, features, folds)
    scorer = collapse(features, blend.terms, blend.stack)
    scorer.notes.update(describe_words(scorer, features.blocks))
    scorer, validation = with_fallbacks(scorer, blend.validation, features.train, folds.labels)
    return Stage(scorer, validation, stacker.rows, blend.scores)


def _beside_vectors(view: OutOfFoldScores, features: Features) -> OutOfFoldScores:
    """Lower the prior weight of a view of words. With few rows, pretrained vectors know more."""
    term = view.term
    if term.key.kind in VECTOR_KINDS or term.key.column not in features.train.texts:
        return view
    return replace(view, term=replace(term, prior_weight=_WORDS_BESIDE_VECTORS * term.prior_weight))


def _joined(first: Stage, full: Stage, gate: UnsureGate | VectorGate, labels: LabelKind) -> Stage:
    """Return the cascade, with the scores that it really gives, for calibration and thresholds."""

    def mixed(rows: Dataset, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.where(gate(rows, own)[:, None], other, scale * own)

    def by_column(own: dict[str, np.ndarray], other: dict[str, np.ndarray]) -> dict:
        return {name: mixed(held, own[name], other[name]) for name in own if name in other}

    one, two, held = first.validation, full.validation, full.validation.rows
    scale = 1.0
    if labels.exclusive:  # with several labels a row, a head fits each one's scale by itself
        own, other = (fit_temperature(part.scores, held.y, held.w) for part in (one, two))
        scale = other / own
    assert one.text_only is not None and two.text_only is not None
    validation = replace(
        two,
        scores=mixed(held, one.scores, two.scores),
        text_only=mixed(held, one.text_only, two.text_only),
        blank=by_column(one.blank, two.blank),
        without=by_column(one.without, two.without),
    )
    scores = mixed(full.rows, first.scores, full.scores)
    return Stage(Cascade(first.model, full.model, gate, scale), validation, full.rows, scores)


def _without(kind: str, views: list[OutOfFoldScores]) -> list[OutOfFoldScores]:
    return [view for view in views if view.term.key.kind != kind]


def _row_count(features: Features, folds: Folds) -> float:
    """Count the out-of-fold and dev rows that have a weight. Copies count once."""
    parts = [features.train.take(folds.scored), features.dev]
    return sum(evidence(rows)[rows.w > 0].sum() for rows in parts if rows is not None)
