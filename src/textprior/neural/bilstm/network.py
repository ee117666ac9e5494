"""The attention-pooled BiLSTM of Kim et al. (TACL 2019), with its five sites."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from textprior.inference.tokens import Tokens
from textprior.neural import ragged
from textprior.neural.bilstm.recurrence import recur
from textprior.neural.bilstm.vocabulary import SEPARATOR
from textprior.neural.fitted import CustomizedNetwork
from textprior.neural.weights import Context, Customization, sparse_table, uniform, xavier

_WORD_BOUND = 0.1
_IGNORED = -1e30  # an energy that gets no attention, yet leaves a row of such tokens finite


@dataclass(frozen=True)
class BiLSTMSizes:
    """`hidden` counts both directions."""

    words: int
    word_dim: int
    hidden: int
    classes: int


class BiLSTMNetwork(CustomizedNetwork):
    """w ← w + tanh(W⁽ʷ⁾w);  h = BiLSTM(w);  a = softmax(xᵀh);  y = W⁽ᶜ⁾·Σ aᵢhᵢ + b⁽ᶜ⁾."""

    def __init__(self, sizes: BiLSTMSizes, plan: Customization, dropout: float = 0.0) -> None:
        super().__init__(plan)
        self.sizes, self.dropout = sizes, dropout
        dim, hidden, classes = sizes.word_dim, sizes.hidden, sizes.classes
        units = hidden // 2
        weight = self.customizer.weight
        self.words = sparse_table(sizes.words, dim, _WORD_BOUND)
        self.residual = None
        if "embedding" in plan.sites:
            self.residual = weight("embedding", (dim, dim), xavier(dim, dim))
        self.inputs = weight("encoder", (dim, 2 * 4 * units), xavier(dim, 4 * units))
        self.recurrent = weight("encoder", (2, units, 4 * units), xavier(units, 4 * units))
        # Two biases, as in torch's LSTM, which the paper's parameter counts assume.
        self.gate_biases = uniform((2, 2 * 4 * units), 0.0)
        self.attention = weight("attention", (hidden,), xavier(hidden, 1))
        self.linear = weight("linear", (classes, hidden), xavier(hidden, classes))
        self.bias = weight("bias", (classes,), xavier(hidden, classes), through=hidden)

    def logits(self, texts: Tokens, context: Context) -> Tensor:
        states, rows = self.encode(texts, context), self._indices(texts.rows)
        attention = self._attention(texts, states, rows, context)
        pooled = self._dropout(ragged.row_sums(states, attention, rows, len(texts)))
        return (self.linear(context) @ pooled[:, :, None]).squeeze(2) + self.bias(context)

    def attend(self, texts: Tokens, context: Context) -> Tensor:
        """Return the attention a on each token."""
        states = self.encode(texts, context)
        return self._attention(texts, states, self._indices(texts.rows), context)

    def encode(self, texts: Tokens, context: Context) -> Tensor:
        """(tokens, hidden): h.

        A word is projected once a batch, or once a row where its row's categories change it.
        """
        words, places = np.unique(texts.ids, return_inverse=True)
        vectors = self._dropout(self.words(self._indices(words)))
        pointers = texts.pointers
        if {"embedding", "encoder"} & set(self.customizer.plan.sites):
            row_starts = np.arange(len(texts) + 1) * max(1, len(words))
            pairs, places = np.unique(row_starts[texts.rows] + places, return_inverse=True)
            pointers = np.searchsorted(pairs, row_starts)
            vectors = vectors.index_select(0, self._indices(pairs % row_starts[1]))
        if self.residual is not None:
            vectors = vectors + ragged.project(vectors, self.residual(context), pointers).tanh()
        projected = ragged.project(vectors, self.inputs(context), pointers)
        projected = projected.add_(self.gate_biases.sum(dim=0)).unflatten(1, (2, -1))
        return recur(projected, self._indices(places), texts.pointers, self.recurrent(context))

    def own_parameters(self) -> int:
        """How many parameters there are beside the word vectors, as the paper counts them."""
        return sum(value.numel() for value in self.parameters()) - self.words.weight.numel()

    def _attention(self, texts: Tokens, states: Tensor, rows: Tensor, context: Context) -> Tensor:
        energies = ragged.row_dots(states, self.attention(context), rows)
        separators = torch.as_tensor(texts.ids == SEPARATOR, device=self.device)
        return ragged.row_softmax(energies.masked_fill(separators, _IGNORED), rows, len(texts))

    def _dropout(self, values: Tensor) -> Tensor:
        if not (self.training and self.dropout):
            return values
        # On a CPU this takes half the time of torch's dropout.
        return values * torch.rand_like(values).ge_(self.dropout).div_(1 - self.dropout)

    def _indices(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.int64, device=self.device)
