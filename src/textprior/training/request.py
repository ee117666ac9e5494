"""All that a user asks of one training job, from the command line or from Python."""

import os
import secrets
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, Self

from textprior.inference.schema import Schema
from textprior.labels.base import LabelKind
from textprior.labels.kinds import label_kind
from textprior.runtime.budget import Budget
from textprior.runtime.errors import InputError, Parameter
from textprior.table.options import ReadOptions
from textprior.training.auto.config import Auto
from textprior.training.base import Config
from textprior.training.columns import ColumnRoles
from textprior.training.passes.scratch import has_work
from textprior.training.rows import Rows
from textprior.training.settings import Settings, check_settings, schema_of
from textprior.training.trained import Trained
from textprior.validation.splits import check_share


@dataclass(frozen=True)
class Files:
    """A table on disk, with the roles of its columns and how to read it."""

    paths: Sequence[str]
    roles: ColumnRoles = field(default_factory=ColumnRoles)
    options: ReadOptions = field(default_factory=ReadOptions)

    def options_for(self, schema: Schema, kind: LabelKind) -> ReadOptions:
        """Return the options for reading these labels and the schema's numbers."""
        options = replace(self.options, numbers=schema.number)
        if len(self.roles.labels) > 1:
            return options
        return kind.read_options(options, self.roles.label)


@dataclass(frozen=True)
class Run:
    """How a job is run. None of this is a setting of the model.

    output: where to save the model, as soon as it is fitted.
    checkpoint: the file in which a neural model keeps its work.
    scratch: where to make the folder for passes, if not beside the output.
    budget: the time that is left, where it began to count before the job.
    """

    output: Path | None = None
    checkpoint: Path | None = None
    scratch: Path | None = None
    cluster: str | None = None
    resume: bool = False
    dry: bool = False
    budget: Budget | None = None

    @property
    def has_passes(self) -> bool:
        """Whether a run in passes has left its work in the `folder`."""
        return self.folder is not None and has_work(self.folder)

    @cached_property
    def folder(self) -> Path | None:
        """The scratch folder. It is the same for the same output, so that a killed run is found."""
        file = self.output or self.checkpoint
        if file is None or (file.exists() and not file.is_file()):  # a pipe, or a device
            name = f"textprior-{secrets.token_hex(4)}.passes"
            return None if self.scratch is None else self.scratch.absolute() / name
        file = file.absolute()
        if self.scratch is None:
            return file.with_name(f"{file.name}.passes")
        mark = zlib.crc32(os.fsencode(file))
        return self.scratch.absolute() / f"{file.name}-{mark:08x}.passes"


@dataclass(frozen=True)
class Request:
    """The settings, the rows and the options of one training job.

    dev: rows that only select and calibrate, or the path of a file like those of `rows`.
    unlabelled: a frame of more rows to learn from, or its path.
    classes: a list of the classes: a frame, names, or a path. With it, `rows` may have no file.
    earlier: the model that the new one is to be like, and is compared with.
    """

    settings: Settings
    rows: Rows | Files
    dev: Rows | str | None = None
    unlabelled: Any = None
    classes: Any = None
    ignore_label: Sequence[Any] = ()
    skip_empty: bool = False
    holdout: float | None = None
    refit: bool = False
    earlier: Trained | None = None
    run: Run = field(default_factory=Run)

    @property
    def config(self) -> Config:
        return Auto() if self.settings.model is None else self.settings.model

    @property
    def has_rows(self) -> bool:
        return not isinstance(self.rows, Files) or bool(self.rows.paths)

    @cached_property
    def kind(self) -> LabelKind:
        """The kind of label, with no classes yet."""
        return label_kind(vars(self.settings), self.ignore_label)

    def leaving_out(self, ignore_label: Sequence[Any] | None, skip_empty: bool | None) -> Self:
        """Return the request with these rows left out. None is as the earlier model had it."""
        if self.earlier is not None:
            before = self.earlier.summary
            if ignore_label is None:
                ignore_label = before.ignored_labels
            if skip_empty is None:
                skip_empty = (before.options or {}).get("skip_empty")
        return replace(self, ignore_label=ignore_label or (), skip_empty=bool(skip_empty))

    def with_classes(self, classes: Any) -> Self:
        """Return the request with this list of classes. None is the earlier model's; "" is none."""
        if classes is None and self.earlier is not None:
            classes = self.earlier.class_list
        if isinstance(classes, str | os.PathLike):
            classes = os.fspath(classes) or None
        return replace(self, classes=classes)

    def check(self) -> None:
        """Refuse what is wrong whatever the rows are."""
        check_settings(self.settings)
        self.config._check()
        if self.holdout is not None:
            if not isinstance(self.holdout, Real):
                raise InputError(Parameter("holdout", self.holdout), " is no share. Give 0.2, say.")
            check_share(self.holdout)
        if schema_of(self.settings).embedding and self.config.kind != "auto":
            raise InputError(
                ["Only auto reads ", Parameter("embedding")],
                f", and this model is {self.config.kind}. Leave one of the two out.",
            )
        if self.unlabelled is not None and self.config.kind != "auto":
            raise InputError(
                ["Only auto learns from ", Parameter("unlabelled")],
                f" rows, and this is {self.config.kind}.",
            )
        self._check_classes()

    def _check_classes(self) -> None:
        if self.classes is None:
            if not self.has_rows:
                raise InputError(
                    "There is nothing to train on. Give labelled rows, or a list of ",
                    [Parameter("classes"), "."],
                )
        elif "classes" in self.kind.refused_settings:
            self.kind.refuse("classes")
        elif self.config.kind != "auto":
            raise InputError(
                ["Only auto learns from ", Parameter("classes")],
                f", and this model is {self.config.kind}. Use auto, or give ",
                [Parameter("classes", ""), " to train on the rows alone."],
            )
