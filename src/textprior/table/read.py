"""Users' files as frames: the choice of a reader, and what holds for all of them."""

import os
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path, PurePosixPath

import polars as pl

from textprior.inference.rows import fold, nested_cells, parent_of
from textprior.runtime.display import listed, printable, quoted
from textprior.runtime.errors import InputError, Parameter, RowNumber, warn
from textprior.runtime.memory import TooLarge, memory_limit, show_bytes
from textprior.runtime.reading import open_for_reading
from textprior.table.columnar import read_arrow, read_parquet
from textprior.table.decoding import decode, split_lines
from textprior.table.delimited import read_delimited
from textprior.table.folder import files_in, partition_of, read_folder, table_parts
from textprior.table.formats import FORMATS, binary_format, format_of, is_clutter
from textprior.table.frames import as_series, concat, with_exact_numbers
from textprior.table.json_tables import read_json, read_json_lines
from textprior.table.lines import is_fasttext, read_fasttext, read_ss
from textprior.table.mail import mail_format, read_mails
from textprior.table.options import (
    MAX_ROW_CHARACTERS,
    ReadContext,
    ReadOptions,
    check_expansion,
    check_row_length,
)
from textprior.table.source import (
    Source,
    on_disk,
    open_source,
    refusing_damage,
    source_name,
    source_of,
)
from textprior.table.workbook import WORKBOOK, read_workbook

__all__ = ["ReadOptions", "read_batches", "read_table"]

FilePath = str | os.PathLike[str]

_MARKUP = re.compile(r"\s*<(?:\?xml|!doctype|html)\b", re.IGNORECASE)
_DOCUMENTS = {
    "xl/workbook.bin": "an xlsb workbook",
    "content.xml": "an OpenDocument file",
    "word/document.xml": "a Word document",
    "Index/Document.iwa": "a Numbers or Pages document",
}
_BINARY_READERS = {"parquet": read_parquet, "arrow": read_arrow}
_LINE_READERS: dict[str, Callable[..., Iterator[pl.DataFrame]]] = {
    "jsonl": read_json_lines,
    "fasttext": read_fasttext,
    "ss": read_ss,
}


def read_table(
    paths: Sequence[FilePath] | FilePath,
    options: ReadOptions | None = None,
    wanted: Sequence[str] | None = None,
) -> pl.DataFrame:
    """Return all the rows of all the files, matched by column name. `-` is standard input."""
    files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not files:
        raise InputError("Give at least one file to read.")
    options = options or ReadOptions()
    spellings: dict[str, str] = {}
    frames = []
    size, room = 0.0, memory_limit() / 2
    for path in files:
        batches = []
        for batch in read_batches(path, options, wanted=wanted):
            batches.append(_respelt(batch, spellings))
            # Besides its characters, a string takes 16 bytes.
            size += batch.estimated_size() + 16 * batch.height * batch.width
            if size > room:
                raise TooLarge(
                    f"{source_name(path)} takes the table past the limit of {show_bytes(room)}, "
                    "half of this machine's memory. Use fewer rows or columns, or a larger machine."
                )
        frames.append(concat(batches, options.may_have_comma))
    table = concat(frames, options.may_have_comma) if len(frames) > 1 else frames[0]
    for path, frame in zip(files, frames, strict=True):
        absent = [name for name in table.columns if name not in frame]
        needed = [name for name in absent if fold(name) in map(fold, wanted or ())]
        if needed:
            raise InputError(
                f"{source_name(path)} has no column {listed(needed)}, which another file has. "
                f"Its columns are {listed(frame.columns, 20)}. Name the columns alike in all files."
            )
        if absent:
            warn(f"{source_name(path)} has no column {listed(absent)}; its rows are empty there.")
    return table


def read_batches(
    path: FilePath,
    options: ReadOptions | None = None,
    rows: int = 20_000,
    wanted: Sequence[str] | None = None,
) -> Iterator[pl.DataFrame]:
    """Yield one file as frames of at most `rows` rows. A header alone gives one empty frame.

    Delimited cells are strings, and empty ones null. A batch has every column of those before it.
    `wanted` names every column that the caller will use, the text first. They help to find the
    header, and may be nested keys. Other columns are left out where they would cost much.
    """
    reading = ReadContext(source_name(path), options or ReadOptions(), rows, wanted)
    spellings: dict[str, str] = {}
    seen: dict[str, pl.DataType] = {}
    done = 0
    try:
        for batch in _read(path, reading):
            if seen and not len(batch):
                continue
            _check_cells(batch, reading.name, done)
            done += len(batch)
            batch = _with_nested_keys(_respelt(batch, spellings), reading)
            seen.update(batch.schema)
            if batch.columns != list(seen):
                absent = [pl.lit(None, seen[n]).alias(n) for n in seen if n not in batch]
                padded = batch.with_columns(absent)
                batch = pl.DataFrame([padded[name] for name in seen])
            if seen:
                yield batch
    except RecursionError as error:
        raise InputError(f"{reading.name} is nested too deeply to be a table.") from error
    reading.report()
    if not seen:
        raise InputError(
            f"{reading.name} has no rows. Check the path and ", Parameter("format"), "."
        )


def _check_cells(batch: pl.DataFrame, name: str, rows_before: int) -> None:
    """Apply the limit on a row's length, which formats without lines have not met yet."""
    for column in batch:
        if column.dtype == pl.String and column.estimated_size() > MAX_ROW_CHARACTERS:
            row = column.str.len_bytes().arg_max() or 0
            check_row_length(len(column[row]), name, RowNumber(rows_before + row + 1))


def _respelt(frame: pl.DataFrame, spellings: dict[str, str]) -> pl.DataFrame:
    """Name each column as it was first spelt: `Text ` after `text` is `text`."""
    names, taken = {}, set(frame.columns)
    for name in frame.columns:
        first = spellings.setdefault(fold(name), name)
        if first not in taken:
            names[name] = first
            taken.add(first)
    return frame.rename(names) if names else frame


def _with_nested_keys(batch: pl.DataFrame, reading: ReadContext) -> pl.DataFrame:
    for name in reading.wanted:
        parent = parent_of(batch.columns, name)
        cells = nested_cells(batch[parent].to_list(), parent, name) if parent else None
        if cells is not None:
            if reading.options.may_have_comma(name):
                cells = with_exact_numbers(cells)
            batch = pl.DataFrame([*batch, as_series(cells, name)])
    return batch


def _read(path: FilePath, reading: ReadContext) -> Iterator[pl.DataFrame]:
    given = _given_format(reading)
    if given and given not in FORMATS:
        raise InputError(f"There is no format {quoted(given)}. Use one of {', '.join(FORMATS)}.")
    is_folder = given == "folder" or (str(path) != "-" and os.path.isdir(path))  # noqa: PTH112
    if not is_folder:
        yield from _read_file(path, reading)
        return
    files = files_in(Path(path), reading.name)
    parts = table_parts(Path(path), files)
    if not parts:
        yield from read_folder(Path(path), files, reading, mails=given == "eml")
    for part in parts:
        part_reading = ReadContext(source_name(part), reading.options, reading.rows, reading.asked)
        yield from _read_file(part, part_reading)
        part_reading.report()


def _read_file(path: FilePath, reading: ReadContext) -> Iterator[pl.DataFrame]:
    partition = partition_of(Path(path))
    with open_source(path) as source:
        for batch in _read_source(reading, source, path):
            own = set(map(fold, batch.columns))
            more = [
                as_series([value] * len(batch), name)
                for name, value in partition.items()
                if fold(name) not in own
            ]
            yield batch.hstack(more)


def _given_format(reading: ReadContext) -> str | None:
    return reading.options.format and reading.options.format.lower().lstrip(".")


def _read_source(
    reading: ReadContext, source: Source, path: FilePath, unpacked: bool = False
) -> Iterator[pl.DataFrame]:
    given = _given_format(reading)
    given = None if given == "folder" else given
    named = given or format_of(path)
    kind = binary_format(source.head, source.name) or named
    if kind in ("zip", "xlsx"):
        return _read_zip(source, reading, "xlsx workbook" if named == "xlsx" else "zip", unpacked)
    if kind in _BINARY_READERS:
        return _BINARY_READERS[kind](source, reading)
    mail = kind or mail_format(source.head)
    if mail in ("eml", "mbox"):
        return read_mails(source, mail, Path(path), reading)
    return _read_text(source, reading, named, forced=bool(given))


def _read_text(
    source: Source, reading: ReadContext, named: str | None, forced: bool
) -> Iterator[pl.DataFrame]:
    texts = decode(source.blocks, source.name, reading.options.encoding)
    head = next(texts)
    texts = chain([head], texts)
    kind = named if forced else _sniff(head.lstrip(), named)
    if kind is None and not reading.options.columns and _MARKUP.match(head):
        raise InputError(f"{source.name} is XML or HTML. Save the table as CSV or xlsx.")
    if kind == "json":
        return read_json(texts, reading)
    lines = split_lines(texts, source.name)
    if kind in _LINE_READERS:
        return _LINE_READERS[kind](lines, reading)
    return read_delimited(lines, reading, "\t" if kind == "tsv" else ",")


def _sniff(head: str, named: str | None) -> str | None:
    """Return the format. A name such as .txt says nothing, and .json and .jsonl get swapped."""
    if named not in (None, "json", "jsonl"):
        return named
    first, _, rest = head.partition("\n")
    if first.startswith("{"):
        if rest.lstrip().startswith("{") and first.rstrip().endswith("}"):
            return "jsonl"
        return "jsonl" if named == "jsonl" and first.strip() != "{" else "json"
    if first.startswith("[") and (named or head[1:].lstrip()[:1] in '{["]'):
        return "json"
    if named is None and is_fasttext(head):
        return "fasttext"
    if named is None and first.count("\t\t") == 3 and "<sssss>" in head:
        return "ss"
    return named


def _read_zip(
    source: Source, reading: ReadContext, kind: str, inner: bool
) -> Iterator[pl.DataFrame]:
    """Read a workbook, which is a zip, or a zip's one table. `kind` is what a refusal calls it."""
    with on_disk(source) as path, open_for_reading(path) as packed:
        with refusing_damage(source.name, kind):
            archive = zipfile.ZipFile(packed)
        if WORKBOOK in archive.namelist():
            with refusing_damage(source.name, "xlsx workbook"):
                packed.seek(0)
                yield from read_workbook(archive, packed.read(), reading)
            return
        member = _table_in(archive, source.name)
        if inner:
            raise InputError(f"{source.name} is a zip inside a zip. Unpack it.")
        check_expansion(source.name, path.stat().st_size, member.file_size)
        name = f"{source.name} ({printable(member.filename)})"
        with refusing_damage(source.name, kind), archive.open(member.filename) as file:
            yield from _read_source(reading, source_of(file, name), member.filename, unpacked=True)


def _table_in(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    for part in _DOCUMENTS.keys() & set(archive.namelist()):
        raise InputError(f"{name} is {_DOCUMENTS[part]}. Save it as xlsx or CSV.")
    files = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not any(map(is_clutter, PurePosixPath(member.filename).parts))
    ]
    tables = [member for member in files if format_of(member.filename)] or files
    if len(tables) != 1:
        raise InputError(
            f"{name} holds {listed([member.filename for member in tables]) or 'no file'}, but a "
            "zip must hold one table. Unpack it, and name the files or the folder."
        )
    return tables[0]
