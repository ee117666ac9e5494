"""How a report tells its reader to run the next task.

A report from Python gives calls. The command line puts its own spelling in their place.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from textprior.runtime.errors import Parameter


class Instructions:
    """The calls of Python. `model` is the model's file, and `rows` a file to calibrate on."""

    note = ""

    def audit(self, model: str) -> str:
        return "classifier.audit(X_train, y_train)"

    def suggest(self, model: str) -> str:
        return "classifier.suggest(X_unlabelled)"

    def evaluate(self, model: str) -> str:
        return "classifier.evaluate(X_test, y_test)"

    def calibrate(self, model: str, rows: str | None, precision: float) -> str:
        return f"classifier.calibrate(X_fresh, y_fresh, target_precision={precision:g})"

    def option(self, name: str, value: object = None) -> str:
        return str(Parameter(name, value))

    def all_scores(self) -> str:
        """Return what gives every score, including those that the page leaves out."""
        return "to_dict()"


_chosen: ContextVar[Instructions | None] = ContextVar("instructions", default=None)


def current_instructions() -> Instructions:
    return _chosen.get() or Instructions()


@contextmanager
def using_instructions(instructions: Instructions) -> Iterator[None]:
    """Give these instructions to every report that is written in this block."""
    token = _chosen.set(instructions)
    try:
        yield
    finally:
        _chosen.reset(token)
