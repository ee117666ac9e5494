"""uvicorn's HTTP connection, with the limits that it lacks outside a request's body."""

import asyncio

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from textprior.serve import limits


class Connection(HttpToolsProtocol):
    """Drops a client that stalls in its headers or stops reading, and refuses endless headers.

    It also ignores an offer of another protocol, as Java's client makes with `Upgrade: h2c`. The
    parser skips the body of such a request, so the request is parsed again without the offer.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_bytes = 0
        self._between_requests = False
        self._watch(None, 0)

    def connection_lost(self, error: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(error)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._head_bytes += len(data)  # unless the parser finds a request or a body in them
        while data:
            data = self._parse(data)
        if self._head_bytes > limits.HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers are past {limits.HEAD_BYTES:,} bytes.")

    def on_message_begin(self) -> None:
        self._between_requests = False
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            self._between_requests = True
            super().on_message_complete()

    def _parse(self, data: bytes) -> bytes:
        """Feed the parser, and return the bytes that must be parsed again, if any."""
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserError:
            self.send_400_response("The request is not valid HTTP.")
        except httptools.HttpParserUpgrade as offer:
            if self.parser.get_method() == b"CONNECT":
                self.send_400_response("This server is no proxy.")
                return b""
            head = self._head_without_upgrade()
            self.parser = httptools.HttpRequestParser(self)
            return head + data[offer.args[0] :]
        return b""

    def _head_without_upgrade(self) -> bytes:
        version = self.parser.get_http_version().encode()
        lines = [b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)]
        lines += [name + b": " + value for name, value in self.headers if name != b"upgrade"]
        return b"\r\n".join(lines) + b"\r\n\r\n"

    def _watch(self, earlier_state: object, seconds_unchanged: float) -> None:
        """Drop the client if it has had the turn for too long, and has not used it."""
        unread = self.transport.get_write_buffer_size()
        answering = self.cycle is not None and not self.cycle.response_complete and not unread
        unsent = self.cycle and self.cycle.expected_content_length
        state = (self.cycle, self._between_requests, answering, unsent, unread)
        if answering or state != earlier_state:
            seconds_unchanged = 0
        is_idle = self._between_requests and not unread
        if seconds_unchanged >= (limits.IDLE_SECONDS if is_idle else limits.STALL_SECONDS):
            self.transport.abort()
        else:
            wait = limits.STALL_SECONDS
            self._timer = self.loop.call_later(wait, self._watch, state, seconds_unchanged + wait)
