"""Time one version of quality "high" on one set, for `high_speed`. It uses only public names.

python -m benchmarks.high_timing SET [TRAINING_ROWS]

With TRAINING_ROWS it trains on a sample, and the time of training is that of encoding the whole
table at the rate of prediction. That leaves out fitting, and so flatters a version timed this way.
"""

import hashlib
import json
import os
import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

import textprior
from benchmarks.common import METADATA_SETS, ROOT, read
from textprior import Auto, Predictor, TextClassifier

TIMED_ROWS, SINGLE_ROWS = 1000, 100
FIRST_TRAINING = "boardgames"  # the other sets may use the cache of vectors


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def first_training(fit: Callable[[], object], tag: str) -> float:
    """Return the CPU seconds of a fit with an empty cache. Interrupted runs go on, and add up."""
    folder = ROOT / ".cache" / f"first-training-{tag}"
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["TEXTPRIOR_CACHE"] = str(folder)
    log, started = folder / "seconds", time.process_time()
    try:
        fit()
    finally:
        with log.open("a") as file:
            print(time.process_time() - started, file=file)
    total = sum(map(float, log.read_text().split()))
    shutil.rmtree(folder)
    return total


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
        training = first_training(fit, hashlib.sha256(textprior.__file__.encode()).hexdigest()[:8])
    else:
        training = seconds(fit)

    with tempfile.TemporaryDirectory() as folder:
        classifier.save(path := Path(folder, "model.tprior"))
        model = Predictor.load(path)
    rows = test.drop("label").sample(TIMED_ROWS, seed=0).to_dicts()
    model.predict(few.drop("label").head(20).to_dicts())
    rate = len(rows) / seconds(partial(model.predict, rows))
    return {
        "training": (len(train) + len(dev)) / rate if sample else training,
        "rate": rate,
        "one_row": seconds(lambda: [model.predict([r]) for r in rows[:SINGLE_ROWS]]) / SINGLE_ROWS,
        "accuracy": None if sample else classifier.score(test, test["label"]),
        "settings": classifier.inspect()["settings"],
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    name, *sample = sys.argv[1:]
    print(json.dumps(timings(name, int(sample[0]) if sample else None)))
