"""The featurizers of one fit, and the blocks that they make of its rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from textprior.features.counting import training_block
from textprior.features.emphasis import choose_emphasis
from textprior.features.screening import telling_fields
from textprior.features.vectors import read_vectors
from textprior.features.vocabulary import (
    fit_characters,
    fit_phrases,
    fit_words,
    needs_numbers,
    with_words,
)
from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import FeatureBlock, Featurizer, Key
from textprior.inference.featurizers.category import Category
from textprior.inference.featurizers.words import Emphasis, GappedPairs, Length, Triples, Words
from textprior.inference.tokens import tokenize
from textprior.runtime.errors import warn
from textprior.training.auto.config import Auto
from textprior.training.auto.folds import MANY_CLASSES, Blocks
from textprior.training.auto.sizes import SizeLimits
from textprior.training.auto.unlabelled import ExtraTexts
from textprior.training.base import Task

_TOKENS_FOR_VOCABULARY = 20_000_000
_UNSEEN_WORDS = 50_000  # the most frequent of a vector file, kept for texts to come


@dataclass
class Features:
    """The fitted featurizers, and their blocks of the training and dev rows.

    extra_blocks : The blocks of `extra`, where they are costly to make again.
    word_vectors : Each text column's (words, dimensions) vectors, where a file gave them.
    encoded : Which training rows the encoder has read, if it stopped before the last.
    notes : What `describe` will say of the fit.
    """

    config: Auto
    train: Dataset
    dev: Dataset | None
    task: Task
    featurizers: dict[Key, Featurizer] = field(default_factory=dict)
    blocks: Blocks = field(default_factory=dict)
    dev_blocks: Blocks = field(default_factory=dict)
    extra_blocks: Blocks = field(default_factory=dict)
    word_vectors: dict[str, np.ndarray] = field(default_factory=dict)
    encoded: np.ndarray | None = None
    notes: dict[str, Any] = field(default_factory=lambda: {"settings": {}})

    @cached_property
    def sizes(self) -> SizeLimits:
        return SizeLimits.of(self.train, self.task)

    @cached_property
    def extra(self) -> ExtraTexts:
        return ExtraTexts.of(self.train, self.task)

    @cached_property
    def texts(self) -> Dataset:
        """The training texts, and then the extra ones: all that a vocabulary is drawn from."""
        return self.extra.after(self.train)

    def add(self, featurizer: Featurizer, *made: FeatureBlock) -> None:
        """Add a featurizer. `made` are its training and dev blocks, if fitting has them already."""
        key = featurizer.key
        self.featurizers[key] = featurizer
        self.blocks[key] = made[0] if made else training_block(featurizer, self.train)
        if self.dev is not None:
            self.dev_blocks[key] = made[1] if made[1:] else training_block(featurizer, self.dev)

    def of(self, *kinds: str) -> Blocks:
        return {key: block for key, block in self.blocks.items() if key.kind in kinds}

    def words(self, column: str) -> Words:
        words = self.featurizers[Key(Words.kind, column)]
        assert isinstance(words, Words)
        return words


Fitter = Callable[[Features], None]
"""Fits the featurizers of one kind that suit the table, and adds them."""


def fit_features(
    fitters: Iterable[Fitter], config: Auto, train: Dataset, dev: Dataset | None, task: Task
) -> Features:
    features = Features(config, train, dev, task)
    for fitter in fitters:
        fitter(features)
    return features


def text_features(features: Features) -> None:
    """Add each text column's words and pairs, phrases, character n-grams and length."""
    train, limit = features.texts, features.sizes.features
    tokens = {name: train.tokens(name).sample(_TOKENS_FOR_VOCABULARY) for name in train.texts}
    listed = features.task.class_texts
    public = set() if listed is None else set(tokenize(listed.texts, train.token_rules).words)
    keep_numbers = listed is None and needs_numbers(len(features.train), features.task.n_classes)
    vocabularies = [
        fit_words(name, found, limit, keep_numbers, public) for name, found in tokens.items()
    ]
    for words in _with_pretrained(vocabularies, features):
        name = words.column
        words = replace(words, emphasis=column_emphasis(name, features.train, features.task))
        features.add(words)
        for kind in (Triples, GappedPairs) if features.sizes.phrases else ():
            features.add(fit_phrases(kind, words, tokens[name], features.sizes.subfeatures))
        features.add(fit_characters(words, tokens[name], features.sizes.subfeatures))
        features.add(Length(name))


def column_emphasis(column: str, train: Dataset, task: Task) -> Emphasis:
    """Return the emphasis that validates best on a text column's rows that have a weight."""
    rows = np.flatnonzero(train.w)
    targets = task.labels.indicators(train.y[rows], np.ones(len(rows)))
    return choose_emphasis(train.tokens(column).take(rows), targets, task.seed)


def category_features(features: Features) -> None:
    """Fields that tell nothing are left out: the head would find patterns in so much noise."""
    train, task = features.train, features.task
    fields = {name: Category(name, seen) for name, seen in task.categories.items()}
    blocks = {name: training_block(field, train) for name, field in fields.items()}
    members = {name: block.values.sign()[train.w > 0] for name, block in blocks.items()}
    labels = task.labels.indicators(train.y, np.ones(len(train)))[train.w > 0]
    telling = telling_fields(members, labels)
    kept = telling[: features.sizes.fields]
    if len(kept) < len(telling):
        warn(
            f"The time budget allows the {len(kept):,} most telling of {len(telling):,} metadata "
            "columns. Raise it to use them all."
        )
    for name in (name for name in fields if name in kept):
        features.add(fields[name], blocks[name])


def _with_pretrained(vocabularies: list[Words], features: Features) -> list[Words]:
    """Each vocabulary gains the vector file's common words."""
    task = features.task
    if task.vectors is None:
        return vocabularies
    own = (one.lexicon.spellings(features.texts.tokens(one.column).words) for one in vocabularies)
    seen = list(dict.fromkeys(chain.from_iterable(own)))
    extra = _UNSEEN_WORDS if task.n_classes < MANY_CLASSES else 0
    vectors = read_vectors(task.vectors, seen, limit=extra)
    task.progress.note(f"Word vectors cover {vectors.found[: len(seen)].mean():.0%} of the words.")
    index = {word: place for place, word in enumerate(vectors.words)}
    widened = [with_words(one, vectors.words[len(seen) :]) for one in vocabularies]
    for one in widened:
        spellings = one.lexicon.spellings(vectors.words)
        features.word_vectors[one.column] = vectors.matrix[[index[word] for word in spellings]]
    return widened
