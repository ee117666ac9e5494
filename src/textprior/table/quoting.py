"""The cells of one delimited row, under standard quoting or another writer's."""

import re

from textprior.table.options import Reading

_BACKSLASH = re.compile(r'\\([\\"])')
_FOREIGN = "read {count} with %s, which standard CSV lacks, the first at line {line}."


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
        if (quote := self.quote) not in text:
            return text.split(self.separator)
        found = self._cells(text + self.separator)
        return [inside.replace(2 * quote, quote) if inside else bare for inside, bare in found]

    def starts_quoted(self, text: str) -> bool:
        return bool(self._quoted(text + self.separator))

    def split_closed(self, text: str) -> list[str] | None:
        """`split`, or None if the text ends inside a quoted cell."""
        if (quote := self.quote) not in text:
            return text.split(self.separator)
        found = self._cells_or_rest(text + self.separator)
        if found[-1][1]:
            return None
        return [inside.replace(2 * quote, quote) if inside else bare for inside, _, bare in found]

    def fits(self, text: str, width: int) -> bool:
        """Whether it has `width` cells, and each that starts with a quote is well quoted."""
        found = self._cells(text + self.separator)
        return len(found) == width and not any(b.lstrip()[:1] == self.quote for _, b in found)


def foreign_cells(
    line: str, number: int, standard: Quoting, width: int, reading: Reading
) -> list[str] | None:
    """The cells of a row that is not valid as it stands, but is under another writer's quoting."""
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


def foreign_style(line: str) -> str | None:
    """What in a ragged row looks like another writer's quoting."""
    if re.search(r"""\\(?:["',;|\t]|$)""", line):
        return "a backslash as an escape"
    return "single quotes around a cell" if re.search(r"(?:^|[,;|\t]) *'", line) else None
