"""How large `auto` lets itself grow, given the classes, the memory and the time."""

import time
from dataclasses import dataclass
from typing import Self

import numpy as np

from textprior.features.encoder.fitting import COMPONENTS
from textprior.features.vocabulary import fit_characters, fit_phrases, fit_words
from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.words import GappedPairs, Triples
from textprior.runtime.errors import warn
from textprior.runtime.jobs import thread_count
from textprior.runtime.memory import require_memory
from textprior.training.auto.folds import MANY_CLASSES
from textprior.training.base import Task
from textprior.validation.splits import holdout

_MOST_FEATURES, _MOST_WEIGHTS = 400_000, 20_000_000  # of one block; features × classes
_MOST_SPARSE_FEATURES = 1_000_000  # of all text columns together
_FEWEST_SPARSE_ROWS, _LEAST_SPARSE_WORK = 20_000, 1e9  # bytes of text × classes
MOST_DENSE_LISTED = 1_000  # classes
_BYTES_A_LISTED_CLASS = 60_000  # of finding its top words
_MOST_HEAD_ROWS, _MOST_HEAD_CELLS = 40_000, 2_000_000  # rows × classes
_MOST_KERNEL_CELLS = 100_000_000  # rows × landmarks
_HEAD_CELLS_A_SECOND = 10_000  # of a time budget
_FIELDS_A_SECOND, _FEWEST_FIELDS = 1.0, 6
_PROBE_ROWS, _PROBE_IDS = 1_000, 200_000
_READS_OF_A_FIELD = 6  # for the check of leaks, the fingerprints, the block and the screening


@dataclass(frozen=True)
class SizeLimits:
    """The limits of one fit.

    features : The most words and pairs of each text column.
    subfeatures : The most character n-grams, and the most phrases of each kind.
    sparse : Whether a word has weights for only some classes. See `needs_sparse_weights`.
    """

    features: int
    subfeatures: int
    sparse: bool
    phrases: bool
    head_rows: int
    fields: int

    @classmethod
    def of(cls, train: Dataset, task: Task) -> Self:
        is_sparse = needs_sparse_weights(len(train), train.text_bytes, task.n_classes)
        # Nor may a long list of classes lose the words of its descriptions.
        is_long_list = task.class_texts is not None and task.n_classes > MOST_DENSE_LISTED
        is_sparse = is_sparse or is_long_list
        # The views of word vectors are dense, and the user has asked for them.
        is_sparse = is_sparse and task.labels.exclusive and task.vectors is None
        dense_features = min(_MOST_FEATURES, _MOST_WEIGHTS // task.n_classes // len(train.texts))
        cells = min(_MOST_HEAD_CELLS, task.budget.remaining * _HEAD_CELLS_A_SECOND)
        head_rows = min(_MOST_HEAD_ROWS, max(500, int(cells) // task.n_classes))
        fields = min(len(train.fields), _FEWEST_FIELDS + task.budget.remaining * _FIELDS_A_SECOND)
        return cls(
            features=_MOST_SPARSE_FEATURES // len(train.texts) if is_sparse else dense_features,
            subfeatures=(_MOST_FEATURES if is_sparse and not len(train) else dense_features) // 2,
            sparse=is_sparse,
            phrases=task.n_classes < MANY_CLASSES or not task.labels.exclusive,
            head_rows=len(train) if task.score_all else head_rows,
            fields=int(fields),
        )


def needs_sparse_weights(rows: int, text_bytes: int, classes: int) -> bool:
    """Return whether a table is too large to give every word a weight for every class.

    Dense weights would cut its vocabulary short, and the rare words are what name rare classes.
    """
    is_large = rows >= _FEWEST_SPARSE_ROWS and text_bytes * classes >= _LEAST_SPARSE_WORK
    return is_large and classes >= MANY_CLASSES


def check_memory(train: Dataset, task: Task, more: int = 0) -> int:
    """Return a fit's peak bytes, plus `more`, and refuse one that cannot fit in memory.

    The estimate comes from the measured cost of a byte of text, a row and a weight.
    """
    sizes = SizeLimits.of(train, task)
    classes, fits = task.n_classes, min(thread_count(), 6)
    text = train.text_bytes
    if sizes.sparse:
        grams = min(sizes.subfeatures * len(train.texts), text)
        weights = text // 2 + grams * classes // 2
        row_bytes = 400 * fits
    else:
        weights = min(sizes.features * len(train.texts), text // 10) * classes
        row_bytes = 24 * classes * fits
    ids = sum(sum(map(len, column)) for column in train.fields.values())
    # Each id of a row is at worst a category of its own, with a weight for every class.
    weights += min(ids, sizes.features * len(train.fields)) * min(classes, MANY_CLASSES)
    head = (
        min(sizes.head_rows, len(train))
        * classes
        * (8 * len(train.texts) + 4 * len(train.metadata))
    )
    size = (
        500_000_000
        + more
        + min(text, 20_000_000) * 40  # character n-grams, which larger tables go without
        + text * (14 + 2 * fits)
        + len(train) * (300 + 150 * len(train.fields) + row_bytes)
        + ids * 200
        + len(train.numbers) * (len(train) * 250 + 5_000_000)
        + weights * (50 + 16 * fits)
        + head * (8 + 16 * fits)
    )
    if task.class_texts is not None:
        listed = sum(map(len, task.class_texts.texts)) * len(train.texts)
        size += 150 * listed + classes * min(listed, _BYTES_A_LISTED_CLASS)
    for vectors in train.embeddings.values():
        size += 5 * vectors.nbytes + feature_bytes(len(train), classes)
    require_memory(
        size,
        f"Training on {len(train):,} rows with {classes:,} classes",
        "Train on a sample of the rows, shorten the texts, merge rare classes, or set "
        "OMP_NUM_THREADS=1 to fit one view at a time.",
    )
    return size


def feature_bytes(rows: int, classes: int) -> int:
    """Return the peak bytes of the features of so many vectors, and of the views on them."""
    width = COMPONENTS + landmark_count(rows, classes)
    return 12 * rows * width + 24 * width**2


def landmark_count(rows: int, classes: int) -> int:
    """Many classes need more landmarks, to have some near each."""
    most = 2500 if classes >= MANY_CLASSES else 1200
    return min(rows, most, max(300, _MOST_KERNEL_CELLS // rows))


def affordable_rows(train: Dataset, task: Task) -> Dataset:
    """Return all rows, or a sample if counting their words alone would use up the time budget."""
    if task.budget.deadline is None:
        return train
    ids = sum(np.mean(list(map(len, column[:100]))) for column in train.fields.values())
    fewest = int(np.clip(_PROBE_IDS / (1 + ids), 100, _PROBE_ROWS))
    if len(train) <= 2 * fewest:
        return train
    # A larger probe of a larger table, or building its vocabulary would dwarf the cost of a row.
    count = max(fewest, len(train) // 100)
    probe = train.take(np.linspace(0, len(train) - 1, count).astype(int))
    started = time.monotonic()
    for name in probe.texts:
        tokens = probe.tokens(name)
        words = fit_words(name, tokens, _MOST_FEATURES)
        phrases = (
            fit_phrases(kind, words, tokens, _MOST_FEATURES) for kind in (Triples, GappedPairs)
        )
        for featurizer in (words, *phrases, fit_characters(words, tokens, _MOST_FEATURES)):
            featurizer.transform(probe)
    for column in probe.fields.values():
        categories = Categories.fit(column)
        for _ in range(_READS_OF_A_FIELD):
            categories.codes(column)
    share = 0.4 * task.budget.remaining / ((time.monotonic() - started) * len(train) / count)
    if share >= 1:
        return train
    kept = holdout(train, 1 - max(share, fewest / len(train)), task.seed)[0]
    warn(
        f"The time budget allows training on {len(kept):,} of the {len(train):,} rows. "
        "Raise it to use them all."
    )
    return train.take(kept)
