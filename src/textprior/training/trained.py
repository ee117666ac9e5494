"""A fitted model with all that surrounds it: columns, labels, calibration and history."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.inference.model import Model, State
from textprior.inference.predictor import linked_scores, one_row_scores, saved_categories
from textprior.inference.schema import Schema
from textprior.inference.targets import Target, target_from_state
from textprior.labels.base import LabelKind
from textprior.labels.kinds import labels_from_state
from textprior.runtime.jobs import run_in_threads
from textprior.training.base import Config
from textprior.training.summary import Summary
from textprior.validation.copies import Fingerprints


@dataclass
class Trained:
    schema: Schema
    labels: LabelKind
    config: Config
    model: Model
    target: Target
    categories: dict[str, Categories]  # what training saw of each field
    fingerprints: Fingerprints
    summary: Summary
    class_list: dict[str, list] | None = None  # the user's table of classes, for retraining

    def scores(self, data: Dataset) -> np.ndarray:
        """Return the model's scores before calibration, (rows, classes)."""
        return linked_scores(self.model, np.asarray, data, len(self.labels), run_in_threads)

    def probabilities(self, data: Dataset) -> np.ndarray:
        """Calibrated, (rows, classes)."""
        link = self.target.probabilities
        return linked_scores(self.model, link, data, len(self.labels), run_in_threads)

    def one_row(self, rows: Any) -> np.ndarray | None:
        """`probabilities` in half the time, if the rows are a list of one with only strings."""
        scores = one_row_scores(self.schema, self.model, rows)
        return None if scores is None else self.target.probabilities(scores)

    def in_training(self, data: Dataset) -> np.ndarray:
        """Return, for each row, whether training had one with its tokens and its metadata."""
        return self.fingerprints.has_rows(data)

    def describe(self) -> dict[str, Any]:
        """What the model reads, what it answers and how it was trained, as plain JSON."""
        return {
            "kind": self.config.kind,
            "columns": self.schema.describe(),
            "classes": self.labels.classes.tolist(),
            "ordered": self.labels.describe()["ordered"],
            **self.target.describe(),
            "training": self.summary.to_dict(),
        }

    def state(self) -> State:
        return {
            "kind": self.config.kind,
            "config": as_json(self.config.get_params()),
            "model": self.model.state(),
            "schema": self.schema.state(),
            "labels": self.labels.state(),
            "categories": [self.categories[name].state() for name in self.schema.meta],
            "fingerprints": self.fingerprints.state(),
            "summary": self.summary.to_dict(),
            "target": self.target.state(),
            "class_list": self.class_list,
        }

    @classmethod
    def from_state(cls, state: State, restore: Callable[..., tuple[Config, Model]]) -> Self:
        schema, labels = Schema.from_state(state["schema"]), labels_from_state(state["labels"])
        categories = saved_categories(state, schema)
        config, model = restore(state, categories)
        target, seen = target_from_state(state["target"]), Fingerprints(**state["fingerprints"])
        return cls(
            schema,
            labels,
            config,
            model,
            target,
            categories,
            seen,
            Summary.from_dict(state["summary"]),
            state.get("class_list"),
        )


def as_json(settings: Any) -> Any:
    """Settings as a model file holds them: arrays and sets as lists, paths as strings."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        return sorted(value) if isinstance(value, set | frozenset) else str(value)

    return json.loads(json.dumps(settings, default=plain))
