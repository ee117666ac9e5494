"""Of several labels a row, those that only the later rows have.

Split by time, no fit would have seen such a label where it is validated. Calibration would then
raise it to make up for that, and the final model, which knows it, would give it to every row.
"""

from dataclasses import replace

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.runtime.display import counted, listed
from textprior.runtime.errors import warn

_EARLY = 0.2  # of the rows: about the first stretch of a split by time


def late_labels(data: Dataset) -> np.ndarray:
    """The labels that none of the early rows has, the commonest first."""
    if data.times is None or data.y.ndim == 1:
        return np.zeros(0, int)
    early = data.times <= np.quantile(data.times, _EARLY)
    rows = data.y.sum(axis=0)
    late = np.flatnonzero((rows > 0) & ~data.y[early].any(axis=0))
    return late[np.argsort(-rows[late], kind="stable")]


def with_late_labels_spread(data: Dataset, names: list[str]) -> Dataset:
    """The rows of each late label take evenly spaced times, in their own order."""
    if not len(late := late_labels(data)):
        return data
    assert data.times is not None
    times, order = data.times.copy(), np.argsort(data.times, kind="stable")
    for label in late:
        rows = order[data.y[order, label]]
        times[rows] = data.times[order[np.arange(len(rows)) * len(data) // len(rows)]]
    moved = counted(int(data.y[:, late].any(axis=1).sum()), "row")
    warn(
        f"These labels occur only in later rows: {listed([names[label] for label in late])}. "
        f"So that they can be calibrated, validation takes their {moved} from all times."
    )
    return replace(data, times=times)


def mostly_held(sample: Dataset, held_from: float, test_from: float) -> tuple[int, ...]:
    """For passes, which have one split: the labels with half or more of their rows held out."""
    if sample.times is None or sample.y.ndim == 1:
        return ()
    fitted, training = (sample.y[sample.times < end].sum(axis=0) for end in (held_from, test_from))
    return tuple(np.flatnonzero(2 * fitted <= training).tolist())
