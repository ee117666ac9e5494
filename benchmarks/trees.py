"""Trees of labels: each level's scores, and how far down rows are accepted for a precision of 0.9.

    python -m benchmarks.trees dev|test [SET:MODEL]...

The models are `tree`, `high` (a tree at that quality) and `flat` (whole paths as plain classes).
With "test", the dev rows calibrate and set the thresholds, and the test rows are scored. With
"dev", for design, folds of the training rows do that, and the dev rows are scored.
"""

import sys
import time
import warnings
from contextlib import nullcontext
from functools import partial

import numpy as np
import polars as pl
from sklearn.metrics import f1_score

from benchmarks.cache import cached
from benchmarks.common import MINILM, print_table, read
from benchmarks.high_accuracy import scoring_from_cache
from textprior import Auto, TextClassifier

LEVELS = ["level_1", "level_2", "label"]
CASES = ["products:flat", "products:tree", "jobs:flat", "jobs:tree"]
PRECISION = 0.9
JOINER = " > "


def paths(frame: pl.DataFrame) -> pl.Series:
    return frame.select(pl.concat_str(LEVELS, separator=JOINER)).to_series()


def run(name: str, model: str, part: str) -> dict:
    """Score the predicted paths with scikit-learn, and not with `evaluate`."""
    train, dev, scored = read(name, "train"), read(name, "dev"), read(name, part)
    labels = paths if model == "flat" else lambda frame: frame[LEVELS]
    classifier = TextClassifier(
        levels=None if model == "flat" else True,
        model=Auto(quality="high", encoder=MINILM) if model == "high" else None,
        target_precision=PRECISION,
    )
    started = time.process_time()
    classifier.fit(train, labels(train), dev=(dev, labels(dev)) if part == "test" else None)
    seconds = time.process_time() - started
    with scoring_from_cache() if model == "high" else nullcontext():
        table = classifier.predict_table(scored, top=1)
    whole = table["accepted"].to_numpy() * len(LEVELS)
    depths = whole if model == "flat" else table["accepted_levels"].to_numpy()
    levels = []
    for depth in range(1, len(LEVELS) + 1):
        true, given = (
            column.str.split(JOINER).list.head(depth).list.join(JOINER).to_numpy()
            for column in (paths(scored), table["prediction"])
        )
        right, accepted = true == given, depths == depth
        levels.append(
            {
                "accuracy": right.mean(),
                "f1": f1_score(true, given, average="weighted"),
                "rows": int(accepted.sum()),
                "coverage": accepted.mean(),
                "precision": right[accepted].mean() if accepted.any() else None,
            }
        )
    return {"levels": levels, "seconds": seconds, "path": classifier.inspect().get("path_choice")}


def main(part: str, *cases: str) -> None:
    warnings.simplefilter("ignore")
    scores, accepted = [], []
    for name, model in (case.split(":") for case in cases or CASES):
        result = cached(["trees", name, model, part], partial(run, name, model, part))
        levels = result["levels"]
        mean_f1 = float(np.mean([one["f1"] for one in levels]))
        accuracies = [one["accuracy"] for one in levels]
        scores.append([name, model, *accuracies, mean_f1, round(result["seconds"]), result["path"]])
        for depth, one in enumerate(levels, start=1):
            if one["rows"]:
                accepted.append(
                    [name, model, depth, one["rows"], one["coverage"], one["precision"]]
                )
    accuracy_titles = ["Level 1", "Level 2", "Level 3"]
    print_table(["Set", "Model", *accuracy_titles, "Mean weighted F1", "CPU s", "Path"], scores)
    print_table(["Set", "Model", "Accepted to level", "Rows", "Coverage", "Precision"], accepted)


if __name__ == "__main__":
    main(*sys.argv[1:])
