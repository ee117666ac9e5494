"""Time one version of quality "high" on one set, for `high_speed`. It uses only public names.

python -m benchmarks.high_timing SET
"""

import json
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import METADATA_SETS, read
from textprior import Auto, Predictor, TextClassifier

TIMED_ROWS, SINGLE_ROWS = 1000, 100


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def timings(name: str) -> dict:
    in_scope = pl.col("label").cast(pl.String) != "oos"
    train, dev, test = (read(name, part).filter(in_scope) for part in ("train", "dev", "test"))
    meta = METADATA_SETS.get(name)
    few = train.sample(400, seed=0)
    TextClassifier(meta=meta).fit(few, few["label"])  # loads the compiled solvers
    classifier = TextClassifier(meta=meta, model=Auto(quality="high"))
    os.environ["TEXTPRIOR_CACHE"] = "off"
    training = seconds(partial(classifier.fit, train, train["label"], dev=(dev, dev["label"])))

    with tempfile.TemporaryDirectory() as folder:
        classifier.save(path := Path(folder, "model.tprior"))
        model = Predictor.load(path)
    rows = test.sample(TIMED_ROWS, seed=0).drop("label").to_dicts()
    model.predict(rows[:1] * TIMED_ROWS)  # loads the compiled kernels
    return {
        "training": training,
        "rate": TIMED_ROWS / seconds(partial(model.predict, rows)),
        "one_row": seconds(lambda: [model.predict([r]) for r in rows[:SINGLE_ROWS]]) / SINGLE_ROWS,
        "accuracy": float(np.mean(model.predict(test) == test["label"].to_numpy())),
        "settings": classifier.inspect()["settings"],
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    print(json.dumps(timings(sys.argv[1])))
