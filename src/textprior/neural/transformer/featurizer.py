"""A frozen encoder as a featurizer of `auto`."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import FeatureBlock, Featurizer, Parts, Saved
from textprior.inference.model import State
from textprior.neural.transformer.pooled import PooledEncoder
from textprior.runtime.budget import OutOfTime
from textprior.runtime.errors import warn
from textprior.training.auto.features import Features

_SHARE_OF_TIME = 0.6


@dataclass(frozen=True, eq=False)
class TorchEncoder(Featurizer):
    """Each text's vector less its column's centre; zero for a text without words."""

    kind = "torch encoder"
    encoder: PooledEncoder
    centre: np.ndarray
    saves_encoder: bool  # the first text column's does, for all

    def transform(self, data: Dataset) -> FeatureBlock:
        return self.centred(self.encoder.vectors(_with_words(data, self.column)))

    def centred(self, vectors: np.ndarray) -> FeatureBlock:
        return FeatureBlock((vectors - self.centre) * vectors.any(axis=1, keepdims=True))

    def attribute(self, row: Dataset, block: FeatureBlock, weights: np.ndarray) -> Parts:
        text = row.texts[self.column][0]
        return {self.column: self.encoder.share_out(text, row.token_rules, self.centre, weights)}

    def state(self) -> State:
        return {"centre": self.centre, "encoder": self.saves_encoder and self.encoder.state()}

    @classmethod
    def from_state(cls, column: str, state: State, saved: Saved) -> Self:
        if state["encoder"]:
            return cls(column, PooledEncoder.from_state(state["encoder"]), state["centre"], True)
        first = next(one for one in saved.featurizers.values() if isinstance(one, cls))
        return cls(column, first.encoder, state["centre"], False)


def encoder_features(encoder: PooledEncoder, features: Features) -> None:
    train, dev, task = features.train, features.dev, features.task
    rows = train if dev is None else train.followed_by(dev)
    texts = np.concatenate([_with_words(rows, name) for name in rows.texts])
    try:
        vectors = encoder.training_vectors(texts, task.budget.share(_SHARE_OF_TIME), task)
    except OutOfTime:
        warn(
            "The time budget is too short for the encoder to read the texts, so the model "
            "goes without it. Raise the budget to use it."
        )
        return
    for place, name in enumerate(rows.texts):
        own, held = np.split(np.split(vectors, len(rows.texts))[place], [len(train)])
        centre = own.sum(axis=0) / np.float32(max(1, own.any(axis=1).sum()))
        featurizer = TorchEncoder(name, encoder, centre, place == 0)
        features.add(featurizer, featurizer.centred(own), featurizer.centred(held))
    features.notes["settings"]["encoder"] = str(features.config.encoder)


def _with_words(data: Dataset, column: str) -> np.ndarray:
    """Some tokenizers make pieces of mere spaces, whose score no word could be given."""
    return np.where(data.tokens(column).lengths > 0, data.texts[column], "")
