"""Excel workbooks."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl

from textprior.inference.cells import warn_that_ids_were_rounded
from textprior.runtime.display import listed, quoted
from textprior.runtime.errors import InputError, warn
from textprior.table.grid import grid_batches
from textprior.table.header import SAMPLE_ROWS, find_header, read_header
from textprior.table.limits import MAX_SHEET_CELLS, check_expansion
from textprior.table.options import Reading
from textprior.table.records import Record

WORKBOOK = "xl/workbook.xml"
_ADDRESS = rb"""\sr\s*=\s*["']([A-Za-z]{0,9})([0-9]{1,12})["']"""
_EMPTY = re.compile(rb"<((?:\w+:)?(?:c|row))\b[^<>]*(?:/>|></\1>)")
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3})([0-9]{1,7}):[A-Z]{1,3}([0-9]{1,7})""")
_LONG_NUMBER = re.compile(
    _ADDRESS + rb"""(?![^<>]*\st=["']str)[^<>]*><v>-?(?:[0-9]{16}|[0-9.]+[eE]\+(?:1[5-9]|[2-9].))"""
)


@dataclass(frozen=True)
class _Sheet:
    """rounded: the places of the columns that have a number of more digits than Excel keeps."""

    title: str
    cells: pl.DataFrame
    visible: bool
    rounded: list[int]


def read_workbook(sheets: list[_Sheet], reading: Reading) -> Iterator[pl.DataFrame]:
    """The sheet with most of the wanted columns; of those, the first that is visible."""
    found = []
    for sheet in sheets:
        sample = list(islice(_records(sheet.cells), SAMPLE_ROWS))
        if header := find_header(sample, reading.wanted):
            found.append((header[1], sheet, sample))
    if not found:
        raise InputError(f"{reading.name} is empty. It needs a header row and rows of data.")
    _, sheet, sample = max(found, key=lambda one: (one[0], one[1].visible))
    if others := [other.title for _, other, _ in found if other is not sheet]:
        warn(
            f"{reading.name}: read the {'' if sheet.visible else 'hidden '}sheet "
            f"{quoted(sheet.title)} and not {listed(others)}. "
            "To use another, save it as a file of its own."
        )
    names, skip = read_header(sample, reading)
    if not reading.options.columns:
        # Every row is as wide as the sheet, so a note beside the table is only another column.
        names += [f"column_{n + 1}" for n in range(len(names), sheet.cells.width)]
    for name in (names[place] for place in sheet.rounded if place < len(names)):
        if reading.wants(name):
            warn_that_ids_were_rounded(name)
    yield from grid_batches(islice(_records(sheet.cells), skip, None), names, reading)


def load_sheets(path: Path, name: str) -> list[_Sheet]:
    """Every worksheet, with its cells as strings."""
    import fastexcel

    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        check_expansion(name, path.stat().st_size, unpacked)
        book, sheets = fastexcel.read_excel(path.read_bytes()), []
        for title, xml in _worksheets(archive):
            _check_size(xml, name)
            sheet = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            # Empty columns on the left are not loaded.
            first = 1 + next((column.absolute_index for column in sheet.selected_columns), 0)
            cells = _unmerged(sheet.to_polars(), xml, first)
            long = {_column_number(letters) - first for letters, _ in _LONG_NUMBER.findall(xml)}
            sheets.append(_Sheet(title, cells, sheet.visible == "visible", sorted(long)))
        return sheets


def _worksheets(archive: zipfile.ZipFile) -> Iterator[tuple[str, bytes]]:
    """Each sheet's title and XML, for what fastexcel does not tell."""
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


def _unmerged(cells: pl.DataFrame, xml: bytes, first_column: int) -> pl.DataFrame:
    """A merged value belongs to all its rows. It stays in one column, as a title must."""
    sources: dict[int, np.ndarray] = {}
    for letters, top, bottom in _MERGED.findall(xml):
        if 0 <= (place := _column_number(letters) - first_column) < cells.width:
            if place not in sources:
                sources[place] = np.arange(len(cells))
            sources[place][int(top) : int(bottom)] = int(top) - 1
    return cells.with_columns(cells.to_series(i).gather(rows) for i, rows in sources.items())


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
