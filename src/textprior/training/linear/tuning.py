"""The strengths that tuning tries, fitting each on every split, and choosing one."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from textprior.inference.dataset import Dataset
from textprior.runtime.budget import Budget
from textprior.runtime.jobs import run_jobs
from textprior.solver.problem import Problem, Solution
from textprior.solver.solve import solve
from textprior.training.base import Task
from textprior.training.linear.config import GROUP_PENALTIES, STRENGTHS, TERMS, Linear
from textprior.training.linear.design import DesignMatrix
from textprior.training.linear.structure import GroupSources, Structure

_TUNING_GAP = 1e-3  # closer than this to the optimum, hardly a prediction changes
_METADATA_FACTORS = (1 / 3, 10 / 3)  # on the categories' usual scale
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
    """One setting that tuning tries. `metadata_factor` multiplies the categories' features."""

    l1: float
    l2: float
    group_l2: float
    rho: float = 1.0
    metadata_factor: float = 1.0


def paths(config: Linear, mean_weight: float) -> list[list[Candidate]]:
    """Return runs of candidates in which one strength falls, so each fit can start from the last.

    The middle of the grid comes first, since a time budget may leave room for little else.
    """
    grid = {name: _strengths(config, name, mean_weight) for name in STRENGTHS}
    falling = max(reversed(STRENGTHS), key=lambda name: len(grid[name]))
    values = grid.pop(falling)
    middle = len(values) // 2
    runs = [run for run in (values[middle:], values[:middle]) if run]
    if config.solver == "admm" and config._penalty in GROUP_PENALTIES:
        grid["rho"] = list(PAPER_GRID)
    found = []
    for others in product(*map(_from_the_middle, grid.values())):
        fixed = dict(zip(grid, others, strict=True))
        found += [[Candidate(**fixed, **{falling: value}) for value in run] for run in runs]
    return found


def metadata_paths(best: Candidate) -> list[list[Candidate]]:
    """Return the best strengths again, with the categories at each other scale."""
    return [[best._replace(metadata_factor=factor)] for factor in _METADATA_FACTORS]


def _strengths(config: Linear, name: str, mean_weight: float) -> list[float]:
    """Return the values to try for one strength, from the highest down."""
    penalty = config._penalty
    if name not in TERMS[penalty]:
        return [0.0]
    if getattr(config, name) != "auto":
        return [float(getattr(config, name))]
    if config.features == "tfidf":
        values = _TFIDF_GRIDS[penalty].get(name, (0.0,))
    else:
        values = (0.0,) if name == "l2" and penalty in GROUP_PENALTIES else PAPER_GRID
    # The loss is a weighted sum, so tuned strengths grow with the rows' mean weight.
    return [mean_weight * value for value in values]


def _from_the_middle(values: list[float]) -> list[float]:
    middle = len(values) // 2
    return values[middle:] + values[:middle]


@dataclass(frozen=True)
class LinearProblem:
    """All that solving needs, made from one set of training rows and no others."""

    design: DesignMatrix
    problem: Problem
    structure: Structure
    solver: str

    @classmethod
    def build(cls, config: Linear, data: Dataset, sources: GroupSources, task: Task) -> Self:
        design = DesignMatrix.fit(data, config.features, task)
        problem = Problem(design.matrix(data), data.y, task.n_classes, data.weights, config.loss)
        structure = Structure.build(config, design, data, sources, task)
        return cls(design, problem, structure, config.solver)

    def solve(
        self, candidate: Candidate, budget: Budget, tol: float, start: Solution | None = None
    ) -> Solution:
        """Fit one candidate. The weights are for the design's features at their usual scale."""
        if candidate.metadata_factor == 1:
            return self._solve(self.problem, candidate, budget, tol, start)
        usual, X = self.problem, self.problem.X
        factors = np.where(self.design.is_category, candidate.metadata_factor, 1).astype(X.dtype)
        scaled = sparse.csr_array((X.data * factors[X.indices], X.indices, X.indptr), X.shape)
        problem = Problem(scaled, usual.y, usual.n_classes, usual.weights, usual.loss)
        solution = self._solve(problem, candidate, budget, tol, None)
        return replace(solution, coef=solution.coef * factors[:, None])

    def _solve(
        self,
        problem: Problem,
        candidate: Candidate,
        budget: Budget,
        tol: float,
        start: Solution | None,
    ) -> Solution:
        return solve(
            problem,
            self.structure.penalty(candidate.l1, candidate.l2, candidate.group_l2),
            solver=self.solver,
            start=start,
            tol=tol,
            rho=candidate.rho,
            deadline=budget.deadline,
            warn=False,
        )


@dataclass(frozen=True)
class HeldOutResult:
    """One fit's (rows, classes) scores of the held rows, and its weights for the metadata."""

    scores: np.ndarray
    field_coef: np.ndarray
    nonzero: int


Results = list[dict[Candidate, HeldOutResult]]
"""For each fold, the result of each candidate."""


@dataclass(frozen=True)
class Fold:
    """The problem of one split's training rows, and the matrix of its held rows."""

    training: LinearProblem
    matrix: sparse.csr_array

    @classmethod
    def of(cls, training: LinearProblem, held: Dataset) -> Self:
        return cls(training, training.design.matrix(held))

    def result(self, solution: Solution) -> HeldOutResult:
        design = self.training.design
        outputs = (self.matrix @ solution.coef + solution.intercept).astype(np.float32)
        return HeldOutResult(
            design.contrasts.restore(outputs),
            solution.coef[design.n_text_features :].astype(np.float32),
            int(np.count_nonzero(solution.coef)),
        )

    def field_scores(self, result: HeldOutResult, name: str) -> np.ndarray:
        """Return what one field adds to the result's scores."""
        design = self.training.design
        first = design.n_text_features
        span = design.spans.get(name, slice(first, first))  # a constant number has no features
        coef = result.field_coef[span.start - first : span.stop - first]
        return design.contrasts.restore(self.matrix[:, span] @ coef)


def search(folds: list[Fold], paths: list[list[Candidate]], task: Task, budget: Budget) -> Results:
    """Return the results of the folds that the budget let finish, and of the first in any case."""
    jobs = list(product(range(len(folds)), range(len(paths))))
    results: Results = [{} for _ in folds]
    count = sum(map(len, paths))
    with task.progress.bar(f"Trying {count} settings", count * len(folds)) as advance:
        finished_jobs = run_jobs(partial(_follow_path, folds, paths, budget), jobs)
        for (fold, path), found in zip(jobs, finished_jobs, strict=True):
            results[fold].update(found)
            advance(f"split {fold + 1} of {len(folds)}", len(paths[path]))
    finished = next((n for n, found in enumerate(results) if len(found) < count), len(folds))
    return results[: max(finished, 1)]


def choose(results: Results, held: Dataset, task: Task) -> Candidate:
    """Return the candidate that is best on `held`, the folds' held rows, by the task's metric.

    Ties go to the usual scale of the metadata, and then to the sparser model.
    """

    def rank(candidate: Candidate) -> tuple[float, bool, int]:
        scores = np.vstack([found[candidate].scores for found in results])
        nonzero = sum(found[candidate].nonzero for found in results)
        return task.labels.merit(scores, held), candidate.metadata_factor == 1, -nonzero

    on_every_fold = [one for one in results[0] if all(one in found for found in results)]
    return max(on_every_fold, key=rank)


def _follow_path(
    folds: list[Fold], paths: list[list[Candidate]], budget: Budget, job: tuple[int, int]
) -> dict[Candidate, HeldOutResult]:
    fold, path = folds[job[0]], paths[job[1]]
    results: dict[Candidate, HeldOutResult] = {}
    solution = None
    for candidate in path:
        is_very_first = job == (0, 0) and not results
        if budget.expired and not is_very_first:
            break
        solution = fold.training.solve(candidate, budget, _TUNING_GAP, solution)
        results[candidate] = fold.result(solution)
    return results
