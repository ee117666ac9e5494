"""Texts that are encoded once, because nothing that is learnt or customized changes them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from textprior.inference.tokens import Tokens
from textprior.neural.session import Session
from textprior.neural.transformer.encoder import Encoder
from textprior.neural.transformer.reading import SEPARATOR

_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Encoded:
    """Texts whose ids, separators apart, are rows of `states` (pieces, width)."""

    tokens: Tokens
    states: Tensor

    @classmethod
    def of(cls, texts: Tokens, states: Tensor) -> Self:
        places = np.where(texts.ids == SEPARATOR, SEPARATOR, np.arange(len(texts.ids)))
        return cls(Tokens([], places, texts.pointers), states)

    @property
    def lengths(self) -> np.ndarray:
        return self.tokens.lengths

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.tokens.take(rows), self.states)


@torch.no_grad()
def encode_once(encoder: Encoder, texts: Tokens, session: Session, reserve: float) -> Encoded:
    """The first rows: all, or those that are done when only `reserve` seconds are left."""
    states, done = torch.empty(len(texts.ids), encoder.width, dtype=torch.float16), 0
    with session.task.progress.bar(f"Encoding {len(texts):,} rows", len(texts)) as advance:
        while done < len(texts) and not (done and session.must_stop(reserve)):
            rows = np.arange(done, done := min(done + _ROWS_AT_ONCE, len(texts)))
            states[texts.pointers[rows[0]] : texts.pointers[done]] = encoder(texts.take(rows))
            advance(steps=len(rows))
    if session.world.any(session.interrupted):
        raise KeyboardInterrupt  # there is no model yet to keep
    return Encoded.of(texts.take(np.arange(done)), states)
