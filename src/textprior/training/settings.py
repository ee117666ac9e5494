"""The parameters of a classifier: their defaults, their checks, and taking over another's."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from datetime import timedelta
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from textprior.inference.rows import fold
from textprior.inference.schema import SavedFormat, Schema
from textprior.labels.kinds import KINDS, chosen_kind, label_kind
from textprior.runtime.errors import InputError, Parameter
from textprior.training.base import Config

Columns = str | Sequence[str]

_ROLES = ("text", "meta", "multi", "number", "date", "embedding")
_OF_THE_CALLER = ("verbose", "memory")
_SIZE = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+) *(?:([kmgt])(i?)b?|b?)")


@dataclass(eq=False, repr=False)
class SharedSettings:
    """The parameters of both estimators. `TextClassifier` documents them."""

    text: Columns = "text"
    meta: Columns | None = None
    _: KW_ONLY
    multi: Mapping[str, str] | None = None
    number: Columns | Mapping[str, str | None] | None = None
    date: Columns | Mapping[str, str | None] | None = None
    embedding: Columns | None = None
    model: Config | None = None
    vectors: str | os.PathLike[str] | None = None
    metric: str | None = None
    half_life: str | float | timedelta | None = None
    memory: str | int | None = None
    time_budget: float | None = None
    random_state: int | None = 0
    verbose: bool = False

    def copy(self, **changes: Any) -> "Settings":
        """Return plain settings with these changes, even of an estimator."""
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        values.update(changes)
        return Settings(**values)


@dataclass(eq=False, repr=False, kw_only=True)
class ClassSettings(SharedSettings):
    multilabel: bool | str = False
    levels: bool | str | Sequence[int] | None = None
    order: Sequence[Any] | None = None
    class_weight: str | Mapping[Any, float] | None = None
    target_precision: float | None = None
    per_class: bool = False
    other: Any = None


@dataclass(eq=False, repr=False, kw_only=True)
class ValueSettings(SharedSettings):
    value: bool | str = True


@dataclass(eq=False, repr=False, kw_only=True)
class Settings(ClassSettings):
    """The parameters of a model of any kind."""

    value: bool | str = False


def schema_of(settings: Settings) -> Schema:
    return Schema.of(**{role: getattr(settings, role) for role in _ROLES})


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
    memory_bytes(settings.memory)
    label_kind(vars(settings))


def memory_bytes(size: str | int | None) -> int | None:
    """Return `4GB`, `500M` or `1.5GiB` in bytes."""
    if size is None:
        return None
    found = _SIZE.fullmatch(str(size).strip().lower())
    if not found or (not found[2] and len(found[1]) < 7):  # a small bare number lacks its unit
        raise InputError(Parameter("memory", size), " is no size. Give its unit, as in 4GB.")
    power = "kmgt".index(found[2]) + 1 if found[2] else 0
    return int(float(found[1]) * (1024 if found[3] else 1000) ** power)


def check_goal(target_precision: Any, per_class: bool) -> None:
    """Refuse a target precision that is no share, and `per_class` without one."""
    if target_precision is None and per_class:
        example = Parameter("target_precision", 0.9)
        raise InputError(Parameter("per_class"), " needs a target. Add one, as in ", example, ".")
    is_share = isinstance(target_precision, Real) and 0 < float(target_precision) < 1
    if target_precision is not None and not is_share:
        raise InputError(
            f"The target precision is {target_precision!r}. Give a share such as 0.95."
        )


def chosen(settings: Settings) -> dict[str, Any]:
    """Return the parameters that are not at their defaults."""
    found = {}
    for item in fields(Settings):
        value = getattr(settings, item.name)
        if type(value) is not type(item.default) or value != item.default:
            found[item.name] = value
    return found


def taken_over(earlier: Settings, schema: Schema, given: Mapping[str, Any]) -> Settings:
    """Return an earlier model's settings for retraining. Those in `given` take precedence."""
    found = {name: value for name, value in vars(earlier).items() if name not in _OF_THE_CALLER}
    found.update(_columns_that_keep_their_role(found, schema, given))

    earlier_kind = chosen_kind(found)
    if any(kind.parameter in given for kind in KINDS):
        for kind in KINDS:
            found[kind.parameter] = getattr(Settings, kind.parameter)
    kind = chosen_kind({**found, **given})
    if kind is not earlier_kind:
        for name in found.keys() & {
            "metric",
            "order",
            "class_weight",
            "other",
            *kind.refused_settings,
        }:
            found[name] = getattr(Settings, name)
    found.update(given)

    for role in ("number", "date"):
        saved = {fold(name): SavedFormat(format) for name, format in getattr(schema, role).items()}
        stated = given[role] if isinstance(given.get(role), Mapping) else {}
        formats = {name: stated.get(name) or saved.get(fold(name)) for name in _names(found[role])}
        found[role] = formats or None
    return Settings(**found)


def _columns_that_keep_their_role(
    earlier: Mapping[str, Any], schema: Schema, given: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the earlier roles that lose a column, because `given` has it in another role."""
    named = {role: set(map(fold, _names(given.get(role)))) for role in _ROLES}
    found: dict[str, Any] = {}
    for role in _ROLES:
        same = {"meta", "multi"} if role in ("meta", "multi") else {role}
        moved = {name for other in _ROLES if other not in same for name in named[other]}
        own = getattr(schema, role)
        kept = [name for name in own if fold(name) not in moved]
        if len(kept) < len(own):
            has_formats = role in ("multi", "number", "date")
            found[role] = {name: own[name] for name in kept} if has_formats else kept
    separators = found.get("multi", earlier["multi"])
    if "meta" in given and separators:  # metadata that stays keeps its separator
        found["multi"] = {name: s for name, s in separators.items() if fold(name) in named["meta"]}
    return found


def _names(columns: Any) -> list[str]:
    return (
        [] if columns is None else [columns] if isinstance(columns, str) else [*map(str, columns)]
    )
