"""The routes."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from textprior.classifier import TextClassifier
from textprior.runtime.errors import InputError
from textprior.serve import limits
from textprior.serve.admission import Admission
from textprior.serve.answering import Answerer, to_json
from textprior.serve.metrics import Metrics
from textprior.serve.page import page
from textprior.serve.parsing import parse_top
from textprior.serve.schema import TOP, Refusal, answer_body, operation

_JSON = "application/json"
_ROUTES = {"/", "/predict", "/explain", "/model", "/metrics", "/health", "/openapi.json"}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    503: {"Retry-After": "1"},
}
_BYTES_A_WRITE = 1_000_000


def create_app(classifier: TextClassifier, token: str | None = None) -> FastAPI:
    """The server for one model. With a token, every route but / and /health asks for it."""
    trained = classifier.trained_
    metrics = Metrics(trained)
    answerer, answers = Answerer(trained, metrics), answer_body(trained.target)
    to_predict = Admission(limits.WAITING_PREDICTIONS)
    to_explain = Admission(limits.WAITING_EXPLANATIONS)
    top = {"parameters": [{"name": "top", "in": "query", "schema": TOP.json_schema()}]}
    routes = APIRouter(dependencies=[] if token is None else [_asks_for(token)])

    @routes.post("/predict", openapi_extra=operation(answerer.parse_predicted.body, answers) | top)
    async def predict(request: Request) -> Response:
        """One prediction for each row, in order."""
        answer = partial(answerer.predict, parse_top(request.query_params.get("top")))
        return _rows(await to_predict(request, answer))

    @routes.post("/explain", openapi_extra=operation(answerer.parse_explained.body, answers))
    async def explain(request: Request) -> Response:
        """Each row's prediction, and the words and metadata behind it."""
        return _rows(await to_explain(request, answerer.explain))

    @routes.get("/model")
    async def model() -> Response:
        """The model's columns, its classes and how it was trained."""
        return Response(to_json(trained.describe()), media_type=_JSON)

    @routes.get("/metrics", response_class=Response)
    def prometheus() -> Response:
        """Requests, latency, predicted classes, confidence, and blank or unseen fields."""
        return Response(metrics.text(), media_type="text/plain; version=0.0.4")

    app = FastAPI(
        title="textprior",
        version=version("textprior"),
        # FastAPI's own schema route would not ask for the token, and its page cannot send one.
        openapi_url="/openapi.json" if token is None else None,
        redoc_url=None,
        exception_handlers=dict.fromkeys((Refusal, InputError), _refuse),
    )
    if token is not None:
        routes.add_api_route("/openapi.json", lambda: app.openapi(), include_in_schema=False)
    app.include_router(routes)
    app.add_middleware(_Counted, metrics=metrics)
    app.add_api_route("/", page, include_in_schema=False)

    @app.get("/health")
    async def health() -> Response:
        """Answers once the model is loaded."""
        return Response(to_json({"status": "ok"}), media_type=_JSON)

    return app


class _Counted:
    """Counts and times each request, and answers one that a shutdown cuts short."""

    def __init__(self, app: Any, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), None

        def noting(message: Any) -> Any:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        try:
            await self._app(scope, receive, noting)
        except asyncio.CancelledError:
            if status is None:
                refusal = Refusal(503, "The server is stopping. Send the request again.")
                await (await _refuse(None, refusal))(scope, receive, noting)
        finally:
            route = scope["path"] if scope["path"] in _ROUTES else "other"
            self._metrics.count_request(route, status or 500, time.perf_counter() - started)


def _asks_for(token: str) -> Any:
    bearer = Depends(HTTPBearer(scheme_name="token", auto_error=False))

    async def check(sent: Annotated[HTTPAuthorizationCredentials | None, bearer]) -> None:
        if sent is None or not secrets.compare_digest(sent.credentials.encode(), token.encode()):
            raise Refusal(401, "The token is missing or wrong. Send Authorization: Bearer TOKEN.")

    return Depends(check)


async def _refuse(request: Request | None, error: Exception) -> Response:
    refusal = error if isinstance(error, Refusal) else Refusal(422, str(error))
    body = to_json(refusal.problem.model_dump())
    return Response(body, refusal.status, _HEADERS.get(refusal.status), _JSON)


def _rows(rows: list[bytes]) -> Response:
    """A large answer is written as the client reads it, so that it is never held twice."""
    size = sum(map(len, rows)) + len(rows) - 1 + len(b'{"rows":[]}')
    if size <= _BYTES_A_WRITE:
        return Response(b'{"rows":[%b]}' % b",".join(rows), media_type=_JSON)

    async def parts() -> AsyncIterator[bytes]:
        step = max(1, len(rows) * _BYTES_A_WRITE // size)
        for start in range(0, len(rows), step):
            yield (b"," if start else b'{"rows":[') + b",".join(rows[start : start + step])
        yield b"]}"

    return StreamingResponse(parts(), headers={"Content-Length": str(size)}, media_type=_JSON)
