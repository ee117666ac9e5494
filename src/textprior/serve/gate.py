"""What a request passes before it is answered: its host, its path, the token and the queue."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from fastapi import FastAPI, Request, Response
from starlette.middleware.trustedhost import TrustedHostMiddleware

from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError
from textprior.serve import limits
from textprior.serve.answering import to_json
from textprior.serve.bodies import Refusal
from textprior.serve.metrics import Metrics

JSON = "application/json"
OPEN_ROUTES = {"/", "/health"}

Handler = Callable[[Request], Awaitable[Response]]

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    503: {"Retry-After": "1"},
}

Answer = TypeVar("Answer")

CLIENT_LEFT = 499  # nginx's status for it. Only the metrics see it.
_UNWATCHED_SECONDS = 0.1  # most requests are answered before it is worth watching their client


@dataclass(frozen=True)
class Access:
    """Who may call the server, and under what address.

    token: needed by every route but / and /health, if there is one.
    hosts: the names that a request's `Host` header may have.
    root_path: the prefix under which a proxy shows the server, such as `/models/tickets`.
    """

    token: str | None = None
    hosts: tuple[str, ...] = ("*",)
    root_path: str = ""


class Gate:
    """The ASGI application around `app`.

    It calls the handlers in `posts` itself: FastAPI's way to them costs more than a prediction.
    """

    def __init__(
        self, app: FastAPI, posts: dict[str, Handler], metrics: Metrics, access: Access
    ) -> None:
        self._app = app
        self._posts = posts
        self._metrics = metrics
        self._access = access
        self._routes = {getattr(route, "path", None) for route in app.routes}
        self._trusted_hosts = TrustedHostMiddleware(_do_nothing, access.hosts, www_redirect=False)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = time.perf_counter()
        status = None

        def send_and_note_status(message: Any) -> Any:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        route = self._route(scope["path"])
        # uvicorn keeps its own scope, and so still leaves out the body of an answer to HEAD.
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        prefix = self._access.root_path
        scope = dict(scope, root_path=prefix, path=prefix + route, method=method)
        try:
            request = Request(scope, receive)
            await self._check_host(request)
            if self._access.token is not None and route not in OPEN_ROUTES:
                _check_token(request, self._access.token)
            handler = self._posts.get(route) if method == "POST" else None
            answer = self._app if handler is None else await handler(request)
            await answer(scope, receive, send_and_note_status)
        except (Refusal, InputError, asyncio.CancelledError) as error:
            if status is None:
                await _refused(error)(scope, receive, send_and_note_status)
        finally:
            counted_as = route if route in self._routes else "other"
            self._metrics.count_request(counted_as, status or 500, time.perf_counter() - started)

    def _route(self, path: str) -> str:
        """Return the path without a final slash, and without the prefix if a proxy left it on.

        The slash is not redirected, since the server cannot know the address that the client used.
        """
        path = path.rstrip("/") or "/"
        if path in self._routes:
            return path
        return path.removeprefix(self._access.root_path) or "/"

    async def _check_host(self, request: Request) -> None:
        """Refuse a web page that has pointed its own name at this machine (DNS rebinding)."""
        host = request.headers.get("host")
        if host is None:  # some health checks send none, but every browser does
            return

        async def refuse(message: Any) -> None:
            detail = (
                f"This server does not answer under the host {quoted(host)}. If that is your "
                "proxy's name, give it to the server's allow-host option."
            )
            raise Refusal(400, detail)

        await self._trusted_hosts(request.scope, request.receive, refuse)


async def _do_nothing(scope: Any, receive: Any, send: Any) -> None:
    pass


def _check_token(request: Request, token: str) -> None:
    scheme, _, sent = request.headers.get("authorization", "").partition(" ")
    matches = secrets.compare_digest(sent.strip().encode(), token.encode())
    if scheme.lower() != "bearer" or not matches:
        raise Refusal(401, "The token is missing or wrong. Send Authorization: Bearer TOKEN.")


def _refused(error: BaseException) -> Response:
    if isinstance(error, asyncio.CancelledError):  # by uvicorn, when a shutdown's time is up
        error = Refusal(503, "The server is stopping. Send the request again.")
    refusal = error if isinstance(error, Refusal) else Refusal(422, str(error))
    body = to_json(refusal.problem.model_dump())
    return Response(body, refusal.status, _HEADERS.get(refusal.status), JSON)


class RequestQueue:
    """One route's queue of at most `capacity` requests. It refuses large and stalled bodies."""

    _queued_bytes = 0  # of all routes' large bodies

    def __init__(self, capacity: int) -> None:
        self._capacity, self._waiting = capacity, 0

    async def __call__(
        self, request: Request, answer: Callable[[bytes], Awaitable[Answer]]
    ) -> Answer:
        """Return `answer(body)`, which is cancelled if the client leaves."""
        body = await self._read(request)
        if self._waiting >= self._capacity:
            raise _busy()
        held = _counted_bytes(len(body))
        self._waiting += 1
        RequestQueue._queued_bytes += held
        try:
            return await _unless_abandoned(request, answer(body))
        finally:
            self._waiting -= 1
            RequestQueue._queued_bytes -= held

    async def _read(self, request: Request) -> bytes:
        """Return the body, or refuse it once its declared or received size passes the limit."""
        declared = int(request.headers.get("content-length", 0))
        body, held, more = bytearray(), 0, True
        clock = asyncio.get_running_loop().time
        deadline = clock() + limits.STALL_SECONDS
        try:
            while more and max(declared, len(body)) <= limits.BODY_BYTES:
                async with asyncio.timeout_at(deadline):
                    message = await request.receive()
                if message["type"] == "http.disconnect":
                    raise Refusal(CLIENT_LEFT, "The client left.")
                chunk, more = message.get("body", b""), message.get("more_body", False)
                body += chunk
                RequestQueue._queued_bytes += _counted_bytes(len(body)) - held
                held = _counted_bytes(len(body))
                if held and RequestQueue._queued_bytes > limits.WAITING_BYTES:
                    raise _busy()
                # Each chunk extends the deadline by its size, so that a trickle times out too.
                extended = deadline + len(chunk) / limits.SLOWEST_BYTES_A_SECOND
                deadline = min(extended, clock() + limits.STALL_SECONDS)
        except TimeoutError:
            detail = f"The body stalled for {limits.STALL_SECONDS} seconds. Send it again."
            raise Refusal(408, detail) from None
        finally:
            RequestQueue._queued_bytes -= held
        if max(declared, len(body)) > limits.BODY_BYTES:
            detail = f"The body is past the limit of {limits.BODY_BYTES:,} bytes. Send fewer rows."
            raise Refusal(413, detail)
        return bytes(body)


async def _unless_abandoned(request: Request, answer: Awaitable[Answer]) -> Answer:
    watchers: list[asyncio.Task] = []

    async def watch() -> None:
        await request.receive()  # after the body, the only message is that the client left
        waiting.reschedule(0)

    later = asyncio.get_running_loop().call_later(
        _UNWATCHED_SECONDS, lambda: watchers.append(asyncio.create_task(watch()))
    )
    try:
        async with asyncio.timeout(None) as waiting:
            return await answer
    except TimeoutError:
        raise Refusal(CLIENT_LEFT, "The client left.") from None
    finally:
        later.cancel()
        for watcher in watchers:
            watcher.cancel()


def _counted_bytes(size: int) -> int:
    return size if size > limits.SMALL_BYTES else 0


def _busy() -> Refusal:
    return Refusal(503, "The server's queue is full. Try again in a second.")
