"""The bodies of one model's requests and answers.

Their types both give the OpenAPI document and turn a request's bytes into rows, or into a refusal
that names the row and the field.
"""

import json
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal, NotRequired

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter, ValidationError
from pydantic import StrictBool as Bool
from pydantic import StrictFloat as Float
from pydantic import StrictInt as Int
from pydantic import StrictStr as Str
from typing_extensions import TypedDict  # pydantic refuses Python 3.11's own

from textprior.inference.cells import CellError
from textprior.inference.rows import cells_by_column, find_column, parent_of
from textprior.inference.schema import Schema
from textprior.inference.targets import Target
from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError
from textprior.serve import limits

Row = dict[str, Any]

_Id = Str | Int | Float | Bool | None
_Ids = Annotated[list[_Id], Field(fail_fast=True)]
_Vector = Annotated[list[Float], Field(fail_fast=True)]
_TOP = "Give the K best as `label_1`, `probability_1`, …, in place of every class."
TOP: TypeAdapter[int] = TypeAdapter(Annotated[int, Field(ge=1, description=_TOP)])

_REFUSALS = {
    400: "The body is not JSON.",
    408: "The body stalled.",
    413: "The body, a row or the answer is past a limit.",
    422: "A row, a field or a parameter is wrong.",
    503: "The queue is full, or the server is stopping. Try again.",
}

_JSON_NAMES = {bool: "a boolean", list: "a list", dict: "an object", str: "a string"}


class RefusalBody(BaseModel):
    """Why a request was refused."""

    detail: str = Field(description="The cause and the fix.")
    row: int | None = Field(description="The index in `rows`, from 0.")
    field: str | None


class Refusal(Exception):
    """An answer other than 200."""

    def __init__(
        self, status: int, detail: str, row: int | None = None, field: str | None = None
    ) -> None:
        super().__init__(detail)
        self.status = status
        self.problem = RefusalBody(detail=detail, row=row, field=field)


def column_types(schema: Schema) -> dict[str, tuple[Any, str]]:
    """Return each column's type, and a description of it for messages."""
    types: dict[str, tuple[Any, str]] = dict.fromkeys(schema.text, (Str | None, "a string"))
    for name in schema.meta:
        joined = f", ids separated by {schema.multi[name]!r}" if name in schema.multi else ""
        types[name] = _Id | _Ids, f"a string, a number, a boolean{joined}, a list of those, or null"
    for name, mark in schema.number.items():
        types[name] = Str | Int | Float | Bool | None, f"a number, a string as '1{mark}5', or null"
    for name, form in schema.date.items():
        types[name] = Str | Int | Float | None, f"a date in the format {form!r}, or null"
    for name, length in schema.embedding.items():
        types[name] = _Vector | Str | None, f"a list of {length:,} numbers, or null"
    return types


def request_body(schema: Schema, most: int) -> TypeAdapter:
    """Return the validator of `{"rows": […]}`, which gives the columns the model's spelling."""
    cells = {
        name: Annotated[kind, Field(description=f"Takes {takes}.")]
        for name, (kind, takes) in column_types(schema).items()
    }
    respell = BeforeValidator(partial(_respelt, frozenset(cells)))
    row = Annotated[_record("Row", cells), respell]  # type: ignore[valid-type]
    return _rows("Request", row, max_length=most, fail_fast=True)


def answer_body(target: Target) -> TypeAdapter:
    """Return the type of an answer, for OpenAPI. Options and /explain change some of its keys."""
    classes = len(target.classes)
    label: Any = Literal[tuple(target.classes)]
    cells: dict[str, Any] = {}
    for name, column in target.columns(np.full((1, classes), 1 / classes)).items():
        kind = type(column.tolist()[0])
        if name == "prediction":
            is_class = column.tolist()[0] in target.classes
            cells[name] = list[label] if kind is list else label if is_class else kind
        elif name == "confidence":
            cells[name] = kind
        else:
            cells[name] = NotRequired[target.column_types().get(name, kind)]
    if target.novelty is not None:
        cells["novelty"] = NotRequired[float | None]
    return _rows("Answer", _record("Prediction", cells))


def openapi_operation(request: TypeAdapter, answer: TypeAdapter) -> dict[str, Any]:
    """Return a route's part of the OpenAPI document."""
    problem = _content(TypeAdapter(RefusalBody))
    refusals = {str(code): {"description": why, **problem} for code, why in _REFUSALS.items()}
    return {
        "requestBody": {"required": True, **_content(request)},
        "responses": {"200": _content(answer), **refusals},
    }


def _respelt(names: frozenset[str], row: Any) -> Any:
    """Find the columns that are spelt otherwise, or that lie inside an object."""
    if type(row) is dict and not row.keys() >= names:
        keys = list(row)
        for name in names - row.keys():
            with suppress(InputError):  # missing, or there twice: validation names it
                parent = parent_of(keys, name)
                if parent is None:
                    row[name] = row[find_column(keys, name)]
                elif len(str(row[parent])) <= limits.ROW_CHARACTERS:  # its strings may be parsed
                    [[row[name]]] = cells_by_column([{parent: row[parent]}], [name])
    return row


def _record(name: str, cells: dict[str, Any]) -> Any:
    return TypedDict(name, cells)  # type: ignore[operator]


def _rows(name: str, row: Any, **rules: Any) -> TypeAdapter:
    return TypeAdapter(_record(name, {"rows": Annotated[list[row], Field(**rules)]}))


def _content(body: TypeAdapter) -> dict[str, Any]:
    """Return a body's schema with its row's inlined, since OpenAPI could not resolve `$defs`."""
    schema = body.json_schema()
    for row in schema.pop("$defs", {}).values():
        schema["properties"]["rows"]["items"] = row
    return {"content": {"application/json": {"schema": schema}}}


class BodyParser:
    """Reads one route's bodies, of at most `rows` rows of `characters` each."""

    def __init__(self, schema: Schema, rows: int, characters: int) -> None:
        self.body = request_body(schema, rows)
        self._schema, self._rows, self._characters = schema, rows, characters
        self._example = json.dumps({"rows": [dict.fromkeys(schema.columns, "...")]})

    def __call__(self, body: bytes) -> tuple[list[Row], list[int]]:
        """Return the rows, and the number of characters in each."""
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
        for name in (*self._schema.number, *self._schema.date, *self._schema.embedding):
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
                if name in self._schema.embedding and len(error["loc"]) > 4:
                    sent = f"a list that holds {sent}"
                takes = column_types(self._schema)[name][1]
                return _bad_field(index, name, f"is {sent}. Send {takes}.")
        return Refusal(422, f"The body has no list 'rows'. Send {self._example}.", field="rows")

    def _size(self, index: int, row: Row) -> int:
        total = 0
        for name, cell in row.items():
            is_vector = name in self._schema.embedding and type(cell) is list
            size = len(cell if type(cell) is str or is_vector else str(cell))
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
        """Refuse the first cell that is no number, date or vector."""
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
    """Estimate the objects that parsing would make, from commas and brackets outside strings."""
    encoding = json.detect_encoding(body)
    if encoding != "utf-8":
        body = body.decode(encoding, "replace").encode()
    codes = np.frombuffer(body.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    outside = codes[~np.logical_xor.accumulate(codes == ord('"'))].tobytes()
    return sum(map(outside.count, b",[{"))


def _bad_field(index: int, name: str, problem: str, status: int = 422) -> Refusal:
    return Refusal(status, f"In rows[{index}], the field {quoted(name)} {problem}", index, name)


def _json_name(value: Any) -> str:
    return "null" if value is None else _JSON_NAMES.get(type(value), "a number")
