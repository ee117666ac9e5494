"""From a request's bytes to rows, or to a refusal that names the row and the field."""

import json
from typing import Any

import numpy as np
from pydantic import ValidationError

from textprior.inference.cells import CellError
from textprior.inference.schema import Schema
from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError
from textprior.serve import limits
from textprior.serve.schema import TOP, Refusal, Row, column_types, request_body

_JSON_NAMES = {bool: "a boolean", list: "a list", dict: "an object", str: "a string"}


class Parser:
    """Reads one route's bodies, of at most `rows` rows of `characters` each."""

    def __init__(self, schema: Schema, rows: int, characters: int) -> None:
        self.body = request_body(schema, rows)
        self._schema, self._rows, self._characters = schema, rows, characters
        self._example = json.dumps({"rows": [dict.fromkeys(schema.columns, "...")]})

    def __call__(self, body: bytes) -> tuple[list[Row], list[int]]:
        """The rows, and the characters in each."""
        if len(body) > limits.BODY_VALUES and _count_values(body) > limits.BODY_VALUES:
            detail = (
                f"The body is past the limit of {limits.BODY_VALUES:,} values. Send fewer rows."
            )
            raise Refusal(413, detail)
        try:
            # pydantic's own parser refuses half a surrogate pair, as in a tweet cut short.
            document = json.loads(body)
        except (ValueError, RecursionError) as error:
            raise Refusal(400, f"The body is not JSON ({error}). Send {self._example}.") from None
        try:
            rows = self.body.validate_python(document)["rows"]
        except ValidationError as error:
            raise self._refusal(error.errors()[0], document) from None
        sizes = [self._size(index, row) for index, row in enumerate(rows)]
        for name in (*self._schema.number, *self._schema.date):
            self._check_values(name, [row[name] for row in rows])
        return rows, sizes

    def _refusal(self, error: Any, document: Any) -> Refusal:
        match error["loc"]:
            case ["rows"] if error["type"] == "too_long":
                detail = f"{len(document['rows']):,} rows are past the limit of {self._rows:,}."
                return Refusal(413, f"{detail} Send fewer.", field="rows")
            case ["rows", index]:
                detail = f"rows[{index}] is {_json_name(error['input'])}, not an object."
                return Refusal(422, f"{detail} Send {self._example}.", index)
            case ["rows", index, name, *_] if error["type"] == "missing":
                problem = "is missing, or given twice. Send it once, with null if it is unknown."
                return _bad_field(index, name, problem)
            case ["rows", index, name, *_]:
                sent = "nested" if name in self._schema.meta else _json_name(error["input"])
                takes = column_types(self._schema)[name][1]
                return _bad_field(index, name, f"is {sent}. Send {takes}.")
        return Refusal(422, f"The body has no list 'rows'. Send {self._example}.", field="rows")

    def _size(self, index: int, row: Row) -> int:
        total = 0
        for name, cell in row.items():
            size = len(cell if type(cell) is str else str(cell))
            total += size
            if total > self._characters:
                problem = f"takes the row past the limit of {self._characters:,} characters"
            elif size > limits.FIELD_CHARACTERS and name not in self._schema.text:
                problem = f"is past the limit of {limits.FIELD_CHARACTERS:,} characters"
            else:
                continue
            raise _bad_field(index, name, f"{problem}. Shorten it.", 413)
        return total

    def _check_values(self, name: str, cells: list) -> None:
        """Refuse the first cell that is no number or date."""
        try:
            self._schema.values(name, cells)
        except CellError as error:
            raise _bad_field(error.rows[0] - 1, name, str(InputError(error.problem))) from None


def parse_top(top: str | None) -> int | None:
    try:
        return None if top is None else TOP.validate_python(top)
    except ValidationError:
        detail = f"top is {quoted(top)}. Give a whole number from 1."
        raise Refusal(422, detail, field="top") from None


def _count_values(body: bytes) -> int:
    """About how many objects parsing would make: the commas and brackets outside strings."""
    if (encoding := json.detect_encoding(body)) != "utf-8":
        body = body.decode(encoding, "replace").encode()
    codes = np.frombuffer(body.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    outside = codes[~np.logical_xor.accumulate(codes == ord('"'))].tobytes()
    return sum(map(outside.count, b",[{"))


def _bad_field(index: int, name: str, problem: str, status: int = 422) -> Refusal:
    return Refusal(status, f"In rows[{index}], the field {quoted(name)} {problem}", index, name)


def _json_name(value: Any) -> str:
    return "null" if value is None else _JSON_NAMES.get(type(value), "a number")
