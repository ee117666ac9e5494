"""The featurizer of saved `auto` models whose encoder torch runs. No new model has one."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch

from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import FeatureBlock, Featurizer, Parts, Saved
from textprior.inference.featurizers.encoder import texts_with_words
from textprior.inference.model import State
from textprior.neural import ragged
from textprior.neural.devices import choose_device, memory_advice
from textprior.neural.transformer.encoder import TorchEncoder

_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class PooledEncoder:
    """A text's vector is the mean of its pieces' states, at unit length, or zero without pieces."""

    encoder: TorchEncoder

    @classmethod
    @memory_advice()
    def from_state(cls, state: State) -> Self:
        return cls(TorchEncoder.from_state(state, choose_device()))

    def __reduce__(self) -> tuple[Any, tuple[State]]:
        return self.from_state, (self.encoder.state(),)

    @memory_advice()
    @torch.inference_mode()
    def vectors(self, texts: list[str]) -> np.ndarray:
        """Return the vectors, (texts, width)."""
        blocks = []
        for start in range(0, len(texts), _ROWS_AT_ONCE):
            pieces, _ = self.encoder.reader().read([texts[start : start + _ROWS_AT_ONCE]])
            states = self.encoder(pieces)
            rows = torch.as_tensor(pieces.rows, dtype=torch.int64, device=states.device)
            sums = ragged.row_sums(states, states.new_ones(len(rows)), rows, len(pieces))
            blocks.append(torch.nn.functional.normalize(sums).cpu().numpy())
        return np.concatenate(blocks)

    @memory_advice()
    @torch.inference_mode()
    def share_out(
        self, text: str, token_rules: int, centre: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Return each word's part of (vector − centre) · weights."""
        reader = self.encoder.reader()
        [words] = reader.words([text], token_rules)
        if not len(words.owners):
            return np.zeros(len(words.spans))
        pieces, _ = reader.read([[text]])
        states = self.encoder(pieces).cpu().numpy()
        parts = states / np.linalg.norm(states.sum(axis=0)) - centre / len(states)
        return words.totals(parts @ weights)


@dataclass(frozen=True, eq=False)
class PooledFeatures(Featurizer):
    """Each text's vector less its column's centre, and zero for a text without words."""

    kind = "torch encoder"
    pooled: PooledEncoder
    centre: np.ndarray
    saves_encoder: bool  # the first text column's does, for all

    def transform(self, data: Dataset) -> FeatureBlock:
        vectors = self.pooled.vectors(texts_with_words(data, self.column))
        return FeatureBlock((vectors - self.centre) * vectors.any(axis=1, keepdims=True))

    def attribute(self, row: Dataset, block: FeatureBlock, weights: np.ndarray) -> Parts:
        text = row.texts[self.column][0]
        return {self.column: self.pooled.share_out(text, row.token_rules, self.centre, weights)}

    def state(self) -> State:
        encoder = self.pooled.encoder.state() if self.saves_encoder else None
        return {"centre": self.centre, "encoder": encoder}

    @classmethod
    def from_state(cls, column: str, state: State, saved: Saved) -> Self:
        if state["encoder"]:
            return cls(column, PooledEncoder.from_state(state["encoder"]), state["centre"], True)
        first = next(one for one in saved.featurizers.values() if isinstance(one, cls))
        return cls(column, first.pooled, state["centre"], False)
