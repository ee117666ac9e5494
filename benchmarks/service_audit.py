"""How many of the top suspects are labels that were flipped on purpose, beside cleanlab.

python -m benchmarks.service_audit [SET...] [high]
python -m benchmarks.service_audit classes    # an audit's time over a fit's, on synthetic rows
"""

import sys
import time
from functools import partial

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks.cache import cached
from benchmarks.common import print_table, read
from textprior import Auto, TextClassifier

SEEDS = {"banking77": 1, "news20": 1, "issues": 3}  # `issues` has only 64 flipped rows
SHARE = 0.05


def flipped_labels(name, seed):
    frame, random = read(name, "train"), np.random.default_rng(seed)
    y = np.unique(frame["label"].to_numpy(), return_inverse=True)[1]
    flipped = random.permutation(len(y)) < round(SHARE * len(y))
    return frame, (y + flipped * random.integers(1, y.max() + 1, len(y))) % (y.max() + 1), flipped


def textprior(quality, frame, y):
    classifier = TextClassifier(model=Auto(quality=quality))
    table = classifier.audit(frame, [f"class {label}" for label in y])
    return table["row"].to_numpy() - 1, table["score"].sum()


def cleanlab(frame, y):
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    matrix = TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(frame["text"])
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    model = LogisticRegression(C=10, max_iter=200)
    probabilities = cross_val_predict(model, matrix, y, cv=folds, method="predict_proba")
    order = np.argsort(get_label_quality_scores(y, probabilities))
    return order, find_label_issues(y, probabilities, n_jobs=1).sum()


def measure(name, seed, method):
    frame, y, flipped = flipped_labels(name, seed)
    started = time.process_time()
    order, estimate = method(frame, y)
    found = flipped[order[: flipped.sum()]].mean()
    return [int(flipped.sum()), float(found), float(estimate), time.process_time() - started]


def seconds_to_fit_and_audit(classes, rows_each=8):
    random = np.random.default_rng(0)
    y = np.arange(classes * rows_each) % classes
    own, shared = random.integers(0, 5, (len(y), 3)), random.integers(0, 300, (len(y), 6))
    texts = [
        " ".join([*(f"c{label}w{word}" for word in mine), *(f"w{word}" for word in others)])
        for label, mine, others in zip(y, own, shared, strict=True)
    ]
    y = np.where(random.random(len(y)) < SHARE, random.integers(0, classes, len(y)), y)
    seconds = []
    for job in (TextClassifier().fit, TextClassifier().audit):
        started = time.process_time()
        job(texts, [f"class {label}" for label in y])
        seconds.append(time.process_time() - started)
    return seconds


def print_growth():
    seconds_to_fit_and_audit(50)  # loads the compiled kernels
    rows = []
    for classes in (50, 500):
        key = ("service_audit", "classes", classes)
        fit, audit = cached(key, partial(seconds_to_fit_and_audit, classes))
        rows.append([classes, fit, audit, audit / fit])
    print_table(["Classes", "Fit, CPU s", "Audit, CPU s", "Ratio"], rows)


if __name__ == "__main__" and "classes" in sys.argv:
    print_growth()
elif __name__ == "__main__":
    methods = {"cleanlab": cleanlab, "fast": partial(textprior, "fast")}
    if "high" in sys.argv:
        methods["high"] = partial(textprior, "high")
    rows = []
    for name in [name for name in SEEDS if name in sys.argv] or SEEDS:
        for title, method in methods.items():
            runs = [
                cached(("service_audit", name, title, seed), partial(measure, name, seed, method))
                for seed in range(SEEDS[name])
            ]
            flipped, found, estimate, seconds = np.mean(runs, axis=0)
            rows.append([name, title, round(flipped), found, round(estimate), round(seconds)])
    print_table(["Set", "Method", "Flipped", "Of the top suspects", "Estimate", "CPU s"], rows)
