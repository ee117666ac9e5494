"""What a model says about one of its scores."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np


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
