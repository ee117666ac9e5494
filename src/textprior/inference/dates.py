"""Dates as seconds since 1970, in UTC. A column has one format, which training settles.

A written date is taken apart into a day and a clock. The format says how the day is spelt. The
clock and its zone explain themselves, so they are read alike under every format.
"""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from typing import Any

import numpy as np

from textprior.inference.cells import CellError, plain, read_cells, tidy
from textprior.inference.numbers import is_missing, number_in
from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError, Parameter, Part, RowNumber, warn

ISO = "iso"
DAY = 86_400

# Month names beyond English, in lower case. None stands for all that Babel knows.
Months = Mapping[str, int] | None

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LOCAL_EPOCH = datetime(1970, 1, 1)
_FIRST, _LAST = -62_135_596_800, 253_402_300_799  # of the years 1 to 9999
_LONGEST = 200  # characters

# Formats that count: the seconds in a unit, and the count at the start of 1970.
_COUNTS = {
    "epoch": (1, 0),
    "epoch-ms": (1e-3, 0),
    "epoch-us": (1e-6, 0),
    "epoch-ns": (1e-9, 0),
    "sheet": (DAY, 25_569),
}
# Where the median of a column of bare numbers lies under each format. These never overlap.
_MEDIANS = {
    "%Y": (1e3, 2.2e3),
    "sheet": (25_569, 60_000),
    "%Y%m": (1.8e5, 2.2e5),
    "%Y%m%d": (1e7, 2.2e7),
    "epoch": (1e8, 1e10),
    "epoch-ms": (1e11, 1e13),
    "%Y%m%d%H%M%S": (1e13, 2.2e13),
    "epoch-us": (1e14, 1e16),
    "epoch-ns": (1e17, 1e19),
}
# The codes that a day's parts may have, by their look: n is a number of one or two digits,
# Y one of four, and b a month's name.
_ORDERS = {
    "nnY": ("dmY", "mdY"),
    "nnn": ("dmy", "mdy", "ymd"),
    "nbY": ("dbY",),
    "nbn": ("dby",),
    "bnY": ("bdY",),
    "bnn": ("bdy",),
    "Ybn": ("Ybd",),
    "nY": ("mY",),
    "bY": ("bY",),
}

_STRICT_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}[0-9:.Z+-]*)?")
_YEAR_FIRST = re.compile(
    r"([0-9]{4})[-/.年년] ?([0-9]{1,2})(?:[-/.月월] ?([0-9]{1,2}))?(?![0-9])[.月日월일]?"
)
_HALVES = "上午|下午|午前|午後|오전|오후"
_CLOCK = re.compile(
    rf"""(?:(?<=\d)T|(?<=\d\d\d\d):|(?P<before>{_HALVES})\ ?|(?<![\d:+]))
    (?P<hour>\d\d?):(?P<minute>\d\d?)(?::(?P<second>\d\d?)(?:[.,](?P<fraction>\d+))?)?(?![\d:])
    (?:\ ?(?P<half>[aApP](?=\.?\ ?[mM]\b)|{_HALVES})(?:\.?\ ?[mM]\.?)?)?
    (?:\ ?(?P<bracket>\()?
        (?P<zone>(?:GMT|UTC)?\ ?[+-]\d\d?(?::?\d\d)?(?!\d)|[A-Z][a-z]+/[\w/-]+|[A-Z]+\b|z\b)
        (?(bracket)\)|(?:\ ?\[[^]]*\]|\ \([^)]*\)|\ [A-Z]+\b)?))?""",
    re.VERBOSE,
)
# 9.05, 9h05 and 9時05分, after a day.
_OTHER_CLOCK = re.compile(
    r"(?<=[\d日][ T])(\d\d?)[.h時时](\d\d)分?(?:\.?(\d\d)(?:\.\d+|秒)?)?(?= [AP]M$|$)"
)
_CLOCK_CODES = re.compile(r"T?%[HI]:%M(?::%S)?(?:[.,]%f)?(?: ?%p)?(?: ?%[zZ])?|^%[aA]\.?,? ")
_AFTERNOON = ("p", "P", "下午", "午後", "오후")
_OFFSET = re.compile(r"([+-])(\d\d?):?(\d\d)?$")
# Hours from UTC. The American names mean what they do in mail (RFC 5322).
_ZONES = {
    -10: "HST",
    -9: "AKST",
    -8: "PST AKDT",
    -7: "MST PDT",
    -6: "CST MDT",
    -5: "EST CDT",
    -4: "EDT",
    -3: "BRT",
    0: "Z z UT UTC GMT WET",
    1: "CET MEZ WEST BST",
    2: "EET CEST MESZ SAST",
    3: "EEST MSK",
    8: "HKT SGT AWST",
    9: "JST KST",
    10: "AEST",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}

_NAME = r"[^\W\d_]{3,}|\w\w?[月월](?![^/])"  # what may be a month's, as in 5/3月/24
_WORD = re.compile(rf"({_NAME})\.?")
_PART = re.compile(rf"{_NAME}|\d+")
_FIRST_WORD = re.compile(r"[^\W\d_][^\W\d]+(?:-feira)?\.?,? ")
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th|er)\b")
_ENGLISH = "january february march april may june july august september october november december"
_ENGLISH_NAMES = _ENGLISH.split()
_ENGLISH_MONTHS = {
    name[:length]: month for month, name in enumerate(_ENGLISH_NAMES, 1) for length in (3, 4, 9)
}
# Croatian is left out, since its names are those of other months in Czech and Polish.
_LANGUAGES = (
    "ar bg ca cs da de el es et fi fr he hu id it ja ko lt lv nb nl pl pt ro ru sk sl sv tr uk zh"
)


def read_dates(
    cells: Sequence[Any],
    column: str,
    format: str,
    first_row: int = 1,
    *,
    zoned: bool | None = None,
    months: Months = None,
) -> np.ndarray:
    """Return seconds, with NaN for what is missing.

    zoned: whether a time must have a zone, or must have none. None allows both.
    """

    def read(cell: Any) -> float | None:
        moment = _moment(cell, format, months)
        if not isinstance(moment, date):
            return moment
        if zoned is not None and isinstance(moment, datetime) and _has_zone(moment) != zoned:
            return None
        return _seconds(moment)

    def cause(cell: Any) -> str:
        if _moment(cell, format, months) is None:
            return _misfit(tidy(plain(cell)), format)
        if zoned:
            return (
                "which has no time zone, but the column's times had one in training. "
                "Add its offset, as in +01:00, or Z for UTC."
            )
        return (
            "which has a time zone, but the column's times had none in training. "
            "Give the local time, without the zone."
        )

    return read_cells(cells, read, column, cause, first_row)


def settle_format(cells: Sequence[Any], column: str, parameter: str = "date") -> str:
    """Return ISO, or else the one format that fits every cell. Where two do, the user must choose.

    parameter: the one through which the user can give a format.
    """
    rows = _written_rows(cells)
    others = [text for text in rows if not _is_iso(text)]
    if not others or 2 * len(others) < len(rows):
        return ISO  # reading names the few that are not
    first = others[0]
    formats = _number_formats(others) or _formats_of(first)
    if not formats and _parse(first, ISO):
        return ISO
    if not formats:
        problem: Part = _unknown_zone(first) or [
            "which is no date in a known format. Give its format in the codes of Python's "
            "strptime, as in ",
            _option(parameter, column, "%d/%m/%Y %H:%M"),
            ".",
        ]
        raise CellError.at(rows[first], column, f"holds {quoted(first)}, ", problem)
    for text in others:
        if len(formats) == 1:
            break
        # A cell that fits none is named when the column is read.
        formats = [one for one in formats if _parse(text, one)] or formats
    for text in others if len(formats) > 1 else ():
        meanings = {_parse(text, one): one for one in formats}
        if len(meanings) > 1:
            problem = f"holds {quoted(text)}, which is ambiguous. Give "
            raise CellError.at(rows[text], column, problem, _choices(meanings, parameter, column))
    format = formats[-1]
    shown = show_date(read_dates([first], column, format, rows[first])[0])
    warn(f"Column {quoted(column)} is read as {quoted(format)}: {quoted(first)} is {shown}.")
    return format


def date_conventions(cells: Sequence[Any], column: str, format: str) -> dict[str, Any]:
    """Return what `read_dates` must know, beside the format, to read new cells as these."""
    conventions: dict[str, Any] = {}
    zones = zone_rows(cells, format)
    if len(zones) > 1:
        raise InputError(mixed_zones(zones, column), " Give every time its offset, or none.")
    if zones or format == "sheet":
        conventions["zoned"] = True in zones
    # Saved with the model, so that prediction needs no Babel. English names alone prove
    # nothing: "feb" and "mar" are Spanish too.
    if "%b" in format.lower():
        conventions["months"] = _month_names()
    return conventions


def zone_rows(cells: Sequence[Any], format: str) -> dict[bool, int]:
    """Return the first row whose time has a zone, under True, and the first whose time has none."""
    rows: dict[bool, int] = {}
    for row, cell in enumerate(cells, 1):
        moment = _moment(cell, format)
        # Frames and sheets hold a day with no time as its midnight.
        if isinstance(moment, datetime) and (_has_zone(moment) or moment.time() != time()):
            rows.setdefault(_has_zone(moment), row)
    return rows


def mixed_zones(rows: Mapping[bool, int], column: str) -> Part:
    """Say that the column has both kinds of `zone_rows`."""
    return [
        f"Column {quoted(column)} mixes times that have a time zone, as in row ",
        RowNumber(rows[True]),
        ", with times that have none, as in row ",
        RowNumber(rows[False]),
        ".",
    ]


def format_fits(cells: Sequence[Any], format: str) -> bool:
    """Return whether every cell can be read under the format."""
    texts = list(_written_rows(cells))
    if format in _COUNTS and _number_formats(texts) not in ([], [format]):
        return False
    return all(_moment(text, format) is not None for text in texts)


def looks_like_dates(texts: Collection[str]) -> bool:
    """Return whether these are all dates, where nobody said so. Numbers and versions are not."""

    def is_date(text: str) -> bool:
        if number_in(text) is not None or re.fullmatch(r"\d\d?[.-]\d\d?[.-]\d\d", text):
            return False
        return _is_iso(text) or bool(_formats_of(text))

    return bool(texts) and all(map(is_date, texts))


def checked_format(format: Any, column: str) -> str | None:
    named = [ISO, *_COUNTS]
    if format is None or (isinstance(format, str) and (format in named or "%" in format)):
        return format
    raise InputError(
        f"The date format of {quoted(column)} is {quoted(format)}. Use the codes of Python's "
        f"strptime, as in '%d/%m/%Y %H:%M', or one of: {', '.join(named)}."
    )


def check_codes(format: str, column: str) -> None:
    """Refuse `%d/%M/%Y`, under which every date would lie in January."""
    if "%M" in format and "%H" not in format and "%I" not in format:
        raise InputError(
            f"The date format of {quoted(column)}, {quoted(format)}, has minutes (%M) but no "
            "hours. For the month, write %m."
        )


def show_date(seconds: float) -> str:
    if math.isnan(seconds):
        return ""
    moment = _LOCAL_EPOCH + timedelta(seconds=min(max(float(seconds), _FIRST), _LAST))
    return moment.isoformat(" ").removesuffix(" 00:00:00")


def _option(parameter: str, column: str, format: str) -> Parameter:
    return Parameter(parameter, {column: format} if parameter == "date" else f"{column}={format}")


def _choices(meanings: Mapping[date | None, str], parameter: str, column: str) -> Part:
    """Offer each format, with the date that it gives."""
    parts: list[Part] = []
    for moment, format in meanings.items():
        if moment is not None:
            shown = show_date(_seconds(moment))
            parts += [" or ", _option(parameter, column, format), f" for {shown}"]
    return [parts[1:], "."]


def _misfit(text: str, format: str) -> str:
    if cause := _unknown_zone(text):
        return cause
    if format == ISO:
        return "which is no ISO date (2024-03-01 21:17). Correct the cell, or leave it empty."
    return f"which does not fit the column's format, {quoted(format)}. Correct one of them."


def _unknown_zone(text: str) -> str | None:
    clock = _CLOCK.search(text[:_LONGEST])
    if not clock or not clock["zone"] or _zone(clock["zone"]):
        return None
    return (
        f"whose time zone, {quoted(clock['zone'])}, is unknown or has several meanings. "
        "Write it as an offset, such as +05:30."
    )


# Guessing a format


def _written_rows(cells: Sequence[Any]) -> dict[str, int]:
    """Return the first row of each distinct cell that is neither missing nor a real date."""
    rows: dict[str, int] = {}
    for row, cell in enumerate(map(plain, cells), 1):
        if not isinstance(cell, date):
            rows.setdefault(tidy(cell), row)
    return {text: row for text, row in rows.items() if not _is_missing(text)}


def _is_iso(text: str) -> bool:
    return bool(_YEAR_FIRST.match(text) and _parse(text, ISO))


def _number_formats(texts: list[str]) -> list[str]:
    """Return what a column of bare numbers means, going by their size."""
    numbers = sorted(count for count in map(_count, texts) if count is not None)
    if 2 * len(numbers) <= len(texts):
        return []
    median = numbers[len(numbers) // 2]
    return [name for name, (low, high) in _MEDIANS.items() if low <= median < high]


def _formats_of(text: str) -> list[str]:
    """Return the formats that fit: the text itself, with a code in place of each part."""
    if len(text) > _LONGEST or not re.search(r"\d{4}|\d\D+\d\d", text):
        return []
    day, clock = _day_and_clock(text)
    weekday, day = _weekday_and_day(day, None)
    parts = [part for part in _PART.finditer(day) if part[0].isdigit() or _month(part[0], None)]
    look = "".join(_look(part[0]) for part in parts)
    formats = []
    for order in _ORDERS.get(look, ()):
        codes = day
        for part, code in reversed(list(zip(parts, order, strict=True))):
            codes = f"{codes[: part.start()]}%{code}{codes[part.end() :]}"
        formats.append(_FIRST_WORD.sub("%a, ", weekday) + codes + _clock_codes(clock))
    return [format for format in formats if _parse(text, format)]


def _look(part: str) -> str:
    if not part.isdigit():
        return "b"
    return "Y" if len(part) == 4 else "n"


def _clock_codes(clock: re.Match | None) -> str:
    if clock is None:
        return ""
    seconds = ":%S" if clock["second"] else ""
    codes = f" %I:%M{seconds} %p" if clock["half"] else f" %H:%M{seconds}"
    return f"{codes} %z" if clock["zone"] else codes


# Reading one cell


def _moment(cell: Any, format: str, months: Months = None) -> date | float | None:
    """Return a date or a datetime, a count's seconds, NaN if missing, or None for a misfit.

    An ISO date fits any column.
    """
    if type(cell) is not str:
        cell = plain(cell)
        if isinstance(cell, date):
            return cell
    text = tidy(cell)
    if _is_missing(text):
        return math.nan
    count = _count(text) if format in _COUNTS else None
    if count is not None:
        unit, start = _COUNTS[format]
        # A sheet's fraction of a day may fall just short of the hour that it means.
        return round(min(max((count - start) * unit, _FIRST), _LAST), 0 if unit > 1 else 6)
    return _parse(text, format, months)


def _is_missing(text: str) -> bool:
    return is_missing(text) or text.startswith("0000-00-00")  # MySQL's


def _count(text: str) -> float | None:
    """Return a number of days or seconds, which may have a decimal comma."""
    count = number_in(text)
    return number_in(text, ",") if count is None and "." not in text else count


def _parse(text: str, format: str, months: Months = None) -> date | None:
    if len(text) > _LONGEST:
        return None
    if "%" in format:
        text = text.removesuffix(".0")
        moment = _by_parts(text, format, months) or _by_strptime(text, format)
        if moment or not _YEAR_FIRST.match(text) or format.startswith("%Y-%d"):
            return moment
    if _STRICT_ISO.fullmatch(text):  # most dates, quickly
        return _by_isoformat(text) or _by_parts(text, ISO, months)
    if moment := _by_parts(text, ISO, months):
        return moment
    if found := _YEAR_FIRST.match(text):
        rest = text[found.end() :].replace(" UTC", "Z")
        text = f"{found[1]}-{found[2]:0>2}-{found[3] or 1:0>2}{rest}"
    elif text.isdigit() and len(text) != 8:  # Python would find a date in some epoch times
        return None
    return _by_isoformat(text)


def _by_isoformat(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        return None


def _by_parts(text: str, format: str, months: Months) -> date | None:
    written, clock = _day_and_clock(text)
    try:
        day = _iso_day(written) if format == ISO else _day(written, format, months)
        return datetime.combine(day, _time(clock)) if day and clock else day
    except (ValueError, re.error):
        return None


def _by_strptime(text: str, format: str) -> datetime | None:
    """Read a format that has a clock of its own kind, such as `%Y%m%d%H%M`."""
    # strptime ignores PM beside %H, and takes 12 for midnight under %I alone.
    spellings = [format.replace("%I", "%H")]
    if "%p" in format:
        spellings = [format.replace("%H", "%I"), format]
    for spelling in spellings:
        with suppress(ValueError, OverflowError, re.error):
            return datetime.strptime(text, spelling)
    return None


def _day_and_clock(text: str) -> tuple[str, re.Match | None]:
    text = " ".join(text.replace("−", "-").split())
    text = _OTHER_CLOCK.sub(lambda found: ":".join(filter(None, found.groups())), text)
    clock = _CLOCK.search(text)
    if clock:
        text = text[: clock.start()] + text[clock.end() :]
    return _trimmed(_ORDINAL.sub("", text)), clock


def _trimmed(day: str) -> str:
    return " ".join(day.split()).strip(" ,")


def _iso_day(text: str) -> date | None:
    found = _YEAR_FIRST.fullmatch(text.removesuffix(" UTC"))
    return date(int(found[1]), int(found[2]), int(found[3] or 1)) if found else None


def _day(text: str, format: str, months: Months) -> date | None:
    codes = _day_codes(format)
    if codes is None:
        return None

    def in_english(word: re.Match) -> str:
        month = _month(word[1], months)
        return _ENGLISH_NAMES[month - 1][:3] if month else word[0]

    text = _weekday_and_day(text, months)[1]
    if "%b" in codes:
        text = _WORD.sub(in_english, text)
    return _day_by_strptime(text, codes)


@lru_cache(maxsize=64)
def _day_codes(format: str) -> str | None:
    """Return the format without its weekday and clock, or None if its clock is unusual."""
    codes = _trimmed(_CLOCK_CODES.sub("", format)).replace("%B", "%b").replace("%b.", "%b")
    return None if re.search("%[HIMSXcpzZ]", codes) else codes


@lru_cache(maxsize=4096)
def _day_by_strptime(text: str, codes: str) -> date:
    return datetime.strptime(text, codes).date()


def _weekday_and_day(text: str, months: Months) -> tuple[str, str]:
    """Split off a first word, in any language, if a whole day follows it."""
    if word := _FIRST_WORD.match(text):
        rest = text[word.end() :]
        if sum(part.isdigit() or bool(_month(part, months)) for part in _PART.findall(rest)) > 2:
            return word[0], rest
    return "", text


def _time(clock: re.Match) -> time:
    """Raise ValueError for a time or a zone that does not exist."""
    hour = int(clock["hour"])
    half = clock["half"] or clock["before"]
    if half in _AFTERNOON:
        hour = hour + 12 if hour < 12 else hour
    elif half and hour > 12:
        raise ValueError("The morning ends at 12.")
    elif half:
        hour %= 12
    zone = _zone(clock["zone"]) if clock["zone"] else None
    if clock["zone"] and zone is None:
        raise ValueError("The zone is unknown.")
    microsecond = int((clock["fraction"] or "").ljust(6, "0")[:6])
    return time(hour, int(clock["minute"]), int(clock["second"] or 0), microsecond, zone)


def _zone(name: str) -> tzinfo | None:
    with suppress(ValueError, LookupError, OSError):
        if "/" in name:
            from zoneinfo import ZoneInfo

            return ZoneInfo(name)
        if found := _OFFSET.search(name):
            offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
            return timezone(-offset if found[1] == "-" else offset)
    hours = next((hours for hours, names in _ZONES.items() if name in names.split()), None)
    return None if hours is None else timezone(timedelta(hours=hours))


def _month(word: str, months: Months) -> int | None:
    name = word.lower()
    return _ENGLISH_MONTHS.get(name) or (_month_names() if months is None else months).get(name)


@cache
def _month_names() -> dict[str, int]:
    """Return each name or abbreviation that means the same month in all of `_LANGUAGES`."""
    from babel import Locale

    meanings: dict[str, set[int]] = {"mrz": {3}}  # German, as Windows shortens it
    for language in _LANGUAGES.split():
        for context in Locale(language).months.values():
            for month, name in [*context["wide"].items(), *context["abbreviated"].items()]:
                for word in _WORD.findall(name.lower()):
                    meanings.setdefault(word, set()).add(month)
                    meanings.setdefault(word[:3], set()).add(month)
    return {name: months.pop() for name, months in meanings.items() if len(months) == 1}


def _has_zone(moment: datetime) -> bool:
    return moment.tzinfo is not None


def _seconds(moment: date) -> float:
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    return (moment - (_EPOCH if moment.tzinfo else _LOCAL_EPOCH)).total_seconds()
