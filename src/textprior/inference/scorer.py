"""A fitted `auto` or `linear` model: featurizers, a table of weights for each, and a head."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from textprior.inference.alphabet import NO_WORD
from textprior.inference.caching import cached
from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.inference.fast.scorer import FastScorer
from textprior.inference.featurizers.base import FEATURIZERS, FeatureBlock, Featurizer, Key, Saved
from textprior.inference.featurizers.category import Category
from textprior.inference.featurizers.words import Length, Words
from textprior.inference.lexicon import UnknownTexts
from textprior.inference.model import Attribution, CategoryMap, Marks, State
from textprior.inference.sparse import dense
from textprior.inference.tables import ClassContrasts, table_from_state, table_state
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
    unknown: what changes for a row with no known word.
    """

    featurizers: dict[Key, Featurizer]
    weights: dict[Key, Any]
    contrasts: ClassContrasts
    bias: np.ndarray
    scales: dict[str, np.ndarray] = field(default_factory=dict)
    affinities: dict[Key, np.ndarray] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    unknown: UnknownTexts = field(default_factory=UnknownTexts)
    # Of each text, as its file had them. They follow from the rest, so `replace` leaves them out.
    _folded: dict[str, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def score(self, data: Dataset) -> np.ndarray:
        """Return `plain_scores`, by the fast paths."""
        return self.fast.score(data)

    def plain_scores(self, data: Dataset) -> np.ndarray:
        """Return the (rows, classes) scores, as each block times its table."""
        blocks, is_unknown = self._blocks(data)
        gamma = self.gamma(blocks, len(data))
        values = gamma @ self.bias
        values[is_unknown] += self.unknown.shift
        for key, block in blocks.items():
            values += self.scale(key.column, gamma) * block.times(self.weights[key])
        return self.contrasts.restore(values)

    def gamma(self, blocks: dict[Key, FeatureBlock], rows: int) -> np.ndarray:
        """Return each row's mixture of the bases."""
        if not self.affinities:
            return np.ones((rows, 1))
        return softmax(sum(blocks[key].times(table) for key, table in self.affinities.items()))

    def scale(self, column: str, gamma: np.ndarray) -> np.ndarray | float:
        return gamma @ self.scales[column] if column in self.scales else 1.0

    def familiarity(self, data: Dataset, named_only: bool = False) -> np.ndarray:
        """Return the greatest `Lexicon.familiarity` of each row's texts."""
        found = np.full(len(data), NO_WORD)
        for words in self.featurizers.values():
            if isinstance(words, Words):
                own = words.lexicon.familiarity(data.tokens(words.column), named_only)
                found = np.maximum(found, own)
        return found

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
        texts = self.fast.texts
        return {
            "featurizers": [[*key, one.state()] for key, one in self.featurizers.items()],
            "weights": [[*key, table_state(table)] for key, table in self.weights.items()],
            "contrasts": self.contrasts.matrix,
            "bias": self.bias,
            "scales": self.scales,
            "affinities": [[*key, table_state(table)] for key, table in self.affinities.items()],
            "notes": self.notes,
            "unknown": {"shift": self.unknown.shift, "covers": self.unknown.covers.tolist()},
            # Folding would take a quarter of the time to a first answer.
            "folded": {name: text.folded_weights for name, text in texts.items() if text.spelling},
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
        unknown = UnknownTexts(
            state["unknown"]["shift"], np.array(state["unknown"]["covers"], bool)
        )
        head = ClassContrasts(state["contrasts"]), state["bias"], state["scales"], affinities
        scorer = cls(saved.featurizers, weights, *head, state["notes"], unknown)
        scorer._folded.update(state.get("folded", {}))
        return scorer

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    @cached
    def fast(self) -> FastScorer:
        return FastScorer(self, self._folded)  # type: ignore[arg-type]

    def _blocks(self, data: Dataset) -> tuple[dict[Key, FeatureBlock], np.ndarray]:
        """Return the blocks, and which rows count as `unknown`."""
        blocks = {key: self.featurizers[key].transform(data) for key in self.weights}
        is_unknown = self.unknown.covers[self.familiarity(data)]
        for key, block in blocks.items():
            if key.kind == Length.kind:
                block.values[is_unknown] = 0
        return blocks, is_unknown

    def _explain_row(self, row: Dataset, direction: np.ndarray) -> Attribution:
        blocks, [is_unknown] = self._blocks(row)
        gamma = self.gamma(blocks, 1)[0]
        parts: dict[str, Any] = {name: np.zeros(len(row.tokens(name).ids)) for name in row.texts}
        estimates = {name: np.zeros(len(part)) for name, part in parts.items()}
        for key, block in blocks.items():
            pulls, used = np.zeros(block.width), block.used()
            toward = self.scale(key.column, gamma) * direction
            pulls[used] = (self.weights[key][used] @ toward[:, None])[:, 0]
            for name, part in self.featurizers[key].attribute(row, block, pulls).items():
                parts[name] = parts.get(name, 0.0) + part
                if self.featurizers[key].approximate and name in estimates:
                    estimates[name] += part
        estimated = sum(np.abs(part).sum() for part in estimates.values())
        exact = sum(np.abs(parts[name] - part).sum() for name, part in estimates.items())
        marks = [
            Marks(name, token_spans(texts[0], row.token_rules), parts.pop(name))
            for name, texts in row.texts.items()
        ]
        base = float((gamma @ self.bias + is_unknown * self.unknown.shift) @ direction)
        mixture = gamma if len(gamma) > 1 else None
        share = float(estimated / (estimated + exact)) if estimated else 0.0
        return Attribution("contribution", marks, parts, base, mixture, approximate=share)
