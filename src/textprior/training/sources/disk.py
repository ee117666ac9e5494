"""Training rows that are too many to hold. They are spooled to disk, and fitted in passes."""

import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from textprior.inference.acceleration import ACCELERATION
from textprior.inference.dataset import Dataset
from textprior.inference.schema import Schema
from textprior.runtime.budget import Budget
from textprior.runtime.display import counted, listed
from textprior.runtime.errors import InputError, Parameter, warn
from textprior.runtime.jobs import remote_threads, run_jobs
from textprior.runtime.memory import memory_limit, show_bytes
from textprior.runtime.progress import Progress
from textprior.table.read import read_batches
from textprior.table.source import source_name
from textprior.training.auto.config import Auto
from textprior.training.base import Task
from textprior.training.columns import ColumnRoles
from textprior.training.fits import Fit
from textprior.training.passes.census import Census, concatenated, take_census
from textprior.training.passes.fit import fit_in_passes
from textprior.training.passes.one_pass import one_pass
from textprior.training.passes.scratch import Scratch, is_stream
from textprior.training.passes.sizes import MOST_DENSE_CLASSES, Sizes
from textprior.training.passes.table import Table
from textprior.training.request import Files, Request
from textprior.training.rows import Labelled, Rows
from textprior.training.settings import schema_of
from textprior.training.sources.base import (
    FitStage,
    RowCounts,
    RowSource,
    check_left_out,
    learnable_dev,
    quietly,
    require_something_to_learn,
    task_of,
    with_copies_apart,
)
from textprior.training.sources.chunks import ChunkReader
from textprior.training.sources.roles import HELD, HELD_OUT, RowRoles
from textprior.training.sources.spool import Spool, load_frame, located
from textprior.training.weights import class_factors
from textprior.validation.copies import row_hashes, text_hashes, with_copies

_SAMPLE_ROWS = 20_000
_FEWEST_HELD_IN_SAMPLE, _MOST_HELD_SHARE = 50, 0.2
_HELD_CELLS_A_SECOND, _FEWEST_HELD_ROWS = 10_000, 500  # under a time budget
_BYTES_A_WORD = 6
_READS_A_ROW, _CLASSES_A_READ = 5, 200  # a row's cost in all, against that of reading it once
_SHARE_OF_TIME = 0.6
_BUCKETS_A_ROW = 1_000  # so few texts share a bucket that hardly one passes for a copy


class RowsOnDisk(RowSource):
    """Files that are copied to chunks in a scratch folder. With no folder, it is a dry run."""

    roles: ColumnRoles

    def __init__(self, request: Request, scratch: Scratch | None, budget: Budget) -> None:
        assert isinstance(request.rows, Files)
        self.request, self.files, self.scratch = request, request.rows, scratch
        self.sizes, self.seed = Sizes.here(), request.settings.random_state or 0
        self.progress = Progress(request.settings.verbose)
        self.progress.note(
            f"Training in passes over the files, within {show_bytes(memory_limit())} of memory. "
            "It fits counts and one regression, and no trees, word groups or regression on "
            "spelling. It validates on one set of held rows, and not on folds."
        )
        self._spool()
        kind = request.kind
        kind.warn_of_absent_ignored(self.spooled.labels)
        labels = kind.fit_counts(self.spooled.labels, self.given.labels)
        self.task = task_of(request, labels, self.seed, budget)
        self.memory = self.sizes.memory

        ACCELERATION.load()
        parts = self.schema, self.timed_roles, labels, request.skip_empty, scratch
        self.reader = ChunkReader(*parts, RowRoles(self.seed))
        usable, places, left_out = self.reader.usable(self.given.frame, self._place)
        if not len(usable):
            check_left_out(left_out, len(self.given.frame), "training", self.roles.label)
        self.held_rows = self._most_held_rows(usable)
        self.dev = self._sample_dev()
        self.reader = self._once("reader", partial(self._tuned_reader, usable))

        roles, scored = self.reader.roles.assign(usable)
        training = np.flatnonzero(roles != HELD_OUT)
        self.sample, self.places = with_copies_apart(usable.take(training)), places[training]
        self.is_held = ((roles == HELD) & scored)[training]
        if np.isfinite(self.reader.roles.held_out_time):
            self.held_out_from = self.reader.roles.held_out_time
        self._check_sample()
        if scratch is None:
            self.counts = self._estimated_counts(left_out, int(np.sum(roles == HELD_OUT)))
        else:
            self.census = self._census(FitStage(decay=self.decay(), watched=self.dev), scratch)
            self.counts = self._checked_counts(self.census)

    def fit(self, stage: FitStage, task: Task) -> Fit:
        assert self.scratch is not None
        if not stage.name:
            self.scratch.remove(*(f"rows-{chunk.name}" for chunk in self.spooled.chunks))
            return self._fit(stage, task, self.scratch, self.census)
        own = self.scratch.part(stage.name)
        fit = self.scratch.once(
            f"result-{stage.name}", lambda: self._fit(stage, task, own, self._census(stage, own))
        )
        shutil.rmtree(own.folder, ignore_errors=True)
        return fit

    def rows_from(self, time: float) -> Dataset:
        assert self.sample.times is not None
        expected = np.mean(self.sample.times >= time) * self.counts.training
        draw = partial(self.reader.rows_from, time, self.held_rows / expected)

        def drawn() -> Dataset:
            parts = self._each_chunk(draw, "Drawing the later rows")
            return with_copies(concatenated(list(parts)))

        return self._once("later", drawn)

    def held_out(self) -> Iterator[Labelled]:
        assert self.scratch is not None
        words = 1 + self.sample.text_bytes / len(self.sample) / _BYTES_A_WORD
        batch_rows = 1 + int(self.sizes.cells / self.task.n_classes / words)
        names = [f"test-{chunk.name}" for chunk in self.spooled.chunks]
        for name in filter(self.scratch.has, names):
            for frame in load_frame(self.scratch, name).iter_slices(batch_rows):
                yield frame, self.roles.labels_in(frame, self.task.labels)

    def row_name(self, place: int) -> str:
        file, row = self._place(self.places[place])
        return f"Row {row:,} of {file}"

    def disk_use(self) -> dict[str, Any]:
        folder = self.request.run.folder or Path(tempfile.gettempdir(), "textprior")
        free = shutil.disk_usage(folder.parent).free if folder.parent.is_dir() else 0
        return {"disk": self._bytes_on_disk(), "scratch": str(folder), "free": free}

    def _spool(self) -> None:
        """Copy the files to chunks, and settle the columns on a sample of their rows."""
        request, files, kind = self.request, self.files, self.request.kind
        schema = schema_of(request.settings)
        self.roles = files.roles
        if (request.earlier or self.roles.time_format) and not is_stream(files.paths[0]):
            with quietly():  # the file is read again
                batches = read_batches(files.paths[0], files.options_for(schema, kind), 100)
                first = next(iter(batches), pl.DataFrame())
            self.roles = self.roles.spelt_as_in(first, request.earlier)
        if self.scratch is not None:
            self._check_inputs(self.scratch)
        spool = self._spool_of(self.roles, schema, _SAMPLE_ROWS, self.scratch)
        if request.earlier is not None:
            spool = replace(spool, more=request.earlier.schema.columns)
        self.spooled = self._once("files", partial(spool.read, files.paths, self.progress))
        frame = self.spooled.samples[0].frame
        with located(self._place):
            self.roles.check(frame, schema, kind)
            self.schema = schema.settled(frame)
            self.timed_roles = self.roles.with_time_format(frame, self.schema)
            self.given = self.timed_roles.rows_of(frame, self.schema, kind)

    def _spool_of(
        self, roles: ColumnRoles, schema: Schema, sample_rows: int, scratch: Scratch | None
    ) -> Spool:
        kind = self.request.kind
        return Spool(
            needed=roles.required(schema, kind),
            more=(),
            columns=roles,
            kind=kind,
            options=self.files.options_for(schema, kind),
            sizes=self.sizes,
            sample_rows=sample_rows,
            seed=self.seed,
            scratch=scratch,
        )

    def _check_inputs(self, scratch: Scratch) -> None:
        """Refuse to resume with other files or options, or where a worker cannot see the files."""
        request = self.request
        options = {**vars(request.settings), **asdict(self.roles), **asdict(self.files.options)}
        options.update(time_budget=None, verbose=None)
        for name in ("ignore_label", "skip_empty", "holdout"):
            options[name] = getattr(request, name)
        dev_files = [request.dev] if isinstance(request.dev, str) else []
        written = {name: repr(value) for name, value in options.items()}
        scratch.check_unchanged([*self.files.paths, *dev_files], written)
        _check_shared(scratch, self.files.paths)

    def _most_held_rows(self, sample: Dataset) -> int:
        classes, columns = self.task.n_classes, len(self.schema.columns)
        most = self.sizes.held_rows(classes, columns, sample.text_bytes / len(sample) + 100)
        if self.request.dev is not None or sample.times is not None:  # as many again are scored
            most //= 2
        in_time = self.task.budget.remaining * _HELD_CELLS_A_SECOND / classes
        return int(min(most, max(_FEWEST_HELD_ROWS, in_time)))

    def _sample_dev(self) -> Dataset | None:
        given = self.request.dev
        if not isinstance(given, str):
            return None if given is None else self._read_dev(given)
        roles = ColumnRoles(self.roles.labels)
        found = self._spool_of(roles, self.schema, self.held_rows, None).read([given], Progress())
        frame, places = found.samples[0].frame, found.samples[0].places
        if len(frame) < found.rows:
            warn(
                f"Training in passes has room for {len(frame):,} of the {found.rows:,} dev rows, "
                "drawn at random. To score them all, run evaluate."
            )
        with located(lambda row: (source_name(given), places[row, 1] + 1)):
            return self._read_dev(Rows(frame, roles.labels_in(frame, self.task.labels)))

    def _tuned_reader(self, sample: Dataset) -> ChunkReader:
        """Return the reader with the rows' roles, and the share of them that time allows."""
        rows = self.spooled.rows * len(sample) / len(self.given.frame)
        reader = replace(self.reader, share=self._affordable_share(rows, sample.times is not None))
        held_out = self.request.holdout or 0
        held = max(self.held_rows / rows / reader.share, _FEWEST_HELD_IN_SAMPLE / len(sample))
        held = min(held, _MOST_HELD_SHARE * (1 - held_out))
        reader = replace(reader, roles=RowRoles.of(sample, held, held_out, self.seed))
        if sample.groups is None or self.scratch is None:
            return reader
        buckets = 8 * (min(_BUCKETS_A_ROW * self.spooled.rows, self.sizes.spare // 8) // 8)
        marks = self._each_chunk(partial(reader.marks, buckets), "Finding copies across groups")
        return replace(reader, roles=reader.roles.with_crossing(marks, buckets))

    def _affordable_share(self, rows: float, has_times: bool) -> float:
        if self.task.budget.deadline is None:
            return 1.0
        started = time.monotonic()
        probe = self.reader.usable(self.given.frame, self._place).data
        text_hashes(probe)
        seconds = (time.monotonic() - started) * rows / len(probe)
        seconds *= _READS_A_ROW + self.task.n_classes / _CLASSES_A_READ
        fits = 1 + has_times + (self.request.settings.half_life is not None)
        share = _SHARE_OF_TIME * self.task.budget.remaining / (fits * seconds)
        return min(1, max(share, _SAMPLE_ROWS / rows))

    def _table(self, stage: FitStage, scratch: Scratch) -> Table:
        reader = replace(self.reader, before=stage.before, decay=stage.decay)
        sample, is_held = self.sample, self.is_held
        if sample.times is not None:
            if stage.decay is not None and not stage.name:
                named = stage.decay.is_implausible(sample.times).any()
                reader = replace(reader, names_times=not named)
            earlier = np.flatnonzero(sample.times < stage.before)
            sample, is_held = sample.take(earlier).updated(times=None), is_held[earlier]
        held_share = max(is_held.sum(), 1) / len(self.given.frame) * reader.share
        return Table(self.spooled.chunks, reader.read, sample, held_share, scratch, self.sizes)

    def _census(self, stage: FitStage, scratch: Scratch) -> Census:
        watched = np.zeros(0, np.uint64) if stage.watched is None else row_hashes(stage.watched)
        table = self._table(stage, scratch)
        count = partial(take_census, table, self.task, self.held_rows, watched)
        census = scratch.once("census", count)
        if sum(map(len, census.held)) < 2 or census.rows["held"] == census.rows["training"]:
            raise InputError("Too few rows are left to hold some out. Hold out fewer, or add rows.")
        require_something_to_learn(census.classes[1], self.task.labels)
        return census

    def _fit(self, stage: FitStage, task: Task, scratch: Scratch, census: Census) -> Fit:
        config, settings = self.request.config, self.request.settings
        assert isinstance(config, Auto)
        factors = class_factors(settings.class_weight, census.classes[1], task.labels)
        dev = learnable_dev(self.dev, task.labels, factors)
        return fit_in_passes(config, self._table(stage, scratch), census, dev, factors, task)

    def _checked_counts(self, census: Census) -> RowCounts:
        rows, total = census.rows, self.spooled.rows
        left_out = {
            reason: rows[reason] for reason in ("ignored_labels", "empty_texts", "unlabelled")
        }
        check_left_out(left_out, total, "training", self.roles.label)
        if rows["no_time"]:
            warn(
                f"The time budget allows training on {total - rows['no_time']:,} of the "
                f"{total:,} rows. Raise it to use them all."
            )
        if rows["crossing"]:
            warn(
                f"{counted(rows['crossing'], 'row')} would put one text on both sides of the "
                "holdout, and so are neither trained on nor scored."
            )
        for name in sorted(census.cut):
            warn(
                f"There is room for the {len(census.ids[name]):,} most frequent values of "
                f"{listed([name])}. The others count as unseen."
            )
        if total > self.sizes.fingerprints:
            warn(
                f"The model remembers about {self.sizes.fingerprints:,} of its rows, so later "
                "commands will know only those as training rows."
            )
        class_rows, _, empty_texts = census.classes
        return RowCounts(rows["training"], rows["held_out"], class_rows, empty_texts, left_out)

    def _estimated_counts(self, left_out: dict[str, int], held_out: int) -> RowCounts:
        scale = self.spooled.rows / len(self.given.frame)
        data, labels = self.sample, self.task.labels
        return RowCounts(
            training=round(len(data) * scale),
            held_out=round(held_out * scale),
            class_rows=labels.class_totals(data.y, np.full(len(data), scale)),
            class_empty_texts=labels.class_totals(data.y, data.empty_texts() * scale),
            left_out={reason: round(rows * scale) for reason, rows in left_out.items()},
        )

    def _bytes_on_disk(self) -> int:
        """Return a high estimate of the chunks, the packed rows, the counts and the weights."""
        sample, sizes, rows = self.sample, self.sizes, self.counts.training
        features: float = 2 * sum(len(sample.tokens(name).ids) for name in sample.texts)
        features += sum(sum(map(len, ids)) for ids in sample.fields.values())
        features = rows * (features / len(sample) + 3 * len(sample.numbers) + 3)
        chunks = sum(chunk.size for chunk in self.spooled.chunks)
        chunks *= 1 + self.counts.held_out / self.spooled.rows
        # Tokens, which give way to packed rows. A time split keeps those of two fits at once.
        work = features * (11 if sample.times is None else 14)
        if self.request.run.cluster is not None:
            work += 8 * features  # each job's counts, or its change
        weights_a_feature = 4 if self.task.n_classes <= MOST_DENSE_CLASSES else 1
        weights = min(sizes.weights, features * weights_a_feature)
        texts = min(sizes.vocabulary_bytes, sample.text_bytes * rows / len(sample))
        remembered = 8 * min(rows, sizes.fingerprints)
        return int(chunks + work + 40 * weights + 2 * texts + remembered + 4 * sizes.sample_bytes)

    def _each_chunk(self, job: Callable, label: str) -> Iterator:
        chunks = self.spooled.chunks
        results = run_jobs(job, iter(chunks), at_once=self.sizes.readers)
        with one_pass(self.progress, label) as tick:
            for result, chunk in zip(results, chunks, strict=True):
                tick(chunk.rows, chunk.rows / self.spooled.rows)
                yield result

    def _place(self, row: int) -> tuple[str, int]:
        """Return the file of a row of the `given` sample, and its number there."""
        file, place = self.spooled.samples[0].places[row]
        return source_name(self.files.paths[file]), place + 1

    def _once(self, name: str, step: Callable[[], Any]) -> Any:
        return step() if self.scratch is None else self.scratch.once(name, step)


def _check_shared(scratch: Scratch, paths: Sequence[str]) -> None:
    """Refuse a cluster whose workers cannot read and write by themselves."""
    threads = remote_threads.get()
    if threads is None:
        return
    files = [Path(path).absolute() for path in paths if not is_stream(path) and Path(path).exists()]
    for missing in run_jobs(_missing, [[scratch.folder, *files]] * max(threads(), 1)):
        if missing:
            raise InputError(
                f"A Dask worker cannot see {missing[0]}. Training in passes needs the files and ",
                ["the ", Parameter("scratch"), " folder at the same paths on every worker."],
            )


def _missing(paths: list[Path]) -> list[Path]:
    return [path for path in paths if not path.exists()]
