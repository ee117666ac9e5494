"""The pass that counts classes and categories, and draws the rows that stay in memory."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np

from textprior.evaluation.copies import with_copies
from textprior.evaluation.objective import Objective
from textprior.inference.dataset import Dataset
from textprior.runtime.jobs import run_jobs
from textprior.training.base import Task
from textprior.training.passes.pace import in_jobs, one_pass
from textprior.training.passes.table import Chunk, ChunkRows, Table, random_for

_SURPLUS = 1.3  # of held rows that are drawn, so that chance does not leave too few


@dataclass
class Census:
    """classes: (3, classes), their rows, their weight, and their rows with no text.
    rows: how many are "training" rows, how many of those "held", and the `others`.
    ids: the rows of each field's most frequent categories. cut: the fields that have more.
    texts: the sample for the vocabularies. held: that for the head.
    """

    classes: Any = 0
    weight: float = 0.0
    rows: Counter[str] = field(default_factory=Counter)
    ids: dict[str, Counter[str]] = field(default_factory=dict)
    cut: set[str] = field(default_factory=set)
    texts: dict[str, list[str]] = field(default_factory=dict)
    held: list[Dataset] = field(default_factory=list)

    def add(self, other: Self, most_ids: int) -> None:
        self.classes, self.weight = self.classes + other.classes, self.weight + other.weight
        self.rows.update(other.rows)
        self.cut |= other.cut
        self.held += other.held
        for name, texts in other.texts.items():
            self.texts.setdefault(name, []).extend(texts)
        for name, counts in other.ids.items():
            self.ids.setdefault(name, Counter()).update(counts)
        self.keep_ids(most_ids, slack=2)

    def keep_ids(self, most: int, slack: int = 1) -> None:
        for name, counts in self.ids.items():
            if len(counts) > slack * most:
                self.ids[name] = Counter(dict(counts.most_common(most)))
                self.cut.add(name)


@dataclass(frozen=True)
class _Counting:
    """text_share, held_share: of the texts and of the held rows, those to draw."""

    read: Callable[[Chunk], ChunkRows]
    objective: Objective
    seed: int
    text_share: float
    held_share: float
    most_ids: int

    def __call__(self, chunks: Sequence[Chunk]) -> Census:
        total = Census()
        for chunk in chunks:
            total.add(self._of(chunk), self.most_ids)
        return total

    def _of(self, chunk: Chunk) -> Census:
        data, held, others = self.read(chunk)
        draws = random_for(self.seed, "census", chunk.name).random(len(data))
        weights = np.ones(len(data)), data.w, data.empty_texts() * 1.0
        return Census(
            np.array(list(map(partial(self.objective.class_totals, data.y), weights))),
            float(data.w.sum()),
            Counter(others, training=len(data), held=int(held.sum())),
            {name: Counter(chain.from_iterable(ids)) for name, ids in data.fields.items()},
            texts={name: own[draws < self.text_share].tolist() for name, own in data.texts.items()},
            held=[data.take(np.flatnonzero(held & (draws < self.held_share)))],
        )


def take_census(table: Table, task: Task, held_rows: int) -> Census:
    sizes, sample = table.sizes, table.sample
    # A string costs as much as a few more words do.
    text = (sample.text_bytes / len(sample) + 10 * len(sample.texts)) * table.rows
    shares = sizes.vocabulary_bytes / text, _SURPLUS * held_rows / table.held_share / table.rows
    most_ids = sizes.categories(task.n_classes, len(sample.fields))
    count = _Counting(table.read, task.objective, task.seed, *shares, most_ids)
    census, jobs = Census(), in_jobs(table.chunks, sizes.readers, most=5)
    with one_pass(task.progress, "Counting classes and categories") as tick:
        for found in run_jobs(count, jobs, at_once=sizes.readers):
            census.add(found, most_ids)
            rows = found.rows.total() - found.rows["held"]
            tick(rows, rows / table.rows)
    census.keep_ids(most_ids)
    held = _end_to_end(census.held)
    kept = np.sort(random_for(task.seed, "held").permutation(len(held))[:held_rows])
    census.held = [with_copies(held.take(kept))] if len(kept) else []
    return census


def _end_to_end(parts: list[Dataset]) -> Dataset:
    joined: dict[str, Any] = {}
    for kind in ("texts", "fields", "numbers"):
        columns = [getattr(part, kind) for part in parts]
        joined[kind] = {name: np.concatenate([one[name] for one in columns]) for name in columns[0]}
    for name in ("labels", "weights", "groups", "times"):
        if getattr(parts[0], name) is not None:
            joined[name] = np.concatenate([getattr(part, name) for part in parts])
    return replace(parts[0], **joined)
