"""Numbers as people write them. A column has one decimal mark, which training settles."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from textprior.inference.cells import plain, tidy
from textprior.runtime.display import listed, quoted
from textprior.runtime.errors import InputError, warn

_MISSING = re.compile(
    r"(?i)|[-–—?.]+|[-+]?(?:nan|inf|infinity|∞)|n/?a|n\.a\.|nat|null|none|nil|missing|unknown"
    r"|<na>|\\n|#n/a|#(?:div/0|num|value|ref|null)!"
)
_CURRENCY = r"[A-Z]{0,3}[$¢£¤¥֏؋৳฿៛₠-⃀]|[A-Z]{3}|kr\.?|zł|Kč|Ft|lei|руб\.?|円|元|원"
_DRESSED = re.compile(
    rf"([-+]?) ?({_CURRENCY})? ?([-+]?)([\d.,](?:[\d.,' ]*[\d.,])?(?:[eE][-+]?\d+)?)"
    rf" ?(%|{_CURRENCY})?"
)
_SIGNS = str.maketrans("−–’٬٫٪", "--''.%")
_LONGEST = 400  # characters; the largest float has 309 digits
_MARKS = {".": "a decimal point", ",": "a decimal comma"}
# Groups of two digits before the last are Indian: 12,34,567.
_DIGITS = {
    mark: re.compile(
        rf"(\d*|(?!0)\d{{1,3}}(?:[{other}' ]\d{{2,3}})*[{other}' ]\d{{3}})"
        rf"(?:[{mark}](\d*))?([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


def read_numbers(cells: Sequence[Any], column: str, mark: str, first_row: int = 1) -> np.ndarray:
    """Floats, with NaN for what is missing or infinite. `12 %` is 12."""

    def cause(cell: Any) -> str:
        if all(number_in(cell, other) is None for other in _MARKS):
            return "which is not a number. Correct the cell, or leave it empty."
        return f"but the model learnt this column with {_MARKS[mark]}. Write its numbers that way."

    return read_cells(cells, lambda cell: number_in(cell, mark), column, cause, first_row)


def settle_mark(cells: Sequence[Any], column: str) -> str:
    """A decimal point, unless some cell shows otherwise."""
    written: dict[str, int] = {}
    for row, cell in enumerate(cells):
        if isinstance(cell, str):
            written.setdefault(cell, row)
    only: dict[str, str] = {}  # mark → the first cell that needs it
    units, example = set(), None
    for text in written:
        fitting = [mark for mark in _MARKS if number_in(text, mark) is not None]
        if len(fitting) == 1:
            only.setdefault(fitting[0], text)
        if fitting and (parts := _undressed(text)):
            units.add(parts[2])
            example = example or (text if "," in text or parts[2] else None)
    if len(only) > 1:
        found = (
            f"row {written[text] + 1:,} holds {quoted(text)}, with {_MARKS[mark]}"
            for mark, text in only.items()
        )
        raise InputError(
            f"Column {quoted(column)} writes numbers in two ways: {', and '.join(found)}. "
            "Use one way in the whole column."
        )
    mark = next(iter(only), ".")
    if example := only.get(",", example):
        value = show_number(number_in(example, mark) or 0)
        warn(f"Column {quoted(column)} is read with {_MARKS[mark]}: {quoted(example)} is {value}.")
    if len(units - {""}) > 1 or units == {"", "%"}:
        warn(
            f"Column {quoted(column)} mixes units: {listed(sorted(u or 'none' for u in units))}. "
            "Each cell counts as the number that it shows; convert them to one unit."
        )
    return mark


def count_infinite(cells: Iterable[Any]) -> int:
    return sum(tidy(plain(cell)).lstrip("+-").lower() in ("inf", "infinity", "∞") for cell in cells)


def checked_mark(mark: Any, column: str) -> str | None:
    if mark not in (None, *_MARKS):
        raise InputError(f"The decimal mark of {quoted(column)} is {quoted(mark)}. Use '.' or ','.")
    return mark


def number_in(cell: Any, mark: str = ".") -> float | None:
    """NaN if the cell is missing, and None if it is no number under this decimal mark."""
    if type(cell) is float:
        return cell
    if type(cell) is not str:
        cell = plain(cell)
        if hasattr(cell, "as_integer_ratio"):  # int, float, Decimal, Fraction
            return float(cell) if cell == cell and abs(cell) < 1e308 else math.nan
        if hasattr(cell, "total_seconds"):
            return cell.total_seconds()
    text = tidy(cell)
    if parts := _undressed(text):
        found = _DIGITS[mark].fullmatch(parts[1])
        if found and (found[1] or found[2]):
            whole = found[1] if found[1].isdigit() else re.sub(r"\D", "", found[1])
            return float(f"{parts[0]}{whole}.{found[2] or ''}{found[3] or ''}")
    if is_missing(text):
        return math.nan
    return {"true": 1.0, "false": 0.0}.get(text.lower())


def is_missing(text: str) -> bool:
    """Whether a cell of numbers or dates says "no value", as some program or other writes it."""
    return bool(_MISSING.fullmatch(text))


def show_number(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.15g}"


def read_cells(
    cells: Sequence[Any],
    read: Callable[[Any], float | None],
    column: str,
    cause: Callable[[Any], str],
    first_row: int,
) -> np.ndarray:
    """`read` of each cell, once for each distinct text. A cell that gives None is refused."""
    known: dict[str, float | None] = {}
    values: list[float] = []
    for cell in cells:
        if type(cell) is not str:
            value = read(cell)
        elif (value := known.get(cell)) is None:
            value = known[cell] = read(cell)
        if value is None:
            raise InputError(
                f"Row {first_row + len(values):,} of column {quoted(column)} holds "
                f"{quoted(tidy(plain(cell)))}, {cause(cell)}"
            )
        values.append(value if math.isfinite(value) else math.nan)
    return np.array(values, dtype=float)


def _undressed(text: str) -> tuple[str, str, str] | None:
    """The sign, the digits with their marks, and the unit."""
    if len(text) > _LONGEST:
        return None
    text = (text if text.isascii() else _ascii_signs(text)).strip()
    if text[:1] == "(" and text[-1:] == ")":  # a loss, to an accountant
        text = "-" + text[1:-1]
    elif text[-1:] == "-":
        text = "-" + text[:-1]
    found = _DRESSED.fullmatch(text)
    if not found or (found[1] and found[3]) or (found[2] and found[5]):
        return None
    return found[1] or found[3], found[4], found[2] or found[5] or ""


def _ascii_signs(text: str) -> str:
    """Wide forms, no-break spaces and marks of direction go. `10²` must not become 102."""
    shown = (c for c in text.translate(_SIGNS) if unicodedata.category(c) != "Cf")
    return "".join(c if c.isnumeric() else unicodedata.normalize("NFKC", c) for c in shown)
