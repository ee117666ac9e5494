"""Rows of strings, from a delimited file or a sheet: the header, and which rows are data."""

import math
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import polars as pl

from textprior.inference.cells import fold, tidy
from textprior.inference.numbers import is_missing, number_in, values_by_mark
from textprior.runtime.display import counted, quoted
from textprior.runtime.errors import InputError, Parameter, Part, warn
from textprior.table.frames import list_series
from textprior.table.options import BATCH_CHARACTERS, MAX_COLUMNS, ReadContext, check_width

# The number of a row's first line, its cells, and its first line as written.
Record = tuple[int, list[str], str]

SAMPLE_ROWS = 100
_TITLE_ROWS = 30
_MOST_ROWS_OF_TOTALS = 3
_NO_HEADER: Part = [
    "If the file has no header row, name its columns with ",
    Parameter("columns", ["A", "B", "C"]),
    ".",
]
_IMPORT_ID = re.compile(r"""\{["']ImportId["']""")
_QUALTRICS = {("ResponseId", "Response ID"), ("StartDate", "Start Date")}
_ANSWER_KINDS = ("", "Response", "Open-Ended Response")
_FIGURE = re.compile(r"\W{0,3}\d")  # how a number or a date starts
_TOTAL = re.compile(
    r"(?:grand |sub-?)?(?:tot(?:al[es]?|aal|alt)|sum(?:me|ma|a)?|gesamt\w*|ergebnis|razem|toplam"
    r"|average|mean|count|итого?|всего|[合総总][計计]|합계)(?:\W.{0,30})?",
    re.IGNORECASE,
)


def filled(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def find_header(sample: Sequence[Record], wanted: Sequence[str]) -> tuple[int, int] | None:
    """Return the header's index and how many wanted names it has, or None if all is blank.

    Rows above it must look like a title: fewer cells, a comment, or a blank row after them.
    """
    names = {fold(name) for name in wanted}
    rows = [record[1] for record in sample]
    counts = [filled(cells) for cells in rows[: _TITLE_ROWS + 1]]
    best, most, widest = 0, 0, 0
    for index, count in enumerate(counts):
        short = [cell for cell in rows[index][:MAX_COLUMNS] if len(cell) < 1_000]
        found = len(names.intersection(map(fold, short)))
        if found > most and (count > widest or found > 1 or not counts[index - 1]):
            best, most = index, found
        if not rows[index][0].startswith("#"):
            widest = max(widest, count)
    if most:
        return best, most
    # With no name to go by, it is the first row of several cells that does not stand apart.
    written = [index for index, cells in enumerate(rows) if filled(cells)]
    for index, after in zip(written, [*written[1:], None], strict=False):
        apart = after is not None and after > index + 1 and len(rows[after]) != len(rows[index])
        if filled(rows[index]) > 1 and not apart and not rows[index][0].startswith("# "):
            return index, 0
    return (written[0], 0) if written else None


def read_header(sample: Sequence[Record], reading: ReadContext) -> tuple[list[str], int]:
    """Return the column names, which may repeat, and how many records come before the data."""
    if reading.options.columns:
        return _names(reading.options.columns, reading), 0
    header = find_header(sample, reading.wanted)
    if header is None:
        raise InputError(f"{reading.name} is empty. It needs a header row and rows of data.")
    index = header[0]
    rows = [record[1] for record in sample]
    if index and _is_surveymonkey(rows[index - 1], rows[index]):
        index -= 1
    if title := [written for _, cells, written in sample[:index] if filled(cells)]:
        warn(
            f"{reading.name}: the header is at line {sample[index][0]}; "
            f"skipped {counted(len(title), 'title line')} above it, from {quoted(title[0])}."
        )
    names, below = rows[index], rows[index + 1 :]
    more, kind = _more_header_rows(names, below)
    for line, _, _ in sample[index + 1 :][:more]:
        reading.leave_out(line, kind)
    if more and _is_surveymonkey(names, below[0]):
        names = _with_options(names, below[0])
    return _names(names, reading), index + 1 + more


def _names(cells: Sequence[str], reading: ReadContext) -> list[str]:
    """Unnamed columns at the end come from a trailing separator, or hold notes."""
    names = [tidy(cell) for cell in cells]
    while names and not names[-1]:
        names.pop()
    check_width(len(names), reading.name)
    names = [column or f"column_{number}" for number, column in enumerate(names, 1)]
    for name, count in Counter(names).items():
        if count > 1 and fold(name) == fold(reading.wanted[0]):
            raise InputError(
                f"{reading.name} has two columns named {quoted(name)}. Rename one. ", _NO_HEADER
            )
        if count > 1 and reading.wants(name):
            warn(
                f"{reading.name} has {count} columns named {quoted(name)}, so each row takes all "
                "their values. If they mean different things, rename them."
            )
    return names


def _is_surveymonkey(header: list[str], below: list[str]) -> bool:
    """SurveyMonkey writes the kind of each answer, or its option, under the questions."""
    has_ids = fold(header[0]) in ("respondent id", "respondent_id")
    return "Open-Ended Response" in below or (has_ids and not below[0] and filled(below) > 0)


def _with_options(questions: list[str], below: list[str]) -> list[str]:
    """Name each column of a question with several answers by its option."""
    names = list(questions)
    for place, option in enumerate(below[: len(names)]):
        shared = "" in questions[place : place + 2]
        if shared and option not in _ANSWER_KINDS:
            names[place] = option
    return names


def _more_header_rows(header: list[str], rows: list[list[str]]) -> tuple[int, str]:
    """Return how many rows under the header belong to it, and what to call them."""
    # Qualtrics writes the questions there, and in CSV a row of its own ids too.
    if len(rows) > 1 and filled(rows[1]) and all(map(_IMPORT_ID.match, filter(None, rows[1]))):
        return 2, "Qualtrics header row"
    if rows and _QUALTRICS.intersection(zip(header, rows[0], strict=False)):
        return 1, "Qualtrics header row"
    found = bool(rows) and (_is_surveymonkey(header, rows[0]) or _describes(rows[0], rows[1:]))
    return int(found), "second header row"


def _describes(first: list[str], rows: list[list[str]]) -> bool:
    """Return whether a row has words over a column of figures, and fits no column at all."""
    figures = categories = 0
    rows = [row for row in rows if len(row) == len(first)]
    if not first[0] and all(_FIGURE.match(row[0]) for row in rows):
        figures += 1  # it lacks the id that every row has
    for cell, column in zip(first, zip(*rows, strict=True), strict=False):
        values = [value for value in column if value.strip()]
        if len(values) < 10 or is_missing(cell.strip()):
            continue
        if cell in values or _FIGURE.match(cell):
            return False
        if all(map(_FIGURE.match, values)):
            figures += 1
        elif 4 * len(set(values)) <= len(values):
            categories += 1
    return figures > 0 and figures + categories > 1


def grid_batches(
    records: Iterable[Record], names: list[str], reading: ReadContext, spare: int = 0
) -> Iterator[pl.DataFrame]:
    """Check each row's width, and gather rows into frames of strings.

    spare: how many unnamed columns end the header. Where rows have them, they may hold anything.
    """
    records = iter(records)
    sample = list(islice(records, SAMPLE_ROWS))
    width = len(names)
    # On a few rows only, `a,b,` under two columns could be the text `a,b` with no label.
    lengths = [len(cells) for _, cells, _ in sample if filled(cells)]
    trailing = 2 * sum(length > width for length in lengths) > len(lengths)
    folded = list(map(fold, names))
    flat: list[str] = []  # the batch's cells, row after row
    earlier: list[str] = []
    last_lines: deque[int] = deque(maxlen=_MOST_ROWS_OF_TOTALS)
    size = blank_line = 0
    for line, cells, written in chain(sample, records):
        if not cells[0].strip() and not filled(cells) and '"' not in written:
            if width == 1:
                blank_line = blank_line or line
            elif len(cells) > 1:
                reading.leave_out(line, "blank row")
            continue
        if blank_line:
            # In a file of one column a blank line may have been meant as an empty text.
            for blank in range(blank_line, line):
                reading.leave_out(blank, "blank row")
            blank_line = 0
        if len(cells) != width:
            if len(cells) < width or not trailing or filled(cells[width + spare :]):
                _ragged(line, cells, written, width, reading)
                continue
            cells = cells[:width]
        if (width > 1 or line == 1) and _is_header(cells, folded):
            reading.leave_out(line, "repeated header")
            continue
        if len(flat) >= reading.rows * width or size > BATCH_CHARACTERS:
            yield _frame(flat, names, reading)
            earlier, flat, size = flat, [], 0
        flat += cells
        size += sum(map(len, cells))
        last_lines.append(line)
    text = fold(reading.wanted[0])
    while flat and last_lines and text in folded:
        if not _ends_in_totals(earlier + flat, width, folded.index(text)):
            break
        warn(f"{reading.name}: skipped the row of totals at the end, at line {last_lines.pop():,}.")
        del flat[-width:]
    yield _frame(flat, names, reading)


def _is_header(cells: list[str], folded: list[str]) -> bool:
    """Files that were joined end to end repeat their header, and its byte-order mark."""
    if cells[-1][:100].strip().casefold() != folded[-1][:100]:
        return False
    return [fold(cell.lstrip("\ufeff")) for cell in cells] == folded


def _ends_in_totals(flat: list[str], width: int, text_place: int) -> bool:
    """Return whether the last row has no text, and either says "Total" or holds a column's sum."""
    last = [cell.strip() for cell in flat[-width:]]
    words = [i for i, cell in enumerate(last) if not values_by_mark(cell) and cell[0] != "="]
    named = bool(words) and all(_TOTAL.fullmatch(last[place]) for place in words)
    if not named and (len(words) > 1 or last[text_place]):
        return False
    columns = [flat[place:-width:width] for place in range(width)]
    if any(last[place] in columns[place] for place in words):
        return False
    # A text may well be the word "total", so there the numbers must agree.
    return (named and text_place not in words) or any(map(_is_total_of, last, columns))


def _is_total_of(cell: str, column: list[str]) -> bool:
    """Return whether the cell is the sum of a column of numbers, or the count of other cells."""
    for mark, total in values_by_mark(cell).items():
        numbers = [number_in(one, mark) for one in column] if total > 0 or total < 0 else []
        terms = [number for number in numbers if number and math.isfinite(number)]
        if len(terms) > 2 and math.isclose(sum(terms), total, rel_tol=1e-3):
            return True
        if None in numbers and not terms and total == len(column):
            return True
    return False


def _ragged(line: int, cells: list[str], written: str, width: int, reading: ReadContext) -> None:
    fix: Part = "Put quotes around a cell that holds the separator"
    if len(cells) < width:
        fix = "Fill in the row, or put quotes around a cell that holds a line break"
    if style := _foreign_style(written):
        fix = f'It seems to have {style}: save it with standard quotes, as in "a, ""b"""'
    elif line < 4 and not reading.options.columns:
        fix = [_NO_HEADER, " ", fix]
    cause = f"{quoted(written)} has {counted(len(cells), 'cell')} under {counted(width, 'column')}"
    reading.bad_row(line, cause, fix)


def _frame(flat: list[str], names: list[str], reading: ReadContext) -> pl.DataFrame:
    """Return the frame. Columns of one name, as Jira writes a list, become one column of lists."""
    by_name: dict[str, list[list[str]]] = {}
    for place, name in enumerate(names):
        by_name.setdefault(name, []).append(flat[place :: len(names)])
    columns = []
    for name, twins in by_name.items():
        if len(twins) > 1:
            rows = [list(dict.fromkeys(filter(None, row))) for row in zip(*twins, strict=True)]
            columns.append(list_series(name, rows))
        else:
            empty = "" if reading.has_several_labels(name) else None
            columns.append(pl.Series(name, [cell or empty for cell in twins[0]], pl.String))
    return pl.DataFrame(columns)


def _foreign_style(line: str) -> str | None:
    """Return what in a ragged row looks like another writer's quoting."""
    if re.search(r"""\\(?:["',;|\t]|$)""", line):
        return "a backslash as an escape"
    return "single quotes around a cell" if re.search(r"(?:^|[,;|\t]) *'", line) else None
