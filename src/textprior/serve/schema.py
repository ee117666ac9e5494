"""The bodies of requests and answers, for one model. They both check rows and give the OpenAPI."""

from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal, NotRequired

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter
from pydantic import StrictBool as Bool
from pydantic import StrictFloat as Float
from pydantic import StrictInt as Int
from pydantic import StrictStr as Str
from typing_extensions import TypedDict  # pydantic refuses Python 3.11's own

from textprior.inference.rows import cells_by_column, find_column, parent_of
from textprior.inference.schema import Schema
from textprior.inference.targets import Target
from textprior.runtime.errors import InputError
from textprior.serve import limits

Row = dict[str, Any]

_Id = Str | Int | Float | Bool | None
_Ids = Annotated[list[_Id], Field(fail_fast=True)]
_TOP = "Give the K best as `label_1`, `probability_1`, …, in place of every class."
TOP: TypeAdapter[int] = TypeAdapter(Annotated[int, Field(ge=1, description=_TOP)])

_REFUSALS = {
    400: "The body is not JSON.",
    408: "The body stalled.",
    413: "The body, a row or the answer is past a limit.",
    422: "A row, a field or a parameter is wrong.",
    503: "The queue is full, or the server is stopping. Try again.",
}


class Problem(BaseModel):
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
        self.problem = Problem(detail=detail, row=row, field=field)


def column_types(schema: Schema) -> dict[str, tuple[Any, str]]:
    """Each column's type, and what it takes in words."""
    types: dict[str, tuple[Any, str]] = dict.fromkeys(schema.text, (Str | None, "a string"))
    for name in schema.meta:
        joined = f", ids separated by {schema.multi[name]!r}" if name in schema.multi else ""
        types[name] = _Id | _Ids, f"a string, a number, a boolean{joined}, a list of those, or null"
    for name, mark in schema.number.items():
        types[name] = Str | Int | Float | Bool | None, f"a number, a string as '1{mark}5', or null"
    for name, form in schema.date.items():
        types[name] = Str | Int | Float | None, f"a date in the format {form!r}, or null"
    return types


def request_body(schema: Schema, most: int) -> TypeAdapter:
    """`{"rows": […]}`, validated to the model's columns under its own spelling of them."""
    cells = {
        name: Annotated[kind, Field(description=f"Takes {takes}.")]
        for name, (kind, takes) in column_types(schema).items()
    }
    respell = BeforeValidator(partial(_respelt, frozenset(cells)))
    row = Annotated[_record("Row", cells), respell]  # type: ignore[valid-type]
    return _rows("Request", row, max_length=most, fail_fast=True)


def answer_body(target: Target) -> TypeAdapter:
    """The columns of `predict`. Options and /explain add keys, and `top` takes some away."""
    classes = len(target.classes)
    label: Any = Literal[tuple(target.classes)]
    cells: dict[str, Any] = {}
    for name, column in target.columns(np.full((1, classes), 1 / classes)).items():
        kind = type(column.tolist()[0])
        if name == "prediction":
            cells[name] = list[label] if kind is list else label
        else:
            cells[name] = kind if name == "confidence" else NotRequired[kind]
    return _rows("Answer", _record("Prediction", cells))


def operation(request: TypeAdapter, answer: TypeAdapter) -> dict[str, Any]:
    """A route's part of the OpenAPI document."""
    problem = _content(TypeAdapter(Problem))
    refusals = {str(code): {"description": why} | problem for code, why in _REFUSALS.items()}
    return {
        "requestBody": {"required": True} | _content(request),
        "responses": {"200": _content(answer)} | refusals,
    }


def _respelt(names: frozenset[str], row: Any) -> Any:
    """Find the columns that are spelt otherwise, or that lie inside an object."""
    if type(row) is dict and not row.keys() >= names:
        keys = list(row)
        for name in names - row.keys():
            with suppress(InputError):  # missing, or there twice: validation names it
                if (parent := parent_of(keys, name)) is None:
                    row[name] = row[find_column(keys, name)]
                elif len(str(row[parent])) <= limits.ROW_CHARACTERS:  # its strings may be parsed
                    [[row[name]]] = cells_by_column([{parent: row[parent]}], [name])
    return row


def _record(name: str, cells: dict[str, Any]) -> Any:
    return TypedDict(name, cells)  # type: ignore[operator]


def _rows(name: str, row: Any, **rules: Any) -> TypeAdapter:
    return TypeAdapter(_record(name, {"rows": Annotated[list[row], Field(**rules)]}))


def _content(body: TypeAdapter) -> dict[str, Any]:
    """With the row's schema in place, since references would point outside the document."""
    schema = body.json_schema()
    for row in schema.pop("$defs", {}).values():
        schema["properties"]["rows"]["items"] = row
    return {"content": {"application/json": {"schema": schema}}}
