"""The fitted `auto` model: one weight table for each space, and the bases that mix them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from textprior.explanation.attribution import Attribution, Marks
from textprior.features.categories import Categories
from textprior.features.phrases import SHAPES
from textprior.features.tokens import Tokens, token_spans, tokenize
from textprior.models.auto.encoded import EncoderFeatures
from textprior.models.auto.evidence import Axes
from textprior.models.auto.spaces import Key, Spaces, TextFeatures, dense, field_space
from textprior.models.auto.tables import table_from_state, table_state
from textprior.models.base import CategoryMap, State
from textprior.table.dataset import Dataset


@dataclass(frozen=True)
class AutoModel:
    """scores = axes · Σ_b γ_b (bias_b + Σ_space scale_b ⊙ (space @ weights))

    weights: space → (features, axes). scales: source → (bases, axes). bias: (bases, axes).
    affinities: field → (categories, bases), with γ = softmax(Σ_field space @ affinity).
    notes: what `describe` says of the fit.
    """

    texts: dict[str, TextFeatures]
    fields: dict[str, Categories]
    axes: Axes
    weights: dict[Key, Any]
    scales: dict[Key, np.ndarray]
    bias: np.ndarray
    affinities: dict[Key, np.ndarray]
    notes: dict[str, Any]
    encoder: EncoderFeatures | None = None

    def score(self, data: Dataset) -> np.ndarray:
        spaces = encode(self.texts, self.fields, data)
        spaces |= self.encoder.encode(data) if self.encoder else {}
        gamma = self._gamma(spaces, len(data))
        values = gamma @ self.bias
        for key, table in self.weights.items():
            values += (gamma @ self.scales[key.source]) * spaces[key].times(table)
        return self.axes.restore(values)

    def explain(self, data: Dataset, directions: np.ndarray) -> list[Attribution]:
        return [
            self._explain_row(data.take(np.array([row])), self.axes.project(direction))
            for row, direction in enumerate(directions)
        ]

    def describe(self) -> dict[str, Any]:
        stored = [t.data if sparse.issparse(t) else t for t in self.weights.values()]
        possible = sum(t.shape[0] * t.shape[1] for t in self.weights.values())
        nonzero = sum(int(np.count_nonzero(values)) for values in stored)
        return self.notes | {"parameters": nonzero, "nonzero_share": nonzero / max(possible, 1)}

    def categories(self) -> dict[str, CategoryMap]:
        maps = {}
        for name, categories in self.fields.items():
            if (key := Key("field", name)) in self.weights:
                # Wide tables are cut to the frequent categories, which come first.
                shown = 20_000_000 // self.weights[key].shape[1]
                vectors = self.axes.restore(dense(self.weights[key][:shown]))
                affinity = self.affinities.get(key)
                gamma = None if affinity is None else softmax(affinity[:shown], axis=1)
                maps[name] = CategoryMap(categories.names[:shown], vectors, gamma)
        return maps

    def state(self) -> State:
        return {
            "texts": [[name, text.state()] for name, text in self.texts.items()],
            "fields": [[name, categories.state()] for name, categories in self.fields.items()],
            "axes": self.axes.matrix,
            "weights": [[*key, table_state(table)] for key, table in self.weights.items()],
            "scales": [[*key, scale] for key, scale in self.scales.items()],
            "bias": self.bias,
            "affinities": [[*key, table_state(table)] for key, table in self.affinities.items()],
            "notes": self.notes,
            "encoder": self.encoder and self.encoder.state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        def tables(name: str) -> dict[Key, Any]:
            return {Key(*key): table_from_state(table) for *key, table in state[name]}

        return cls(
            {name: TextFeatures.from_state(text) for name, text in state["texts"]},
            {name: Categories.from_state(categories) for name, categories in state["fields"]},
            Axes(state["axes"]),
            tables("weights"),
            {Key(*key): scale for *key, scale in state["scales"]},
            state["bias"],
            tables("affinities"),
            state["notes"],
            state["encoder"] and EncoderFeatures.from_state(state["encoder"]),
        )

    def _gamma(self, spaces: Spaces, rows: int) -> np.ndarray:
        if not self.affinities:
            return np.ones((rows, 1))
        affinity = sum(spaces[key].times(table) for key, table in self.affinities.items())
        return softmax(np.asarray(affinity, dtype=np.float64), axis=1)

    def _explain_row(self, row: Dataset, direction: np.ndarray) -> Attribution:
        tokens = {name: tokenize(row.texts[name]) for name in self.texts}
        spaces = encode(self.texts, self.fields, row, tokens)
        gamma = self._gamma(spaces, 1)[0]
        shares = {name: np.zeros(len(found.ids)) for name, found in tokens.items()}
        fields = dict.fromkeys(self.fields, 0.0)
        for key, table in self.weights.items():
            toward = gamma @ self.scales[key.source] * direction
            if self.encoder and key.kind == "encoder":
                shares[key.column] += self.encoder.share_out(row, key.column, table @ toward)
                continue
            space, found = spaces[key], tokens.get(key.column)
            if key.kind == "field" or found is None:
                fields[key.column] = float(space.times(table)[0] @ toward)
            elif key.kind == "words":
                parts = space.first.astype(np.float64)
                parts.data *= table[parts.indices] @ toward
                shares[key.column] += self.texts[key.column].grams.share_out(found, parts)
            elif key.kind == "chars":
                per_word = (space.second @ table) @ toward * space.first.toarray()[0]
                shares[key.column] += per_word[found.ids] / np.bincount(found.ids)[found.ids]
            elif key.kind in SHAPES:
                text, cells = self.texts[key.column], space.first
                parts = np.zeros(cells.shape[1])
                parts[cells.indices] = cells.data * (table[cells.indices] @ toward)
                phrases = next(phrases for phrases in text.phrases if phrases.kind == key.kind)
                numbers = found.lookup(text.grams.index)[found.ids]
                shares[key.column] += phrases.share_out(numbers, parts)
            else:  # what belongs to the text as a whole is shared among its tokens
                shares[key.column] += space.times(table)[0] @ toward / max(len(found.ids), 1)
        marks = [Marks(name, token_spans(row.texts[name][0]), shares[name]) for name in shares]
        base = float(gamma @ self.bias @ direction)
        return Attribution("contribution", marks, fields, base, gamma if len(gamma) > 1 else None)


def encode(
    texts: dict[str, TextFeatures],
    fields: dict[str, Categories],
    data: Dataset,
    tokens: dict[str, Tokens] | None = None,
) -> Spaces:
    spaces: Spaces = {}
    for name, text in texts.items():
        spaces |= text.encode(name, tokens[name] if tokens else tokenize(data.texts[name]))
    for name, categories in fields.items():
        spaces[Key("field", name)] = field_space(categories, data.fields[name])
    return spaces
