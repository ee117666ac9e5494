"""A frozen encoder as a source of dense features, for models that are not networks."""

import os
from dataclasses import dataclass
from time import monotonic
from typing import Any, Self

import numpy as np
import torch

from textprior.inference.model import State
from textprior.inference.tokens import Tokens
from textprior.neural import ragged
from textprior.neural.devices import choose_device, memory_advice
from textprior.neural.transformer.encoder import Encoder, has_bfloat16
from textprior.neural.transformer.reading import report_cut
from textprior.neural.transformer.size import ENCODER_COPIES, RUNTIME_BYTES
from textprior.runtime.budget import Budget, OutOfTime
from textprior.training.base import Task

_ROWS_AT_ONCE = 256
_ROWS_TIMED_FIRST = 16


@dataclass(frozen=True)
class PooledEncoder:
    """A text is the mean of its pieces' states, at unit length; without pieces it is zero."""

    encoder: Encoder

    @classmethod
    @memory_advice()
    def load(cls, source: str | os.PathLike[str]) -> Self:
        device = choose_device()
        return cls(Encoder.load(source, device).to(device))

    @property
    def width(self) -> int:
        return self.encoder.width

    def memory(self, texts: int) -> int:
        """The peak bytes of encoding so many texts, and of saving the encoder."""
        weights = sum(value.numel() for value in self.encoder.parameters())
        return int(RUNTIME_BYTES + 4 * (ENCODER_COPIES * weights + 3 * texts * self.width))

    def vectors(self, column: np.ndarray) -> np.ndarray:
        """(rows, width)"""
        blocks = np.split(column, range(_ROWS_AT_ONCE, len(column), _ROWS_AT_ONCE))
        return np.concatenate([self._pool(self._read(block)[0]) for block in blocks])

    def training_vectors(self, column: np.ndarray, budget: Budget, task: Task) -> np.ndarray:
        """`vectors`, in mixed precision. `OutOfTime` comes as soon as it can be foreseen."""
        budget.check()
        texts, cut = self._read(column)
        report_cut(texts, cut, "The other views read all of them.")
        vectors, started = np.empty((len(texts), self.width), np.float32), monotonic()
        # Shuffled, so that the rows that are done tell how long the others will take.
        order, done = np.random.default_rng(0).permutation(len(texts)), 0
        self.encoder.mixed = has_bfloat16(self.encoder.model.device)
        try:
            with task.progress.bar(f"Encoding {len(texts):,} texts", len(texts)) as advance:
                while done < len(texts):
                    rows = order[done : done + min(_ROWS_AT_ONCE, max(done, _ROWS_TIMED_FIRST))]
                    vectors[rows] = self._pool(texts.take(rows))
                    done += len(rows)
                    advance(steps=len(rows))
                    needed = (monotonic() - started) * (len(texts) - done) / done
                    # The first rows are slow, and may have been the longest.
                    if needed > budget.remaining * (1 if done >= _ROWS_AT_ONCE else 3):
                        raise OutOfTime
        finally:
            self.encoder.mixed = False
        return vectors

    @memory_advice()
    @torch.inference_mode()
    def share_out(
        self, text: str, token_rules: int, centre: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Each word's part of (vector − centre)·weights. A piece's state reflects its context."""
        [words] = self.encoder.reader().words([text], token_rules)
        if not len(words.owners):
            return np.zeros(len(words.spans))
        states = self.encoder(self._read([text])[0]).cpu().numpy()
        parts = states / np.linalg.norm(states.sum(axis=0)) - centre / len(states)
        return words.totals(parts @ weights)

    def state(self) -> State:
        return self.encoder.state()

    @classmethod
    @memory_advice()
    def from_state(cls, state: State) -> Self:
        return cls(Encoder.from_state(state, choose_device()))

    def __reduce__(self) -> tuple[Any, tuple[State]]:
        return self.from_state, (self.state(),)

    def _read(self, column: Any) -> tuple[Tokens, np.ndarray]:
        return self.encoder.reader().read([column])

    @memory_advice()
    @torch.inference_mode()
    def _pool(self, texts: Tokens) -> np.ndarray:
        states = self.encoder(texts)
        rows = torch.as_tensor(texts.rows, dtype=torch.int64, device=states.device)
        sums = ragged.row_sums(states, states.new_ones(len(rows)), rows, len(texts))
        return torch.nn.functional.normalize(sums).cpu().numpy()
