"""The routes."""

from collections.abc import AsyncIterator
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import StreamingResponse

from textprior.estimators.estimator import Estimator
from textprior.runtime.display import quoted
from textprior.serve import limits
from textprior.serve.answering import Answerer, to_json
from textprior.serve.bodies import TOP, answer_body, openapi_operation, parse_top
from textprior.serve.gate import JSON, OPEN_ROUTES, Access, Gate, RequestQueue
from textprior.serve.metrics import Metrics
from textprior.serve.page import page
from textprior.serve.page.fields import describe_field

_BYTES_A_WRITE = 1_000_000


def create_app(classifier: Estimator, access: Access | None = None) -> Gate:
    """Return the ASGI application that serves one model."""
    access = access or Access()
    trained = classifier.trained_
    metrics = Metrics(trained)
    answerer, answers = Answerer(trained, metrics), answer_body(trained.target)
    to_predict = RequestQueue(limits.WAITING_PREDICTIONS)
    to_explain = RequestQueue(limits.WAITING_EXPLANATIONS)
    top = {"parameters": [{"name": "top", "in": "query", "schema": TOP.json_schema()}]}
    app = FastAPI(
        title="textprior",
        version=version("textprior"),
        docs_url="/docs" if access.token is None else None,  # that page cannot send a token
        redoc_url=None,
        servers=[{"url": access.root_path}] if access.root_path else None,
    )
    app.add_api_route("/", page, include_in_schema=False)

    @app.post(
        "/predict", openapi_extra=openapi_operation(answerer.parse_predicted.body, answers) | top
    )
    async def predict(request: Request) -> Response:
        """One prediction for each row, in order."""
        top = parse_top(request.query_params.get("top")) if request.scope["query_string"] else None
        return _rows(await to_predict(request, partial(answerer.predict, top)))

    @app.post("/explain", openapi_extra=openapi_operation(answerer.parse_explained.body, answers))
    async def explain(request: Request) -> Response:
        """Each row's prediction, and the words and metadata behind it."""
        return _rows(await to_explain(request, answerer.explain))

    @app.get("/model")
    async def model() -> Response:
        """The model's columns, its classes and how it was trained."""
        return Response(to_json(trained.describe()), media_type=JSON)

    @app.get("/field", include_in_schema=False)
    def field(name: str = "", text: str = "") -> Response:
        """For the page: how `text` is read in a metadata field, and what else it may hold."""
        if name not in trained.schema.meta:
            raise HTTPException(422, f"The model has no metadata field {quoted(name)}.")
        return Response(to_json(describe_field(trained, name, text)), media_type=JSON)

    @app.get("/metrics", response_class=Response)
    def prometheus() -> Response:
        """Requests, latency, predicted classes, confidence, and blank or unseen fields."""
        return Response(metrics.text(), media_type="text/plain; version=0.0.4")

    @app.get("/health")
    async def health() -> Response:
        """Answers once the model is loaded."""
        return Response(to_json({"status": "ok"}), media_type=JSON)

    if access.token is not None:
        _declare_token(app.openapi())
    return Gate(app, {"/predict": predict, "/explain": explain}, metrics, access)


def _declare_token(document: dict[str, Any]) -> None:
    schemes = {"token": {"type": "http", "scheme": "bearer"}}
    document.setdefault("components", {})["securitySchemes"] = schemes
    for path in document["paths"].keys() - OPEN_ROUTES:
        for method in document["paths"][path].values():
            method["security"] = [{"token": []}]


def _rows(rows: list[bytes]) -> Response:
    """Return the response. A large one is streamed, so that it is never held twice."""
    size = sum(map(len, rows)) + len(rows) - 1 + len(b'{"rows":[]}')
    if size <= _BYTES_A_WRITE:
        return Response(b'{"rows":[%b]}' % b",".join(rows), media_type=JSON)

    async def parts() -> AsyncIterator[bytes]:
        step = max(1, len(rows) * _BYTES_A_WRITE // size)
        for start in range(0, len(rows), step):
            yield (b"," if start else b'{"rows":[') + b",".join(rows[start : start + step])
        yield b"]}"

    return StreamingResponse(parts(), headers={"Content-Length": str(size)}, media_type=JSON)
