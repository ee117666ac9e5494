"""The featurizer of quality "high": which encoders, at what cost, and how much of each text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy import linalg

from textprior.features.encoder.choice import choose_encoders
from textprior.features.encoder.encoding import TextEncoding
from textprior.features.encoder.fetching import WINDOW, EncoderFiles
from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.encoder import EncoderFeatures, texts_with_words, unit
from textprior.runtime.budget import Budget, OutOfTime
from textprior.runtime.errors import warn
from textprior.runtime.memory import show_bytes
from textprior.runtime.quotas import thread_count
from textprior.training.auto.config import Auto
from textprior.training.auto.features import Features
from textprior.training.auto.sizes import check_memory, feature_bytes
from textprior.training.auto.unlabelled import MOST_POOL_ROWS
from textprior.training.auto.vectors import add_vector_features
from textprior.training.base import Task

_SHARE_OF_TIME = 0.7
_MOST_WINDOWS = 4
_LONG_ROWS_TO_COMPARE = 100, 1000  # with fewer, all windows are read
_BYTES_A_TOKEN, _PRODUCTS_A_SECOND = 4, 55e9  # of one core, roughly


@dataclass
class EncoderTraining:
    """`check_memory` downloads nothing but a configuration, so it serves a dry run."""

    config: Auto
    files: list[EncoderFiles] = field(default_factory=list)

    def check_memory(self, train: Dataset, task: Task) -> int:
        pool = train.take(np.arange(0)) if task.unlabelled is None else task.unlabelled
        pool = pool.take(np.arange(min(len(pool), MOST_POOL_ROWS)))
        texts = {text for rows in (train, pool) for one in rows.texts.values() for text in one}
        tokens = sum(
            min(len(t.encode()) // _BYTES_A_TOKEN + 4, _MOST_WINDOWS * WINDOW) for t in texts
        )
        rows, size = (len(train) + len(pool)) * len(train.texts), 0
        for files in self._files(train, task):
            seconds = tokens * files.products / _PRODUCTS_A_SECOND / thread_count()
            cost = f"{seconds / 60:.0f} min" if seconds > 120 else f"{seconds + 1:.0f} s"
            state = "already here" if files.folder else "to download"
            task.progress.note(
                f"Encoder: {files.name} ({show_bytes(files.size)}, {state}). Encoding about "
                f"{tokens:,} tokens takes about {cost}, unless they are in the cache."
            )
            size += 3 * files.size + 50 * tokens + 16 * rows * files.width
        return check_memory(train, task, size + feature_bytes(rows, task.n_classes))

    def __call__(self, features: Features) -> None:
        task, train = features.task, features.train
        found = [files.fetch() for files in self._files(train, task)]
        encodings = [
            TextEncoding(files.build(prefix=self.config.prefix), task.progress) for files in found
        ]
        budget = task.budget.share(_SHARE_OF_TIME)
        for column in train.texts:
            try:
                _add_column(features, column, encodings, budget)
            except OutOfTime:
                warn(
                    f"The time budget is too short to encode {column!r}, so the model reads it "
                    "without the encoder. Raise the budget, or train again: the cache keeps "
                    "what has been encoded."
                )
        if features.of("encoder"):
            features.notes["settings"]["encoder"] = " + ".join(e.encoder.name for e in encodings)

    def _files(self, train: Dataset, task: Task) -> list[EncoderFiles]:
        if not self.files:
            texts = [" ".join(row) for row in zip(*train.texts.values(), strict=True)]
            given = self.config.encoder
            names = choose_encoders(texts, len(train), task.n_classes) if given is None else [given]
            self.files = [EncoderFiles.find(name) for name in names]
        return self.files


def _add_column(
    features: Features, column: str, encodings: list[TextEncoding], budget: Budget
) -> None:
    task, texts = features.task, texts_with_words(features.train, column)
    encodings[0].warn_of_unknown(column, texts)
    dev = [] if features.dev is None else texts_with_words(features.dev, column)
    extra, names = texts_with_words(features.extra.rows, column), len(features.extra.named)

    def encoded(texts: Sequence[str], windows: int) -> np.ndarray:
        return np.hstack([one.vectors(texts, windows, budget) for one in encodings])

    windows, labelled = 1, texts + dev + extra[:names]
    if not (vectors := encoded(labelled, windows))[: len(texts)].any():
        return
    try:
        if _more_windows_help(features, texts, encodings[0], budget):
            windows, vectors = _MOST_WINDOWS, encoded(labelled, _MOST_WINDOWS)
    except OutOfTime:
        task.progress.note("Out of time: the encoder reads only the start of long texts.")
    try:
        vectors = np.vstack([vectors, encoded(extra[names:], windows)])
    except OutOfTime:
        warn("The time budget is too short to encode the unlabelled rows. Raise it to use them.")
    encodings[0].warn_of_cuts(column, texts, windows)

    own, held, beside = np.split(vectors, [len(texts), len(texts) + len(dev)])
    encoders = [one.encoder for one in encodings]
    first = not features.of("encoder")
    make = partial(
        EncoderFeatures, column, encoders=encoders, windows=windows, saves_encoders=first
    )
    add_vector_features(features, make, own, held, beside, encoders)
    settings = features.notes["settings"]
    settings["windows"] = max(windows, settings.get("windows", 1))


def _more_windows_help(
    features: Features, texts: list[str], encoding: TextEncoding, budget: Budget
) -> bool:
    """Compare a ridge's leave-one-out errors, on a sample of the long texts."""
    train, task = features.train, features.task
    fewest, most = _LONG_ROWS_TO_COMPARE
    long = np.flatnonzero(encoding.is_cut(texts, 1, budget))
    # Copies would predict each other.
    long = np.array(list({texts[row]: row for row in long}.values()))
    if len(long) < fewest:
        return True
    rows = np.random.default_rng(task.seed).permutation(long)[:most]
    targets = task.labels.indicators(train.y[rows], np.ones(len(rows))).toarray()
    targets -= targets.mean(axis=0)
    errors = []
    for windows in (1, _MOST_WINDOWS):
        vectors = encoding.vectors([texts[row] for row in rows], windows, budget)
        points = unit(vectors - vectors.mean(axis=0))
        inverse = linalg.inv(np.exp(points @ points.T - 1) + np.eye(len(rows), dtype=np.float32))
        errors.append(np.sum((inverse @ targets / np.diag(inverse)[:, None]) ** 2))
    return bool(errors[1] < errors[0])
