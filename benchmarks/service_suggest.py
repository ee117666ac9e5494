"""How many labels rounds of `suggest` need to reach the test accuracy of 2,000 random ones.

python -m benchmarks.service_suggest [SET...]
"""

import sys
import warnings
from functools import partial

import numpy as np

from benchmarks.cache import cached
from benchmarks.common import print_table, read
from textprior import TextClassifier

SETS, SEEDS = ["banking77", "clinc150"], range(3)
FIRST, ROUND, LAST, RANDOM = 300, 200, 1300, 2000


def fitted(name, rows, seed):
    """A model of these training rows, and its test accuracy."""
    known, test = read(name, "train")[rows], read(name, "test")
    classifier = TextClassifier(random_state=seed).fit(known, known["label"])
    return classifier, float(classifier.score(test, test["label"]))


def curve(name, seed):
    pool = read(name, "train").select("text")
    shuffled = np.random.default_rng(seed).permutation(len(pool))
    rows, accuracies = shuffled[:FIRST], []
    while True:
        classifier, accuracy = fitted(name, rows, seed)
        accuracies.append(accuracy)
        if len(rows) >= LAST:
            return {"suggest": accuracies, "random": fitted(name, shuffled[:RANDOM], seed)[1]}
        rows = np.append(rows, classifier.suggest(pool, n=ROUND)["row"].to_numpy() - 1)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sizes, table = range(FIRST, LAST + 1, ROUND), []
    for name in sys.argv[1:] or SETS:
        runs = [cached(("service_suggest", name, s), partial(curve, name, s)) for s in SEEDS]
        goal, means = (np.mean([run[key] for run in runs], axis=0) for key in ("random", "suggest"))
        needed = next((n for n, mean in zip(sizes, means, strict=True) if mean >= goal), "more")
        table.append([name, *means, goal, needed])
    print_table(["Set", *map(str, sizes), f"{RANDOM} random", "Labels needed"], table)
