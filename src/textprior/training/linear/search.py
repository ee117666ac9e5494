"""Try every candidate on every split, and pick one."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy import sparse

from textprior.inference.dataset import Dataset
from textprior.runtime.budget import Budget
from textprior.runtime.jobs import run_jobs
from textprior.solver.problem import Problem, Solution
from textprior.solver.solve import solve
from textprior.training.base import Task
from textprior.training.linear.config import Linear
from textprior.training.linear.design import Design
from textprior.training.linear.grid import Candidate
from textprior.training.linear.structure import Sources, Structure

_TUNING_GAP = 1e-3  # closer than this to the optimum, hardly a prediction changes


@dataclass(frozen=True)
class Setup:
    """All that solving needs, made from one set of training rows and no others."""

    design: Design
    problem: Problem
    structure: Structure
    solver: str

    @classmethod
    def build(cls, config: Linear, data: Dataset, sources: Sources, task: Task) -> Self:
        design = Design.fit(data, config.features, task)
        problem = Problem(design.matrix(data), data.y, task.n_classes, data.weights, config.loss)
        structure = Structure.build(config, design, data, sources, task)
        return cls(design, problem, structure, config.solver)

    def solve(
        self, candidate: Candidate, budget: Budget, tol: float, start: Solution | None = None
    ) -> Solution:
        return solve(
            self.problem,
            self.structure.penalty(candidate.l1, candidate.l2, candidate.group_l2),
            solver=self.solver,
            start=start,
            tol=tol,
            rho=candidate.rho,
            deadline=budget.deadline,
            warn=False,
        )


@dataclass(frozen=True)
class Trial:
    """One fit's scores of held rows, (rows, classes), and its weights for the metadata."""

    scores: np.ndarray
    field_coef: np.ndarray
    nonzero: int


@dataclass(frozen=True)
class Fold:
    """A setup, and the matrix of the rows that it is scored on."""

    setup: Setup
    matrix: sparse.csr_array

    @classmethod
    def of(cls, setup: Setup, held: Dataset) -> Self:
        return cls(setup, setup.design.matrix(held))

    def trial(self, solution: Solution) -> Trial:
        outputs = (self.matrix @ solution.coef + solution.intercept).astype(np.float32)
        return Trial(
            self.setup.design.contrasts.restore(outputs),
            solution.coef[self.setup.design.n_text_features :].astype(np.float32),
            int(np.count_nonzero(solution.coef)),
        )

    def field_scores(self, trial: Trial, name: str) -> np.ndarray:
        """What one field adds to the trial's scores."""
        design = self.setup.design
        first = design.n_text_features
        span = design.spans.get(name, slice(first, first))  # a constant number has no features
        coef = trial.field_coef[span.start - first : span.stop - first]
        return design.contrasts.restore(self.matrix[:, span] @ coef)


def search(
    folds: list[Fold], paths: list[list[Candidate]], task: Task, budget: Budget
) -> list[dict[Candidate, Trial]]:
    """The trials of the leading folds: all that the budget let finish, and the first anyway."""
    jobs = [(fold, path) for fold in range(len(folds)) for path in range(len(paths))]
    trials: list[dict[Candidate, Trial]] = [{} for _ in folds]
    count = sum(map(len, paths))
    with task.progress.bar(f"Trying {count} settings", count * len(folds)) as advance:
        results = run_jobs(partial(_follow_path, folds, paths, budget), jobs)
        for (fold, path), found in zip(jobs, results, strict=True):
            trials[fold] |= found
            advance(f"split {fold + 1} of {len(folds)}", len(paths[path]))
    finished = next((n for n, found in enumerate(trials) if len(found) < count), len(folds))
    return trials[: max(finished, 1)]


def choose(trials: list[dict[Candidate, Trial]], held: Dataset, task: Task) -> Candidate:
    """The best on the folds' rows, `held`, by the task's metric. Ties go to the sparser."""

    def standing(candidate: Candidate) -> tuple[float, int]:
        scores = np.vstack([found[candidate].scores for found in trials])
        nonzero = sum(found[candidate].nonzero for found in trials)
        return task.objective.merit(scores, held), -nonzero

    return max(trials[0], key=standing)


def _follow_path(
    folds: list[Fold], paths: list[list[Candidate]], budget: Budget, job: tuple[int, int]
) -> dict[Candidate, Trial]:
    fold, trials, solution = folds[job[0]], dict[Candidate, Trial](), None
    for candidate in paths[job[1]]:
        if budget.expired and (trials or any(job)):
            break
        solution = fold.setup.solve(candidate, budget, _TUNING_GAP, solution)
        trials[candidate] = fold.trial(solution)
    return trials
