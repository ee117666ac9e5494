"""The linear model's defaults against the tuned tf-idf peer, on the paper's ten tasks.

python -m benchmarks.linear_defaults        three-fold cross-validation on train + dev
python -m benchmarks.linear_defaults test   tuned on dev, fitted on train, scored on test
"""

import sys
import time
from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import numpy as np

from benchmarks.cache import cached
from benchmarks.common import GLOVE, TEN_TASKS, print_table, read, three_folds
from benchmarks.linear_paper import PAPER_ACCURACY
from benchmarks.peers import peer_folds, tfidf
from textprior import Linear, TextClassifier
from textprior.validation.significance import sign_test

# name → (penalty, whether two-class features are scaled by their naive Bayes ratio)
VARIANTS = {
    "Defaults": ("auto", True),
    "No groups": ("ridge", True),
    "No groups, no ratio": ("ridge", False),
}


def run(variant, fit, score, dev=None):
    penalty, ratio = VARIANTS[variant]
    flat = patch("textprior.training.linear.design._bayes_ratio", return_value=1.0)
    classifier = TextClassifier(model=Linear(penalty=penalty), vectors=GLOVE)
    started = time.process_time()
    with nullcontext() if ratio else flat:
        classifier.fit(fit, fit["label"], dev=None if dev is None else (dev, dev["label"]))
    seconds = time.process_time() - started
    correct = classifier.predict(score) == score["label"].to_numpy()
    return {"correct": correct.astype(int).tolist(), "seconds": seconds}


def with_mean(rows):
    return [*rows, ["Mean", *np.mean([row[1:] for row in rows], axis=0)]]


def cross_validation():
    rows, seconds, ours, theirs = [], [], [], []
    for name in TEN_TASKS:
        runs = {
            variant: [
                cached(("linear_defaults", variant, name, fold), partial(run, variant, *frames))
                for fold, frames in enumerate(three_folds(name))
            ]
            for variant in VARIANTS
        }
        correct = [np.concatenate([r["correct"] for r in folds]) for folds in runs.values()]
        theirs.append(np.concatenate(peer_folds("tfidf", name)))
        ours.append(correct[0])
        seconds += [r["seconds"] for r in runs["Defaults"]]
        rows.append([name, theirs[-1].mean(), *(hits.mean() for hits in correct)])
    print_table(["Task", "tf-idf peer", *VARIANTS], with_mean(rows))
    p = sign_test(np.concatenate(ours) == 1, np.concatenate(theirs) == 1)
    print(f"Defaults against the peer, sign test over all rows: p = {p:.1g}")
    print(f"CPU seconds a fit: median {np.median(seconds):.1f}, most {max(seconds):.1f}")


def peer_on_test(train, test, dev):
    return float(np.mean(tfidf(train, dev=dev)(test)[:, 0] == test["label"].to_numpy()))


def on_test():
    rows = []
    for name in TEN_TASKS:
        frames = [read(name, part) for part in ("train", "test", "dev")]
        ours = cached(("linear_defaults", "test", name), partial(run, "Defaults", *frames))
        peer = cached(("linear_defaults", "test", "peer", name), partial(peer_on_test, *frames))
        rows.append([name, max(PAPER_ACCURACY[name]), peer, np.mean(ours["correct"])])
    print_table(["Task", "Paper's best of nine", "tf-idf peer", "Defaults"], with_mean(rows))


if __name__ == "__main__":
    on_test() if sys.argv[1:] == ["test"] else cross_validation()
