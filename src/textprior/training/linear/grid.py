"""Which strengths tuning tries, and in what order."""

from itertools import product
from typing import NamedTuple

from textprior.training.linear.config import GROUP_PENALTIES, STRENGTHS, TERMS, Linear

PAPER_GRID = (100.0, 10.0, 1.0, 0.1, 0.01)
_RIDGE = (1.6, 0.4, 0.1, 0.025, 0.006)
# The more groups a common word is in, the less each of them may pull.
_TFIDF_GRIDS: dict[str, dict[str, tuple[float, ...]]] = {
    "none": {},
    "lasso": {"l1": (1, 0.3, 0.1, 0.03, 0.01, 0.003)},
    "ridge": {"l2": _RIDGE},
    "elastic": {"l2": _RIDGE, "l1": (0.03, 0.003)},
    "network": {"l2": _RIDGE, "group_l2": (0.1, 0.01)},
    "lda": {"l2": _RIDGE, "group_l2": (0.01, 0.001)},
    "lsi": {"l2": _RIDGE, "group_l2": (0.01, 0.001)},
    "sentence": {"l2": _RIDGE, "group_l2": (0.001, 0.0001)},
    "graph": {"l2": _RIDGE, "group_l2": (0.3, 0.03)},
    "word2vec": {"l2": _RIDGE, "group_l2": (0.1, 0.01)},
    "custom": {"l2": _RIDGE, "group_l2": (1, 0.1, 0.01)},
}


class Candidate(NamedTuple):
    l1: float
    l2: float
    group_l2: float
    rho: float = 1.0


def paths(config: Linear, mean_weight: float) -> list[list[Candidate]]:
    """Runs of candidates in which one strength falls, so that each fit can start from the last.

    The middle of the grid comes first, since a time budget may leave room for little else.
    The loss is a weighted sum, so tuned strengths grow with the rows' mean weight.
    """
    grids = _grids(config._penalty, config.features)
    axes = []
    for name in STRENGTHS:
        if name not in TERMS[config._penalty]:
            axes.append([0.0])
        elif (value := getattr(config, name)) != "auto":
            axes.append([float(value)])
        else:
            axes.append([mean_weight * strength for strength in grids.get(name, [0.0])])
    splitting = config.solver == "admm" and config._penalty in GROUP_PENALTIES
    axes.append(list(PAPER_GRID) if splitting else [1.0])
    along = max(range(len(STRENGTHS)), key=lambda axis: (len(axes[axis]), axis))
    middles = [len(axis) // 2 for axis in axes]
    turned = [axis[middle:] + axis[:middle] for axis, middle in zip(axes, middles, strict=True)]
    turned[along] = [0.0]
    runs = axes[along][middles[along] :], axes[along][: middles[along]]
    return [
        [Candidate(*start)._replace(**{STRENGTHS[along]: value}) for value in run]
        for start in product(*turned)
        for run in runs
        if run
    ]


def _grids(penalty: str, features: str) -> dict[str, tuple[float, ...]]:
    """The values, falling, of each strength that is tuned. The others are zero."""
    if features == "tfidf":
        return _TFIDF_GRIDS[penalty]
    tuned = ("l1", "group_l2") if penalty in GROUP_PENALTIES else STRENGTHS
    return dict.fromkeys(tuned, PAPER_GRID)
