"""How much independent evidence each class has."""

import numpy as np

from textprior.inference.dataset import Dataset


def units_by_class(data: Dataset) -> np.ndarray:
    """How many rows each class has, counting once those that no split parts."""
    ties = data.copies if data.groups is None else data.groups
    return np.bincount(data.y if ties is None else np.unique([data.y, ties], axis=1)[0])
