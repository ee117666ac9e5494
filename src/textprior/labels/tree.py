"""A path in a tree of labels: from a column for each level, a delimited cell, or a code.

A class is a whole path, so `y` is its index, as for one class a row. `Dataset.truth` holds each
row's node at every level, so that a path which training lacks can still be right part of the way.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.special import expit

from textprior.inference.cells import CellError, fold, plain, tidy
from textprior.inference.dataset import Dataset
from textprior.inference.targets import Target
from textprior.inference.tree import PATH_CHOICES, PathTree, TreeTarget, adjusted_shares
from textprior.labels.base import Question
from textprior.labels.cells import label_columns, label_key, warn_of_twins
from textprior.labels.one_class import (
    ClassTally,
    OneClass,
    check_classes,
    other_label,
    outside_lines,
)
from textprior.labels.tally import Scored, Tally, class_lines, score_text
from textprior.runtime.display import listed, quoted, show_threshold
from textprior.runtime.errors import InputError, Parameter, warn
from textprior.runtime.layout import table
from textprior.table.frames import as_frame
from textprior.validation.copies import evidence
from textprior.validation.intervals import Interval, mean_interval, moments, share_interval
from textprior.validation.metrics import (
    CALIBRATION_BINS,
    calibration_bins,
    calibration_error,
    f1_scores,
)
from textprior.validation.thresholds import Claims, pooled_threshold, populations

Steps = tuple[str, ...]

JOINER = " > "
_MARKS_INSIDE_NAMES = "-–/.&+"  # as in T-shirts: given with spaces, such a mark needs them
_LINK_PRIOR = np.array([0.0, -5.0]), np.array([0.5, 2.0])  # of the log power and the noise's logit
_PATH_WIDTH = 40
_FEWEST_BACKED_OFF = 30  # rows at one level; the few that lower levels leave are often luck
_MOST_FORKS = 5  # of each level, in the scores


@dataclass(frozen=True, eq=False)
class TreeLabels(OneClass):
    """One path a row. `class_labels` are the paths as they were written.

    separator: what stands between the steps of a cell.
    prefix_lengths: for a code, how many of its characters each level has.
    level_columns: the names of the columns, if training had one for each level.
    paths: the steps of each class. A code's steps are its prefixes.
    """

    kind: ClassVar[str] = "tree"
    description: ClassVar[str] = "a tree of labels"
    parameter: ClassVar[str] = "levels"
    nouns: ClassVar[tuple[str, str]] = ("path", "paths")
    metrics: ClassVar[tuple[str, ...]] = ("level_accuracy", "accuracy", "macro_f1", "log_loss")
    refused_settings: ClassVar[Mapping[str, str]] = {
        "order": "Leave it out.",
        "per_class": "Leave it out: the target precision holds at each level.",
    }

    separator: str | None = None
    prefix_lengths: Sequence[int] = ()
    level_columns: Sequence[str] = ()
    paths: Sequence[Sequence[str]] = ()

    @classmethod
    def is_chosen(cls, settings: Mapping[str, Any]) -> bool:
        return settings.get("levels") is not None and settings["levels"] is not False

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        given = plain(settings["levels"])
        other = other_label(settings)
        if given is True:
            return cls(other=other)
        if isinstance(given, str) and given:
            return cls(separator=given, other=other)
        whole = isinstance(given, list) and all(isinstance(one, Integral) for one in given)
        if whole and len(given) > 1 and all(low < high for low, high in pairwise([0, *given])):
            return cls(prefix_lengths=given, other=other)
        raise InputError(
            Parameter("levels"),
            f" cannot use {given!r}. Give a column for each level, the separator of a path, or "
            "two or more rising lengths of a code's prefixes, such as 2, 4 and 6.",
        )

    @cached_property
    def tree(self) -> PathTree:
        return PathTree(self.paths)

    @property
    def short_names(self) -> list[str]:
        return [path[-1] for path in self.paths]

    # Reading cells

    def columns(self, name: str) -> list[str]:
        return list(self.level_columns) or [name]

    def labels_in(self, frame: pl.DataFrame, name: str) -> pl.Series:
        return label_columns(frame, self.columns(name))

    def as_column(self, values: Any, name: str = "label") -> pl.Series:
        """A frame or a matrix of levels becomes a Series of structs."""
        if isinstance(values, np.ndarray) and values.ndim == 2:
            values = {f"level {level + 1}": cells for level, cells in enumerate(values.T)}
        if not (isinstance(values, Mapping) or hasattr(values, "columns")):
            return super().as_column(values, name)
        frame = as_frame(dict(values.items())) if hasattr(values, "items") else pl.DataFrame(values)
        if frame.width == 1:
            return frame.to_series()
        if self.level_columns and set(map(fold, frame.columns)) >= set(
            map(fold, self.level_columns)
        ):
            return label_columns(frame, self.level_columns)
        return label_columns(frame, frame.columns)

    def is_empty(self, values: Any) -> np.ndarray:
        paths, codes = self._read(values)
        return np.array([not path for path in paths], bool)[codes]

    def is_ignored(self, values: Any) -> np.ndarray:
        """An ignored label leaves out its whole branch."""
        paths, codes = self._read(values)
        return np.array(list(map(self._is_ignored, paths)), bool)[codes]

    def unknown(self, values: Any) -> list[list[str]]:
        paths, codes = self._read(values)
        is_new = [
            path and path not in self._places and not self._is_ignored(path) for path in paths
        ]
        return [[self._joined(paths[code])] if is_new[code] else [] for code in codes.tolist()]

    def encode(self, values: Any) -> np.ndarray:
        paths, codes = self._read(values)
        return np.array([self._places.get(path, -1) for path in paths], np.int64)[codes]

    def attach(self, data: Dataset, values: Any) -> Dataset:
        paths, codes = self._read(values)
        y = np.array([self._places.get(path, -1) for path in paths], np.int64)
        nodes = np.array(list(map(self.tree.nodes_of, paths)), np.int32)
        return replace(data, labels=y[codes], truth=nodes.reshape(-1, self.tree.depth)[codes])

    def find(self, label: Any) -> int:
        place = self._places.get(self._steps(label))
        return super().find(label) if place is None else place

    # Fitting

    def count(self, cells: pl.Series) -> Counter:
        """Count each cell: a string, or a tuple with a cell for each level."""
        distinct, codes = _distinct(cells)
        self._parsed(distinct, codes, cells.name)  # a refusal can name its row only here
        return Counter(dict(zip(distinct, np.bincount(codes).tolist(), strict=True)))

    def warn_of_absent_ignored(self, counts: Counter) -> None:
        paths = set(map(self._steps, counts))
        for label in self.ignored:
            branch = self._steps(label)
            if not any(path[: len(branch)] == branch for path in paths):
                message = f"No row's path starts with {quoted(label)}, which "
                warn(message, Parameter("ignore_label"), " names.")

    def fit_counts(self, counts: Counter, sample: pl.Series) -> Self:
        sizes: Counter[Steps] = Counter()
        written: dict[Steps, str] = {}
        for cell, rows in counts.most_common():
            path = self._steps(cell)
            if path and not self._is_ignored(path):
                sizes[path] += rows
                as_it_came = isinstance(cell, str) and self.separator is not None
                written.setdefault(path, cell if as_it_came else self._joined(path))
        paths = sorted(sizes)
        names = [written[path] for path in paths]
        check_classes(names, [sizes[path] for path in paths], sample.name, self.parameter)
        self._check_paths(paths, names, counts, sample.name)
        columns = sample.struct.fields if sample.dtype == pl.Struct else []
        return replace(
            self, class_labels=names, paths=list(map(list, paths)), level_columns=columns
        )

    def warn_of_rows(self, data: Dataset) -> None:
        """Texts under several paths are no sign of several labels a row."""

    def parent_classes(self) -> list[np.ndarray]:
        return [nodes for nodes in self.tree.nodes[:-1] if 0 < nodes[-1] < len(self) - 1]

    # Scoring and calibrating

    def measure(
        self, target: Target, probabilities: np.ndarray, rows: Dataset, metric: str | None = None
    ) -> float:
        if (metric or self.metric) != "level_accuracy":
            return super().measure(target, probabilities, rows, metric)
        right = right_levels(self.tree, target.decide(probabilities), rows)
        return float(np.average(right.mean(axis=1), weights=self._weights(rows)))

    def uncalibrated(self) -> TreeTarget:
        paths = list(map(list, self.paths))
        return TreeTarget(list(self.class_labels), paths=paths, other=self.other_classes())

    def calibrate(self, scores: np.ndarray, rows: Dataset, class_shares: np.ndarray) -> Target:
        """Choose the way to pick a path that scores best here, and calibrate each of its levels."""
        flat = super().calibrate(scores, rows, class_shares)
        assert isinstance(flat, TreeTarget)
        probabilities = flat.probabilities(scores)
        metric = "level_accuracy" if self.metric == "log_loss" else self.metric
        choices = [replace(flat, path_choice=choice) for choice in PATH_CHOICES]
        target = max(choices, key=lambda one: self.measure(one, probabilities, rows, metric))
        decided = target.decide(probabilities)
        links = _fit_level_links(self.tree, probabilities, decided, rows, self._weights(rows))
        return replace(target, level_links=links)

    def with_thresholds(
        self,
        target: Target,
        probabilities: np.ndarray,
        rows: Dataset,
        precision: float,
        per_class: bool = False,
        repeated: np.ndarray | None = None,
        familiar: np.ndarray | None = None,
    ) -> Target:
        """Start at the last level. Each level above sets its threshold on the rows that are left.

        So the promise holds for the rows that are accepted down to exactly that level.
        """
        assert isinstance(target, TreeTarget)
        if per_class:
            self.refuse("per_class")
        decided, weights = target.decide(probabilities), populations(rows, repeated, familiar)
        confidences = target.claimed_confidences(probabilities, decided)
        correct, trials = right_claims(self.tree, decided, rows), evidence(rows)
        thresholds, left = np.full(self.tree.depth, np.inf), weights[0] > 0
        for level in reversed(range(self.tree.depth)):
            own = np.flatnonzero(left & (self.tree.lengths[decided] > level))
            own = own[_expected_to_reach(confidences[own, level], precision)]
            claims = Claims(
                decided[own], confidences[own, level], correct[own, level], trials[own], own
            )
            found = pooled_threshold(claims, weights[:, own], precision)
            if found is None:
                continue
            passed = claims.take(claims.confidence >= found)
            if level == self.tree.depth - 1 or passed.evidence.sum() >= _FEWEST_BACKED_OFF:
                thresholds[level] = found
                left[passed.rows] = False
        if np.isinf(thresholds).all():
            warn(
                f"No threshold reaches a precision of {precision:g} at any level on the "
                f"{len(rows):,} validation rows, so no prediction will be accepted. Lower the "
                "target, or train on more rows."
            )
        last = float(thresholds[-1]) if thresholds[-1] < np.inf else None
        return replace(
            target, target_precision=precision, threshold=last, level_thresholds=thresholds
        )

    def acceptance(
        self,
        target: Target,
        probabilities: np.ndarray,
        rows: Dataset,
        novelty: np.ndarray | None = None,
    ) -> dict:
        if target.target_precision is None:
            return {}
        assert isinstance(target, TreeTarget)
        decided = target.decide(probabilities)
        accepted = target.accepted(probabilities, novelty)
        counts = _accepted_counts(target, probabilities, decided, rows, novelty)
        return {
            "coverage": float(accepted.mean()),
            "precision": float((decided == rows.y)[accepted].mean()) if accepted.any() else None,
            "by_level": _by_level(target, counts, len(rows)),
        }

    # What the tasks ask

    def tally(self, target: Target, class_rows: np.ndarray, rows: int, top: int | None) -> Tally:
        return TreeTally(self._node_names, target, class_rows, rows, top)

    def questions(
        self, target: Target, scores: np.ndarray, probabilities: np.ndarray, versus: Any = None
    ) -> list[Question]:
        """Ask about the whole path, and then why each step and not the others beside it.

        `versus` may be a whole path, or the start of some.
        """
        decided = target.decide(probabilities)
        branch = () if versus is None else self._steps(versus)
        level = len(branch) - 1
        is_branch = 0 <= level < self.tree.depth and branch not in self._places
        other = self.tree.nodes_of(branch)[level] if is_branch else -1
        found = super().questions(target, scores, probabilities, versus if other < 0 else None)
        for row, (place, chances) in enumerate(zip(decided, probabilities, strict=True)):
            if other >= 0 and other != self.tree.nodes[level, place]:
                against = self.tree.nodes[level] == other
                question = self._why_node(target, row, chances, place, level, against)
                found[row] = question._replace(versus=self._node_names[level][other])
            for step in range(self.tree.lengths[place]):
                nodes = self.tree.nodes[step]
                parents = self.tree.parents(step)[nodes]
                siblings = (parents == parents[place]) & (nodes != nodes[place])
                if siblings.any():
                    question = self._why_node(target, row, chances, place, step, siblings)
                    found.append(question._replace(level=step + 1))
        return found

    def describe(self) -> dict[str, Any]:
        facts = super().describe()
        facts["classes_are"] = f"paths, on {self.tree.depth} levels"
        facts["levels"] = [
            int(np.sum(self.tree.lengths[firsts] > level))
            for level, firsts in enumerate(self.tree.firsts)
        ]
        return facts

    def _why_node(
        self,
        target: Target,
        row: int,
        chances: np.ndarray,
        place: int,
        level: int,
        against: np.ndarray,
    ) -> Question:
        """Set the paths of a class's node against others. Each counts by its probability."""
        nodes, names = self.tree.nodes[level], self._node_names[level]
        own = nodes == nodes[place]
        weights = chances + 1e-300
        direction = weights * own / weights[own].sum() - weights * against / weights[against].sum()
        totals = np.bincount(nodes, chances)
        shown = {names[node]: float(totals[node]) for node in np.unique(nodes[own | against])}
        return Question(row, names[nodes[place]], shown, direction / target.temperature)

    # Paths

    def _classes_named(self, label: str) -> list[int]:
        """A label names its whole branch."""
        branch = self._steps(label)
        return [place for path, place in self._places.items() if path[: len(branch)] == branch]

    @cached_property
    def _places(self) -> dict[Steps, int]:
        return {tuple(path): place for place, path in enumerate(self.paths)}

    @cached_property
    def _by_name(self) -> dict[str, Steps]:
        return dict(zip(self.names, map(tuple, self.paths), strict=True))

    @cached_property
    def _node_names(self) -> list[list[str]]:
        """Each node's path from the top, for each level."""
        return [
            [self._joined(self.tree.paths[first][: level + 1]) for first in firsts]
            for level, firsts in enumerate(self.tree.firsts)
        ]

    @cached_property
    def _ignored_branches(self) -> list[Steps]:
        return [branch for branch in map(self._steps, self.ignored) if branch]

    def _is_ignored(self, path: Steps) -> bool:
        return any(path[: len(branch)] == branch for branch in self._ignored_branches)

    def _joined(self, path: Steps) -> str:
        return path[-1] if self.prefix_lengths else (self.separator or JOINER).join(path)

    def _read(self, values: Any) -> tuple[list[Steps], np.ndarray]:
        """Return the steps of each distinct cell, and each row's index among them."""
        cells = self.as_column(values)
        distinct, codes = _distinct(cells)
        return self._parsed(distinct, codes, cells.name), codes

    def _parsed(self, distinct: list, codes: np.ndarray, column: str) -> list[Steps]:
        paths = list(map(self._steps, distinct))
        for code, path in enumerate(paths):
            if "" in path:
                raise CellError.at(
                    int(np.argmax(codes == code)) + 1,
                    column,
                    f"has {quoted(path[-1])} at level {len(path)}, but nothing at level "
                    f"{path.index('') + 1}. Fill in the gap, or end the path above it.",
                )
        return paths

    def _steps(self, cell: Any) -> Steps:
        """Return a cell's steps, with "" for a gap."""
        if isinstance(cell, tuple | list):
            steps = list(map(label_key, cell))
        elif self.prefix_lengths:
            code = tidy(plain(cell))
            steps = list(dict.fromkeys(code[:length] for length in self.prefix_lengths))
        elif self.separator is None and tidy(cell) in self._by_name:  # a step may hold the joiner
            return self._by_name[tidy(cell)]
        else:
            steps = _split(tidy(plain(cell)), self.separator or JOINER)
        while steps and not steps[-1]:
            steps.pop()
        return tuple(steps)

    def _check_paths(
        self, paths: list[Steps], names: list[str], counts: Counter, column: str
    ) -> None:
        if max(map(len, paths)) == 1:
            raise InputError(
                f"Every path in {quoted(column)} has one step, such as {quoted(names[0])}, so "
                "there is no tree. Give ",
                Parameter("levels"),
                " a column for each level, the paths' separator, or the lengths of the codes' "
                "prefixes.",
            )
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(
                f"Two paths are both written {quoted(twice[0])}, because a step holds "
                f"{JOINER.strip()!r}. Rename that step."
            )
        if self.prefix_lengths:
            most = self.prefix_lengths[-1]
            if long := [cell for cell in counts if isinstance(cell, str) and len(cell) > most]:
                warn(
                    f"Codes such as {listed(long[:3])} are longer than the last level, so only "
                    f"their first {most} characters are learnt. To learn them whole, add their "
                    "length to ",
                    Parameter("levels"),
                    ".",
                )
        else:
            nodes = {path[:n] for path in paths for n in range(1, len(path) + 1)}
            warn_of_twins([[self._joined(node)] for node in sorted(nodes)])


def right_levels(tree: PathTree, decided: np.ndarray, rows: Dataset) -> np.ndarray:
    """Return (rows, levels): whether each path is right down to there.

    A short path is right below its end only if the true one ends there too.
    """
    return true_nodes(tree, rows) == tree.nodes[:, decided].T


def true_nodes(tree: PathTree, rows: Dataset) -> np.ndarray:
    """Return (rows, levels): each row's node, or -1 from where its path leaves the tree."""
    of_unknown = -1 if rows.truth is None else rows.truth
    return np.where(rows.y[:, None] >= 0, tree.nodes[:, rows.y].T, of_unknown)


def right_claims(tree: PathTree, decided: np.ndarray, rows: Dataset) -> np.ndarray:
    """Return whether each of `TreeTarget.claimed_confidences` is about a right answer."""
    right = right_levels(tree, decided, rows)
    right[np.arange(len(rows)), tree.lengths[decided] - 1] = decided == rows.y
    return right


def _expected_to_reach(confidences: np.ndarray, precision: float) -> np.ndarray:
    """Return which rows are among the surest whose mean confidence reaches the precision.

    Each level searches anew for a threshold, and a few rows may all be right by luck. So the
    calibration, which rests on every row, must agree with the count.
    """
    ranked = np.sort(confidences)[::-1]
    reached = ranked[np.cumsum(ranked) >= precision * np.arange(1, len(ranked) + 1)]
    return confidences >= reached.min(initial=np.inf)


def _fit_level_links(
    tree: PathTree,
    probabilities: np.ndarray,
    decided: np.ndarray,
    rows: Dataset,
    weights: np.ndarray,
) -> np.ndarray:
    """From the top, make each level's confidence match how often the chosen path is right so far.

    Rows of a path that training lacks count too, since they come in service as well.
    """
    right, weights = right_levels(tree, decided, rows), weights / weights.mean()
    above, links = np.ones(len(rows)), []
    for level in range(tree.depth):
        parents, own = tree.parents(level), tree.nodes[level, decided]
        # Only the steps beside the chosen ones matter, so each row keeps just those.
        owners, nodes = np.nonzero(parents == parents[own, None])
        shares = tree.shares(probabilities, level)[owners, nodes]
        link, above = _fit_link(
            shares, owners, nodes == own[owners], above, right[:, level], weights
        )
        links.append(link)
    return np.array(links)


def _fit_link(
    shares: np.ndarray,
    owners: np.ndarray,
    is_chosen: np.ndarray,
    above: np.ndarray,
    right: np.ndarray,
    weights: np.ndarray,
) -> tuple[tuple[float, float], np.ndarray]:
    """Return one level's link, and the confidences that it gives."""
    mean, spread = _LINK_PRIOR
    # As in Platt's scaling: a few rows may all be right by luck.
    goal = right * (right.sum() + 1) / (right.sum() + 2)

    def confidences(x: np.ndarray) -> np.ndarray:
        return above * adjusted_shares(shares, owners, np.exp(x[0]), expit(x[1]))[is_chosen]

    def cost(x: np.ndarray) -> float:
        found = confidences(x).clip(1e-9, 1 - 1e-9)
        losses = -goal * np.log(found) - (1 - goal) * np.log1p(-found)
        return weights @ losses + np.sum(((x - mean) / spread) ** 2) / 2

    bounds = [(-2, 2), (-12, 0)]
    best = minimize(cost, mean, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6}).x
    return (float(np.exp(best[0])), float(expit(best[1]))), confidences(best)


class TreeTally(ClassTally):
    """The scores of whole paths, and of each level."""

    template = "kind_tree.html"
    target: TreeTarget

    def __init__(self, node_names: list[list[str]], *arguments: Any) -> None:
        super().__init__(*arguments)
        self._tree, self._node_names = self.target.tree, node_names
        depth = self._tree.depth
        self._level_means = np.zeros((2, 3))  # `moments` of the model's rows, and the baseline's
        self._node_pairs: list[Counter[tuple[int, int]]] = [Counter() for _ in range(depth)]
        self._forks: list[Counter[tuple[int, int]]] = [Counter() for _ in range(depth)]
        self._level_bins = np.zeros((depth, 3, CALIBRATION_BINS))
        self._by_depth = np.zeros((2, depth))

    def add(self, scored: Scored) -> None:
        super().add(scored)
        rows, decided = scored.data, scored.predicted
        true, given = true_nodes(self._tree, rows), self._tree.nodes[:, decided].T
        right = true == given
        guessed = right_levels(self._tree, self.baseline_answers(len(rows)), rows)
        self._level_means += [moments(one.mean(axis=1)) for one in (right, guessed)]
        confidences = self.target.level_confidences(scored.probabilities, decided)
        first_wrong = right.sum(axis=1)
        for level in range(self._tree.depth):
            pairs = np.column_stack([true[:, level], given[:, level]])
            self._node_pairs[level].update(map(tuple, pairs.tolist()))
            self._forks[level].update(map(tuple, pairs[first_wrong == level].tolist()))
            stated = ~np.isnan(confidences[:, level])
            bins = calibration_bins(confidences[stated, level], right[stated, level])
            self._level_bins[level] += bins
        self._by_depth += _accepted_counts(
            self.target, scored.probabilities, decided, rows, scored.novelty
        )

    def to_dict(self) -> dict[str, Any]:
        scores = super().to_dict()
        scores["level_accuracy"] = float(self._level_means[0, 1] / self.rows)
        for one in scores["classes"]:
            one.pop("accepted", None)  # the promise is for each level, not for each path
        scores["levels"] = list(map(self._level_scores, range(self._tree.depth)))
        if self.target.target_precision is not None:
            scores["by_level"] = _by_level(self.target, self._by_depth, self.rows)
        return scores

    def intervals(self) -> dict[str, Interval | None]:
        interval = mean_interval(self._level_means[0])
        capped = interval and (interval[0], min(interval[1], 1))
        return super().intervals() | {"level_accuracy": capped}

    def baselines(self) -> dict[str, float]:
        return super().baselines() | {"level_accuracy": self._level_means[1, 1] / self.rows}

    def titles(self) -> dict[str, str]:
        titles = {"accuracy": "", "level_accuracy": "Level accuracy"}
        titles.update(super().titles())
        titles["accuracy"] = "Path accuracy"
        titles["precision"] = "Precision of accepted paths"
        return titles

    def sections(self, scores: dict[str, Any]) -> list[list[str]]:
        titles = ("Level", "Accuracy", "Weighted F1", "Calibration error", "Rows that go wrong")
        levels: list[tuple[Any, ...]] = [titles]
        for one in scores["levels"]:
            shares = (score_text(one[k]) for k in ("accuracy", "weighted_f1", "calibration_error"))
            levels.append((one["level"], *shares, f"{one['first_wrong']:,}"))
        forks = [
            (one["level"], _end(pair["label"] or "(new)"), _end(pair["predicted"]), pair["rows"])
            for one in scores["levels"]
            for pair in one["most_confused"][:3]
        ]
        paths = [dict(one, label=_end(one["label"])) for one in scores["classes"]]
        header = ("Level", "True", "Predicted", "Rows")
        return [
            table(levels),
            outside_lines(scores),
            accepted_level_lines(scores["by_level"]) if "by_level" in scores else [],
            ["Where paths go wrong", *table([header, *forks], left=3)] if forks else [],
            class_lines(paths, "Path"),
        ]

    def _level_scores(self, level: int) -> dict[str, Any]:
        """Nodes that training lacks count as one, which is never predicted."""
        true, given = np.array(list(self._node_pairs[level])).T + 1
        rows = np.array(list(self._node_pairs[level].values()))
        size = len(self._node_names[level]) + 1
        hits = np.bincount(true, rows * (true == given), size)
        support, chosen = np.bincount(true, rows, size), np.bincount(given, rows, size)
        bins, forks = self._level_bins[level], self._forks[level]
        names = [*self._node_names[level], None]
        commonest = sorted(forks, key=lambda pair: (-forks[pair], pair))[:_MOST_FORKS]
        return {
            "level": level + 1,
            "accuracy": float(hits.sum() / self.rows),
            "interval": list(share_interval(hits.sum(), self.rows)),
            "weighted_f1": float(f1_scores(hits, support, chosen) @ support / self.rows),
            "calibration_error": calibration_error(bins) if bins.any() else None,
            "first_wrong": forks.total(),
            "most_confused": [
                {"label": names[pair[0]], "predicted": names[pair[1]], "rows": forks[pair]}
                for pair in commonest
            ],
        }


def accepted_level_lines(by_level: list[dict[str, Any]]) -> list[str]:
    """Return a table of the rows that are accepted down to exactly each level."""
    rows: list[tuple] = [("Accepted to level", "Threshold", "Rows", "Coverage", "Precision")]
    for one in by_level:
        precision = "-" if one["precision"] is None else f"{one['precision']:.1%}"
        threshold = "-" if one["threshold"] is None else show_threshold(one["threshold"])
        coverage = f"{one['coverage']:.1%}"
        rows.append((one["level"], threshold, f"{one['rows']:,}", coverage, precision))
    return table(rows)


def _end(path: str) -> str:
    """Shorten a path for a table. Its end tells it from its neighbours."""
    return path if len(path) <= _PATH_WIDTH else "…" + path[1 - _PATH_WIDTH :]


def _accepted_counts(
    target: TreeTarget,
    probabilities: np.ndarray,
    decided: np.ndarray,
    rows: Dataset,
    novelty: np.ndarray | None,
) -> np.ndarray:
    """Return (2, levels): the rows accepted down to exactly each level, and those right so far."""
    depths = target.accepted_levels(probabilities, novelty)
    right = right_claims(target.tree, decided, rows)[np.arange(len(rows)), depths - 1]
    size = target.tree.depth + 1
    return np.array([np.bincount(depths, weights, size)[1:] for weights in (None, right)])


def _by_level(target: TreeTarget, counts: np.ndarray, rows: int) -> list[dict[str, Any]]:
    thresholds = target.describe().get("level_thresholds", [None] * target.tree.depth)
    return [
        {
            "level": level + 1,
            "threshold": thresholds[level],
            "rows": int(accepted),
            "coverage": accepted / rows,
            "precision": right / accepted if accepted else None,
        }
        for level, (accepted, right) in enumerate(counts.T.tolist())
    ]


def _distinct(cells: pl.Series) -> tuple[list, np.ndarray]:
    """Return the distinct cells, as strings or tuples of them, and each row's index among them."""
    if cells.dtype == pl.Struct:
        values = cells.struct.unnest().rows()
    elif cells.dtype.is_nested():
        values = [tuple(row or ()) for row in cells.to_list()]
    else:
        values = cells.to_list()
    places: dict[Any, int] = {}
    codes = []
    for value in values:
        cell = tuple(map(_text, value)) if isinstance(value, tuple) else _text(value)
        codes.append(places.setdefault(cell, len(places)))
    return list(places), np.array(codes, np.int64)


def _text(value: Any) -> str:
    return tidy(value if isinstance(value, str) else plain(value))


def _split(text: str, separator: str) -> list[str]:
    """Split a path. The spaces around a separator do not matter, unless names may hold it too."""
    mark = separator.strip() or separator
    if mark == separator and mark in ("/", "\\"):
        text = text.removeprefix(mark)  # the root, as in /Arts/Music
    if mark != separator and mark in _MARKS_INSIDE_NAMES:
        steps = re.split(rf"(?<!\S){re.escape(mark)}(?!\S)", text)
    else:
        steps = text.split(mark)
    return [step.strip() for step in steps]
