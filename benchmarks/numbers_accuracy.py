"""Tables with numbers: textprior beside a linear model and LightGBM, and the cost of noise.

    python -m benchmarks.numbers_accuracy [--dev] [SET ...]

On a whole set, every model tunes on the dev rows. A sample has none, so each splits its own rows.
With --dev, the dev rows are scored in place of the test rows, and no model tunes on them.
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

from benchmarks.cache import cached
from benchmarks.common import print_table, read
from benchmarks.peers import SparseFeatures
from textprior import Linear, TextClassifier

SETS = ["clothing", "petfinder"]
SAMPLE, SEEDS, NOISE = 700, 5, 10

Predict = Callable[[pl.DataFrame], np.ndarray]


def columns(rows: pl.DataFrame) -> tuple[list[str], list[str]]:
    """The categories, and the numbers."""
    names = [name for name in rows.columns if name not in ("text", "label")]
    numbers = [name for name in names if rows[name].dtype.is_numeric()]
    return [name for name in names if name not in numbers], numbers


def ours(rows, dev, numbers=True, noise=0, model=None) -> Predict:
    def widened(frame: pl.DataFrame) -> pl.DataFrame:
        random = np.random.default_rng([len(frame), len(frame["text"][0])])
        return frame.with_columns(
            **{f"noise{i}": random.normal(size=len(frame)) for i in range(noise)}
        )

    rows, held = widened(rows), None if dev is None else (widened(dev), dev["label"])
    meta, number = columns(rows)
    classifier = TextClassifier(meta=meta, number=number if numbers else None, model=model)
    classifier.fit(rows, rows["label"], dev=held)
    return lambda frame: classifier.predict(widened(frame))


def linear_peer(rows, dev) -> Predict:
    """Logistic regression on tf-idf, one-hot categories and standardized numbers."""
    meta, numbers = columns(rows)
    features, scaler = SparseFeatures(rows, meta, 2), StandardScaler().fit(rows[numbers])

    def matrix(frame: pl.DataFrame, scale: float):
        words, fields = features.blocks(frame)
        values = np.nan_to_num(scaler.transform(frame[numbers]))
        return sparse.hstack([words, scale * fields, scale * values], format="csr")

    both, splits = _tuning_rows(rows, dev)
    y = both["label"].to_numpy()

    def merit(setting: tuple[float, float]) -> float:
        X, model = matrix(both, setting[0]), LogisticRegression(C=setting[1], max_iter=300)
        return sum(model.fit(X[fit], y[fit]).score(X[held], y[held]) for fit, held in splits)

    scale, c = max(product((0.3, 1.0), (0.3, 1, 3, 10)), key=merit)
    model = LogisticRegression(C=c, max_iter=300).fit(matrix(rows, scale), y[: len(rows)])
    return lambda frame: model.predict(matrix(frame, scale))


def lightgbm_peer(rows, dev) -> Predict:
    """LightGBM on the numbers, the categories, and out-of-fold scores of tf-idf regression."""
    from lightgbm import LGBMClassifier, early_stopping

    meta, numbers = columns(rows)
    features, text = SparseFeatures(rows, [], 2), LogisticRegression(C=3, max_iter=300)
    labels = rows["label"].to_numpy()
    own = cross_val_predict(text, features.fitted[0], labels, cv=_folds(5), method="predict_proba")
    text.fit(features.fitted[0], labels)
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    codes.fit(rows[meta].fill_null("").to_numpy())

    def matrix(frame: pl.DataFrame) -> np.ndarray:
        scores = own if frame is rows else text.predict_proba(features.blocks(frame)[0])
        ids = codes.transform(frame[meta].fill_null("").to_numpy())
        return np.hstack([ids, frame[numbers].to_numpy(), scores])

    both, splits = _tuning_rows(rows, dev)
    X = np.vstack([matrix(frame) for frame in (rows, dev) if frame is not None])
    y, fields = both["label"].to_numpy(), {"categorical_feature": list(range(len(meta)))}
    make = partial(LGBMClassifier, learning_rate=0.05, colsample_bytree=0.6, n_jobs=1, verbose=-1)

    def trial(leaves: int) -> tuple[float, int, int]:
        losses, counts = [], []
        for fit, held in splits:
            stop = {
                "eval_set": (X[held], y[held]),
                "callbacks": [early_stopping(30, verbose=False)],
            }
            model = make(num_leaves=leaves, n_estimators=1000).fit(X[fit], y[fit], **stop, **fields)
            losses.append(log_loss(y[held], model.predict_proba(X[held]), labels=model.classes_))
            counts.append(model.best_iteration_)
        return np.mean(losses), leaves, int(np.mean(counts))

    _, leaves, trees = min(map(trial, (4, 15)))
    model = make(num_leaves=leaves, n_estimators=trees).fit(X[: len(rows)], labels, **fields)
    return lambda frame: model.predict(matrix(frame))


MODELS = {
    "`auto` without the numbers": partial(ours, numbers=False),
    "`auto`": ours,
    "`auto` with ten random numbers more": partial(ours, noise=NOISE),
    "`linear`, ridge": partial(ours, model=Linear(penalty="ridge")),
    "Logistic regression": linear_peer,
    "LightGBM": lightgbm_peer,
}


def run(model: str, name: str, part: str, seed: int | None) -> dict[str, float]:
    """`seed` draws a sample; None is the whole set."""
    rows, scored, started = read(name, "train"), read(name, part), time.process_time()
    dev = read(name, "dev") if seed is None and part == "test" else None
    with warnings.catch_warnings(action="ignore"):
        predict = MODELS[model](rows if seed is None else rows.sample(SAMPLE, seed=seed), dev)
        right = predict(scored) == scored["label"].to_numpy()
    return {"accuracy": float(right.mean()), "seconds": time.process_time() - started}


def _folds(count: int) -> StratifiedKFold:
    return StratifiedKFold(count, shuffle=True, random_state=0)


def _tuning_rows(rows, dev) -> tuple[pl.DataFrame, list]:
    if dev is None:
        return rows, list(_folds(3).split(rows, rows["label"]))
    return pl.concat([rows, dev]), [(np.arange(len(rows)), len(rows) + np.arange(len(dev)))]


def main(arguments: list[str]) -> None:
    part = "dev" if "--dev" in arguments else "test"
    names = [name for name in arguments if name in SETS] or SETS
    cases = list(product(names, [[None], range(SEEDS)]))

    def mean(model: str, name: str, seeds) -> float:
        keys = [(model, name, part, seed) for seed in seeds]
        return np.mean([cached(("numbers", *key), partial(run, *key))["accuracy"] for key in keys])

    header = [f"`{name}`" if None in seeds else f"{SAMPLE} rows of it" for name, seeds in cases]
    print_table(["", *header], [[model, *(mean(model, *c) for c in cases)] for model in MODELS])


if __name__ == "__main__":
    main(sys.argv[1:])
