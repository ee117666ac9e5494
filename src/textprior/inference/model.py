"""What every fitted model offers: scores, the reasons for them, and what it learnt."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np

from textprior.inference.dataset import Dataset

State = dict[str, Any]
"""Nested dicts and lists of JSON values, with NumPy arrays of numbers anywhere among them."""


@dataclass(frozen=True)
class Marks:
    """A weight for each token of one text.

    spans: (tokens, 2) start and end, in characters of the original text.
    weights: (tokens,)
    """

    column: str
    spans: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Attribution:
    """Why one row got its score.

    With kind "contribution", base + Σ fields + Σ marks is the score, exactly. With kind
    "attention", marks are attention weights, which are no causes, and a field's value is how far
    the score falls when that field is blank.
    """

    kind: Literal["contribution", "attention"]
    marks: list[Marks]
    fields: dict[str, float]
    base: float = 0.0
    gamma: np.ndarray | None = None  # this row's mixture of the bases
    basis_marks: list[list[Marks]] = field(default_factory=list)  # attention under each basis
    approximate: float = 0.0  # the share of the marks' size that is an estimate; the sum is exact


@dataclass(frozen=True)
class CategoryMap:
    """What a model learnt about the categories of one field.

    vectors: (categories, dim). gamma: (categories, bases), with the other fields blank.
    history: for neural models, one map of a fixed sample of the categories per epoch.
    """

    names: list[str]
    vectors: np.ndarray
    gamma: np.ndarray | None = None
    history: list["CategoryMap"] = field(default_factory=list)


class Model(Protocol):
    """A fitted model. It pickles, and scoring it changes nothing, so threads may share it."""

    def score(self, data: Dataset) -> np.ndarray:
        """Logits, (rows, classes), also for two classes. A row's do not depend on the others."""

    def explain(self, data: Dataset, directions: np.ndarray) -> list[Attribution]:
        """For each row i, why `directions[i] @ score(data)[i]` is what it is."""

    def describe(self) -> dict[str, Any]:
        """Plain JSON for `inspect`. A model leaves out the keys that mean nothing for it.

        settings: {name: value}, as tuning chose them.
        parameters: int. nonzero_share: float.
        top_words: for each class, [[word, weight], ...], strongest first.
        groups: {"count": int, "kept_count": int, "kept": [[word, ...], ...], "zeroed": [...]}
        bases: for each basis, {"words": [[word, class index or None, weight], ...]}: the words
            that it weighs differently from the other bases.
        """

    def categories(self) -> dict[str, CategoryMap]:
        """A map for each metadata field that the model uses."""

    def state(self) -> State:
        """All that is needed to restore it."""
