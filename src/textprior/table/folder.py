"""Folders: a subfolder per class with one text per file, or the parts of one table."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from textprior.inference.cells import as_text
from textprior.runtime.display import counted
from textprior.runtime.errors import InputError, Part, warn
from textprior.table.decoding import decode
from textprior.table.formats import TABLE_FORMATS, binary_format, format_of, is_clutter
from textprior.table.lines import batches_of
from textprior.table.mail import mail_rows, mailbox_label
from textprior.table.options import ReadContext, check_row_length
from textprior.table.source import Source, open_source, source_name

_TABLES = {".csv", ".tsv", ".jsonl", ".parquet", ".arrow", ".feather", ".xlsx"}
_PARTITION = re.compile(r"([^=]+)=(.*)")
_PART_NAME = re.compile(r"part[-._]?[0-9]")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def files_in(folder: Path, name: str) -> list[Path]:
    """Return the visible files at any depth, in order."""

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename or name}: {error.strerror}. Check the path.")

    def visible(names: list[str]) -> list[str]:
        return sorted(name for name in names if not is_clutter(name))

    found, visited = [], set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        # A link may lead back up the tree.
        real = Path(parent).resolve()
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = visible(folders)
        paths = (Path(parent, file) for file in visible(files))
        found += [path for path in paths if not path.is_fifo()]
    return found


def table_parts(folder: Path, files: list[Path]) -> list[Path]:
    """Return the files of a table that was written in parts, as by pandas or Spark, or else none.

    Other tables in one folder, such as train.csv and test.csv, must not be taken for one.
    """
    parts = []
    for path in files:
        names = path.relative_to(folder).parts
        if names[0] == "_delta_log":
            raise InputError(
                f"{source_name(folder)} is a Delta table, whose files may hold deleted rows. "
                "Export it as Parquet."
            )
        if any(name.startswith("_") and "=" not in name for name in names):
            continue  # bookkeeping, such as _SUCCESS
        is_part = _PARTITION.fullmatch(path.parent.name) or _PART_NAME.match(path.name)
        if not is_part or not _is_table(path):
            return []
        parts.append(path)
    return parts


def partition_of(path: Path) -> dict[str, str | int | None]:
    """Return the columns that a file's folders stand for, as in `team=sales/year=2024/`."""
    columns: list[tuple[str, str | int | None]] = []
    for folder in path.parents:
        found = _PARTITION.fullmatch(as_text(folder.name) or "")
        if not found:
            break
        text = unquote(found[2])
        value = int(text) if re.fullmatch("0|-?[1-9][0-9]{0,17}", text) else text
        columns.append((unquote(found[1]), None if text in ("", _HIVE_NULL) else value))
    return dict(reversed(columns))


def read_folder(
    folder: Path, files: list[Path], reading: ReadContext, mails: bool
) -> Iterator[pl.DataFrame]:
    """Read the columns file, label and text. With `mails`, a file of any name is a mail."""
    guesses: dict[str, list[Part]] = {}

    def rows() -> Iterator[dict]:
        for path in files:
            place = path.relative_to(folder)
            label = place.parts[0] if len(place.parts) > 1 else None
            kind = "mbox" if path.name == "mbox" else format_of(path)
            with open_source(path) as source:
                if kind == "mbox":
                    label = label or mailbox_label(path)
                    yield from mail_rows(source, kind, place.as_posix(), label, reading)
                elif kind == "eml" or mails:
                    yield from mail_rows(source, "eml", place.as_posix(), label, reading)
                else:
                    text = _text(source, path, reading.options.encoding, guesses)
                    yield {"file": place.as_posix(), "label": label, "text": text or None}

    yield from batches_of(rows(), reading)
    for messages in guesses.values():
        warn(messages[0], f" That encoding of {counted(len(messages), 'file')} was guessed.")


def _is_table(path: Path) -> bool:
    if format_of(path) in TABLE_FORMATS:
        return True
    with open_source(path) as source:  # Hive gives its files no extension
        return binary_format(source.head, source.name) == "parquet"


def _text(source: Source, path: Path, encoding: str | None, guesses: dict[str, list[Part]]) -> str:
    def note(guess: str, message: Part) -> None:
        guesses.setdefault(guess, []).append(message)

    if path.suffix.lower() in _TABLES:
        raise InputError(
            f"{source.name} is a table, but a folder is read as one subfolder per class with one "
            "text per file. To read tables, name the files themselves."
        )
    if kind := binary_format(source.head, source.name):
        raise InputError(f"{source.name} is a {kind} file, not a text. Remove it.")
    text = ""
    for part in decode(source.blocks, source.name, encoding, note):
        text += part
        check_row_length(len(text), source.name, 1)
    return text.removesuffix("\n")
