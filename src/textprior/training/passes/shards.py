"""The pass that counts features and writes each chunk's rows packed, and reading them shuffled.

A chunk's rows are shuffled and cut into slices. A pass takes one slice of every chunk, then
another of each, and so on, so that any stretch of it is a fair sample of even a sorted table.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from textprior.training.base import Task
from textprior.training.passes.counts import Counts
from textprior.training.passes.design import Design
from textprior.training.passes.kernels import pack, row_starts
from textprior.training.passes.one_pass import one_pass, total_of
from textprior.training.passes.scratch import Scratch
from textprior.training.passes.table import Chunk, Table, random_for

_SLICES = (16, 256)  # of a chunk: the fewest and the most
_ROWS_OF_A_MIX = 20_000  # so many rows should span all the chunks


@dataclass(frozen=True)
class Shards:
    """The packed rows of one `role`, in a file for each chunk."""

    role: str
    chunks: list[str]
    rows: int
    scratch: Scratch
    window_bytes: int

    @property
    def slices(self) -> int:
        return int(np.clip(self.rows // _ROWS_OF_A_MIX, *_SLICES))

    def __len__(self) -> int:
        return self.slices * len(self.chunks)

    def write(self, chunk: str, cells: np.ndarray, starts: np.ndarray) -> None:
        cuts = starts[np.linspace(0, len(starts) - 1, self.slices + 1).round().astype(int)]
        with self.scratch.writing(f"{self.role}-{chunk}") as file:
            file.write((4 * cuts + 8 * len(cuts)).tobytes())
            file.write(cells.data)

    def windows(self, stretch: range, seed: int, turn: int) -> Iterator[tuple[np.ndarray, ...]]:
        """(cells, shuffled starts of rows), for this stretch of the slices of pass `turn`."""
        random = random_for(seed, self.role, turn)
        chunks, slices = random.permutation(len(self.chunks)), random.permutation(self.slices)
        random, window = random_for(seed, self.role, turn, stretch.start), bytearray()
        for place in stretch:
            lap, chunk = divmod(place, len(chunks))
            # Offset by the chunk: the slices of a small one are not all of one size.
            window += self._read(self.chunks[chunks[chunk]], slices[(lap + chunk) % len(slices)])
            if window and (len(window) >= self.window_bytes or place == stretch[-1]):
                cells = np.frombuffer(window, np.int32)
                yield cells, random.permutation(row_starts(cells))
                window = bytearray()

    def _read(self, chunk: str, place: int) -> bytes:
        with self.scratch.reading(f"{self.role}-{chunk}") as file:
            file.seek(8 * place)
            start, end = np.frombuffer(file.read(16), np.int64).tolist() or (0, 1)
            file.seek(start)
            if len(cells := file.read(end - start)) < end - start:
                raise EOFError
            return cells


@dataclass
class RoleCounts:
    """What the pass finds: the counts of the fitting and of the held rows."""

    counts: tuple[Counts, Counts]

    def add(self, other: Self) -> None:
        for own, more in zip(self.counts, other.counts, strict=True):
            own.add(more)

    def settle(self) -> None:
        for counts in self.counts:
            counts.merged()


@dataclass(frozen=True)
class _Packing:
    """factors: on the weight of each class's rows; or with several labels, one for all."""

    design: Design
    shards: tuple[Shards, Shards]
    factors: np.ndarray
    seed: int
    most: int

    def __call__(self, chunk: Chunk) -> RoleCounts:
        data, labels, held = self.shards[0].scratch.load(f"ready-{chunk.name}")
        weights = data.w * (self.factors[labels.indices] if self.factors.ndim else self.factors)
        blocks, counts = self.design.blocks(data), []
        matrix = self.design.matrix(data, blocks)
        order = random_for(self.seed, "shards", chunk.name).permutation(len(data))
        roles = zip(self.shards, (~held, held), (self.most, self.most // 4), strict=True)
        for shards, members, most in roles:
            shards.write(chunk.name, *packed(order[members[order]], weights, labels, matrix))
            rows = np.flatnonzero(members)
            own = {key: block.take(rows) for key, block in blocks.items()}
            weighted = labels[rows].multiply(weights[rows, None].astype(np.float32))
            counts.append(Counts.of(own, weighted, weights[rows], most))
        return RoleCounts((counts[0], counts[1]))


def packed(
    rows: np.ndarray, weights: np.ndarray, labels: sparse.csr_array, matrix: sparse.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    places = labels.indptr, labels.indices, matrix.indptr, matrix.indices
    whole = (np.ascontiguousarray(one, np.int32) for one in places)
    return pack(rows, weights.astype(np.float32), *whole, matrix.data)


def write_shards(
    table: Table, task: Task, design: Design, shards: tuple[Shards, Shards], factors: np.ndarray
) -> RoleCounts:
    # With few classes the features are few enough for all their counts to fit.
    most = table.sizes.counts if design.is_sparse else 2**62
    with one_pass(task.progress, "Counting features and shuffling") as tick:
        return total_of(_Packing(design, shards, factors, task.seed, most), table, tick)
