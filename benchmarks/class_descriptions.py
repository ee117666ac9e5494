"""Accuracy from a list of classes: with no labelled row, with a hundred, and with all of them.

    python -m benchmarks.class_descriptions dev|test [SET]... [fast|high]... [CASE]...

The pool is the training texts without their labels. No case is given dev rows or the scored rows.
The intent sets' classes have only names. Those of `jobs` have a description each.
"""

import sys
import warnings
from functools import partial

import numpy as np
import polars as pl
from sklearn.metrics import f1_score

from benchmarks.cache import cached
from benchmarks.common import print_table, read
from benchmarks.high_accuracy import scoring_from_cache
from textprior import Auto, TextClassifier

SETS = ["banking77", "clinc150", "jobs"]
QUALITIES = ["fast", "high"]
FEW_LABELS = 100

# Each case's labelled rows (None is all), whether it has the list, and whether it has the pool.
CASES = {
    "list": (0, True, False),
    "list+pool": (0, True, True),
    "100+pool": (FEW_LABELS, False, True),
    "100+list+pool": (FEW_LABELS, True, True),
    "rows": (None, False, False),
    "rows+list": (None, True, False),
}


def in_scope(name: str, part: str) -> pl.DataFrame:
    return read(name, part).filter(pl.col("label") != "oos").select("text", "label")


def classes_of(name: str) -> pl.DataFrame:
    if name == "jobs":
        return read(name, "classes").select("label", "text")
    return in_scope(name, "train").select("label").unique().sort("label")


def run_case(name: str, part: str, quality: str, case: str) -> dict:
    count, has_list, has_pool = CASES[case]
    train, scored = in_scope(name, "train"), in_scope(name, part)
    rows = train if count is None else train.sample(count, seed=0)
    classifier = TextClassifier(model=Auto(quality=quality)).fit(
        *((rows, rows["label"]) if len(rows) else ()),
        classes=classes_of(name) if has_list else None,
        unlabelled=train.select("text") if has_pool else None,
    )
    with scoring_from_cache():
        predicted = classifier.predict(scored)
    truth = scored["label"].to_numpy()
    right, has_no_row = predicted == truth, ~np.isin(truth, rows["label"].to_numpy())
    return {
        "accuracy": float(right.mean()),
        "macro_f1": float(f1_score(truth, predicted, labels=np.unique(truth), average="macro")),
        "no_row_share": float(has_no_row.mean()),
        "no_row_accuracy": float(right[has_no_row].mean()) if has_no_row.any() else None,
    }


def suits(name: str, case: str) -> bool:
    """All rows of the intent sets need no list, and a hundred say little of 2,942 classes."""
    count = CASES[case][0]
    return count == 0 or (count is None) == (name == "jobs")


def main(part: str, *asked: str) -> None:
    def chosen(names):
        return [name for name in names if name in asked] or list(names)

    lines = []
    for name in chosen(SETS):
        for quality in chosen(QUALITIES):
            for case in filter(partial(suits, name), chosen(CASES)):
                key = name, part, quality, case
                found = cached(("class_descriptions", *key), partial(run_case, *key))
                lines.append([name, quality, case, *found.values()])
    header = ["Accuracy", "Macro-F1", "Share of classes with no row", "Accuracy on those"]
    print_table(["Set", "Quality", "Given", *header], lines)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    main(*sys.argv[1:])
