"""The rows of a pool that are most worth labelling next."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from textprior.features.counting import to_scipy
from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset, objects
from textprior.inference.schema import Schema
from textprior.runtime.display import counted
from textprior.runtime.errors import InputError, warn
from textprior.tasks.tables import given_columns, listing
from textprior.training.trained import Trained
from textprior.validation.copies import with_copies

_CANDIDATES_A_PICK, _FEWEST_CANDIDATES, _MOST_CANDIDATES = 10, 2_000, 20_000
_EAGERNESS = 4  # a row's chance to be a candidate goes with its uncertainty to this power
_ROWS_AT_ONCE = 5_000


@dataclass(frozen=True)
class Candidates:
    """places: in the pool, from 0. priority: the highest stay candidates."""

    cells: dict[str, np.ndarray]
    places: np.ndarray
    uncertainty: np.ndarray
    priority: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        cells = {name: column[rows] for name, column in self.cells.items()}
        return type(self)(cells, self.places[rows], self.uncertainty[rows], self.priority[rows])

    def followed_by(self, more: Self) -> Self:
        return type(self)(
            {name: np.append(self.cells[name], more.cells[name]) for name in self.cells},
            np.append(self.places, more.places),
            np.append(self.uncertainty, more.uncertainty),
            np.append(self.priority, more.priority),
        )

    def first(self, count: int, schema: Schema) -> Self:
        """By priority, with one of each set of copies."""
        ranked = self.take(np.argsort(-self.priority, kind="stable"))
        copies = with_copies(schema.dataset(ranked.cells)).copies
        assert copies is not None
        return ranked.take(np.unique(copies, return_index=True)[1][:count])


def suggest(
    trained: Trained, frames: Iterable[Any], n: int, keep: Sequence[str] = (), seed: int = 0
) -> pl.DataFrame:
    """Up to `n` rows of the frames, the most useful first. Only the candidates are kept in memory.

    Candidates are drawn by uncertainty, not ranked by it, or a flood of texts from one template
    would be all of them.
    """
    if not isinstance(n, Integral) or n < 1:
        raise InputError(f"n is {n!r}. Ask for 1 row or more.")
    schema, random = trained.schema, np.random.default_rng(seed)
    room = max(int(np.clip(_CANDIDATES_A_PICK * n, _FEWEST_CANDIDATES, _MOST_CANDIDATES)), 2 * n)
    best: Candidates | None = None
    read, known, floor = 0, 0, -np.inf
    for frame in frames:
        cells = {k: objects(v) for k, v in given_columns(frame, schema.columns, keep).items()}
        data = schema.dataset(cells, read + 1)
        for start in range(0, len(data), _ROWS_AT_ONCE):
            rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(data)))
            part = data.take(rows)
            uncertainty = trained.target.uncertainty(trained.probabilities(part))
            priority = _EAGERNESS * np.log(_worth(trained, uncertainty) + 1e-9)
            priority += random.gumbel(size=len(rows))
            found = Candidates(
                {name: cells[name][rows] for name in cells}, read + rows, uncertainty, priority
            )
            seen = trained.in_training(part)
            known += int(seen.sum())
            # With no text and no metadata, there is nothing to label.
            usable = ~seen & (~part.empty_texts() | bool(part.metadata))
            found = found.take(np.flatnonzero(usable & (priority > floor)))
            best = found if best is None else best.followed_by(found)
            if len(best.places) >= 2 * room:
                best = best.first(room, schema)
                floor = best.priority[-1] if len(best.places) == room else floor
        read += len(data)
    if best is None:
        raise InputError("The pool has no rows. Give a table of rows that are not yet labelled.")
    if not len(best.places):
        raise InputError(
            f"Each of the pool's {counted(read, 'row')} was in training, or is empty. Give others."
        )
    best = best.first(room, schema)
    if known:
        warn(f"Left out {counted(known, 'row')} of the pool that the model trained on.")
    if len(best.places) < n:
        warn(f"The pool has only {counted(len(best.places), 'distinct new row')}, not {n:,}.")
    worth = _worth(trained, best.uncertainty)
    best = best.take(representatives(_vectors(schema.dataset(best.cells)), worth, n))
    probabilities = trained.probabilities(schema.dataset(best.cells))
    own = {"prediction": trained.target.predict(probabilities), "uncertainty": best.uncertainty}
    return listing(best.places, best.cells, own)


def _worth(trained: Trained, uncertainty: np.ndarray) -> np.ndarray:
    """Return what each row's label is worth. With no training row, a sure answer is a guess."""
    return uncertainty if trained.summary.rows else (1 + uncertainty) / 2


def representatives(vectors: sparse.csr_array, weights: np.ndarray, count: int) -> np.ndarray:
    """Greedy facility location: each pick is the most like the rows that no earlier one is like.

    Row i gains wᵢ Σⱼ wⱼ max(0, cos(i, j) − coverⱼ). Gains only fall, so few are computed again.
    """
    by_word, cover = vectors.T.tocsr(), np.zeros(len(weights))
    bounds = weights * (vectors @ (by_word @ weights) + weights)
    heap, picks = [(-bound, row) for row, bound in enumerate(bounds.tolist())], list[int]()
    heapq.heapify(heap)
    while heap and len(picks) < count:
        row = heapq.heappop(heap)[1]
        words = slice(*vectors.indptr[row : row + 2])
        cosines = vectors.data[words] @ by_word[vectors.indices[words]]
        cosines[row] = 1  # also where it has no words
        gain = weights[row] * (np.maximum(cosines - cover, 0) @ weights)
        if heap and gain < -heap[0][0]:
            heapq.heappush(heap, (-gain, row))
        else:
            picks.append(row)
            cover = np.maximum(cover, cosines)
    return np.array(picks)


def _vectors(data: Dataset) -> sparse.csr_array:
    """Tf-idf of the words and the metadata's ids, of unit length."""
    blocks = [data.tokens(name).distinct for name in data.texts]
    blocks += [Categories.fit(column).indicators(column) for column in data.fields.values()]
    nothing = sparse.csr_array((len(data), 1))  # scikit-learn refuses a matrix with no column
    counts = sparse.hstack([nothing, *map(to_scipy, blocks)], format="csr")
    return sparse.csr_array(TfidfTransformer().fit_transform(counts.sign()))
