"""Which rows on disk are fitted, which are held for the head, and which are held out.

Each row has a key that needs no other row: a hash of its group, or else of its tokens. The highest
keys are held out and the next ones held, so copies and groups stay on one side. With times, the
latest rows are held out instead.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.runtime.errors import InputError, Parameter
from textprior.validation.copies import (
    copy_keys,
    is_a_handful,
    mixed,
    stock_texts,
    text_hashes,
    with_copies,
)

FITTED, HELD, HELD_OUT = 0, 1, 2
_LEAST_HELD_TEXTS = 0.1  # the share of the texts that occur in several groups


@dataclass(frozen=True)
class RowRoles:
    """The rule that gives each row its role.

    stock: the hashes of stock texts. heavy: keys of too many rows, which are always fitted.
    by_row: whether the texts are so few that single rows must be held.
    shares: about how many of the rows are held, and held out.
    crossing: a bit for each bucket of texts, set where its groups have different roles.
    """

    seed: int
    stock: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    heavy: np.ndarray = field(default_factory=lambda: np.zeros(0))
    by_row: bool = False
    shares: tuple[float, float] = (0, 0)
    held_from: float = np.inf
    held_out_from: float = np.inf
    held_out_time: float = np.inf
    crossing: np.ndarray | None = None

    @classmethod
    def of(cls, sample: Dataset, held: float, held_out: float, seed: int) -> Self:
        """Return the rule that holds, and holds out, about these shares of all rows."""
        by_row = sample.groups is None and is_a_handful(with_copies(sample))
        roles = cls(seed, stock_texts(text_hashes(sample)), by_row=by_row, shares=(held, held_out))
        # One unit that is most of the held rows would decide the score.
        distinct, sizes = np.unique(roles._keys(sample), return_counts=True)
        heavy = (sizes > held * len(sample) / 2) & (sizes > 1)
        if sizes[~heavy].sum() > 2 * (held + held_out) * len(sample):
            roles = replace(roles, heavy=distinct[heavy])

        keys, noun = roles._keys(sample), "distinct texts" if sample.groups is None else "groups"
        if held_out and sample.times is not None:
            time = _cut(sample.times, held_out * len(sample), "times", spare=1)
            roles, keys = replace(roles, held_out_time=time), keys[sample.times < time]
        elif held_out:
            key = _cut(keys, held_out * len(sample), noun, spare=2)
            roles, keys = replace(roles, held_out_from=key), keys[keys < key]
        return replace(roles, held_from=_cut(keys, held * len(sample), noun, spare=1))

    def assign(self, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's role, and whether it may be scored in that role.

        A text that crosses groups draws a role of its own. Its rows take the later of their two
        roles, and are scored only where both agree. So neither the group nor the text of a scored
        row is ever among the rows that the model saw.
        """
        roles = self._roles_by_key(data)
        if self.crossing is None:
            return roles, np.ones(len(data), bool)
        copies = self._copy_keys(data)
        buckets = _buckets(copies, 8 * len(self.crossing))
        crosses = (self.crossing[buckets // 8] >> (buckets % 8)) & 1 > 0
        held, held_out = self.shares
        cuts = 1 - held_out - max(held, _LEAST_HELD_TEXTS), 1 - held_out
        by_text = np.where(crosses, np.digitize(self._uniform(~copies), cuts), roles)
        return np.maximum(roles, by_text), roles == by_text

    def marks(self, data: Dataset, buckets: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the bucket of each row's text, and a bit for the role of its group."""
        bits = (1 << self._roles_by_key(data)).astype(np.uint8)
        return _buckets(self._copy_keys(data), buckets), bits

    def with_crossing(self, marks: Iterable[tuple[np.ndarray, np.ndarray]], buckets: int) -> Self:
        """Return the rule that knows which texts cross groups, from the `marks` of all rows.

        Two texts that share a bucket may pass for one that crosses, which only costs a scored row.
        """
        seen = np.zeros(buckets, np.uint8)
        for places, bits in marks:
            np.bitwise_or.at(seen, places, bits)
        crosses = np.bitwise_count(seen) > 1
        if not crosses.any():
            return self
        return replace(self, crossing=np.packbits(crosses, bitorder="little"))

    def _roles_by_key(self, data: Dataset) -> np.ndarray:
        roles = np.digitize(self._keys(data), [self.held_from, self.held_out_from])
        if data.times is not None:
            roles[data.times >= self.held_out_time] = HELD_OUT
        return roles

    def _keys(self, data: Dataset) -> np.ndarray:
        hashes = np.zeros(len(data), np.uint64) if data.groups is None else data.groups.view("u8")
        if not hashes.all():  # a row with no group stays with its copies
            own = np.arange(len(data), dtype=np.uint64) if self.by_row else self._copy_keys(data)
            hashes = np.where(hashes == 0, own, hashes)
        keys = self._uniform(hashes)
        return np.where(np.isin(keys, self.heavy), -1, keys)

    def _copy_keys(self, data: Dataset) -> np.ndarray:
        return copy_keys(data, text_hashes(data), self.stock)

    def _uniform(self, hashes: np.ndarray) -> np.ndarray:
        return mixed(hashes + np.uint64(self.seed + 1)) / 2.0**64


def _buckets(hashes: np.ndarray, count: int) -> np.ndarray:
    return (mixed(hashes) % np.uint64(count)).astype(np.int64)


def _cut(keys: np.ndarray, rows: float, noun: str, spare: int) -> float:
    """Return the key from which there are most nearly so many rows, with `spare` keys below it."""
    values, starts = np.unique(np.sort(keys), return_index=True)
    if len(values) <= spare:
        raise InputError(
            f"The rows have too few {noun} for some to be held out. Split another way, leave out ",
            [Parameter("holdout"), ", or add rows."],
        )
    distances = np.abs(len(keys) - starts[spare:] - rows)
    return float(values[spare:][np.argmin(distances)])
