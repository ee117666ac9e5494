"""Tables that list users' rows beside what a model makes of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from textprior.inference.rows import cells_by_column, fold
from textprior.runtime.errors import Parameter, about
from textprior.table.frames import as_series


def given_columns(frame: Any, inputs: Sequence[str], keep: Sequence[str]) -> dict[str, list]:
    """The cells of the kept columns, and then of those that the model reads."""
    keep = [keep] if isinstance(keep, str) else keep
    read = {fold(name): name for name in inputs}
    kept = {fold(name): read.get(fold(name), name) for name in keep}
    columns = dict(zip(inputs, cells_by_column(frame, inputs), strict=True))
    more = [name for name in kept.values() if name not in columns]
    with about(Parameter("keep")):
        # A list of texts would pass for any column that is named first.
        columns |= zip(more, cells_by_column(frame, [inputs[0], *more])[1:], strict=True)
    return {name: columns[name] for name in (kept | read).values()}


def listing(places: np.ndarray, given: Mapping[str, Any], own: Mapping[str, Any]) -> pl.DataFrame:
    """`row`, counted from 1, then the given columns and our own, which yield their names."""
    taken = set(map(fold, given))

    def named(name: str, cells: Any) -> pl.Series:
        while name in taken:
            name += "_"
        return as_series(cells, name)

    columns = [as_series(cells, name) for name, cells in given.items()]
    return pl.DataFrame([named("row", places + 1), *columns, *(named(*x) for x in own.items())])
