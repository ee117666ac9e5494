"""Progress on standard error: a live bar on a terminal, occasional lines in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

_SECONDS_BETWEEN_LINES = 10


class Advance(Protocol):
    """Count finished steps, and say how things stand."""

    def __call__(self, status: str = "", steps: float = 1) -> None: ...


@dataclass(frozen=True)
class Progress:
    verbose: bool = False

    def note(self, message: str) -> None:
        if self.verbose:
            print(message, file=sys.stderr, flush=True)

    @contextmanager
    def bar(self, label: str, total: float) -> Iterator[Advance]:
        if not self.verbose:
            yield lambda status="", steps=1: None
        elif sys.stderr.isatty():
            yield from _live_bar(label, total)
        else:
            yield self._logged_bar(label, total)

    def _logged_bar(self, label: str, total: float) -> Advance:
        started = printed = time.monotonic()
        done = 0.0
        self.note(f"{label}...")

        def advance(status: str = "", steps: float = 1) -> None:
            nonlocal done, printed
            done += steps
            now = time.monotonic()
            if now - printed >= _SECONDS_BETWEEN_LINES and 0 < done < total:
                printed = now
                left = (now - started) * (total - done) / done
                self.note(f"{label}: {done / total:.0%}, about {left:.0f} s left. {status}".strip())

        return advance


def _live_bar(label: str, total: float) -> Iterator[Advance]:
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[status]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as display:
        task = display.add_task(label, total=total, status="")
        yield lambda status="", steps=1: display.update(task, advance=steps, status=status)
