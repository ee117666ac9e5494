"""Bytes to text, with every line end as a line feed."""

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError, warn
from textprior.table.limits import check_row_length

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_LATIN = ["cp1252", "cp1250", "cp1254"]
_OTHER_SCRIPTS = [
    *("cp1252", "cp1251", "koi8_r", "cp1253", "cp1255", "cp1256", "cp874"),
    *("cp932", "euc_jp", "gb18030", "big5", "euc_kr"),
]


def decode(
    blocks: Iterable[bytes], name: str, encoding: str | None, announce: Callable[[str], None] = warn
) -> Iterator[str]:
    """Blocks of text. With no encoding or byte-order mark, what is not UTF-8 is guessed."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    decoder = None if encoding is None else _decoder(encoding)
    line, started = 1, False
    for block in chain(filter(None, blocks), [b""]):
        # ASCII fits nearly every encoding, so the choice waits for a block that tells them apart.
        if decoder is None and (not block.isascii() or (not started and b"\0" in block)):
            encoding, guessed = _choose(block, started)
            decoder = _decoder(encoding)
            if guessed:
                announce(
                    f"{name} is not UTF-8, so it is read as {encoding}, which is a guess. "
                    "If letters come out wrong, give --encoding."
                )
        try:
            text = block.decode() if decoder is None else decoder.decode(block, final=not block)
        except UnicodeError as error:
            line += block[: getattr(error, "start", 0)].count(b"\n")
            raise InputError(
                f"{name}, line {line:,}: the bytes are not valid {encoding}. "
                "Give the file's encoding with --encoding, or save it again as UTF-8."
            ) from error
        text = newlines.decode(text if started else text.lstrip("\ufeff"), final=not block)
        line, started = line + text.count("\n"), True
        yield text


def split_lines(texts: Iterable[str], name: str) -> Iterator[str]:
    """Lines without their ends."""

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
        yield [rest] if (rest := rest.removesuffix("\x1a")) else []

    return chain.from_iterable(lists())


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "".encode(encoding)  # refuses codecs that are not text encodings, such as base64
        return codecs.getincrementaldecoder(encoding)()
    except (LookupError, ValueError) as error:
        raise InputError(
            f"There is no encoding {quoted(encoding)}. Try utf-8, utf-16 or cp1252."
        ) from error


def _choose(block: bytes, started: bool) -> tuple[str, bool]:
    """An encoding, and whether it is a guess."""
    if not started:
        for mark, encoding in _MARKS.items():
            if block.startswith(mark):
                return encoding, False
        even, odd = block[0:64:2].count(0), block[1:64:2].count(0)
        if abs(even - odd) > max(1, len(block[:64]) / 4):
            return "utf-16-le" if odd > even else "utf-16-be", True
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(block, len(block) < 1 << 20)
    faults = text.count("\ufffd") - block.count("\ufffd".encode())
    # Mostly sound UTF-8 is damaged UTF-8; a guess would garble all of its other letters.
    if 2 * faults <= len(text) - len(text.encode("ascii", "ignore")):
        return "utf-8", False
    from charset_normalizer import from_bytes

    sample = b"\n".join([line for line in block.splitlines() if not line.isascii()][:500])
    # Accents stand alone among ASCII letters; other scripts come in runs.
    runs = re.findall(rb"[\x80-\xff]+", sample)
    latin = sum(map(len, runs)) < 1.8 * len(runs)
    guesses = from_bytes(sample, cp_isolation=_LATIN if latin else _OTHER_SCRIPTS)
    plausible = [name for guess in guesses for name in guess.could_be_from_charset]
    # Western text fits several code pages equally well, and cp1252 is by far the commonest.
    return "cp1252" if "cp1252" in plausible or not plausible else plausible[0], True
