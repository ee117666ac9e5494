"""The pass that tokenizes, counts classes and categories, and draws the rows to hold."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from textprior.inference.dataset import Dataset
from textprior.inference.sparse import pointers_of
from textprior.inference.tokens import Tokens
from textprior.labels.base import LabelKind
from textprior.training.base import Task
from textprior.training.passes.one_pass import one_pass, total_of
from textprior.training.passes.scratch import Scratch
from textprior.training.passes.table import Chunk, ChunkRows, Table, random_for
from textprior.validation.copies import row_hashes, same_texts, with_copies

_SURPLUS = 1.3  # of held rows that are drawn, so that chance does not leave too few


@dataclass
class TokenPile:
    words: dict[str, int] = field(default_factory=dict)
    ids: list[np.ndarray] = field(default_factory=list)
    lengths: list[np.ndarray] = field(default_factory=list)

    @classmethod
    def of(cls, tokens: Tokens) -> Self:
        """Without the words that do not occur."""
        occurs = np.bincount(tokens.ids, minlength=len(tokens.words)) > 0
        words = [tokens.words[word] for word in np.flatnonzero(occurs).tolist()]
        ids = (np.cumsum(occurs, dtype=np.int32) - 1)[tokens.ids]
        return cls(dict(zip(words, range(len(words)), strict=True)), [ids], [tokens.lengths])

    def add(self, other: Self) -> None:
        known = self.words
        numbers = np.array([known.setdefault(word, len(known)) for word in other.words], np.int32)
        self.ids += [numbers[ids] for ids in other.ids]
        self.lengths += other.lengths

    def tokens(self) -> Tokens:
        pointers = pointers_of(np.concatenate(self.lengths))
        return Tokens(list(self.words), np.concatenate(self.ids), pointers)


@dataclass
class Census:
    """classes: (3, classes), their rows, their weight, and their rows with no text.
    rows: how many are "training" rows, how many of those "held", and the `others`.
    ids: the rows of each field's `most_ids` commonest categories. cut: the fields that have more.
    texts: the sample for the vocabularies. held: that for the head.
    """

    most_ids: int
    classes: Any = 0
    weight: float = 0.0
    rows: Counter[str] = field(default_factory=Counter)
    ids: dict[str, Counter[str]] = field(default_factory=dict)
    cut: set[str] = field(default_factory=set)
    texts: dict[str, TokenPile] = field(default_factory=dict)
    held: list[Dataset] = field(default_factory=list)
    fingerprints: list[np.ndarray] = field(default_factory=list)

    def add(self, other: Self) -> None:
        self.classes, self.weight = self.classes + other.classes, self.weight + other.weight
        self.rows.update(other.rows)
        self.cut |= other.cut
        self.held += other.held
        self.fingerprints += other.fingerprints
        for name, texts in other.texts.items():
            self.texts.setdefault(name, TokenPile()).add(texts)
        for name, counts in other.ids.items():
            self.ids.setdefault(name, Counter()).update(counts)
        self.keep_ids(slack=2)

    def settle(self) -> None:
        hashes = np.sort(np.concatenate(self.fingerprints))  # np.unique takes ten times as long
        self.fingerprints = [np.delete(hashes, np.flatnonzero(hashes[1:] == hashes[:-1]))]

    def keep_ids(self, slack: int = 1) -> None:
        for name, counts in self.ids.items():
            if len(counts) > slack * self.most_ids:
                self.ids[name] = Counter(dict(counts.most_common(self.most_ids)))
                self.cut.add(name)


class Ready(NamedTuple):
    """A chunk as the next pass needs it: with tokens in place of texts, and sparse labels."""

    data: Dataset
    labels: sparse.csr_array
    held: np.ndarray

    @classmethod
    def of(cls, data: Dataset, held: np.ndarray, label_kind: LabelKind) -> Self:
        blank = dict.fromkeys(data.texts, np.full(len(data), "", object))
        bare = replace(data, texts=blank, labels=None, groups=None, times=None)
        bare._tokens.update({name: data.tokens(name) for name in data.texts})
        return cls(bare, label_kind.indicators(data.y, np.ones(len(data))), held)


@dataclass(frozen=True)
class _Counting:
    """The shares are of the texts, of the held rows and of all rows' hashes: those to draw."""

    read: Callable[[Chunk], ChunkRows]
    scratch: Scratch
    label_kind: LabelKind
    seed: int
    most_ids: int
    text_share: float
    held_share: float
    hash_share: float
    watched: np.ndarray  # hashes of rows whose texts are remembered in any case

    def __call__(self, chunk: Chunk) -> Census:
        data, held, scored, others = self.read(chunk)
        self.scratch.save(f"ready-{chunk.name}", Ready.of(data, held, self.label_kind))
        draws = random_for(self.seed, "census", chunk.name).random(len(data))
        weights = np.ones(len(data)), data.w, data.empty_texts() * 1.0
        drawn = np.flatnonzero(draws < self.text_share)
        hashes = row_hashes(data)
        return Census(
            self.most_ids,
            np.array(list(map(partial(self.label_kind.class_totals, data.y), weights))),
            float(data.w.sum()),
            Counter(others | {"training": len(data), "held": int(held.sum())}),
            {name: Counter(chain.from_iterable(ids)) for name, ids in data.fields.items()},
            texts={name: TokenPile.of(data.tokens(name).take(drawn)) for name in data.texts},
            held=[data.take(np.flatnonzero(held & scored & (draws < self.held_share)))],
            fingerprints=[hashes[(draws < self.hash_share) | same_texts(hashes, self.watched)]],
        )


def take_census(table: Table, task: Task, held_rows: int, watched: np.ndarray) -> Census:
    sizes, sample, scratch = table.sizes, table.sample, table.scratch
    text = (sample.text_bytes / len(sample) + len(sample.texts)) * table.rows
    most_ids = sizes.categories(task.n_classes, len(sample.fields))
    count = _Counting(
        *(table.read, scratch, task.labels, task.seed, most_ids),
        text_share=sizes.vocabulary_bytes / text,
        held_share=_SURPLUS * held_rows / table.held_share / table.rows,
        hash_share=sizes.fingerprints / table.rows,
        watched=watched,
    )
    with one_pass(task.progress, "Counting words and categories") as tick:
        census = total_of(count, table, tick)
    census.keep_ids()
    held = concatenated(census.held)
    kept = np.sort(random_for(task.seed, "held").permutation(len(held))[:held_rows])
    census.held = [with_copies(held.take(kept))] if len(kept) else []
    return census


def concatenated(parts: list[Dataset]) -> Dataset:
    """Return the parts of one table, end to end."""
    joined: dict[str, Any] = {}
    for name in (item.name for item in fields(Dataset) if item.init):
        values = [getattr(part, name) for part in parts]
        if isinstance(values[0], np.ndarray):
            joined[name] = np.concatenate(values)
        elif isinstance(values[0], dict):
            joined[name] = {key: np.concatenate([one[key] for one in values]) for key in values[0]}
    return replace(parts[0], **joined)
