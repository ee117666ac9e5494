"""A fitted transformer: how it reads, its description and its state."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import torch

from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.inference.model import Marks, State
from textprior.inference.tokens import Tokens
from textprior.neural.attentive import AttentiveModel
from textprior.neural.devices import device_to_predict, memory_advice
from textprior.neural.fields import fields_from_state
from textprior.neural.transformer.config import INNER_SITES
from textprior.neural.transformer.encoder import TorchEncoder
from textprior.neural.transformer.network import Encoded, TransformerNetwork
from textprior.neural.transformer.reading import report_cut
from textprior.neural.weights import Context, Customization

READ_MORE = "To read more, train with a larger max_length or more windows."


@dataclass(frozen=True)
class TransformerSetup:
    """What a model keeps of its settings and its training texts.

    source: the encoder's name, which is only ever shown. tokens_cut: the share not read.
    words: the commonest, which `describe` tries as texts of one word.
    """

    source: str
    device: str
    columns: list[str]
    windows: int
    tokens_cut: float
    words: list[str]


class TransformerModel(AttentiveModel):
    network: TransformerNetwork

    def __init__(
        self, network: TransformerNetwork, fields: dict[str, Categories], setup: TransformerSetup
    ) -> None:
        super().__init__(network, fields, network.classes)
        self.setup, self.reader = setup, network.encoder.reader(setup.windows)

    def read(self, data: Dataset) -> Tokens:
        texts, cut = self.reader.read([data.texts[name] for name in self.setup.columns])
        report_cut(texts, cut, READ_MORE)
        return texts

    def _reusable(self, texts: Tokens) -> Tokens | Encoded:
        if INNER_SITES.intersection(self.network.customizer.plan.sites):
            return texts
        unused: Any = None  # shared weights do not look at their context
        return Encoded.of(texts, self.network.states(texts, Context(unused, None)))

    def _marker(self, data: Dataset, row: int) -> Callable[[np.ndarray], list[Marks]]:
        """A word gets the attention of its pieces. Words that are cut get no mark."""
        columns = self.setup.columns
        found = self.reader.words([data.texts[name][row] for name in columns], data.token_rules)
        ends = np.cumsum([len(words.owners) + 1 for words in found])

        def marks(attention: np.ndarray) -> list[Marks]:
            marked = []
            for name, words, own in zip(columns, found, np.split(attention, ends), strict=False):
                read = words.totals(np.ones(len(words.owners))) > 0
                weights = words.totals(own[: len(words.owners)])
                marked.append(Marks(name, words.spans[read], weights[read]))
            return marked

        return marks

    def describe(self) -> dict[str, Any]:
        network, setup, plan = self.network, self.setup, self.network.customizer.plan
        settings: dict[str, Any] = {
            "encoder": setup.source,
            "customize": ",".join(plan.sites) or "none",
        }
        if network.encoder.prefix:
            settings["prefix"] = network.encoder.prefix
        settings |= {"bases": plan.bases, "category_dim": plan.category_dim} if plan.sites else {}
        settings |= {"rank": network.rank} if network.rank else {"frozen": True}
        settings |= {
            "max_length": network.encoder.max_length,
            "windows": setup.windows,
            "tokens_cut": round(setup.tokens_cut, 4),
            "trained_parameters": sum(p.numel() for p in network.parameters() if p.requires_grad),
        }
        words, _ = self.reader.read([setup.words])
        return {
            "settings": settings | self.chosen,
            "parameters": sum(value.numel() for value in network.parameters()),
        } | self._describe_words(setup.words, words)

    def state(self) -> State:
        network = self.network
        return {
            "encoder": network.encoder.state(),
            "classes": network.classes,
            "rank": network.rank,
            "customization": asdict(network.customizer.plan),
            "weights": network.arrays(),
            "setup": asdict(self.setup),
        } | self._shared_state()

    @classmethod
    @memory_advice()
    def from_state(cls, state: State) -> Self:
        setup, plan = TransformerSetup(**state["setup"]), Customization(**state["customization"])
        device = device_to_predict(setup.device)
        encoder = TorchEncoder.from_state(state["encoder"], device)
        with torch.device("meta"):  # draws no random numbers, which are the caller's
            network = TransformerNetwork(encoder, state["classes"], state["rank"], plan)
        weights = {name: torch.tensor(array) for name, array in state["weights"].items()}
        network.load_state_dict(encoder.state_dict(prefix="encoder.") | weights, assign=True)
        fields = fields_from_state(state["fields"])
        model = cls(network.to(device), fields, setup)
        return model._restored(state)

    def __reduce__(self) -> tuple[Any, tuple[State]]:
        return self.from_state, (self.state(),)
