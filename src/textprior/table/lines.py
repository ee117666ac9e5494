"""Formats with one row a line: JSON Lines, fastText and Tang's .ss; and JSON documents."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import polars as pl

from textprior.inference.rows import fold
from textprior.runtime.display import counted, listed, quoted
from textprior.runtime.errors import InputError
from textprior.table.decoding import split_lines
from textprior.table.frames import as_frame, from_records
from textprior.table.limits import MAX_JSON_CHARACTERS
from textprior.table.options import BATCH_CHARACTERS, Reading

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S*)")
_SENTENCE_END = re.compile(r" ?<sssss> ?")


class _BadLine(Exception):
    """Its arguments are the cause and the fix."""


def read_json_lines(lines: Iterable[str], reading: Reading) -> Iterator[pl.DataFrame]:
    return _batches(_parsed(lines, _json_row, reading), reading)


def read_fasttext(lines: Iterable[str], reading: Reading) -> Iterator[pl.DataFrame]:
    several = reading.has_several_labels("label") or not reading.wants("label")
    return _batches(_parsed(lines, partial(_fasttext_row, several), reading), reading)


def read_ss(lines: Iterable[str], reading: Reading) -> Iterator[pl.DataFrame]:
    return _batches(_parsed(lines, _ss_row, reading), reading)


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
        document = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and text.lstrip().startswith("{"):
            yield from read_json_lines(split_lines(parts, reading.name), reading)
            return
        raise InputError(
            f"{reading.name}, line {error.lineno:,}, column {error.colno:,}: not valid JSON "
            f"({error.msg}). Correct it, or give the file's true format with --format."
        ) from error
    except _BadLine as error:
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
        return from_records(document)
    if not isinstance(document, dict) or not document:
        raise InputError('it holds no table. Give a list of objects: [{"text": "…"}].')
    values, wanted = list(document.values()), {fold(name) for name in reading.wanted}
    named = [value for key, value in document.items() if fold(key) in wanted]
    if any(not isinstance(value, list | dict) for value in named):
        return from_records([document])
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
        return from_records([document])
    if not named and wanted & set(map(fold, values[0])):
        return from_records(values)
    index = {key: None for column in values for key in column}
    return as_frame({name: [cells.get(key) for key in index] for name, cells in document.items()})


def _zipped(names: list, rows: list) -> pl.DataFrame:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != len(names):
            raise InputError(f"row {number:,} is not a list of {counted(len(names), 'value')}.")
    if len(set(map(str, names))) < len(names):
        raise InputError(f"two of the columns {listed(names)} have one name. Rename one.")
    return as_frame({str(name): [row[i] for row in rows] for i, name in enumerate(names)})


def _distinct_keys(pairs: list[tuple[str, Any]]) -> dict:
    row = dict(pairs)
    if len(row) < len(pairs):
        [(twice, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise _BadLine(f"an object has the key {quoted(twice)} twice", "Rename one")
    return row


_DECODER = json.JSONDecoder(object_pairs_hook=_distinct_keys, strict=False)


def _json_row(line: str) -> dict:
    try:
        row = _DECODER.decode(line)
    except (ValueError, RecursionError) as error:
        reason = getattr(error, "msg", "too long a number, or too deep")
        raise _BadLine(f"{quoted(line)} is not valid JSON ({reason})", "Correct it") from error
    if not isinstance(row, dict):
        raise _BadLine(f"{quoted(line)} is not an object", 'Write each row as {"text": "…"}')
    return row


def _fasttext_row(several: bool, line: str) -> dict:
    labels = list(dict.fromkeys(filter(None, FASTTEXT_LABEL.findall(line))))
    if len(labels) > 1 and not several:
        fix = "Train with --labels label, or keep one label a line"
        raise _BadLine(f"it has several labels, {listed(labels)}", fix)
    text = FASTTEXT_LABEL.sub("", line).strip()
    return {"label": labels if several else next(iter(labels), None), "text": text or None}


def _ss_row(line: str) -> dict:
    cells = line.split("\t\t", 3)
    if len(cells) < 4:
        raise _BadLine(
            f"{quoted(line)} has {counted(len(cells), 'field')}",
            "Give user, product, rating and text, with two tabs between them",
        )
    cells[3] = _SENTENCE_END.sub("\n", cells[3]).strip()
    names = ("user", "product", "label", "text")
    return {name: cell or None for name, cell in zip(names, cells, strict=True)}


def _parsed(
    lines: Iterable[str], parse: Callable[[str], dict], reading: Reading
) -> Iterator[tuple[dict, int]]:
    for number, line in enumerate(lines, 1):
        if line and not line.isspace():
            try:
                yield parse(line), len(line)
            except _BadLine as error:
                reading.bad_row(number, *error.args)


def _batches(rows: Iterable[tuple[dict, int]], reading: Reading) -> Iterator[pl.DataFrame]:
    batch: list[dict] = []
    size = 0
    for row, length in rows:
        batch.append(row)
        size += length
        if len(batch) >= reading.rows or size > BATCH_CHARACTERS:
            yield _frame(batch, reading)
            batch, size = [], 0
    if batch:
        yield _frame(batch, reading)


def _frame(batch: list[dict], reading: Reading) -> pl.DataFrame:
    # Rows that are all `{}` still count as rows.
    return from_records(batch if any(batch) else [{reading.wanted[0]: None}] * len(batch))
