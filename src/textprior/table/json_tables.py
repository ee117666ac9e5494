"""JSON documents and JSON Lines, among them the exports of labelling tools."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import polars as pl

from textprior.inference.cells import fold
from textprior.runtime.display import counted, listed, quoted
from textprior.runtime.errors import InputError, Parameter, RowNumber, about
from textprior.table.decoding import split_lines
from textprior.table.frames import as_frame, with_exact_numbers
from textprior.table.lines import BadLine, frame_of, read_lines
from textprior.table.options import MAX_JSON_CHARACTERS, ReadContext

_REJECTED = (
    "{count} that Prodigy marks as rejected or ignored, the first at line {first:,}, will count "
    "as unlabelled. To learn which suggestions were accepted, use "
)


def read_json_lines(lines: Iterable[str], reading: ReadContext) -> Iterator[pl.DataFrame]:
    decode = _decoder(reading).decode
    exports = _Exports(reading)

    def parse(line: str, number: int) -> dict:
        try:
            row = decode(line)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "too long a number, or too deep")
            raise BadLine(f"{quoted(line)} is not valid JSON ({reason})", "Correct it") from error
        if not isinstance(row, dict):
            raise BadLine(f"{quoted(line)} is not an object", 'Write each row as {"text": "…"}')
        try:
            return exports.plain_row(row, number)
        except InputError as error:
            raise error.after(reading.name) from error

    return read_lines(lines, parse, reading)


def read_json(texts: Iterable[str], reading: ReadContext) -> Iterator[pl.DataFrame]:
    """Read one JSON document, whole. JSON Lines under this name are read too."""
    parts, size = [], 0
    for part in texts:
        parts.append(part)
        size += len(part)
        if size > MAX_JSON_CHARACTERS:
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
            f"({error.msg}). Correct it, or give the file's true format with ",
            Parameter("format"),
            ".",
        ) from error
    except BadLine as error:
        raise InputError(f"{reading.name}: {error.args[0]}. {error.args[1]}.") from error
    except ValueError as error:
        raise InputError(f"{reading.name}: a number is too long. Put it in quotes.") from error
    with about(reading.name):
        frame = _table_in(document, reading)
    yield from frame.iter_slices(reading.rows) if len(frame) else [frame]


def _table_in(document: Any, reading: ReadContext) -> pl.DataFrame:
    """Read a list of rows, bare or under one key; columns by name; or one of pandas' layouts."""
    if isinstance(document, list):
        if reading.options.columns and all(isinstance(row, list) for row in document):
            return _zipped(list(reading.options.columns), document, reading)
        if all(isinstance(row, str) for row in document):
            return as_frame(document, reading.wanted[0])
        for number, row in enumerate(document, 1):
            if not isinstance(row, dict):
                problem = ' is not an object such as {"text": "…"}.'
                raise InputError("item ", RowNumber(number), problem)
        return _of_rows(document, reading)
    if not isinstance(document, dict) or not document:
        raise InputError('it holds no table. Give a list of objects: [{"text": "…"}].')
    values, wanted = list(document.values()), {fold(name) for name in reading.wanted}
    named = [value for key, value in document.items() if fold(key) in wanted]
    if any(not isinstance(value, list | dict) for value in named):
        return _of_rows([document], reading)
    if not named and all(isinstance(document.get(key), list) for key in ("columns", "data")):
        return _zipped(document["columns"], document["data"], reading)
    tables = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    if not named and len(tables) > 1:
        raise InputError("it holds several lists of rows. Save each as a file of its own.")
    if not named and tables:
        return _table_in(tables[0], reading)
    if all(isinstance(value, list) for value in values):
        return _of_columns(document, reading)
    if not all(isinstance(value, dict) for value in values):
        return _of_rows([document], reading)
    if not named and wanted & set(map(fold, values[0])):
        return _of_rows(values, reading)
    index = {key: None for column in values for key in column}
    columns = {name: [cells.get(key) for key in index] for name, cells in document.items()}
    return _of_columns(columns, reading)


def _zipped(names: list, rows: list, reading: ReadContext) -> pl.DataFrame:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != len(names):
            values = counted(len(names), "value")
            raise InputError("row ", RowNumber(number), f" is not a list of {values}.")
    if len(set(map(str, names))) < len(names):
        raise InputError(f"two of the columns {listed(names)} have one name. Rename one.")
    columns = {str(name): [row[i] for row in rows] for i, name in enumerate(names)}
    return _of_columns(columns, reading)


def _of_columns(columns: dict[str, list], reading: ReadContext) -> pl.DataFrame:
    for name in filter(reading.options.may_have_comma, columns):
        columns[name] = with_exact_numbers(columns[name])
    return as_frame(columns)


def _of_rows(rows: list[dict], reading: ReadContext) -> pl.DataFrame:
    exports = _Exports(reading)
    return frame_of([exports.plain_row(row, n) for n, row in enumerate(rows, 1)], reading)


def _decoder(reading: ReadContext) -> json.JSONDecoder:
    return json.JSONDecoder(object_pairs_hook=partial(_distinct_keys, reading), strict=False)


def _distinct_keys(reading: ReadContext, pairs: list[tuple[str, Any]]) -> dict:
    row = dict(pairs)
    if len(row) < len(pairs):
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1 and reading.needs(key):
                raise BadLine(f"an object has the key {quoted(key)} twice", "Rename one")
    return row


class _Exports:
    """Reads one file's rows so that a labelling tool's bookkeeping never becomes a class."""

    def __init__(self, reading: ReadContext) -> None:
        self._reading = reading
        self._scored: dict[frozenset, int] = {}  # each set of spaCy's labels → its first row
        self._has_negatives = False

    def plain_row(self, row: dict, number: int) -> dict:
        reading = self._reading
        nested = "annotations" in row and isinstance(row.get("data"), dict)
        if nested and not reading.wants("data") and reading.wanted[0] not in row:
            raise InputError(
                "this is Label Studio's full JSON export, which nests its texts and labels. "
                "Export the project as JSON-MIN or CSV instead."
            )
        if "_task_hash" in row and row.get("answer") in ("reject", "ignore"):
            return self._without_rejected_label(row, number)
        if isinstance(row.get("cats"), dict) and "cats" in map(fold, reading.wanted):
            scores = {label: score for label, score in row["cats"].items() if score is not None}
            if all(isinstance(score, int | float) for score in scores.values()):
                row["cats"] = self._spacy_labels(scores, number)
        return row

    def _without_rejected_label(self, row: dict, number: int) -> dict:
        """Empty the label. The row stays, so that `predict` answers it."""
        keys = ["label", "accept", "answer"] if row["answer"] == "ignore" else ["label", "accept"]
        emptied = [key for key in keys if key in row and self._reading.wants(key)]
        if emptied:
            self._reading.remark(number, "row", _REJECTED, Parameter("y", "answer"), ".")
        row.update(dict.fromkeys(emptied))
        return row

    def _spacy_labels(self, scores: dict[str, float], number: int) -> list[str] | None:
        if not scores:
            return None
        labels = [label for label, score in scores.items() if score >= 0.5]
        self._has_negatives |= len(labels) < len(scores)
        # Where only the labels that apply are listed, an absent one is a no.
        if self._reading.has_several_labels("cats"):
            self._scored.setdefault(frozenset(scores), number)
            if self._has_negatives and len(self._scored) > 1:
                self._refuse_absent_key()
        return labels

    def _refuse_absent_key(self) -> None:
        every = frozenset().union(*self._scored)
        keys = next(keys for keys in self._scored if keys != every)
        raise InputError(
            "row ",
            RowNumber(self._scored[keys]),
            f" has no score for {listed(sorted(every - keys))} in 'cats', which other rows have. "
            "To spaCy, an absent key means that nobody looked, so it cannot count as a no. Give "
            "every row a score for every label, or remove the rows or the label.",
        )
