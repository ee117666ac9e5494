"""Rows of strings, from a delimited file or a sheet: blank rows and ragged rows."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import polars as pl

from textprior.runtime.display import counted, quoted
from textprior.table.frames import list_series
from textprior.table.header import NO_HEADER, SAMPLE_ROWS, filled
from textprior.table.options import BATCH_CHARACTERS, Reading
from textprior.table.quoting import foreign_style
from textprior.table.records import Record


def grid_batches(
    records: Iterable[Record], names: list[str], reading: Reading, spare: int = 0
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
            if len(cells) < width or not trailing or filled(cells[width + spare :]):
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
    if style := foreign_style(written):
        fix = f'It seems to have {style}: save it with standard quotes, as in "a, ""b"""'
    elif line < 4 and not reading.options.columns:
        fix = f"{NO_HEADER} {fix}"
    cause = f"{quoted(written)} has {counted(len(cells), 'cell')} under {counted(width, 'column')}"
    reading.bad_row(line, cause, fix)


def _frame(flat: list[str], names: list[str], reading: Reading) -> pl.DataFrame:
    """Columns of one name, as Jira writes a list, become one column of lists."""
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
