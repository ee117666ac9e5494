"""What every kind of label offers. No code outside this package asks which kind it has."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, NoReturn, Self

import numpy as np
import polars as pl
from scipy import sparse

from textprior.inference.cells import plain
from textprior.inference.dataset import Dataset
from textprior.inference.rows import find_column
from textprior.inference.targets import Target, label_name
from textprior.labels.cells import Label, Spellings
from textprior.labels.tally import Tally
from textprior.runtime.display import listed, quoted
from textprior.runtime.errors import InputError, Parameter
from textprior.table.options import MAX_CLASSES, ReadOptions
from textprior.validation.thresholds import Claims, with_thresholds

_MOST_SPELLINGS = 5 * MAX_CLASSES
_LOWER_IS_BETTER = ("log_loss", "rmse", "mae")


class Question(NamedTuple):
    """One thing to explain about a row: why `direction @ scores + offset` is what it is.

    name: the answer that it is about, one of the keys of `probabilities`.
    The fields from `versus` on are those of `explanation.reasons.Reasons`.
    """

    row: int
    name: str
    probabilities: dict[str, float]
    direction: np.ndarray
    versus: str | None = None
    offset: float = 0.0
    threshold: float | None = None
    coupling: float = 0.0
    level: int | None = None
    range: tuple[float, float] | None = None
    scale: str | None = None


@dataclass(frozen=True, eq=False)
class LabelKind(ABC):
    """A kind of label, with its options and, once it is fitted, its classes.

    `from_settings` gives one without classes, which can already read and count cells. `fit`
    gives a copy with classes. Every field is saved with the model, and so is plain JSON.

    class_labels: the classes, with the type and spelling that training gave them.
    metric: what tuning optimises. The default is the first of `metrics`.
    ignored: labels that training leaves out. They are not unknown.
    sorts_classes: whether `classes_` is in NumPy's order, and not in that of `class_labels`.
    """

    kind: ClassVar[str]  # its name in a model file
    description: ClassVar[str]  # completes "means nothing with ..."
    parameter: ClassVar[str] = "y"  # the setting that chooses this kind and names its columns
    nouns: ClassVar[tuple[str, str]] = ("class", "classes")
    metrics: ClassVar[tuple[str, ...]]
    refused_settings: ClassVar[Mapping[str, str]] = {}  # each with what to do instead
    exclusive: ClassVar[bool] = True  # a softmax over the classes, or else a sigmoid for each
    has_classes: ClassVar[bool] = True  # whether they are the user's own, and not only bins
    baseline_name: ClassVar[str] = "majority baseline"
    has_novelty: ClassVar[bool] = False  # whether a row can be told to have none of the classes

    class_labels: Sequence[Label] = ()
    metric: str = ""
    ignored: Sequence[Any] = ()
    sorts_classes: bool = True

    def __post_init__(self) -> None:
        if not self.metric:
            object.__setattr__(self, "metric", self.metrics[0])

    # Settings

    @classmethod
    def is_chosen(cls, settings: Mapping[str, Any]) -> bool:
        """Return whether an estimator's parameters ask for this kind."""
        return settings.get(cls.parameter) not in (None, False)

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """Return the unfitted kind with its own options, or refuse them."""
        return cls()

    @classmethod
    def refuse(cls, setting: str) -> NoReturn:
        """Refuse one of the `refused_settings`."""
        advice = cls.refused_settings[setting]
        raise InputError(Parameter(setting), f" means nothing with {cls.description}. {advice}")

    # Classes

    def __len__(self) -> int:
        return len(self.class_labels)

    @property
    def is_binary(self) -> bool:
        """Whether one probability says all."""
        return self.exclusive and len(self) == 2

    @cached_property
    def classes(self) -> np.ndarray:
        """The classes, in the order of the scores' columns."""
        return np.array(self.class_labels)

    @cached_property
    def names(self) -> list[str]:
        """The classes as strings."""
        return list(map(label_name, self.class_labels))

    @property
    def short_names(self) -> list[str]:
        """What each class is called among its like, such as the last step of a path."""
        return self.names

    @cached_property
    def spellings(self) -> Spellings:
        """Finds a cell among the classes, and after them among the ignored labels."""
        return Spellings([*self.class_labels, *self.ignored])

    def find(self, label: Any) -> int:
        """Return the place of a class that the user names, or refuse it."""
        place = self.spellings.find(plain(label))
        if not 0 <= place < len(self):
            raise InputError(
                f"The model has no label {quoted(label)}. Choose from: {listed(self.names)}."
            )
        return place

    def other_classes(self) -> list[int]:
        """Return the classes that stand for "none of these", or refuse a label that names none."""
        return []

    def by_name(self, values: np.ndarray) -> dict[str, float]:
        """Return one number for each class, under its name."""
        return dict(zip(self.names, values.tolist(), strict=True))

    # Reading cells

    def columns(self, name: str) -> list[str]:
        """Return the columns to read from a file whose labels go by `name`."""
        return [name]

    def read_options(self, options: ReadOptions, name: str) -> ReadOptions:
        """Return the options for reading a file whose labels go by `name`."""
        return options

    def labels_in(self, frame: pl.DataFrame, name: str) -> pl.Series:
        """Return the labels of a table that has the `columns`."""
        return frame[find_column(frame.columns, name)]

    @abstractmethod
    def as_column(self, values: Any, name: str = "label") -> pl.Series:
        """Return labels in any form as one Series. Its own name takes precedence over `name`."""

    @abstractmethod
    def is_empty(self, values: Any) -> np.ndarray:
        """Return which rows nobody labelled."""

    @abstractmethod
    def is_ignored(self, values: Any) -> np.ndarray:
        """Return which rows are left out for having one of the `ignored` labels."""

    @abstractmethod
    def unknown(self, values: Any) -> list[list[str]]:
        """Return each row's labels that training never saw."""

    @abstractmethod
    def encode(self, values: Any) -> np.ndarray:
        """Return `y`, as `Dataset.labels` describes it."""

    def attach(self, data: Dataset, values: Any) -> Dataset:
        """Return the rows with these labels. A kind may set `Dataset.truth` here too."""
        return replace(data, labels=self.encode(values))

    def is_known(self, y: np.ndarray) -> np.ndarray:
        """Return which encoded rows can be learnt from. The others count as errors."""
        return y >= 0

    def written(self, y: np.ndarray) -> list[str]:
        """Return each encoded row's label as text."""
        return [self.names[place] for place in y]

    def true_labels(self, target: Target, data: Dataset) -> np.ndarray:
        """Return the rows' own labels, in the form of `target.predict`."""
        return target.labels_of(data.y)

    def shown_labels(self, data: Dataset) -> list[str]:
        """Return the known labels of one row, as text."""
        return [self.names[place] for place in data.label_pairs()[1] if place >= 0]

    # Fitting

    @abstractmethod
    def count(self, cells: pl.Series) -> Counter:
        """Count a column of labels. The counts of a table's parts add up to the table's."""

    def check_counts(self, counts: Counter, column: str) -> None:
        """Refuse counts that have grown too large, before the rest of the table is read."""
        if len(counts) > _MOST_SPELLINGS:
            raise InputError(
                f"Column {quoted(column)} has more than {MAX_CLASSES:,} classes, the limit. "
                "Merge the rare ones; or, if it is an id, choose another with ",
                Parameter(self.parameter),
                ".",
            )

    def warn_of_absent_ignored(self, counts: Counter) -> None:  # noqa: B027
        """Warn of each ignored label that no row has."""

    @abstractmethod
    def fit_counts(self, counts: Counter, sample: pl.Series) -> Self:
        """Return a copy with the classes of `counts`. `sample` is some of the cells."""

    def fit(self, values: Any, name: str = "label") -> Self:
        """Return a copy with the classes of these training labels."""
        cells = self.as_column(values, name)
        return self.fit_counts(self.count(cells), cells)

    def warn_of_rows(self, data: Dataset) -> None:  # noqa: B027
        """Warn if the training rows suggest another kind of label."""

    def came_as_matrix(self, cells: pl.Series) -> bool:
        """Return whether the labels were given as a matrix, which `predict` then returns too."""
        return False

    # What learners ask

    @abstractmethod
    def indicators(self, y: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
        """Return the targets, (rows, classes): each row's weight, in the columns of its labels."""

    @abstractmethod
    def class_totals(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the column sums of `indicators`."""

    def parent_classes(self) -> list[np.ndarray]:
        """Return coarser groupings to learn from too. Each gives every class its group's index."""
        return []

    def class_shares(self, rows: Dataset) -> np.ndarray:
        return self.class_totals(rows.y, rows.w) / rows.w.sum()

    @abstractmethod
    def loss(self, scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[float, Any]:
        """Return the summed log loss of (classes, rows) scores, and its gradient in them."""

    # Scoring and calibrating

    @property
    def sign(self) -> int:
        """The sign of the metric for which more is better."""
        return -1 if self.metric in _LOWER_IS_BETTER else 1

    def for_cross_validation(self, class_units: np.ndarray) -> Self:
        """Return the kind that scores splits of the training rows.

        class_units: each class's rows, counting once those that no split can part.
        """
        return self

    @abstractmethod
    def measure(
        self, target: Target, probabilities: np.ndarray, rows: Dataset, metric: str | None = None
    ) -> float:
        """Return the kind's own metric on these rows, or another `metric`."""

    def baseline(self, class_shares: np.ndarray, rows: Dataset) -> float:
        """Return the metric of a model that knows only the classes' shares."""
        guesses = np.broadcast_to(class_shares, (len(rows), len(class_shares)))
        return self.measure(self.uncalibrated(), guesses, rows)

    def merit(self, scores: np.ndarray, rows: Dataset, metric: str | None = None) -> float:
        """Return the metric of uncalibrated scores, signed so that more is better."""
        metric, target = metric or self.metric, self.uncalibrated()
        value = self.measure(target, target.probabilities(scores), rows, metric)
        return -value if metric in _LOWER_IS_BETTER else value

    @abstractmethod
    def uncalibrated(self) -> Target:
        """Return the target that takes scores as they are."""

    @abstractmethod
    def calibrate(self, scores: np.ndarray, rows: Dataset, class_shares: np.ndarray) -> Target:
        """Fit the link and the decision to held-out scores. `class_shares` are training's.

        The target has no thresholds yet: `with_thresholds` sets them.
        """

    @abstractmethod
    def claims(self, target: Target, probabilities: np.ndarray, rows: Dataset) -> Claims:
        """Return the answers that a threshold would accept or hold back, and which are right."""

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
        """Return the target with thresholds that reach a precision on these held-out rows."""
        claims = self.claims(target, probabilities, rows)
        return with_thresholds(target, claims, rows, precision, per_class, repeated, familiar)

    def with_range(self, target: Target, probabilities: np.ndarray, rows: Dataset) -> Target:
        """Return the target with any range around its answers set on these held-out rows."""
        return target

    @abstractmethod
    def acceptance(
        self,
        target: Target,
        probabilities: np.ndarray,
        rows: Dataset,
        novelty: np.ndarray | None = None,
    ) -> dict:
        """Return the coverage and precision of the target's thresholds on these rows, as JSON."""

    # What the tasks ask

    @abstractmethod
    def tally(self, target: Target, class_rows: np.ndarray, rows: int, top: int | None) -> Tally:
        """Return the empty scores of an evaluation. The rows are training's."""

    @abstractmethod
    def questions(
        self, target: Target, scores: np.ndarray, probabilities: np.ndarray, versus: Any = None
    ) -> list[Question]:
        """Return what to explain: at least one question a row, with its main one first."""

    @abstractmethod
    def chances_wrong(self, probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the chance that each row is mislabelled, from out-of-fold probabilities."""

    def suspicion(self, probabilities: np.ndarray, data: Dataset) -> np.ndarray:
        """Return `chances_wrong` for these rows. A kind may look at their `truth` too."""
        return self.chances_wrong(probabilities, data.y)

    @abstractmethod
    def soft_labels(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return weighted rows that teach these probabilities: their origins, `y` and weights."""

    # Saving

    def describe(self) -> dict[str, Any]:
        """Return what `inspect` and the preview say of the kind, as JSON."""
        return {
            "label_kind": self.kind,
            "nouns": list(self.nouns),
            "classes_are": self.nouns[1],
            "baseline_name": self.baseline_name,
            "has_classes": self.has_classes,
            "multilabel": False,
            "ordered": False,
        }

    def state(self) -> dict[str, Any]:
        return {"kind": self.kind} | {item.name: getattr(self, item.name) for item in fields(self)}
