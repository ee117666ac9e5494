"""Which requests are held: none too large or too slow, none past the queue, none abandoned."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from fastapi import Request

from textprior.serve import limits
from textprior.serve.schema import Refusal

Answer = TypeVar("Answer")

CLIENT_LEFT = 499  # nginx's status for it. Only the metrics see it.
_UNWATCHED_SECONDS = 0.1  # most requests are answered before it is worth watching their client


class Admission:
    """One route's queue, of at most `capacity` requests."""

    _bytes = 0  # of all routes' large bodies

    def __init__(self, capacity: int) -> None:
        self._capacity, self._waiting = capacity, 0

    async def __call__(
        self, request: Request, answer: Callable[[bytes], Awaitable[Answer]]
    ) -> Answer:
        """`answer(body)`, which is cancelled if the client leaves."""
        body = await self._read(request)
        if self._waiting >= self._capacity:
            raise _busy()
        held = _held(len(body))
        self._waiting += 1
        Admission._bytes += held
        try:
            return await _unless_abandoned(request, answer(body))
        finally:
            self._waiting -= 1
            Admission._bytes -= held

    async def _read(self, request: Request) -> bytes:
        """Refused as soon as its declared or its received size passes the limit."""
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
                Admission._bytes += _held(len(body)) - held
                if (held := _held(len(body))) and Admission._bytes > limits.WAITING_BYTES:
                    raise _busy()
                # Bytes buy time, so that a trickle ends as silence does.
                bought = deadline + len(chunk) / limits.SLOWEST_BYTES_A_SECOND
                deadline = min(bought, clock() + limits.STALL_SECONDS)
        except TimeoutError:
            detail = f"The body stalled for {limits.STALL_SECONDS} seconds. Send it again."
            raise Refusal(408, detail) from None
        finally:
            Admission._bytes -= held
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


def _held(size: int) -> int:
    return size if size > limits.SMALL_BYTES else 0


def _busy() -> Refusal:
    return Refusal(503, "The server's queue is full. Try again in a second.")
