"""A fitted linear model: it scores, explains and describes itself with NumPy alone."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from textprior.explanation.attribution import Attribution, Marks
from textprior.features.tokens import token_spans
from textprior.models.base import CategoryMap, State
from textprior.models.linear.design import Design, Rows
from textprior.table.dataset import Dataset


def per_class(outputs: np.ndarray) -> np.ndarray:
    """One column for each class. Two classes share one output, which favours the second."""
    return outputs * np.array([-0.5, 0.5], outputs.dtype) if outputs.shape[-1] == 1 else outputs


@dataclass(frozen=True)
class LinearModel:
    """coef: (features, outputs). intercept: (outputs,). facts: what `describe` says of the fit."""

    design: Design
    coef: np.ndarray
    intercept: np.ndarray
    facts: dict[str, Any]

    def score(self, data: Dataset) -> np.ndarray:
        return per_class(self.design.matrix(Rows.of(data)) @ self.coef + self.intercept)

    def explain(self, data: Dataset, directions: np.ndarray) -> list[Attribution]:
        rows, design = Rows.of(data), self.design
        if len(self.intercept) == 1:
            directions = directions @ per_class(np.ones(1))[:, None]
        parts = [
            _contributions(block, self.coef[span], directions)
            for block, span in zip(design.blocks(rows), design.spans, strict=True)
        ]
        marks: list[list[Marks]] = [[] for _ in range(len(data))]
        for (name, text), part in zip(design.texts.items(), parts, strict=False):
            tokens = rows.tokens[name]
            shares = np.split(text.grams.share_out(tokens, part), tokens.pointers[1:-1])
            for row, cell, weights in zip(marks, data.texts[name], shares, strict=False):
                row.append(Marks(name, token_spans(cell), weights))
        totals = [part.sum(axis=1) for part in parts[len(design.texts) :]]
        return [
            Attribution(
                "contribution",
                marks[row],
                {name: float(t[row]) for name, t in zip(design.fields, totals, strict=True)},
                base=float(base),
            )
            for row, base in enumerate(directions @ self.intercept)
        ]

    def describe(self) -> dict[str, Any]:
        return self.facts | {
            "parameters": self.coef.size + self.intercept.size,
            "nonzero_share": float(np.count_nonzero(self.coef) / max(self.coef.size, 1)),
        }

    def categories(self) -> dict[str, CategoryMap]:
        """A category's vector is what it adds to each class's score."""
        design = self.design
        return {
            name: CategoryMap(
                design.fields[name].names, centred(self.coef[span]) * design.field_scale
            )
            for name, span in design.field_spans.items()
        }

    def state(self) -> State:
        used = self.coef.any(axis=1)
        return {
            "design": self.design.state(),
            "used": used.astype(np.uint8),
            "coef": self.coef[used],
            "intercept": self.intercept,
            "facts": self.facts,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        coef = np.zeros((len(state["used"]), len(state["intercept"])), np.float32)
        coef[state["used"] > 0] = state["coef"]
        return cls(Design.from_state(state["design"]), coef, state["intercept"], state["facts"])


def centred(coef: np.ndarray) -> np.ndarray:
    """Weights for each class, less their mean over the classes, which changes no probability."""
    weights = per_class(coef)
    return weights - weights.mean(axis=1, keepdims=True)


def _contributions(
    block: sparse.csr_array, coef: np.ndarray, directions: np.ndarray
) -> sparse.csr_array:
    """(rows, features): x_ij · (coef_j · direction_i)."""
    rows = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
    pulls = np.zeros(block.nnz)
    for output in np.flatnonzero(directions.any(axis=0)):
        pulls += coef[block.indices, output] * directions[rows, output]
    return sparse.csr_array((block.data * pulls, block.indices, block.indptr), block.shape)
