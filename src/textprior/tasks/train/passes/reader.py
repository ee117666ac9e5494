"""A chunk of the user's columns as training rows: labelled, weighted, and in their roles."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from textprior.inference.dataset import Dataset
from textprior.inference.rows import fold
from textprior.inference.schema import Schema, read_ids
from textprior.labels.base import LabelKind
from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError
from textprior.table.columns import read_times, read_weights
from textprior.table.frames import concat
from textprior.tasks.labelled import named_column
from textprior.tasks.train.passes.frames import frame_bytes, load_frame
from textprior.tasks.train.passes.located import located
from textprior.tasks.train.passes.roles import Roles, string_hashes
from textprior.tasks.train.selection import Selection
from textprior.training.passes.scratch import Scratch
from textprior.training.passes.table import Chunk, ChunkRows, random_for

_HELD_OF_LATE = 0.2


class Usable(NamedTuple):
    """The rows that have a class, their places in the frame, and how many others went, and why."""

    data: Dataset
    places: np.ndarray
    others: dict[str, int]


@dataclass(frozen=True)
class Reader:
    """ages: times, and the factors on their rows' weights. share: of the rows, those to use.
    late: of several labels, those that only later rows have.
    """

    schema: Schema
    selection: Selection
    labels: LabelKind
    scratch: Scratch | None
    roles: Roles
    ages: tuple[np.ndarray, np.ndarray] | None = None
    share: float = 1.0
    late: tuple[int, ...] = ()

    def read(self, chunk: Chunk) -> ChunkRows:
        """The rows of `--holdout` are written to a file of their own."""
        assert self.scratch is not None
        frame, rows = load_frame(self.scratch, f"rows-{chunk.name}"), np.arange(chunk.rows)
        if self.share < 1:
            rows = rows[random_for(self.roles.seed, chunk.name).random(chunk.rows) < self.share]
            frame = frame[rows]
        data, places, others = self.usable(
            frame, lambda i: (chunk.source, chunk.first_row + rows[i])
        )
        keys = self.roles.keys(data)
        test = keys >= self.roles.test_from
        if test.any():
            with self.scratch.writing(f"test-{chunk.name}") as file:
                file.write(frame_bytes(frame[places[test]]))
        others |= {"test": int(test.sum()), "no_time": chunk.rows - len(frame)}
        held = keys[~test] >= self.roles.held_from
        if self.late:  # the views must know a label before the head weighs their scores of it
            drawn = random_for(self.roles.seed, "late", chunk.name).random(len(held))
            held &= ~data.y[~test][:, self.late].any(axis=1) | (drawn < _HELD_OF_LATE)
        return ChunkRows(_taken(data, np.flatnonzero(~test)), held, others)

    def usable(self, frame: pl.DataFrame, place_of: Callable[[int], tuple[str, int]]) -> Usable:
        chosen, known = self.selection, self.labels
        with located(place_of):
            labels = chosen.labels_in(frame, "--label")
            data = known.attach(self.schema.dataset(frame), labels)
            data = self._steered(data, frame)
        unlabelled = known.is_empty(labels)
        ignored = known.is_ignored(labels) & ~unlabelled if known.ignored else unlabelled & False
        empty = data.empty_texts() & ~ignored if chosen.skip_empty else np.zeros(len(frame), bool)
        gone = {"ignored_labels": ignored, "empty_texts": empty, "unlabelled": unlabelled & ~empty}
        kept = np.flatnonzero(~(ignored | empty | unlabelled))
        return Usable(_taken(data, kept), kept, {why: int(n.sum()) for why, n in gone.items()})

    def _steered(self, data: Dataset, frame: pl.DataFrame) -> Dataset:
        chosen = self.selection
        if chosen.weight is not None:
            column = named_column(frame, chosen.weight, "--weight")
            column = column.cast(pl.Int8) if column.dtype == pl.Boolean else column
            # One more row, since a chunk's own weights may all be zero.
            given = concat([column.to_frame(), pl.DataFrame({column.name: [1]})]).to_series()
            data = replace(data, weights=read_weights(given, column.name)[:-1])
        if chosen.split_by is not None:
            data = replace(data, groups=_groups(named_column(frame, chosen.split_by, "--split-by")))
        if chosen.split_by_time is not None:
            times = self._times(named_column(frame, chosen.split_by_time, "--split-by-time"), data)
            weights = data.weights if self.ages is None else data.w * np.interp(times, *self.ages)
            data = replace(data, times=times, weights=weights)
        return data

    def _times(self, column: pl.Series, data: Dataset) -> np.ndarray:
        """A column that is a --date too has been read already."""
        for name in () if self.selection.time_format else self.schema.date:
            if fold(name) == fold(column.name):
                return read_times(data.numbers[name], column.name)
        return read_times(column, column.name, self.selection.time_format)


def _groups(column: pl.Series) -> np.ndarray:
    """A hash of each row's id; 0 where it has none."""
    ids = read_ids(column.to_list())
    if several := [row for row, own in enumerate(ids) if len(own) > 1]:
        raise InputError(
            f"Row {several[0] + 1:,} of column {quoted(column.name)} has several groups, which "
            "training in passes cannot keep together. Give --split-by a column with one."
        )
    return string_hashes(list(map("".join, ids))).view(np.int64)


def _taken(data: Dataset, rows: np.ndarray) -> Dataset:
    """With the tokens that are found already."""
    if len(rows) == len(data):
        return data
    taken = data.take(rows)
    taken._tokens.update({name: tokens.take(rows) for name, tokens in data._tokens.items()})
    return taken
