"""The options that `train`, `compare` and `audit` share, and the run that they describe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from textprior.cli.models import build_config, parse_value
from textprior.cli.options import (
    Reading,
    name_and_value,
    named_values,
    option,
    split_list,
    split_pair,
)
from textprior.cli.terminal import is_lead_process
from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError, warn

if TYPE_CHECKING:
    from textprior.estimators.classifier import TextClassifier
    from textprior.tasks.train.training import Training

Kind = TypeVar("Kind", bound="Training")

__all__ = ["Fitting", "parse_value"]

_PLAIN = ("vectors", "metric", "class_weight", "target_precision", "half_life", "time_budget")


@dataclass(frozen=True)
class Fitting:
    """None is an option that was not given, which `--like` may supply."""

    text: Annotated[
        list[str] | None, option(value="COL", help="A text column; repeatable.  [default: text]")
    ] = None
    label: Annotated[
        list[str] | None, option(value="COL", help="The label column.  [default: label]")
    ] = None
    labels: Annotated[
        list[str] | None,
        option(
            value="COL[=SEP]|A,B,C", help="Several labels a row: lists, tags=';' or 0/1 columns."
        ),
    ] = None
    meta: Annotated[
        list[str] | None, option(value="COL,COL", help="Categorical columns, such as user,product.")
    ] = None
    multi: Annotated[
        list[str] | None,
        option(value="COL=SEP", help="Metadata with several values in a cell, as in tags=';'."),
    ] = None
    number: Annotated[
        list[str] | None, option(value="COL,COL", help="Columns of numbers, such as price,age.")
    ] = None
    date: Annotated[
        list[str] | None, option(value="COL[=FORMAT]", help="A column of dates; repeatable.")
    ] = None
    weight: Annotated[str | None, option(value="COL", help="A column of row weights.")] = None
    ignore_label: Annotated[
        list[str] | None, option(value="VALUE", help="Leave out this label's rows; repeatable.")
    ] = None
    skip_empty: Annotated[bool, option("--skip-empty", help="Leave out rows with no text.")] = False
    dev: Annotated[
        str | None, option(value="FILE", help="Rows that only select and calibrate the model.")
    ] = None
    unlabelled: Annotated[
        str | None, option(value="FILE", help="More rows to learn from, with no labels.")
    ] = None
    holdout: Annotated[
        float | None, option(value="SHARE", help="Set this share aside, and score it at the end.")
    ] = None
    split_by: Annotated[
        str | None, option(value="COL", help="Keep rows with one value on one side of each split.")
    ] = None
    split_by_time: Annotated[
        str | None,
        option(value="COL[=FORMAT]", help="Validate on later rows. FORMAT is as in %m/%d/%y."),
    ] = None
    half_life: Annotated[
        str | None, option(value="DURATION", help="The age at which a row counts half, as in 90d.")
    ] = None
    metric: Annotated[
        str | None,
        option(value="NAME", help="accuracy (micro_f1 with --labels), macro_f1, log_loss or rmse."),
    ] = None
    order: Annotated[str | None, option(value="A,B,C", help="The labels, lowest first.")] = None
    class_weight: Annotated[
        str | None, option(value="balanced", help="Give every class the same total weight.")
    ] = None
    target_precision: Annotated[
        float | None, option(value="P", help="Accept only predictions that are this often right.")
    ] = None
    per_class: Annotated[
        bool, option("--per-class", help="Make the target precision hold for each class.")
    ] = False
    like: Annotated[
        Path | None, option(value="MODEL", help="Take the options not given from this model.")
    ] = None
    quality: Annotated[
        str | None, option(value="fast|high", help="high adds a pretrained encoder, a download.")
    ] = None
    model: Annotated[
        str | None,
        option(value="NAME", help="auto (train's default), linear, bilstm or transformer."),
    ] = None
    preset: Annotated[
        str | None, option(value="paper", help="The published settings of linear or bilstm.")
    ] = None
    settings: Annotated[
        list[str] | None,
        option("--set", value="KEY=VALUE", help="A setting of the model; repeatable."),
    ] = None
    vectors: Annotated[
        str | None, option(value="FILE", help="Word vectors: GloVe, word2vec or .vec.")
    ] = None
    time_budget: Annotated[
        float | None, option(value="SECONDS", help="Stop by then, with the best model so far.")
    ] = None
    seed: Annotated[int | None, option(value="N", min=0, help="The random seed.  [default: 0]")] = (
        None
    )

    @property
    def files(self) -> list[str | None]:
        """Those that no output may replace. The model of --like may be."""
        return [self.dev, self.unlabelled, self.vectors]

    def prepare(
        self,
        data: Sequence[str],
        reading: Reading,
        read: Callable[..., Kind],
        test: str | None = None,
        kind: str = "",
        wanted: Sequence[str] = (),
    ) -> Kind:
        """Read the tables. `kind` is the model where --model names none; `wanted`, more columns."""
        from textprior.estimators.classifier import load
        from textprior.labels.kinds import label_kind
        from textprior.tasks.labelled import named_column
        from textprior.tasks.train.selection import Selection, remembered

        earlier = None if self.like is None else load(self.like)
        classifier = self._classifier(kind, earlier)
        given = self._selection()
        trained = None if earlier is None else earlier.trained_
        before = {} if trained is None else remembered(trained)
        selection = Selection(**before | given, kept=wanted)
        if given.get("split_by_time", "") is None and self.half_life is None:
            classifier.half_life = None  # the earlier model's went with its times
        paths = {"dev": self.dev, "test": test, "unlabelled": self.unlabelled}
        options = reading.options
        if len(selection.labels) == 1:
            options = label_kind(vars(classifier)).read_options(options, selection.label)
        training = read(classifier, selection, data, paths, options, trained)
        for name, mark in map(name_and_value, filter(None, self.multi or [])):
            if mark is None and not named_column(training.table, name, "--multi").dtype.is_nested():
                split_pair(name, "--multi", "tags=';'")  # only lists need no separator
        return training

    def _classifier(self, kind: str, earlier: "TextClassifier | None") -> "TextClassifier":
        from textprior.estimators.classifier import TextClassifier
        from textprior.training.settings import check_settings

        model = None if earlier is None else earlier.model
        kind = self.model or kind or ("auto" if model is None or self.quality else model.kind)
        options = {
            "text": self.text,
            "meta": self.meta and split_list(self.meta),
            "multi": self.multi and dict(map(_separator, filter(None, self.multi))),
            "number": self.number and named_values(self.number),
            "date": self.date and named_values(self.date),
            "multilabel": self._labels()[1],
            "model": build_config(kind, self.preset, self.settings or [], self.quality, model),
            "per_class": self.per_class or None,
            "random_state": self.seed,
        } | {name: getattr(self, name) for name in _PLAIN}
        given = {name: value for name, value in options.items() if value is not None}
        # An empty value turns off what the earlier model had.
        given |= {name: None for name in _PLAIN if given.get(name) == ""}
        if self.order is not None:
            given["order"] = split_list(self.order) or None
        settings = given if earlier is None else earlier._under(given)
        classifier = TextClassifier(**settings, verbose=is_lead_process())
        check_settings(classifier)
        return classifier

    def _labels(self) -> tuple[list[str], bool | str | None]:
        """The label columns, and `multilabel`."""
        if self.label and self.labels:
            raise InputError("--label is for one label a row, and --labels for several. Give one.")
        if not self.labels:
            return (self.label[-1:], False) if self.label else ([], None)
        named = named_values(self.labels)
        marks = [mark for mark in named.values() if mark is not None]
        if not named or (marks and len(named) > 1):
            raise InputError(
                "--labels takes a column of lists, one with its separator (tags=';'), or a 0/1 "
                "column for each label (A,B,C). Give one of these."
            )
        return list(named), marks[0] if marks else True

    def _selection(self) -> dict[str, Any]:
        """The fields of a `Selection` that were given."""
        if len(labels := list(dict.fromkeys(self.label or []))) > 1 and self.label:
            warn(
                f"--label is given more than once, and only the last, {quoted(self.label[-1])}, is "
                "used. Train a model for each; or, if they are 0/1 columns, use --labels A,B."
            )
        time, time_format = name_and_value(self.split_by_time or "")
        given = {
            "labels": self._labels()[0] or None,
            "not_metadata": labels,
            "weight": self.weight,
            "ignore_labels": self.ignore_label and list(filter(None, self.ignore_label)),
            "skip_empty": self.skip_empty or None,
            "holdout": self.holdout,
        }
        found: dict[str, Any] = {name: one for name, one in given.items() if one is not None}
        if self.split_by is not None or self.split_by_time is not None:
            found |= {"split_by": self.split_by, "split_by_time": time, "time_format": time_format}
        return {name: None if value == "" else value for name, value in found.items()}


def _separator(pair: str) -> tuple[str, str]:
    name, mark = name_and_value(pair)
    return name, ";" if mark is None else mark
