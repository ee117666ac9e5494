"""Numbers as people write them. A column has one decimal mark, which training settles."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import time, timedelta
from typing import Any, NamedTuple

import numpy as np

from textprior.inference.cells import as_text, plain, read_cells, tidy
from textprior.runtime.display import listed, quoted
from textprior.runtime.errors import InputError, RowNumber, warn

_MARKS = {".": "a decimal point", ",": "a decimal comma"}
_LONGEST = 400  # characters; the largest float has 309 digits
_MISSING = re.compile(
    r"(?i)|[-–—?.]+|[-+]?(?:nan|inf|infinity|∞)|n/?a|n\.a\.|nat|null|none|nil|missing|unknown"
    r"|<na>|\\n|#n/a|#(?:div/0|num|value|ref|null)!"
)
_BARE = re.compile(r"(-?)([0-9.,]+)")
_SIGNS = str.maketrans("−–—△▲’٬٫٪", "-----''.%")
_CURRENCY = (
    r"[A-Z]{0,3}[$¢£¤¥֏؋৳฿៛₠-⃀]|[A-Z]{3}|(?:kr|Rs|Rp|Fr|руб|грн)\.?|zł|Kč|Ft|lei|RM|TL|円|元|원"
)
_AMOUNT = re.compile(
    rf"([-+]?) ?({_CURRENCY})? ?([-+]?) ?([\d.,](?:[\d.,' ]*[\d.,])?(?:[eE][-+]?\d+)?)"
    rf" ?(%|{_CURRENCY})?"
)
# How accounts write a loss, a zero, whole amounts, and the two sides of a ledger.
_IN_BRACKETS = re.compile(r"([^()\d]*)\(([^()]*)\)([^()\d]*)")
_TRAILING_MINUS = re.compile(r"(.*\d[^\d-]*)-((?:[^\d.,-][^\d-]*)?)")
_TRAILING_PLUS = re.compile(r".*[.,]\d\d ?\+")  # with cents: `65+` is a range
_DASH_FOR_ZERO = re.compile(rf"({_CURRENCY}) ?-+|-+ ?({_CURRENCY})")
_DASH_FOR_CENTS = re.compile(r"(?<=\d[.,])-+(?![\d-])")
_SIDES = "CR|DR|DB|credit|debit"
_SIDE = re.compile(rf"(?i)^(?:{_SIDES})(?![a-z])\.?|(?<![a-z])(?:{_SIDES})\.?$")
# Groups of two digits before the last are Indian: 12,34,567.
_DIGITS = {
    mark: re.compile(
        rf"(\d*|(?!0)\d{{1,3}}(?:[{other}' ]\d{{2,3}})*[{other}' ]\d{{3}})"
        rf"(?:[{mark}](\d*))?([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_SCIENTIFIC = re.compile(r"(\d+)[.,](\d+)([eE][-+]?\d+)")

_CLOCK_DURATION = re.compile(r"(?:(-?\d+) days?,? )?([-+]?)(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
_ISO_DURATION = re.compile(r"P((?:[\d.]+[WD])*)(?:T((?:[\d.]+[HMS])+))?")
_DURATION_PART = re.compile(r"(\d[\d.,]*) ?([A-Za-z]+),? ?(?:and )?")
_UNIT_NAMES = {
    604_800: "w week weeks",
    86_400: "d day days",
    3_600: "h hr hrs hour hours",
    60: "m min mins minute minutes",
    1: "s sec secs second seconds",
    0.001: "ms",
}
_UNIT_SECONDS = {name: seconds for seconds, names in _UNIT_NAMES.items() for name in names.split()}


class Amount(NamedTuple):
    """A written number in parts. Its `sign` is empty, `+`, `-`, `CR` or `DR`."""

    sign: str
    digits: str
    unit: str


def read_numbers(
    cells: Sequence[Any],
    column: str,
    mark: str,
    first_row: int = 1,
    *,
    credit: int = 1,
    durations: bool = False,
) -> np.ndarray:
    """Return floats, with NaN for what is missing or infinite. `12 %` is 12.

    credit: the sign of an amount that is marked CR. DR has the other.
    durations: whether `1:30:00` and `1h 30m` are read, as seconds.
    """

    def read(cell: Any) -> float | None:
        number = number_in(cell, mark, credit)
        return _duration(tidy(cell), mark) if number is None and durations else number

    def cause(cell: Any) -> str:
        if any(number_in(cell, other) is not None for other in _MARKS):
            return f"but the column is read with {_MARKS[mark]}. Write its numbers that way."
        if re.fullmatch(r"\d+:\d\d", tidy(cell)):
            return "which may be hours and minutes, or minutes and seconds. Write it as 1:30:00."
        return "which is not a number. Correct the cell, or leave it empty."

    return read_cells(cells, read, column, cause, first_row)


def settle_mark(cells: Sequence[Any], column: str) -> str:
    """Return a decimal point, unless some cell shows otherwise."""
    rows = _written_rows(cells)
    needing: dict[str, str] = {}  # mark → the first cell that fits no other
    units, example = set(), None
    for text in rows:
        values = values_by_mark(text)
        if len(values) == 1:
            needing.setdefault(next(iter(values)), text)
        if values and (amount := _amount(text)):
            units.add(amount.unit)
            if example is None and ("," in text or amount.unit):
                example = text
    if len(needing) > 1:
        point, comma = needing["."], needing[","]
        raise InputError(
            f"Column {quoted(column)} writes numbers in two ways: row ",
            RowNumber(rows[point]),
            f" holds {quoted(point)}, with a decimal point, and row ",
            RowNumber(rows[comma]),
            f" holds {quoted(comma)}, with a decimal comma. Use one way in the whole column.",
        )
    mark = next(iter(needing), ".")
    example = needing.get(",", example)
    if example is not None:
        value = show_number(values_by_mark(example)[mark])
        warn(f"Column {quoted(column)} is read with {_MARKS[mark]}: {quoted(example)} is {value}.")
    if len(units - {""}) > 1 or units == {"", "%"}:
        warn(
            f"Column {quoted(column)} mixes units: {listed(sorted(u or 'none' for u in units))}. "
            "Each cell counts as the number that it shows; convert them to one unit."
        )
    return mark


def number_conventions(cells: Sequence[Any], column: str, mark: str) -> dict[str, Any]:
    """Return what `read_numbers` must know, beside the mark, to read new cells as these."""
    signs: set[str] = set()
    percents: dict[str, int] = {}
    number = duration = None
    for text, row in _written_rows(cells).items():
        if amount := _amount(text):
            signs.add(amount.sign)
            if amount.unit == "%":
                percents[text] = row
            number = text if number is None and amount.digits.strip("0.,") else number
        elif duration is None and _duration(text, mark) is not None:
            duration = text
    if percents:
        _refuse_fractions(cells, column, mark, percents)
    conventions: dict[str, Any] = {}
    # A card statement marks only its credits, which stand against the amounts with no mark.
    if "CR" in signs and "" in signs and "DR" not in signs:
        conventions["credit"] = -1
    if signs & {"CR", "DR"}:
        negative = "CR" if conventions else "DR"
        warn(f"In column {quoted(column)}, an amount that is marked {negative} is negative.")
    # Beside plain numbers, `5m` may be five million, and is refused.
    if duration is not None and number is None:
        conventions["durations"] = True
        seconds = show_number(_duration(duration, mark) or 0)
        warn(f"Column {quoted(column)} is read in seconds: {quoted(duration)} is {seconds}.")
    elif any(issubclass(kind, timedelta | np.timedelta64 | time) for kind in set(map(type, cells))):
        conventions["durations"] = True
    return conventions


def mark_fits(cells: Sequence[Any], mark: str) -> bool:
    """Return whether no cell needs the other decimal mark."""
    return all(mark in values for values in map(values_by_mark, _written_rows(cells)) if values)


def values_by_mark(text: str) -> dict[str, float]:
    """Return the text's value under each decimal mark that it fits."""
    values = {}
    for mark in _MARKS:
        number = number_in(text, mark)
        value = _duration(tidy(text), mark) if number is None else number
        if value is not None:
            values[mark] = value
    return values


def exact_text(number: float) -> str | None:
    """Return a real number as a text that means it under either decimal mark, such as `1.125e0`."""
    text = as_text(number)
    return f"{text}e0" if text and "." in text and "e" not in text else text


def count_infinite(cells: Iterable[Any]) -> int:
    return sum(tidy(plain(cell)).lstrip("+-").lower() in ("inf", "infinity", "∞") for cell in cells)


def checked_mark(mark: Any, column: str) -> str | None:
    if mark not in (None, *_MARKS):
        raise InputError(f"The decimal mark of {quoted(column)} is {quoted(mark)}. Use '.' or ','.")
    return mark


def number_in(cell: Any, mark: str = ".", credit: int = 1) -> float | None:
    """Return NaN if the cell is missing, and None if it is no number under this decimal mark."""
    if type(cell) is float:
        return cell
    if type(cell) is not str:
        cell = plain(cell)
        if hasattr(cell, "as_integer_ratio"):  # int, float, Decimal, Fraction
            return float(cell) if cell == cell and abs(cell) < 1e308 else math.nan
        if isinstance(cell, timedelta):
            return cell.total_seconds()
    text = tidy(cell)
    amount = _amount(text)
    size = _size(amount.digits, mark) if amount else None
    if amount and size is not None:
        return size * {"-": -1, "CR": credit, "DR": -credit}.get(amount.sign, 1)
    if is_missing(text):
        return math.nan
    return {"true": 1.0, "false": 0.0}.get(text.lower())


def is_missing(text: str) -> bool:
    """Return whether a cell of numbers or dates says "no value", in any program's spelling."""
    return bool(_MISSING.fullmatch(text))


def show_number(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.15g}"


def _refuse_fractions(
    cells: Sequence[Any], column: str, mark: str, percents: dict[str, int]
) -> None:
    """Refuse `0.12` beside `12%`, as in a sheet where only some cells show as percents.

    percents: the first row of each text that is a percent.
    """
    sizes = {
        row: abs(number)
        for row, cell in enumerate(cells, 1)
        if tidy(cell) not in percents and (number := number_in(cell, mark)) and number == number
    }
    if sizes and max(sizes.values()) <= 1:
        percent, row = next(iter(percents)), next(iter(sizes))
        raise InputError(
            f"Column {quoted(column)} mixes percents and fractions: row ",
            RowNumber(percents[percent]),
            f" holds {quoted(percent)}, and row ",
            RowNumber(row),
            f" holds {quoted(tidy(cells[row - 1]))}. Write them all in one way.",
        )


def _written_rows(cells: Sequence[Any]) -> dict[str, int]:
    """Return the first row of each distinct text."""
    rows: dict[str, int] = {}
    for row, cell in enumerate(cells, 1):
        if isinstance(cell, str):
            rows.setdefault(tidy(cell), row)
    return rows


def _amount(text: str) -> Amount | None:
    if len(text) > _LONGEST:
        return None
    if bare := _BARE.fullmatch(text):  # most cells, quickly
        return Amount(bare[1], bare[2], "")
    text = " ".join((text if text.isascii() else _ascii_signs(text)).split())
    if zero := _DASH_FOR_ZERO.fullmatch(text):
        return Amount("", "0", zero[1] or zero[2])
    text = _DASH_FOR_CENTS.sub("00", text)
    if _TRAILING_PLUS.fullmatch(text):
        text = text[:-1]
    signs = []
    if side := _SIDE.search(text):
        signs.append("CR" if side[0].upper().startswith("C") else "DR")
        text = _SIDE.sub("", text, count=1)
    if loss := _IN_BRACKETS.fullmatch(text) or _TRAILING_MINUS.fullmatch(text):
        signs.append("-")
        text = "".join(loss.groups())
    found = _AMOUNT.fullmatch(" ".join(text.split()))
    if not found or (found[2] and found[5]):
        return None
    signs += filter(None, (found[1], found[3]))
    return Amount("".join(signs), found[4], found[2] or found[5] or "") if len(signs) < 2 else None


def _size(digits: str, mark: str) -> float | None:
    # No number with an exponent groups its thousands, so either mark is the decimal one there.
    found = _SCIENTIFIC.fullmatch(digits) or _DIGITS[mark].fullmatch(digits)
    if not found or not (found[1] or found[2]):
        return None
    whole = found[1] if found[1].isdigit() else re.sub(r"\D", "", found[1])
    return float(f"{whole}.{found[2] or ''}{found[3] or ''}")


def _duration(text: str, mark: str) -> float | None:
    """Return the seconds in `1 day, 2:30:00`, `P1DT2H30M` or `1d 2h 30m`."""
    if len(text) > _LONGEST:
        return None
    if clock := _CLOCK_DURATION.fullmatch(text):
        days, sign, hours, minutes, seconds = clock.groups("0")
        size = 3_600 * float(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))
        return 86_400 * float(days) + (-size if sign == "-" else size)
    if iso := _ISO_DURATION.fullmatch(text):
        text, mark = "".join(iso.groups("")).lower(), "."
    if not text or _DURATION_PART.sub("", text):
        return None
    total = 0.0
    for digits, unit in _DURATION_PART.findall(text):
        count = _size(digits, mark)
        length = _UNIT_SECONDS.get(unit if len(unit) == 1 else unit.lower())
        if count is None or length is None:
            return None
        total += count * length
    return total


def _ascii_signs(text: str) -> str:
    """Drop wide forms, no-break spaces and marks of direction. `10²` must not become 102."""
    shown = (c for c in text.translate(_SIGNS) if unicodedata.category(c) != "Cf")
    return "".join(c if c.isnumeric() else unicodedata.normalize("NFKC", c) for c in shown)
