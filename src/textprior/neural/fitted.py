"""What all neural models have in common: a customized network, scored in batches."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
import torch
from torch import Tensor, nn

from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.inference.model import CategoryMap, State
from textprior.neural.devices import memory_advice
from textprior.neural.fields import Bags, Bins, FieldCodes
from textprior.neural.weights import Context, Customization, Customizer, PerCategory

_SAMPLED_CATEGORIES = 300  # of each field, in the history
_SHOWN_COORDINATES = 64  # of a direct weight, which may have a hundred thousand


class Texts(Protocol):
    """Texts in the form that one kind of network reads."""

    @property
    def lengths(self) -> np.ndarray:
        """The tokens of each, to which time and memory are taken to be proportional."""

    def take(self, rows: np.ndarray) -> Self: ...


@dataclass(frozen=True)
class Inputs:
    texts: Any  # Texts
    fields: FieldCodes

    def __len__(self) -> int:
        return len(self.fields.counts)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.texts.take(rows), self.fields.take(rows))

    def blank(self, where: np.ndarray) -> Self:
        return replace(self, fields=self.fields.blank(where))


class CustomizedNetwork(nn.Module, ABC):
    """Texts and categories to logits. Subclasses get their weights from `customizer.weight`."""

    # The most that is scored at once. Each row may have weights of its own.
    batch_rows = 64
    batch_tokens = 8192

    bias: nn.Module

    def __init__(self, plan: Customization) -> None:
        super().__init__()
        self.customizer = Customizer(plan)

    @abstractmethod
    def logits(self, texts: Any, context: Context) -> Tensor:
        """Return the logits, (rows, classes). The texts are not on the network's device yet."""

    def forward(self, texts: Texts, bags: Bags) -> Tensor:
        return self.logits(texts, self.customizer(bags))

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def batches(self, inputs: Inputs) -> Iterator[np.ndarray]:
        """Return positions of rows of similar length, few enough to score at once."""
        lengths = inputs.texts.lengths
        order = np.argsort(-lengths, kind="stable")
        while len(order):
            count = np.clip(self.batch_tokens // max(1, lengths[order[0]]), 1, self.batch_rows)
            yield order[:count]
            order = order[count:]

    @torch.inference_mode()
    def scores(self, inputs: Inputs, classes: int) -> np.ndarray:
        scores = np.empty((len(inputs), classes))
        for rows in self.batches(inputs):
            batch = inputs.take(rows)
            scores[rows] = self(batch.texts, batch.fields.bags(self.device)).float().cpu().numpy()
        return scores

    @torch.no_grad()
    def shift_bias(self, logits: np.ndarray) -> None:
        """Add these to every row's scores: in the shared bias, each basis's, or each field's."""
        own = dict(self.bias.named_parameters())
        shared = [own[name] for name in ("value", "bases", "shared") if name in own]
        fields = 1 if shared else len(self.customizer.plan.sizes)
        (shared or [own["table.weight"]])[0].add_(torch.as_tensor(logits / fields).float())

    def arrays(self) -> dict[str, np.ndarray]:
        """Return a copy of the weights that training changes."""
        return {
            name: value.detach().to("cpu", copy=True).numpy()
            for name, value in self.named_parameters()
            if value.requires_grad
        }

    def load_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        with torch.no_grad():
            for name, value in self.named_parameters():
                if value.requires_grad:
                    value.copy_(torch.tensor(arrays[name]))

    @torch.inference_mode()
    def category_sample(self, whole: bool = False) -> list[State]:
        """Return each field's `codes`, `vectors` and `gamma`, for a fixed sample or for all."""
        mixer, sizes = self.customizer.mixer, self.customizer.plan.sizes
        owners = [mixer] if mixer else [m for m in self.modules() if isinstance(m, PerCategory)]
        samples = []
        for field, size in enumerate(sizes):
            codes = _spread(size, size if whole else _SAMPLED_CATEGORIES)
            rows = torch.as_tensor(codes + sum(sizes[:field]), device=self.device)
            tables = [owner.table.weight for owner in owners]
            steps = [1 if mixer else -(-table.shape[1] // _SHOWN_COORDINATES) for table in tables]
            parts = [table[:, ::step][rows] for table, step in zip(tables, steps, strict=True)]
            vectors, gamma = torch.cat(parts, dim=1), None
            if mixer:
                keys = mixer.keys.chunk(len(sizes), dim=1)[field]
                gamma = torch.softmax(vectors @ keys.T, dim=1).cpu().numpy()
            samples.append({"codes": codes, "vectors": vectors.cpu().numpy(), "gamma": gamma})
        return samples


def _spread(size: int, most: int) -> np.ndarray:
    """Return codes from the commonest category to the rarest."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(np.int64)


class NeuralModel(ABC):
    """The parts of the `Model` protocol that do not depend on the architecture.

    history: `category_sample` after each epoch. chosen: what training settled on, for `describe`.
    several_labels: whether each score stands by itself, and not against the others.
    """

    def __init__(
        self, network: CustomizedNetwork, fields: dict[str, Categories], classes: int
    ) -> None:
        self.network = network.eval()
        self.fields = fields
        self.classes = classes
        self.history: list[list[State]] = []
        self.chosen: dict[str, Any] = {}
        self.several_labels = False

    @abstractmethod
    def read(self, data: Dataset) -> Texts:
        """Return the texts of these rows, as the network takes them."""

    def inputs(self, data: Dataset) -> Inputs:
        return Inputs(self.read(data), FieldCodes.encode(self.fields, data))

    @memory_advice()
    def score(self, data: Dataset) -> np.ndarray:
        return self.network.scores(self.inputs(data), self.classes)

    def field_effects(self, inputs: Inputs, directions: np.ndarray) -> list[dict[str, float]]:
        """Return for each row how far `directions · scores` falls when each field is blank."""
        scores = self.network.scores(inputs, self.classes)
        falls = {
            name: ((scores - self.network.scores(inputs.blank(alone), self.classes)) * directions)
            for name, alone in zip(self.fields, np.eye(len(self.fields), dtype=bool), strict=True)
        }
        return [
            {name: float(fall[row].sum()) for name, fall in falls.items()}
            for row in range(len(inputs))
        ]

    def categories(self) -> dict[str, CategoryMap]:
        maps = {}
        for place, now in enumerate(self.network.category_sample(whole=True)):
            name, categories = list(self.fields.items())[place]
            if isinstance(categories, Bins):
                continue
            history = [_category_map(categories, epoch[place]) for epoch in self.history]
            maps[name] = replace(_category_map(categories, now), history=history)
        return maps

    def _shared_state(self) -> State:
        return {
            "fields": {name: categories.state() for name, categories in self.fields.items()},
            "history": self.history,
            "chosen": self.chosen,
            "several_labels": self.several_labels,
        }

    def _restored(self, state: State) -> Self:
        self.history, self.chosen = state["history"], state["chosen"]
        self.several_labels = state.get("several_labels", False)
        return self


def _category_map(categories: Categories, sample: State) -> CategoryMap:
    names = [categories.names[code] for code in sample["codes"]]
    return CategoryMap(names, sample["vectors"], sample["gamma"])
