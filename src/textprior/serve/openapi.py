"""The OpenAPI description of the routes, drawn from a model's own columns and classes."""

from typing import Any

import numpy as np
import polars as pl

from textprior.serve.requests import MAX_BODY_BYTES, MAX_EXPLAINED_ROWS, MAX_ROWS
from textprior.training.trained import Trained

_ID = ["string", "number", "boolean", "null"]
_REFUSAL = {
    "type": "object",
    "required": ["detail", "row", "field"],
    "properties": {
        "detail": {"type": "string", "description": "The cause and the fix."},
        "row": {"type": ["integer", "null"], "description": "The index in `rows`, from 0."},
        "field": {"type": ["string", "null"]},
    },
}
_REFUSALS = {
    "400": "The body is not JSON.",
    "413": f"More than {MAX_BODY_BYTES:,} bytes, or too many rows.",
    "422": "A row, a field or a parameter is wrong.",
}
_TOP = {
    "name": "top",
    "in": "query",
    "description": "Give the K best as `label_1`, `probability_1`, …, in place of every class.",
    "schema": {"type": "integer", "minimum": 1},
}


def predict_operation(trained: Trained) -> dict[str, Any]:
    return _operation(trained, MAX_ROWS, _prediction(trained)) | {"parameters": [_TOP]}


def explain_operation(trained: Trained) -> dict[str, Any]:
    return _operation(trained, MAX_EXPLAINED_ROWS, _prediction(trained))


def _operation(trained: Trained, most: int, answer: dict[str, Any]) -> dict[str, Any]:
    refusals = {code: {"description": why, **_json(_REFUSAL)} for code, why in _REFUSALS.items()}
    return {
        "requestBody": {"required": True, **_json(_rows(_request_row(trained), maxItems=most))},
        "responses": {"200": _json(_rows(answer)), **refusals},
    }


def _request_row(trained: Trained) -> dict[str, Any]:
    schema = trained.schema
    properties: dict[str, Any] = {name: {"type": ["string", "null"]} for name in schema.text}
    for name in schema.meta:
        separated = f", or ids separated by {schema.multi[name]!r}" if name in schema.multi else ""
        properties[name] = {
            "anyOf": [{"type": _ID}, {"type": "array", "items": {"type": _ID}}],
            "description": f"An id or a list of ids{separated}; null if unknown.",
        }
    return {"type": "object", "properties": properties, "required": list(properties)}


def _prediction(trained: Trained) -> dict[str, Any]:
    classes = len(trained.labels)
    sample = trained.predictions(np.full((1, classes), 1 / classes))
    properties: dict[str, Any] = {
        name: {"type": "boolean" if kind == pl.Boolean else "number"}
        for name, kind in sample.schema.items()
    }
    properties["prediction"] = {"enum": trained.labels.classes.tolist()}
    return {"type": "object", "properties": properties, "required": ["prediction", "confidence"]}


def _rows(row: dict[str, Any], **limits: int) -> dict[str, Any]:
    rows = {"type": "array", "items": row, **limits}
    return {"type": "object", "properties": {"rows": rows}, "required": ["rows"]}


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}
