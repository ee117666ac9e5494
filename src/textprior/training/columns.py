"""The columns of a file that label and steer training, and what a model remembers of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from textprior.inference.rows import find_column, fold
from textprior.inference.schema import Schema
from textprior.labels.base import LabelKind
from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError, Parameter, Part, about
from textprior.table.columns import time_format
from textprior.training.rows import Rows, as_dates, time_series
from textprior.training.trained import Trained

# Each field that names a steering column, and the parameter that users know it by.
_STEERING = {"weight": "sample_weight", "split_by": "groups", "split_by_time": "times"}


@dataclass(frozen=True)
class ColumnRoles:
    """Which columns of a file hold the labels, the weights, the groups and the times.

    labels: the label column, or several that make up the label.
    lists: columns that must hold lists, since they were given no separator.
    kept: more columns to read, for an output.
    """

    labels: Sequence[str] = ("label",)
    weight: str | None = None
    split_by: str | None = None
    split_by_time: str | None = None
    time_format: str | None = None
    lists: Sequence[str] = ()
    kept: Sequence[str] = ()

    @classmethod
    def of_model(cls, trained: Trained) -> Self:
        """Return the roles that this model was trained with."""
        options = trained.summary.options or {}
        steering: dict[str, Any] = {name: options.get(name) for name in (*_STEERING, "time_format")}
        return cls(trained.labels.columns(label_names(trained)[-1]), **steering)

    @classmethod
    def like(cls, earlier: Trained | None, given: Mapping[str, Any]) -> Self:
        """Return an earlier model's roles, if there is one. Those in `given` take precedence."""
        roles = cls() if earlier is None else cls.of_model(earlier)
        if "split_by" in given or "split_by_time" in given:  # a split replaces the other kind too
            roles = replace(roles, split_by=None, split_by_time=None, time_format=None)
        return replace(roles, **given)

    @property
    def label(self) -> str:
        return ",".join(self.labels)

    @property
    def steering(self) -> dict[str, str]:
        """The parameter that names each column of weights, groups or times."""
        columns = {getattr(self, role): parameter for role, parameter in _STEERING.items()}
        return {name: parameter for name, parameter in columns.items() if name is not None}

    def remembered(self) -> dict[str, Any]:
        """Return what a model keeps, so that a model like it reads files in the same way."""
        names = (*_STEERING, "time_format")
        return {name: getattr(self, name) for name in names if getattr(self, name)}

    def required(self, schema: Schema, kind: LabelKind) -> dict[str, Part]:
        """Return the columns that training needs, each with the parameter that names it."""
        if self.split_by is not None and self.split_by_time is not None:
            raise InputError(
                "Give ", Parameter("groups"), " or ", Parameter("times"), ", not both."
            )
        columns: dict[str, Part] = {}
        for role in ("text", "meta", "number", "date", "embedding"):
            for name in getattr(schema, role):
                if fold(name) in map(fold, self.labels):
                    raise InputError(
                        f"Column {quoted(name)} is the label, so the model must not read it. ",
                        ["Take it out of ", Parameter(role), "."],
                    )
                columns[name] = Parameter(role)
        for name in schema.columns:
            columns.setdefault(name, "The model's columns")
        for name in self.labels:
            columns[name] = Parameter(kind.parameter)
        for name, parameter in self.steering.items():
            columns.setdefault(name, Parameter(parameter))
        return columns

    def spelt_as_in(self, frame: pl.DataFrame, earlier: Trained | None) -> Self:
        """Return the roles with the names that only the table's own columns can decide."""
        roles = self
        names = [] if earlier is None else label_names(earlier)
        if list(self.labels) == names[-1:]:  # of a Series, which a file may call `label`
            roles = replace(roles, labels=[first_present(names[::-1], frame)])
        name_with_equals_sign = f"{self.split_by_time}={self.time_format}"
        if name_with_equals_sign in frame.columns:
            roles = replace(roles, split_by_time=name_with_equals_sign, time_format=None)
        return roles

    def check(self, frame: pl.DataFrame, schema: Schema, kind: LabelKind) -> None:
        """Refuse a training table that lacks a column, or whose lists need a separator."""
        for name, parameter in self.required(schema, kind).items():
            named_column(frame, name, parameter)
        for name in self.lists:
            if not named_column(frame, name, Parameter("multi")).dtype.is_nested():
                raise InputError(
                    f"Column {quoted(name)} holds no lists, so it needs a separator, as in ",
                    [Parameter("multi", {name: ";"}), "."],
                )

    def with_time_format(self, frame: pl.DataFrame, schema: Schema) -> Self:
        """Return the roles with the format of the times settled, for a table read in parts."""
        if self.split_by_time is None or self._date_column(schema) is not None:
            return self
        column = named_column(frame, self.split_by_time, Parameter("times"))
        return replace(self, time_format=time_format(column, column.name, self.time_format))

    def present_in(self, frame: pl.DataFrame) -> Self:
        """Return the roles without the steering columns that a table of dev rows lacks."""
        present = set(map(fold, frame.columns))
        absent = [role for role in _STEERING if fold(getattr(self, role) or "") not in present]
        return replace(self, **dict.fromkeys(absent))  # type: ignore[arg-type]

    def labels_in(self, frame: pl.DataFrame, kind: LabelKind) -> pl.Series:
        found = [named_column(frame, name, Parameter(kind.parameter)) for name in self.labels]
        if len(found) == 1:
            return found[0]
        return pl.DataFrame(dict(zip(self.labels, found, strict=True))).to_struct(self.label)

    def rows_of(self, frame: pl.DataFrame, schema: Schema, kind: LabelKind) -> Rows:
        """Return the table with its labels, weights, groups and times beside it."""
        found = {}
        for role, parameter in _STEERING.items():
            if (name := getattr(self, role)) is not None:
                found[parameter] = named_column(frame, name, Parameter(parameter))
        if "times" in found:
            found["times"] = self._times(found["times"], schema)
        return Rows(frame, self.labels_in(frame, kind), **found)

    def _times(self, column: pl.Series, schema: Schema) -> pl.Series:
        name = self._date_column(schema)
        if name is not None:
            column = as_dates(schema.values(name, column.to_list()), column.name)
        return time_series(column, column.name, self.time_format)

    def _date_column(self, schema: Schema) -> str | None:
        """Return the date column of the model that holds the times, and so gives their format."""
        if self.time_format is not None:
            return None
        return next(
            (name for name in schema.date if fold(name) == fold(self.split_by_time or "")), None
        )


def label_names(trained: Trained) -> list[str]:
    """Return where to look for labels: the column that `train` used, or `label` and the Series'."""
    summary = trained.summary
    if summary.label_column is not None:
        return [summary.label_column]
    return list(dict.fromkeys(["label", summary.label_name or "label"]))


def first_present(names: Sequence[str], frame: pl.DataFrame) -> str:
    present = set(map(fold, frame.columns))
    return next((name for name in names if fold(name) in present), names[-1])


def named_column(frame: pl.DataFrame, name: str, parameter: Part) -> pl.Series:
    """Return a column, or refuse with the parameter that names it."""
    with about(parameter):
        return frame[find_column(frame.columns, name)]
