"""Parquet and Arrow files."""

import os
import re
from collections.abc import Iterator

import polars as pl

from textprior.runtime.errors import warn
from textprior.runtime.reading import open_for_reading, retried
from textprior.table.formats import ARROW_FILE
from textprior.table.options import BATCH_CHARACTERS, ReadContext, check_width
from textprior.table.source import Source, on_disk, refusing_damage

_STREAM_END = b"\xff\xff\xff\xff\0\0\0\0"


def read_parquet(source: Source, reading: ReadContext) -> Iterator[pl.DataFrame]:
    with on_disk(source) as path, refusing_damage(reading.name, "Parquet file"):
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        yield from _slices(scan, reading, path.stat().st_size)


def read_arrow(source: Source, reading: ReadContext) -> Iterator[pl.DataFrame]:
    """Read Feather, or the stream format that Hugging Face's datasets are saved in."""
    with on_disk(source) as path, refusing_damage(reading.name, "Arrow file"):
        if source.head.startswith(ARROW_FILE):
            scan = pl.scan_ipc(path, glob=False, hive_partitioning=False)
            yield from _slices(scan, reading, path.stat().st_size)
        else:
            with open_for_reading(path) as file:
                yield from _slices(pl.read_ipc_stream(file.read()).lazy(), reading)
                file.seek(-len(_STREAM_END), os.SEEK_END)
                # polars stops in silence at a batch that is cut short.
                if file.read() != _STREAM_END:
                    warn(f"{reading.name} lacks its end mark, so its last rows may be cut off.")


def _slices(scan: pl.LazyFrame, reading: ReadContext, size: int = 1) -> Iterator[pl.DataFrame]:
    schema = scan.collect_schema()
    used = [i for i, name in enumerate(schema) if reading.needs(name) or _is_light(schema[name])]
    check_width(len(used), reading.name)
    rows = _collected(scan.select(pl.len()), reading.name).item()
    scan = scan.select(pl.nth(used or [0]))
    # A slice at a time: polars' own batches read far ahead of a slow consumer.
    step = max(reading.rows, 20_000)
    step = min(step, max(100, rows * BATCH_CHARACTERS // size))  # fewer, where they are long
    for start in range(0, max(rows, 1), step):
        frame = _collected(scan.slice(start, step), reading.name)
        yield from frame.iter_slices(reading.rows) if len(frame) else [frame]
        if len(frame) < step:
            return


def _collected(query: pl.LazyFrame, name: str) -> pl.DataFrame:
    def collect() -> pl.DataFrame:
        try:
            return query.collect()
        except OSError as error:
            # polars gives the error's number only in its message.
            found = re.search(r"os error (\d+)", str(error))
            if found is None:
                raise
            raise OSError(int(found[1]), os.strerror(int(found[1]))) from error

    return retried(collect, name)


def _is_light(kind: pl.DataType) -> bool:
    """Images and embeddings are not read unasked. Other columns may be offered as metadata."""
    return kind == pl.List(pl.String) or not (kind.is_nested() or kind == pl.Binary)
