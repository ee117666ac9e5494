"""Texts beside the labelled rows: the classes' names, and a pool of rows without labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from textprior.inference.dataset import Dataset, objects
from textprior.runtime.errors import warn
from textprior.training.auto.sizes import MOST_DENSE_LISTED
from textprior.training.base import Task
from textprior.training.classes import ClassTexts

MOST_POOL_ROWS = 20_000  # finding neighbours takes their square
_FEWEST_POOL_ROWS = 20
_POOL_ROWS_A_CLASS = 10  # with fewer, self-training mostly repeats its own errors
_MOST_ROWS_BESIDE_A_POOL = 10_000
_MOST_ROWS_A_CLASS_FOR_NAMES = 30


@dataclass(frozen=True)
class ExtraTexts:
    """`rows` are names or descriptions of the classes `named`, and then the pool."""

    rows: Dataset
    named: np.ndarray

    @classmethod
    def of(cls, train: Dataset, task: Task) -> Self:
        of_classes = _usable_names(train, task) if task.class_texts is None else task.class_texts
        pool = _pool(train, task)
        named, named_texts = of_classes.classes, objects(of_classes.texts)
        texts = {name: np.concatenate([named_texts, own]) for name, own in pool.texts.items()}
        before = ((len(named), 0), (0, 0))  # a name has no vector
        vectors = {name: np.pad(own, before) for name, own in pool.embeddings.items()}
        rows = Dataset(texts, {}, token_rules=train.token_rules, embeddings=vectors)
        return cls(rows, named)

    @property
    def pool_size(self) -> int:
        return len(self.rows) - len(self.named)

    def can_self_train(self, n_classes: int) -> bool:
        """Return whether the pool has enough rows to learn from with no labelled one."""
        return self.pool_size >= _POOL_ROWS_A_CLASS * n_classes and n_classes <= MOST_DENSE_LISTED

    def after(self, train: Dataset) -> Dataset:
        """The texts of `train`, and then these."""
        if not len(self.rows):
            return train
        texts = {
            name: np.concatenate([own, self.rows.texts[name]]) for name, own in train.texts.items()
        }
        return Dataset(texts, {}, token_rules=train.token_rules)


def _usable_names(train: Dataset, task: Task) -> ClassTexts:
    """Return the names of classes that the user has not listed, if they have few rows."""
    few = len(train) <= _MOST_ROWS_A_CLASS_FOR_NAMES * task.n_classes
    names = ClassTexts.of_names(task.labels.names if few else [])
    return names if len(names) > 1 else ClassTexts.of_names([])  # one would only favour its class


def _pool(train: Dataset, task: Task) -> Dataset:
    """Return the unlabelled rows whose texts are distinct, and not among the labelled ones."""
    none = train.take(np.arange(0))
    if task.unlabelled is None:
        return none
    known = set(zip(*train.texts.values(), strict=True))
    given = zip(*(task.unlabelled.texts[name] for name in train.texts), strict=True)
    places = {row: place for place, row in enumerate(given)}
    rows = [place for row, place in places.items() if row not in known and "".join(row).strip()]
    if not task.labels.exclusive:
        reason = "they help only where each row has one label"
    elif len(train) > _MOST_ROWS_BESIDE_A_POOL:
        reason = f"they add nothing to more than {_MOST_ROWS_BESIDE_A_POOL:,} labelled rows"
    elif len(train) and task.class_texts is not None and task.n_classes > MOST_DENSE_LISTED:
        reason = f"beside labelled rows they serve {MOST_DENSE_LISTED:,} listed classes at most"
    elif len(rows) < _FEWEST_POOL_ROWS:
        reason = f"{len(rows)} of them have a new text, and it takes {_FEWEST_POOL_ROWS}"
    else:
        if len(rows) > MOST_POOL_ROWS:
            task.progress.note(f"Using {MOST_POOL_ROWS:,} of the {len(rows):,} unlabelled rows.")
        kept = np.random.default_rng(task.seed).permutation(len(rows))[:MOST_POOL_ROWS]
        return task.unlabelled.take(np.array(rows)[kept])
    warn(f"The unlabelled rows are not used: {reason}.")
    return none
