"""The best linear model that scikit-learn gives on tf-idf features, chosen on dev rows.

The search changes one setting at a time, and keeps a change if the dev score rises:

1. The features: words; words and pairs; or the 2- to 5-grams of each word's characters.
2. LinearSVC's C, and the scale of the one-hot metadata. A number is one-hot by its decile.
3. Logistic regression, with its own C, where the matrix and the weights are small enough.

A large table with many classes is searched on a sample of its classes, with all of their rows.
One that cannot be sampled so, and is very large, goes without character n-grams.
Nothing here imports textprior, so a cached result outlives any change to it.
"""

import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

FEATURES = ("unigrams", "bigrams", "characters")
STRENGTHS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)
METADATA_SCALES = (0.03, 0.1, 0.3, 1.0)
CUTOFFS = np.linspace(-2, 0, 21)  # of the scores, for several labels a row
_MOST_SEARCH_WORK = 1e8  # bytes of text × classes
_MOST_CHARACTER_WORK = 3e8  # the same; beyond it, the search leaves out character n-grams
_MOST_LOGISTIC_CELLS = 4e6
_MOST_LOGISTIC_WORK, _MOST_LOGISTIC_WEIGHTS = 1.2e8, 8e6  # cells × classes; features × classes


class Setting(NamedTuple):
    features: str
    model: str = "LinearSVC"
    C: float = 0.3
    metadata_scale: float = 0.3


class CharacterCounts:
    """The counts of `CountVectorizer(analyzer="char_wb")`, with each distinct word cut up once."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.grams = CountVectorizer(analyzer="char_wb", ngram_range=(2, 5), dtype=np.float32)
        self.grams.fit(list({word for text in texts for word in text.lower().split()}))

    def transform(self, texts: Sequence[str]) -> sparse.csr_matrix:
        words = CountVectorizer(tokenizer=str.split, token_pattern=None, dtype=np.float32)
        counts = words.fit_transform(texts)
        return counts @ self.grams.transform(words.get_feature_names_out())


class TextFeatures:
    """Sublinear tf-idf of one kind. Pairs and n-grams must occur in two texts, and words in one."""

    def __init__(self, kind: str, texts: Sequence[str]) -> None:
        if kind == "characters":
            self.counter: Any = CharacterCounts(texts)
            counts = self.counter.transform(texts)
            is_word = False
        else:
            sizes = (1, 2) if kind == "bigrams" else (1, 1)
            self.counter = CountVectorizer(ngram_range=sizes, dtype=np.float32)
            counts = self.counter.fit_transform(texts)
            is_word = np.array([" " not in name for name in self.counter.get_feature_names_out()])
        self.kept = np.flatnonzero(is_word | (np.bincount(counts.indices) > 1))
        self.weighting = TfidfTransformer(sublinear_tf=True)
        self.fitted = self.weighting.fit_transform(counts[:, self.kept])

    def transform(self, texts: Sequence[str]) -> sparse.csr_matrix:
        return self.weighting.transform(self.counter.transform(texts)[:, self.kept])


class LinearPeer:
    """After `fit`, `setting` is what the search chose, and `predict` gives each row's labels."""

    def __init__(self, rows: pl.DataFrame, meta: Sequence[str] = (), numbers: Sequence[str] = ()):
        self.rows, self.meta, self.numbers = rows, meta, numbers
        self.multilabel = rows.schema["label"] == pl.List
        self.labels = MultiLabelBinarizer().fit(label_lists(rows))
        self._texts: dict[str, TextFeatures] = {}
        self._held: dict[str, sparse.csr_matrix] = {}

    def fit(self, dev: pl.DataFrame) -> "LinearPeer":
        classes = self._classes_to_search()
        if len(classes) == len(self.labels.classes_):
            self.setting, self.model, self.cutoff = self._search(dev)
            return self
        chosen = pl.col("label").is_in(classes.tolist())
        sample = LinearPeer(self.rows.filter(chosen), self.meta, self.numbers)
        self.setting, _, self.cutoff = sample._search(dev.filter(chosen), logistic=False)
        self.model = self._fit(self.setting)
        return self

    def predict(self, frame: pl.DataFrame) -> list[list]:
        texts = self._text_features(self.setting.features).transform(frame["text"])
        scores = self.model.decision_function(self._matrix(texts, frame, self.setting))
        return self._decide(scores, self.cutoff)

    @property
    def _work(self) -> int:
        return self.rows["text"].str.len_bytes().sum() * len(self.labels.classes_)

    def _classes_to_search(self) -> np.ndarray:
        classes = self.labels.classes_
        work = self._work
        if self.multilabel or len(classes) < 25 or work <= _MOST_SEARCH_WORK:
            return classes
        count = int(len(classes) * np.sqrt(_MOST_SEARCH_WORK / work))
        return np.random.default_rng(0).permutation(classes)[:count]

    def _search(self, dev: pl.DataFrame, logistic: bool = True) -> tuple[Setting, Any, float]:
        """Return the best setting, its fitted model, and its cutoff."""
        truth = label_lists(dev)
        trials: dict[Setting, tuple[float, Any, float]] = {}

        def score(setting: Setting) -> float:
            if setting not in trials:
                model = self._fit(setting)
                if setting.features not in self._held:
                    features = self._text_features(setting.features)
                    self._held[setting.features] = features.transform(dev["text"])
                matrix = self._matrix(self._held[setting.features], dev, setting)
                scores = model.decision_function(matrix)
                cutoffs = CUTOFFS if self.multilabel else [0.0]
                merits = [micro_f1(matches(self._decide(scores, at), truth)) for at in cutoffs]
                trials[setting] = max(merits), model, cutoffs[np.argmax(merits)]
            return trials[setting][0]

        kinds = FEATURES if self._work <= _MOST_CHARACTER_WORK else FEATURES[:2]
        best = max((Setting(features) for features in kinds), key=score)
        best = _climb(best, "C", STRENGTHS, score)
        if self.meta or self.numbers:
            best = _climb(best, "metadata_scale", METADATA_SCALES, score)
        if logistic and self._affords_logistic(best.features):
            # Logistic regression likes about ten times the C that LinearSVC does.
            start = best._replace(model="LogisticRegression", C=min(round(10 * best.C, 1), 100))
            best = max(best, _climb(start, "C", STRENGTHS, score), key=score)
        return best, *trials[best][1:]

    def _affords_logistic(self, features: str) -> bool:
        matrix, classes = self._text_features(features).fitted, len(self.labels.classes_)
        is_quick = matrix.nnz <= min(_MOST_LOGISTIC_CELLS, _MOST_LOGISTIC_WORK / classes)
        return is_quick and matrix.shape[1] * classes <= _MOST_LOGISTIC_WEIGHTS

    def _fit(self, setting: Setting) -> Any:
        if setting.model == "LinearSVC":  # 0.1 is liblinear's own tolerance
            model = LinearSVC(C=setting.C, dual=True, tol=0.1, random_state=0)
        else:
            model = LogisticRegression(C=setting.C, solver="newton-cg")
        matrix = self._matrix(self._text_features(setting.features).fitted, None, setting)
        with warnings.catch_warnings(action="ignore"):  # of many classes, and of line searches
            if self.multilabel:
                y = self.labels.transform(label_lists(self.rows))
                return OneVsRestClassifier(model).fit(matrix, y)
            return model.fit(matrix, self.rows["label"].to_numpy())

    def _decide(self, scores: np.ndarray, cutoff: float) -> list[list]:
        classes = self.labels.classes_
        if self.multilabel:
            return [classes[row > cutoff].tolist() for row in scores]
        best = (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        return classes[best][:, None].tolist()

    def _text_features(self, kind: str) -> TextFeatures:
        if kind not in self._texts:
            self._texts[kind] = TextFeatures(kind, self.rows["text"].to_list())
        return self._texts[kind]

    def _matrix(self, texts: Any, frame: pl.DataFrame | None, setting: Setting) -> Any:
        """Join `texts` to the metadata of `frame`, or of the training rows."""
        if not (self.meta or self.numbers):
            return texts
        encoder, fitted = self._one_hot
        one_hot = fitted if frame is None else encoder.transform(self._metadata_tokens(frame))
        return sparse.hstack([texts, one_hot * np.float32(setting.metadata_scale)], format="csr")

    @cached_property
    def _one_hot(self) -> tuple[CountVectorizer, sparse.csr_matrix]:
        encoder = CountVectorizer(analyzer=list, binary=True, dtype=np.float32)
        return encoder, encoder.fit_transform(self._metadata_tokens(self.rows))

    def _metadata_tokens(self, frame: pl.DataFrame) -> list[list[str]]:
        for name in self.numbers:
            deciles = np.nanquantile(self.rows[name].to_numpy(), np.linspace(0.1, 0.9, 9))
            bins = 1 + np.searchsorted(deciles, frame[name].to_numpy())
            frame = frame.with_columns(pl.Series(name, bins))
        return metadata_tokens(frame, [*self.meta, *self.numbers])


def metadata_tokens(frame: pl.DataFrame, meta: Sequence[str]) -> list[list[str]]:
    """Return each row's values as tokens without spaces, such as "user=u1"."""
    tokens: list[list[str]] = [[] for _ in range(len(frame))]
    for name in meta:
        for row, cell in zip(tokens, frame[name].to_list(), strict=True):
            values = cell if isinstance(cell, list) else [cell]
            row.extend("_".join(f"{name}={value}".split()) for value in values if value)
    return tokens


def label_lists(frame: pl.DataFrame) -> list[list]:
    labels = frame["label"].to_list()
    return labels if frame.schema["label"] == pl.List else [[label] for label in labels]


def matches(predicted: Sequence[Sequence], truth: Sequence[Sequence]) -> np.ndarray:
    """Return (rows, 2): each row's right labels, and the mean of its predicted and true ones."""
    pairs = zip(predicted, truth, strict=True)
    return np.array([(len({*ours} & {*true}), (len(ours) + len(true)) / 2) for ours, true in pairs])


def micro_f1(matched: np.ndarray) -> float:
    """With one label a row, this is accuracy."""
    right, total = np.sum(matched, axis=0)
    return float(right / total)


def _climb(
    best: Setting, name: str, values: Sequence[float], score: Callable[[Setting], float]
) -> Setting:
    """Move one setting through `values`, up or down, for as long as the score rises."""
    while True:
        place = values.index(getattr(best, name))
        neighbours = [best._replace(**{name: one}) for one in values[max(place - 1, 0) : place + 2]]
        better = max(best, *neighbours, key=score)
        if better == best:
            return best
        best = better
