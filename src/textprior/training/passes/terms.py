"""The views of a fit in passes, as `auto`'s terms: from the counts, and from the regression."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from textprior.features.counting import to_scipy
from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import Key
from textprior.inference.featurizers.category import Category
from textprior.inference.featurizers.number import Number
from textprior.inference.featurizers.spelling import Characters
from textprior.inference.featurizers.words import Length, Words
from textprior.training.auto.folds import MANY_CLASSES, Term
from textprior.training.passes.counts import Counts
from textprior.training.passes.design import BIAS, Design, spline_basis

# As in memory, the head blends a light and a heavy shrinkage of each table of counts.
_SMOOTHING, _PSEUDO_ROWS = (0.1, 1.5), (3, 30)
_SCALES = {"chars": 0.1}  # ten n-grams repeat what one word says
_COUNT_VIEWS = {"words": "word", "chars": "character", "triples": "phrase"}
_REGRESSION_WEIGHT = 1.0
_WORDS_AT_ONCE = 10_000


@dataclass(frozen=True)
class Views:
    """sample: rows that span each number's range. spelling: the most sparse weights for it."""

    design: Design
    sample: Dataset
    spelling: int
    exclusive: bool

    @property
    def names(self) -> list[str]:
        kinds = {key.kind for key in self.design.featurizers}
        counts = [f"{name} counts" for kind, name in _COUNT_VIEWS.items() if kind in kinds]
        return [*counts, "words and fields", *["numbers"] * (Number.kind in kinds)]

    def terms(self, counts: Counts, weights: sparse.csr_array) -> Iterator[Term]:
        """Always the same kinds, in the same order."""
        exclusive, table = self.exclusive, counts.table()
        few = exclusive and table.shape[1] < MANY_CLASSES
        extras = few or not exclusive
        for key, span in self.design.counted.items():
            yield from self._counted(key, table[span], counts.overall[span], counts)
            if key.kind == Words.kind:
                words = self.design.spellings[key.column]
                chars = self.design.featurizers[Key(Characters.kind, key.column)]
                assert isinstance(chars, Characters)
                singles = slice(span.start, span.start + len(words))
                most = self.spelling / len(self.sample.texts) if self.design.is_sparse else np.inf
                found = spelling_counts(words, chars, table[singles], counts.overall[singles], most)
                yield from self._counted(chars.key, *found, counts)
            if extras and key.kind == Category.kind:
                rows = counts.overall[span]
                support = np.column_stack([np.log1p(rows), np.minimum(rows, 1)])
                yield Term(key, support, class_scores=False)
        del table
        # With few classes, the head fits its own intercepts.
        yield from (replace(t, intercept=0.0) if few else t for t in self._fitted(weights))
        for key in self.design.featurizers:
            if extras and key.kind == Length.kind:
                yield Term(key, np.ones((1, 1), np.float32), class_scores=False)

    def _counted(
        self, key: Key, totals: sparse.csr_array, overall: np.ndarray, counts: Counts
    ) -> Iterator[Term]:
        """log(1 + total / (pseudo count · class's share)), which is zero where there is no total.

        Each of several labels is set against the rows that lack it.
        """
        if key.kind == Category.kind:
            pseudos: Any = _PSEUDO_ROWS
            shares = (counts.classes + 0.5) / (counts.rows + 1)
        else:
            pseudos = [smoothing * totals.shape[1] for smoothing in _SMOOTHING]
            shares = totals.sum(axis=0) / (overall.sum(dtype=float) + 1e-6)
        shares = shares.clip(1e-7, 1 - 1e-6).astype(np.float32)
        if self.design.is_sparse:
            own, shares = totals.data, shares[totals.indices]
            overall = overall.repeat(np.diff(totals.indptr))
        else:
            own, overall = totals.toarray(), overall[:, None]
        for pseudo in pseudos:
            ratios = np.log1p(own / (pseudo * shares))
            if not self.exclusive:
                ratios -= np.log1p(np.maximum(overall - own, 0) / (pseudo * (1 - shares)))
            ratios *= _SCALES.get(key.kind, 1)
            if self.design.is_sparse:
                ratios = sparse.csr_array((ratios, totals.indices, totals.indptr), totals.shape)
            yield Term(key, ratios)

    def _fitted(self, weights: sparse.csr_array) -> list[Term]:
        terms, bias = [], weights[self.design.fitted[BIAS]].toarray()[0]
        for key, span in self.design.fitted.items():
            one, table = self.design.featurizers.get(key), weights[span]
            if isinstance(one, Number):
                table = self._lift(one) @ table.toarray()
                table, bias = table[:-1], bias + table[-1]
            elif not self.design.is_sparse:
                table = table.toarray()
            terms += [Term(key, table, prior_weight=_REGRESSION_WEIGHT)] * (key != BIAS)
        return [replace(terms[0], intercept=bias), *terms[1:]]

    def _lift(self, number: Number) -> np.ndarray:
        """Return the matrix from its `spline_basis` to its block's features and a constant."""
        values = np.concatenate([self.sample.numbers[number.column], number.knots, [np.nan]])
        rows = replace(self.sample, numbers={number.column: values})
        block = np.column_stack([number.transform(rows).values, np.ones(len(values))])
        basis = spline_basis(number, rows).toarray()
        return np.linalg.lstsq(block, basis, 1e-6)[0].astype(np.float32)


def spelling_counts(
    words: list[str], chars: Characters, totals: sparse.csr_array, overall: np.ndarray, most: float
) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the (n-grams, classes) counts and those of all rows, from the same of single words.

    Past about `most` counts, the n-grams that the most classes have go: they cost the most, and
    spelling matters for rare words.
    """
    starts = range(0, max(len(words), 1), _WORDS_AT_ONCE)
    parts = (to_scipy(chars.of_words(words[at : at + _WORDS_AT_ONCE])) for at in starts)
    holders = sparse.vstack(list(parts), format="csr").T.tocsr()
    # How many classes so many draws would reach, if all were as likely.
    draws, classes = holders @ np.diff(totals.indptr).astype(np.float32), totals.shape[1]
    sizes = -classes * np.expm1(-draws.astype(float) / classes)
    order = np.argsort(sizes, kind="stable")
    kept = np.zeros(len(sizes), bool)
    kept[order[np.cumsum(sizes[order]) <= most]] = True
    holders.data *= kept.repeat(np.diff(holders.indptr))
    holders.eliminate_zeros()
    counts = holders @ totals
    counts.sort_indices()
    return counts, holders @ overall
