"""The header of a delimited file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence

from textprior.inference.cells import fold, tidy
from textprior.runtime.display import counted, quoted
from textprior.runtime.errors import InputError, warn
from textprior.table.limits import MAX_COLUMNS, check_width
from textprior.table.options import Reading
from textprior.table.records import Record

SAMPLE_ROWS = 100
NO_HEADER = "If the file has no header row, name its columns with --columns A,B,C."
_TITLE_ROWS = 30
_IMPORT_ID = re.compile(r"""\{["']ImportId["']""")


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


def read_header(sample: Sequence[Record], reading: Reading) -> tuple[list[str], int]:
    """The column names, which may repeat, and how many records come before the data."""
    if reading.options.columns:
        return _names(reading.options.columns, reading), 0
    header = find_header(sample, reading.wanted)
    if header is None:
        raise InputError(f"{reading.name} is empty. It needs a header row and rows of data.")
    line, cells, _ = sample[header[0]]
    if title := [record[2] for record in sample[: header[0]] if filled(record[1])]:
        warn(
            f"{reading.name}: the header is at line {line}; "
            f"skipped {counted(len(title), 'title line')} above it, from {quoted(title[0])}."
        )
    below = sample[header[0] + 1 :]
    more = _qualtrics_rows(cells, [record[1] for record in below[:2]])
    for line, _, _ in below[:more]:
        reading.leave_out(line, "Qualtrics header row")
    return _names(cells, reading), header[0] + 1 + more


def _names(cells: Sequence[str], reading: Reading) -> list[str]:
    """Unnamed columns at the end come from a trailing separator, or hold notes."""
    names = [tidy(cell) for cell in cells]
    while names and not names[-1]:
        names.pop()
    check_width(len(names), reading.name)
    names = [column or f"column_{number}" for number, column in enumerate(names, 1)]
    for name, count in Counter(names).items():
        if count > 1 and fold(name) == fold(reading.wanted[0]):
            raise InputError(
                f"{reading.name} has two columns named {quoted(name)}. Rename one. {NO_HEADER}"
            )
        if count > 1 and reading.wants(name):
            warn(
                f"{reading.name} has {count} columns named {quoted(name)}, so each row takes all "
                "their values. If they mean different things, rename them."
            )
    return names


def _qualtrics_rows(header: list[str], rows: list[list[str]]) -> int:
    """Qualtrics writes the questions under the header, and in CSV a row of its own ids too."""
    if len(rows) > 1 and filled(rows[1]) and all(map(_IMPORT_ID.match, filter(None, rows[1]))):
        return 2
    return int(bool(rows) and ("ResponseId", "Response ID") in zip(header, rows[0], strict=False))
