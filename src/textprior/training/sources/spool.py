"""The one pass over the user's files: it copies them to chunks, counts labels and draws a sample.

The usual readers cut the chunks, so a record is never cut in two, and bad rows are found here.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from textprior.inference.rows import fold
from textprior.labels.base import LabelKind
from textprior.runtime.errors import InputError, Parameter, Part
from textprior.runtime.jobs import remote_runner, run_jobs
from textprior.runtime.progress import Progress
from textprior.table.formats import format_of, is_gzipped
from textprior.table.frames import concat
from textprior.table.read import ReadOptions, read_batches
from textprior.table.source import source_name
from textprior.training.columns import ColumnRoles, named_column
from textprior.training.passes.one_pass import Tick, one_pass
from textprior.training.passes.scratch import Scratch, is_stream
from textprior.training.passes.sizes import Sizes
from textprior.training.passes.table import Chunk, random_for

_CHUNK_ROWS = 20_000
_PACKING = 2.5  # how far Parquet and gzip shrink a table, for the estimate of the time left


@dataclass(frozen=True)
class Sample:
    """Rows drawn evenly: those with the lowest random `keys`. places: each one's (file, row)."""

    frame: pl.DataFrame
    keys: np.ndarray
    places: np.ndarray

    def lowest(self, rows: int, size: int) -> Self:
        fitting = len(self.keys) * size // max(int(self.frame.estimated_size()), 1)
        return self.take(np.sort(np.argsort(self.keys)[: min(rows, max(fitting, 50))]))

    def take(self, rows: np.ndarray) -> Self:
        # Written out, since the strings of gathered rows would keep all of their batch alive.
        frame = pl.read_ipc(frame_bytes(self.frame[rows]))
        return type(self)(frame, self.keys[rows], self.places[rows])


@dataclass
class Spooled:
    chunks: list[Chunk] = field(default_factory=list)
    labels: Counter = field(default_factory=Counter)
    samples: list[Sample] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return sum(chunk.rows for chunk in self.chunks)

    def joined(self) -> Sample:
        frames, keys, places = zip(
            *((s.frame, s.keys, s.places) for s in self.samples), strict=True
        )
        return Sample(concat(frames), np.concatenate(keys), np.concatenate(places))


@dataclass(frozen=True)
class Spool:
    """Copies files to chunks. With no scratch folder, it only counts and samples their rows.

    needed: the columns that every file must have, with their parameters. more: others to keep.
    """

    needed: dict[str, Part]
    more: Sequence[str]
    columns: ColumnRoles
    kind: LabelKind
    options: ReadOptions
    sizes: Sizes
    sample_rows: int
    seed: int
    scratch: Scratch | None

    def read(self, paths: Sequence[str], progress: Progress) -> Spooled:
        remote, total = remote_runner.get() is not None, Spooled()
        shares = np.array([Path(p).stat().st_size if Path(p).is_file() else 0 for p in paths]) + 1
        jobs = list(zip(range(len(paths)), paths, (shares / shares.sum()).tolist(), strict=True))
        with one_pass(progress, "Reading the rows") as tick:
            read = partial(self._once, None if remote else tick)
            files = (
                (place, str(Path(path).absolute()) if remote else path, share)
                for place, path, share in jobs
                if not is_stream(path)
            )
            results = run_jobs(read, files, at_once=self.sizes.readers)
            try:
                for job in jobs:
                    part = self._once(tick, job) if is_stream(job[1]) else next(results)
                    self._add(total, part)
                    if remote and not is_stream(job[1]):
                        tick(part.rows, job[2])
            finally:
                results.close()  # type: ignore[attr-defined]
        if not total.chunks:
            raise InputError(
                f"{source_name(paths[0])} has no rows. Check the path and ",
                Parameter("format"),
                ".",
            )
        total.samples = [self._cut(total.joined())]
        return total

    def _once(self, tick: Tick | None, job: tuple[int, str, float]) -> Spooled:
        read = partial(self._file, *job, tick or (lambda rows, share: None))
        return read() if self.scratch is None else self.scratch.once(f"file-{job[0]}", read)

    def _file(self, place: int, path: str, share: float, tick: Tick) -> Spooled:
        found, done, left, name = Spooled(), 0, share, source_name(path)
        random, kind = random_for(self.seed, "sample", place), format_of(path)
        size = Path(path).stat().st_size + 1 if Path(path).is_file() else np.inf
        size *= _PACKING if kind == "parquet" or is_gzipped(path) else 1
        rows = _CHUNK_ROWS if self.kind.exclusive else _CHUNK_ROWS // 4  # (rows, labels) is dense
        wanted, batch = [*self.needed, *self.more], pl.DataFrame()
        for batch in read_batches(path, self.options, min(rows, self.sizes.batch_rows), wanted):
            if kind not in ("jsonl", "json", None):  # there, a key may first come in a later row
                self._require_columns(batch, name)
            kept = self._wanted_of(batch)
            pieces = -(-int(kept.estimated_size()) // self.sizes.chunk_bytes)
            for frame in kept.iter_slices(max(1, -(-len(kept) // max(pieces, 1)))):
                chunk = Chunk(f"{place}-{len(found.chunks)}", name, done + 1, len(frame), 0)
                self._add(found, self._chunk(chunk, frame))
                done += len(frame)
            places = np.column_stack([np.full(len(batch), place), np.arange(-len(batch), 0) + done])
            drawn = Sample(kept, random.random(len(batch)), places)
            self._add(found, Spooled(samples=self._drawn(drawn, found)))
            step = min(share * batch.estimated_size() / size, left / 2)
            tick(len(batch), step)
            left -= step
        self._require_columns(batch, name)
        tick(0, left)
        # A file gives more than its share of the sample, but of many files none gives all of it.
        found.samples = found.samples and [self._cut(found.joined(), 4 * share + 0.01)]
        return found

    def _drawn(self, batch: Sample, found: Spooled) -> list[Sample]:
        """Those rows whose keys are so low that they may stay."""
        likely = np.flatnonzero(batch.keys < 2 * self.sample_rows / max(found.rows, 1))
        return [self._cut(batch.take(likely))] if len(likely) else []

    def _chunk(self, chunk: Chunk, frame: pl.DataFrame) -> Spooled:
        with located(lambda row: (chunk.source, chunk.first_row + row)):
            counts = self.kind.count(self.columns.labels_in(frame, self.kind))
        packed = frame_bytes(frame)
        if self.scratch is not None:
            with self.scratch.writing(f"rows-{chunk.name}") as file:
                file.write(packed)
        return Spooled([chunk._replace(size=len(packed))], counts)

    def _add(self, total: Spooled, part: Spooled) -> None:
        total.chunks += part.chunks
        total.labels.update(part.labels)
        self.kind.check_counts(total.labels, self.columns.label)
        total.samples += part.samples
        rows = sum(len(one.keys) for one in total.samples)
        size = sum(one.frame.estimated_size() for one in total.samples)
        if rows > 2 * self.sample_rows or size > 2 * self.sizes.sample_bytes:
            total.samples = [self._cut(total.joined())]

    def _cut(self, sample: Sample, share: float = 1) -> Sample:
        return sample.lowest(int(self.sample_rows * min(share, 1)) + 1, self.sizes.sample_bytes)

    def _wanted_of(self, batch: pl.DataFrame) -> pl.DataFrame:
        wanted, present = set(map(fold, [*self.needed, *self.more])), set(map(fold, batch.columns))
        absent = [pl.Series(n, [None] * len(batch)) for n in self.needed if fold(n) not in present]
        return pl.DataFrame([*(one for one in batch if fold(one.name) in wanted), *absent])

    def _require_columns(self, batch: pl.DataFrame, name: str) -> None:
        with located(lambda row: (name, row + 1)):
            for column, parameter in self.needed.items():
                named_column(batch, column, parameter)


def frame_bytes(frame: pl.DataFrame) -> bytes:
    """Pack a frame by the oldest rules, which copy strings out of the batch that held them."""
    return frame.write_ipc(None, compression="lz4", compat_level=pl.CompatLevel.oldest()).getvalue()


def load_frame(scratch: Scratch, name: str) -> pl.DataFrame:
    """Load a frame by a plain read, since the pages of a mapped file would count as memory."""
    with scratch.reading(name) as file:
        try:
            return pl.read_ipc(file.read())
        except pl.exceptions.PolarsError as error:
            raise EOFError from error


@contextmanager
def located(place_of: Callable[[int], tuple[str, int]]) -> Iterator[None]:
    """Make a refusal about the rows of a batch name their file, and their numbers in it."""
    try:
        yield
    except InputError as error:
        file = place_of(error.rows[0] - 1 if error.rows else 0)[0]
        raise error.renumbered(lambda number: place_of(number - 1)[1]).after(file) from None
