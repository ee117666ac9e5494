"""From the arguments of `fit` to the request that the training job takes."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from textprior.inference.rows import fold
from textprior.labels.cells import Spellings
from textprior.runtime.errors import InputError, Parameter, warn
from textprior.runtime.forks import require_polars
from textprior.runtime.temporary import temporary_folder
from textprior.table.source import expanded
from textprior.training.columns import ColumnRoles
from textprior.training.request import Files
from textprior.training.rows import Rows
from textprior.training.settings import Settings, schema_of
from textprior.training.trained import Trained

FilePath = str | os.PathLike[str]

_ROLES = {"sample_weight": "weight", "groups": "split_by", "times": "split_by_time"}


@contextmanager
def training_rows(
    X: Any, y: Any, per_row: Mapping[str, Any], settings: Settings, earlier: Trained | None
) -> Iterator[Rows | Files]:
    """Yield the rows in memory, or the files that they are in. A LazyFrame is written to one."""
    if X is None:
        if y is not None and not all(isinstance(name, str) for name in as_list(y)):
            raise InputError("There is no X, so y can only name the label columns of classes=.")
        yield Files([], _roles(y, per_row, earlier))
    elif _is_path(X) or (isinstance(X, list) and X and all(isinstance(p, os.PathLike) for p in X)):
        paths = expanded(list(map(os.fspath, X if isinstance(X, list) else [X])))
        yield Files(paths, _roles(y, per_row, earlier))
    elif isinstance(X, pl.LazyFrame) and _names_columns(y, X):
        roles = _roles(y, per_row, earlier)
        with temporary_folder() as folder:
            path = folder / "LazyFrame.parquet"
            wanted = [*schema_of(settings).columns, *roles.labels, *roles.steering]
            _write(X, path, [*wanted, *([] if earlier is None else earlier.schema.columns)])
            yield Files([str(path)], roles)
    else:
        if earlier is not None:
            _warn_of_lost_columns(per_row, earlier)
        yield Rows(lasting(X), lasting(y), **per_row)


def dev_rows(dev: Any, rows: Rows | Files) -> Rows | str | None:
    if dev is None:
        return None
    if isinstance(rows, Files) and _is_path(dev):
        return os.fspath(dev)
    if not isinstance(dev, tuple | list) or len(dev) != 2:
        raise InputError("dev must be a pair, or a path where X is one. Pass dev=(X_dev, y_dev).")
    return Rows(lasting(dev[0]), lasting(dev[1]))


def settings_for_codes(settings: Settings, y: Any) -> dict[str, Any]:
    """Return the parameters to fit with instead, if the labels are 0…k−1 and not the names given.

    `cross_val_predict` passes each name's place among the sorted names, and takes the columns of
    `predict_proba` to be in that order.
    """
    weights = settings.class_weight if isinstance(settings.class_weight, Mapping) else {}
    given = weights if settings.order is None else settings.order
    coded = isinstance(y, np.ndarray) and y.dtype.kind in "iu" and y.ndim == 1
    if not coded or not len(y) or isinstance(given, str) or not hasattr(given, "__iter__"):
        return {}
    names, present = list(given), np.unique(y).tolist()
    named = Spellings(names)
    if present[0] < 0 or present[-1] >= len(names) or min(map(named.find, present)) >= 0:
        return {}
    codes = np.argsort(np.argsort(np.array(names))).tolist()
    changes: dict[str, Any] = {}
    if settings.order is not None:
        changes["order"] = codes
    if weights and min(map(named.find, weights)) >= 0:
        by_code = {codes[named.find(name)]: weight for name, weight in weights.items()}
        changes["class_weight"] = {code: w for code, w in by_code.items() if code in present}
    return changes


def as_list(values: Any) -> list[Any]:
    """Return one value, or several, as a list."""
    return [values] if isinstance(values, str) or not np.iterable(values) else list(values)


def as_path(path: FilePath | None) -> Path | None:
    return None if path is None else Path(path)


def lasting(values: Any) -> Any:
    """Return what can be read twice: a generator becomes a list."""
    return list(values) if isinstance(values, Iterator) else values


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _names_columns(y: Any, frame: pl.LazyFrame) -> bool:
    if y is None or isinstance(y, str):
        return True
    columns = frame.collect_schema().names()
    return isinstance(y, list) and all(isinstance(name, str) and name in columns for name in y)


def _roles(y: Any, per_row: Mapping[str, Any], earlier: Trained | None) -> ColumnRoles:
    given: dict[str, Any] = {}
    if y is not None:
        given["labels"] = as_list(y)
        if not isinstance(y, str | list | tuple) or not all(isinstance(n, str) for n in as_list(y)):
            raise InputError(
                "X names a file, so y names its label column: fit('rows.csv', 'label'). "
                "For one text, pass [text]."
            )
    for parameter, name in per_row.items():
        if not isinstance(name, str | None):
            raise InputError("X is not in memory, so ", Parameter(parameter), " names a column.")
        if name is not None:
            given[_ROLES[parameter]] = name
    return ColumnRoles.like(earlier, given)


def _write(frame: pl.LazyFrame, path: Path, wanted: Sequence[str]) -> None:
    require_polars("Reading a LazyFrame")
    # `via.channel` is a key inside the column `via`.
    names = {fold(part) for name in wanted for part in (name, name.partition(".")[0])}
    columns = frame.collect_schema().names()
    present = [column for column in columns if fold(column) in names]
    # With a column missing, all are kept, so that the refusal can list them.
    complete = all(fold(name) in map(fold, present) or "." in name for name in wanted)
    if complete:
        frame = frame.select(pl.nth(list(map(columns.index, present))))
    frame.sink_parquet(path)


def _warn_of_lost_columns(per_row: Mapping[str, Any], earlier: Trained) -> None:
    remembered = ColumnRoles.of_model(earlier).steering
    splits_anew = per_row["groups"] is not None or per_row["times"] is not None
    for column, parameter in remembered.items():
        if per_row[parameter] is None and (parameter == "sample_weight" or not splits_anew):
            warn(
                f"The earlier model was trained with the column {column!r} as ",
                [Parameter(parameter), ". Pass it again, if this one should be too."],
            )
