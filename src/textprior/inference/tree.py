"""The target of a model whose classes are the paths of a tree."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from textprior.inference.targets import Target

PATH_CHOICES = ("product of the levels", "best leaf", "walk from the top")


class PathTree:
    """The nodes of some sorted paths. Levels count from 0.

    Below its end, a short path has a node of its own, so each level's nodes share out the paths.

    lengths: each path's number of steps.
    nodes: (levels, paths): the node that each path passes at each level.
    firsts: for each level, the first path of each node. A node's paths are consecutive.
    """

    def __init__(self, paths: Sequence[Sequence[str]]) -> None:
        self.paths = list(map(tuple, paths))
        self.lengths = np.array(list(map(len, self.paths)))
        self.depth = int(self.lengths.max())
        self.nodes = np.zeros((self.depth, len(paths)), np.int64)
        self._places: list[dict[tuple, int]] = [{} for _ in range(self.depth)]
        for level, places in enumerate(self._places):
            prefixes = (path[: level + 1] for path in self.paths)
            self.nodes[level] = [places.setdefault(prefix, len(places)) for prefix in prefixes]
        self.firsts = [np.flatnonzero(np.diff(nodes, prepend=-1)) for nodes in self.nodes]

    def nodes_of(self, path: tuple) -> list[int]:
        """Return any path's node at each level, or -1 from where it leaves the tree."""
        return [places.get(path[: level + 1], -1) for level, places in enumerate(self._places)]

    def parents(self, level: int) -> np.ndarray:
        """Return the parent of each node of a level. The top level's is 0."""
        if level == 0:
            return np.zeros(len(self.firsts[0]), np.int64)
        return self.nodes[level - 1, self.firsts[level]]

    def totals(self, probabilities: np.ndarray, level: int) -> np.ndarray:
        """Return (rows, nodes): the summed probability of each node's paths."""
        if level == self.depth - 1:
            return probabilities
        return np.add.reduceat(probabilities, self.firsts[level], axis=1)

    def shares(self, probabilities: np.ndarray, level: int) -> np.ndarray:
        """Return (rows, nodes): each node's share of its parent's probability."""
        return _normalized(self.totals(probabilities, level) + 1e-300, self.parents(level))


def adjusted_shares(
    shares: np.ndarray, parents: np.ndarray, power: float, noise: float
) -> np.ndarray:
    """Sharpen or flatten the shares of each parent's children, and spread `noise` evenly.

    The noise stands for wrong labels and new branches, which no amount of evidence rules out.
    """
    even = 1 / np.bincount(parents)[parents]
    return (1 - noise) * _normalized(shares**power, parents) + noise * even


def _normalized(values: np.ndarray, parents: np.ndarray) -> np.ndarray:
    firsts = np.flatnonzero(np.diff(parents, prepend=-1))
    return values / np.add.reduceat(values, firsts, axis=-1)[..., parents]


@dataclass
class TreeTarget(Target):
    """One path a row.

    paths: the steps of each class.
    path_choice: one of `PATH_CHOICES`. The product is that of a path's confidences at all levels,
        and the walk takes the likeliest step at each level in turn.
    level_links: (levels, 2): each level's arguments of `adjusted_shares`.
    level_thresholds: the confidence from which each level is accepted; infinite if it never is.
        `threshold` is the last level's.
    """

    kind: ClassVar[str] = "tree"

    paths: list[list[str]] = field(default_factory=list)
    path_choice: str = "best leaf"
    level_links: np.ndarray | None = None
    level_thresholds: np.ndarray | None = None

    @cached_property
    def tree(self) -> PathTree:
        return PathTree(self.paths)

    @property
    def thresholds(self) -> np.ndarray:
        """For each path, the confidence from which all of it is accepted."""
        return self._level_thresholds[self.tree.lengths - 1]

    def with_threshold(self, threshold: float) -> Self:
        every_level = np.full(self.tree.depth, float(threshold))
        return replace(super().with_threshold(threshold), level_thresholds=every_level)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """A path's probability is the product of its steps' calibrated shares of their parents."""
        plain = super().probabilities(scores)
        if self.level_links is None:
            return plain
        found = np.ones((len(plain), 1))
        for level, (power, noise) in enumerate(self.level_links):
            parents = self.tree.parents(level)
            shares = self.tree.shares(plain, level)
            found = found[:, parents] * adjusted_shares(shares, parents, power, noise)
        return found

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        if self.path_choice == "best leaf":
            return super().decide(probabilities)
        if self.path_choice == "product of the levels":
            product = np.ones((len(probabilities), 1))
            for level in range(self.tree.depth):
                totals = self.tree.totals(probabilities, level)
                product = product[:, self.tree.parents(level)] * totals
            return product.argmax(axis=1)
        node = np.zeros(len(probabilities), np.int64)
        for level in range(self.tree.depth):
            is_child = self.tree.parents(level) == node[:, None]
            node = np.where(is_child, self.tree.totals(probabilities, level), -1).argmax(axis=1)
        return node  # the last level's nodes are the paths

    def rank(self, probabilities: np.ndarray, top: int) -> np.ndarray:
        promoted = probabilities.copy()
        promoted[np.arange(len(promoted)), self.decide(probabilities)] = np.inf
        return super().rank(promoted, top)

    def level_confidences(self, probabilities: np.ndarray, decided: np.ndarray) -> np.ndarray:
        """Return (rows, levels): the chance that a path is right so far; NaN below its end."""
        rows, found = np.arange(len(decided)), np.empty((len(decided), self.tree.depth))
        for level, nodes in enumerate(self.tree.nodes):
            found[:, level] = self.tree.totals(probabilities, level)[rows, nodes[decided]]
        found = np.minimum.accumulate(found.clip(max=1), axis=1)  # rounding must not raise one
        found[np.arange(self.tree.depth) >= self.tree.lengths[decided, None]] = np.nan
        return found

    def claimed_confidences(self, probabilities: np.ndarray, decided: np.ndarray) -> np.ndarray:
        """Return what the thresholds judge. A path's last step also claims that it ends there."""
        found, rows = self.level_confidences(probabilities, decided), np.arange(len(decided))
        found[rows, self.tree.lengths[decided] - 1] = probabilities[rows, decided]
        return found

    def accepted_levels(
        self, probabilities: np.ndarray, novelty: np.ndarray | None = None
    ) -> np.ndarray:
        """Return how many steps of each row's path are accepted, from the top."""
        confidences = self.claimed_confidences(probabilities, self.decide(probabilities))
        passed = confidences >= self._level_thresholds
        passed[self.is_outside(probabilities, novelty)] = False
        return (passed * np.arange(1, self.tree.depth + 1)).max(axis=1)

    def _listed(self, probabilities: np.ndarray, top: int | None) -> dict[str, np.ndarray]:
        """Paths are too many for a probability each, so only `top` lists any."""
        return {} if top is None else super()._listed(probabilities, top)

    def column_types(self) -> dict[str, Any]:
        types: dict[str, Any] = {}
        for level in range(1, self.tree.depth + 1):
            types[f"level_{level}"], types[f"confidence_{level}"] = str | None, float | None
        return types

    def common_names(self) -> list[str]:
        levels = range(1, self.tree.depth + 1)
        own = [f"{name}_{level}" for level in levels for name in ("level", "confidence")]
        return own + super().common_names()

    def describe(self) -> dict[str, Any]:
        facts = super().describe()
        facts["path_choice"] = self.path_choice
        if self.level_thresholds is not None:
            thresholds = self.level_thresholds.tolist()
            facts["level_thresholds"] = [one if one < np.inf else None for one in thresholds]
        return facts

    @property
    def _level_thresholds(self) -> np.ndarray:
        if self.level_thresholds is None:
            return np.full(self.tree.depth, np.inf)
        return self.level_thresholds

    @cached_property
    def _steps(self) -> np.ndarray:
        """(paths, levels): each step's name, or None."""
        depth = self.tree.depth
        return np.array([[*path, *[None] * (depth - len(path))] for path in self.paths], object)

    def _answers(
        self, probabilities: np.ndarray, novelty: np.ndarray | None
    ) -> dict[str, np.ndarray]:
        decided = self.decide(probabilities)
        columns = {
            "prediction": self.labels_of(decided),
            "confidence": probabilities[np.arange(len(decided)), decided],
        }
        confidences = self.level_confidences(probabilities, decided)
        for level in range(self.tree.depth):
            columns[f"level_{level + 1}"] = self._steps[decided, level]
            columns[f"confidence_{level + 1}"] = confidences[:, level]
        if self.target_precision is not None or self.level_thresholds is not None:
            columns["accepted_levels"] = self.accepted_levels(probabilities, novelty)
            columns["accepted"] = columns["accepted_levels"] == self.tree.lengths[decided]
        return columns
