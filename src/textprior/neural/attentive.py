"""Explaining and describing any network that pools its tokens' states by attention."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from textprior.inference.dataset import Dataset
from textprior.inference.model import Attribution, Marks
from textprior.inference.tokens import Tokens
from textprior.neural import ragged
from textprior.neural.devices import memory_advice
from textprior.neural.fields import FieldCodes
from textprior.neural.fitted import NeuralModel
from textprior.neural.weights import Context

_SHOWN_WORDS = 20


class AttentiveModel(NeuralModel):
    """Its network has `encode` (each token's state), `attention` (the query) and `attend`."""

    network: Any

    @abstractmethod
    def _marker(self, data: Dataset, row: int) -> Callable[[np.ndarray], list[Marks]]:
        """Return a function from the attention on this row's tokens to marks on its texts."""

    def _reusable(self, texts: Tokens) -> Any:
        """Return the texts, with any work done that would be the same under all metadata."""
        return texts

    @memory_advice()
    @torch.inference_mode()
    def explain(self, data: Dataset, directions: np.ndarray) -> list[Attribution]:
        inputs, network, attributions = self.inputs(data), self.network, {}
        for rows in network.batches(inputs):
            batch = inputs.take(rows)
            batch = replace(batch, texts=self._reusable(batch.texts))
            effects = self.field_effects(batch, directions[rows])
            context = network.customizer(batch.fields.bags(network.device))
            ends = np.cumsum(batch.texts.lengths)[:-1]
            attentions = [
                np.split(network.attend(batch.texts, view).cpu().numpy(), ends)
                for view in _views(context)
            ]
            for place, row in enumerate(rows.tolist()):
                mark = self._marker(data, row)
                own, *others = (mark(attention[place]) for attention in attentions)
                attributions[row] = Attribution(
                    kind="attention",
                    marks=own,
                    fields=dict.fromkeys(data.metadata, 0.0) | effects[place],
                    gamma=None if context.gamma is None else context.gamma[place].cpu().numpy(),
                    basis_marks=others,
                )
        return [attributions[row] for row in range(len(data))]

    def _describe_words(self, words: list[str], texts: Tokens) -> dict[str, Any]:
        """Return `top_words` and `bases`. Each of `texts` is one of the words alone."""
        if not words:
            return {}
        scores = self._probe(texts, self.network.logits)
        if not self.several_labels:
            scores -= scores.mean(axis=2, keepdims=True)
        described: dict[str, Any] = {
            "top_words": [
                [[words[word], float(column[word])] for word in _strongest(column)]
                for column in scores[0].T
            ]
        }
        customizer = self.network.customizer
        if customizer.mixer:
            # Attention has no say in a text of one word, so its energy stands for it.
            by_class = bool({"linear", "encoder", "embedding"} & set(customizer.plan.sites))
            weights = (scores if by_class else self._probe(texts, self._mean_energy))[1:]
            changes = weights - weights.mean(axis=0)
            described["bases"] = [{"words": _most_changed(words, own, by_class)} for own in changes]
        return described

    @memory_advice()
    @torch.inference_mode()
    def _probe(self, words: Tokens, measure: Callable[[Any, Context], Tensor]) -> np.ndarray:
        """Return each word's centred `measure` under blank fields, (views, words, values)."""
        network, parts = self.network, []
        for part in np.array_split(np.arange(len(words)), -(-len(words) // network.batch_rows)):
            texts = self._reusable(words.take(part))
            nothing = np.zeros((len(part), len(self.fields)), dtype=np.int64)
            bags = FieldCodes(np.zeros(0, np.int64), nothing, nothing).bags(network.device)
            parts.append(torch.stack([measure(texts, v) for v in _views(network.customizer(bags))]))
        values = torch.cat(parts, dim=1).cpu().numpy()
        return values - values.mean(axis=1, keepdims=True)

    def _mean_energy(self, texts: Any, context: Context) -> Tensor:
        """Return the attention's energy, before its softmax, (rows, 1)."""
        network, lengths = self.network, torch.as_tensor(texts.lengths, device=self.network.device)
        rows = torch.repeat_interleave(lengths.long())
        dots = ragged.row_dots(network.encode(texts, context), network.attention(context), rows)
        return ragged.row_sums(dots[:, None], 1 / lengths[rows], rows, len(lengths))


def _views(context: Context) -> list[Context]:
    """Return the context itself, and then each basis alone."""
    count = 0 if context.gamma is None else context.gamma.shape[1]
    return [context, *(context.under_basis(basis) for basis in range(count))]


def _most_changed(words: list[str], changes: np.ndarray, by_class: bool) -> list[list[Any]]:
    """Return the words that a basis raises the most, each with its class and its rise."""
    rises = changes.max(axis=1)
    return [
        [words[word], int(changes[word].argmax()) if by_class else None, float(rises[word])]
        for word in _strongest(rises)
    ]


def _strongest(weights: np.ndarray) -> np.ndarray:
    order = np.argsort(-weights, kind="stable")[:_SHOWN_WORDS]
    return order[weights[order] > 0]
