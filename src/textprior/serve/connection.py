"""uvicorn's HTTP connection, with the limits that it lacks outside a request's body."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from textprior.serve import limits


class Connection(HttpToolsProtocol):
    """Drops a client that stalls in its headers or stops reading, and refuses endless headers."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_bytes = 0
        self._check(None)

    def connection_lost(self, error: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(error)

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)  # unless the parser finds a request or a body in them
        super().data_received(data)
        if self._head_bytes > limits.HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers are past {limits.HEAD_BYTES:,} bytes.")

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def _check(self, before: object) -> None:
        """Abort if the client has had the turn since the last check, and has not used it."""
        unread = self.transport.get_write_buffer_size()
        ours = self.cycle is not None and not self.cycle.response_complete and not unread
        sent = self.cycle and self.cycle.expected_content_length
        now = None if ours else (self.cycle, sent, unread)
        if now is not None and now == before:
            self.transport.abort()
        else:
            self._timer = self.loop.call_later(limits.STALL_SECONDS, self._check, now)
