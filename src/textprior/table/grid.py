"""Rows of strings, from a delimited file or a sheet: the header, blank rows and ragged rows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import polars as pl

from textprior.inference.cells import tidy
from textprior.inference.rows import fold
from textprior.runtime.display import counted, quoted
from textprior.runtime.errors import InputError, warn
from textprior.table.limits import MAX_COLUMNS, check_width
from textprior.table.options import BATCH_CHARACTERS, Reading
from textprior.table.records import Record

SAMPLE_ROWS = 100
_TITLE_ROWS = 30
_NO_HEADER = "If the file has no header row, name its columns with --columns A,B,C."


def filled(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def find_header(sample: Sequence[Record], wanted: Sequence[str]) -> tuple[int, int] | None:
    """The header's index in the sample, and how many wanted names it has; None if all is blank.

    Rows above it must look like a title: fewer cells, a comment, or a blank row after them.
    """
    names = {fold(name) for name in wanted}
    rows = [record[1] for record in sample]
    counts = [filled(cells) for cells in rows[: _TITLE_ROWS + 1]]
    best, most, widest = 0, 0, 0
    for index, count in enumerate(counts):
        found = len(
            names.intersection(map(fold, filter(_could_be_a_name, rows[index][:MAX_COLUMNS])))
        )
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


def _could_be_a_name(cell: str) -> bool:
    return len(cell) < 1_000


def header_names(cells: Sequence[str], name: str) -> list[str]:
    """Trimmed, distinct names. Unnamed columns at the end come from a trailing separator."""
    names = [tidy(cell) for cell in cells]
    while names and not names[-1]:
        names.pop()
    check_width(len(names), name)
    names = [column or f"column_{number}" for number, column in enumerate(names, 1)]
    seen = set()
    for column in names:
        if column in seen:
            raise InputError(
                f"{name} has two columns named {quoted(column)}. Rename one. {_NO_HEADER}"
            )
        seen.add(column)
    return names


def read_header(sample: Sequence[Record], reading: Reading) -> tuple[list[str], int]:
    """The column names, and how many records come before the data."""
    if reading.options.columns:
        return header_names(reading.options.columns, reading.name), 0
    header = find_header(sample, reading.wanted)
    if header is None:
        raise InputError(f"{reading.name} is empty. It needs a header row and rows of data.")
    line, cells, _ = sample[header[0]]
    if title := [record[2] for record in sample[: header[0]] if filled(record[1])]:
        warn(
            f"{reading.name}: the header is at line {line}; "
            f"skipped {counted(len(title), 'title line')} above it, from {quoted(title[0])}."
        )
    return header_names(cells, reading.name), header[0] + 1


def grid_batches(
    records: Iterable[Record], names: list[str], reading: Reading
) -> Iterator[pl.DataFrame]:
    """Check each row's width, and gather rows into frames of strings."""
    records = iter(records)
    sample = list(islice(records, SAMPLE_ROWS))
    width = len(names)
    # On a few rows only, `a,b,` under two columns could be the text `a,b` with no label.
    lengths = [len(cells) for _, cells, _ in sample if filled(cells)]
    trailing = 2 * sum(length > width for length in lengths) > len(lengths)
    flat: list[str] = []
    size, full, blank_line = 0, reading.rows * width, 0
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
            if len(cells) < width or not trailing or filled(cells[width:]):
                _ragged(line, cells, written, width, reading)
                continue
            cells = cells[:width]
        if cells == names and (width > 1 or line == 1):
            reading.leave_out(line, "repeated header")
            continue
        flat += cells
        size += sum(map(len, cells))
        if len(flat) >= full or size > BATCH_CHARACTERS:
            yield _frame(flat, names, reading)
            flat, size = [], 0
    yield _frame(flat, names, reading)


def _ragged(line: int, cells: list[str], written: str, width: int, reading: Reading) -> None:
    fix = "Put quotes around a cell that holds the separator"
    if len(cells) < width:
        fix = "Fill in the row, or put quotes around a cell that holds a line break"
    if line < 4 and not reading.options.columns:
        fix = f"{_NO_HEADER} {fix}"
    cause = f"{quoted(written)} has {counted(len(cells), 'cell')} under {counted(width, 'column')}"
    reading.bad_row(line, cause, fix)


def _frame(flat: list[str], names: list[str], reading: Reading) -> pl.DataFrame:
    columns = []
    for place, name in enumerate(names):
        empty = "" if reading.has_several_labels(name) else None
        cells = [cell or empty for cell in flat[place :: len(names)]]
        columns.append(pl.Series(name, cells, pl.String))
    return pl.DataFrame(columns)
