"""Rows to a sparse matrix: a block of columns for each text column, then for each field."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import sparse

from textprior.features.categories import Categories
from textprior.features.ngrams import WordGrams, inverse_frequency, most_frequent, tfidf
from textprior.features.tokens import Tokens, tokenize
from textprior.models.base import State
from textprior.table.dataset import Dataset

_MOST_WEIGHTS = 4_000_000  # features × classes: the solver keeps about twenty copies of them
_FEATURE_LIMITS = (20_000, 700_000)
_FIELD_SCALE = 0.3  # beside a tf-idf row of length one; at 1, a field would outweigh the text


def most_features(n_classes: int) -> int:
    """How many words and pairs the text columns may have together."""
    return int(np.clip(_MOST_WEIGHTS // n_classes, *_FEATURE_LIMITS))


@dataclass(frozen=True)
class Rows:
    """A data set with its texts tokenized, so that splits of it need not do that again."""

    data: Dataset
    tokens: dict[str, Tokens]

    @classmethod
    def of(cls, data: Dataset) -> Self:
        return cls(data, {name: tokenize(column) for name, column in data.texts.items()})

    def take(self, rows: np.ndarray) -> Self:
        tokens = {name: column.take(rows) for name, column in self.tokens.items()}
        return type(self)(self.data.take(rows), tokens)


@dataclass(frozen=True)
class TextBlock:
    """The features of one text column.

    A text's row is (1 + log count) · `scale`, brought to length one; with `once`, a count is at
    most one. Without a `scale`, the row is the raw counts.
    """

    grams: WordGrams
    scale: np.ndarray | None
    once: bool = False

    @classmethod
    def fit(cls, tokens: Tokens, data: Dataset, features: str, n_classes: int) -> Self:
        room = most_features(n_classes) // len(data.texts)
        if features == "counts":
            return cls(_words_alone(tokens, room), None)
        words = min(int(np.count_nonzero(np.bincount(tokens.ids))), room // 2)
        grams = WordGrams.fit(tokens, min_pair_count=2, max_words=words, max_pairs=room - words)
        counts = grams.counts(tokens)
        scale = inverse_frequency(counts)
        if n_classes > 2:  # what follows gains a point with two classes, and nothing with more
            return cls(grams, scale)
        scale *= np.sqrt(_leaning(counts.sign(), data))
        return cls(grams, scale, once=True)

    def matrix(self, tokens: Tokens) -> sparse.csr_array:
        counts = self.grams.counts(tokens)
        if self.scale is None:
            return counts
        return tfidf(counts.sign() if self.once else counts, self.scale)

    def state(self) -> State:
        return {"grams": self.grams.state(), "scale": self.scale, "once": self.once}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(WordGrams.from_state(state["grams"]), state["scale"], state["once"])


def _words_alone(tokens: Tokens, limit: int) -> WordGrams:
    """No pairs, and no punctuation, whose raw counts would drown the words and fill the topics."""
    is_word = np.array([word[:1].isalnum() for word in tokens.words], dtype=bool)
    kept = most_frequent(np.bincount(tokens.ids, minlength=len(is_word)) * is_word, limit)
    return WordGrams([tokens.words[word] for word in kept], np.zeros(0, np.int64))


def _leaning(present: sparse.csr_array, data: Dataset) -> np.ndarray:
    """|log of a feature's smoothed share in one class over its share in the other|

    This is the naive Bayes ratio of Wang and Manning (ACL 2012).
    """
    weights = data.w / data.w.mean()
    totals = np.array([1 + (weights * (data.y == label)) @ present for label in (0, 1)])
    shares = totals / totals.sum(axis=1, keepdims=True)
    # The floor keeps a row's length, by which it is divided, from being mere rounding.
    return np.abs(np.log(shares[0] / shares[1])).clip(min=1e-3)


@dataclass(frozen=True)
class Design:
    texts: dict[str, TextBlock]
    fields: dict[str, Categories]
    field_scale: float

    @classmethod
    def fit(cls, rows: Rows, features: str, n_classes: int) -> Self:
        texts = {
            name: TextBlock.fit(tokens, rows.data, features, n_classes)
            for name, tokens in rows.tokens.items()
        }
        fields = {name: Categories.fit(column) for name, column in rows.data.fields.items()}
        return cls(texts, fields, 1.0 if features == "counts" else _FIELD_SCALE)

    @cached_property
    def spans(self) -> list[slice]:
        """The columns of each block."""
        sizes = [
            *(len(text.grams) for text in self.texts.values()),
            *map(len, self.fields.values()),
        ]
        return [slice(*ends) for ends in pairwise(np.cumsum([0, *sizes]).tolist())]

    @property
    def text_spans(self) -> dict[str, slice]:
        return dict(zip(self.texts, self.spans, strict=False))

    @property
    def field_spans(self) -> dict[str, slice]:
        return dict(zip(self.fields, self.spans[len(self.texts) :], strict=True))

    @property
    def n_text_features(self) -> int:
        return self.spans[len(self.texts) - 1].stop

    def blocks(self, rows: Rows) -> list[sparse.csr_array]:
        blocks = [text.matrix(rows.tokens[name]) for name, text in self.texts.items()]
        for name, categories in self.fields.items():
            blocks.append(categories.matrix(rows.data.fields[name]) * np.float32(self.field_scale))
        return blocks

    def matrix(self, rows: Rows) -> sparse.csr_array:
        """(rows, features), as float32."""
        blocks = self.blocks(rows)
        return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")

    def word(self, column: int) -> str:
        """The word or pair of a text feature, after its column's name where there are several."""
        name, span = next(item for item in self.text_spans.items() if column < item[1].stop)
        word = self.texts[name].grams.name(column - span.start)
        return word if len(self.texts) == 1 else f"{name}: {word}"

    def state(self) -> State:
        return {
            "texts": [[name, text.state()] for name, text in self.texts.items()],
            "fields": [[name, field.state()] for name, field in self.fields.items()],
            "field_scale": self.field_scale,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(
            {name: TextBlock.from_state(text) for name, text in state["texts"]},
            {name: Categories.from_state(field) for name, field in state["fields"]},
            state["field_scale"],
        )
