"""The views that the sparse solver fits: regressions on words, characters and categories."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar

from textprior.features.counting import inverse_frequency
from textprior.inference.featurizers.base import FeatureBlock, Key
from textprior.runtime.budget import Budget
from textprior.runtime.jobs import run_jobs
from textprior.solver.one_vs_rest import one_vs_rest
from textprior.solver.problem import Groups, Penalty, Problem
from textprior.solver.solve import ABSENT_MARGIN, solve
from textprior.training.auto.folds import Folds, HeldScores, OutOfFoldScores, Term, held_scores
from textprior.training.auto.views.base import ViewInputs
from textprior.training.auto.views.bayes import class_shares, feature_totals, log_odds, log_ratios

_GAP = 2e-2  # a fit that is closer to the optimum scores no better
_FIELD_SCALE = 0.7
_TUNING_ROWS = 3_000
_RIDGE_STEP = 4
_RIDGES = {  # the least, the usual and the most
    "logistic": (0.02, 0.125, 2.0),
    "squared_hinge": (0.2, 1.0, 16.0),
    "one_vs_rest": (0.1, 0.6, 2.4),
}
_SVM_LOGITS = 2.0  # that a margin of one stands for, until the head knows better
_LEAST_SVM_WEIGHT = 0.03  # smaller ones are most of the weights, and change no accuracy
_MOST_CHAR_CELLS = 40_000_000  # of the matrix of rows by n-grams
_MOST_CHAR_WORK = 5e8  # cells × classes
_MOST_PER_LABEL_WORK = 5e7  # cells × labels
_PER_LABEL_PSEUDO_ROWS = 20


def words_and_fields(inputs: ViewInputs) -> list[OutOfFoldScores]:
    """One regression on the words and the categories, with a tuned ridge."""
    tuned = inputs.once(tuned_ridge)
    if inputs.folds.scarce:
        prior_weight = 0.0
    elif inputs.folds.exclusive:
        prior_weight = 0.5
    else:
        prior_weight = 3.0  # a margin of 1 is a logit of several
    return inputs.cross_fit(replace(tuned.learner, prior_weight=prior_weight), tuned.scores)


def each_against_the_rest(inputs: ViewInputs) -> list[OutOfFoldScores]:
    """For many classes: an SVM for each, which serves rare classes better than a softmax does."""
    if not _suits_svm(inputs.folds):
        return []
    learner = SparseSvmLearner.over(inputs, "words", "category")
    tuned = _walk_ridges(replace(learner, loss="one_vs_rest"), inputs)
    prior_weight = _SVM_LOGITS if inputs.features.sizes.sparse else 0.0
    return inputs.cross_fit(replace(tuned.learner, prior_weight=prior_weight), tuned.scores)


def _suits_svm(folds: Folds) -> bool:
    return folds.exclusive and not folds.few_classes and not folds.scarce


def telling_words(inputs: ViewInputs) -> list[OutOfFoldScores]:
    """A regression on words that are scaled by their naive Bayes weights."""
    if _suits_svm(inputs.folds):  # it adds nothing to the SVM, and takes longer
        return []
    penalty = inputs.once(tuned_ridge).learner.penalty
    return inputs.cross_fit(replace(BayesScaledLearner.over(inputs, "words"), penalty=penalty))


def characters(inputs: ViewInputs) -> list[OutOfFoldScores]:
    """A regression on character n-grams, unless their matrix is too large."""
    cells = 0
    for block in inputs.features.of("chars").values():
        grams_of_word = np.diff(block.expansion.indptr)
        cells += int(grams_of_word[block.values.indices].sum())
    if cells > _MOST_CHAR_CELLS or cells * inputs.folds.n_classes > _MOST_CHAR_WORK:
        return []
    penalty = inputs.once(tuned_ridge).learner.penalty
    return inputs.cross_fit(replace(LinearLearner.over(inputs, "chars"), penalty=penalty))


def words_by_label(inputs: ViewInputs) -> list[OutOfFoldScores]:
    """For several labels a row: a regression for each label, on the words that tell it."""
    if inputs.folds.exclusive:
        return []
    learner = PerLabelLearner.over(inputs, "words")
    if learner.matrix.nnz * inputs.folds.n_classes > _MOST_PER_LABEL_WORK:
        return []
    ridge = inputs.once(tuned_ridge).learner.penalty.l2
    return inputs.cross_fit(replace(learner, penalty=Penalty(l2=2 * ridge)))


@dataclass(frozen=True)
class LinearLearner:
    """One regression over several blocks at once, with the features of texts scaled by their idf.

    Each block gives a term. So a field's term is what its categories add to what the text predicts.
    """

    keys: list[Key]
    is_text: list[bool]
    edges: np.ndarray  # the columns of block i are edges[i]:edges[i + 1]
    matrix: sparse.csr_array
    folds: Folds
    budget: Budget
    penalty: Penalty
    loss: str
    prior_weight: float = 0.0

    @classmethod
    def over(cls, inputs: ViewInputs, *kinds: str) -> Self:
        """Return a learner on all the blocks of these kinds, with the usual ridge."""
        features, folds = inputs.features, inputs.folds
        blocks = features.of(*kinds)
        is_text = [key.column in features.train.texts for key in blocks]
        parts = []
        for block, text in zip(blocks.values(), is_text, strict=True):
            part = block.values if block.expansion is None else block.values @ block.expansion
            # Categories are in order of frequency, so the cut leaves out the rarest.
            parts.append(part if text else part[:, : features.sizes.features])
        edges = np.cumsum([0, *(part.shape[1] for part in parts)])
        matrix = parts[0] if len(parts) == 1 else sparse.hstack(parts, format="csr")
        # The hinge ignores the easy rows, of which each of several labels has thousands.
        loss = "logistic" if folds.exclusive else "squared_hinge"
        penalty = Penalty(l2=_RIDGES[loss][1])
        return cls(list(blocks), is_text, edges, matrix, folds, inputs.budget, penalty, loss)

    def __call__(self, weights: np.ndarray) -> list[Term]:
        coef, intercept = self._fit(weights)
        if coef.shape[1] < self.folds.n_classes:  # two classes share one score
            coef = coef * np.array([-0.5, 0.5], np.float32)
        terms = [
            Term(key, coef[start:end], prior_weight=self.prior_weight)
            for key, start, end in zip(self.keys, self.edges, self.edges[1:], strict=False)
        ]
        if not self.folds.few_classes:  # with few, the head fits its own intercepts
            fitted = intercept[np.abs(intercept) < ABSENT_MARGIN / 2]
            lowest, highest = fitted.min(initial=0) - 1, fitted.max(initial=0) + 1
            terms[0] = replace(terms[0], intercept=intercept.clip(lowest, highest))
        return terms

    def with_groups(self, groups: dict[Key, list[np.ndarray]], strength: float) -> Self:
        """Return this learner with a group lasso over these features of each block."""
        starts = dict(zip(self.keys, self.edges, strict=False))
        members = [group + starts[key] for key, found in groups.items() for group in found]
        sized = Groups.from_lists(members, np.sqrt([len(group) for group in members]))
        return replace(self, penalty=replace(self.penalty, group_l2=strength, groups=sized))

    def _fit(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scale, X = self._tfidf
        return self._solve(scale, X, self.folds.y, weights)

    def _solve(
        self, scale: np.ndarray, X: sparse.csr_array, y: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit the scaled features X. Return the weights of the unscaled ones, and the intercept."""
        self.budget.check()
        n_classes = self.folds.n_classes if self.folds.exclusive else y.shape[1]
        found = solve(
            Problem(X, y, n_classes, weights, self.loss),
            self.penalty,
            tol=_GAP,
            deadline=self.budget.deadline,
            warn=False,
            certify=False,
        )
        self.budget.check()
        return found.coef * scale[:, None], found.intercept

    @cached_property
    def _tfidf(self) -> tuple[np.ndarray, sparse.csr_array]:
        return self._scaled(inverse_frequency(self.matrix))

    def _scaled(self, scale: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
        """Return `scale`, adjusted to give texts a mean squared length of one, and X times it."""
        X = self.matrix
        is_text = np.repeat(self.is_text, np.diff(self.edges))
        mean_square = (self._column_squares * scale**2)[is_text].sum() / X.shape[0]
        scale = np.where(is_text, scale / np.sqrt(mean_square or 1), _FIELD_SCALE)
        scale = scale.astype(np.float32)
        values = X.data * scale.take(X.indices)
        return scale, sparse.csr_array((values, X.indices, X.indptr), X.shape)

    @cached_property
    def _column_squares(self) -> np.ndarray:
        X = self.matrix
        squares = sparse.csr_array((X.data**2, X.indices, X.indptr), shape=X.shape)
        return squares.T @ np.ones(X.shape[0], np.float32)


class SparseSvmLearner(LinearLearner):
    """Fits each class against the rest by the squared hinge, which leaves most weights zero."""

    @cached_property
    def _unit_rows(self) -> tuple[np.ndarray, sparse.csr_array]:
        """A margin is the same for every row, so each row's texts are fitted at length one."""
        scale, X = self._scaled(inverse_frequency(self.matrix))
        is_text = np.repeat(self.is_text, np.diff(self.edges))
        lengths = np.sqrt(X.power(2) @ is_text.astype(np.float32))
        X.data /= np.where(is_text[X.indices], lengths.repeat(np.diff(X.indptr)), 1)
        return scale, X

    def _fit(self, weights: np.ndarray) -> tuple[Any, np.ndarray]:
        scale, X = self._unit_rows
        coef, intercept = one_vs_rest(
            X,
            self.folds.indicators(np.ones(len(weights))),
            weights,
            self.penalty.l2,
            least_weight=_LEAST_SVM_WEIGHT,
            check=self.budget.check,
        )
        coef.data *= scale.repeat(np.diff(coef.indptr))
        return coef, intercept


class BayesScaledLearner(LinearLearner):
    """Scales a feature by how much its naive Bayes weights differ between classes, not by its idf.

    See Wang and Manning, ACL 2012.
    """

    def _fit(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels = self.folds.indicators(weights)
        totals = (labels.T.tocsr() @ self.matrix).toarray().T
        # Rows are divided by their lengths, so this brings the totals back to counts.
        totals *= weights.sum() / max(totals.sum(), 1e-6) * self.matrix.nnz / len(weights)
        ratios = log_ratios(totals, 1.0)
        shares = class_shares(totals)
        deviations = ratios - (ratios @ shares)[:, None]
        scale, X = self._scaled(np.sqrt(deviations**2 @ shares))
        return self._solve(scale, X, self.folds.y, weights)


class PerLabelLearner(LinearLearner):
    """Fits each label alone, and scales a feature by the root of its log odds ratio for it."""

    def _fit(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        present = FeatureBlock(self.matrix.sign())
        totals = feature_totals(present, self.folds.indicators(weights))
        overall = feature_totals(present, weights[:, None].astype(np.float32))
        shares = totals.sum(axis=0) / (overall.sum() + 1e-6)
        odds = log_odds(totals, overall, shares, _PER_LABEL_PSEUDO_ROWS)
        coefs, intercepts = [], []
        for label in range(self.folds.n_classes):
            scale, X = self._scaled(np.sqrt(np.abs(odds[:, label])))
            coef, intercept = self._solve(scale, X, self.folds.y[:, [label]], weights)
            coefs.append(coef)
            intercepts.append(intercept)
        return np.hstack(coefs), np.hstack(intercepts)


class ScoredLearner(NamedTuple):
    """A learner, its scores on the first few splits, and their log loss at the best temperature."""

    learner: LinearLearner
    scores: list[HeldScores]
    loss: float

    @classmethod
    def of(cls, learner: LinearLearner, inputs: ViewInputs) -> Self:
        folds = inputs.folds
        held_so_far = np.cumsum([len(held) for _, held in folds.splits])
        splits = folds.splits[: np.searchsorted(held_so_far, _TUNING_ROWS) + 1]
        score_split = partial(held_scores, learner, inputs.features.blocks, folds)
        by_split = list(run_jobs(score_split, splits))
        scores = np.concatenate([np.sum(terms, axis=0) for terms in by_split])
        if folds.few_classes:  # these terms have no intercept
            prior = np.log(folds.labels.class_totals(folds.y, folds.weights) + 0.5)
            scores += prior - scores.mean(axis=0)
        rows = folds.scored[: len(scores)]
        y = folds.y[rows]
        weights = folds.weights[rows] * folds.learnable[: len(rows)]
        values = np.ascontiguousarray(scores.T)

        def loss(log_scale: float) -> float:
            return folds.labels.loss(values * np.float32(np.exp(log_scale)), y, weights)[0]

        best = minimize_scalar(loss, bounds=(-2, 3), options={"xatol": 0.02})
        return cls(learner, by_split, best.fun)


def tuned_ridge(inputs: ViewInputs) -> ScoredLearner:
    """Return the regression on words and categories, with its best ridge."""
    return _walk_ridges(LinearLearner.over(inputs, "words", "category"), inputs)


def _walk_ridges(learner: LinearLearner, inputs: ViewInputs) -> ScoredLearner:
    """Walk from the usual ridge in whichever direction lowers the held-out loss."""
    least, usual, most = _RIDGES[learner.loss]
    first = ScoredLearner.of(replace(learner, penalty=Penalty(l2=usual)), inputs)
    best = first
    for step in (_RIDGE_STEP, 1 / _RIDGE_STEP):
        ridge = usual * step
        while least <= ridge <= most:
            other = ScoredLearner.of(replace(best.learner, penalty=Penalty(l2=ridge)), inputs)
            if other.loss >= best.loss:
                break
            best = other
            ridge *= step
        if best is not first:
            break
    return best
