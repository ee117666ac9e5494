"""The templates that turn explanations into HTML."""

import re
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from textprior.runtime.display import printable, show_threshold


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
