"""What one cell says, whatever type a format or a frame gave it."""

import ast
import json
import math
import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np

from textprior.inference.folding import normalize
from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError, Part, RowNumber, warn

_WHOLE = re.compile(r"-?(?:0|[1-9][0-9]*)\.0+")
_LIST = re.compile(r"""\[\s*(?:["'0-9-].*)?\]""", re.DOTALL)
# The ' that our CSV files put before a cell that a spreadsheet would run as a formula.
_MARKED = re.compile(r"'\s*[=+\-@＝＋－＠].*?[^\W_]", re.DOTALL)
# 9.06E+17, as Excel writes it, or a float past 2^53 that is written out.
_ROUNDED = re.compile(r"-?[0-9](?:[.,][0-9]+)?[eE]\+[1-9][0-9]|-?[0-9]{17,}\.0")
_KEPT_DIGITS = 16


class CellError(InputError):
    """A refusal of one cell. A caller that names cells in its own way uses `rows` and `problem`."""

    @classmethod
    def at(cls, row: int, column: str, *problem: Part) -> Self:
        """Return the error for a row, counted from 1. `problem` starts with a verb: "holds …"."""
        return cls("Row ", RowNumber(row), f" of column {quoted(column)} ", problem)

    @property
    def problem(self) -> tuple:
        """The parts of the message that follow the row and the column."""
        return self.args[self.args.index(RowNumber(self.rows[0])) + 2 :]


def plain(value: Any) -> Any:
    """Return a NumPy or pandas value as plain Python. Every kind of missing value is None."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        # In nanoseconds, NumPy would give an integer.
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    elif isinstance(value, np.floating):
        value = float(str(value))  # float32's 0.1 is 0.1, not 0.10000000149
    elif isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float):
        return None if value != value else value
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=str)
    return None if type(value).__name__ in ("NAType", "NaTType") else value


def as_text(value: Any) -> str | None:
    """Return a plain value as a string: 2.0 is `2`, True is `true`, and a list is JSON."""
    if value is None or (type(value) is str and (value.isascii() or value.isprintable())):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        if value != value:
            return None
        return str(int(value)) if value.is_integer() else repr(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
    # Half of a surrogate pair, as in a tweet cut inside an emoji, has no UTF-8 form.
    return str(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def unmarked(text: str) -> str:
    """Return the text without the mark that keeps a spreadsheet from running it."""
    return text[1:] if text[:1] == "'" and _MARKED.match(text) else text


def tidy(value: Any) -> str:
    """Return a value as a trimmed, composed string, which is empty if the value is missing."""
    text = value if type(value) is str else as_text(value) or ""
    return normalize("NFC", unmarked(text).strip())


def text_in(cell: Any) -> str:
    """Return the text in one cell of a text column. A list is its lines."""
    if type(cell) is str:
        return unmarked(cell if cell.isascii() else as_text(cell) or "")
    value = plain(cell)
    lines = value if isinstance(value, list) else [value]
    return unmarked("\n".join(as_text(line) or "" for line in lines))


def fold(name: str) -> str:
    """Return the form in which column names are compared."""
    return tidy(name).casefold()


def ids_in(value: Any, separator: str | None = None) -> list[str]:
    """Return the distinct ids in one cell of a metadata column."""
    if type(value) is str and not separator and value[:1] != "[":
        text = tidy(value)
        return [_one_spelling(text)] if text else []
    if isinstance(value, str) and value.startswith("["):
        value = written_list(value)
    texts = [tidy(item) for item in value] if isinstance(value, list) else [tidy(value)]
    if separator:
        texts = [part.strip() for text in texts for part in text.split(separator)]
    return list(dict.fromkeys([_one_spelling(text) for text in texts if text]))


def _one_spelling(text: str) -> str:
    """pandas writes 2 as `2.0` in a column with gaps, and each program has its own `TRUE`."""
    if text in ("True", "TRUE", "False", "FALSE"):
        return text.lower()
    return text.partition(".")[0] if "." in text and _WHOLE.fullmatch(text) else text


def written_list(text: str) -> Any:
    """Return the list that `["a", "b"]` or `['a', 'b']` spells. Any other text stays as it is."""
    if not _LIST.fullmatch(text):
        return text
    for parse in (json.loads, _python_list):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            items = parse(text)
            if type(items) is list and all(isinstance(i, str | int | float | None) for i in items):
                return items
    return text


def _python_list(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        # NumPy prints ['a' 'b'], which Python would read as one string.
        return ast.literal_eval(re.sub(r"'\s+'", "', '", text))


def read_cells(
    cells: Sequence[Any],
    read: Callable[[Any], float | None],
    column: str,
    cause: Callable[[Any], str],
    first_row: int,
) -> np.ndarray:
    """Return `read` of each cell. Where it gives None, refuse the cell with its `cause`."""
    known: dict[str, float | None] = {}
    values: list[float] = []
    for cell in cells:
        if type(cell) is str and cell not in known:
            known[cell] = read(cell)
        value = known[cell] if type(cell) is str else read(cell)
        if value is None:
            problem = f"holds {quoted(tidy(plain(cell)))}, {cause(cell)}"
            raise CellError.at(first_row + len(values), column, problem)
        values.append(value if math.isfinite(value) else math.nan)
    return np.array(values, dtype=float)


def warn_of_rounded_ids(cells: Sequence[Any], column: str) -> None:
    """Warn of long ids that a spreadsheet or a float has rounded, so that some became one."""
    if set(map(type, cells)) == {str} and "+" not in "".join(cells) and max(map(len, cells)) < 17:
        return  # most columns, quickly
    texts = {cell for cell in cells if type(cell) is str and cell[-1:].isdigit()}
    # A sheet's number comes back with zeros for its lost digits. A few ids end so by chance.
    tails = "".join(text[_KEPT_DIGITS:] for text in texts if text.isdigit())
    if (
        (len(tails) > 2 and not tails.strip("0"))
        or any(map(_ROUNDED.fullmatch, texts))
        or any(_is_inexact(cell) for cell in cells if isinstance(cell, float | np.floating))
    ):
        warn_that_ids_were_rounded(column)


def warn_that_ids_were_rounded(column: str) -> None:
    warn(
        f"Column {quoted(column)} has long ids that were rounded on the way, as to 9.06E+17, "
        "so different ids may have become one. Export or read the column again as text."
    )


def _is_inexact(number: Any) -> bool:
    return bool((2**24 if isinstance(number, np.float32) else 2**53) <= abs(number) < np.inf)
