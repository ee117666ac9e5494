"""Validation beside test, and the promised precision beside the delivered, with repeated rows.

python -m benchmarks.honesty [SET...]
"""

import sys
import warnings
from functools import partial

import numpy as np
import polars as pl

from benchmarks.cache import cached
from benchmarks.common import METADATA_SETS, print_table, read
from textprior import TextClassifier

# Each target is above its set's accuracy, so that the threshold has work to do.
TARGETS = {"polmed": 0.5, "instruments": 0.8, "sst5": 0.55, "arsarcasm": 0.8, "banking77": 0.97}
SEEDS = range(3)


def measure(name, repeated, seed):
    train, test = read(name, "train"), read(name, "test")
    if repeated:
        train = pl.concat([train, train.sample(fraction=1 / 3, seed=seed)])
    options = {"target_precision": TARGETS[name], "random_state": seed}
    classifier = TextClassifier(meta=METADATA_SETS.get(name), **options).fit(train, train["label"])
    summary, scores = classifier.summary_, classifier.evaluate(test, test["label"]).to_dict()
    return [summary["score"], scores["accuracy"], summary["precision"], scores["precision"]]


def mean(name, repeated):
    cases = [(name, repeated, seed) for seed in SEEDS]
    return np.mean([cached(("honesty", *case), partial(measure, *case)) for case in cases], axis=0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = []
    for name in sys.argv[1:] or TARGETS:
        clean, repeated = mean(name, False), mean(name, True)
        change = (repeated - clean).reshape(2, 2) @ [100, -100]
        rows.append([name, *clean, *repeated, *(f"{points:+.1f}" for points in change)])
    columns = ["Validation", "Test", "Promised", "Delivered"]
    moved = ["Score's gap moved", "Precision's gap moved"]
    print_table(["Set", *columns, *(f"{name}, repeats" for name in columns), *moved], rows)
