"""Time one version of quality "high" on one set, for `high_speed`. It uses only public names.

python -m benchmarks.high_timing SET[:TRAINING_ROWS:TEST_ROWS]
"""

import json
import sys
import tempfile
import time
import warnings
from pathlib import Path

import polars as pl

from benchmarks.common import METADATA_SETS, read
from textprior import Auto, Predictor, TextClassifier

SINGLE_ROWS = 100


def timings(case: str) -> dict:
    name, *sizes = case.split(":")
    in_scope = pl.col("label").cast(pl.String) != "oos"
    train, dev, test = (read(name, part).filter(in_scope) for part in ("train", "dev", "test"))
    options = {"dev": (dev, dev["label"])}
    if sizes:
        train, test = train.sample(int(sizes[0]), seed=0), test.sample(int(sizes[1]), seed=0)
        options = {}
    meta = METADATA_SETS.get(name)
    TextClassifier(meta=meta).fit(train[::20], train["label"][::20])  # loads the compiled solvers

    started = time.process_time()
    classifier = TextClassifier(meta=meta, model=Auto(quality="high"))
    classifier.fit(train, train["label"], **options)
    training = time.process_time() - started

    with tempfile.TemporaryDirectory() as folder:
        classifier.save(path := Path(folder, "model.tprior"))
        model = Predictor.load(path)
    rows = test.drop("label").to_dicts()
    model.predict(train.drop("label").head(20).to_dicts())
    started = time.process_time()
    predicted = model.predict(rows)
    batch = time.process_time() - started
    started = time.process_time()
    for row in rows[:: len(rows) // SINGLE_ROWS][:SINGLE_ROWS]:
        model.predict([row])
    return {
        "training": training,
        "rate": len(rows) / batch,
        "one_row": (time.process_time() - started) / SINGLE_ROWS,
        "accuracy": float((predicted == test["label"].to_numpy()).mean()),
        "encoded": classifier.summary_.get("encoded_share", 1.0),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    print(json.dumps(timings(sys.argv[1])))
