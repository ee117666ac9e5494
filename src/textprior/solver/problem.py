"""What a solver is given and what it returns. Importing this compiles nothing."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from textprior.runtime.errors import InputError
from textprior.solver.losses import LOSSES, Loss, make_loss


def _non_negative(name: str, values: Any) -> None:
    array = np.asarray(values)
    if array.dtype.kind not in "fiub" or not np.all(np.isfinite(array) & (array >= 0)):
        got = f", not {values!r}" if array.ndim == 0 else ""
        raise InputError(f"{name} must be finite and at least 0{got}.")


class Groups:
    """Sets of features that may overlap: group g is `indices[pointers[g]:pointers[g + 1]]`.

    `weights` holds each group's w_g. A feature listed twice in a group counts twice in its norm.
    """

    def __init__(self, pointers: ArrayLike, indices: ArrayLike, weights: ArrayLike | None = None):
        self.pointers = np.asarray(pointers, dtype=np.int64)
        self.indices = np.asarray(indices, dtype=np.int32)
        self.weights = np.ones(len(self)) if weights is None else np.asarray(weights, dtype=float)
        if (
            self.pointers[0] != 0
            or self.pointers[-1] != len(self.indices)
            or np.any(np.diff(self.pointers) < 0)
        ):
            raise InputError("Group pointers must rise from 0 to the number of indices.")
        if self.weights.shape != (len(self),):
            raise InputError(
                f"There are {len(self)} groups and {self.weights.size} group weights. "
                "Give one weight per group."
            )
        _non_negative("Group weights", self.weights)
        _non_negative("The column numbers in groups", self.indices)

    @classmethod
    def from_lists(cls, groups: Iterable[ArrayLike], weights: ArrayLike | None = None) -> "Groups":
        members = [np.asarray(list(g) if isinstance(g, set) else g) for g in groups]
        for number, group in enumerate(members):
            if group.ndim != 1 or (group.size and group.dtype.kind not in "iu"):
                raise InputError(
                    f"Group {number} is not a list of column numbers. "
                    "Give groups such as [[0, 1, 2], [2, 3]]."
                )
        pointers = np.cumsum([0, *map(len, members)])
        return cls(pointers, np.concatenate([[], *members]), weights)

    def __len__(self) -> int:
        return len(self.pointers) - 1


@dataclass(frozen=True, eq=False)
class NetworkPenalty:
    """The penalty θᵀQθ with Q = alpha·(I−P)ᵀ(I−P) + beta·I, for a sparse square P."""

    P: Any
    alpha: float
    beta: float

    def __post_init__(self) -> None:
        _non_negative("The network's alpha", self.alpha)
        _non_negative("The network's beta", self.beta)


@dataclass(frozen=True, eq=False)
class Penalty:
    """l1·‖θ‖₁ + l2·‖θ‖² + group_l2·Σ_g w_g‖θ_g‖₂ + θᵀQθ. A group's norm spans all classes."""

    l1: float = 0.0
    l2: float = 0.0
    group_l2: float = 0.0
    groups: Groups | None = None
    network: NetworkPenalty | None = None

    def __post_init__(self) -> None:
        for name in ("l1", "l2", "group_l2"):
            _non_negative(name, getattr(self, name))


class Problem:
    """The rows to fit: X (n_rows, n_features), class indices y, and a weight per row.

    A float32 or float64 X that is CSR or dense is not copied. Forms derived from it are cached,
    so keep one Problem for a whole path. Classes without weight are left out of the fit:
    `present` lists the others. For several labels a row, y is (n_rows, n_classes) booleans, and a
    label that every row has is left out too.
    """

    def __init__(
        self,
        X: Any,
        y: ArrayLike,
        n_classes: int,
        weights: ArrayLike | None = None,
        loss: str = "logistic",
    ):
        X = sparse.csr_array(X) if sparse.issparse(X) else np.asarray(X)
        self.X = X if X.dtype in (np.float32, np.float64) else X.astype(np.float64)
        self.y = np.asarray(y, dtype=bool if np.ndim(y) == 2 else np.intp)
        self.n_classes = n_classes
        self.weights = np.ones(len(self.y)) if weights is None else np.asarray(weights, dtype=float)
        self.loss = loss
        if loss not in LOSSES:
            raise InputError(f"There is no loss {loss!r}. Choose from: {', '.join(LOSSES)}.")
        if not self.y.shape[:1] == self.weights.shape == X.shape[:1]:
            raise InputError(
                f"There are {X.shape[0]} rows, {len(self.y)} labels and {self.weights.size} "
                "weights. Give one label and one weight per row."
            )
        _non_negative("Row weights", self.weights)
        if not self.weights.any():
            raise InputError("No row has a weight above zero, so there is nothing to fit.")
        if self.y.ndim == 1 and (self.y.min() < 0 or self.y.max() >= n_classes):
            raise InputError(f"Class indices must lie between 0 and {n_classes - 1}.")
        if not np.isfinite((self.X.data if sparse.issparse(X) else self.X).sum(dtype=float)):
            raise InputError("The features hold NaN or infinity. Replace or drop those values.")
        if self.y.ndim == 2:
            self.present = np.flatnonzero(np.ptp(self.y[self.weights > 0].view(np.uint8), axis=0))
        else:
            self.present = np.flatnonzero(np.bincount(self.y, self.weights))

    @property
    def n_features(self) -> int:
        return self.X.shape[1]

    @property
    def n_outputs(self) -> int:
        return 1 if self.n_classes == 2 and self.y.ndim == 1 else self.n_classes

    @cached_property
    def fitted_loss(self) -> Loss:
        """The loss over the present classes. Rows of the others weigh nothing in it."""
        if self.y.ndim == 2:
            return make_loss(self.loss, self.y[:, self.present], self.weights, len(self.present))
        y = np.searchsorted(self.present, self.y) % len(self.present)
        return make_loss(self.loss, y, self.weights, min(self.n_outputs, len(self.present)))

    @cached_property
    def row_squares(self) -> np.ndarray:
        """The squared lengths of a few hundred evenly spaced rows."""
        step = self.X.shape[0] // 200
        sample = sparse.csr_array(self.X[::step] if step > 1 else self.X)
        starts = sample.indptr[:-1][np.diff(sample.indptr) > 0]
        return np.add.reduceat(sample.data**2, starts, dtype=float) if len(starts) else np.ones(1)

    @cached_property
    def columns(self) -> sparse.csc_array:
        """X by columns, for solvers that visit one feature at a time."""
        columns = sparse.csc_array(self.X)
        columns.sum_duplicates()
        return columns


@dataclass(frozen=True, eq=False)
class Solution:
    """Scores are `X @ coef + intercept`; with two classes, the one score favours class 1.

    `gap` is (objective − a proven lower bound on it) / objective, and NaN where some weight has
    no penalty, since a minimum need not exist then. `dual` only serves warm starts.
    """

    coef: np.ndarray  # (n_features, n_outputs)
    intercept: np.ndarray  # (n_outputs,)
    gap: float
    objective: float
    n_iter: int
    converged: bool
    dual: np.ndarray | None = field(default=None, repr=False)
