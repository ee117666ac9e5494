"""A fitted model with all that surrounds it: columns, labels, calibration and history."""

import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.special import softmax

from textprior.evaluation.leaks import fingerprints
from textprior.features.categories import Categories
from textprior.models.base import Config, Model, State
from textprior.models.kinds import KINDS
from textprior.runtime.errors import InputError
from textprior.runtime.jobs import run_in_threads
from textprior.table.dataset import Dataset
from textprior.table.labels import LabelSet
from textprior.table.schema import Schema

_ROWS_AT_ONCE = 10_000  # bounds the memory of a row's features, whatever the caller passes


@dataclass
class Trained:
    schema: Schema
    labels: LabelSet
    config: Config
    model: Model
    categories: dict[str, Categories]  # what training saw of each field
    fingerprints: np.ndarray  # sorted hashes of the training rows
    summary: dict[str, Any]  # how it was trained and how it validated; see `summarize`
    temperature: float = 1.0
    class_boost: np.ndarray | None = None  # favours rare classes when macro-F1 is the goal
    target_precision: float | None = None
    threshold: float | None = None  # None beside a target: no threshold reached it

    def probabilities(self, data: Dataset) -> np.ndarray:
        """Calibrated, (rows, classes)."""
        if not len(data):
            return np.zeros((0, len(self.labels)))
        if len(data) <= _ROWS_AT_ONCE:
            return self.calibrate(self.model.score(data))
        blocks = np.array_split(np.arange(len(data)), -(-len(data) // _ROWS_AT_ONCE))
        scores = run_in_threads(lambda rows: self.model.score(data.take(rows)), blocks)
        return np.concatenate([self.calibrate(block) for block in scores])

    def calibrate(self, scores: np.ndarray) -> np.ndarray:
        return softmax(np.asarray(scores, dtype=np.float64) / self.temperature, axis=1)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Each row's predicted class. Under `class_boost` it need not be the likeliest."""
        return self._preference(probabilities).argmax(axis=1)

    def rank(self, probabilities: np.ndarray, top: int) -> np.ndarray:
        """Each row's `top` classes, the predicted one first."""
        return np.argsort(-self._preference(probabilities), axis=1, kind="stable")[:, :top]

    def accepted(self, confidence: np.ndarray) -> np.ndarray:
        return confidence >= (np.inf if self.threshold is None else self.threshold)

    def predictions(self, probabilities: np.ndarray, top: int | None = None) -> pl.DataFrame:
        """The columns that `predict` writes."""
        classes = pl.Series(self.labels.classes.tolist())
        rows, predicted = np.arange(len(probabilities)), self.decide(probabilities)
        confidence = probabilities[rows, predicted]
        columns: dict[str, Any] = {"prediction": classes[predicted], "confidence": confidence}
        if self.labels.values is not None:
            columns["expected"] = probabilities @ self.labels.values
        if self.target_precision is not None:
            columns["accepted"] = self.accepted(confidence)
        if top is None:
            for name, column in zip(self.labels.names, probabilities.T, strict=True):
                columns[f"p_{name}"] = column
        elif top < 1:
            raise InputError(f"--top is {top}. Give 1 or more.")
        else:
            for place, ranked in enumerate(self.rank(probabilities, top).T, start=1):
                columns[f"label_{place}"] = classes[ranked]
                columns[f"probability_{place}"] = probabilities[rows, ranked]
        return pl.DataFrame(columns)

    def in_training(self, data: Dataset) -> np.ndarray:
        """For each row, whether training had one with the same texts and metadata."""
        hashes = fingerprints(data)
        return self.fingerprints.take(self.fingerprints.searchsorted(hashes), mode="clip") == hashes

    def describe(self) -> dict[str, Any]:
        """What the model reads, what it answers and how it was trained, as plain JSON."""
        return {
            "kind": self.config.kind,
            "columns": self.schema.state(),
            "classes": self.labels.classes.tolist(),
            "ordered": self.labels.values is not None,
            "target_precision": self.target_precision,
            "threshold": self.threshold,
            "training": self.summary,
        }

    def state(self) -> State:
        return {
            "kind": self.config.kind,
            "config": as_json(self.config.get_params()),
            "model": self.model.state(),
            "schema": self.schema.state(),
            "labels": self.labels.state(),
            "categories": [self.categories[name].state() for name in self.schema.meta],
            "fingerprints": self.fingerprints,
            "summary": self.summary,
            "temperature": self.temperature,
            "class_boost": self.class_boost,
            "target_precision": self.target_precision,
            "threshold": self.threshold,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        if state["kind"] not in KINDS:
            raise InputError(f"This is a {state['kind']!r} model, which needs a newer textprior.")
        kind, schema = KINDS[state["kind"]], Schema.from_state(state["schema"])
        categories = map(Categories.from_state, state["categories"])
        return cls(
            schema=schema,
            labels=LabelSet.from_state(state["labels"]),
            config=kind(**state["config"]),
            model=kind._restore(state["model"]),
            categories=dict(zip(schema.meta, categories, strict=True)),
            fingerprints=state["fingerprints"],
            summary=state["summary"],
            temperature=state["temperature"],
            class_boost=state["class_boost"],
            target_precision=state["target_precision"],
            threshold=state["threshold"],
        )

    def _preference(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities if self.class_boost is None else probabilities * self.class_boost


def as_json(settings: Any) -> Any:
    """Settings as a model file holds them: arrays and sets as lists, paths as strings."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        return sorted(value) if isinstance(value, set | frozenset) else str(value)

    return json.loads(json.dumps(settings, default=plain))
