"""Parquet files and Excel workbooks."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import polars as pl

from textprior.runtime.display import listed, quoted
from textprior.runtime.errors import InputError, warn
from textprior.runtime.temporary import temporary_folder
from textprior.table.grid import SAMPLE_ROWS, find_header, grid_batches, read_header
from textprior.table.limits import MAX_SHEET_CELLS, check_expansion, check_width
from textprior.table.options import Reading
from textprior.table.records import Record
from textprior.table.source import BLOCK_BYTES, Source

_CELL_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{0,9})([0-9]{1,12})["']""")


def read_parquet(source: Source, reading: Reading) -> Iterator[pl.DataFrame]:
    with _on_disk(source) as path, _as_input_error(reading.name, "Parquet file"):
        scan = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
        check_width(len(scan.collect_schema()), reading.name)
        # A slice at a time: polars' own batches read far ahead of a slow consumer.
        step = max(reading.rows, 20_000)
        for start in range(0, max(scan.select(pl.len()).collect().item(), 1), step):
            frame = scan.slice(start, step).collect()
            yield from frame.iter_slices(reading.rows) if len(frame) else [frame]
            if len(frame) < step:
                return


def read_workbook(source: Source, reading: Reading) -> Iterator[pl.DataFrame]:
    """The first sheet that has the wanted columns, with its cells as strings."""
    import fastexcel

    with _on_disk(source) as path, _as_input_error(reading.name, "xlsx workbook"):
        _check_workbook(path, reading.name)
        book = fastexcel.read_excel(path.read_bytes())
        sheets = {
            title: book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for title in book.sheet_names
        }
    samples = {title: list(islice(_records(s), SAMPLE_ROWS)) for title, s in sheets.items()}
    headers = {title: find_header(sample, reading.wanted) for title, sample in samples.items()}
    scores = {title: header[1] for title, header in headers.items() if header is not None}
    if not scores:
        raise InputError(f"{reading.name} is empty. It needs a header row and rows of data.")
    title = max(scores, key=scores.__getitem__)
    if others := [other for other in scores if other != title]:
        warn(
            f"{reading.name}: read the sheet {quoted(title)} and not {listed(others)}. "
            "To use another, save it as a file of its own."
        )
    names, skip = read_header(samples[title], reading)
    if not reading.options.columns:
        # Every row is as wide as the sheet, so a note beside the table is only another column.
        names += [f"column_{n + 1}" for n in range(len(names), sheets[title].width)]
    yield from grid_batches(islice(_records(sheets[title]), skip, None), names, reading)


def _records(sheet: pl.DataFrame) -> Iterator[Record]:
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [cell or "" for cell in row]
        yield number, cells, " ".join(filter(None, cells))


def _check_workbook(path: Path, name: str) -> None:
    """The reader allocates a sheet's whole rectangle, so one far-off cell can exhaust memory."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        check_expansion(name, path.stat().st_size, sum(member.file_size for member in members))
        for member in members:
            width, height = 1, 1
            with archive.open(member) as file:
                while block := file.read(BLOCK_BYTES) + file.readline(100):
                    found = _CELL_ADDRESS.findall(block)
                    width = max([width, *map(_column_number, {letters for letters, _ in found})])
                    height = max([height, *(int(row) for _, row in found)])
            if width * height > MAX_SHEET_CELLS:
                raise InputError(
                    f"{name} has a sheet of {height:,} rows by {width:,} columns, past the limit "
                    f"of {MAX_SHEET_CELLS:,} cells. Delete far-off cells, or save it as CSV."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


@contextmanager
def _on_disk(source: Source) -> Iterator[Path]:
    """These formats keep their index at the end, so a pipe or a .gz is copied out first."""
    if source.path is not None:
        yield source.path
        return
    with temporary_folder() as folder:
        path = Path(folder, "table")
        with path.open("wb") as file:
            file.writelines(source.blocks)
        yield path


@contextmanager
def _as_input_error(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, Warning):
        raise
    # Damaged files make these libraries raise errors of many types, and panic.
    except (Exception, pl.exceptions.PanicException) as error:
        raise InputError(
            f"{name} is not a readable {kind}: {quoted(error, 120)}. "
            "Copy or save it again, or give its true format with --format."
        ) from error
