"""Plain lines and tables. Everything printed passes through here, so data cannot act as escapes."""

import json
import os
import sys
from contextlib import suppress
from typing import Any

from textprior.cli.flags import as_flag, command  # noqa: F401
from textprior.runtime.display import printable
from textprior.runtime.errors import Message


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
