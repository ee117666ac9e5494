"""Finding many integer keys at once."""

from typing import Any

import numpy as np

from textprior.inference.acceleration import ACCELERATION
from textprior.inference.caching import cached

MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio: a product's top bits mix well
_FEW_QUERIES = 2_000


class KeyIndex:
    """Where keys stand in a sorted array of distinct ones.

    Bisection misses the cache at most steps, so large batches go through a hash table with linear
    probing, in which every round advances all the keys that are still looking.
    """

    def __init__(self, keys: np.ndarray) -> None:
        self.keys = np.ascontiguousarray(keys, np.int64)
        self._bits = (4 * len(keys)).bit_length()

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, queries: np.ndarray) -> np.ndarray:
        """The position of each query, or -1."""
        if not len(self.keys):
            return np.full(len(queries), -1, np.int32)
        if kernels := ACCELERATION.kernels_for(len(queries)):
            queries = np.ascontiguousarray(queries, np.int64)
            return kernels.find(queries, self.keys, self._table, self._bits)
        if len(queries) < _FEW_QUERIES:
            places = self.keys.searchsorted(queries)
            return np.where(self.keys.take(places, mode="clip") == queries, places, -1)
        slots = self._slots(queries)
        found = self._table.take(slots)
        looking = np.flatnonzero((self.keys.take(found) != queries) & (found >= 0))
        slots = slots[looking]
        while len(looking):
            slots += 1
            found[looking] = places = self._table.take(slots, mode="wrap")
            missed = (self.keys.take(places) != queries[looking]) & (places >= 0)
            looking, slots = looking[missed], slots[missed]
        return found

    @cached
    def _table(self) -> np.ndarray:
        table = np.full(1 << self._bits, -1, np.int32)
        waiting, slots = np.arange(len(self.keys)), self._slots(self.keys)
        while len(waiting):
            free = table[slots] < 0
            table[slots[free]] = waiting[free]
            lost = table[slots] != waiting
            waiting, slots = waiting[lost], (slots[lost] + 1) % len(table)
        return table

    def _slots(self, keys: np.ndarray) -> np.ndarray:
        mixed = keys.astype(np.uint64)
        mixed *= MIXER
        mixed >>= np.uint64(64 - self._bits)
        return mixed.view(np.int64)


class WindowIndex:
    """A hash table for a few queries at a time, with no loop. Keys are well-mixed 64-bit numbers.

    A key's top bits are its slot. It lies there or a little further on, as its low bits beside its
    position, and a query reads the whole window in which it may be.
    """

    def __init__(self, keys: np.ndarray) -> None:
        low, bits = len(keys).bit_length(), (2 * len(keys)).bit_length() + (len(keys) < 2**17)
        self._low, self._high, self._count = (
            np.array(number, np.uint64) for number in (low, 64 - bits, len(keys))
        )
        # In place where it can be: touching fresh memory is most of the cost.
        steps, ordered = np.arange(len(keys)), keys & np.uint64(2**64 - 2**low)
        ordered |= steps.view(np.uint64)
        ordered.sort()
        slots = (ordered >> self._high).view(np.int64)
        slots -= steps
        places = np.maximum.accumulate(slots)
        window = int(np.subtract(places, slots, out=slots).max(initial=0)) + 1
        places += steps
        ordered &= np.uint64(2**low - 1)
        entries = keys.take(ordered.view(np.int64), out=slots.view(np.uint64), mode="clip")
        entries <<= self._low
        entries |= ordered
        self.table = np.full(2**bits + window + 8, 2**64 - 1, np.uint64)  # the kernel reads eights
        self.table[places] = entries
        # Each window as one value, so that NumPy copies it in one step.
        self._windows: Any = np.ndarray(2**bits, f"V{8 * window}", self.table, 0, (8,))
        self._window = window
        self.layout = np.array([low, 64 - bits, len(keys), window], np.uint64)  # for the kernel

    def find(self, queries: np.ndarray) -> np.ndarray:
        """The positions of those that are there, in any order."""
        entries = self._windows[(queries >> self._high).view(np.int64)].view(np.uint64)
        entries ^= (queries << self._low).repeat(self._window)
        return entries.compress(entries < self._count).view(np.int64)
