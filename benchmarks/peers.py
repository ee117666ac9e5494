"""fastText and CatBoost, as textprior is measured against them. scikit-learn is in `linear_peer`.

Each takes `(rows, meta, dev=None)`, tunes on `dev` or else on a fifth of `rows`, refits on all of
`rows`, and returns a function from a frame to its labels, best first: (rows, 3 or fewer).
"""

import itertools
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from benchmarks.linear_peer import metadata_tokens
from textprior.runtime.jobs import thread_count

Ranker = Callable[[pl.DataFrame], np.ndarray]

SVC_C = (0.1, 0.3, 1, 3, 10)
FASTTEXT_SIZE = {"dim": 50, "bucket": 500_000}
FASTTEXT_GRID = [
    {"epoch": epoch, "lr": lr, "wordNgrams": ngrams}
    for (epoch, lr), ngrams in itertools.product([(5, 0.1), (5, 0.5), (25, 0.1), (25, 0.5)], [1, 2])
]


def fasttext(rows: pl.DataFrame, meta: Sequence[str], dev: pl.DataFrame | None = None) -> Ranker:
    """fastText with the metadata as tokens, tuned over epochs, learning rate and bigrams."""
    fit, held = _inner_split(rows, dev)
    best = max(FASTTEXT_GRID, key=lambda grid: accuracy(fit_fasttext(fit, meta, **grid), held))
    return fit_fasttext(rows, meta, **best)


def catboost(rows: pl.DataFrame, meta: Sequence[str], dev: pl.DataFrame | None = None) -> Ranker:
    """CatBoost, cut down to 300 trees on a bag of 300 tokens, naive Bayes features and metadata.

    The held rows choose how many of the trees to keep. A list field is a second text. To save
    time, boosting is Plain, trees have depth 4, tokens are single words, categorical features are
    not combined, numbers get 32 borders and each split sees 30% of the features.
    """
    from catboost import CatBoostClassifier, Pool

    lists = [name for name in meta if rows.schema[name] == pl.List]
    singles = [name for name in meta if name not in lists]
    classes = np.unique(rows["label"].to_numpy())

    def pool(frame: pl.DataFrame, labelled: bool = True) -> Pool:
        table = frame.select(pl.col(singles).fill_null("")).to_pandas()
        table["text"] = [_spaced(text) for text in frame["text"]]
        for name in lists:
            table[name] = [" ".join(tokens) for tokens in metadata_tokens(frame, [name])]
        labels = np.searchsorted(classes, frame["label"].to_numpy()) if labelled else None
        return Pool(table, labels, cat_features=singles, text_features=["text", *lists])

    def model(trees: int) -> CatBoostClassifier:
        return CatBoostClassifier(
            iterations=trees,
            learning_rate=0.15,
            boosting_type="Plain",
            max_ctr_complexity=1,
            border_count=32,
            depth=4,
            rsm=0.3,
            dictionaries=[{"dictionary_id": "Word", "gram_order": "1"}],
            feature_calcers=["BoW:top_tokens_count=300", "NaiveBayes"],
            thread_count=thread_count(),
            allow_writing_files=False,
            verbose=False,
        )

    fit, held = _inner_split(rows, dev)
    trees = model(300).fit(pool(fit), eval_set=pool(held), early_stopping_rounds=40).tree_count_
    final = model(trees).fit(pool(rows))
    return lambda frame: _ranked(classes, final.predict_proba(pool(frame, labelled=False)))


class SparseFeatures:
    """Tf-idf of the text and one-hot metadata, fitted on `rows`."""

    def __init__(self, rows: pl.DataFrame, meta: Sequence[str], min_df: int) -> None:
        self.meta = meta
        self.words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=min_df)
        self.categories = CountVectorizer(analyzer=list, binary=True)
        self.fitted = [self.words.fit_transform(rows["text"])]
        if meta:
            self.fitted.append(self.categories.fit_transform(metadata_tokens(rows, meta)))

    def blocks(self, frame: pl.DataFrame) -> list[sparse.csr_matrix]:
        blocks = [self.words.transform(frame["text"])]
        if self.meta:
            blocks.append(self.categories.transform(metadata_tokens(frame, self.meta)))
        return blocks


def fasttext_lines(frame: pl.DataFrame, meta: Sequence[str]) -> list[str]:
    pairs = zip(metadata_tokens(frame, meta), frame["text"], strict=True)
    return [" ".join([*tokens, _spaced(text)]) for tokens, text in pairs]


def fit_fasttext(rows: pl.DataFrame, meta: Sequence[str], **settings: float) -> Ranker:
    from fasttext import train_supervised

    rows = rows.sample(fraction=1, shuffle=True, seed=0)  # fastText reads them in order
    classes, codes = np.unique(rows["label"].to_numpy(), return_inverse=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.txt")
        pairs = zip(codes, fasttext_lines(rows, meta), strict=True)
        path.write_text("".join(f"__label__{code} {line}\n" for code, line in pairs), "utf-8")
        # Each thread initialises a tenth of the weights: with fewer, training can end in NaN.
        model = train_supervised(str(path), thread=12, verbose=0, **FASTTEXT_SIZE, **settings)

    def rank(frame: pl.DataFrame) -> np.ndarray:
        labels, _ = model.predict(fasttext_lines(frame, meta), k=3)
        return classes[[[int(label.removeprefix("__label__")) for label in row] for row in labels]]

    return rank


def _inner_split(rows: pl.DataFrame, dev: pl.DataFrame | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    if dev is not None:
        return rows, dev
    held = np.random.default_rng(0).permutation(len(rows)) % 5 == 0
    return rows.filter(~held), rows.filter(held)


def _spaced(text: str) -> str:
    return " ".join(re.findall(r"\w+|[^\w\s]", text.lower()))


def _ranked(classes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    if scores.ndim == 1:
        scores = np.column_stack([-scores, scores])
    return classes[np.argsort(-scores, axis=1, kind="stable")[:, :3]]


def accuracy(ranker: Ranker, frame: pl.DataFrame) -> float:
    return float(np.mean(ranker(frame)[:, 0] == frame["label"].to_numpy()))
