"""Excel workbooks."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from textprior.inference.cells import as_text, fold, warn_that_ids_were_rounded
from textprior.inference.numbers import exact_text
from textprior.runtime.display import listed, quoted
from textprior.runtime.errors import InputError, warn
from textprior.table.grid import SAMPLE_ROWS, Record, find_header, grid_batches, read_header
from textprior.table.options import MAX_SHEET_CELLS, ReadContext, check_expansion

WORKBOOK = "xl/workbook.xml"
_ADDRESS = rb"""\sr\s*=\s*["']([A-Za-z]{0,9})([0-9]{1,12})["']"""
_EMPTY = re.compile(rb"<((?:\w+:)?(?:c|row))\b[^<>]*(?:/>|></\1>)")
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3})([0-9]{1,7}):[A-Z]{1,3}([0-9]{1,7})""")
_LONG_NUMBER = re.compile(
    _ADDRESS + rb"""(?![^<>]*\st=["']str)[^<>]*><v>-?(?:[0-9]{16}|[0-9.]+[eE]\+(?:1[5-9]|[2-9].))"""
)


class _Sheet:
    """One worksheet.

    cells: all of them, as strings.
    rounded: the places of the columns that have a number of more digits than Excel keeps.
    """

    def __init__(self, book: Any, title: str, xml: bytes) -> None:
        self.title = title
        self._load = partial(book.load_sheet, title, header_row=None, skip_rows=0)
        sheet = self._load(dtypes="string")
        self.visible = sheet.visible == "visible"
        # Empty columns on the left are not loaded.
        first = 1 + next((column.absolute_index for column in sheet.selected_columns), 0)
        self._merged = [
            (_column_number(letters) - first, int(top), int(bottom))
            for letters, top, bottom in _MERGED.findall(xml)
        ]
        self.cells = self._unmerged(sheet.to_polars())
        self.rounded = {_column_number(letters) - first for letters, _ in _LONG_NUMBER.findall(xml)}

    def cells_as(self, kind: str) -> pl.DataFrame:
        """Return the cells as one of fastexcel's types. Those that have no such value are null."""
        return self._unmerged(self._load(dtypes=kind).to_polars())

    def _unmerged(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Give a merged value to all its rows. It stays in one column, as a title must."""
        sources: dict[int, np.ndarray] = {}
        for place, top, bottom in self._merged:
            if 0 <= place < cells.width:
                if place not in sources:
                    sources[place] = np.arange(len(cells))
                sources[place][top:bottom] = top - 1
        return cells.with_columns(cells.to_series(i).gather(rows) for i, rows in sources.items())


def read_workbook(
    archive: zipfile.ZipFile, content: bytes, reading: ReadContext
) -> Iterator[pl.DataFrame]:
    """Read the sheet with most of the wanted columns; of those, the first that is visible."""
    sheet = _best_sheet(_sheets(archive, content, reading.name), reading)
    names, skip = read_header(_sample(sheet), reading)
    if not reading.options.columns:
        # Every row is as wide as the sheet, so a note beside the table is only another column.
        names += [f"column_{n + 1}" for n in range(len(names), sheet.cells.width)]
    for place, name in enumerate(names):
        if place in sheet.rounded and reading.wants(name):
            warn_that_ids_were_rounded(name)
    cells, real = _with_exact_numbers(sheet, names, skip, reading)
    for batch in grid_batches(islice(_records(cells), skip, None), names, reading):
        yield pl.DataFrame([c.cast(pl.Float64) if c.name in real else c for c in batch])


def _sheets(archive: zipfile.ZipFile, content: bytes, name: str) -> Iterator[_Sheet]:
    import fastexcel

    check_expansion(name, len(content), sum(member.file_size for member in archive.infolist()))
    book = fastexcel.read_excel(content)
    for title, xml in _worksheets(archive):
        _check_size(xml, name)
        yield _Sheet(book, title, xml)


def _best_sheet(sheets: Iterable[_Sheet], reading: ReadContext) -> _Sheet:
    ranks = {}
    for sheet in sheets:
        if header := find_header(_sample(sheet), reading.wanted):
            ranks[sheet] = header[1], sheet.visible
    if not ranks:
        raise InputError(f"{reading.name} is empty. It needs a header row and rows of data.")
    best = max(ranks, key=ranks.__getitem__)
    if others := [sheet.title for sheet in ranks if sheet is not best]:
        warn(
            f"{reading.name}: read the {'' if best.visible else 'hidden '}sheet "
            f"{quoted(best.title)} and not {listed(others)}. "
            "To use another, save it as a file of its own."
        )
    return best


def _with_exact_numbers(
    sheet: _Sheet, names: list[str], skip: int, reading: ReadContext
) -> tuple[pl.DataFrame, set[str]]:
    """Return the cells, with each real number or duration of a number column spelt exactly.

    Also return the names of those columns that need no text, because all their cells are real.
    """
    wanted = set(map(fold, reading.options.numbers))
    places = [i for i, name in enumerate(names[: sheet.cells.width]) if fold(name) in wanted]
    if not places:
        return sheet.cells, set()
    cells, real = sheet.cells, set()
    # A text is null as a boolean, though as a float it may be parsed.
    booleans, floats = sheet.cells_as("boolean"), sheet.cells_as("float")
    for place in places:
        texts = cells.to_series(place)
        is_real = booleans.to_series(place).is_not_null() & ~texts.is_in(["true", "false"])
        with_comma = reading.options.may_have_comma(names[place])
        spelt = [_spelt(number, with_comma) for number in floats.to_series(place)]
        texts = pl.Series(texts.name, spelt, pl.String).zip_with(is_real.fill_null(False), texts)
        # A sheet holds a duration as a time on its first days.
        is_duration = texts.str.contains(r"^(1899|1900)-\d\d-\d\d ").fill_null(False)
        if is_duration.any():
            lengths = map(as_text, sheet.cells_as("duration").to_series(place))
            texts = pl.Series(texts.name, lengths, pl.String).zip_with(is_duration, texts)
        all_real = (is_real | texts.is_null())[skip:].all() and names.count(names[place]) == 1
        if all_real and texts.str.ends_with("e0").any():
            real.add(names[place])
        cells = cells.with_columns(texts)
    return cells, real


def _spelt(number: float | None, with_comma: bool) -> str | None:
    if number is None:
        return None
    shown = float(f"{number:.15g}")  # the digits that Excel shows
    return exact_text(shown) if with_comma else as_text(shown)


def _worksheets(archive: zipfile.ZipFile) -> Iterator[tuple[str, bytes]]:
    """Yield each sheet's title and XML, for what fastexcel does not tell."""
    members = {name.lower(): name for name in archive.namelist()}
    parts = {
        link.get("Id"): "xl/" + link.attrib["Target"].lower().removeprefix("/").removeprefix("xl/")
        for link in ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        if link.get("Type", "").endswith("/worksheet")
    }
    for sheet in ElementTree.fromstring(archive.read(WORKBOOK)).iterfind(".//{*}sheet"):
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        if link in parts:
            yield sheet.attrib["name"], archive.read(members[parts[link]])


def _sample(sheet: _Sheet) -> list[Record]:
    return list(islice(_records(sheet.cells), SAMPLE_ROWS))


def _records(sheet: pl.DataFrame) -> Iterator[Record]:
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [cell or "" for cell in row]
        yield number, cells, " ".join(filter(None, cells))


def _check_size(xml: bytes, name: str) -> None:
    """fastexcel allocates the rectangle around all values, so a far one can exhaust memory."""
    # Twice: first the cells that are only formatted, then the rows that this leaves empty.
    found = re.findall(_ADDRESS, _EMPTY.sub(b"", _EMPTY.sub(b"", xml)))
    width = max([1, *map(_column_number, {letters for letters, _ in found})])
    height = max([1, *(int(row) for _, row in found)])
    if width * height > MAX_SHEET_CELLS:
        raise InputError(
            f"{name} has a sheet of {height:,} rows by {width:,} columns, past the limit "
            f"of {MAX_SHEET_CELLS:,} cells. Delete far-off cells, or save it as CSV."
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1]))
