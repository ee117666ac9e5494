"""CSV and its dialects."""

import re
from collections.abc import Iterator
from itertools import chain, islice

import polars as pl

from textprior.runtime.display import counted
from textprior.runtime.errors import warn
from textprior.table.grid import SAMPLE_ROWS, filled, find_header, grid_batches, read_header
from textprior.table.options import Reading
from textprior.table.records import Record, Records

_SEPARATORS = ",\t;|"
_DECLARATION = re.compile(r'"?sep=([^"\w])"?[,;\t]*', re.IGNORECASE)
# No line holds a line feed, so with this separator each line is one cell.
_ONE_COLUMN = "\n"
_SAMPLE_LINES = 1_000
_SAMPLE_CHARACTERS = 1_000_000


def read_delimited(lines: Iterator[str], reading: Reading, likely: str) -> Iterator[pl.DataFrame]:
    """`likely` is the separator that the file's name suggests."""
    head = _head(lines)
    if head and (declared := _DECLARATION.fullmatch(head[0])):
        separator, head[0] = declared[1], ""
    else:
        separator = _detect(head, likely, reading)
    names, skip = read_header(_sample(head, separator), reading)
    if len(names) == 1 and not _has_trailing_separator(head, separator):
        separator = _ONE_COLUMN
    records = Records(chain(head, lines), separator, reading.name)
    rows = iter(records)
    for _ in range(skip):
        next(rows, None)
    records.width = len(names)
    yield from grid_batches(rows, names, reading)
    if records.stray:
        warn(
            f"{reading.name}: took {counted(len(records.stray), 'opening quote')} for plain text, "
            f"the first at line {records.stray[0]:,}, because the lines after it are whole rows. "
            "If they are one cell with line breaks, save the table as JSON Lines or Parquet."
        )


def _head(lines: Iterator[str]) -> list[str]:
    head, size = [], 0
    for line in islice(lines, _SAMPLE_LINES):
        head.append(line)
        if (size := size + len(line)) > _SAMPLE_CHARACTERS:
            break
    return head


def _sample(head: list[str], separator: str) -> list[Record]:
    starts = (line[:_SAMPLE_CHARACTERS] for line in head)
    return list(islice(Records(starts, separator), SAMPLE_ROWS))


def _detect(head: list[str], likely: str, reading: Reading) -> str:
    present = [mark for mark in _SEPARATORS if mark != likely and any(mark in s for s in head)]
    return max([likely, *present], key=lambda separator: _fitness(head, separator, reading))


def _fitness(head: list[str], separator: str, reading: Reading) -> tuple:
    """Best is the separator that finds the wanted columns, then the one with the evenest rows."""
    sample = _sample(head, separator)
    widths = [len(cells) for _, cells, _ in sample if filled(cells)]
    if columns := reading.options.columns:
        return widths.count(len(columns)), widths.count(len(columns) + 1)
    index, found = find_header(sample, reading.wanted) or (0, 0)
    width = len(sample[index][1]) if sample else 0
    return found, width > 1, widths.count(width) / max(len(widths), 1), -index


def _has_trailing_separator(head: list[str], separator: str) -> bool:
    return all(line.endswith(separator) for line in head if line.strip())
