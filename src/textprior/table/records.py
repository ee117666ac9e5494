"""Delimited lines as rows of cells.

The csv module and polars let a stray quote swallow the rows after it. Here a cell is quoted only
if its closing quote stands right before a separator or a line end; any other quote is a character.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator

from textprior.table.limits import check_row_length

# The number of a row's first line, its cells, and its first line as written.
Record = tuple[int, list[str], str]

_INSIDE = r'(?:[^"]++|"")*+'
_NEIGHBOURS = 50


class Records:
    """The rows of `lines`. Set `width` once it is known; it settles doubtful quotes.

    stray: the lines that opened a quote which was judged stray, although a later one closed it.
    """

    def __init__(self, lines: Iterable[str], separator: str, name: str = "") -> None:
        self.width: int | None = None
        self.stray: list[int] = []
        self._lines, self._separator, self._name = iter(lines), separator, name
        self._ahead: deque[str] = deque()
        self._recent: deque[list[str]] = deque(maxlen=_NEIGHBOURS)
        mark = re.escape(separator)
        self._cells = re.compile(rf' *+"({_INSIDE})" *{mark}|([^{mark}]*+){mark}').findall
        self._inside = re.compile(_INSIDE).fullmatch
        self._closes = re.compile(rf'{_INSIDE}" *(?:{mark}|\Z)').match
        # Whole cells, then one whose quote is still open at the end of the line.
        cell = rf'(?: *+"{_INSIDE}" *(?:{mark}|\Z)|(?! *+"{_INSIDE}\Z)[^{mark}]*+{mark})'
        self._opens = re.compile(rf'{cell}*+ *+"{_INSIDE}\Z').match

    def __iter__(self) -> Iterator[Record]:
        ahead, lines, separator = self._ahead, self._lines, self._separator
        number = 0
        while (line := ahead.popleft() if ahead else next(lines, None)) is not None:
            number += 1
            more = 0
            if '"' not in line:
                cells = line.split(separator)
            elif self._opens(line):
                cells, more = self._across_lines(line, number)
            else:
                cells = self._split(line)
            self._recent.append(cells)
            yield number, cells, line
            number += more

    def _split(self, text: str) -> list[str]:
        found = self._cells(text + self._separator)
        return [inside.replace('""', '"') if inside else bare for inside, bare in found]

    def _across_lines(self, first: str, number: int) -> tuple[list[str], int]:
        """The cells of a row that leaves a quote open, and how many more lines it takes."""
        taken, closed = self._until_closed(first, number)
        alone = self._split(first)
        if closed:
            cells = self._split("\n".join([first, *taken]))
            fits = self.width is None or len(cells) >= self.width or len(alone) != self.width
            if fits and not self._are_rows(alone, taken, cells):
                return cells, len(taken)
            if fits:
                self.stray.append(number)
        self._ahead.extendleft(reversed(taken))
        return alone, 0

    def _until_closed(self, first: str, number: int) -> tuple[list[str], bool]:
        taken: list[str] = []
        size, reopened = len(first), 0
        while (line := self._next_line()) is not None:
            taken.append(line)
            size += len(line) + 1
            check_row_length(size, self._name, number)
            if '"' not in line or self._inside(line):
                continue
            if not (closing := self._closes(line)):
                break
            if not self._opens(line, closing.end()):
                return taken, True
            reopened += 1
            if reopened > (self.width or _NEIGHBOURS):
                break
        return taken, False

    def _next_line(self) -> str | None:
        return self._ahead.popleft() if self._ahead else next(self._lines, None)

    def _are_rows(self, alone: list[str], taken: list[str], joined: list[str]) -> bool:
        """Whether lines that form one well-quoted row are rather rows with two stray quotes.

        Each must be a whole row by itself. That also happens in ordinary prose, so they must
        repeat values of nearby rows, as labels do. If no column repeats, tabs are proof enough.
        """
        if len(alone) != self.width or self.width == 1:
            return False
        rows = [alone]
        for line in filter(None, taken):
            rows.append(self._split(line))
            if len(rows[-1]) != self.width:
                return False
        if len(joined) != self.width:
            return True
        while len(self._ahead) < _NEIGHBOURS and (after := next(self._lines, None)) is not None:
            self._ahead.append(after)
        following = [self._split(self._ahead[i]) for i in range(min(len(self._ahead), 20))]
        others = [row for row in [*self._recent, *following, joined] if len(row) == self.width]
        repeats = False
        for column in range(self.width):
            known = {row[column] for row in others} - {""}
            if sum(row[column] in known for row in rows) >= max(2, 0.6 * len(rows)):
                return True
            repeats |= 0 < 4 * len(known) <= len(others)
        return self._separator == "\t" and not repeats
