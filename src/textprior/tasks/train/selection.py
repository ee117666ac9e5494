"""The options of `train` that choose columns and rows, and what a model remembers of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from textprior.labels.cells import label_columns
from textprior.runtime.errors import InputError, Part
from textprior.tasks.labelled import first_present, label_names, named_column
from textprior.training.trained import Trained

_REMEMBERED = ("weight", "skip_empty", "split_by", "split_by_time", "time_format")


@dataclass(frozen=True)
class Selection:
    """Which columns label and steer training, and which rows take part.

    labels: the label column, or one 0/1 column for each label.
    not_metadata: more columns that are never to be suggested as metadata.
    kept: more columns to read, for an output.
    """

    labels: Sequence[str] = ("label",)
    weight: str | None = None
    ignore_labels: Sequence[str] = ()
    skip_empty: bool = False
    holdout: float | None = None
    split_by: str | None = None
    split_by_time: str | None = None
    time_format: str | None = None
    not_metadata: Sequence[str] = ()
    kept: Sequence[str] = ()

    @property
    def label(self) -> str:
        return ",".join(self.labels)

    @property
    def columns(self) -> list[str]:
        steering = filter(None, (self.weight, self.split_by, self.split_by_time))
        return [*self.labels, *steering, *self.kept]

    def check_split(self) -> None:
        if self.split_by is not None and self.split_by_time is not None:
            raise InputError("Give --split-by or --split-by-time, not both.")

    def settled(self, frame: pl.DataFrame, earlier: Trained | None) -> Self:
        """With the names that only the table's own columns can decide."""
        chosen, names = self, [] if earlier is None else label_names(earlier)
        if list(self.labels) == names[-1:]:  # of a Series, which a file may call `label`
            chosen = replace(chosen, labels=[first_present(names[::-1], frame)])
        if (whole := f"{self.split_by_time}={self.time_format}") in frame.columns:
            chosen = replace(chosen, split_by_time=whole, time_format=None)
        return chosen

    def labels_in(self, frame: pl.DataFrame, flag: Part) -> pl.Series:
        found = [named_column(frame, name, flag) for name in self.labels]
        return found[0] if len(found) == 1 else label_columns(frame, self.labels)

    def notes(self) -> dict[str, Any]:
        """For the model's summary, so that `evaluate` and `--like` read files as training did."""
        options = {name: value for name in _REMEMBERED if (value := getattr(self, name))}
        return {
            "label_column": self.label,
            "ignored_labels": list(self.ignore_labels),
            "options": options,
            "label_matrix": False,  # no matrix went in, so `predict` gives lists
        }


def remembered(trained: Trained) -> dict[str, Any]:
    """The fields of the `Selection` that trained this model."""
    return trained.summary.get("options", {}) | {
        "labels": trained.labels.columns(label_names(trained)[-1]),
        "ignore_labels": trained.summary.get("ignored_labels", []),
    }
