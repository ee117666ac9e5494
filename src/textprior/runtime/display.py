"""Users' text made safe to show, and values as messages show them."""

import math
import re

# Control characters but tab and line feed, the overrides that reorder a line, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Return the text with control characters spelt out, so that a terminal only shows them."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def quoted(value: object, width: int = 60) -> str:
    """Return a value for a message: in quotes, on one line, and short."""
    text = str(value)
    return repr(text if len(text) <= width else text[: width - 1] + "…")


def listed(values: list, most: int = 8) -> str:
    """Return the first few values for a message, and how many more there are."""
    shown = ", ".join(quoted(value, 40) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def show_threshold(value: float, spec: str = ".3f") -> str:
    """Format a threshold, with more digits where it would otherwise be rounded up to 1."""
    if value >= 1 or format(value, spec) != format(1, spec):
        return format(value, spec)
    decimals = 1 + math.ceil(-math.log10(1 - value))
    return f"{value:.{decimals - 2}%}" if spec.endswith("%") else f"{value:.{decimals}f}"


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as `1 row` or `2,000 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
