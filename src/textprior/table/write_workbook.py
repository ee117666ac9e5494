"""Frames out to an Excel workbook, in which text is only ever text."""

import math
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl
import xlsxwriter

from textprior.inference.cells import as_text
from textprior.runtime.errors import InputError
from textprior.runtime.temporary import temporary_folder

_ROWS, _COLUMNS, _CHARACTERS = 1_048_576, 16_384, 32_767
_EXACT = 10**15  # Excel keeps 15 digits of a number


def write_workbook(batches: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    with temporary_folder() as folder:
        path, options = Path(folder, "book"), {"constant_memory": True, "tmpdir": folder}
        try:
            with xlsxwriter.Workbook(path, options | {"use_zip64": True}) as book:
                _write_sheet(batches, book.add_worksheet(), book.add_format())
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from error
        with path.open("rb") as whole:
            shutil.copyfileobj(whole, file)


def _write_sheet(batches: Iterable[pl.DataFrame], sheet: Any, plain_style: Any) -> None:
    row = 0
    for batch in batches:
        for cells in [*([] if row else [batch.columns]), *batch.rows()]:
            _check(row + 1, _ROWS, "rows")
            _check(len(cells), _COLUMNS, "columns")
            for column, cell in enumerate(cells):
                _write_cell(sheet, row, column, cell, plain_style)
            row += 1


def _write_cell(sheet: Any, row: int, column: int, cell: Any, plain_style: Any) -> None:
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif math.isfinite(cell) if type(cell) is float else type(cell) is int and abs(cell) < _EXACT:
        sheet.write_number(row, column, cell)
    elif text := as_text(cell):
        _check(len(text), _CHARACTERS, f"characters in a cell, which row {row:,} passes")
        if text.startswith("<r>") and text.endswith("</r>"):
            # The writer would take this for its own markup, and copy it in unescaped.
            sheet.write_rich_string(row, column, text[0], plain_style, text[1:])
        else:
            sheet.write_string(row, column, text)


def _check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"An xlsx sheet has a limit of {limit:,} {what}. Write .csv or .parquet instead."
        )
