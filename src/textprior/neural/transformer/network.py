"""A pretrained encoder under the BiLSTM's attention and output layer, with the same five sites."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from textprior.inference.tokens import Tokens
from textprior.neural import ragged
from textprior.neural.fitted import CustomizedNetwork
from textprior.neural.transformer.encoder import EMBEDDING, TorchEncoder
from textprior.neural.transformer.reading import SEPARATOR
from textprior.neural.weights import Context, Customization, Customizer, uniform

_HEAD_BOUND = 0.02


@dataclass(frozen=True)
class Encoded:
    """Texts that a frozen encoder has read. Each id, but for separators, is a row of `states`."""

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


class LowRank(nn.Module):
    """The update D·U of one frozen weight: LoRA (Hu et al., 2021), with D the site's weight.

    With bases it is Σ γᵢ·Dᵢ·U. U starts at zero, and so does the update. It is D that has bases,
    because bases that all started at zero would get the same gradients and stay alike.
    """

    def __init__(
        self, customizer: Customizer, site: str, inputs: int, outputs: int, rank: int
    ) -> None:
        super().__init__()
        self.down = customizer.weight(site, (inputs, rank), inputs**-0.5)
        self.up = uniform((rank, outputs), 0.0)

    def forward(self, context: Context) -> tuple[Tensor, Tensor]:
        return self.down(context), self.up


class TransformerNetwork(CustomizedNetwork):
    """h = norm(encoder(w));  a = softmax(xᵀh);  y = W⁽ᶜ⁾·Σ aᵢhᵢ + b⁽ᶜ⁾.

    rank: of the update to each linear layer of the encoder; 0 leaves it as it is.
    """

    def __init__(
        self,
        encoder: TorchEncoder,
        classes: int,
        rank: int,
        plan: Customization,
        dropout: float = 0.0,
    ) -> None:
        super().__init__(plan)
        self.encoder, self.classes, self.rank, self.dropout = encoder, classes, rank, dropout
        layers = {name: ("encoder", *sizes) for name, sizes in encoder.layers.items() if rank}
        if "embedding" in plan.sites:
            size = encoder.model.get_input_embeddings().weight.shape[1]
            layers[EMBEDDING] = ("embedding", size, size)
        self.updated = list(layers)
        self.updates = nn.ModuleList(
            LowRank(self.customizer, *layer, rank) for layer in layers.values()
        )
        weight = self.customizer.weight
        self.attention = weight("attention", (encoder.width,), _HEAD_BOUND)
        self.linear = weight("linear", (classes, encoder.width), _HEAD_BOUND)
        self.bias = weight("bias", (classes,), _HEAD_BOUND)

    def logits(self, texts: Tokens | Encoded, context: Context) -> Tensor:
        states = self.encode(texts, context)
        attention, rows = self._attention(texts, states, context)
        pooled = ragged.row_sums(states, attention, rows, len(texts.lengths))
        pooled = nn.functional.dropout(pooled, self.dropout, self.training)
        return (self.linear(context) @ pooled[:, :, None]).squeeze(2) + self.bias(context)

    def attend(self, texts: Tokens | Encoded, context: Context) -> Tensor:
        """Return the attention a on each piece."""
        return self._attention(texts, self.encode(texts, context), context)[0]

    def encode(self, texts: Tokens | Encoded, context: Context) -> Tensor:
        """Return h, (pieces, width). The norm gives all encoders the scale that rates assume."""
        if isinstance(texts, Encoded):
            states = texts.states[torch.as_tensor(texts.tokens.ids)].to(self.device).float()
        else:
            states = self.states(texts, context)
        return nn.functional.layer_norm(states, states.shape[1:])

    def states(self, texts: Tokens, context: Context) -> Tensor:
        """Return the encoder's own output, under the updates, (pieces, width)."""
        updates = (update(context) for update in self.updates)
        return self.encoder(texts, dict(zip(self.updated, updates, strict=True)))

    def _attention(
        self, texts: Tokens | Encoded, states: Tensor, context: Context
    ) -> tuple[Tensor, Tensor]:
        tokens = texts.tokens if isinstance(texts, Encoded) else texts
        rows = torch.as_tensor(tokens.rows, dtype=torch.int64, device=self.device)
        is_text = torch.as_tensor(tokens.ids != SEPARATOR, device=self.device)
        energies = ragged.row_dots(states, self.attention(context), rows)
        energies = energies.where(is_text, torch.finfo(energies.dtype).min)
        return ragged.row_softmax(energies, rows, len(tokens)) * is_text, rows
