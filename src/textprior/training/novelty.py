"""Fitting a target's novelty, and thresholds that hold for the rows that it lets through.

Training needs no outside text: it ranks a row among ordinary held-out rows, under fixed weights.
A sample of traffic that has outside texts gives better weights, and a better limit.
"""

from dataclasses import dataclass, replace
from itertools import count
from typing import Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, softmax

from textprior.features.counting import most_frequent, to_scipy
from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.words import Words
from textprior.inference.novelty import (
    SIGNALS,
    ClassProfiles,
    Novelty,
    beginnings,
    best_classes,
    signals_of,
    word_grams,
)
from textprior.inference.targets import Target
from textprior.labels.base import LabelKind
from textprior.training.base import Validation
from textprior.training.fits import Fit
from textprior.training.sources.base import quietly
from textprior.validation.copies import text_hashes

# Of the validation rows. New rows drift from those, and must not lose more than 5%.
_MOST_LOST = 0.03
_MOST_LOST_OF_A_CLASS, _FEWEST_ROWS_OF_A_CLASS = 0.1, 8
_HIGHEST_LIMIT = 0.999
_STRICTER_LIMITS = (0.95, 0.9, 0.85, 0.8, 0.75, 0.7, 0.6, 0.5, 0.4, 0.3)
_UPPER_END = 0.9
_FEWEST_ORDINARY_ROWS, _FEWEST_OUTSIDE_ROWS = 20, 10  # of traffic, to learn from

_WEIGHTS = np.array([0.15, 0.42, 0.37, 0.06])  # of the signals
_PRIOR_SLOPE = 3.0  # of the log odds of being outside, in the strangeness
_ROWS_OF_THE_USUAL = 10  # what the mean of all classes is worth, beside a class's own rows
_LEAST_SPREAD = 0.01
_MOST_KNOTS = 400

_FOLDS = 5
_PROFILED_ROWS, _PROFILED_ROWS_A_CLASS = 5_000, 200  # whichever allows more
_MOST_GRAMS, _MOST_CELLS = 20_000, 400_000


def with_novelty(
    target: Target, fit: Fit, validation: Validation, in_folds: bool
) -> tuple[Target, Validation]:
    """Return the target with its novelty, and the validation with that of its rows.

    `in_folds` says that the validation rows are training rows, which must not meet their own words.
    """
    texts, rows = ProfiledTexts.of(fit), validation.rows
    profiles = texts.profiles(np.ones(len(texts.rows), bool))
    classes = best_classes(validation.scores, target.other)
    likeness = texts.held_out(rows, classes) if in_folds else profiles.likeness(rows, classes)
    signals = signals_of(validation.scores, classes, likeness)
    ordinary = ~target.has_no_class(rows.y) & (fit.class_shares[rows.y] > 0)
    novelty = _scaled(profiles, signals[ordinary], classes[ordinary], fit.class_counts)
    target = _ranked(target, novelty, signals[ordinary], classes[ordinary])
    right = ordinary & (classes == rows.y)
    novelty = _sparing_each_class(target, signals[right], classes[right])
    validation = replace(validation, novelty=novelty.of_signals(signals, classes))
    return replace(target, novelty=novelty), validation


def with_ranks_of(measured: Target, target: Target) -> Target:
    """Return `target`, ranking rows among those that validated another fit, `measured`."""
    if measured.novelty is None or target.novelty is None:
        return target
    novelty = replace(measured.novelty, profiles=target.novelty.profiles)
    return replace(target, novelty=novelty, novelty_limit=measured.novelty_limit)


def with_traffic(target: Target, before: Target, rows: Dataset, scores: np.ndarray) -> Target:
    """Return `target` with the novelty of `before`, fitted again to a sample of traffic."""
    novelty = before.novelty
    if novelty is None:
        return target
    outside = target.has_no_class(rows.y)
    if np.sum(~outside) < _FEWEST_ORDINARY_ROWS:
        return replace(target, novelty=novelty, novelty_limit=before.novelty_limit)
    classes = best_classes(scores, target.other)
    signals = signals_of(scores, classes, novelty.profiles.likeness(rows, classes))
    if not len(novelty.knots):
        alike = np.ones(len(target.classes))  # or there would have been rows to validate on
        novelty = _scaled(novelty.profiles, signals[~outside], classes[~outside], alike)
    if outside.sum() >= _FEWEST_OUTSIDE_ROWS:
        weights = _learnt_weights(novelty.shortfalls(signals, classes), outside)
        novelty = replace(novelty, weights=weights)
    return _ranked(target, novelty, signals[~outside], classes[~outside])


def surplus_rows(novelty: np.ndarray) -> np.ndarray:
    """Return which rows of a pool to take for outside ones, with no labels.

    The novelty of ordinary rows is spread evenly. Outside rows are those that crowd its upper end.
    """
    surplus = (np.sum(novelty > _UPPER_END) - (1 - _UPPER_END) * len(novelty)) / _UPPER_END
    most_novel = np.argsort(-novelty, kind="stable")[: int(np.clip(surplus, 0, len(novelty) / 2))]
    return np.isin(np.arange(len(novelty)), most_novel)


@dataclass(frozen=True)
class HeldAnswers:
    """A model's answers for rows that it did not learn from, on which to set its thresholds.

    repeated: which of the rows have a text that the model was trained on.
    """

    labels: LabelKind
    rows: Dataset
    probabilities: np.ndarray
    novelty: np.ndarray | None
    repeated: np.ndarray | None

    def with_thresholds(self, target: Target, precision: float, per_class: bool) -> Target:
        """Return the target with thresholds that hold with its limit of novelty, and without.

        Turning novel rows away also removes errors, but a lower threshold would let more outside
        texts in.
        """
        familiar = None
        if self.novelty is not None:
            familiar = ~target.is_outside(self.probabilities, self.novelty)
        rows = self._without(target.is_outside(self.probabilities, None))
        return self.labels.with_thresholds(
            target, self.probabilities, rows, precision, per_class, self.repeated, familiar
        )

    def with_limit_and_thresholds(
        self, target: Target, precision: float, per_class: bool
    ) -> Target:
        """Return the target with the limit of novelty and the thresholds that accept the most rows.

        A stricter limit allows a lower threshold. Only outside rows can tell which pair is best.
        """
        outside_rows = target.has_no_class(self.rows.y).sum()
        if target.novelty_limit is None or outside_rows < _FEWEST_OUTSIDE_ROWS:
            return self.with_thresholds(target, precision, per_class)

        def under(limit: float) -> Target:
            limited = replace(target, novelty_limit=limit)
            rows = self._without(limited.is_outside(self.probabilities, self.novelty))
            return self.labels.with_thresholds(
                limited, self.probabilities, rows, precision, per_class, self.repeated
            )

        def coverage(limit: float) -> float:
            with quietly():
                return float(under(limit).accepted(self.probabilities, self.novelty).mean())

        return under(max([target.novelty_limit, *_STRICTER_LIMITS], key=coverage))

    def _without(self, left_out: np.ndarray) -> Dataset:
        """Return the rows, with no weight on those that are left out."""
        if not left_out.any():
            return self.rows
        given = 1.0 if self.rows.given_weights is None else self.rows.given_weights
        return self.rows.updated(given_weights=given * ~left_out)


@dataclass(frozen=True)
class ProfiledTexts:
    """Some training rows of each class, from which to count profiles.

    sample: the training rows from which `rows` were drawn.
    words: (rows, words) indicators. They have only words that the model names, and so nothing that
        is private to one text. A text's copies after the first have none.
    spellings: (words, grams) indicators of the n-grams whose hashes are `grams`.
    """

    sample: Dataset
    rows: Dataset
    words: sparse.csr_array
    spellings: sparse.csr_array
    grams: np.ndarray
    classes: int

    @classmethod
    def of(cls, fit: Fit) -> Self:
        rows = fit.sample.take_with_tokens(_profiled_rows(fit.sample, len(fit.labels)))
        featurizers = getattr(fit.model, "featurizers", {}).values()
        named = {one.column: one.lexicon.named for one in featurizers if isinstance(one, Words)}
        words, spellings = [], []
        for column, name in enumerate(rows.texts):
            tokens = beginnings(rows.tokens(name))
            known = sorted(set(tokens.words).intersection(named.get(name, ())))
            is_first = tokens.originals == np.arange(len(rows))
            present = to_scipy(tokens.only(known).distinct).sign()
            words.append(sparse.diags_array(is_first.astype(np.float32)) @ present)
            spellings.append(word_grams(known, column))
        lengths = np.concatenate([one.lengths for one in spellings])
        hashes = np.concatenate([one.indices for one in spellings])
        grams, places = np.unique(hashes, return_inverse=True)
        cells = np.ones(len(places), np.float32), places, np.append(0, np.cumsum(lengths))
        spelt = sparse.csr_array(cells, shape=(len(lengths), len(grams)))
        return cls(
            fit.sample, rows, sparse.hstack(words, format="csr"), spelt, grams, len(fit.labels)
        )

    def profiles(self, counted: np.ndarray) -> ClassProfiles:
        """Return the profiles of the rows that `counted` marks, without words of only one."""
        rows = np.flatnonzero(counted)
        cells = np.ones(len(rows), np.float32), (self.rows.y[rows], rows)
        by_word = sparse.csr_array(cells, shape=(self.classes, len(self.rows))) @ self.words
        is_shared = (by_word.sum(axis=0) > 1).astype(np.float32)
        counts = by_word @ sparse.diags_array(is_shared) @ self.spellings
        grams = most_frequent(counts.sum(axis=0), _MOST_GRAMS)
        table = counts[:, grams].sorted_indices().tocoo()
        # By share, so that a small class keeps its profile.
        shares = table.data / np.bincount(table.row, table.data)[table.row]
        kept = most_frequent(shares, _MOST_CELLS, least=0)
        keys = table.row[kept].astype(np.int64) * len(grams) + table.col[kept]
        values = table.data[kept].clip(max=np.iinfo(np.uint16).max).astype(np.uint16)
        return ClassProfiles(self.grams[grams], keys, values, self.classes, len(rows))

    def held_out(self, rows: Dataset, classes: np.ndarray) -> np.ndarray:
        """Return the likeness of training rows, under profiles without their text or group."""
        tokenized = self._tokenized(rows)
        texts, own_texts = text_hashes(tokenized), text_hashes(self.rows)
        units = texts if rows.groups is None else rows.groups
        folds = np.unique(units, return_inverse=True)[1] % _FOLDS
        found = np.zeros((len(rows), 2))
        for fold in np.unique(folds):
            held = np.flatnonzero(folds == fold)
            related = np.isin(own_texts, texts[held])
            if rows.groups is not None and self.rows.groups is not None:
                related |= np.isin(self.rows.groups, rows.groups[held])
            tokens = [tokenized.tokens(name).take(held) for name in rows.texts]
            found[held] = self.profiles(~related).likeness_of_tokens(tokens, classes[held])
        return found

    def _tokenized(self, rows: Dataset) -> Dataset:
        """Return rows with the same texts: if possible the sample's, whose tokens are known."""
        index = dict(zip(zip(*self.sample.texts.values(), strict=True), count()))
        places = np.array(
            [index.get(row, -1) for row in zip(*rows.texts.values(), strict=True)], int
        )
        return rows if (places < 0).any() else self.sample.take_with_tokens(places)


def _profiled_rows(train: Dataset, classes: int) -> np.ndarray:
    """Return the places of a fixed sample of each class's rows that have a weight."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(train.w))
    rows = rows[np.argsort(train.y[rows], kind="stable")]
    place_in_class = np.arange(len(rows)) - train.y[rows].searchsorted(train.y[rows])
    return np.sort(rows[place_in_class < max(_PROFILED_ROWS_A_CLASS, _PROFILED_ROWS // classes)])


def _scaled(
    profiles: ClassProfiles, signals: np.ndarray, classes: np.ndarray, class_rows: np.ndarray
) -> Novelty:
    """Return a novelty whose signals are standardized on these ordinary rows. It has no ranks yet.

    A class with few rows would seem novel as a whole. So what is usual rises with a class's size,
    and each class has its own usual cover.
    """
    centres, spreads = np.zeros((profiles.classes, len(SIGNALS))), np.ones(len(SIGNALS))
    for place, name in enumerate(SIGNALS):
        known = ~np.isnan(signals[:, place])
        values, own = signals[known, place], classes[known]
        if not len(values):
            continue
        sizes = np.log1p(class_rows) - np.log1p(class_rows[own]).mean()
        slope = sizes[own] @ values / (sizes[own] @ sizes[own] + _ROWS_OF_THE_USUAL)
        usual = values.mean() + max(slope, 0) * sizes
        if name == "cover":
            rows = np.bincount(own, minlength=profiles.classes) + _ROWS_OF_THE_USUAL
            usual += np.bincount(own, values - usual[own], profiles.classes) / rows
        centres[:, place] = usual
        spreads[place] = max(np.std(values - usual[own]), _LEAST_SPREAD)
    return Novelty(profiles, centres, spreads, _WEIGHTS, np.zeros(0), np.zeros(0))


def _ranked(target: Target, novelty: Novelty, signals: np.ndarray, classes: np.ndarray) -> Target:
    """Return the target with a novelty that ranks among these ordinary rows, and with its limit."""
    size = len(signals)
    if not size:
        return replace(target, novelty=novelty)
    strangeness = np.sort(novelty.strangeness(signals, classes))
    # Closer together toward the novel end, where the limit is.
    places = (size - 1) * (1 - np.linspace(0, 1, _MOST_KNOTS) ** 2)
    knots = np.unique(strangeness[places.round().astype(int)])
    shares = (strangeness.searchsorted(knots) + 1) / (size + 1)
    # The ranks come from a sample, so the limit leaves room for one standard error.
    limit = 1 - _MOST_LOST + np.sqrt(_MOST_LOST * (1 - _MOST_LOST) / size)
    novelty = replace(novelty, knots=knots, shares=shares)
    return replace(
        target, novelty=novelty, novelty_limit=min(round(float(limit), 3), _HIGHEST_LIMIT)
    )


def _sparing_each_class(target: Target, signals: np.ndarray, classes: np.ndarray) -> Novelty:
    """Return the novelty, more lenient to each class that would lose many of these right rows."""
    novelty = target.novelty
    assert novelty is not None
    if target.novelty_limit is None:
        return novelty
    usual, at_limit = np.interp([0.5, target.novelty_limit], novelty.shares, novelty.knots)
    strangeness, centres = novelty.strangeness(signals, classes), novelty.centres.copy()
    for label in np.unique(classes[strangeness > at_limit]):
        own = strangeness[classes == label]
        if len(own) >= _FEWEST_ROWS_OF_A_CLASS:
            middle, high = np.quantile(own, [0.5, 1 - _MOST_LOST_OF_A_CLASS])
            shift = min(high - at_limit, middle - usual)  # and no more familiar than other classes
            centres[label] -= max(shift, 0) * novelty.spreads
    return replace(novelty, centres=centres)


def _learnt_weights(shortfalls: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Return the weights under which a logistic curve in the strangeness best finds outside rows.

    Their logarithms have a normal prior around the fixed ones, so few rows hardly move them.
    """
    prior = np.append(np.log(_WEIGHTS), [_PRIOR_SLOPE, 0])

    def cost(values: np.ndarray) -> float:
        *log_weights, slope, intercept = values
        logits = slope * logsumexp(shortfalls + log_softmax(log_weights), axis=1) + intercept
        loss = np.logaddexp(0, np.where(outside, -logits, logits)).sum()
        return float(loss + np.sum((values - prior)[:-1] ** 2) / 2)

    return softmax(minimize(cost, prior, method="L-BFGS-B").x[: len(SIGNALS)])
