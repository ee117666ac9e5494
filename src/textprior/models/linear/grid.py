"""Which strengths tuning tries, and in what order."""

from itertools import product
from typing import NamedTuple

from textprior.models.linear.config import GROUP_PENALTIES, STRENGTHS, TERMS, Linear

PAPER_GRID = (100.0, 10.0, 1.0, 0.1, 0.01)


class Candidate(NamedTuple):
    l1: float
    l2: float
    group_l2: float
    rho: float = 1.0


def paths(config: Linear, mean_weight: float) -> list[list[Candidate]]:
    """Runs of candidates in which one strength falls, so that each fit can start from the last.

    The loss is a weighted sum, so tuned strengths grow with the rows' mean weight.
    """
    grids = _paper_grids(config._penalty) if config.features == "counts" else _tfidf_grids(config)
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
    starts = product(*(axis[:1] if n == along else axis for n, axis in enumerate(axes)))
    return [
        [Candidate(*start)._replace(**{STRENGTHS[along]: value}) for value in axes[along]]
        for start in starts
    ]


def _paper_grids(penalty: str) -> dict[str, tuple[float, ...]]:
    tuned = ("l1", "group_l2") if penalty in GROUP_PENALTIES else STRENGTHS
    return dict.fromkeys(tuned, PAPER_GRID)


def _tfidf_grids(config: Linear) -> dict[str, tuple[float, ...]]:
    match config._penalty:
        case "lasso":
            return {"l1": (1, 0.3, 0.1, 0.03, 0.01, 0.003)}
        case "ridge":
            return {"l2": (0.5, 0.15, 0.05, 0.015, 0.005, 0.0015)}
        case "elastic":
            return {"l1": (0.1, 0.01, 0.001), "l2": (0.5, 0.05, 0.005)}
        case "network":
            return {"l2": (0.5, 0.05, 0.005), "group_l2": (0.1, 0.01)}
    return {"l2": (0.3, 0.03, 0.003), "group_l2": (0.03, 0.003)}
