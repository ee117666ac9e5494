"""Explanations as users receive them: they print, and show in a notebook."""

import re
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from textprior.explanation.reasons import Reasons
from textprior.runtime.display import counted, printable, show_threshold

_SHOWN_IN_A_LIST = 20


class Explanation(Reasons):
    """Why a row got its prediction."""

    def __str__(self) -> str:
        from textprior.explanation.terminal import plain_text, show_explanation

        return plain_text(show_explanation(self))

    def _repr_html_(self) -> str:
        return Explanations([self])._repr_html_()


class Explanations(list[Explanation]):
    """One explanation a row. Printing shows the first few."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Explanations(found) if isinstance(index, slice) else found

    def __repr__(self) -> str:
        return "[" + ",\n ".join([*map(repr, self[:_SHOWN_IN_A_LIST]), *self._rest()]) + "]"

    def __str__(self) -> str:
        return "\n\n\n".join([*map(str, self[:_SHOWN_IN_A_LIST]), *self._rest()])

    def _repr_html_(self) -> str:

        page = templates().get_template("notebook.html")
        return page.render(explanations=self[:_SHOWN_IN_A_LIST], rest=self._rest())

    def _rest(self) -> list[str]:
        left = len(self) - _SHOWN_IN_A_LIST
        return [f"… and {counted(left, 'more row')}"] if left > 0 else []


@cache
def templates(*packages: str) -> Environment:
    """Return this package's templates and those of `packages`. Every value is escaped."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, __package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    environment.filters["fmt"] = _formatted
    environment.filters["threshold"] = _threshold
    environment.filters["breakable"] = _breakable
    return environment


def _visible(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _breakable(name: str) -> Markup:
    """Let a name such as comp.sys.mac wrap after its separators, and not inside a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[._/])(?=[^\W\d])", printable(name)))


def _threshold(value: float | None, spec: str = ".1%") -> str:
    return "–" if value is None else show_threshold(value, spec)


def _formatted(value: float | None, spec: str) -> str:
    """Format a number with a true minus sign, or give a dash for None."""
    return "–" if value is None else format(value, spec).replace("-", "−")
