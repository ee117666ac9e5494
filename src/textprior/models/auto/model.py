"""The fitted `auto` model: one weight table for each space, and the bases that mix them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from textprior.explanation.attribution import Attribution, Marks
from textprior.features.categories import Categories
from textprior.features.tokens import Tokens, token_spans, tokenize
from textprior.models.auto.evidence import Axes
from textprior.models.auto.spaces import Key, Spaces, TextFeatures, dense, field_space
from textprior.models.auto.tables import table_from_state, table_state
from textprior.models.base import CategoryMap, State
from textprior.table.dataset import Dataset

_WORDS_SHOWN = 20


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

    def score(self, data: Dataset) -> np.ndarray:
        spaces = encode(self.texts, self.fields, data)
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
        names, table = self._word_table()
        per_class = self.axes.restore(table * self._text_scale().mean(axis=0))
        stored = [t.data if sparse.issparse(t) else t for t in self.weights.values()]
        possible = sum(t.shape[0] * t.shape[1] for t in self.weights.values())
        nonzero = sum(int(np.count_nonzero(values)) for values in stored)
        description = self.notes | {
            "parameters": nonzero,
            "nonzero_share": nonzero / max(possible, 1),
            "top_words": [
                [[names[word], float(column[word])] for word in _strongest(column)]
                for column in per_class.T
            ],
        }
        if len(self.bias) > 1:
            departures = self._text_scale() - self._text_scale().mean(axis=0)
            changes = (self.axes.restore(table * departure) for departure in departures)
            description["bases"] = [{"words": _most_changed(names, change)} for change in changes]
        return description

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
            else:  # what belongs to the text as a whole is shared among its tokens
                shares[key.column] += space.times(table)[0] @ toward / max(len(found.ids), 1)
        marks = [Marks(name, token_spans(row.texts[name][0]), shares[name]) for name in shares]
        base = float(gamma @ self.bias @ direction)
        return Attribution("contribution", marks, fields, base, gamma if len(gamma) > 1 else None)

    def _word_table(self) -> tuple[list[str], np.ndarray]:
        """The words and pairs of all columns, and their weights with their spelling's added."""
        names, tables = [], []
        for column, text in self.texts.items():
            table = dense(self.weights[Key("words", column)]).copy()
            if (spelling := self.weights.get(Key("chars", column))) is not None:
                words = text.grams.words
                table[: len(words)] += dense(text.chars.counts(words) @ spelling)
            prefix = f"{column}: " if len(self.texts) > 1 else ""
            names += [prefix + text.grams.name(feature) for feature in range(len(table))]
            tables.append(table)
        return names, np.concatenate(tables)

    def _text_scale(self) -> np.ndarray:
        return np.mean([self.scales[Key("text", column)] for column in self.texts], axis=0)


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


def _strongest(weights: np.ndarray) -> np.ndarray:
    best = np.argsort(-weights, kind="stable")[:_WORDS_SHOWN]
    return best[weights[best] > 0]


def _most_changed(names: list[str], change: np.ndarray) -> list[list[Any]]:
    classes = change.argmax(axis=1)
    best = _strongest(change.max(axis=1))
    return [[names[word], int(classes[word]), float(change[word, classes[word]])] for word in best]
