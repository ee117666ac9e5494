"""The directions in which class scores can differ."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class ClassContrasts:
    """matrix: (classes, contrasts); None where the contrasts are the classes themselves."""

    matrix: np.ndarray | None = None

    @classmethod
    def polynomial(cls, classes: int) -> Self:
        """Orthonormal polynomials of a class's position: "higher", "more extreme", and so on."""
        polynomials = np.polynomial.legendre.legvander(np.linspace(-1, 1, classes), classes - 1)
        return cls(np.linalg.qr(polynomials)[0][:, 1:].astype(np.float32))

    def project(self, scores: Any) -> Any:
        """(rows, classes) → (rows, contrasts)"""
        return scores if self.matrix is None else scores @ self.matrix

    def restore(self, values: np.ndarray) -> np.ndarray:
        """(rows, contrasts) → (rows, classes)"""
        return values if self.matrix is None else values @ self.matrix.T
