"""Rows to one sparse matrix: a block of columns for each text column, then for each field."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

from textprior.features.counting import inverse_frequency, to_scipy, training_block
from textprior.features.numbers import fit_number
from textprior.features.vocabulary import fit_word_counts, fit_words, needs_numbers
from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import Featurizer
from textprior.inference.featurizers.category import Category
from textprior.inference.featurizers.number import Number
from textprior.inference.featurizers.words import Words
from textprior.inference.scorer import Scorer
from textprior.inference.tables import ClassContrasts
from textprior.labels.base import LabelKind
from textprior.solver.relevance import relevance
from textprior.training.base import Task

_MOST_WEIGHTS = 4_000_000  # features × classes: the solver keeps about twenty copies of them
_FEATURE_LIMITS = (20_000, 700_000)
CATEGORY_SCALE = 0.3  # beside a tf-idf row of length one; tuning starts from here
_MOST_NUMBER_CELLS = 10_000_000  # rows × classes, and rows × features


def most_features(n_classes: int) -> int:
    """Return how many words and pairs the text columns may have together."""
    return int(np.clip(_MOST_WEIGHTS // n_classes, *_FEATURE_LIMITS))


@dataclass(frozen=True)
class DesignMatrix:
    """The featurizers of a linear model, and the columns that each one fills.

    `contrasts` maps the solver's outputs to classes. Two classes share one output.
    """

    texts: dict[str, Words]
    fields: dict[str, Featurizer]
    spans: dict[str, slice]  # the columns of each block
    contrasts: ClassContrasts

    @classmethod
    def fit(cls, data: Dataset, features: str, task: Task) -> Self:
        texts = {name: _fit_words(data, name, features, task.labels) for name in data.texts}
        scale = 1.0 if features == "counts" else CATEGORY_SCALE
        categories = {name: Category(name, seen, scale) for name, seen in task.categories.items()}
        fields: dict[str, Featurizer] = {**categories, **_scaled_numbers(data, task)}
        no_rows = data.take(np.arange(0))
        blocks: dict[str, Featurizer] = {**texts, **fields}
        edges = np.cumsum([0, *(one.transform(no_rows).width for one in blocks.values())])
        spans = {
            name: slice(*ends) for name, ends in zip(blocks, pairwise(edges.tolist()), strict=True)
        }
        shared = None
        if task.labels.is_binary:
            shared = np.array([[-0.5], [0.5]], np.float32)
        return cls(texts, fields, spans, ClassContrasts(shared))

    @cached_property
    def featurizers(self) -> list[Featurizer]:
        return [*self.texts.values(), *self.fields.values()]

    @property
    def n_text_features(self) -> int:
        return sum(map(len, self.texts.values()))

    @property
    def n_features(self) -> int:
        return max(span.stop for span in self.spans.values())

    @property
    def is_category(self) -> np.ndarray:
        """Whether each feature is a category of a field."""
        found = np.zeros(self.n_features, bool)
        for name, field in self.fields.items():
            found[self.spans[name]] = isinstance(field, Category)
        return found

    def matrix(self, data: Dataset) -> sparse.csr_array:
        """Return the (rows, features) matrix, as float32."""
        blocks = [sparse.csr_array(training_block(one, data).values) for one in self.featurizers]
        return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")

    @cached_property
    def has_name(self) -> np.ndarray:
        """Whether each text feature can be shown. A word of only one text cannot."""
        return np.concatenate([words.has_name for words in self.texts.values()])

    def word(self, column: int) -> str:
        """Return a text feature's word or pair, after its column's name if there are several."""
        name, span = next(item for item in self.spans.items() if column < item[1].stop)
        word = self.texts[name].name(column - span.start)
        return word if len(self.texts) == 1 else f"{name}: {word}"

    def scorer(self, coef: np.ndarray, intercept: np.ndarray, notes: dict[str, Any]) -> Scorer:
        featurizers = {one.key: one for one in self.featurizers}
        weights = {key: coef[self.spans[key.column]].astype(np.float32) for key in featurizers}
        notes = dict(notes, parameters=coef.size + intercept.size)
        return Scorer(featurizers, weights, self.contrasts, intercept[None], notes=notes)


def _fit_words(data: Dataset, column: str, features: str, labels: LabelKind) -> Words:
    n_classes = len(labels)
    tokens, room = data.tokens(column), most_features(n_classes) // len(data.texts)
    keep_numbers = needs_numbers(len(data), n_classes)
    if features == "counts":
        return fit_word_counts(column, tokens, room, keep_numbers)
    words = fit_words(column, tokens, room, keep_numbers)
    counts = to_scipy(words.counts(tokens))
    idf = inverse_frequency(counts)
    if not labels.is_binary:  # what follows gains only with two classes
        return replace(words, weighting="tfidf", idf=idf)
    idf *= np.sqrt(_bayes_ratio(counts.sign(), data))
    return replace(words, weighting="binary tfidf", idf=idf)


def _bayes_ratio(present: sparse.csr_array, data: Dataset) -> np.ndarray:
    """Return |log| of each feature's smoothed share in one class over its share in the other.

    This is the naive Bayes ratio of Wang and Manning (ACL 2012).
    """
    weights = data.w / data.w.mean()
    totals = np.array([1 + (weights * (data.y == label)) @ present for label in (0, 1)])
    shares = totals / totals.sum(axis=1, keepdims=True)
    # The floor keeps a row's length, by which it is divided, from being mere rounding.
    return np.abs(np.log(shares[0] / shares[1])).clip(min=1e-3)


def _scaled_numbers(data: Dataset, task: Task) -> dict[str, Number]:
    """Fit each number and date, with its value, ramps and cycles scaled by their relevance.

    One penalty serves all features, so a part that is mere noise gets a scale of zero.
    """
    fitted = (fit_number(name, data) for name in data.numbers)
    numbers = [number for number in fitted if number is not None]
    if not numbers:
        return {}
    starts = np.cumsum([0, *(len(number.scale) for number in numbers)])
    order = np.random.default_rng(task.seed).permutation(len(data))
    rows = data.take(order[: _MOST_NUMBER_CELLS // max(starts[-1], task.n_classes)])
    X = np.hstack([number.transform(rows).values for number in numbers])
    labels = task.labels.indicators(rows.y, np.ones(len(rows))).toarray()
    groups, kinds = [], []
    for number, start in zip(numbers, starts, strict=False):
        for kind, span in number.spans().items():
            groups.append(start + span)
            kinds.append(kind)
    variances = relevance(X, labels, rows.w, groups, kinds, task.labels.exclusive)
    spreads = np.sqrt(variances).clip(max=1)  # longer rows would only slow the solver down
    spreads = np.repeat(spreads, list(map(len, groups))).astype(np.float32)
    scaled = {}
    for number, own in zip(numbers, np.split(spreads, starts[1:-1]), strict=True):
        own[-1] = own.any()  # beside any effect, "missing" needs a weight to say "none of it"
        scaled[number.column] = replace(number, scale=number.scale * own)
    return scaled
