"""From a request's bytes to rows, or to a refusal that names the row and the field."""

import json
from typing import Any

from fastapi import Request

from textprior.inference.cells import as_text
from textprior.inference.rows import find_column
from textprior.inference.schema import Schema
from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError

MAX_BODY_BYTES = 10_000_000
MAX_ROWS = 10_000
MAX_EXPLAINED_ROWS = 100
MAX_ANSWER_VALUES = 1_000_000

Row = dict[str, Any]

_JSON_NAMES = {bool: "a boolean", list: "a list", dict: "an object", str: "a string"}


class Refusal(Exception):
    """A 4xx answer. `row` counts from 0, as the request's list does."""

    def __init__(
        self, status: int, detail: str, row: int | None = None, field: str | None = None
    ) -> None:
        super().__init__(detail)
        self.status = status
        self.body = {"detail": detail, "row": row, "field": field}


async def read_body(request: Request) -> bytearray:
    """The body, refused as soon as its declared or its received size passes the limit."""
    declared = int(request.headers.get("content-length", 0))
    body = bytearray()
    if declared <= MAX_BODY_BYTES:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                break
        else:
            return body
    raise Refusal(413, f"The body is past the limit of {MAX_BODY_BYTES:,} bytes. Send fewer rows.")


def parse_rows(body: bytes | bytearray, schema: Schema, most: int) -> list[Row]:
    """Each row's cells as strings, lists of strings or None, under the model's column names."""
    try:
        document = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"The body is not JSON ({error}). Send {_example(schema)}.") from error
    rows = document.get("rows") if isinstance(document, dict) else None
    if not isinstance(rows, list):
        raise Refusal(422, f"The body has no list 'rows'. Send {_example(schema)}.", field="rows")
    if len(rows) > most:
        raise Refusal(
            413, f"{len(rows):,} rows are past the limit of {most:,}. Send fewer.", field="rows"
        )
    return [_row(row, index, schema) for index, row in enumerate(rows)]


def _row(row: Any, index: int, schema: Schema) -> Row:
    if not isinstance(row, dict):
        detail = f"rows[{index}] is {_json_name(row)}, not an object. Send {_example(schema)}."
        raise Refusal(422, detail, index)
    cells = {}
    for name in schema.columns:
        try:
            value = row[name if name in row else find_column(list(row), name)]
        except InputError as error:
            problem = "is missing, or given twice. Send it once, with null if it is unknown"
            raise _bad_field(index, name, problem) from error
        if name in schema.text and not isinstance(value, str | None):
            raise _bad_field(index, name, f"is {_json_name(value)}. Send a string")
        ids = value if isinstance(value, list) else [value]
        if any(isinstance(one, list | dict) for one in ids):
            problem = "is nested. Send a string, a number, a boolean, a list of those, or null"
            raise _bad_field(index, name, problem)
        cells[name] = [as_text(one) for one in ids] if isinstance(value, list) else as_text(value)
    return cells


def _bad_field(index: int, name: str, problem: str) -> Refusal:
    return Refusal(422, f"In rows[{index}], the field {quoted(name)} {problem}.", index, name)


def _json_name(value: Any) -> str:
    return "null" if value is None else _JSON_NAMES.get(type(value), "a number")


def _example(schema: Schema) -> str:
    return json.dumps({"rows": [dict.fromkeys(schema.columns, "...")]})
