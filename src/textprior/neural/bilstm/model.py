"""A fitted BiLSTM: its explanations, its description and its state."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any, Self

import numpy as np
import torch

from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.inference.model import Marks, State
from textprior.inference.tokens import Tokens, token_spans
from textprior.neural.attentive import AttentiveModel
from textprior.neural.bilstm.network import BiLSTMNetwork, BiLSTMSizes
from textprior.neural.bilstm.vocabulary import RESERVED, Vocabulary, kept
from textprior.neural.devices import device_to_predict, memory_advice
from textprior.neural.fields import fields_from_state
from textprior.neural.weights import Customization

_PROBED_WORDS = 2000  # the commonest, which `describe` tries as texts of one word


class BiLSTMModel(AttentiveModel):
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

    def _marker(self, data: Dataset, row: int) -> Callable[[np.ndarray], list[Marks]]:
        return partial(_marks, self._spans(data, row))

    def _spans(self, data: Dataset, row: int) -> dict[str, np.ndarray]:
        """For each column, the places of the tokens that are read."""
        whole = {
            name: token_spans(data.texts[name][row], data.token_rules)
            for name in self.vocabulary.columns
        }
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
        words = self.vocabulary.lexicon.named[len(RESERVED) :][:_PROBED_WORDS]
        ids = len(RESERVED) + np.arange(len(words))
        alone = Tokens([], ids, np.arange(len(words) + 1))
        return described | self._describe_words(words, alone)

    def state(self) -> State:
        return {
            "sizes": asdict(self.network.sizes),
            "customization": asdict(self.network.customizer.plan),
            "weights": self.network.arrays(),
            "vocabulary": self.vocabulary.state(),
            "device": self.device,
        } | self._shared_state()

    @classmethod
    @memory_advice()
    def from_state(cls, state: State) -> Self:
        with torch.device("meta"):
            network = BiLSTMNetwork(
                BiLSTMSizes(**state["sizes"]), Customization(**state["customization"])
            )
        weights = {name: torch.tensor(array) for name, array in state["weights"].items()}
        network.load_state_dict(weights, assign=True)
        network.to(device_to_predict(state["device"]))
        fields = fields_from_state(state["fields"])
        model = cls(network, Vocabulary.from_state(state["vocabulary"]), fields, state["device"])
        return model._restored(state)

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
