"""The view through a frozen pretrained encoder. Only a model that has one loads torch."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from textprior.features.tokens import tokenize
from textprior.models.auto.meaning import DenseRidge
from textprior.models.auto.signals import Folds, Signal, cross_fit
from textprior.models.auto.spaces import Key, Space, Spaces
from textprior.models.base import State, Task
from textprior.models.neural.transformer.config import check_encoder, require_transformers
from textprior.runtime.budget import OutOfTime
from textprior.runtime.errors import warn
from textprior.table.dataset import Dataset

if TYPE_CHECKING:
    from textprior.models.neural.transformer.pooled import PooledEncoder

Source = str | os.PathLike[str]

_SHARE_OF_TIME = 0.6


@dataclass(frozen=True)
class EncoderFeatures:
    """Each text's vector less its column's centre; zero for a text without words."""

    encoder: "PooledEncoder"
    centres: dict[str, np.ndarray]

    @classmethod
    def fit(
        cls, source: Source | None, train: Dataset, dev: Dataset | None, task: Task
    ) -> tuple[Self | None, Spaces, Spaces]:
        """With the spaces of the training and dev rows; nothing without a source or the time."""
        if source is None:
            return None, {}, {}
        budget, encoder = task.budget.share(_SHARE_OF_TIME), _pooled_encoder().load(source)
        rows = train if dev is None else train.followed_by(dev)
        texts = pl.concat([_with_words(column) for column in rows.texts.values()])
        try:
            vectors = encoder.training_vectors(texts, budget, task)
        except OutOfTime:
            warn(
                "The time budget is too short for the encoder to read the texts, so the model "
                "goes without it. Raise the budget to use it."
            )
            return None, {}, {}
        centres, own, held = {}, {}, {}
        for name, part in zip(rows.texts, np.split(vectors, len(rows.texts)), strict=True):
            known = part[: len(train)]
            centres[name] = known.sum(axis=0) / np.float32(max(1, known.any(axis=1).sum()))
            key, parts = Key("encoder", name), np.split(_centred(part, centres[name]), [len(train)])
            own[key], held[key] = map(Space, parts)
        return cls(encoder, centres), own, held

    def encode(self, data: Dataset) -> Spaces:
        return {
            Key("encoder", name): Space(
                _centred(self.encoder.vectors(_with_words(data.texts[name])), centre)
            )
            for name, centre in self.centres.items()
        }

    def share_out(self, row: Dataset, column: str, weights: np.ndarray) -> np.ndarray:
        """Each token's part of the row's features times `weights`."""
        return self.encoder.share_out(row.texts[column][0], self.centres[column], weights)

    def state(self) -> State:
        return {"encoder": self.encoder.state(), "centres": self.centres}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(_pooled_encoder().from_state(state["encoder"]), state["centres"])


def encoder_signals(spaces: Spaces, folds: Folds, seed: int) -> list[Signal]:
    """Encoders differ in how far apart they put texts, so the ridge sees rows of length one."""
    signals = []
    for key, space in spaces.items():
        spread = np.linalg.norm(space.first) / np.sqrt(len(space.first))
        lift = np.eye(space.first.shape[1], dtype=np.float32) / np.float32(max(spread, 0.02))
        signals += cross_fit(DenseRidge.through(key, space, lift, folds, seed), spaces, folds)
    return signals


def encoder_memory(source: Source, train: Dataset) -> int:
    """The bytes that this view adds to a fit. An encoder that cannot be used is refused."""
    check_encoder(source)
    encoder = _pooled_encoder().load(source)
    return encoder.memory(len(train) * len(train.texts))


def _pooled_encoder() -> type["PooledEncoder"]:
    require_transformers()
    from textprior.models.neural.transformer.pooled import PooledEncoder

    return PooledEncoder


def _with_words(column: pl.Series) -> pl.Series:
    """Some tokenizers make pieces of mere spaces, whose score no word could be given."""
    return column.set(pl.Series(tokenize(column).lengths == 0), "")


def _centred(vectors: np.ndarray, centre: np.ndarray) -> np.ndarray:
    return (vectors - centre) * vectors.any(axis=1, keepdims=True)
