"""Factors on the rows' weights: by class, and by age."""

import math
import re
from collections.abc import Mapping
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.dates import DAY
from textprior.labels.base import LabelKind
from textprior.runtime.errors import InputError, warn
from textprior.table.columns import read_weights
from textprior.table.frames import as_series

_DURATION = re.compile(r"\s*([0-9]+\.?[0-9]*(?:e[+-]?[0-9]+)?|\.[0-9]+)\s*([a-z]*)\s*")
_UNITS = {
    name: seconds
    for names, seconds in {
        "s sec second": 1,
        "min minute": 60,
        "h hour": 3600,
        "d day": DAY,
        "w week": 7 * DAY,
        "mo month": 365.25 * DAY / 12,
        "y year": 365.25 * DAY,
    }.items()
    for name in names.split()
}
_EPOCH_UNITS = (1, 1e3, 1e6, 1e9)  # in a second
_MOST_HALVINGS = 20  # so that no row, and no class of old rows, ends with no weight at all
_LEAST_SHARE_LEFT = 0.1


def class_weights(setting: Any, train: Dataset, label_set: LabelKind) -> np.ndarray:
    """One factor for each class, from "balanced" or a mapping of label to weight."""
    if isinstance(setting, Mapping):
        places = label_set.encode(as_series(list(setting), "class_weight"))
        if (places < 0).any():
            unknown = list(setting)[int(np.argmin(places))]
            raise InputError(
                f"class_weight names {unknown!r}, which is no label. Remove it; or, under "
                "cross_val_predict, which passes labels as codes, name every class."
            )
        factors = np.ones(len(label_set))
        factors[places] = read_weights(as_series(list(setting.values()), "weight"), "class_weight")
        return factors
    if setting != "balanced":
        raise InputError(f"The class weight is {setting!r}. Give 'balanced', or leave it out.")
    totals = np.bincount(train.y, train.w, len(label_set))
    return np.divide(totals[totals > 0].mean(), totals, out=np.ones(len(totals)), where=totals > 0)


def age_weights(half_life: Any, times: np.ndarray | None, dates: bool) -> np.ndarray:
    """One factor for each row, halved with each `half_life` before the last. Their mean is one."""
    length, in_seconds = _duration(half_life)
    if times is None:
        raise InputError("--half-life needs each row's time. Add --split-by-time COL (times=).")
    if dates and not in_seconds:
        raise InputError(f"The times are dates, so the half-life needs a unit, as in {length:g}d.")
    if in_seconds and not dates:
        length *= _units_in_a_second(times)
    factors = 0.5 ** np.minimum((times.max() - times) / length, _MOST_HALVINGS)
    if (left := factors.sum() ** 2 / np.sum(factors**2)) < _LEAST_SHARE_LEFT * len(times):
        warn(
            f"Under this half-life, the {len(times):,} rows count as much as {left:,.0f} rows of "
            "equal weight. A longer one may be more accurate."
        )
    return factors / factors.mean()


def written_duration(given: Any) -> Any:
    """A half-life as JSON can hold it."""
    return f"{_duration(given)[0]!r}s" if isinstance(given, timedelta | np.timedelta64) else given


def _duration(given: Any) -> tuple[float, bool]:
    """Its length, and whether that is in seconds or in the time column's own unit."""
    length, in_seconds = math.nan, True
    if isinstance(given, timedelta):
        length = given.total_seconds()
    elif isinstance(given, np.timedelta64):
        length = float(given / np.timedelta64(1, "s"))
    elif isinstance(given, Real):
        length, in_seconds = float(given), False
    elif found := _DURATION.fullmatch(str(given).lower()):
        unit = found[2].removesuffix("s") if len(found[2]) > 2 else found[2]
        length = float(found[1]) * (_UNITS.get(unit, math.nan) if unit else 1)
        in_seconds = bool(unit)
    if not 0 < length < math.inf:
        raise InputError(
            f"The half-life is {given!r}. Give a length above 0 and its unit, as in 90d. The units "
            "are s, min, h, d, w, mo and y."
        )
    return length, in_seconds


def _units_in_a_second(times: np.ndarray) -> float:
    """Only times since 1970 show by their size what they count."""
    for unit in _EPOCH_UNITS:
        if 1e8 <= np.median(times) / unit < 1e10:
            return unit
    raise InputError(
        "The times are plain numbers, of an unknown unit. Give the half-life as a bare number in "
        "that unit, as in --half-life 90."
    )
