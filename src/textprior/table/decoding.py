"""Bytes to text, with every line end as a line feed."""

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError, Parameter, Part, warn
from textprior.table.options import check_row_length

_SAMPLE_BYTES = 16_384
_HIGH = re.compile(rb"[\x80-\xff]")
_WIDE = re.compile(rb".?[\0\xfe\xff]", re.DOTALL)  # how UTF-16 and UTF-32 start
_SELF_EVIDENT = ("utf-8", "utf-8-sig", "utf-16", "utf-32")

Announcer = Callable[[str, Part], object]  # takes a guessed encoding, and the warning about it


def decode(
    blocks: Iterable[bytes],
    name: str,
    encoding: str | None,
    announce: Announcer = lambda _, message: warn(message),
) -> Iterator[str]:
    """Yield blocks of text. With no `encoding`, it is detected."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    decoder = None if encoding is None else decoder_of(encoding)
    line, started, blocks = 1, False, filter(None, blocks)
    for block in chain(blocks, [b""]):
        # ASCII fits nearly every encoding, so the choice waits for a block that tells them apart.
        wide = not started and _WIDE.match(block)
        if decoder is None and (wide or not block.isascii()):
            block += next(blocks, b"")  # so that the first letter is not cut in two
            encoding = _detect(block if wide else _sample(block), name, announce)
            decoder = decoder_of(encoding)
        try:
            text = block.decode() if decoder is None else decoder.decode(block, final=not block)
        except UnicodeError as error:
            line += block[: getattr(error, "start", 0)].count(b"\n")
            raise InputError(
                f"{name}, line {line:,}: the bytes are not valid {encoding}. "
                "Give the file's encoding with ",
                Parameter("encoding"),
                ", or save it again as UTF-8.",
            ) from error
        text = newlines.decode(text if started else text.lstrip("\ufeff"), final=not block)
        line, started = line + text.count("\n"), True
        yield text


def split_lines(texts: Iterable[str], name: str) -> Iterator[str]:
    """Return the lines without their ends."""

    def lists() -> Iterator[list[str]]:
        rest, done = "", 0
        for text in texts:
            lines = text.split("\n")
            lines[0] = rest + lines[0]
            check_row_length(len(lines[0]), name, done + 1)
            rest = lines.pop()
            done += len(lines)
            yield lines
        # Old Windows programs end a file with Ctrl-Z.
        rest = rest.removesuffix("\x1a")
        yield [rest] if rest else []

    return chain.from_iterable(lists())


def decoder_of(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "".encode(encoding)  # refuses codecs that are not text encodings, such as base64
        return codecs.getincrementaldecoder(encoding)()
    except (LookupError, ValueError) as error:
        raise InputError(
            f"There is no encoding {quoted(encoding)}. Try utf-8, utf-16 or cp1252."
        ) from error


def _sample(block: bytes) -> bytes:
    """Return the first line and those that are not ASCII. More would hide their language."""
    if b"\0" in block[:32] and not block[:1_000].isascii():  # a binary file has no lines
        return block
    lines = block.splitlines(keepends=True)
    found = ((line, _HIGH.search(line)) for line in lines)
    telling = (line[max(0, high.start() - 200) :] for line, high in found if high)
    return b"".join([lines[0][:200] if lines[0].isascii() else b"", *islice(telling, 1_000)])


def _detect(sample: bytes, name: str, announce: Announcer) -> str:
    import chardet

    found = chardet.detect(
        sample,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=_SAMPLE_BYTES,
        prefer_superset=True,
        compat_names=False,
    )
    encoding = found["encoding"]
    if encoding is None:
        raise InputError(
            f"{name} is not text, but a binary file ({found['mime_type']}). Save the table as CSV "
            "or Parquet; or, if it is text, give its encoding with ",
            Parameter("encoding"),
            ".",
        )
    if encoding not in _SELF_EVIDENT:
        lines = sample[:_SAMPLE_BYTES].decode(encoding, "replace").splitlines()
        shown = next((line for line in lines if not line.isascii()), lines[0])
        start = max(0, next((i for i, c in enumerate(shown) if not c.isascii()), 0) - 40)
        guess = (
            f"{name} is not UTF-8, so it is read as {encoding}, which is a guess: "
            f"{quoted(shown[start:], 100)}. If those letters are wrong, give "
        )
        announce(encoding, [guess, Parameter("encoding"), "."])
    return encoding
