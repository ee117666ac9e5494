"""The parameters of a classifier: their defaults, their checks, and taking over another's."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from datetime import timedelta
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from textprior.inference.rows import fold
from textprior.inference.schema import Schema
from textprior.labels.kinds import KINDS, chosen_kind, label_kind
from textprior.runtime.errors import InputError, Parameter
from textprior.training.base import Config

Columns = str | Sequence[str]

_ROLES = ("text", "meta", "multi", "number", "date")
_OF_THE_CALLER = ("verbose",)


@dataclass(eq=False, repr=False)
class Settings:
    """`TextClassifier` documents these."""

    text: Columns = "text"
    meta: Columns | None = None
    _: KW_ONLY
    multi: Mapping[str, str] | None = None
    model: Config | None = None
    vectors: str | os.PathLike[str] | None = None
    metric: str | None = None
    order: Sequence[Any] | None = None
    class_weight: str | Mapping[Any, float] | None = None
    target_precision: float | None = None
    time_budget: float | None = None
    random_state: int | None = 0
    verbose: bool = False
    number: Columns | Mapping[str, str | None] | None = None
    date: Columns | Mapping[str, str | None] | None = None
    multilabel: bool | str = False
    per_class: bool = False
    half_life: str | float | timedelta | None = None


def schema_of(settings: Settings) -> Schema:
    return Schema.of(settings.text, settings.meta, settings.multi, settings.number, settings.date)


def check_settings(settings: Settings) -> None:
    """Refuse what is wrong whatever the rows are."""
    if settings.model is not None and not isinstance(settings.model, Config):
        raise InputError(
            f"model is {settings.model!r}. Pass one of: Auto(), Linear(), BiLSTM(), Transformer()."
        )
    if settings.vectors is not None and not Path(settings.vectors).is_file():
        raise InputError(f"There is no file of word vectors at {settings.vectors}. Check the path.")
    check_goal(settings.target_precision, settings.per_class)
    seconds, seed = settings.time_budget, settings.random_state
    if seconds is not None and not (isinstance(seconds, Real) and seconds > 0):
        raise InputError(f"The time budget is {seconds!r}. Give a number of seconds above 0.")
    if seed is not None and not (isinstance(seed, Integral) and 0 <= int(seed) < 2**31):
        raise InputError(f"The seed is {seed!r}. Give a whole number from 0 to {2**31 - 1}.")
    label_kind(vars(settings))


def check_goal(target_precision: Any, per_class: bool) -> None:
    """Refuse a target precision that is no share, and `per_class` without one."""
    if target_precision is None and per_class:
        example = Parameter("target_precision", 0.9)
        raise InputError(Parameter("per_class"), " needs a target. Add one, as in ", example, ".")
    is_share = isinstance(target_precision, Real) and 0 < target_precision < 1
    if target_precision is not None and not is_share:
        raise InputError(
            f"The target precision is {target_precision!r}. Give a share such as 0.95."
        )


def chosen(settings: Settings) -> dict[str, Any]:
    """The parameters that are not at their defaults."""
    found = {}
    for item in fields(Settings):
        value = getattr(settings, item.name)
        if type(value) is not type(item.default) or value != item.default:
            found[item.name] = value
    return found


def taken_over(earlier: Mapping[str, Any], schema: Schema, given: Mapping[str, Any]) -> dict:
    """An earlier model's parameters and its `schema`'s formats, under those that are `given`."""
    found = {name: value for name, value in earlier.items() if name not in _OF_THE_CALLER}
    # A column that is given a role loses the one that it had. Metadata keeps its separator.
    roles = {role: {fold(name) for name in _names(given.get(role))} for role in _ROLES}
    for role in _ROLES:
        others = set(_ROLES) - ({"meta", "multi"} if role in ("meta", "multi") else {role})
        moved, own = set().union(*map(roles.__getitem__, others)), getattr(schema, role)
        kept = [name for name in own if fold(name) not in moved]
        if len(kept) < len(own):
            found[role] = {name: own[name] for name in kept} if isinstance(own, dict) else kept
    if "meta" in given and found["multi"]:
        found["multi"] = {n: s for n, s in found["multi"].items() if fold(n) in roles["meta"]}
    earlier_kind = chosen_kind(found)
    if any(kind.parameter in given for kind in KINDS):
        found |= {kind.parameter: getattr(Settings, kind.parameter) for kind in KINDS}
    kind = chosen_kind({**found, **given})
    if kind is not earlier_kind:
        for name in ("metric", "order", "class_weight", *kind.refused_settings):
            found[name] = getattr(Settings, name)
    found |= given
    for role in ("number", "date"):
        formats = {fold(name): format for name, format in getattr(schema, role).items()}
        stated = found[role] if isinstance(found[role], Mapping) else {}
        names = _names(found[role])
        found[role] = {n: stated.get(n) or formats.get(fold(n)) for n in names} or None
    return found


def _names(columns: Any) -> list[str]:
    return (
        [] if columns is None else [columns] if isinstance(columns, str) else [*map(str, columns)]
    )
