"""The featurizers of a fit in passes, and where each one's features stand among all."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from textprior.features.counting import training_block
from textprior.features.numbers import fit_number
from textprior.features.vocabulary import fit_characters, fit_phrases, fit_words
from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import Featurizer, Key
from textprior.inference.featurizers.category import Category
from textprior.inference.featurizers.number import CYCLES, Number, calendar
from textprior.inference.featurizers.words import GappedPairs, Length, Triples, Words
from textprior.training.auto.features import column_emphasis
from textprior.training.auto.folds import Blocks
from textprior.training.base import Task
from textprior.training.passes.census import Census
from textprior.training.passes.sizes import MOST_DENSE_CLASSES, Sizes

BIAS = Key("bias", "")
_BOTH = (Words.kind, Category.kind)  # these kinds are counted, and in the regression too
_ONLY_COUNTED = (Triples.kind, GappedPairs.kind)


@dataclass(frozen=True)
class Design:
    """spellings: each text column's words, also those that the model keeps only as hashes."""

    featurizers: dict[Key, Featurizer]
    widths: dict[Key, int]
    is_sparse: bool
    spellings: dict[str, list[str]]

    @classmethod
    def fit(cls, census: Census, sample: Dataset, task: Task, sizes: Sizes) -> Self:
        """Fit the featurizers. This empties the census of its texts and ids, to free memory."""
        found: list[Featurizer] = []
        is_sparse = task.n_classes > MOST_DENSE_CLASSES
        limit = sizes.features(task.n_classes, len(sample.texts))
        spellings = {}
        for name in sample.texts:
            tokens = census.texts.pop(name).tokens()
            words = fit_words(name, tokens, limit)
            words = replace(words, emphasis=column_emphasis(name, sample, task))
            spellings[name] = words.lexicon.spellings(tokens.words)
            found += [words, Length(name)]
            if not is_sparse:
                found += [fit_phrases(k, words, tokens, limit // 2) for k in (Triples, GappedPairs)]
            found.append(fit_characters(words, tokens, limit // 2, sizes.spelt_words))
        for name in sample.fields:
            counts = census.ids.pop(name)
            names = sorted(sorted(counts), key=counts.__getitem__, reverse=True)
            rows = np.fromiter(map(counts.__getitem__, names), np.int64, len(names))
            found.append(Category(name, Categories(names, rows)))
        numbers = (fit_number(name, sample) for name in sample.numbers)
        found += [number for number in numbers if number is not None]
        row = sample.take(np.arange(1))
        widths = {one.key: one.transform(row).width for one in found}
        for one in found:
            if isinstance(one, Number):
                widths[one.key] = spline_basis(one, row).shape[1]
        widths[BIAS] = 1
        return cls({one.key: one for one in found}, widths, is_sparse, spellings)

    @cached_property
    def counted(self) -> dict[Key, slice]:
        """Each block's features in the table of counts."""
        return self._spans(*_BOTH, *_ONLY_COUNTED)

    @cached_property
    def fitted(self) -> dict[Key, slice]:
        """Each block's features in the regression, which starts with the same blocks."""
        return self._spans(*_BOTH, Number.kind, BIAS.kind)

    @property
    def shared(self) -> int:
        """How many features the two have in common."""
        return sum(width for key, width in self.widths.items() if key.kind in _BOTH)

    def blocks(self, data: Dataset) -> Blocks:
        return {key: training_block(self.featurizers[key], data) for key in self.counted}

    def matrix(self, data: Dataset, blocks: Blocks) -> sparse.csr_array:
        """(rows, features of the regression)"""

        def part(key: Key) -> Any:
            if key == BIAS:
                return sparse.csr_array(np.ones((len(data), 1), np.float32))
            one = self.featurizers[key]
            return spline_basis(one, data) if isinstance(one, Number) else blocks[key].values

        return sparse.hstack(list(map(part, self.fitted)), format="csr", dtype=np.float32)

    def _spans(self, *kinds: str) -> dict[Key, slice]:
        spans, start = {}, 0
        for key in (key for kind in kinds for key in self.widths if key.kind == kind):
            spans[key] = slice(start, start + self.widths[key])
            start += self.widths[key]
        return spans


def spline_basis(number: Number, data: Dataset) -> sparse.csr_array:
    """Return a sparse basis for the same functions as the number's block can make.

    A value is shared between the two knots around it. Then come a date's cycles, and "missing".
    """
    values, knots = data.numbers[number.column], number.knots
    missing = np.isnan(values)
    known = np.where(missing, knots[0], values)
    place = np.interp(known, knots, np.arange(len(knots)))
    columns, amounts = [place // 1, place // 1 + 1], [1 - place % 1, place % 1]
    start = len(knots)
    for name in number.cycles:
        columns.append(start + calendar(known, name))
        amounts.append(np.ones(len(known)))
        start += CYCLES[name]
    cells = np.column_stack([*(one * ~missing for one in amounts), missing]).astype(np.float32)
    places = np.column_stack([*columns, np.full(len(known), start)]).astype(np.int32)
    pointers = np.arange(0, cells.size + 1, cells.shape[1], dtype=np.int32)
    matrix = sparse.csr_array((cells.ravel(), places.ravel(), pointers), (len(known), start + 1))
    matrix.eliminate_zeros()
    return matrix
