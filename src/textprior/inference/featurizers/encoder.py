"""A row's place among pretrained vectors, and its likeness to some training rows.

The vectors come from a frozen encoder, or from a column that the user filled.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.encoder import Encoder
from textprior.inference.featurizers.base import FeatureBlock, Featurizer, Parts, Saved
from textprior.inference.model import State
from textprior.inference.tokens import token_spans
from textprior.runtime.quotas import thread_count

VECTOR_KINDS = ("encoder", "embedding")


@dataclass(frozen=True, eq=False)
class VectorFeatures(Featurizer):
    """features = [x, kernel(x, landmarks)] − offset, with x = unit(scale ⊙ (v − centre)) @ basis.

    A vector v of zeros is missing, and has no features.
    """

    centre: np.ndarray
    scale: np.ndarray
    basis: np.ndarray  # (vector, components)
    landmarks: np.ndarray  # (landmarks, components)
    offset: np.ndarray

    def features(self, vectors: np.ndarray) -> np.ndarray:
        points = unit((vectors - self.centre) * self.scale) @ self.basis.astype(vectors.dtype)
        features = np.hstack([points, kernel(points, self.landmarks)])
        features -= self.offset
        features[~vectors.any(axis=1)] = 0
        return features

    def block_of(self, vectors: np.ndarray) -> FeatureBlock:
        # In 32 bits, the rounding of a product would depend on the size of the batch.
        return FeatureBlock(self.features(vectors.astype(np.float64)))


@dataclass(frozen=True, eq=False)
class EmbeddingFeatures(VectorFeatures):
    """The features of a column of the user's own vectors."""

    kind = "embedding"

    def transform(self, data: Dataset) -> FeatureBlock:
        return self.block_of(data.embeddings[self.column])


@dataclass(frozen=True, eq=False)
class EncoderFeatures(VectorFeatures):
    """The features of the encoders' vectors side by side, from at most `windows` of a text."""

    kind = "encoder"
    approximate = True
    encoders: list[Encoder]
    windows: int
    saves_encoders: bool  # the first text column's does, for all

    def transform(self, data: Dataset) -> FeatureBlock:
        texts, threads = texts_with_words(data, self.column), thread_count()
        vectors = [one.vectors(texts, self.windows, threads) for one in self.encoders]
        return self.block_of(np.hstack(vectors))

    def cut_count(self, data: Dataset) -> int:
        """Count the texts that are longer than what the encoder reads."""
        reader = self.encoders[0].reader
        most = self.windows * reader.room
        # No token is shorter than a byte, and no character longer than four.
        long = (text for text in data.texts[self.column] if 4 * len(text) > most)
        return sum(len(reader.ids(text)) > most for text in long)

    def attribute(self, row: Dataset, block: FeatureBlock, weights: np.ndarray) -> Parts:
        """Give each token its state's part of the score, by integrated gradients."""
        [text] = texts_with_words(row, self.column)
        starts = token_spans(text, row.token_rules)[:, 0]
        tokens = [one.token_states(text, self.windows) for one in self.encoders]
        shares, counts = np.zeros((2, len(starts)))
        if not any(len(spans) for spans, _ in tokens):
            return {self.column: shares}
        means = [states.sum(axis=0) / max(len(states), 1) for _, states in tokens]
        gradient = self._mean_gradient(np.hstack(means), weights)
        edges = np.cumsum([one.width for one in self.encoders])[:-1]
        parts = zip(tokens, np.split(gradient, edges), np.split(self.centre, edges), strict=True)
        for (spans, states), own_gradient, centre in parts:
            owners = _owners(spans, starts)
            scores = (states - centre) @ own_gradient / max(len(spans), 1)
            shares += np.bincount(owners, scores, len(starts))
            counts += np.bincount(owners, minlength=len(starts))
        # The offset and the rounding belong to no word more than to another.
        rest = float(block.values[0] @ weights) - shares.sum()
        return {self.column: shares + rest * counts / counts.sum()}

    def _mean_gradient(self, vector: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the score's gradient in the vector, averaged along the line from the centre."""
        centred = (vector - self.centre) * self.scale
        length = max(float(np.linalg.norm(centred)), 1e-9)
        cosines = self.landmarks @ (centred / length @ self.basis).astype(np.float64)
        slopes = np.divide(np.expm1(cosines), cosines, np.ones_like(cosines), where=cosines != 0)
        linear, curved = np.split(weights, [self.basis.shape[1]])
        in_components = linear + (curved * slopes / np.e) @ self.landmarks
        return self.basis @ in_components * self.scale / length

    def state(self) -> State:
        saved = [one.state() for one in self.encoders if self.saves_encoders]
        return super().state() | {"encoders": saved}

    @classmethod
    def from_state(cls, column: str, state: State, saved: Saved) -> Self:
        encoders = [Encoder.from_state(one) for one in state["encoders"]] or next(
            one.encoders for one in saved.featurizers.values() if isinstance(one, cls)
        )
        state = dict(state, encoders=encoders)
        return cls(column, **state)


def kernel(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Return exp(−|x − l|²/2) for points of length one, less its value at a right angle."""
    values = points @ landmarks.astype(points.dtype).T
    np.exp(values, out=values)
    values -= 1
    values /= np.e
    return values


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def texts_with_words(data: Dataset, column: str) -> list[str]:
    """Return the texts, with those that have no word emptied.

    Some tokenizers make tokens of invisible characters, whose score no word could be given.
    """
    return np.where(data.tokens(column).lengths > 0, data.texts[column], "").tolist()


def _owners(spans: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return for each of the encoder's tokens the last word that starts before its end."""
    return np.maximum(np.searchsorted(starts, spans[:, 1]) - 1, 0)
