"""How large each part of a fit in passes may grow, given the memory."""

from dataclasses import dataclass
from typing import Self

from textprior.runtime.jobs import remote_threads
from textprior.runtime.limits import address_space
from textprior.runtime.memory import memory_limit
from textprior.runtime.quotas import thread_count
from textprior.training.auto.sizes import needs_sparse_weights

LEAST_MEMORY = 500_000_000
_FIXED, _LEAST_SPARE = 460_000_000, 50_000_000  # libraries, the kernels' compiler and some slack
_RESERVED = 600_000_000
MOST_DENSE_CLASSES = 24  # with more, a feature has weights only for the classes that it met

_MOST_WEIGHTS, _MOST_FEATURES, _MOST_FINGERPRINTS = 40_000_000, 2_000_000, 10_000_000
_MOST_HELD_ROWS, _MOST_HELD_CELLS = 40_000, 4_000_000  # rows × classes


def least_memory(rows: int, text: int, classes: int) -> int:
    """For a fit in memory on so many rows and bytes of text. `check_memory` gives no less."""
    weights = min(text // 10 * classes, 400_000 * classes, 20_000_000 - classes)
    row_bytes = 300 + 24 * classes
    if needs_sparse_weights(rows, text, classes):
        weights, row_bytes = min(weights, text // 2), 700
    spelling = 40 * min(text, 20_000_000)
    return 500_000_000 + spelling + 16 * text + rows * row_bytes + 66 * weights


@dataclass(frozen=True)
class Sizes:
    """The stages run one after another, so each may use most of the memory.

    Each divisor is the bytes of one item at its stage's peak, over the share that it may take.
    """

    memory: int

    @classmethod
    def here(cls) -> Self:
        """`ulimit -v` also counts what the libraries reserve and never touch."""
        return cls(int(min(memory_limit(), address_space() - _RESERVED)))

    @property
    def spare(self) -> int:
        return max(self.memory - _FIXED, _LEAST_SPARE)

    @property
    def chunk_bytes(self) -> int:
        return min(4_000_000, self.spare // 300)

    @property
    def batch_rows(self) -> int:
        return self.spare // 20_000

    @property
    def sample_bytes(self) -> int:
        return min(30_000_000, self.spare // 100)

    @property
    def window_bytes(self) -> int:
        """Of rows that are shuffled together."""
        return min(16_000_000, self.spare // 40)

    @property
    def vocabulary_bytes(self) -> int:
        """Of the sample of texts that vocabularies are drawn from."""
        return min(200_000_000, self.spare // 24)

    @property
    def spelt_words(self) -> int:
        """The words that character n-grams are drawn from."""
        return self.spare // 4_000

    @property
    def weights(self) -> int:
        return min(_MOST_WEIGHTS, self.spare // 110)

    @property
    def counts(self) -> int:
        """(feature, class) pairs. The rest of the weights fill the rows of common features."""
        return self.weights * 3 // 4

    @property
    def spelling(self) -> int:
        """The weights of character n-grams, where tables are sparse."""
        return self.weights // 2

    @property
    def cells(self) -> int:
        """Of a dense table of words by classes, beside the fitted model."""
        return self.spare // 100

    @property
    def fingerprints(self) -> int:
        return min(_MOST_FINGERPRINTS, self.spare // 300)

    def features(self, classes: int, columns: int) -> int:
        """The words and pairs of each text column."""
        most = min(_MOST_FEATURES, self.spare // 1_200)
        if classes <= MOST_DENSE_CLASSES:  # other kinds take half as many each
            most = min(most, _MOST_FEATURES // 2, self.weights // classes)
        return most // columns

    def categories(self, classes: int, columns: int) -> int:
        """Of each field."""
        most = self.spare // 1_500
        if classes <= MOST_DENSE_CLASSES:
            most = min(most, self.weights // (2 * classes))
        return most // max(columns, 1)

    def held_rows(self, classes: int, columns: int, row_bytes: float) -> int:
        """Those that the head learns from and is judged on."""
        cells = min(_MOST_HELD_CELLS, self.spare // (200 * (columns + 1)))
        return max(50, int(min(_MOST_HELD_ROWS, cells / classes, self.spare / 100 / row_bytes)))

    def jobs(self, job_bytes: int) -> int:
        """How many run at once: a cluster's threads, or as many here as half the memory holds."""
        if (count := remote_threads.get()) is not None:
            return max(1, count())
        return max(1, min(thread_count(), self.spare // 2 // job_bytes))

    @property
    def readers(self) -> int:
        return self.jobs(max(100_000_000, 60 * self.chunk_bytes))
