"""CSV and its dialects.

The csv module and polars let a stray quote swallow the rows after it. Here a cell is quoted only
if its closing quote stands right before a separator or a line end; any other quote is a character.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import polars as pl

from textprior.inference.cells import fold
from textprior.inference.numbers import show_number, values_by_mark
from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError, Parameter, warn
from textprior.table.grid import SAMPLE_ROWS, Record, filled, find_header, grid_batches, read_header
from textprior.table.options import ReadContext, check_row_length

_SEPARATORS = ",\t;|"
_DECLARATION = re.compile(r'"?sep=([^"\w])"?[,;\t]*', re.IGNORECASE)
_SINGLE_QUOTED = re.compile(r"'[^']*'(?:[,\t;|]'(?:[^']|'')*')+")
# No line holds a line feed, so with this separator each line is one cell.
_ONE_COLUMN = "\n"
_SAMPLE_LINES = 1_000
_SAMPLE_CHARACTERS = 1_000_000
_NEIGHBOURS = 50
_STRAY = (
    "took {count} for plain text, the first at line {first:,}, because the lines after it are "
    "whole rows. If they are one cell with line breaks, save the table as JSON Lines or Parquet."
)
_DOUBTFUL = (
    "the lines of {count} look like whole rows, the first at line {first:,}. Each is read as one "
    "cell. If they are rows, remove the stray quotes around them."
)
_BACKSLASH = re.compile(r'\\([\\"])')
_FOREIGN = "read {count} with %s, which standard CSV lacks, the first at line {first:,}."


def read_delimited(
    lines: Iterator[str], reading: ReadContext, likely: str
) -> Iterator[pl.DataFrame]:
    """Read rows of cells. `likely` is the separator that the file's name suggests."""
    head = _head(lines)
    quote = '"'
    if head and _SINGLE_QUOTED.fullmatch(head[0]):
        quote = "'"
        warn(f"{reading.name}: the first row is in single quotes, so they are read as quotes.")
    declared = _DECLARATION.fullmatch(head[0]) if head else None
    if declared:
        marks = [declared[1]]
        head[0] = ""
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
    batches = grid_batches(rows, names, reading, spare)
    return _with_clear_marks(batches, reading) if separator == ";" else batches


def _with_clear_marks(
    batches: Iterator[pl.DataFrame], reading: ReadContext
) -> Iterator[pl.DataFrame]:
    """Refuse numbers such as `1,001` if no cell shows which mark is the decimal one.

    Spreadsheets separate cells with semicolons where numbers have a decimal comma.
    """
    unsettled = {fold(name): name for name, mark in reading.options.numbers.items() if not mark}
    doubtful: dict[str, str] = {}
    for batch in batches:
        for column in batch:
            key = fold(column.name)
            if key not in unsettled or column.dtype != pl.String:
                continue
            for text in column.filter(column.str.contains("[.,]")).unique(maintain_order=True):
                values = values_by_mark(text)
                if len(values) == 1:
                    doubtful.pop(unsettled.pop(key), None)
                    break
                if values and abs(values["."] - values[","]) > 0:
                    doubtful.setdefault(unsettled[key], text)
        yield batch
    for name, text in doubtful.items():
        values = values_by_mark(text)
        comma, point = (
            Parameter("value", mark, name)
            if name == reading.options.value
            else Parameter("number", {name: mark})
            for mark in ",."
        )
        raise InputError(
            f"{reading.name}: column {quoted(name)} holds {quoted(text)}, which is ambiguous in a "
            "file with semicolons. Give ",
            comma,
            f" for {show_number(values[','])} or ",
            point,
            f" for {show_number(values['.'])}.",
        )


def _head(lines: Iterator[str]) -> list[str]:
    head, size = [], 0
    for line in islice(lines, _SAMPLE_LINES):
        head.append(line)
        size += len(line)
        if size > _SAMPLE_CHARACTERS:
            break
    return head


def _sample(head: list[str], quoting: "Quoting", reading: ReadContext) -> list[Record]:
    starts = (line[:_SAMPLE_CHARACTERS] for line in head)
    return list(islice(Records(starts, quoting, reading), SAMPLE_ROWS))


def _fitness(sample: list[Record], reading: ReadContext) -> tuple:
    """Rank a separator by the wanted columns that it finds, then by how even its rows are."""
    widths = [len(cells) for _, cells, _ in sample if filled(cells)]
    if columns := reading.options.columns:
        return widths.count(len(columns)), widths.count(len(columns) + 1)
    index, found = find_header(sample, reading.wanted) or (0, 0)
    width = len(sample[index][1]) if sample else 0
    return found, width > 1, widths.count(width) / max(len(widths), 1), -index


class Quoting:
    """A separator, and a quote that is doubled inside a quoted cell."""

    def __init__(self, separator: str, quote: str = '"') -> None:
        self.separator, self.quote = separator, quote
        mark, inside = re.escape(separator), f"[^{quote}]*(?:{quote * 2}[^{quote}]*)*"
        quoted, bare = f" *{quote}({inside}){quote} *{mark}", f"([^{mark}]*){mark}"
        self._quoted = re.compile(quoted).match
        self._cells = re.compile(f"{quoted}|{bare}").findall
        self._cells_or_rest = re.compile(rf"{quoted}| *({quote}){inside}\Z|{bare}").findall

    def split(self, text: str) -> list[str]:
        quote = self.quote
        if quote not in text:
            return text.split(self.separator)
        found = self._cells(text + self.separator)
        return [inside.replace(2 * quote, quote) if inside else bare for inside, bare in found]

    def starts_quoted(self, text: str) -> bool:
        return bool(self._quoted(text + self.separator))

    def split_closed(self, text: str) -> list[str] | None:
        """Return the cells, or None if the text ends inside a quoted cell."""
        quote = self.quote
        if quote not in text:
            return text.split(self.separator)
        found = self._cells_or_rest(text + self.separator)
        if found[-1][1]:
            return None
        return [inside.replace(2 * quote, quote) if inside else bare for inside, _, bare in found]

    def fits(self, text: str, width: int) -> bool:
        """Return whether there are `width` cells, and each opening quote is closed."""
        found = self._cells(text + self.separator)
        return len(found) == width and not any(b.lstrip()[:1] == self.quote for _, b in found)


def _foreign_cells(
    line: str, number: int, standard: Quoting, width: int, reading: ReadContext
) -> list[str] | None:
    """Return the cells of a row that is valid only under another writer's quoting."""
    if ("'" not in line and '\\"' not in line) or standard.fits(line, width):
        return None
    unescaped = _BACKSLASH.sub(lambda match: match[1].replace('"', '""'), line)
    for style, quoting, text in (
        ("a backslash before a quote", standard, unescaped),
        ("single quotes around a cell", Quoting(standard.separator, "'"), line),
    ):
        if quoting.quote in text and quoting.fits(text, width):
            reading.remark(number, "row", _FOREIGN % style)
            return quoting.split(text)
    return None


class Records:
    """The rows of `lines`. Set `width` once it is known; it settles doubtful quotes."""

    def __init__(self, lines: Iterable[str], quoting: Quoting, reading: ReadContext) -> None:
        self.width: int | None = None
        self._lines, self._quoting, self._reading = iter(lines), quoting, reading
        self._ahead: deque[str] = deque()
        self._recent: deque[list[str]] = deque(maxlen=_NEIGHBOURS)

    def __iter__(self) -> Iterator[Record]:
        quoting, number = self._quoting, 0
        while (line := self._next_line()) is not None:
            number, more = number + 1, 0
            cells = quoting.split_closed(line)
            if cells is None:
                cells, more = self._across_lines(line, number)
            if not more and self.width and (len(cells) != self.width or '\\"' in line):
                cells = _foreign_cells(line, number, quoting, self.width, self._reading) or cells
            self._recent.append(cells)
            yield number, cells, line
            number += more

    def _next_line(self) -> str | None:
        return self._ahead.popleft() if self._ahead else next(self._lines, None)

    def _across_lines(self, first: str, number: int) -> tuple[list[str], int]:
        """Return the cells of a row that leaves a quote open, and how many more lines it takes."""
        taken, closed = self._until_closed(first, number)
        alone = self._quoting.split(first)
        joined = self._quoting.split("\n".join([first, *taken])) if closed else []
        if closed and (len(alone) != self.width or len(joined) >= self.width):
            if not self._are_rows(alone, taken, joined):
                return joined, len(taken)
            # CSV has a specification, by which this is one row. TSV has none.
            if len(joined) == self.width and self._quoting.separator != "\t":
                self._reading.remark(number, "quoted cell", _DOUBTFUL)
                return joined, len(taken)
            self._reading.remark(number, "opening quote", _STRAY)
        self._ahead.extendleft(reversed(taken))
        return alone, 0

    def _until_closed(self, first: str, number: int) -> tuple[list[str], bool]:
        taken: list[str] = []
        quoting, size, closings = self._quoting, len(first), 0
        while closings <= (self.width or _NEIGHBOURS) and (line := self._next_line()) is not None:
            taken.append(line)
            size += len(line) + 1
            check_row_length(size, self._reading.name, number)
            if quoting.quote in line.replace(2 * quoting.quote, ""):
                if not quoting.starts_quoted(quoting.quote + line):
                    break
                if quoting.split_closed(quoting.quote + line):
                    return taken, True
                closings += 1
        return taken, False

    def _are_rows(self, alone: list[str], taken: list[str], joined: list[str]) -> bool:
        """Return whether lines that form one well-quoted row are rows with two stray quotes.

        Each must be a whole row by itself. That also happens in ordinary prose, so they must
        repeat values of nearby rows, as labels do. If no column repeats, tabs are proof enough.
        """
        if len(alone) != self.width or self.width == 1:
            return False
        rows = [alone, *map(self._quoting.split, filter(None, taken))]
        if any(len(row) != self.width for row in rows):
            return False
        if len(joined) != self.width:
            return True
        self._ahead.extend(islice(self._lines, max(0, 20 - len(self._ahead))))
        following = map(self._quoting.split, islice(self._ahead, 20))
        others = [row for row in [*self._recent, *following, joined] if len(row) == self.width]
        repeats = False
        for column in range(self.width):
            known = {row[column] for row in others} - {""}
            if sum(row[column] in known for row in rows) >= max(2, 0.6 * len(rows)):
                return True
            repeats |= 0 < 4 * len(known) <= len(others)
        return self._quoting.separator == "\t" and not repeats
