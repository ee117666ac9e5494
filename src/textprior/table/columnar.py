"""Parquet and Arrow files."""

import os
from collections.abc import Iterator

import polars as pl

from textprior.runtime.errors import warn
from textprior.table.formats import ARROW_FILE
from textprior.table.limits import check_width
from textprior.table.options import BATCH_CHARACTERS, Reading
from textprior.table.source import Source, on_disk, refusing_damage

_STREAM_END = b"\xff\xff\xff\xff\0\0\0\0"


def read_parquet(source: Source, reading: Reading) -> Iterator[pl.DataFrame]:
    with on_disk(source) as path, refusing_damage(reading.name, "Parquet file"):
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        yield from _slices(scan, reading, path.stat().st_size)


def read_arrow(source: Source, reading: Reading) -> Iterator[pl.DataFrame]:
    """Feather, or the stream format that Hugging Face's datasets are saved in."""
    with on_disk(source) as path, refusing_damage(reading.name, "Arrow file"):
        if source.head.startswith(ARROW_FILE):
            scan = pl.scan_ipc(path, glob=False, hive_partitioning=False)
            yield from _slices(scan, reading, path.stat().st_size)
        else:
            with path.open("rb") as file:
                yield from _slices(pl.read_ipc_stream(file).lazy(), reading)
                file.seek(-len(_STREAM_END), os.SEEK_END)
                # polars stops in silence at a batch that is cut short.
                if file.read() != _STREAM_END:
                    warn(f"{reading.name} lacks its end mark, so its last rows may be cut off.")


def _slices(scan: pl.LazyFrame, reading: Reading, size: int = 1) -> Iterator[pl.DataFrame]:
    schema = scan.collect_schema()
    used = [i for i, name in enumerate(schema) if reading.needs(name) or _is_light(schema[name])]
    check_width(len(used), reading.name)
    rows, scan = scan.select(pl.len()).collect().item(), scan.select(pl.nth(used or [0]))
    # A slice at a time: polars' own batches read far ahead of a slow consumer.
    step = max(reading.rows, 20_000)
    step = min(step, max(100, rows * BATCH_CHARACTERS // size))  # fewer, where they are long
    for start in range(0, max(rows, 1), step):
        frame = scan.slice(start, step).collect()
        yield from frame.iter_slices(reading.rows) if len(frame) else [frame]
        if len(frame) < step:
            return


def _is_light(kind: pl.DataType) -> bool:
    """Images and embeddings are not read unasked. Other columns may be offered as metadata."""
    return kind == pl.List(pl.String) or not (kind.is_nested() or kind == pl.Binary)
