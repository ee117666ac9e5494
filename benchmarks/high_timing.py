"""Time one version of quality "high" on one set, for `high_speed`. It uses only public names.

python -m benchmarks.high_timing SET [TRAINING_ROWS]

With TRAINING_ROWS it trains on a sample, without dev rows, and scores only the timed rows.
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
FIRST_TRAINING = "boardgames"  # the other sets may use the cache of vectors


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def timings(name: str, sample: int | None) -> dict:
    in_scope = pl.col("label").cast(pl.String) != "oos"
    train, dev, test = (read(name, part).filter(in_scope) for part in ("train", "dev", "test"))
    meta = METADATA_SETS.get(name)
    few = train.sample(400, seed=0)
    TextClassifier(meta=meta).fit(few, few["label"])  # loads the compiled solvers
    classifier = TextClassifier(meta=meta, model=Auto(quality="high"))
    if sample is None:
        fit = partial(classifier.fit, train, train["label"], dev=(dev, dev["label"]))
    else:
        few = train.sample(sample, seed=0)
        fit = partial(classifier.fit, few, few["label"])
    if name == FIRST_TRAINING:
        os.environ["TEXTPRIOR_CACHE"] = "off"
    training = seconds(fit)

    with tempfile.TemporaryDirectory() as folder:
        classifier.save(path := Path(folder, "model.tprior"))
        model = Predictor.load(path)
    timed = test.sample(TIMED_ROWS, seed=0)
    rows = timed.drop("label").to_dicts()
    model.predict(rows[:1] * TIMED_ROWS)  # loads the compiled kernels
    started = time.process_time()
    answers = model.predict(rows)
    rate = len(rows) / (time.process_time() - started)
    scored = timed
    if sample is None:
        scored, answers = test, model.predict(test)
    return {
        "training": training,
        "rate": rate,
        "one_row": seconds(lambda: [model.predict([r]) for r in rows[:SINGLE_ROWS]]) / SINGLE_ROWS,
        "accuracy": float(np.mean(answers == scored["label"].to_numpy())),
        "settings": classifier.inspect()["settings"],
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    name, *sample = sys.argv[1:]
    print(json.dumps(timings(name, int(sample[0]) if sample else None)))
