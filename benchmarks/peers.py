"""The classifiers that textprior is measured against.

Each takes `(rows, meta, dev=None)`, tunes on `dev` or else on a fifth of `rows`, refits on all of
`rows`, and returns a function from a frame to its labels, best first: (rows, 3 or fewer).

    python -m benchmarks.peers [PEER:SET ...]
"""

import itertools
import re
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from benchmarks.cache import cached
from benchmarks.common import METADATA_SETS, TEN_TASKS, print_table, three_folds
from textprior.runtime.jobs import thread_count

Ranker = Callable[[pl.DataFrame], np.ndarray]

META = {**METADATA_SETS, "eclipse": ["product", "os"]}
LOGISTIC_C = (0.3, 1, 3, 10, 100)
SVC_C = (0.1, 0.3, 1, 3, 10)
ONE_HOT_SCALES = (0.3, 1.0)
FASTTEXT_SIZE = {"dim": 50, "bucket": 500_000}
FASTTEXT_GRID = [
    {"epoch": epoch, "lr": lr, "wordNgrams": ngrams}
    for (epoch, lr), ngrams in itertools.product([(5, 0.1), (5, 0.5), (25, 0.1), (25, 0.5)], [1, 2])
]


def tfidf(rows: pl.DataFrame, meta: Sequence[str] = (), dev: pl.DataFrame | None = None) -> Ranker:
    """Sublinear tf-idf of word 1–2-grams and logistic regression. It ignores the metadata."""
    return one_hot(rows, (), dev)


def one_hot(rows: pl.DataFrame, meta: Sequence[str], dev: pl.DataFrame | None = None) -> Ranker:
    """`tfidf` with the metadata as one-hot columns, at the better of two scales."""
    return _tune_linear(
        lambda c: LogisticRegression(C=c, max_iter=300), LOGISTIC_C, rows, meta, dev, min_df=2
    )


def linear_svc(rows: pl.DataFrame, meta: Sequence[str], dev: pl.DataFrame | None = None) -> Ranker:
    """LinearSVC on tf-idf and one-hot metadata. It keeps rare words, which name rare classes."""
    return _tune_linear(lambda c: LinearSVC(C=c, random_state=0), SVC_C, rows, meta, dev, min_df=1)


def fasttext(rows: pl.DataFrame, meta: Sequence[str], dev: pl.DataFrame | None = None) -> Ranker:
    """fastText with the metadata as tokens, tuned over epochs, learning rate and bigrams."""
    fit, held = _inner_split(rows, dev)
    best = max(FASTTEXT_GRID, key=lambda grid: accuracy(fit_fasttext(fit, meta, **grid), held))
    return fit_fasttext(rows, meta, **best)


def catboost(rows: pl.DataFrame, meta: Sequence[str], dev: pl.DataFrame | None = None) -> Ranker:
    """300 trees on a bag of 300 tokens, naive Bayes text features and categorical metadata.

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
            table[name] = [" ".join(tokens) for tokens in _meta_tokens(frame, [name])]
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


PEERS = {peer.__name__: peer for peer in (tfidf, one_hot, fasttext, catboost, linear_svc)}
METADATA_PEERS = ["tfidf", "one_hot", "fasttext", "catboost"]


def peer_folds(peer: str, name: str, top: int = 1) -> list[list[int]]:
    """For each of `three_folds(name)`: 1 for each row whose label is among the peer's `top`."""
    return [[int(rank < top) for rank in run["ranks"]] for run in peer_runs(peer, name)]


def peer_runs(peer: str, name: str) -> list[dict]:
    """For each fold: where each row's label ranked (3: not in the top), and the CPU seconds."""

    def run(fit: pl.DataFrame, score: pl.DataFrame) -> dict:
        started = time.process_time()
        ranker = PEERS[peer](fit, META.get(name, []))
        seconds = time.process_time() - started
        hits = ranker(score) == score["label"].to_numpy()[:, None]
        ranks = np.where(hits.any(axis=1), hits.argmax(axis=1), 3)
        return {"ranks": ranks.tolist(), "seconds": seconds}

    return [
        cached(("peers", peer, name, fold), lambda frames=frames: run(*frames))
        for fold, frames in enumerate(three_folds(name))
    ]


class SparseFeatures:
    """Tf-idf of the text and one-hot metadata, fitted on `rows`."""

    def __init__(self, rows: pl.DataFrame, meta: Sequence[str], min_df: int) -> None:
        self.meta = meta
        self.words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=min_df)
        self.categories = CountVectorizer(analyzer=list, binary=True)
        self.fitted = [self.words.fit_transform(rows["text"])]
        if meta:
            self.fitted.append(self.categories.fit_transform(_meta_tokens(rows, meta)))

    def blocks(self, frame: pl.DataFrame) -> list[sparse.csr_matrix]:
        blocks = [self.words.transform(frame["text"])]
        if self.meta:
            blocks.append(self.categories.transform(_meta_tokens(frame, self.meta)))
        return blocks


def fasttext_lines(frame: pl.DataFrame, meta: Sequence[str]) -> list[str]:
    pairs = zip(_meta_tokens(frame, meta), frame["text"], strict=True)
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


def _tune_linear(make, strengths, rows, meta, dev, min_df) -> Ranker:
    fit, held = _inner_split(rows, dev)
    features = SparseFeatures(fit, meta, min_df)
    held_blocks = features.blocks(held)

    def held_accuracy(setting: tuple[float, float]) -> float:
        scale, c = setting
        model = make(c).fit(_joined(features.fitted, scale), fit["label"].to_numpy())
        return model.score(_joined(held_blocks, scale), held["label"].to_numpy())

    scale, c = max(itertools.product(ONE_HOT_SCALES if meta else [0], strengths), key=held_accuracy)
    if dev is None:
        features = SparseFeatures(rows, meta, min_df)
    model = make(c).fit(_joined(features.fitted, scale), rows["label"].to_numpy())
    return lambda frame: _ranked(
        model.classes_, model.decision_function(_joined(features.blocks(frame), scale))
    )


def _joined(blocks: list[sparse.csr_matrix], scale: float) -> sparse.csr_matrix:
    return sparse.hstack([blocks[0], *(scale * block for block in blocks[1:])], format="csr")


def _inner_split(rows: pl.DataFrame, dev: pl.DataFrame | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    if dev is not None:
        return rows, dev
    held = np.random.default_rng(0).permutation(len(rows)) % 5 == 0
    return rows.filter(~held), rows.filter(held)


def _meta_tokens(frame: pl.DataFrame, meta: Sequence[str]) -> list[list[str]]:
    tokens: list[list[str]] = [[] for _ in range(len(frame))]
    for name in meta:
        for row, cell in zip(tokens, frame[name].to_list(), strict=True):
            values = cell if isinstance(cell, list) else [cell]
            row.extend("_".join(f"{name}={value}".split()) for value in values if value)
    return tokens


def _spaced(text: str) -> str:
    return " ".join(re.findall(r"\w+|[^\w\s]", text.lower()))


def _ranked(classes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    if scores.ndim == 1:
        scores = np.column_stack([-scores, scores])
    return classes[np.argsort(-scores, axis=1, kind="stable")[:, :3]]


def accuracy(ranker: Ranker, frame: pl.DataFrame) -> float:
    return float(np.mean(ranker(frame)[:, 0] == frame["label"].to_numpy()))


def main() -> None:
    cases = [case.split(":") for case in sys.argv[1:]] or [
        *(("tfidf", name) for name in TEN_TASKS),
        *itertools.product(METADATA_PEERS, METADATA_SETS),
        ("linear_svc", "eclipse"),
    ]
    rows = (
        (
            peer,
            name,
            *(np.concatenate(peer_folds(peer, name, top)).mean() for top in (1, 3)),
            round(sum(run["seconds"] for run in peer_runs(peer, name))),
        )
        for peer, name in cases
    )
    print_table(["Peer", "Set", "Accuracy", "Top 3", "CPU seconds"], rows)


if __name__ == "__main__":
    main()
