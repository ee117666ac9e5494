"""A fitted `auto` or `linear` model: featurizers, a table of weights for each, and a head."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from textprior.inference.categories import Categories
from textprior.inference.contrasts import ClassContrasts
from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import FEATURIZERS, FeatureBlock, Featurizer, Key, Saved
from textprior.inference.featurizers.category import Category
from textprior.inference.model import Attribution, CategoryMap, Marks, State
from textprior.inference.sparse import dense
from textprior.inference.tables import table_from_state, table_state
from textprior.inference.targets import softmax
from textprior.inference.tokens import token_spans
from textprior.runtime.errors import InputError

_MOST_MAPPED_WEIGHTS = 20_000_000


@dataclass(frozen=True)
class Scorer:
    """scores = contrasts · Σ_b γ_b (bias_b + Σ_block scale_b ⊙ (block @ weights))

    weights: block → (features, contrasts). bias: (bases, contrasts).
    scales: column → (bases, contrasts); ones for a column that has none.
    affinities: block of metadata → (features, bases), with γ = softmax(Σ block @ affinity).
    notes: what `describe` says of the fit.
    """

    featurizers: dict[Key, Featurizer]
    weights: dict[Key, Any]
    contrasts: ClassContrasts
    bias: np.ndarray
    scales: dict[str, np.ndarray] = field(default_factory=dict)
    affinities: dict[Key, np.ndarray] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)

    def score(self, data: Dataset) -> np.ndarray:
        blocks = self._blocks(data)
        gamma = self._gamma(blocks, len(data))
        values = gamma @ self.bias
        for key, table in self.weights.items():
            values += self._scale(key, gamma) * blocks[key].times(table)
        return self.contrasts.restore(values)

    def explain(self, data: Dataset, directions: np.ndarray) -> list[Attribution]:
        return [
            self._explain_row(data.take(np.array([row])), self.contrasts.project(direction))
            for row, direction in enumerate(directions)
        ]

    def describe(self) -> dict[str, Any]:
        stored = [t if isinstance(t, np.ndarray) else t.data for t in self.weights.values()]
        possible = sum(t.shape[0] * t.shape[1] for t in self.weights.values())
        nonzero = sum(int(np.count_nonzero(values)) for values in stored)
        return {"parameters": nonzero, "nonzero_share": nonzero / max(possible, 1)} | self.notes

    def categories(self) -> dict[str, CategoryMap]:
        """A category's vector is what it adds to each class's score."""
        maps = {}
        for key, table in self.weights.items():
            if isinstance(one := self.featurizers[key], Category):
                # Wide tables are cut to the frequent categories, which come first.
                names = one.categories.names[: _MOST_MAPPED_WEIGHTS // table.shape[1]]
                shown, affinity = np.arange(len(names)), self.affinities.get(key)
                vectors = self.contrasts.restore(dense(table[shown])) * (one.scale or 1)
                vectors -= vectors.mean(axis=1, keepdims=True)  # which changes no probability
                gamma = None if affinity is None else softmax(affinity[shown])
                maps[key.column] = CategoryMap(names, vectors, gamma)
        return maps

    def state(self) -> State:
        return {
            "featurizers": [[*key, one.state()] for key, one in self.featurizers.items()],
            "weights": [[*key, table_state(table)] for key, table in self.weights.items()],
            "contrasts": self.contrasts.matrix,
            "bias": self.bias,
            "scales": self.scales,
            "affinities": [[*key, table_state(table)] for key, table in self.affinities.items()],
            "notes": self.notes,
        }

    @classmethod
    def from_state(cls, state: State, categories: dict[str, Categories]) -> Self:
        saved = Saved(categories, {})
        for kind, column, own in state["featurizers"]:
            if kind not in FEATURIZERS:
                raise InputError(f"This model reads {kind!r} features. Upgrade textprior.")
            saved.featurizers[Key(kind, column)] = FEATURIZERS[kind].from_state(column, own, saved)
        weights, affinities = (
            {Key(*key): table_from_state(table) for *key, table in state[name]}
            for name in ("weights", "affinities")
        )
        head = ClassContrasts(state["contrasts"]), state["bias"], state["scales"], affinities
        return cls(saved.featurizers, weights, *head, state["notes"])

    def _blocks(self, data: Dataset) -> dict[Key, FeatureBlock]:
        return {key: self.featurizers[key].transform(data) for key in self.weights}

    def _gamma(self, blocks: dict[Key, FeatureBlock], rows: int) -> np.ndarray:
        if not self.affinities:
            return np.ones((rows, 1))
        return softmax(sum(blocks[key].times(table) for key, table in self.affinities.items()))

    def _scale(self, key: Key, gamma: np.ndarray) -> np.ndarray | float:
        return gamma @ self.scales[key.column] if key.column in self.scales else 1.0

    def _explain_row(self, row: Dataset, direction: np.ndarray) -> Attribution:
        blocks = self._blocks(row)
        gamma = self._gamma(blocks, 1)[0]
        parts: dict[str, Any] = {name: np.zeros(len(row.tokens(name).ids)) for name in row.texts}
        for key, block in blocks.items():
            pulls, used = np.zeros(block.width), block.used()
            toward = self._scale(key, gamma) * direction
            pulls[used] = (self.weights[key][used] @ toward[:, None])[:, 0]
            for name, part in self.featurizers[key].attribute(row, block, pulls).items():
                parts[name] = parts.get(name, 0.0) + part
        marks = [
            Marks(name, token_spans(texts[0], row.token_rules), parts.pop(name))
            for name, texts in row.texts.items()
        ]
        base = float(gamma @ self.bias @ direction)
        return Attribution("contribution", marks, parts, base, gamma if len(gamma) > 1 else None)
