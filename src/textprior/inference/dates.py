"""Dates as seconds since 1970, in UTC. A column has one format, which training settles."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from itertools import product
from typing import Any

import numpy as np

from textprior.inference.cells import plain, tidy
from textprior.inference.numbers import is_missing, number_in, read_cells
from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError, warn

ISO = "iso"
DAY = 86_400

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST, _LAST = -62_135_596_800, 253_402_300_799  # of the years 1 to 9999
_YEAR_FIRST = re.compile(r"([0-9]{4})[-/.]([0-9]{1,2})(?:[-/.]([0-9]{1,2}))?(?![0-9])")
# Formats that count: a unit's seconds, the count in 1970, and the usual medians of a column.
_COUNTS = {
    "epoch": (1, 0, 1e8, 1e10),
    "epoch-ms": (1e-3, 0, 1e11, 1e13),
    "epoch-us": (1e-6, 0, 1e14, 1e16),
    "epoch-ns": (1e-9, 0, 1e17, 1e19),
    "sheet": (DAY, 25_569, 25_569, 60_000),
}
_DAYS = [
    *(mark.join(order) for mark in "/-." for order in [("%d", "%m", "%Y"), ("%m", "%d", "%Y")]),
    *(f"%{a}{mark}%{b}{mark}%{c}" for mark in "/-." for a, b, c in ("dmy", "mdy", "ymd")),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%d-%b-%Y", "%d-%b-%y", "%d/%b/%y"),
    *("%a, %d %b %Y", "%Y-%m-%d", "%Y/%m/%d", "%Y年%m月%d日"),
]
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S %z"]
_WRITTEN = [*map("".join, product(_DAYS, _CLOCKS)), "%a %b %d %H:%M:%S %z %Y"]


def read_dates(cells: Sequence[Any], column: str, format: str, first_row: int = 1) -> np.ndarray:
    """Seconds, with NaN for what is missing."""

    def cause(_: Any) -> str:
        if format == ISO:
            return "which is no ISO date (2024-03-01 21:17). Correct the cell, or leave it empty."
        return f"which does not fit the column's format, {quoted(format)}. Correct one of them."

    return read_cells(cells, lambda cell: date_in(cell, format), column, cause, first_row)


def settle_format(cells: Sequence[Any], column: str) -> str:
    """ISO, or else the one format that fits every cell. Where two do, the user must choose."""
    written: dict[str, int] = {}
    for row, cell in enumerate(map(plain, cells)):
        if not isinstance(cell, date) and not is_missing(text := tidy(cell)):
            written.setdefault(text, row)
    if not written:
        return ISO
    others = [text for text in written if not _YEAR_FIRST.match(text) or not _fits(text, ISO)]
    if 2 * len(others) < len(written):
        return ISO  # reading names the few that are not
    first = others[0]

    def place(text: str) -> str:
        return f"Row {written[text] + 1:,} of column {quoted(column)} holds {quoted(text)}"

    formats = _number_formats(others) or [one for one in _WRITTEN if _fits(first, one)]
    if not formats and _fits(first, ISO):
        return ISO
    if not formats:
        raise InputError(
            f"{place(first)}, which is no date in a known format. Give its format in the codes of "
            f"Python's strptime, as in --date '{column}=%d/%m/%Y %H:%M', or use --number."
        )
    for text in others:
        if len(formats) == 1:
            break
        # A cell that fits none is named when the column is read.
        formats = [one for one in formats if _fits(text, one)] or formats
    for text in others if len(formats) > 1 else ():
        if len(days := {date_in(text, one): one for one in formats}) > 1:
            choices = (
                f"--date '{column}={one}' for {show_date(d or 0)}" for d, one in days.items()
            )
            raise InputError(f"{place(text)}, which is ambiguous. Give {' or '.join(choices)}.")
    format = formats[-1]
    shown = show_date(read_dates([first], column, format, written[first] + 1)[0])
    warn(f"Column {quoted(column)} is read as {quoted(format)}: {quoted(first)} is {shown}.")
    return format


def checked_format(format: Any, column: str) -> str | None:
    named = [ISO, *_COUNTS]
    if format is None or (isinstance(format, str) and (format in named or "%" in format)):
        return format
    raise InputError(
        f"The date format of {quoted(column)} is {quoted(format)}. Use the codes of Python's "
        f"strptime, as in '%d/%m/%Y %H:%M', or one of: {', '.join(named)}."
    )


def date_in(cell: Any, format: str = ISO) -> float | None:
    """NaN if the cell is missing, and None if it does not fit. An ISO date fits any column."""
    if type(cell) is not str and isinstance(cell := plain(cell), date):
        return _seconds(cell if isinstance(cell, datetime) else datetime(*cell.timetuple()[:3]))
    if is_missing(text := tidy(cell)):
        return math.nan
    if format in _COUNTS and (count := number_in(text)) is not None:
        unit, start = _COUNTS[format][:2]
        # A sheet's fraction of a day may fall just short of the hour that it means.
        return round(min(max((count - start) * unit, _FIRST), _LAST), 0 if unit > 1 else 6)
    if "%" in format:
        seconds = parse_date(text.removesuffix(".0"), format)
        if seconds is not None or not _YEAR_FIRST.match(text) or format.startswith("%Y-%d"):
            return seconds
    return parse_date(text)


def parse_date(text: str, format: str | None = None) -> float | None:
    """By strptime's codes, or else as ISO, whose `-` may be `/` or `.`."""
    try:
        if format is not None:
            return _seconds(datetime.strptime(text, format))
        if found := _YEAR_FIRST.match(text):
            rest = text[found.end() :].removesuffix(" UTC")
            text = f"{found[1]}-{found[2]:0>2}-{found[3] or 1:0>2}{rest}"
        elif text.isdigit() and len(text) != 8:  # Python would find a date in some epoch times
            return None
        return _seconds(datetime.fromisoformat(text))
    except (ValueError, OverflowError, re.error):
        return None


def show_date(seconds: float) -> str:
    if math.isnan(seconds):
        return ""
    moment = datetime(1970, 1, 1) + timedelta(seconds=min(max(float(seconds), _FIRST), _LAST))
    return moment.isoformat(" ").removesuffix(" 00:00:00")


def _seconds(moment: datetime) -> float:
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds()


def _fits(text: str, format: str) -> bool:
    return parse_date(text, None if format == ISO else format) is not None


def _number_formats(texts: list[str]) -> list[str]:
    """What a column of bare numbers means, by their size: the sizes of these never overlap."""
    numbers = [number for text in texts if (number := number_in(text)) is not None]
    if 2 * len(numbers) <= len(texts):
        return []
    middle = sorted(numbers)[len(numbers) // 2]
    sizes = {name: unit[2:] for name, unit in _COUNTS.items()}
    sizes |= {"%Y": (1e3, 2.2e3), "%Y%m": (1.8e5, 2.2e5), "%Y%m%d": (1e7, 2.2e7)}
    sizes |= {"%Y%m%d%H%M%S": (1e13, 2.2e13)}
    return [name for name, (low, high) in sizes.items() if low <= middle < high]
