"""Frames out to a file or standard output, a batch at a time."""

import gzip
import io
import math
import os
import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from textprior.inference.cells import as_text
from textprior.runtime.atomic import atomic_write, check_writable
from textprior.runtime.display import counted, listed, printable
from textprior.runtime.errors import InputError, Parameter, warn
from textprior.runtime.temporary import temporary_folder
from textprior.table.formats import format_of, is_gzipped
from textprior.table.frames import common_type, convert

FilePath = str | os.PathLike[str]

_WRITABLE = ("csv", "tsv", "json", "jsonl", "parquet", "xlsx")
# A formula starts with a sign, and can do nothing without a letter or a digit.
_FORMULA = r"(?s)^\s*[=+\-@＝＋－＠].*[\p{L}\p{N}]"
_NUMBER = (
    r"^\s*[+-]\s?\p{Sc}?\s?[0-9.,]*[0-9]([\s'’][0-9]{3})*[0-9.,]*([eE][+-]?[0-9]+)?"
    r"\s*[%\p{Sc}]?\s*$"
)
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_576, 16_384, 32_767
_EXACT = 10**15  # Excel keeps 15 digits of a number


def check_output(path: FilePath | None) -> None:
    """Refuse now what `write_batches` would refuse after the work is done."""
    if path is not None and str(path) != "-":
        check_writable(path)
        _format(path)


def write_batches(
    batches: Iterable[pl.DataFrame], path: FilePath | None, raw: bool = False
) -> None:
    """Write frames with the same columns, in the format of the extension; None is standard output.

    The earlier file stays as it was unless every batch is written. In CSV and TSV, a cell that a
    spreadsheet would run is marked as text, unless `raw`.
    """
    if path is None or str(path) == "-":
        for chunk in _delimited(batches, ",", raw):
            _show(chunk)
        return
    kind = _format(path)
    with ExitStack() as stack:
        file: Any = stack.enter_context(atomic_write(path))
        if is_gzipped(path):
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        if kind == "parquet":
            _parquet(batches, file)
        elif kind == "xlsx":
            _workbook(batches, file)
        elif kind in ("json", "jsonl"):
            file.writelines(_json(batches) if kind == "json" else map(_json_lines, batches))
        else:
            file.writelines(_delimited(batches, "\t" if kind == "tsv" else ",", raw))


def _format(path: FilePath) -> str:
    kind = format_of(path)
    if kind is None and Path(path).exists() and not Path(path).is_file():
        return "csv"  # a pipe or a device, such as /dev/stdout
    if kind not in _WRITABLE:
        raise InputError(
            f"Cannot tell from its name how to write {path}. End the name in "
            f"{', '.join('.' + name for name in _WRITABLE)}, and add .gz to compress it."
        )
    return kind


def _show(chunk: bytes) -> None:
    if sys.stdout.isatty() or not hasattr(sys.stdout, "buffer"):
        sys.stdout.write(printable(chunk.decode()) if sys.stdout.isatty() else chunk.decode())
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(chunk)
    sys.stdout.flush()


def _delimited(batches: Iterable[pl.DataFrame], separator: str, raw: bool) -> Iterator[bytes]:
    marked: Counter[str] = Counter()
    for index, batch in enumerate(batches):
        # Numbered, because polars takes a name such as ^a$ for a pattern.
        body = [_flat(column.alias(str(i))) for i, column in enumerate(batch)]
        header = [pl.Series(str(i), [name]) for i, name in enumerate(batch.columns)]
        for columns in [header, body] if index == 0 else [body]:
            frame = pl.DataFrame(columns if raw else [_inert(cells, marked) for cells in columns])
            # polars writes to memory only, so that a full disk is Python's own OSError.
            buffer = io.BytesIO()
            empty = '""' if frame.width == 1 else ""
            frame.write_csv(buffer, include_header=False, separator=separator, null_value=empty)
            yield buffer.getvalue()
    if marked:
        names = listed([batch.columns[int(place)] for place in marked])
        warn(
            f"Put a ' before {counted(marked.total(), 'cell')} of {names} that a "
            "spreadsheet would run as a formula. For exact cells, pass ",
            Parameter("raw", True),
            ", or write .xlsx.",
        )


def _flat(column: pl.Series) -> pl.Series:
    if column.dtype.is_numeric() or column.dtype in (pl.String, pl.Boolean, pl.Date, pl.Datetime):
        return column
    return convert(column, pl.String())


def _inert(column: pl.Series, marked: Counter[str]) -> pl.Series:
    """Put a ' before each cell that a spreadsheet would run, and count them in `marked`."""
    if column.dtype != pl.String:
        return column
    formula = column.str.contains(_FORMULA).fill_null(False)
    if formula.any():
        formula &= ~column.str.contains(_NUMBER).fill_null(False)
    if not formula.any():
        return column
    marked[column.name] += int(formula.sum())
    return ("'" + column).zip_with(formula, column).alias(column.name)


def _json_lines(batch: pl.DataFrame) -> bytes:
    columns = [convert(c, pl.String()) if c.dtype == pl.Binary else c for c in batch]
    buffer = io.BytesIO()
    pl.DataFrame(columns).write_ndjson(buffer)
    return buffer.getvalue()


def _json(batches: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    yield b"["
    lead = b"\n"
    for batch in batches:
        if len(batch):
            yield lead + _json_lines(batch).rstrip(b"\n").replace(b"\n", b",\n")
            lead = b",\n"
    yield b"\n]\n"


def _parquet(batches: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """A Parquet column has one type, which is known only after the last batch; so spool them."""
    with temporary_folder() as folder:
        parts: dict[Path, pl.Schema] = {}
        for index, batch in enumerate(batches):
            parts[Path(folder, f"{index}.parquet")] = batch.schema
            _spool(batch, Path(folder, f"{index}.parquet"))
        names = list(next(iter(parts.values()), ()))
        types = {name: common_type(schema[name] for schema in parts.values()) for name in names}
        for part, schema in parts.items():
            if dict(schema) != types:
                frame = pl.read_parquet(part.read_bytes())
                _spool(pl.DataFrame([convert(c, types[c.name]) for c in frame]), part)
        whole = pl.scan_parquet(list(parts), glob=False) if parts else pl.LazyFrame()
        try:
            whole.sink_parquet(file, row_group_size=20_000)
        except pl.exceptions.PolarsError as error:
            raise OSError(str(error)) from error


def _spool(frame: pl.DataFrame, path: Path) -> None:
    buffer = io.BytesIO()
    frame.write_parquet(buffer, compression="lz4", statistics=False)
    path.write_bytes(buffer.getvalue())


def _workbook(batches: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """Write a workbook in which text is only ever text."""
    import xlsxwriter

    with temporary_folder() as folder:
        path = Path(folder, "book")
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        try:
            with xlsxwriter.Workbook(path, options) as book:
                _write_sheet(batches, book.add_worksheet(), book.add_format())
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from error
        with path.open("rb") as whole:
            shutil.copyfileobj(whole, file)


def _write_sheet(batches: Iterable[pl.DataFrame], sheet: Any, plain_style: Any) -> None:
    row = 0
    for batch in batches:
        for cells in [*([] if row else [batch.columns]), *batch.rows()]:
            _check_sheet(row + 1, _SHEET_ROWS, "rows")
            _check_sheet(len(cells), _SHEET_COLUMNS, "columns")
            for column, cell in enumerate(cells):
                _write_cell(sheet, row, column, cell, plain_style)
            row += 1


def _write_cell(sheet: Any, row: int, column: int, cell: Any, plain_style: Any) -> None:
    is_exact_integer = type(cell) is int and abs(cell) < _EXACT
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif is_exact_integer or (type(cell) is float and math.isfinite(cell)):
        sheet.write_number(row, column, cell)
    elif text := as_text(cell):
        _check_sheet(len(text), _CELL_CHARACTERS, f"characters in a cell, which row {row:,} passes")
        if text.startswith("<r>") and text.endswith("</r>"):
            # The writer would take this for its own markup, and copy it in unescaped.
            sheet.write_rich_string(row, column, text[0], plain_style, text[1:])
        else:
            sheet.write_string(row, column, text)


def _check_sheet(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"An xlsx sheet has a limit of {limit:,} {what}. Write .csv or .parquet instead."
        )
