"""Metadata that is read as ids, but looks as if it measures something."""

import re

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.dates import looks_like_dates
from textprior.inference.numbers import is_missing, number_in
from textprior.runtime.display import quoted
from textprior.runtime.errors import Parameter, Part

_ROWS_LOOKED_AT = 2_000
_FEWEST_VALUES = 12  # with fewer, each value has rows enough to be a category
_CODE_DIGITS = 5
# Whole numbers do not show whether they count or name, so the column's name has a say.
_NAMES_A_THING = re.compile(
    r"(?:^|_)(?:\w?u?id|\w*code|key|no|nr|number|index|zip|sku|isbn|version|type|category|class"
    r"|group|user|author|customer|account|product|item|store|shop|seller|region|state|country)"
    r"(?:id)?[0-9]*$"
)


def measurement_hints(data: Dataset) -> list[Part]:
    """Return a warning for each field that would serve better as a number or a date."""
    return [
        [
            f"{quoted(name)} looks like {'dates' if role == 'date' else 'a measurement'}, but ",
            Parameter("meta"),
            " reads each value as a separate id. To use its order and size, give it to ",
            Parameter(role),
            " instead.",
        ]
        for name, role in measurement_roles(data.fields).items()
    ]


def measurement_roles(fields: dict[str, np.ndarray]) -> dict[str, str]:
    """Return `number` or `date` for each of these columns of ids that looks like one."""
    roles = {}
    for name, column in fields.items():
        values = _distinct(column)
        if values and _measures(name, values):
            roles[name] = "number"
        elif looks_like_dates(values):
            roles[name] = "date"
    return roles


def _distinct(column: np.ndarray) -> list[str]:
    """Return the distinct ids, if the column has many and no row has several."""
    cells = column[:: max(len(column) // _ROWS_LOOKED_AT, 1)]
    values = [text for text in {ids[0] for ids in cells if ids} if not is_missing(text)]
    return values if len(values) >= _FEWEST_VALUES and max(map(len, cells)) == 1 else []


def _measures(name: str, values: list[str]) -> bool:
    if not any(all(number_in(text, mark) is not None for text in values) for mark in ".,"):
        return False
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).lower().strip("_")
    if _NAMES_A_THING.search(words):
        return False
    if not all(text.isdigit() for text in values):
        return True
    padded = any(len(text) > 1 and text[0] == "0" for text in values)
    widths = set(map(len, values))
    return not padded and (len(widths) > 1 or min(widths) < _CODE_DIGITS)
