"""Finding many integer keys at once."""

import numpy as np

from textprior.inference.acceleration import ACCELERATION
from textprior.inference.caching import cached
from textprior.inference.hashing import MIXER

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
