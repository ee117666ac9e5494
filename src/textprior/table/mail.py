"""Mails, as .eml files or in an mbox. One odd mail never ends the job."""

import email.policy
import mailbox
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from datetime import UTC
from email.message import EmailMessage, MIMEPart
from email.utils import parseaddr, parsedate_to_datetime
from html.parser import HTMLParser
from pathlib import Path

import polars as pl

from textprior.inference.cells import as_text
from textprior.runtime.display import quoted
from textprior.runtime.errors import Parameter
from textprior.table.decoding import decoder_of
from textprior.table.lines import batches_of
from textprior.table.options import ReadContext
from textprior.table.source import Source, on_disk

_STARTS = {
    "mbox": re.compile(rb"From \S+ [^\n]*\n[\w-]+:"),
    "eml": re.compile(rb"(?i)(?:Return-Path|Received|Delivered-To|MIME-Version|Message-ID): "),
}
_ESCAPED_FROM = re.compile(rb"^>(>*From )", re.MULTILINE)
_BLOCKS = {"br", "p", "div", "li", "tr", "td", "th", "blockquote", "h1", "h2", "h3", "h4"}
_HIDDEN = {"script", "style", "title"}
_DAMAGED = (
    "replaced what could not be decoded in {count}, first in {first}. If mails name no encoding "
    "and are not UTF-8, give "
)


def mail_format(head: bytes) -> str | None:
    """Return `mbox` or `eml` if a file starts as one."""
    return next((kind for kind, start in _STARTS.items() if start.match(head)), None)


def read_mails(
    source: Source, kind: str, path: Path, reading: ReadContext
) -> Iterator[pl.DataFrame]:
    """Read a file that was named by itself. A mailbox's name is the label of its mails."""
    label = mailbox_label(path) if kind == "mbox" else None
    return batches_of(mail_rows(source, kind, path.name, label, reading), reading)


def mailbox_label(path: Path) -> str | None:
    return None if str(path) == "-" else Path(path.name.removesuffix(".gz")).stem


def mail_rows(
    source: Source, kind: str, file: str, label: str | None, reading: ReadContext
) -> Iterator[dict]:
    """Yield the columns file, label, text, sender and date for each mail."""
    if reading.options.encoding:
        decoder_of(reading.options.encoding)  # refuses a name that is none
    for content in _mails_in(source) if kind == "mbox" else [b"".join(source.blocks)]:
        row = _row(content, reading.options.encoding or "utf-8")
        if "\ufffd" in (row["text"] or ""):
            reading.remark(quoted(file), "mail", _DAMAGED, Parameter("encoding"), ".")
        yield dict(file=file, label=label, **row)


def _mails_in(source: Source) -> Iterable[bytes]:
    with on_disk(source) as path, closing(mailbox.mbox(path, create=False)) as box:
        for key in box.iterkeys():
            yield _ESCAPED_FROM.sub(rb"\1", box.get_bytes(key))


def _row(content: bytes, encoding: str) -> dict[str, str | None]:
    # The email package fails on malformed mails with errors of many types.
    subject, body, sender, date = "", "\ufffd", "", None
    message = EmailMessage()
    with suppress(Exception):
        content = content.removeprefix(b"\xef\xbb\xbf")
        message = email.message_from_bytes(content, policy=email.policy.default)
        body = _body(message, encoding)
    headers = {name.lower(): value for name, value in reversed(list(message.raw_items()))}
    with suppress(Exception):
        subject = _header(headers.get("subject", ""), encoding)
    with suppress(Exception):
        sender = parseaddr(_raw(headers["from"], encoding))[1].lower()
    with suppress(Exception):
        sent = parsedate_to_datetime(headers["date"])
        date = sent.replace(tzinfo=sent.tzinfo or UTC).isoformat(" ")
    lines = body.strip().splitlines()
    text = "\n".join([subject, *lines] if subject else lines)
    return {"text": as_text(text) or None, "sender": sender or None, "date": date}


def _raw(value: str, encoding: str) -> str:
    """Decode the bytes that stand in a header unescaped, and join its lines."""
    return " ".join(value.encode("utf-8", "surrogateescape").decode(encoding, "replace").split())


def _header(value: str, encoding: str) -> str:
    return str(email.policy.default.header_factory("subject", _raw(value, encoding))).strip()


def _body(message: EmailMessage, encoding: str) -> str:
    """Return the plain part, or else the text of the HTML part. Attachments are passed over."""
    for subtype in ("plain", "html"):
        part = message.get_body((subtype,))
        text = "" if part is None else _decoded(part, encoding)
        if text.strip():
            return text if subtype == "plain" else _visible_text(text)
    return ""


def _decoded(part: MIMEPart, encoding: str) -> str:
    content = part.get_payload(decode=True)
    assert isinstance(content, bytes)
    # Many programs say ASCII or Latin-1, and then write more than those hold.
    wider = {None: encoding, "us-ascii": encoding, "iso-8859-1": "cp1252", "gb2312": "gb18030"}
    declared = part.get_content_charset()
    with suppress(LookupError, ValueError):
        return content.decode(wider.get(declared) or str(declared), "replace")
    return content.decode(encoding, "replace")


def _visible_text(html: str) -> str:
    parser = _TextOfHtml()
    parser.feed(html)
    parser.close()
    lines = (" ".join(line.split()) for line in "".join(parser.parts).split("\n"))
    return "\n".join(filter(None, lines))


class _TextOfHtml(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._hidden = False

    def handle_starttag(self, tag: str, attrs: list) -> None:
        self._hidden = tag in _HIDDEN
        if tag in _BLOCKS:
            self.parts.append("\n")

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False
        if tag in _BLOCKS:
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.parts.append(data.replace("\n", " "))
