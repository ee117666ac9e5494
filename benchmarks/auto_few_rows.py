"""`auto` on tables that are short of rows, or full of useless columns. Scored on dev rows.

python -m benchmarks.auto_few_rows [classes] [fields]
"""

import sys
import warnings
from functools import partial

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.cache import cached
from benchmarks.common import print_table, read
from textprior import TextClassifier

SEEDS = range(3)
FEW_ROW_SETS = ["banking77", "tnews", "news20", "issues", "sst5"]


def few_rows(name: str, rows: int, seed: int) -> list[float]:
    """The accuracy of tf-idf with logistic regression, and of `auto`."""
    train = read(name, "train").sample(fraction=1, shuffle=True, seed=seed)
    train, dev = train.group_by("label", maintain_order=True).head(rows), read(name, "dev")[:1000]
    words = TfidfVectorizer(sublinear_tf=True, analyzer="char" if name == "tnews" else "word")
    return [
        model.fit(train["text"].to_list(), train["label"].to_numpy()).score(
            dev["text"].to_list(), dev["label"].to_numpy()
        )
        for model in (make_pipeline(words, LogisticRegression(C=10)), TextClassifier())
    ]


def useless_fields(name: str, fields: int, seed: int) -> float:
    train, dev = read(name, "train").sample(600, seed=seed), read(name, "dev")[:1000]
    random, names = np.random.default_rng(seed), [f"noise{number}" for number in range(fields)]
    sizes = random.choice([2, 5, 20, 100], fields)
    train, dev = (
        rows.with_columns(
            pl.Series(name, random.integers(size, size=len(rows)))
            for name, size in zip(names, sizes, strict=True)
        )
        for rows in (train, dev)
    )
    return TextClassifier(meta=names).fit(train, train["label"]).score(dev, dev["label"])


def mean_of_seeds(measure, *case) -> np.ndarray:
    key = ("auto_few_rows", measure.__name__, *case)
    return np.mean([cached((*key, seed), partial(measure, *case, seed)) for seed in SEEDS], axis=0)


def classes() -> None:
    rows = [
        [name, *("{1:.3f} ({0:.3f})".format(*mean_of_seeds(few_rows, name, n)) for n in (1, 2, 5))]
        for name in FEW_ROW_SETS
    ]
    print_table(["auto (tf-idf), rows a class", "1", "2", "5"], rows)


def fields() -> None:
    rows = [
        [name, *(float(mean_of_seeds(useless_fields, name, count)) for count in (0, 5, 50))]
        for name in ("sst5", "movie", "issues")
    ]
    print_table(["600 rows, random fields", "0", "5", "50"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for table in sys.argv[1:] or ["classes", "fields"]:
        {"classes": classes, "fields": fields}[table]()
