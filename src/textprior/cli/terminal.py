"""Standard output, standard error and warnings.

Everything printed passes through here, so that data cannot act as a terminal's escapes.
"""

import io
import json
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from textprior.cli.flags import as_flag
from textprior.runtime.display import printable
from textprior.runtime.errors import InputError, InputWarning, Message


def is_lead_process() -> bool:
    """Under torchrun every process runs the command, and only the first prints and saves."""
    return os.environ.get("RANK", "0") == "0" or "WORLD_SIZE" not in os.environ


def say(*lines: str) -> None:
    """Print results, on standard output."""
    if is_lead_process():
        print(printable("\n".join(lines)), flush=True)


def note(*lines: str) -> None:
    """Print what is not a result, on standard error."""
    if is_lead_process():
        print(printable("\n".join(lines)), file=sys.stderr, flush=True)


def message(kind: str, text: object) -> None:
    """Print a "Warning" or an "Error" as one line, whatever a library or a file name put in it."""
    if isinstance(text, Message):
        text = text.spelt(as_flag)
    line = " ".join(part.strip() for part in str(text).split("\n") if part.strip())
    with suppress(OSError):  # on a full disk, the exit status is all that can be said
        print(printable(f"{kind}: {line}"), file=sys.stderr, flush=True)


def show(*parts: Any) -> None:
    """Print rich's renderables, whose text is already printable, in colour on a terminal."""
    from rich.console import Console, Group

    console = Console(highlight=False)
    with console.capture() as output:
        console.print(Group(*parts))
    print("\n".join(line.rstrip(" ") for line in output.get().split("\n")), end="", flush=True)


def say_json(result: Any) -> None:
    # ASCII only, so that JSON's own escapes make the text harmless and keep it exact.
    say(json.dumps(result, indent=2, allow_nan=False))


def announce_report(path: object | None, as_json: bool) -> None:
    """Say where the report is, if one was asked for, but never beside JSON."""
    if path is not None:
        (note if as_json else say)("", f"Wrote the report to {path}")


class _Output(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise InputError(
                f"Cannot write standard output: {error.strerror or error}. What it holds is "
                "incomplete. Send it to a disk that has room."
            ) from error


@contextmanager
def checked_output() -> Iterator[None]:
    """Whatever is printed arrives whole, or raises.

    Under PYTHONUNBUFFERED, Python's own stream drops the rest of a write that was cut short.
    """
    own = sys.stdout
    if isinstance(own, io.TextIOWrapper):
        own.reconfigure(errors="backslashreplace")
    buffer = getattr(own, "buffer", None)
    if not isinstance(getattr(buffer, "raw", buffer), io.FileIO):
        yield
        return
    raw = _Output(own.fileno(), "w", closefd=False)
    checked = io.TextIOWrapper(io.BufferedWriter(raw), own.encoding, "backslashreplace")
    sys.stdout = checked
    try:
        yield
        checked.flush()
    finally:
        sys.stdout = own
        with suppress(InputError, BrokenPipeError):  # the first failure has been raised already
            checked.close()


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Print each distinct warning once, as a line."""
    printed: set[str] = set()

    def show(*details: Any, **more: Any) -> None:
        warning = details[0]
        if str(warning) not in printed and is_lead_process():
            printed.add(str(warning))
            message("Warning", warning)

    with warnings.catch_warnings():
        warnings.simplefilter("always", InputWarning)
        warnings.showwarning = show
        yield
