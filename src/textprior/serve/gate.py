"""What every request passes: the token, the metrics, and refusals as JSON."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import FastAPI, Request, Response

from textprior.runtime.errors import InputError
from textprior.serve.answering import to_json
from textprior.serve.metrics import Metrics
from textprior.serve.schema import Refusal

JSON = "application/json"
OPEN_ROUTES = {"/", "/health"}

Handler = Callable[[Request], Awaitable[Response]]

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    503: {"Retry-After": "1"},
}


class Gate:
    """The ASGI application around `app`.

    It calls the handlers in `posts` itself: FastAPI's way to them costs more than a prediction.
    """

    def __init__(
        self, app: FastAPI, posts: dict[str, Handler], metrics: Metrics, token: str | None
    ) -> None:
        self._app, self._posts, self._metrics, self._token = app, posts, metrics, token
        self._routes = {getattr(route, "path", None) for route in app.routes}

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status, path = time.perf_counter(), None, scope["path"]

        def noting(message: Any) -> Any:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        try:
            request = Request(scope, receive)
            if self._token is not None and path not in OPEN_ROUTES:
                _check_token(request, self._token)
            handler = self._posts.get(path) if scope["method"] == "POST" else None
            answer = self._app if handler is None else await handler(request)
            await answer(scope, receive, noting)
        except (Refusal, InputError, asyncio.CancelledError) as error:
            if status is None:
                await _refused(error)(scope, receive, noting)
        finally:
            route = path if path in self._routes else "other"
            self._metrics.count_request(route, status or 500, time.perf_counter() - started)


def _check_token(request: Request, token: str) -> None:
    scheme, _, sent = request.headers.get("authorization", "").partition(" ")
    if not (
        scheme.lower() == "bearer" and secrets.compare_digest(sent.strip().encode(), token.encode())
    ):
        raise Refusal(401, "The token is missing or wrong. Send Authorization: Bearer TOKEN.")


def _refused(error: BaseException) -> Response:
    if isinstance(error, asyncio.CancelledError):  # by uvicorn, when a shutdown's time is up
        error = Refusal(503, "The server is stopping. Send the request again.")
    refusal = error if isinstance(error, Refusal) else Refusal(422, str(error))
    body = to_json(refusal.problem.model_dump())
    return Response(body, refusal.status, _HEADERS.get(refusal.status), JSON)
