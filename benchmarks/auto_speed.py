"""Training and prediction speed of `auto` on `boardgames`, against peers in the same process.

OMP_NUM_THREADS=1 python -m benchmarks.auto_speed training
python -m benchmarks.auto_speed fit prediction

`fit` only prepares the models that `prediction` times. Training is timed in CPU seconds.
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import partial

import joblib
import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks.common import CACHE, METADATA_SETS, cached, print_table, read
from benchmarks.peers import fit_fasttext, one_hot
from textprior import TextClassifier

META = METADATA_SETS["boardgames"]
TRAIN, DEV = read("boardgames", "train"), read("boardgames", "dev")
SINGLE_ROWS = 200
memory = joblib.Memory(CACHE / "auto_speed_models", verbose=0)


def fit_auto() -> TextClassifier:
    return TextClassifier(meta=META).fit(TRAIN, TRAIN["label"])


@memory.cache
def fit_pipeline(same_features: bool) -> Pipeline:
    """With `same_features`, those of `auto` but for its gapped pairs, which scikit-learn lacks."""
    tfidf = partial(TfidfVectorizer, sublinear_tf=True, min_df=2, dtype=np.float32)
    columns = [
        (tfidf(ngram_range=(1, 3 if same_features else 2)), "text"),
        (OneHotEncoder(handle_unknown="ignore", dtype=np.float32), META),
    ]
    if same_features:
        columns.append((tfidf(analyzer="char_wb", ngram_range=(3, 5)), "text"))
    pipeline = make_pipeline(make_column_transformer(*columns), LogisticRegression(C=0.3, tol=1e-3))
    return pipeline.fit(TRAIN.to_pandas(), TRAIN["label"].to_numpy())


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def accuracy(predicted: np.ndarray) -> float:
    return float(np.mean(predicted == DEV["label"].to_numpy()))


def training() -> None:
    def measure() -> list[list]:
        TextClassifier().fit(TRAIN[:300], TRAIN["label"][:300])  # compiles the solver, once
        started = time.process_time()
        ours = fit_auto()
        middle = time.process_time()
        theirs = one_hot(TRAIN, META, DEV)
        return [
            ["scikit-learn search", time.process_time() - middle, accuracy(theirs(DEV)[:, 0])],
            ["auto", middle - started, accuracy(ours.predict(DEV))],
        ]

    rows = cached(("auto_speed", "training"), measure)
    cells = [
        [name, f"{took:.1f}", f"{rows[0][1] / took:.1f}×", score] for name, took, score in rows
    ]
    print_table(["Training", "CPU seconds", "Speed", "Dev accuracy"], cells)


def prediction() -> None:
    def measure() -> list[list]:
        frame = DEV.to_pandas()
        fasttext = fit_fasttext(TRAIN, META, epoch=5, lr=0.1, wordNgrams=2)
        contestants = {
            "scikit-learn, same features": (fit_pipeline(True).predict, frame),
            "scikit-learn, word 1–2-grams": (fit_pipeline(False).predict, frame),
            "auto": (memory.cache(fit_auto)().predict, frame),
            "fastText": (lambda rows: fasttext(rows)[:, 0], DEV),
        }
        results = []
        for name, (predict, rows) in contestants.items():
            score = accuracy(predict(rows))
            batch = min(seconds(partial(predict, rows)) for _ in range(3))
            singles = [seconds(partial(predict, rows[i : i + 1])) for i in range(SINGLE_ROWS)]
            results.append([name, len(rows) / batch, 1000 * float(np.median(singles)), score])
        return results

    rows = cached(("auto_speed", "prediction"), measure)
    cells = [
        [name, f"{rate:,.0f}", f"{rate / rows[0][1]:.1f}×", f"{single:.2f}", score]
        for name, rate, single, score in rows
    ]
    print_table(["Prediction", "Rows a second", "Speed", "One row, ms", "Dev accuracy"], cells)


def fit() -> None:
    fit_pipeline(True), fit_pipeline(False), memory.cache(fit_auto)()


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    steps = {"fit": fit, "training": training, "prediction": prediction}
    for step in sys.argv[1:] or steps:
        steps[step]()
