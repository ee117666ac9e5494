"""JSON documents and JSON Lines."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import polars as pl

from textprior.inference.cells import fold
from textprior.runtime.display import counted, listed, quoted
from textprior.runtime.errors import InputError
from textprior.table.decoding import split_lines
from textprior.table.exports import plain_row
from textprior.table.frames import as_frame
from textprior.table.limits import MAX_JSON_CHARACTERS
from textprior.table.lines import BadLine, frame_of, read_lines
from textprior.table.options import Reading


def read_json_lines(lines: Iterable[str], reading: Reading) -> Iterator[pl.DataFrame]:
    decode = _decoder(reading).decode

    def parse(line: str, number: int) -> dict:
        try:
            row = decode(line)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "too long a number, or too deep")
            raise BadLine(f"{quoted(line)} is not valid JSON ({reason})", "Correct it") from error
        if not isinstance(row, dict):
            raise BadLine(f"{quoted(line)} is not an object", 'Write each row as {"text": "…"}')
        try:
            return plain_row(row, number, reading)
        except InputError as error:
            raise InputError(f"{reading.name}: {error}") from error

    return read_lines(lines, parse, reading)


def read_json(texts: Iterable[str], reading: Reading) -> Iterator[pl.DataFrame]:
    """One JSON document, which is read whole. JSON Lines under this name are read too."""
    parts, size = [], 0
    for part in texts:
        parts.append(part)
        if (size := size + len(part)) > MAX_JSON_CHARACTERS:
            raise InputError(
                f"{reading.name} is past the limit of {MAX_JSON_CHARACTERS:,} characters for one "
                "JSON document. Save it as JSON Lines, which has no limit."
            )
    text = "".join(parts)
    try:
        document = _decoder(reading).decode(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and text.lstrip().startswith("{"):
            yield from read_json_lines(split_lines(parts, reading.name), reading)
            return
        raise InputError(
            f"{reading.name}, line {error.lineno:,}, column {error.colno:,}: not valid JSON "
            f"({error.msg}). Correct it, or give the file's true format with --format."
        ) from error
    except BadLine as error:
        raise InputError(f"{reading.name}: {error.args[0]}. {error.args[1]}.") from error
    except ValueError as error:
        raise InputError(f"{reading.name}: a number is too long. Put it in quotes.") from error
    try:
        frame = _table_in(document, reading)
    except InputError as error:
        raise InputError(f"{reading.name}: {error}") from error
    yield from frame.iter_slices(reading.rows) if len(frame) else [frame]


def _table_in(document: Any, reading: Reading) -> pl.DataFrame:
    """A list of rows, bare or under one key; columns by name; or the layouts that pandas writes."""
    if isinstance(document, list):
        if reading.options.columns and all(isinstance(row, list) for row in document):
            return _zipped(list(reading.options.columns), document)
        if all(isinstance(row, str) for row in document):
            return as_frame(document, reading.wanted[0])
        for number, row in enumerate(document, 1):
            if not isinstance(row, dict):
                raise InputError(f'item {number:,} is not an object such as {{"text": "…"}}.')
        return _of_rows(document, reading)
    if not isinstance(document, dict) or not document:
        raise InputError('it holds no table. Give a list of objects: [{"text": "…"}].')
    values, wanted = list(document.values()), {fold(name) for name in reading.wanted}
    named = [value for key, value in document.items() if fold(key) in wanted]
    if any(not isinstance(value, list | dict) for value in named):
        return _of_rows([document], reading)
    if not named and all(isinstance(document.get(key), list) for key in ("columns", "data")):
        return _zipped(document["columns"], document["data"])
    tables = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    if not named and len(tables) > 1:
        raise InputError("it holds several lists of rows. Save each as a file of its own.")
    if not named and tables:
        return _table_in(tables[0], reading)
    if all(isinstance(value, list) for value in values):
        return as_frame(document)
    if not all(isinstance(value, dict) for value in values):
        return _of_rows([document], reading)
    if not named and wanted & set(map(fold, values[0])):
        return _of_rows(values, reading)
    index = {key: None for column in values for key in column}
    return as_frame({name: [cells.get(key) for key in index] for name, cells in document.items()})


def _zipped(names: list, rows: list) -> pl.DataFrame:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != len(names):
            raise InputError(f"row {number:,} is not a list of {counted(len(names), 'value')}.")
    if len(set(map(str, names))) < len(names):
        raise InputError(f"two of the columns {listed(names)} have one name. Rename one.")
    return as_frame({str(name): [row[i] for row in rows] for i, name in enumerate(names)})


def _of_rows(rows: list[dict], reading: Reading) -> pl.DataFrame:
    return frame_of([plain_row(row, n, reading) for n, row in enumerate(rows, 1)], reading)


def _decoder(reading: Reading) -> json.JSONDecoder:
    return json.JSONDecoder(object_pairs_hook=partial(_distinct_keys, reading), strict=False)


def _distinct_keys(reading: Reading, pairs: list[tuple[str, Any]]) -> dict:
    row = dict(pairs)
    if len(row) < len(pairs):
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1 and reading.needs(key):
                raise BadLine(f"an object has the key {quoted(key)} twice", "Rename one")
    return row
