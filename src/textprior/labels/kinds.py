"""The one place where a kind of label is chosen: from the settings, or from a model file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from textprior.inference.cells import plain, tidy
from textprior.labels.base import LabelKind
from textprior.labels.one_class import OneClass
from textprior.labels.several import MultiLabel
from textprior.labels.tree import TreeLabels
from textprior.labels.value import Value
from textprior.runtime.errors import InputError, Parameter

KINDS: list[type[LabelKind]] = [MultiLabel, TreeLabels, Value]
"""The kinds that a setting asks for. Where none does, a row has one class."""


def chosen_kind(settings: Mapping[str, Any]) -> type[LabelKind]:
    """Return the kind that an estimator's parameters ask for."""
    chosen = [kind for kind in KINDS if kind.is_chosen(settings)]
    if len(chosen) > 1:
        first, second = (Parameter(kind.parameter) for kind in chosen[:2])
        raise InputError("Give ", first, " or ", second, ", not both.")
    return chosen[0] if chosen else OneClass


def label_kind(settings: Mapping[str, Any], ignored: Sequence[Any] = ()) -> LabelKind:
    """Return the unfitted kind for an estimator's parameters, and refuse any it cannot use."""
    kind = chosen_kind(settings)
    unfitted = kind.from_settings(settings)
    for name in kind.refused_settings:
        if settings.get(name) is not None and settings[name] is not False:
            kind.refuse(name)
    metric = settings.get("metric")
    if metric is not None and metric not in kind.metrics:
        _refuse_metric(metric, kind)
    spellings = [tidy(plain(label)) for label in ignored]
    return replace(unfitted, metric=metric or "", ignored=spellings)


def labels_from_state(state: Mapping[str, Any]) -> LabelKind:
    """Restore a fitted kind."""
    kinds = {kind.kind: kind for kind in _every_kind()}
    fields = dict(state)
    return kinds[fields.pop("kind")](**fields)


def _every_kind() -> list[type[LabelKind]]:
    return [OneClass, *KINDS]


def _refuse_metric(metric: Any, kind: type[LabelKind]) -> None:
    choices = f"Choose one of: {', '.join(kind.metrics)}."
    for other in _every_kind():
        if metric in other.metrics:
            raise InputError(Parameter("metric", metric), f" is for {other.description}. {choices}")
    raise InputError(f"There is no metric {metric!r}. {choices}")
