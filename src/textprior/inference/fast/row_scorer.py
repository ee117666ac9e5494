"""`Scorer.score` for one row, without the blocks, whose making would be most of its cost."""

import math
from collections.abc import Iterable, Mapping, Sequence
from operator import add
from typing import Any, NamedTuple

import numpy as np

from textprior.inference.fast.text_scorer import TextScorer
from textprior.inference.featurizers.base import Key
from textprior.inference.featurizers.category import Category
from textprior.inference.sparse import row_sum


class Field(NamedTuple):
    category: Category
    weights: Any
    affinities: np.ndarray | None


class RowScorer:
    """A row's parts are stacked: each text and its length, each field, each other block,
    and ones for the bias.

    scores = contrasts · (amounts · (parts ⊙ γ·scales))
    """

    def __init__(
        self,
        texts: Mapping[str, TextScorer],
        fields: Sequence[Field],
        others: Sequence[Key],
        scales: Mapping[str, np.ndarray],
        bias: np.ndarray,
        contrasts: np.ndarray | None,
    ) -> None:
        self._texts = list(texts.items())
        self._fields = [(one.category.column, one.category.categories.index, one) for one in fields]
        self.others = others
        ones = np.ones(bias.shape)
        stack = [
            scales.get(column, ones) * factor
            for column, text in texts.items()
            for factor in (1, text.length)
        ]
        stack += [scales.get(column, ones) for column, _, _ in self._fields]
        stack += [scales.get(key.column, ones) for key in others]
        self._scales = np.stack([*stack, bias], axis=1, dtype=float)  # (bases, parts, contrasts)
        self._flat_scales = self._scales.reshape(len(bias), -1)
        self._ones = np.ones(self._scales.shape[1:])
        self._contrasts = None if contrasts is None else contrasts.T.astype(float)

    def score(
        self,
        cells: Mapping[str, Any],
        rules: int,
        others: Iterable[tuple[np.ndarray, np.ndarray]] = (),
    ) -> np.ndarray:
        """(classes,), from each text column's text and each field's ids.

        others: each other block's row times its weights, and times its affinities.
        """
        amounts: list[float]
        parts, amounts, logits = self._ones.copy(), [], [0.0] * len(self._scales)
        for column, text in self._texts:
            parts[len(amounts)], *factors = text.row(cells[column], rules)
            amounts += factors
        for column, index, (category, weights, affinities) in self._fields:
            if not (codes := [index[name] for name in cells[column] if name in index]):
                amounts.append(0.0)
                continue
            amount = len(codes) ** -0.5 if category.scale is None else category.scale
            parts[len(amounts)] = row_sum(codes, weights)
            amounts.append(amount)
            if affinities is not None:
                pulls = row_sum(codes, affinities)
                logits = list(map(add, logits, (pulls if amount == 1 else amount * pulls).tolist()))
        for part, affinity in others:
            parts[len(amounts)] = part
            amounts.append(1.0)
            logits = list(map(add, logits, affinity.tolist()))
        amounts.append(1.0)
        if len(logits) == 1:
            parts *= self._scales[0]
        else:
            top = max(logits)
            powers = [math.exp(logit - top) for logit in logits]
            total = sum(powers)
            gamma = np.array([power / total for power in powers])
            parts *= gamma.dot(self._flat_scales).reshape(parts.shape)
        values = np.array(amounts).dot(parts)
        return values if self._contrasts is None else values.dot(self._contrasts)
