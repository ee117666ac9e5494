"""Which rows fit the views, which are held for the head, and which are set aside by `--holdout`.

Each row has a key that needs no other row: its time, or a hash of its group or of its tokens. The
highest keys are set aside and the next ones held, so copies and groups stay on one side.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.keys import MIXER
from textprior.runtime.errors import InputError
from textprior.validation.copies import copy_keys

_STOCK_SHARE, _FEWEST_STOCK_ROWS = 0.01, 20
_FEWEST_TEXTS = 10
_NONE = np.zeros(0, np.uint64)


@dataclass(frozen=True)
class Roles:
    """stock: hashes of texts that many rows have by chance. heavy: keys of too many rows.
    menu: the texts are a handful of choices, so no new one will come, and rows are separate trials.
    """

    seed: int
    stock: np.ndarray = field(default_factory=lambda: _NONE)
    heavy: np.ndarray = field(default_factory=lambda: _NONE)
    held_from: float = np.inf
    test_from: float = np.inf
    menu: bool = False

    @classmethod
    def of(cls, sample: Dataset, held: float, test: float, seed: int) -> Self:
        """That hold about these shares of all rows."""
        hashes, sizes = np.unique(text_hashes(sample), return_counts=True)
        frequent = (sizes > _STOCK_SHARE * len(sample)) & (sizes >= _FEWEST_STOCK_ROWS)
        roles = cls(seed, np.append(hashes[frequent], np.uint64(0)))
        keys, sizes = np.unique(roles.keys(sample), return_counts=True)
        if (
            sample.groups is None
            and len(keys) < _FEWEST_TEXTS
            and sizes.min() >= _FEWEST_STOCK_ROWS
        ):
            roles = replace(roles, menu=True)
        # One unit that is most of the held rows would decide the score.
        heavy = (sizes > held * len(sample) / 2) & (sizes > 1) & (sample.times is None)
        if sizes[~heavy].sum() > 2 * (held + test) * len(sample):
            roles = replace(roles, heavy=keys[heavy])
        keys = np.sort(roles.keys(sample))
        test_from = _cut(keys, test * len(keys), sample, spare=2) if test else np.inf
        held_from = _cut(keys[keys < test_from], held * len(keys), sample, spare=1)
        return replace(roles, held_from=held_from, test_from=test_from)

    def keys(self, data: Dataset) -> np.ndarray:
        if data.times is not None:
            return data.times
        hashes = np.zeros(len(data), np.uint64) if data.groups is None else data.groups.view("u8")
        if not hashes.all():  # a row with no group stays with its copies
            own = np.arange(len(data), dtype=np.uint64) if self.menu else text_hashes(data)
            own = copy_keys(data, own, self.stock)
            hashes = np.where(hashes == 0, own, hashes)
        keys = _mixed(hashes + np.uint64(self.seed + 1)) / 2.0**64
        return np.where(np.isin(keys, self.heavy), -1, keys)


def text_hashes(data: Dataset) -> np.ndarray:
    """Equal where the texts give the same tokens, and 0 where they give none."""
    hashes = np.zeros(len(data), np.uint64)
    for name in data.texts:
        tokens = data.tokens(name)
        places = np.arange(len(tokens.ids)) - tokens.pointers[:-1].repeat(tokens.lengths)
        each = _mixed(string_hashes(tokens.words)[tokens.ids] + (places.view(np.uint64) << 32))
        sums = np.append(np.uint64(0), np.cumsum(each))[tokens.pointers]
        hashes = hashes * MIXER + np.diff(sums)
    return hashes


def string_hashes(strings: Sequence[str]) -> np.ndarray:
    """The same on every machine, unlike Python's, and 0 for an empty one."""
    return np.fromiter(map(zlib.crc32, map(str.encode, strings)), np.uint64, len(strings))


def _mixed(values: np.ndarray) -> np.ndarray:
    for _ in range(2):
        values = values * MIXER
        values ^= values >> 32
    return values * MIXER


def _cut(keys: np.ndarray, rows: float, sample: Dataset, spare: int) -> float:
    """Of sorted keys, the one from which there are most nearly so many, with `spare` below it."""
    values, starts = (part[spare:] for part in np.unique(keys, return_index=True))
    if not len(values):
        noun = "groups" if sample.groups is not None else "distinct texts"
        raise InputError(
            f"The rows have too few {noun if sample.times is None else 'times'} for some to be "
            "held out. Split another way, leave out --holdout, or add rows."
        )
    return float(values[np.argmin(np.abs(len(keys) - starts - rows))])
