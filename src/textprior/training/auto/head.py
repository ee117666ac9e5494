"""The head: a logistic regression that blends the views' out-of-fold scores.

`HeadInputs` stacks those scores. `Head` is the blend that all rows share. `Bases` customizes it:
each row mixes a few rescalings of the head, in shares that its categories decide.

With few classes, scores are held as their contrasts. With many, each class is its own contrast.
A source is a column of the table, to which each term belongs.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from textprior.inference.dataset import Dataset
from textprior.inference.tables import ClassContrasts
from textprior.labels.base import LabelKind
from textprior.runtime.budget import Budget
from textprior.solver.lbfgs import Arrays, lbfgs
from textprior.training.auto.folds import Folds, OutOfFoldScores
from textprior.validation.pooled_logistic import fit_pooled

_DROPPED_SHARE, _DROPPED_WEIGHT = 0.3, 0.5
_BLEND_RIDGE = 5.0
_FIELD_RIDGE = 4.0
_SCARCE_RIDGE = 50.0  # a few rows a class cannot say much against the prior weights
_LEAST_SPREAD = 0.1  # of a term, in logits: one that barely moves is not blown up
_HEAD_STEPS = 40
_LOSS_POWER = 0.3  # of the generalized cross-entropy; toward 0 it becomes the log loss
_BASES = 3
_BASIS_RIDGE, _KEY_RIDGE = 20.0, 3.0
_BASIS_STEPS = 50


@dataclass(frozen=True)
class HeadInputs:
    """The scores of some rows. Rows come last, so that each term's scores are contiguous.

    sources, is_field : The columns, and which of them are metadata.
    scores : (contrasts, terms, rows).
    extras : (features, rows) inputs that are not scores of the classes, such as a text's length.
    score_sources, extra_sources : The position in `sources` of each term and of each extra.
    bias_ridge : A penalty on the intercepts of many classes, in place of the usual one.
    """

    labels: LabelKind
    contrasts: ClassContrasts
    sources: list[str]
    is_field: np.ndarray
    scores: np.ndarray
    extras: np.ndarray
    score_sources: np.ndarray
    extra_sources: np.ndarray
    prior_weights: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    scarce: bool
    bias_ridge: float | None = None

    @classmethod
    def of(cls, views: list[OutOfFoldScores], rows: Dataset, folds: Folds) -> Self:
        contrasts = ClassContrasts()
        if folds.few_classes:
            contrasts = ClassContrasts.polynomial(folds.n_classes)
        sources = list(dict.fromkeys(view.term.key.column for view in views))
        scores, score_sources, prior_weights = [], [], []
        extras, extra_sources = [np.zeros((0, len(rows)), np.float32)], []
        for view in views:
            source = sources.index(view.term.key.column)
            if view.term.class_scores:
                scores.append(_as_contrasts(view.scores, contrasts, folds.labels))
                score_sources.append(source)
                prior_weights.append(view.term.prior_weight)
            else:
                extras.append(view.scores.T)
                extra_sources += [source] * view.scores.shape[1]
        return cls(
            labels=folds.labels,
            contrasts=contrasts,
            sources=sources,
            is_field=np.array(
                [source not in (*rows.texts, *rows.embeddings) for source in sources]
            ),
            scores=np.stack(scores, axis=1),
            extras=np.vstack(extras),
            score_sources=np.array(score_sources),
            extra_sources=np.array(extra_sources, int),
            prior_weights=np.array(prior_weights),
            y=rows.y,
            weights=(rows.w / (rows.w.mean() or 1)).astype(np.float32),
            scarce=folds.scarce,
        )

    def __len__(self) -> int:
        return len(self.y)

    @property
    def few_classes(self) -> bool:
        return self.contrasts.matrix is not None

    @property
    def bounded_loss(self) -> bool:
        return not self.few_classes and self.labels.sign > 0 and not self.scarce

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            scores=self.scores.take(rows, axis=2),
            extras=self.extras.take(rows, axis=1),
            y=self.y[rows],
            weights=self.weights[rows],
        )

    def blank(self, dropped: np.ndarray) -> Self:
        """Zero the sources that `dropped` marks. Its shape is (sources,) or (sources, rows)."""
        kept = np.broadcast_to(~dropped.reshape(len(dropped), -1), (len(dropped), len(self)))
        return replace(
            self,
            scores=self.scores * kept[self.score_sources],
            extras=self.extras * kept[self.extra_sources],
        )

    def with_term(self, term: int, scores: np.ndarray) -> Self:
        """Put these (rows, classes) scores in place of one term's."""
        swapped = self.scores.copy()
        swapped[:, term] = _as_contrasts(scores, self.contrasts, self.labels)
        return replace(self, scores=swapped)

    def without(self, dropped: np.ndarray) -> Self:
        """Remove the sources that `dropped` marks, with their terms and extras."""
        kept_terms = ~dropped[self.score_sources]
        kept_extras = ~dropped[self.extra_sources]
        new_positions = np.cumsum(~dropped) - 1
        return replace(
            self,
            sources=[source for source, out in zip(self.sources, dropped, strict=True) if not out],
            is_field=self.is_field[~dropped],
            scores=self.scores.compress(kept_terms, axis=1),
            extras=self.extras[kept_extras],
            score_sources=new_positions[self.score_sources[kept_terms]],
            extra_sources=new_positions[self.extra_sources[kept_extras]],
            prior_weights=self.prior_weights[kept_terms],
        )

    def with_dropout(self, seed: int) -> Self:
        """Add lighter copies of some rows with fields blank, as they are for new categories."""
        if not self.is_field.any():
            return self
        random = np.random.default_rng(seed)
        copied = np.flatnonzero(random.random(len(self)) < _DROPPED_SHARE)
        rate = random.choice([0.5, 1.0], len(copied))
        dropped = np.zeros((len(self.sources), len(self) + len(copied)), bool)
        dropped[self.is_field, len(self) :] = random.random((self.is_field.sum(), len(rate))) < rate
        both = self.take(np.concatenate([np.arange(len(self)), copied])).blank(dropped)
        both.weights[len(self) :] *= _DROPPED_WEIGHT
        return both

    def loss(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the summed loss of (contrasts, rows) values, and its gradient in them."""
        matrix = self.contrasts.matrix
        if self.bounded_loss:
            return _generalized_cross_entropy(values, self.y, self.weights)
        if matrix is None:
            return self.labels.loss(values, self.y, self.weights)
        loss, slopes = self.labels.loss(matrix @ values, self.y, self.weights)
        return loss, matrix.T @ slopes


@dataclass(frozen=True)
class Head:
    """values = Σ_j scores_j @ mix_j + extras @ extra + bias

    A term's `mix` is a (contrasts, contrasts) matrix, a factor for each contrast, or one number.
    """

    mix: np.ndarray
    extra: np.ndarray
    bias: np.ndarray

    def apply(self, term: int, values: Any) -> Any:
        """Mix one term's (rows, contrasts) values, which may be its scores or its weights."""
        return values * self.mix[term] if self.mix.ndim < 3 else values @ self.mix[term]

    def parts(self, inputs: HeadInputs) -> np.ndarray:
        """Return (contrasts, sources, rows): what each text column and field adds to the bias."""
        parts = np.zeros((len(self.bias), len(inputs.sources), len(inputs)), np.float32)
        for term, source in enumerate(inputs.score_sources):
            parts[:, source] += self.apply(term, inputs.scores[:, term].T).T
        for feature, source in enumerate(inputs.extra_sources):
            parts[:, source] += np.outer(self.extra[feature], inputs.extras[feature])
        return parts


def fit_head(inputs: HeadInputs, *, ordered: bool, cross_ridge: float, budget: Budget) -> Head:
    """Fit the head. Each term gets a lightly penalised weight, or with `ordered` one a contrast.

    With few classes, every input also reaches every contrast, under the heavy `cross_ridge`.
    Inputs are standardized for the penalties. The parameters are whitened, since terms are alike.
    """
    if not inputs.labels.exclusive:
        return _fit_pooled_head(inputs, budget)
    few = inputs.few_classes
    n_contrasts, n_terms, n_rows = inputs.scores.shape
    n_scores = n_contrasts * n_terms
    design = np.vstack([inputs.scores.reshape(-1, n_rows), inputs.extras])
    centre = np.zeros(len(design), np.float32)
    if few and not inputs.scarce:
        centre = design.mean(axis=1)
        design -= centre[:, None]
    scores = design[:n_scores].reshape(inputs.scores.shape)
    variance = np.einsum("in,in->i", design, design) / n_rows
    curvature = 0.8 / (n_contrasts + 1)  # of the loss in one contrast, roughly

    # The blend: how far each term's weight departs from its prior weight.
    prior_weights = inputs.prior_weights.astype(np.float32)
    term_variance = _pooled(variance[:n_scores].reshape(n_contrasts, -1), ordered, np.mean)
    blend_penalty = _blend_ridges(inputs) * term_variance.clip(min=_LEAST_SPREAD**2)
    gram = _pooled(scores @ scores.transpose(0, 2, 1), ordered, np.sum) * curvature
    blend_whitening = _inverse_root(gram + blend_penalty[:, :, None] * np.eye(n_terms))

    # The cross terms: a weight from every input to every contrast.
    crossed = design if few else design[:0]
    cross_penalty = cross_ridge * variance[: len(crossed)].clip(min=_LEAST_SPREAD**2)
    cross_whitening = _inverse_root(crossed @ crossed.T * curvature + np.diag(cross_penalty))

    bias_penalty = _bias_ridge(inputs)
    bias_whitening = 1 / (n_rows * curvature + bias_penalty) ** 0.5

    def unwhitened(whitened: Arrays) -> Arrays:
        blend, cross, bias = whitened
        blend = (blend_whitening @ blend[:, :, None])[:, :, 0]
        return blend, cross @ cross_whitening, bias * bias_whitening

    def cost(whitened: Arrays) -> tuple[float, Arrays]:
        blend, cross, bias = unwhitened(whitened)
        values = ((prior_weights + blend)[:, None] @ scores)[:, 0] + bias[:, None]
        if few:
            values += cross @ crossed
        loss, slopes = inputs.loss(values)
        penalty = np.vdot(blend_penalty * blend, blend) + np.vdot(cross_penalty * cross, cross)
        penalty += bias_penalty * bias @ bias
        blend_gradient = _pooled((scores @ slopes[:, :, None])[:, :, 0], ordered, np.sum)
        blend_gradient = blend_gradient + blend_penalty * blend
        cross_gradient = slopes @ crossed.T + cross_penalty * cross
        bias_gradient = slopes.sum(axis=1) + bias_penalty * bias
        return loss + float(penalty) / 2, (
            (blend_whitening @ blend_gradient[:, :, None])[:, :, 0],
            cross_gradient @ cross_whitening,
            bias_gradient * bias_whitening,
        )

    first_bias = np.zeros(n_contrasts)
    if few:  # should time run out at once, a class of one row must not start level with the rest
        totals = inputs.labels.class_totals(inputs.y, inputs.weights)
        first_bias = inputs.contrasts.project(np.log(totals + 0.5)) / bias_whitening
    start = np.zeros(term_variance.shape), np.zeros((n_contrasts, len(crossed))), first_bias
    blend, cross, bias = unwhitened(lbfgs(cost, start, _HEAD_STEPS, budget))
    if not few:
        return Head((prior_weights + blend)[0], np.zeros((0, n_contrasts), np.float32), bias)
    # The blend is the diagonal of each term's matrix.
    contrast = np.arange(n_contrasts)[:, None]
    cross[contrast, contrast * n_terms + np.arange(n_terms)] += prior_weights + blend
    mix, extra = np.split(cross.T, [n_scores])
    mix = mix.reshape(n_contrasts, n_terms, n_contrasts).transpose(1, 0, 2)
    return Head(np.ascontiguousarray(mix), extra, bias - cross @ centre)


def _fit_pooled_head(inputs: HeadInputs, budget: Budget) -> Head:
    """For a sigmoid a label: each term gets a weight that all share, and each may depart from."""
    n_terms = inputs.scores.shape[1]
    columns = [*inputs.scores.transpose(1, 0, 2), *inputs.extras]
    prior = np.append(inputs.prior_weights, np.zeros(len(inputs.extras)))
    found = fit_pooled(columns, inputs.y, inputs.weights, prior, None, lambda: budget.expired)
    mix, bias = (part.astype(np.float32) for part in found)
    return Head(mix[:n_terms], mix[n_terms:], bias)


def _blend_ridges(inputs: HeadInputs) -> np.ndarray:
    """Return each term's ridge. The metadata's grows with its terms, or dozens would fit noise."""
    of_field = inputs.is_field[inputs.score_sources]
    ridges = np.where(of_field, _FIELD_RIDGE * of_field.sum(), 0).astype(np.float32)
    return ridges.clip(min=_SCARCE_RIDGE if inputs.scarce else _BLEND_RIDGE)


def _bias_ridge(inputs: HeadInputs) -> float:
    """An intercept is nearly free only where each class has many rows."""
    if inputs.few_classes:
        return 5.0 if inputs.scarce else 0.1
    if inputs.bias_ridge is not None:
        return inputs.bias_ridge
    # Missed rows pull weakly on a bounded loss. Under the same ridge, a class that the views
    # underrate, such as a catch-all, would stay underrated.
    return 1.0 if inputs.bounded_loss else 5.0


@dataclass(frozen=True)
class Bases:
    """values = Σ_b γ_b · (Σ_s scale_bs ⊙ part_s + bias_b), with γ = softmax(Σ_fields c·keys).

    A category's vector c is what it adds to the scores and how many rows it had. A blank or unseen
    one is zero. It has no free part: set against an out-of-fold offset, a category's identity
    would show the labels of the fold that was left out, the row's own among them.

    scale : (contrasts, bases, sources)
    bias : (contrasts, bases)
    part_keys : (bases, contrasts, sources)
    extra_keys : (bases, extras)
    """

    scale: np.ndarray
    bias: np.ndarray
    part_keys: np.ndarray
    extra_keys: np.ndarray

    @classmethod
    def single(cls, head: Head, inputs: HeadInputs) -> Self:
        """Return one basis, which is the shared head."""
        n_contrasts, n_sources = len(head.bias), len(inputs.sources)
        return cls(
            scale=np.ones((n_contrasts, 1, n_sources), np.float32),
            bias=head.bias[:, None],
            part_keys=np.zeros((1, n_contrasts, n_sources), np.float32),
            extra_keys=np.zeros((1, len(inputs.extras)), np.float32),
        )

    def scores(self, head: Head, inputs: HeadInputs) -> np.ndarray:
        """Return the (rows, classes) scores."""
        parts = head.parts(inputs)
        affinity = np.tensordot(self.part_keys, parts, 2) + self.extra_keys @ inputs.extras
        gamma = softmax(affinity, axis=0)
        by_basis = self.scale @ parts + self.bias[:, :, None]
        return inputs.contrasts.restore((by_basis * gamma).sum(axis=1).T)


def fit_bases(head: Head, inputs: HeadInputs, *, ordered: bool, seed: int, budget: Budget) -> Bases:
    """Start from the shared head, and let each basis depart from it under a ridge."""
    parts = head.parts(inputs)
    n_contrasts, n_sources, n_rows = parts.shape
    shared = parts.sum(axis=1) + head.bias[:, None]
    design = np.concatenate([parts, np.ones((n_contrasts, 1, n_rows), np.float32)], axis=1)
    # Only metadata may choose the mixture, so that the model stays linear in the text.
    is_field = inputs.is_field
    gated = np.concatenate([np.tile(is_field, n_contrasts), is_field[inputs.extra_sources]])
    query = np.vstack([parts.reshape(-1, n_rows), inputs.extras])[gated]
    spread = np.sqrt(np.mean(query**2, axis=1)).clip(min=0.3)
    query /= spread[:, None]
    # Rough curvatures, which put the parameters on one scale for L-BFGS.
    basis_step = 1 / (0.1 * n_rows / n_contrasts + _BASIS_RIDGE) ** 0.5
    key_step = 1 / (0.002 * n_rows + _KEY_RIDGE) ** 0.5

    def tie(change: np.ndarray) -> np.ndarray:
        """Without an order, no contrast is special, so a source's scale is the same on all."""
        if not ordered:
            change[:, :, :-1] = change[:, :, :-1].mean(axis=0)
        return change

    # A tied scale stands once for each contrast, and is penalised once.
    ridge = np.full(n_sources + 1, _BASIS_RIDGE / (1 if ordered else n_contrasts), np.float32)
    ridge[-1] = _BASIS_RIDGE

    def unscaled(scaled: Arrays) -> Arrays:
        return tie(scaled[0] * basis_step), scaled[1] * key_step

    def cost(scaled: Arrays) -> tuple[float, Arrays]:
        change, keys = unscaled(scaled)
        gamma = softmax(keys @ query, axis=0)
        departures = change @ design
        loss, slopes = inputs.loss(shared + np.einsum("abn,bn->an", departures, gamma))
        penalty = np.sum(ridge * change**2) + _KEY_RIDGE * np.sum(keys**2)
        gamma_gradient = np.einsum("abn,an->bn", departures, slopes)
        affinity_gradient = gamma * (gamma_gradient - (gamma * gamma_gradient).sum(axis=0))
        change_gradient = (slopes[:, None] * gamma) @ design.transpose(0, 2, 1) + ridge * change
        key_gradient = affinity_gradient @ query.T + _KEY_RIDGE * keys
        gradients = tie(change_gradient) * basis_step, key_gradient * key_step
        return loss + float(penalty) / 2, gradients

    random = np.random.default_rng(seed)
    start = (
        np.zeros((n_contrasts, _BASES, n_sources + 1)),
        random.normal(size=(_BASES, len(query))) / np.sqrt(len(query)) / key_step,
    )
    change, keys = unscaled(lbfgs(cost, start, _BASIS_STEPS, budget))
    all_keys = np.zeros((_BASES, len(gated)), np.float32)
    all_keys[:, gated] = keys / spread
    part_keys, extra_keys = np.split(all_keys, [n_contrasts * n_sources], axis=1)
    return Bases(
        scale=1 + change[:, :, :-1],
        bias=head.bias[:, None] + change[:, :, -1],
        part_keys=part_keys.reshape(_BASES, n_contrasts, n_sources),
        extra_keys=extra_keys,
    )


def _generalized_cross_entropy(
    scores: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return Σ weight · (1 − p^q) / q of (classes, rows) scores, and its gradient in them.

    Among many classes, log loss is mostly about rows that no blend gets right. This loss is
    bounded, so it attends to the close calls, which are what accuracy and F1 count.
    """
    own = y, np.arange(len(y))
    slopes = np.subtract(scores, scores.max(axis=0), order="C")
    logits = slopes[own]
    np.exp(np.maximum(slopes, -40, out=slopes), out=slopes)  # denormal numbers would be slow
    totals = slopes.sum(axis=0)
    pulls = weights * np.exp(_LOSS_POWER * (logits - np.log(totals)))
    slopes *= pulls / totals
    slopes[own] -= pulls
    return float(np.sum(weights - pulls, dtype=np.float64)) / _LOSS_POWER, slopes


def _as_contrasts(scores: np.ndarray, contrasts: ClassContrasts, labels: LabelKind) -> np.ndarray:
    """Turn (rows, classes) scores into (contrasts, rows). A softmax ignores a row's mean."""
    if labels.exclusive:
        scores = scores - scores.mean(axis=1, keepdims=True)
    return contrasts.project(scores).T


def _pooled(per_contrast: np.ndarray, ordered: bool, combine: Any) -> np.ndarray:
    """Without an order, all contrasts share one weight, so their values are combined."""
    return per_contrast if ordered else combine(per_contrast, axis=0, keepdims=True)


def _inverse_root(matrices: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrices.astype(np.float64))
    scaled = vectors / np.sqrt(values.clip(min=1e-3))[..., None, :]
    return (scaled @ np.swapaxes(vectors, -1, -2)).astype(np.float32)
