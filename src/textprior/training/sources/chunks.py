"""A chunk of the user's columns as training rows: labelled, weighted, and in their roles."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from textprior.inference.dataset import Dataset
from textprior.inference.schema import Schema, read_ids
from textprior.labels.base import LabelKind
from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError, Parameter, RowNumber
from textprior.table.columns import show_time
from textprior.training.columns import ColumnRoles
from textprior.training.passes.scratch import Scratch
from textprior.training.passes.table import Chunk, ChunkRows, random_for
from textprior.training.rows import LeftOut
from textprior.training.sources.base import warn_of_implausible_time
from textprior.training.sources.roles import HELD, HELD_OUT, RowRoles
from textprior.training.sources.spool import frame_bytes, load_frame, located
from textprior.training.weights import Decay
from textprior.validation.copies import string_hashes


class UsableRows(NamedTuple):
    """The rows that take part, their places in the frame, and the counts of those left out."""

    data: Dataset
    places: np.ndarray
    left_out: dict[str, int]


@dataclass(frozen=True)
class ChunkReader:
    """Reads the same rows from a chunk each time, on any machine. It pickles, for a cluster.

    share: of the rows, those that the time budget leaves room for.
    before: the time from which rows are left out of this fit.
    names_times: whether to name an implausible time, since the sample showed none.
    """

    schema: Schema
    columns: ColumnRoles
    labels: LabelKind
    skip_empty: bool
    scratch: Scratch | None
    roles: RowRoles
    share: float = 1.0
    before: float = math.inf
    decay: Decay | None = None
    names_times: bool = False

    def read(self, chunk: Chunk) -> ChunkRows:
        """Return the training rows. Those that are held out go to a file of their own."""
        assert self.scratch is not None
        frame, (data, places, others) = self._load(chunk)
        roles, scored = self.roles.assign(data)
        held_out = (roles == HELD_OUT) & scored
        if held_out.any():
            with self.scratch.writing(f"test-{chunk.name}") as file:
                file.write(frame_bytes(frame[places[held_out]]))
        others["held_out"] = int(held_out.sum())
        others["crossing"] = int(np.sum((roles == HELD_OUT) & ~scored))

        training = roles != HELD_OUT
        if data.times is not None:
            training &= data.times < self.before
        if self.decay is not None:
            self._warn_of_times(chunk, frame, data, places)
            data = data.updated(weights=data.w * self.decay.factors(data.times))
        rows = _taken(data.updated(times=None), np.flatnonzero(training))
        return ChunkRows(rows, roles[training] == HELD, scored[training], others)

    def marks(self, buckets: int, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
        return self.roles.marks(self._load(chunk)[1].data, buckets)

    def rows_from(self, time: float, share: float, chunk: Chunk) -> Dataset:
        """Return this share of the chunk's training rows from a time on."""
        data = self._load(chunk)[1].data
        assert data.times is not None
        drawn = random_for(self.roles.seed, "later", chunk.name).random(len(data)) < share
        later = (data.times >= time) & (data.times < self.roles.held_out_time)
        return data.take(np.flatnonzero(later & drawn))

    def usable(self, frame: pl.DataFrame, place_of: Callable[[int], tuple[str, int]]) -> UsableRows:
        with located(place_of):
            rows = self.columns.rows_of(frame, self.schema, self.labels)
            data = self.labels.attach(rows.dataset(self.schema, _group_hashes), rows.labels)
        left_out = LeftOut.of(data, rows.labels, self.labels, self.skip_empty)
        kept = left_out.kept()
        return UsableRows(_taken(data, kept), kept, left_out.counts())

    def _load(self, chunk: Chunk) -> tuple[pl.DataFrame, UsableRows]:
        assert self.scratch is not None
        frame = load_frame(self.scratch, f"rows-{chunk.name}")
        rows = np.arange(chunk.rows)
        if self.share < 1:
            rows = rows[random_for(self.roles.seed, chunk.name).random(chunk.rows) < self.share]
        data, places, left_out = self.usable(
            frame[rows] if self.share < 1 else frame,
            lambda row: (chunk.source, chunk.first_row + rows[row]),
        )
        left_out["no_time"] = chunk.rows - len(rows)
        return frame, UsableRows(data, rows[places], left_out)

    def _warn_of_times(
        self, chunk: Chunk, frame: pl.DataFrame, data: Dataset, places: np.ndarray
    ) -> None:
        assert self.decay is not None and data.times is not None
        implausible = np.flatnonzero(self.decay.is_implausible(data.times))
        if self.names_times and len(implausible):
            first = implausible[0]
            times = self.columns.rows_of(frame.head(1), self.schema, self.labels).times
            dated = show_time(times, data.times[first]), show_time(times, self.decay.latest)
            row = f"Row {chunk.first_row + places[first]:,} of {chunk.source}"
            warn_of_implausible_time(row, *dated, len(implausible) > 1)


def _group_hashes(column: pl.Series) -> np.ndarray:
    """Return a hash of each row's id, which is 0 where it has none."""
    ids = read_ids(column.to_list())
    for row, own in enumerate(ids):
        if len(own) > 1:
            raise InputError(
                ["Row ", RowNumber(row + 1), f" of column {quoted(column.name)} has several "],
                "groups, which training in passes cannot keep together. Give ",
                [Parameter("groups"), " a column with one."],
            )
    return string_hashes(map("".join, ids)).view(np.int64)


def _taken(data: Dataset, rows: np.ndarray) -> Dataset:
    """Return these rows with the tokens that are found already."""
    if len(rows) == len(data):
        return data
    taken = data.take(rows)
    taken._tokens.update({name: tokens.take(rows) for name, tokens in data._tokens.items()})
    return taken
