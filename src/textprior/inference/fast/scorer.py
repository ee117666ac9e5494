"""`Scorer.plain_scores` without the blocks of the texts, whose making would be most of its cost."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from textprior.inference.acceleration import ACCELERATION
from textprior.inference.alphabet import KNOWN_WORD
from textprior.inference.dataset import Dataset
from textprior.inference.fast.text import TextScorer
from textprior.inference.featurizers.base import FeatureBlock, Featurizer, Key
from textprior.inference.featurizers.category import Category
from textprior.inference.featurizers.words import Words
from textprior.inference.lexicon import UnknownTexts
from textprior.inference.sparse import row_sum
from textprior.inference.tables import ClassContrasts, for_scoring

_FEW_ROWS = 12  # so many are quicker one by one


class PlainScorer(Protocol):
    """What the fast paths read of a `Scorer`."""

    featurizers: dict[Key, Featurizer]
    weights: dict[Key, Any]
    contrasts: ClassContrasts
    bias: np.ndarray
    scales: dict[str, np.ndarray]
    affinities: dict[Key, np.ndarray]
    unknown: UnknownTexts

    def gamma(self, blocks: dict[Key, FeatureBlock], rows: int) -> np.ndarray: ...

    def scale(self, column: str, gamma: np.ndarray) -> np.ndarray | float: ...


class _FieldTables(NamedTuple):
    column: str
    codes: Mapping[str, int]
    scale: float | None
    weights: Any
    affinities: np.ndarray | None


class FastScorer:
    """Scores each text column as a whole, and a few rows without making any block.

    One row is a matrix of parts: a line for each text, then for each field, then for each of the
    `others`, which are the remaining blocks. A line has a value for each contrast. After those, a
    text has its number of tokens and its familiarity, and the rest have their affinities.

    folded: each text's `TextScorer.folded_weights`, where the model's file had them.
    """

    def __init__(self, plain: PlainScorer, folded: Mapping[str, np.ndarray]) -> None:
        self._plain = plain
        featurizers, weights = plain.featurizers, plain.weights
        self._tables = {key: for_scoring(table) for key, table in weights.items()}
        self.texts: dict[str, TextScorer] = {}
        for key in weights:
            words = featurizers[key]
            if type(words) is Words:
                saved = folded.get(key.column)
                self.texts[key.column] = TextScorer.of(words, featurizers, self._tables, saved)
        covered = {key for text in self.texts.values() for key in text.keys}
        self._metadata = [key for key in weights if key not in covered]
        self.others = [key for key in self._metadata if type(featurizers[key]) is not Category]
        self._fields = [self._field(key) for key in self._metadata if key not in self.others]

        self._bases, self._width = plain.bias.shape
        widths = {table.shape[1] for table in weights.values()}
        if widths - {self._width} or len(plain.unknown.covers) != KNOWN_WORD + 1:
            raise ValueError("a table of weights is out of shape")  # the kernels trust them
        columns = [*self.texts, *(field.column for field in self._fields)]
        columns += [key.column for key in self.others]
        self._shape = len(columns), self._width + max(self._bases, 2)
        self._factors = self._stacked_factors(columns)
        contrasts = plain.contrasts.matrix
        self._contrasts = np.zeros((0, 0)) if contrasts is None else contrasts.astype(float, "C")
        self._covers = plain.unknown.covers

    def score(self, data: Dataset) -> np.ndarray:
        """Return the (rows, classes) scores."""
        if 0 < len(data) <= _FEW_ROWS:
            return self._one_by_one(data)
        plain, width = self._plain, self._width
        blocks = {key: self._plain.featurizers[key].transform(data) for key in self._metadata}
        gamma = plain.gamma(blocks, len(data))
        lines = {column: text.lines(data) for column, text in self.texts.items()}
        familiarity = np.zeros(len(data), int)
        for line in lines.values():
            familiarity = np.maximum(familiarity, line[:, width + 1].astype(int))
        unknown = self._covers[familiarity]
        values = gamma @ plain.bias
        values[unknown] += plain.unknown.shift
        for column, line in lines.items():
            part, length = line[:, :width], self.texts[column].length
            if length.any():
                part += np.outer(np.log1p(line[:, width]) * ~unknown, length)
            values += plain.scale(column, gamma) * part
        for key, block in blocks.items():
            values += plain.scale(key.column, gamma) * block.times(self._tables[key])
        return plain.contrasts.restore(values)

    def row(self, cells: Mapping[str, Any], rules: int, others: Sequence = ()) -> np.ndarray:
        """Return the (1, classes) scores, from each text column's text and each field's ids.

        others: the line of each of those blocks.
        """
        parts, place, width = np.zeros(self._shape), 0, self._width
        kernels = ACCELERATION.scoring_kernels()
        if not kernels:
            ACCELERATION.predicting_one()
        for column, text in self.texts.items():
            text.fill_line(parts, place, cells[column], rules, kernels)
            place += 1
        for column, index, scale, weights, affinities in self._fields:
            codes = [index[name] for name in cells[column] if name in index]
            if codes:
                parts[place, :width] = row_sum(codes, weights)
                if affinities is not None:
                    parts[place, width:] = row_sum(codes, affinities)
                if scale is not None or len(codes) > 1:
                    parts[place] *= len(codes) ** -0.5 if scale is None else scale
            place += 1
        if others:
            parts[place:] = others
        if kernels:
            return kernels.mix(parts, len(self.texts), self._covers, self._factors, self._contrasts)
        return self._mix(parts)

    def _mix(self, parts: np.ndarray) -> np.ndarray:
        """Return the scores of one row's parts. `scoring_kernels.mix` does the same."""
        texts, lines, width = len(self.texts), len(parts), self._width
        rests = parts[:, width:].tolist()
        if self._bases == 1:
            terms = self._factors[0].copy()
        else:
            logits: list[float] = (
                list(map(sum, zip(*rests[texts:], strict=True))) or [0.0] * self._bases
            )
            top = max(logits)
            powers = [math.exp(logit - top) for logit in logits]
            total = sum(powers)
            gamma = np.array([power / total for power in powers])
            terms = gamma.dot(self._factors.reshape(self._bases, -1)).reshape(-1, width)
        amounts, familiarity = [1.0] * lines, 0.0
        for rest in rests[:texts]:
            amounts.append(math.log1p(rest[0]))
            familiarity = max(familiarity, rest[1])
        if self._covers[int(familiarity)]:
            amounts[lines:] = [0.0] * texts + [1.0, 1.0]
        else:
            amounts += [1.0, 0.0]
        terms[:lines] *= parts[:, :width]
        values = np.array(amounts).dot(terms)[None]
        return values.dot(self._contrasts.T) if len(self._contrasts) else values

    def _one_by_one(self, data: Dataset) -> np.ndarray:
        lines = np.zeros((len(data), len(self.others), self._shape[1]))
        for place, key in enumerate(self.others):
            block = self._plain.featurizers[key].transform(data)
            lines[:, place, : self._width] = block.times(self._tables[key])
            if key in self._plain.affinities:
                lines[:, place, self._width :] = block.times(self._plain.affinities[key])
        scores = []
        for row in range(len(data)):
            cells = {name: column[row] for name, column in (data.texts | data.fields).items()}
            scores.append(self.row(cells, data.token_rules, list(lines[row])))
        return np.concatenate(scores)

    def _field(self, key: Key) -> _FieldTables:
        category = self._plain.featurizers[key]
        assert isinstance(category, Category)
        tables = self._tables[key], self._plain.affinities.get(key)
        return _FieldTables(key.column, category.categories.index, category.scale, *tables)

    def _stacked_factors(self, columns: list[str]) -> np.ndarray:
        """Return (bases, factors, contrasts).

        The factors are the scale of each line, the weights of each text's length, the bias, and
        the shift for unknown texts.
        """
        plain, ones = self._plain, np.ones(self._plain.bias.shape)
        factors = [plain.scales.get(column, ones) for column in columns]
        for column, text in self.texts.items():
            factors.append(plain.scales.get(column, ones) * text.length)
        factors += [plain.bias, ones * plain.unknown.shift]
        return np.ascontiguousarray(np.stack(factors, axis=1), float)
