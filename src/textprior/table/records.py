"""Delimited lines as rows of cells.

The csv module and polars let a stray quote swallow the rows after it. Here a cell is quoted only
if its closing quote stands right before a separator or a line end; any other quote is a character.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from textprior.table.limits import check_row_length
from textprior.table.options import Reading
from textprior.table.quoting import Quoting, foreign_cells

# The number of a row's first line, its cells, and its first line as written.
Record = tuple[int, list[str], str]

_NEIGHBOURS = 50
_STRAY = (
    "took {count} for plain text, the first at line {line}, because the lines after it are whole "
    "rows. If they are one cell with line breaks, save the table as JSON Lines or Parquet."
)
_DOUBTFUL = (
    "the lines of {count} look like whole rows, the first at line {line}. Each is read as one "
    "cell. If they are rows, remove the stray quotes around them."
)


class Records:
    """The rows of `lines`. Set `width` once it is known; it settles doubtful quotes."""

    def __init__(self, lines: Iterable[str], quoting: Quoting, reading: Reading) -> None:
        self.width: int | None = None
        self._lines, self._quoting, self._reading = iter(lines), quoting, reading
        self._ahead: deque[str] = deque()
        self._recent: deque[list[str]] = deque(maxlen=_NEIGHBOURS)

    def __iter__(self) -> Iterator[Record]:
        quoting, number = self._quoting, 0
        while (line := self._next_line()) is not None:
            number, more = number + 1, 0
            if (cells := quoting.split_closed(line)) is None:
                cells, more = self._across_lines(line, number)
            if not more and self.width and (len(cells) != self.width or '\\"' in line):
                cells = foreign_cells(line, number, quoting, self.width, self._reading) or cells
            self._recent.append(cells)
            yield number, cells, line
            number += more

    def _next_line(self) -> str | None:
        return self._ahead.popleft() if self._ahead else next(self._lines, None)

    def _across_lines(self, first: str, number: int) -> tuple[list[str], int]:
        """The cells of a row that leaves a quote open, and how many more lines it takes."""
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
        """Whether lines that form one well-quoted row look like rows with two stray quotes.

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
