"""The routes."""

import asyncio
import json
import re
import secrets
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.requests import ClientDisconnect

from textprior.classifier import TextClassifier
from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError
from textprior.serve.batching import Batcher
from textprior.serve.openapi import explain_operation, predict_operation
from textprior.serve.requests import (
    MAX_ANSWER_VALUES,
    MAX_EXPLAINED_ROWS,
    MAX_ROWS,
    Refusal,
    Row,
    parse_rows,
    read_body,
)


def create_app(classifier: TextClassifier, token: str | None = None) -> FastAPI:
    """The server for one model. With a token, every route but /health asks for it."""
    trained = classifier.trained_

    def predicted(rows: list[Row], top: int | None = None) -> list[Row]:
        data = trained.schema.dataset(rows)
        return trained.predictions(trained.probabilities(data), top).to_dicts()

    def explained(rows: list[Row]) -> list[Row]:
        pairs = zip(classifier.explain(rows), predicted(rows), strict=True)
        return [explanation.to_dict() | prediction for explanation, prediction in pairs]

    batcher, one_explanation = Batcher(predicted), asyncio.Lock()
    routes = APIRouter(dependencies=[] if token is None else [_asks_for(token)])

    @routes.post("/predict", openapi_extra=predict_operation(trained))
    async def predict(request: Request) -> Response:
        """One prediction for each row, in order."""
        top = _top(request)
        rows = parse_rows(await read_body(request), trained.schema, MAX_ROWS)
        _check_answer_size(len(rows), len(trained.labels), top)
        return _json({"rows": await batcher(rows, top) if rows else []})

    @routes.post("/explain", openapi_extra=explain_operation(trained))
    async def explain(request: Request) -> Response:
        """Each row's prediction, and the words and metadata behind it."""
        rows = parse_rows(await read_body(request), trained.schema, MAX_EXPLAINED_ROWS)
        async with one_explanation:
            return _json({"rows": await asyncio.to_thread(explained, rows) if rows else []})

    @routes.get("/model")
    async def model() -> Response:
        """The model's columns, its classes and how it was trained."""
        return _json(trained.describe())

    app = FastAPI(
        title="textprior",
        version=version("textprior"),
        # FastAPI's own schema route would not ask for the token, and its page cannot send one.
        openapi_url="/openapi.json" if token is None else None,
        redoc_url=None,
        exception_handlers=dict.fromkeys((Refusal, InputError, ClientDisconnect), _refuse),
    )
    if token is not None:
        routes.add_api_route("/openapi.json", lambda: app.openapi(), include_in_schema=False)
    app.include_router(routes)

    @app.get("/health")
    async def health() -> Response:
        """Answers once the model is loaded."""
        return _json({"status": "ok"})

    return app


def _asks_for(token: str) -> Any:
    bearer = Depends(HTTPBearer(scheme_name="token", auto_error=False))

    async def check(sent: Annotated[HTTPAuthorizationCredentials | None, bearer]) -> None:
        if sent is None or not secrets.compare_digest(sent.credentials.encode(), token.encode()):
            raise Refusal(401, "The token is missing or wrong. Send Authorization: Bearer TOKEN.")

    return Depends(check)


def _top(request: Request) -> int | None:
    top = request.query_params.get("top")
    if top is not None and not re.fullmatch("[1-9][0-9]{0,8}", top):
        raise Refusal(422, f"top is {quoted(top)}. Give a whole number from 1.", field="top")
    return None if top is None else int(top)


def _check_answer_size(rows: int, classes: int, top: int | None) -> None:
    if rows * min(classes, top or classes) > MAX_ANSWER_VALUES:
        raise Refusal(
            413,
            f"The answer would pass the limit of {MAX_ANSWER_VALUES:,} probabilities. "
            "Send fewer rows, or ask for fewer labels, as in ?top=3.",
            field="rows",
        )


async def _refuse(request: Request, error: Exception) -> Response:
    refusal = error if isinstance(error, Refusal) else Refusal(422, str(error))
    response = _json(refusal.body, refusal.status)
    if refusal.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _json(content: Any, status: int = 200) -> Response:
    # ASCII, since an echoed text may hold half of a surrogate pair, which UTF-8 cannot.
    body = json.dumps(content, separators=(",", ":"), allow_nan=False)
    return Response(body, status, media_type="application/json")
