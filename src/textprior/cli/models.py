"""The options that choose a model and its settings."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from textprior.cli.options import split_list, split_pair
from textprior.runtime.errors import InputError

if TYPE_CHECKING:
    from textprior.training.base import Config

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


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
