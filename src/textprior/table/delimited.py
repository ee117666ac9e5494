"""CSV and its dialects."""

import re
from collections.abc import Iterator
from itertools import chain, islice

import polars as pl

from textprior.runtime.errors import warn
from textprior.table.grid import grid_batches
from textprior.table.header import SAMPLE_ROWS, filled, find_header, read_header
from textprior.table.options import Reading
from textprior.table.quoting import Quoting
from textprior.table.records import Record, Records

_SEPARATORS = ",\t;|"
_DECLARATION = re.compile(r'"?sep=([^"\w])"?[,;\t]*', re.IGNORECASE)
_SINGLE_QUOTED = re.compile(r"'[^']*'(?:[,\t;|]'(?:[^']|'')*')+")
# No line holds a line feed, so with this separator each line is one cell.
_ONE_COLUMN = "\n"
_SAMPLE_LINES = 1_000
_SAMPLE_CHARACTERS = 1_000_000


def read_delimited(lines: Iterator[str], reading: Reading, likely: str) -> Iterator[pl.DataFrame]:
    """`likely` is the separator that the file's name suggests."""
    head, quote = _head(lines), '"'
    if head and _SINGLE_QUOTED.fullmatch(head[0]):
        quote = "'"
        warn(f"{reading.name}: the first row is in single quotes, so they are read as quotes.")
    if head and (declared := _DECLARATION.fullmatch(head[0])):
        marks, head[0] = [declared[1]], ""
    else:
        marks = [likely, *(m for m in _SEPARATORS if m != likely and any(m in s for s in head))]
    samples = {mark: _sample(head, Quoting(mark, quote), reading) for mark in marks}
    separator = max(marks, key=lambda mark: _fitness(samples[mark], reading))
    names, skip = read_header(samples[separator], reading)
    spare = len(samples[separator][skip - 1][1]) - len(names) if skip else 0
    if len(names) == 1 and not all(line.endswith(separator) for line in head if line.strip()):
        separator = _ONE_COLUMN
    records = Records(chain(head, lines), Quoting(separator, quote), reading)
    rows = iter(records)
    for _ in range(skip):
        next(rows, None)
    records.width = len(names)
    return grid_batches(rows, names, reading, spare)


def _head(lines: Iterator[str]) -> list[str]:
    head, size = [], 0
    for line in islice(lines, _SAMPLE_LINES):
        head.append(line)
        if (size := size + len(line)) > _SAMPLE_CHARACTERS:
            break
    return head


def _sample(head: list[str], quoting: Quoting, reading: Reading) -> list[Record]:
    starts = (line[:_SAMPLE_CHARACTERS] for line in head)
    return list(islice(Records(starts, quoting, reading), SAMPLE_ROWS))


def _fitness(sample: list[Record], reading: Reading) -> tuple:
    """Best is the separator that finds the wanted columns, then the one with the evenest rows."""
    widths = [len(cells) for _, cells, _ in sample if filled(cells)]
    if columns := reading.options.columns:
        return widths.count(len(columns)), widths.count(len(columns) + 1)
    index, found = find_header(sample, reading.wanted) or (0, 0)
    width = len(sample[index][1]) if sample else 0
    return found, width > 1, widths.count(width) / max(len(widths), 1), -index
