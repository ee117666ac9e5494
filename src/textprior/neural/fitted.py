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
from textprior.neural.fields import Bags, FieldCodes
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


class Network(nn.Module, ABC):
    """Texts and categories to logits. Subclasses get their weights from `customizer.weight`."""

    # The most that is scored at once. Each row may have weights of its own.
    batch_rows = 64
    batch_tokens = 8192

    def __init__(self, plan: Customization) -> None:
        super().__init__()
        self.customizer = Customizer(plan)

    @abstractmethod
    def logits(self, texts: Any, context: Context) -> Tensor:
        """(rows, classes). The texts are not on the network's device yet."""

    def forward(self, texts: Texts, bags: Bags) -> Tensor:
        return self.logits(texts, self.customizer(bags))

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def batches(self, inputs: Inputs) -> Iterator[np.ndarray]:
        """Positions of rows of similar length, few enough to score at once."""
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

    def arrays(self) -> dict[str, np.ndarray]:
        """A copy of the weights that training changes."""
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
        """For each field: the `codes`, `vectors` and `gamma` of a fixed sample, or of all."""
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
    """Codes from the commonest category to the rarest."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(np.int64)


def fit_fields(rows: Dataset) -> dict[str, Categories]:
    """The categories of each field that has any."""
    fields = {name: Categories.fit(column) for name, column in rows.fields.items()}
    return {name: categories for name, categories in fields.items() if len(categories)}


class NeuralModel(ABC):
    """The parts of the `Model` protocol that do not depend on the architecture.

    history: `category_sample` after each epoch. chosen: what training settled on, for `describe`.
    """

    def __init__(self, network: Network, fields: dict[str, Categories], classes: int) -> None:
        self.network = network.eval()
        self.fields = fields
        self.classes = classes
        self.history: list[list[State]] = []
        self.chosen: dict[str, Any] = {}

    @abstractmethod
    def read(self, data: Dataset) -> Texts:
        """The texts of these rows, as the network takes them."""

    def inputs(self, data: Dataset) -> Inputs:
        return Inputs(self.read(data), FieldCodes.encode(self.fields, data))

    def score(self, data: Dataset) -> np.ndarray:
        return self.network.scores(self.inputs(data), self.classes)

    def field_effects(self, inputs: Inputs, directions: np.ndarray) -> list[dict[str, float]]:
        """For each row, how far `directions · scores` falls when each field is blank."""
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
            history = [_category_map(categories, epoch[place]) for epoch in self.history]
            maps[name] = replace(_category_map(categories, now), history=history)
        return maps


def _category_map(categories: Categories, sample: State) -> CategoryMap:
    names = [categories.names[code] for code in sample["codes"]]
    return CategoryMap(names, sample["vectors"], sample["gamma"])
