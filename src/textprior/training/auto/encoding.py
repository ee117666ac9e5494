"""The featurizer of quality "high": which encoders, and how much of them the table needs.

Encoding is by far the dearest step, so ridge regressions on the vectors decide how many layers to
run, how many rows to encode, and how many windows of a long text to read.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from scipy import linalg

from textprior.features.encoder.choice import choose_encoders
from textprior.features.encoder.encoding import TextEncoding
from textprior.features.encoder.fetching import WINDOW, EncoderFiles
from textprior.features.encoder.fitting import layer_scales
from textprior.inference.dataset import Dataset, objects
from textprior.inference.featurizers.base import Key
from textprior.inference.featurizers.encoder import EncoderFeatures, texts_with_words, unit
from textprior.runtime.budget import Budget, OutOfTime
from textprior.runtime.display import listed
from textprior.runtime.errors import warn
from textprior.runtime.memory import show_bytes
from textprior.runtime.quotas import thread_count
from textprior.training.auto.config import Auto
from textprior.training.auto.features import Features
from textprior.training.auto.sizes import check_memory, feature_bytes
from textprior.training.auto.unlabelled import MOST_POOL_ROWS
from textprior.training.auto.vectors import add_vector_features
from textprior.training.auto.views.ridge import solve_ridge
from textprior.training.base import Task

_SHARE_OF_TIME = 0.7
_MOST_WINDOWS = 4
_LONG_ROWS_TO_COMPARE = 100, 500  # with fewer, all windows are read
_ROWS_TO_COMPARE_LAYERS = 2000  # with fewer, all layers are run
_TOLERANCE = 0.002  # the share by which a cheaper reading may raise the squared error
_FIRST_ROWS = 20_000  # always encoded, since the head learns only from encoded rows
_FEWEST_ROWS_A_CLASS = 200
_LEAST_GAIN = 0.015  # of the squared error, from doubling the rows
_CURVE_RIDGE = 5.0
_BYTES_A_TOKEN, _PRODUCTS_A_SECOND = 4, 55e9  # of one core, roughly


@dataclass
class EncoderTraining:
    """Fits the encoder's featurizers. `check_memory` downloads no weights, to serve a dry run."""

    config: Auto
    files: list[EncoderFiles] = field(default_factory=list)

    def check_memory(self, train: Dataset, task: Task) -> int:
        pool = train.take(np.arange(0)) if task.unlabelled is None else task.unlabelled
        pool = pool.take(np.arange(min(len(pool), MOST_POOL_ROWS)))
        texts = {text for rows in (train, pool) for one in rows.texts.values() for text in one}
        listed = [] if task.class_texts is None else task.class_texts.texts
        texts.update(listed)
        tokens = sum(
            min(len(t.encode()) // _BYTES_A_TOKEN + 4, _MOST_WINDOWS * WINDOW) for t in texts
        )
        rows, size = (len(train) + len(pool) + len(listed)) * len(train.texts), 0
        for files in self._files(train, task):
            seconds = tokens * files.products / _PRODUCTS_A_SECOND / thread_count()
            cost = f"{seconds / 60:.0f} min" if seconds > 120 else f"{seconds + 1:.0f} s"
            state = "already here" if files.folder else "to download"
            task.progress.note(
                f"Encoder: {files.name} ({show_bytes(files.size)}, {state}). Encoding about "
                f"{tokens:,} tokens takes up to about {cost}, unless they are in the cache."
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
        texts = {column: objects(texts_with_words(train, column)) for column in train.texts}
        table = _TableEncoding(features, texts, encodings, budget)
        try:
            depth = table.needed_depth()
            if depth < encodings[0].encoder.layers[-1]:
                encodings[0].stop_early(found[0].build(prefix=self.config.prefix, depth=depth))
            rows = table.needed_rows()
            for column in train.texts:
                table.add_column(column, rows)
        except OutOfTime:
            left = [name for name in texts if Key("encoder", name) not in features.blocks]
            warn(
                f"The time budget is too short to encode {listed(left)}, so the model reads "
                "that without the encoder. Raise the budget, or train again: the cache keeps "
                "what has been encoded."
            )
        if features.of("encoder"):
            settings = features.notes["settings"]
            settings["encoder"] = " + ".join(one.encoder.name for one in encodings)
            settings["layers"] = depth
            if len(rows) < len(train):
                features.encoded = np.isin(np.arange(len(train)), rows)
                settings["encoded_training_rows"] = len(rows)
                task.progress.note(f"The encoder learns enough from {len(rows):,} of the rows.")

    def _files(self, train: Dataset, task: Task) -> list[EncoderFiles]:
        if not self.files:
            given = self.config.encoder
            names = _suitable_encoders(train, task) if given is None else [given]
            self.files = [EncoderFiles.find(name) for name in names]
        return self.files


def _suitable_encoders(train: Dataset, task: Task) -> list[str]:
    """Return the encoders that know the language of the rows, and of any list of classes."""
    rows = train if len(train) or task.unlabelled is None else task.unlabelled
    texts = [" ".join(row) for row in zip(*rows.texts.values(), strict=True)]
    if task.class_texts is None:
        return choose_encoders(texts, len(train), task.n_classes)
    texts += task.class_texts.texts
    return choose_encoders(texts, len(train), task.n_classes, listed=True)


@dataclass(frozen=True)
class _TableEncoding:
    """The encoders' work on one table. `texts` are the training texts of each column."""

    features: Features
    texts: dict[str, np.ndarray]
    encodings: list[TextEncoding]
    budget: Budget

    @cached_property
    def order(self) -> np.ndarray:
        """The training rows, shuffled."""
        return np.random.default_rng(self.features.task.seed).permutation(len(self.features.train))

    def needed_depth(self) -> int:
        """Return the lowest of the first encoder's layers that validates as well as the best."""
        layers = self.encodings[0].encoder.layers
        rows = self._distinct(self.order)[:_ROWS_TO_COMPARE_LAYERS]
        if len(rows) < _ROWS_TO_COMPARE_LAYERS:
            return layers[-1]
        errors = [
            _kernel_ridge_error(self._points(rows, count), self._targets(rows))
            for count in range(1, len(layers) + 1)
        ]
        allowed = (1 + _TOLERANCE) * min(errors)
        return next(layer for layer, error in zip(layers, errors, strict=True) if error <= allowed)

    def needed_rows(self) -> np.ndarray:
        """Return the rows to encode. Their number doubles until the learning curve is flat."""
        train, task = self.features.train, self.features.task
        count = _FIRST_ROWS
        # With few rows left there is little to save, and an audit must score them all.
        while 1.2 * count < len(train) and not task.score_all:
            rows = self._distinct(self.order[:count])
            sizes = task.labels.class_totals(train.y[rows], np.ones(len(rows)))
            if sizes.min() >= _FEWEST_ROWS_A_CLASS and self._curve_is_flat(rows):
                return np.sort(self.order[:count])
            count *= 2
        return np.arange(len(train))

    def add_column(self, column: str, rows: np.ndarray) -> None:
        """Add the featurizer of one text column, fitted on these training rows."""
        features, first = self.features, self.encodings[0]
        texts = self.texts[column][rows].tolist()
        first.warn_of_unknown(column, texts)
        dev = [] if features.dev is None else texts_with_words(features.dev, column)
        extra, names = texts_with_words(features.extra.rows, column), len(features.extra.named)
        labelled, windows = texts + dev + extra[:names], 1
        vectors = self._vectors(labelled, windows)
        if not vectors[: len(texts) or None].any():  # with no rows, the classes' texts count
            return
        try:
            if self._more_windows_help(column, rows):
                vectors = self._vectors(labelled, _MOST_WINDOWS)
                windows = _MOST_WINDOWS
        except OutOfTime:
            features.task.progress.note(
                "Out of time: the encoder reads only the start of long texts."
            )
        try:
            vectors = np.vstack([vectors, self._vectors(extra[names:], windows)])
        except OutOfTime:
            warn(
                "The time budget is too short to encode the unlabelled rows. Raise it to use them."
            )
        first.warn_of_cuts(column, texts, windows)

        encoded, held, beside = np.split(vectors, [len(texts), len(texts) + len(dev)])
        own = np.zeros((len(features.train), vectors.shape[1]), np.float32)
        own[rows] = encoded
        encoders = [one.encoder for one in self.encodings]
        saves = not features.of("encoder")
        make = partial(
            EncoderFeatures, column, encoders=encoders, windows=windows, saves_encoders=saves
        )
        add_vector_features(features, make, own, held, beside, encoders)
        settings = features.notes["settings"]
        settings["windows"] = max(windows, settings.get("windows", 1))

    def _more_windows_help(self, column: str, rows: np.ndarray) -> bool:
        """Return whether reading long texts further lowers the error of the whole table."""
        first, texts = self.encodings[0], self.texts[column]
        is_long = first.is_cut(texts[rows].tolist(), 1, self.budget)
        long = self._distinct(self.order[np.isin(self.order, rows[is_long])])
        fewest, most = _LONG_ROWS_TO_COMPARE
        if len(long) < fewest:
            return True
        # The trial should cost only a part of what it may save.
        tried, errors = long[: np.clip(len(long) // 4, fewest, most)], []
        for windows in (1, _MOST_WINDOWS):
            vectors = first.vectors(texts[tried].tolist(), windows, self.budget)
            points = unit(vectors - vectors.mean(axis=0))
            errors.append(_kernel_ridge_error(points, self._targets(tried)))
        return bool(is_long.mean() * (errors[0] - errors[1]) > _TOLERANCE * errors[0])

    def _curve_is_flat(self, rows: np.ndarray) -> bool:
        """Return whether a ridge on these rows is hardly better than one on half of them."""
        points = self._points(rows, len(self.encodings[0].encoder.layers))
        targets, half = self._targets(rows), len(rows) // 2
        # Both are judged on the same rows, so that their luck cancels.
        of_half = _ridge_errors(points[:half], targets[:half]).sum()
        of_all = _ridge_errors(points, targets)[:half].sum()
        return bool(of_half - of_all < _LEAST_GAIN * of_half)

    def _points(self, rows: np.ndarray, layers: int) -> np.ndarray:
        """Return the rows' vectors at length one, with so many layers of the first encoder."""
        parts = []
        for texts in self.texts.values():
            for place, encoding in enumerate(self.encodings):
                kept = len(encoding.encoder.layers)
                size, count = encoding.encoder.width // kept, kept if place else layers
                vectors = encoding.vectors(texts[rows].tolist(), 1, self.budget)[:, : count * size]
                centred = vectors - vectors.mean(axis=0)
                parts.append(centred * layer_scales([(count, size)], centred))
        return unit(np.hstack(parts))

    def _vectors(self, texts: Sequence[str], windows: int) -> np.ndarray:
        return np.hstack([one.vectors(texts, windows, self.budget) for one in self.encodings])

    def _targets(self, rows: np.ndarray) -> np.ndarray:
        y = self.features.train.y[rows]
        targets = self.features.task.labels.indicators(y, np.ones(len(rows))).toarray()
        return targets - targets.mean(axis=0)

    def _distinct(self, rows: np.ndarray) -> np.ndarray:
        """Return one weighted row for each text. Copies would predict each other."""
        rows = rows[self.features.train.w[rows] > 0]
        texts = zip(*(column[rows] for column in self.texts.values()), strict=True)
        return np.array(list(dict(zip(texts, rows, strict=True)).values()), np.int64)


def _kernel_ridge_error(points: np.ndarray, targets: np.ndarray) -> float:
    """Return the squared leave-one-out error of kernel ridge regression."""
    kernel = np.exp(points @ points.T - 1)
    inverse = linalg.inv(kernel + np.eye(len(points), dtype=np.float32), check_finite=False)
    return float(np.sum((inverse @ targets / np.diag(inverse)[:, None]) ** 2))


def _ridge_errors(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return each row's squared leave-one-out error under ridge regression."""
    solved = solve_ridge(points.T @ points, points.T, _CURVE_RIDGE)
    leverages = np.einsum("rf,fr->r", points, solved)
    residuals = targets - points @ (solved @ targets)
    return np.sum(residuals**2, axis=1) / (1 - leverages) ** 2
