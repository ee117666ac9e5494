"""The options that `train`, `compare` and `audit` share, and the run that they describe."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from textprior.cli.options import (
    ReadingFlags,
    name_and_value,
    named_values,
    option,
    split_list,
    split_pair,
)
from textprior.cli.terminal import is_lead_process
from textprior.runtime.errors import InputError

if TYPE_CHECKING:
    from textprior.training.base import Config
    from textprior.training.request import Request
    from textprior.training.settings import Settings
    from textprior.training.trained import Trained

_PLAIN = (
    "other",
    "vectors",
    "metric",
    "class_weight",
    "target_precision",
    "half_life",
    "time_budget",
)

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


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
    levels: Annotated[
        list[str] | None,
        option(
            value="A,B,C|COL=SEP|COL=2,4,6",
            help="A tree of labels: a column a level, a path, or a code's prefixes.",
        ),
    ] = None
    value: Annotated[
        str | None, option(value="COL", help="A number to predict, in place of a label.")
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
    embedding: Annotated[
        list[str] | None, option(value="COL", help="A column of your own vectors; repeatable.")
    ] = None
    weight: Annotated[str | None, option(value="COL", help="A column of row weights.")] = None
    ignore_label: Annotated[
        list[str] | None, option(value="VALUE", help="Leave out this label's rows; repeatable.")
    ] = None
    other: Annotated[
        str | None, option(value="LABEL", help="The label of rows that belong to no class.")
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
        option(
            value="NAME", help="accuracy (micro_f1 with --labels), macro_f1, log_loss, rmse or mae."
        ),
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

    def request(
        self, data: Sequence[str], reading: ReadingFlags, kind: str = "", kept: Sequence[str] = ()
    ) -> "Request":
        """Return the job that the options ask for.

        `kind` is the model where --model names none, and `kept` are more columns to read.
        """
        from textprior.tasks.models import load_model
        from textprior.training.columns import ColumnRoles
        from textprior.training.request import Files, Request

        before, earlier = (None, None) if self.like is None else load_model(self.like)
        settings = self._settings(kind, before, earlier)
        given_roles = self._roles()
        if given_roles.get("split_by_time", "") is None and self.half_life is None:
            settings = settings.copy(half_life=None)  # the earlier model's went with its times
        roles = ColumnRoles.like(earlier, {**given_roles, "kept": kept})
        files = Files(data, roles, reading.options)
        request = Request(
            settings, files, self.dev, self.unlabelled, holdout=self.holdout, earlier=earlier
        )
        ignored = self.ignore_label and list(filter(None, self.ignore_label))
        return request.leaving_out(ignored, self.skip_empty or None)

    def _settings(
        self, kind: str, before: "Settings | None", earlier: "Trained | None"
    ) -> "Settings":
        from textprior.training.settings import Settings, taken_over

        model = None if before is None else before.model
        kind = self.model or kind or ("auto" if model is None or self.quality else model.kind)
        options = {
            "text": self.text,
            "meta": self.meta and split_list(self.meta),
            "multi": self.multi and dict(map(_separator, filter(None, self.multi))),
            "number": self.number and named_values(self.number),
            "date": self.date and named_values(self.date),
            "embedding": self.embedding and split_list(self.embedding),
            **self._labels()[1],
            "order": None if self.order is None else split_list(self.order),
            "model": build_config(kind, self.preset, self.settings or [], self.quality, model),
            "per_class": self.per_class or None,
            "random_state": self.seed,
            "verbose": is_lead_process(),
        }
        given: dict[str, Any] = {name: one for name, one in options.items() if one is not None}
        for name in _PLAIN:
            value = getattr(self, name)
            if value is not None:  # an empty one turns off what the earlier model had
                given[name] = None if value == "" else value
        if before is None or earlier is None:
            return Settings(**given)
        return taken_over(before, earlier.schema, given)

    def _labels(self) -> tuple[list[str], dict[str, Any]]:
        """Return the label columns, and the setting that chooses their kind."""
        if sum(map(bool, (self.label, self.labels, self.levels, self.value))) > 1:
            raise InputError(
                "--label is for one label a row, --labels for several, --levels for a tree, and "
                "--value for a number. Give one."
            )
        if self.value:
            name, mark = name_and_value(self.value)
            return [name], {"value": mark or True}
        if self.levels:
            return _levels(self.levels)
        if len(set(self.label or [])) > 1:
            raise InputError(
                "--label is given more than once, but a model learns one label. Train a model for "
                "each; or, if they are 0/1 columns, use --labels A,B."
            )
        if not self.labels:
            return (self.label[:1], {"multilabel": False}) if self.label else ([], {})
        named = named_values(self.labels)
        marks = [mark for mark in named.values() if mark is not None]
        if not named or (marks and len(named) > 1):
            raise InputError(
                "--labels takes a column of lists, one with its separator (tags=';'), or a 0/1 "
                "column for each label (A,B,C). Give one of these."
            )
        return list(named), {"multilabel": marks[0] if marks else True}

    def _roles(self) -> dict[str, Any]:
        """Return the fields of `ColumnRoles` that were given. An empty value clears one."""
        separators = dict(map(name_and_value, filter(None, self.multi or [])))
        given: dict[str, Any] = {"lists": [name for name in separators if separators[name] is None]}
        labels = self._labels()[0]
        if labels:
            given["labels"] = labels
        if self.weight is not None:
            given["weight"] = self.weight or None
        if self.split_by is not None or self.split_by_time is not None:
            time, time_format = name_and_value(self.split_by_time or "")
            given["split_by"] = self.split_by or None
            given["split_by_time"] = time or None
            given["time_format"] = time_format or None
        return given


def _levels(values: list[str]) -> tuple[list[str], dict[str, Any]]:
    named = named_values(values)
    forms = [form for form in named.values() if form is not None]
    if not named or (forms and len(named) > 1):
        raise InputError(
            "--levels takes a column for each level (A,B,C), one of paths with their separator "
            "('path= > '), or one of codes with their prefixes' lengths (code=2,4,6). Give one."
        )
    if forms and re.fullmatch(r"[0-9, ]*[0-9][0-9, ]*", forms[0]):
        return list(named), {"levels": list(map(int, re.findall("[0-9]+", forms[0])))}
    return list(named), {"levels": forms[0] if forms else True}


def _separator(pair: str) -> tuple[str, str]:
    name, mark = name_and_value(pair)
    return name, ";" if mark is None else mark


def build_config(
    kind: str,
    preset: str | None,
    pairs: Sequence[str],
    quality: str | None = None,
    earlier: "Config | None" = None,
) -> "Config":
    """Return a model's settings. `earlier` ones stay unless the kind, preset or quality changes."""
    from textprior.tasks.models import KINDS

    if kind not in KINDS:
        raise InputError(f"There is no model {kind!r}. Choose one of: {', '.join(KINDS)}.")
    if quality is not None and kind != "auto":
        raise InputError(f"--quality is a level of the model auto, not of {kind}. Leave one out.")
    written = (split_pair(pair, "--set", "penalty=lsi") for pair in pairs)
    settings = {key.replace("-", "_"): parse_value(value) for key, value in written}
    if quality is not None:
        settings["quality"] = quality
    kept = earlier.get_params() if earlier is not None and earlier.kind == kind else {}
    if quality not in (None, kept.get("quality")):
        kept = {}
    config = KINDS[kind](**kept).set_params(**settings)
    if preset is None:
        return config
    if preset != "paper":
        raise InputError(f"There is no preset {preset!r}. The only one is: paper.")
    if not hasattr(config, "paper"):
        raise InputError(f"No paper gives settings for {kind}. Add --model linear or bilstm.")
    return config.paper(**settings)


def parse_value(text: str) -> Any:
    """Read a number, true, false, null, JSON or a list with commas. Anything else is a word."""
    text = text.strip()
    if _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    if text in ("true", "false", "null", "True", "False"):
        return json.loads(text.lower())
    if text.startswith(("[", "{", '"')):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
        raise InputError(f'--set got {text!r}, which is not JSON. Write a list as a,b or ["a"].')
    return [parse_value(item) for item in split_list(text)] if "," in text else text
