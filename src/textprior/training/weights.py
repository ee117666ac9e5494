"""Factors on the rows' weights: by class, and by age."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from numbers import Real
from typing import Any, Self

import numpy as np

from textprior.inference.dates import DAY
from textprior.labels.base import LabelKind
from textprior.runtime.errors import InputError, Parameter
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


@dataclass(frozen=True)
class Decay:
    """A row's weight halves with each `half_life` before the `latest` plausible time.

    implausible_from: a later time is taken for a slip. scale: brings the mean factor to one.
    """

    half_life: float
    latest: float
    implausible_from: float
    scale: float = 1.0

    @classmethod
    def of(cls, half_life: Any, times: np.ndarray, are_dates: bool) -> Self:
        """Return the decay of rows with these times, under a half-life as users write it."""
        length, in_seconds = _duration(half_life)
        if are_dates and not in_seconds:
            raise InputError(
                f"The times are dates, so the half-life needs a unit, as in {length:g}d."
            )
        if in_seconds and not are_dates:
            length *= _units_in_a_second(times)
        decay = cls(length, *_latest_plausible(np.sort(times), length))
        return replace(decay, scale=1 / decay.factors(times).mean())

    def factors(self, times: Any) -> np.ndarray:
        halvings = np.clip((self.latest - times) / self.half_life, 0, _MOST_HALVINGS)
        return self.scale * 0.5**halvings

    def is_implausible(self, times: np.ndarray) -> np.ndarray:
        return times > self.implausible_from


def class_factors(setting: Any, totals: np.ndarray, labels: LabelKind) -> np.ndarray | None:
    """Return a factor for each class, from "balanced" or a mapping of label to weight.

    `totals` are the classes' weights without them.
    """
    if setting is None:
        return None
    if isinstance(setting, Mapping):
        places = labels.encode(as_series(list(setting), "class_weight"))
        if (places < 0).any():
            unknown = list(setting)[int(np.argmin(places))]
            raise InputError(
                f"class_weight names {unknown!r}, which is no label. Remove it; or, under "
                "cross_val_predict, which passes labels as codes, name every class."
            )
        factors = np.ones(len(labels))
        factors[places] = read_weights(as_series(list(setting.values()), "weight"), "class_weight")
        if not (factors * totals).any():
            raise InputError("Every weight in class_weight is zero. Give some classes more.")
        return factors
    if setting != "balanced":
        raise InputError(f"The class weight is {setting!r}. Give 'balanced', or leave it out.")
    return np.divide(totals[totals > 0].mean(), totals, out=np.ones(len(totals)), where=totals > 0)


def written_duration(given: Any) -> Any:
    """A half-life as JSON can hold it."""
    return f"{_duration(given)[0]!r}s" if isinstance(given, timedelta | np.timedelta64) else given


def _latest_plausible(times: np.ndarray, half_life: float) -> tuple[float, float]:
    """Return the latest of sorted times that is no slip, and the time from which one is.

    A few rows are slips if a gap of some half-lives parts them from the rest. Up to a tenth of the
    rows are, if the gap dwarfs the table's whole span, as with a placeholder such as 9999-12-31.
    """
    rows = len(times)
    spans = times - times[rows // 100]
    rows_after = np.arange(rows)[::-1]
    allowed_gaps = np.maximum(2 * half_life, spans / 10)
    many_after = rows_after > max(2, rows // 100)
    allowed_gaps[many_after] = np.maximum(allowed_gaps, 10 * spans)[many_after]
    is_end = (np.diff(times, append=np.inf) > allowed_gaps) & (rows_after <= rows // 10)
    end = int(np.argmax(is_end))
    return float(times[end]), float(times[end] + allowed_gaps[end])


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
        "that unit, as in ",
        [Parameter("half_life", 90), "."],
    )
