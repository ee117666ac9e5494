"""A folder per class, with one text per file."""

import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from textprior.runtime.display import counted
from textprior.runtime.errors import InputError, warn
from textprior.table.decoding import decode
from textprior.table.formats import binary_format, is_clutter
from textprior.table.frames import from_records
from textprior.table.limits import check_row_length
from textprior.table.options import BATCH_CHARACTERS, Reading
from textprior.table.source import open_source

_TABLES = {".csv", ".tsv", ".jsonl", ".parquet", ".arrow", ".feather", ".xlsx"}


def read_folder(folder: Path, reading: Reading) -> Iterator[pl.DataFrame]:
    """Columns file, label and text. A file outside any subfolder has no label."""
    guesses: dict[str, list[str]] = {}
    batch: list[dict] = []
    size = 0
    for path in _files(folder, reading.name):
        place = path.relative_to(folder)
        text = _text(path, reading.options.encoding, guesses)
        label = place.parts[0] if len(place.parts) > 1 else None
        batch.append({"file": place.as_posix(), "label": label, "text": text or None})
        size += len(text)
        if len(batch) >= reading.rows or size > BATCH_CHARACTERS:
            yield from_records(batch)
            batch, size = [], 0
    if batch:
        yield from_records(batch)
    for messages in guesses.values():
        warn(f"{messages[0]} That encoding of {counted(len(messages), 'file')} was guessed.")


def _text(path: Path, encoding: str | None, guesses: dict[str, list[str]]) -> str:
    def note(guess: str, message: str) -> None:
        guesses.setdefault(guess, []).append(message)

    if path.suffix.lower() in _TABLES:
        raise InputError(
            f"{path} is a table, but a folder is read as one subfolder per class with one text "
            "per file. To read tables, name the files themselves."
        )
    text = ""
    with open_source(path) as source:
        if kind := binary_format(source.head, source.name):
            raise InputError(f"{source.name} is a {kind} file, not a text. Remove it.")
        for part in decode(source.blocks, source.name, encoding, note):
            text += part
            check_row_length(len(text), source.name, 1)
    return text.removesuffix("\n")


def _files(folder: Path, name: str) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename or name}: {error.strerror}. Check the path.")

    def visible(names: list[str]) -> list[str]:
        return sorted(name for name in names if not is_clutter(name))

    visited = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        # A link may lead back up the tree.
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = visible(folders)
        paths = (Path(parent, file) for file in visible(files))
        yield from (path for path in paths if not path.is_fifo())
