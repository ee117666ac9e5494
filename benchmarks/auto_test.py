"""The published test figures of `auto`: fitted on train, selected on dev, scored once on test."""

import warnings
from functools import partial

import numpy as np

from benchmarks.auto_accuracy import correct, outcome
from benchmarks.cache import cached
from benchmarks.common import GLOVE, METADATA_SETS, TEN_TASKS, print_table, read
from benchmarks.peers import META
from textprior import TextClassifier
from textprior.validation.metrics import calibration_bins, calibration_error


def score_test(name: str, vectors: bool) -> dict:
    classifier = TextClassifier(meta=META.get(name), vectors=GLOVE if vectors else None)
    dev = read(name, "dev")
    return outcome(classifier, read(name, "train"), read(name, "test"), dev=(dev, dev["label"]))


def table(names: list[str], variants: list[bool]) -> None:
    rows = []
    for name in names:
        results = [cached(("auto_test", name, v), partial(score_test, name, v)) for v in variants]
        error = calibration_error(
            calibration_bins(np.array(results[0]["confidence"]), correct(results[:1]))
        )
        scores = [float(correct([result]).mean()) for result in results]
        rows.append([name, *scores, float(correct(results[:1], 3).mean()), error])
    if len(rows) > 1:
        rows.append(["Mean", *np.mean([row[1:] for row in rows], axis=0).tolist()])
    titles = ["auto + GloVe" if vectors else "auto" for vectors in variants]
    print_table(["Set", *titles, "Top 3", "Calibration error"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    table(list(METADATA_SETS), [False, True])
    table(TEN_TASKS, [False, True])
    table(["eclipse"], [False])
