"""Predictions for files of any size, a batch at a time."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from textprior.inference.dataset import Dataset
from textprior.inference.predictor import predicted_columns, whole_model
from textprior.inference.rows import find_column, fold
from textprior.runtime.archive import read_archive
from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError, Parameter, about, warn
from textprior.runtime.jobs import run_in_threads, run_jobs
from textprior.runtime.progress import Progress
from textprior.table.read import ReadOptions, read_batches
from textprior.table.source import check_readable, expanded, source_name
from textprior.table.write import check_output, write_batches
from textprior.tasks.drift import FEWEST_ROWS, Drift
from textprior.tasks.models import restore
from textprior.training.columns import label_names
from textprior.training.trained import Trained

FilePath = str | os.PathLike[str]
Batch = tuple[Dataset, list[pl.Series]]
"""Rows as the model reads them, and their kept columns."""

ROWS_A_BATCH = 10_000
_PROBABILITIES_A_BATCH = 1_000_000
_KEPT_SUFFIX = "_input"


def predict_files(
    model_path: FilePath,
    paths: Sequence[FilePath],
    output: FilePath | None,
    *,
    read: ReadOptions,
    keep: Sequence[str] = (),
    top: int | None = None,
    threshold: float | None = None,
    raw: bool = False,
) -> None:
    """Write one row for each row of the files, in order. With no `output`, print CSV."""
    check_output(output)
    paths = expanded([os.fspath(path) for path in paths])
    _check_paths(model_path, paths, output)
    with whole_model(model_path):  # `load` would import scikit-learn, which is half of a short run
        trained = Trained.from_state(read_archive(model_path)["trained"], restore)
    if threshold is not None:
        trained.target = trained.target.with_threshold(threshold)
    keep = list({fold(name): name for name in keep}.values())
    _check_kept(keep, trained, top)
    if not trained.summary.has_seen_labels:
        warn(
            "This model has seen no true label, so its confidences are raw similarities, not "
            "probabilities. Label a random sample of the rows, and run calibrate."
        )
    drift = Drift(trained)
    batches = _batches(trained, paths, read, keep)
    write_batches(_predictions(trained, batches, top, drift), output, raw=raw)
    if not drift.rows:
        warn("There are no rows to predict, so the output has none.")
    for line in drift.notes():
        Progress(verbose=True).note(line)
    drift.warn()


def predict_table(
    trained: Trained, rows: Any, top: int | None = None, threshold: float | None = None
) -> Any:
    """Return the columns of `predict` as pandas for pandas, and otherwise as polars."""
    if threshold is not None:
        trained = replace(trained, target=trained.target.with_threshold(threshold))
    data = trained.schema.dataset(rows)
    if len(data) >= FEWEST_ROWS:
        drift = Drift(trained)
        drift.add(data)
        drift.warn()
    if not hasattr(rows, "iloc"):
        return _predict(trained, top, data)
    import pandas as pd

    return pd.DataFrame(columns_of(trained, data, top), index=rows.index)


def columns_of(trained: Trained, data: Dataset, top: int | None = None) -> dict[str, np.ndarray]:
    """Return the columns of `predict` as arrays."""
    return predicted_columns(trained.model, trained.target, data, top, run_in_threads)


def _predictions(
    trained: Trained, batches: Iterable[Batch], top: int | None, drift: Drift
) -> Iterator[pl.DataFrame]:
    waiting: deque[list[pl.Series]] = deque()  # kept columns need not travel to a cluster

    def jobs() -> Iterator[Dataset]:
        for data, kept in batches:
            drift.add(data)
            waiting.append(kept)
            yield data

    for predicted in run_jobs(partial(_predict, trained, top), jobs()):
        yield pl.DataFrame([*waiting.popleft(), *predicted])


def _predict(trained: Trained, top: int | None, data: Dataset) -> pl.DataFrame:
    types = trained.target.column_types()  # which a batch of empty cells would not show
    return pl.DataFrame(
        [
            pl.Series(name, cells.tolist(), types[name])
            if cells.dtype == object
            else pl.Series(name, cells, nan_to_null=True)
            for name, cells in columns_of(trained, data, top).items()
        ]
    )


def _batches(
    trained: Trained, paths: Sequence[FilePath], read: ReadOptions, keep: Sequence[str]
) -> Iterator[Batch]:
    schema = trained.schema
    rows = min(ROWS_A_BATCH, _PROBABILITIES_A_BATCH // len(trained.labels))
    common = trained.target.common_names()
    spellings: dict[str, str] = {}  # the first file's, so that every batch has the same header
    read = trained.labels.read_options(read, label_names(trained)[-1])  # it may have labels
    read = replace(read, numbers=schema.number)
    for path in paths:
        first_row = 1
        for frame in read_batches(path, read, rows, wanted=[*schema.columns, *keep]):
            with about(source_name(path)):
                data = schema.dataset(frame, first_row)
                found = {name: find_column(frame.columns, name) for name in keep}
            for name, own in found.items():
                spellings.setdefault(name, own + _KEPT_SUFFIX if fold(own) in common else own)
            first_row += len(frame)
            yield data, [frame[found[name]].alias(spellings[name]) for name in keep]


def _check_paths(model_path: FilePath, paths: Sequence[FilePath], output: FilePath | None) -> None:
    for path in paths:
        check_readable(path)
    files = [Path(path) for path in paths if str(path) != "-"]
    if output is not None and Path(output).is_file():
        for path in [Path(model_path), *files]:
            if path.exists() and path.samefile(output):
                raise InputError(
                    f"The output would replace {path}. Give ", Parameter("output"), " another name."
                )


def _check_kept(keep: Sequence[str], trained: Trained, top: int | None) -> None:
    written = columns_of(
        trained, trained.schema.dataset(dict.fromkeys(trained.schema.columns, ())), top
    )
    taken = set(map(fold, written)) - set(trained.target.common_names())
    for name in keep:
        if fold(name) in taken:
            raise InputError(
                f"Cannot keep {quoted(name)}: the predictions have a column of that name. "
                "Rename it in the input, or leave it out of ",
                Parameter("keep"),
                ".",
            )
