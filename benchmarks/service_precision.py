"""Whether the precision promised for each class holds on fresh rows, and at what coverage.

One model is trained for each set. Its dev and test rows are halved at random, 20 times: one half
calibrates it, and the other is the fresh rows. python -m benchmarks.service_precision [SET...]
"""

import sys
import warnings
from functools import partial

import numpy as np

from benchmarks.cache import cached
from benchmarks.common import print_table, read
from textprior import TextClassifier

SETS = ["banking77", "clinc150", "news20", "arsarcasm"]
TARGET, TOLERANCE, SPLITS = 0.9, 0.02, 20


class Remembered:
    """A model that scores each text once, so that forty calibrations cost one."""

    def __init__(self, model, data):
        self.scores = dict(zip(data.texts["text"], model.score(data), strict=True))

    def score(self, data):
        return np.array([self.scores[text] for text in data.texts["text"]])


def judged(classifier, fresh):
    """Classes that held, classes with accepted rows, those rows, and the most in hindsight."""
    table = classifier.predict_table(fresh).with_columns(fresh["label"])
    totals = np.zeros(4)
    for one in table.sort("confidence", descending=True).partition_by("prediction"):
        correct, accepted = (one["prediction"] == one["label"]).to_numpy(), one["accepted"].sum()
        precision = np.cumsum(correct) / np.arange(1, len(one) + 1)
        best = np.flatnonzero(precision >= TARGET).max(initial=-1) + 1
        held = accepted and precision[accepted - 1] >= TARGET - TOLERANCE
        totals += [held, accepted > 0, accepted, best]
    return totals


def measure(name):
    train, rest = read(name, "train"), read(name, "dev", "test")
    classifier = TextClassifier().fit(train, train["label"])
    trained = classifier.trained_
    trained.model = Remembered(trained.model, trained.schema.dataset(rest))
    totals = np.zeros((2, 4))
    for seed in range(SPLITS):
        half = np.random.default_rng(seed).permutation(len(rest)) % 2 == 0
        rows, fresh = rest.filter(half), rest.filter(~half)
        for per_class in (False, True):
            options = {"target_precision": TARGET, "per_class": per_class}
            new = classifier.calibrate(rows, rows["label"], **options)
            totals[int(per_class)] += judged(new, fresh)
    (pooled_held, pooled, _, _), (held, promised, accepted, best) = totals
    coverage = accepted / (SPLITS * len(fresh))
    return [len(rows), pooled_held / pooled, held / promised, coverage, accepted / best]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table(
        ["Set", "Rows", "Held, pooled", "Held, per class", "Coverage", "Of hindsight's"],
        [
            [name, *cached(("service_precision", name), partial(measure, name))]
            for name in sys.argv[1:] or SETS
        ],
    )
