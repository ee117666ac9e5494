"""A fitted BiLSTM: its explanations, its description and its state."""

from dataclasses import asdict
from typing import Any, Self

import numpy as np
import torch

from textprior.explanation.attribution import Attribution, Marks
from textprior.features.categories import Categories
from textprior.features.tokens import Tokens, token_spans
from textprior.models.base import State
from textprior.models.neural import ragged
from textprior.models.neural.devices import choose_device
from textprior.models.neural.fields import FieldCodes
from textprior.models.neural.fitted import NeuralModel
from textprior.models.neural.network import BiLSTMNetwork, Sizes
from textprior.models.neural.vocabulary import RESERVED, Vocabulary, kept
from textprior.models.neural.weights import Context, Customization
from textprior.table.dataset import Dataset

_PROBED_WORDS = 2000  # the commonest, which `describe` tries as texts of one word
_SHOWN_WORDS = 20


class BiLSTMModel(NeuralModel):
    """device: the setting, so that a model made for the CPU stays there when it is loaded."""

    network: BiLSTMNetwork

    def __init__(
        self,
        network: BiLSTMNetwork,
        vocabulary: Vocabulary,
        fields: dict[str, Categories],
        device: str,
    ) -> None:
        super().__init__(network, fields, network.sizes.classes)
        self.vocabulary, self.device = vocabulary, device

    def read(self, data: Dataset) -> Tokens:
        return self.vocabulary.encode(data)

    @torch.inference_mode()
    def explain(self, data: Dataset, directions: np.ndarray) -> list[Attribution]:
        inputs, network = self.inputs(data), self.network
        effects, attributions = self.field_effects(inputs, directions), {}
        for rows in network.batches(inputs):
            batch = inputs.take(rows)
            context = network.customizer(batch.fields.bags(network.device))
            attentions = [
                np.split(
                    network.attend(batch.texts, view).cpu().numpy(), batch.texts.pointers[1:-1]
                )
                for view in [context, *self._under_each_basis(context)]
            ]
            for place, row in enumerate(rows.tolist()):
                spans = self._spans(data, row)
                own, *others = (_marks(spans, attention[place]) for attention in attentions)
                attributions[row] = Attribution(
                    kind="attention",
                    marks=own,
                    fields=dict.fromkeys(data.fields, 0.0) | effects[row],
                    gamma=None if context.gamma is None else context.gamma[place].cpu().numpy(),
                    basis_marks=others,
                )
        return [attributions[row] for row in range(len(data))]

    def _under_each_basis(self, context: Context) -> list[Context]:
        count = 0 if context.gamma is None else context.gamma.shape[1]
        return [context.under_basis(basis) for basis in range(count)]

    def _spans(self, data: Dataset, row: int) -> dict[str, np.ndarray]:
        """For each column, the places of the tokens that are read."""
        whole = {name: token_spans(data.texts[name][row]) for name in self.vocabulary.columns}
        return {
            name: spans[kept(np.arange(len(spans)), len(spans), self.vocabulary.max_length)]
            for name, spans in whole.items()
        }

    def describe(self) -> dict[str, Any]:
        """A word's weights are the scores of a text of that word alone, without metadata."""
        network, plan = self.network, self.network.customizer.plan
        settings = {"customize": ",".join(plan.sites) or "none"} | asdict(network.sizes)
        del settings["classes"]
        settings |= {"method": plan.method} if plan.sites else {}
        if network.customizer.mixer:
            settings |= {"bases": plan.bases, "category_dim": plan.category_dim}
        described = {
            "settings": settings | self.chosen,
            "parameters": sum(value.numel() for value in network.parameters()),
        }
        words = self.vocabulary.words[len(RESERVED) :][:_PROBED_WORDS]
        if not words:
            return described
        scores, energies = self._probe(len(words))
        described["top_words"] = [
            [[words[word], float(column[word])] for word in _strongest(column)]
            for column in scores[0].T
        ]
        if network.customizer.mixer:
            # Attention has no say in a text of one word, so its energy stands for it.
            by_class = bool({"linear", "encoder", "embedding"} & set(plan.sites))
            weights = scores[1:] if by_class else energies[1:, :, None]
            described["bases"] = [
                {
                    "words": [
                        [
                            words[word],
                            int(own[word].argmax()) if by_class else None,
                            float(lead[word]),
                        ]
                        for word in _strongest(lead)
                    ]
                }
                for own in weights - weights.mean(axis=0)
                for lead in [own.max(axis=1)]
            ]
        return described

    @torch.inference_mode()
    def _probe(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Centred scores (views, words, classes) and attention energies (views, words).

        The first view has no metadata, and each of the others is one basis.
        """
        network, scores, energies = self.network, [], []
        ids = len(RESERVED) + np.arange(count)
        for part in np.array_split(ids, -(-count // network.batch_rows)):
            texts = Tokens(self.vocabulary.words, part, np.arange(len(part) + 1))
            nothing = np.zeros((len(part), len(self.fields)), dtype=np.int64)
            bags = FieldCodes(np.zeros(0, np.int64), nothing, nothing).bags(network.device)
            context, rows = network.customizer(bags), torch.arange(len(part), device=network.device)
            views = [context, *self._under_each_basis(context)]
            scores.append(torch.stack([network.logits(texts, view) for view in views]))
            dots = [
                ragged.row_dots(network.encode(texts, view), network.attention(view), rows)
                for view in views
            ]
            energies.append(torch.stack(dots))
        score, energy = (torch.cat(parts, dim=1).cpu().numpy() for parts in (scores, energies))
        score = score - score.mean(axis=2, keepdims=True)
        return score - score.mean(axis=1, keepdims=True), energy - energy.mean(1, keepdims=True)

    def state(self) -> State:
        return {
            "sizes": asdict(self.network.sizes),
            "customization": asdict(self.network.customizer.plan),
            "weights": self.network.arrays(),
            "vocabulary": asdict(self.vocabulary),
            "fields": {name: categories.state() for name, categories in self.fields.items()},
            "device": self.device,
            "history": self.history,
            "chosen": self.chosen,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        with torch.device("meta"):
            network = BiLSTMNetwork(
                Sizes(**state["sizes"]), Customization(**state["customization"])
            )
        weights = {name: torch.tensor(array) for name, array in state["weights"].items()}
        network.load_state_dict(weights, assign=True)
        network.to(choose_device("cpu" if state["device"] == "cpu" else "auto"))
        fields = {name: Categories.from_state(saved) for name, saved in state["fields"].items()}
        model = cls(network, Vocabulary(**state["vocabulary"]), fields, state["device"])
        model.history, model.chosen = state["history"], state["chosen"]
        return model

    def __reduce__(self) -> tuple[Any, tuple[State]]:
        # Through the state, so that a pickle from a GPU opens on a CPU.
        return self.from_state, (self.state(),)


def _marks(spans: dict[str, np.ndarray], attention: np.ndarray) -> list[Marks]:
    """Share one row's attention out to its columns, which have a separator between them."""
    marks, start = [], 0
    for name, own in spans.items():
        marks.append(Marks(name, own, attention[start : start + len(own)].astype(np.float64)))
        start += len(own) + 1
    return marks


def _strongest(weights: np.ndarray) -> np.ndarray:
    order = np.argsort(-weights, kind="stable")[:_SHOWN_WORDS]
    return order[weights[order] > 0]
