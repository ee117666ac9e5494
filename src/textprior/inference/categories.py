"""The categories of one metadata field, as numbers."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import chain, compress, repeat
from typing import Any, Self

import numpy as np

from textprior.inference.caching import cached
from textprior.inference.cells import unmarked
from textprior.inference.sparse import SparseMatrix, pointers_of


class AnyCaseIndex(dict[str, int]):
    """Codes by id, in which an id is also found under another letter case."""

    def __init__(self, codes: dict[str, int], folded: dict[str, int]) -> None:
        super().__init__(codes)
        self.folded = folded

    def __contains__(self, name: Any) -> bool:
        return name.casefold() in self.folded

    def __missing__(self, name: str) -> int:
        return self.folded[name.casefold()]

    def get(self, name: str, default: Any = None) -> Any:
        return self.folded.get(name.casefold(), default)


@dataclass(frozen=True)
class Categories:
    """The ids that training saw, most frequent first, and how many rows had each.

    Another letter case is the same id, unless two of training's ids differ only in case.
    exact_case: case always counts, as it does in models of formats 1 and 2.
    """

    names: list[str]
    counts: np.ndarray
    exact_case: bool = field(default=False, kw_only=True)

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def fit(cls, column: np.ndarray) -> Self:
        counts = Counter(chain.from_iterable(column))
        names = sorted(sorted(counts), key=counts.__getitem__, reverse=True)
        return cls(names, np.array([counts[name] for name in names], np.int64))

    @cached
    def index(self) -> dict[str, int]:
        """The code of each id."""
        codes = self._exact_codes
        if self.exact_case or len(self._folded_codes) < len(codes):
            return codes
        return AnyCaseIndex(codes, self._folded_codes)

    @cached
    def _exact_codes(self) -> dict[str, int]:
        codes = dict(zip(self.names, range(len(self)), strict=True))
        for name in [name for name in self.names if name[:1] == "'"]:
            codes.setdefault(unmarked(name), codes[name])  # older models kept the mark
        return codes

    @cached
    def _folded_codes(self) -> dict[str, int]:
        return {name.casefold(): code for name, code in self._exact_codes.items()}

    def counts_of(self, names: list[str]) -> np.ndarray:
        return np.append(self.counts, 0)[[self.index.get(name, -1) for name in names]]

    def codes(self, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return pointers and codes, without the unknown ids.

        Row i has `codes[pointers[i] : pointers[i + 1]]`.
        """
        ids = chain.from_iterable(column)
        codes = np.fromiter(map(self._exact_codes.get, ids, repeat(-1)), np.int32)
        if (codes < 0).any() and isinstance(self.index, AnyCaseIndex):
            missed = compress(chain.from_iterable(column), (codes < 0).tolist())
            folded = map(str.casefold, missed)
            codes[codes < 0] = list(map(self._folded_codes.get, folded, repeat(-1)))
        ends = pointers_of(np.fromiter(map(len, column), np.int64, len(column)))
        return pointers_of(codes >= 0)[ends].astype(np.int32), codes[codes >= 0]

    def in_other_case(self, column: np.ndarray) -> dict[str, str]:
        """Return each id that is unknown only by its letter case, with training's spelling."""
        if isinstance(self.index, AnyCaseIndex):
            return {}
        unknown = sorted(set(chain.from_iterable(column)) - self.index.keys())
        codes = {name: self._folded_codes.get(name.casefold()) for name in unknown}
        return {name: self.names[code] for name, code in codes.items() if code is not None}

    def indicators(self, column: np.ndarray) -> SparseMatrix:
        """Return a 0/1 matrix of rows by categories."""
        pointers, codes = self.codes(column)
        ones = np.ones(len(codes), np.float32)
        return SparseMatrix(ones, codes, pointers, (len(column), len(self)))

    def unseen(self, column: np.ndarray) -> np.ndarray:
        """Return whether each row is blank or holds only ids that training never saw."""
        return np.diff(self.codes(column)[0]) == 0

    def state(self) -> dict[str, Any]:
        return {"names": self.names, "counts": self.counts, "exact_case": self.exact_case}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(state["names"], state["counts"], exact_case=state.get("exact_case", True))
