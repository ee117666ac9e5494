"""The options that `train` and `compare` share, and the run that they describe."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from textprior.cli.options import Reading, option, split_list, split_pair
from textprior.cli.terminal import is_lead_process
from textprior.runtime.errors import InputError

if TYPE_CHECKING:
    from textprior.training.base import Config
    from textprior.workflows.training import Selection, Training

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Fitting:
    text: Annotated[
        list[str] | None, option(value="COL", help="A text column; repeatable.  [default: text]")
    ] = None
    label: Annotated[str, option(value="COL", help="The label column.")] = "label"
    meta: Annotated[
        list[str] | None, option(value="COL,COL", help="Metadata columns, such as user,product.")
    ] = None
    multi: Annotated[
        list[str] | None,
        option(value="COL=SEP", help="Metadata with several values in a cell, as in tags=';'."),
    ] = None
    weight: Annotated[str | None, option(value="COL", help="A column of row weights.")] = None
    ignore_label: Annotated[
        list[str] | None, option(value="VALUE", help="Leave out this label's rows; repeatable.")
    ] = None
    skip_empty: Annotated[bool, option("--skip-empty", help="Leave out rows with no text.")] = False
    dev: Annotated[
        str | None, option(value="FILE", help="Rows that only select and calibrate the model.")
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
    metric: Annotated[
        str, option(value="NAME", help="What to optimise: accuracy, macro_f1, log_loss or rmse.")
    ] = "accuracy"
    order: Annotated[str | None, option(value="A,B,C", help="The labels, lowest first.")] = None
    class_weight: Annotated[
        str | None, option(value="balanced", help="Give every class the same total weight.")
    ] = None
    target_precision: Annotated[
        float | None, option(value="P", help="Accept only predictions that are this often right.")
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
    seed: Annotated[int, option(value="N", min=0, help="The random seed.")] = 0

    def prepare(
        self, data: Sequence[str], reading: Reading, test: str | None = None, kind: str = "auto"
    ) -> "Training":
        """Read the tables. `kind` is the model where --model names none."""
        from textprior.classifier import TextClassifier
        from textprior.inference.schema import Schema
        from textprior.table.read import read_table
        from textprior.workflows.training import Training

        classifier = TextClassifier(
            text=self.text or "text",
            meta=split_list(self.meta),
            multi=dict(split_pair(pair, "--multi", "tags=';'") for pair in self.multi or []),
            model=build_config(self.model or kind, self.preset, self.settings or []),
            vectors=self.vectors,
            metric=self.metric,
            order=split_list(self.order) or None,
            class_weight=self.class_weight,
            target_precision=self.target_precision,
            time_budget=self.time_budget,
            random_state=self.seed,
            verbose=is_lead_process(),
        )
        classifier._check_settings()
        schema = Schema.of(classifier.text, classifier.meta, classifier.multi)
        wanted = [*schema.columns, self.label]
        frame = read_table(data, reading.options, wanted)
        dev_frame, test_frame = (
            None if path is None else read_table([path], reading.options, wanted)
            for path in (self.dev, test)
        )
        return Training(classifier, self._selection(frame.columns), frame, dev_frame, test_frame)

    def _selection(self, columns: list[str]) -> "Selection":
        from textprior.workflows.training import Selection

        time, time_format = self.split_by_time, None
        if time is not None and "=" in time and time not in columns:
            time, time_format = split_pair(time, "--split-by-time", "'date=%m/%d/%y'")
        return Selection(
            label=self.label,
            weight=self.weight,
            ignore_labels=self.ignore_label or (),
            skip_empty=self.skip_empty,
            holdout=self.holdout,
            split_by=self.split_by,
            split_by_time=time,
            time_format=time_format,
        )


def build_config(kind: str, preset: str | None, pairs: Sequence[str]) -> "Config":
    from textprior.kinds import KINDS

    if kind not in KINDS:
        raise InputError(f"There is no model {kind!r}. Choose one of: {', '.join(KINDS)}.")
    written = (split_pair(pair, "--set", "penalty=lsi") for pair in pairs)
    settings = {key.replace("-", "_"): parse_value(value) for key, value in written}
    config = KINDS[kind]().set_params(**settings)
    if preset is None:
        return config
    if preset != "paper":
        raise InputError(f"There is no preset {preset!r}. The only one is: paper.")
    if not hasattr(config, "paper"):
        raise InputError(f"No paper gives settings for {kind}. Add --model linear or bilstm.")
    return config.paper(**settings)


def parse_value(text: str) -> Any:
    """A number, true, false, null, JSON or a list with commas; anything else is a word."""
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
