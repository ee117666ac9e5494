"""Every kind of model on `boardgames`: fitted on train, selected on dev, scored once on test.

    python -m benchmarks.model_choice [MODEL]...

Times are CPU seconds of one thread. Nothing is in the encoder's cache.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.bilstm_table import FOR_IDS
from benchmarks.cache import cached
from benchmarks.common import GLOVE, METADATA_SETS, MINILM, print_table, read
from benchmarks.processes import each
from textprior import Auto, Linear, TextClassifier, Transformer, load

META = METADATA_SETS["boardgames"]
SMALL = Transformer(encoder=MINILM, max_length=128, epochs=1)
MODELS = {
    "transformer": TextClassifier(meta=META, model=SMALL),
    "transformer-plain": TextClassifier(model=SMALL),
    "high": TextClassifier(meta=META, model=Auto(quality="high")),
    "bilstm": TextClassifier(meta=META, model=FOR_IDS, vectors=GLOVE),
    "fast": TextClassifier(meta=META),
    "linear": TextClassifier(meta=META, model=Linear()),
}
_LONG_SECONDS = 10  # a shorter prediction is timed again, since the first loads the kernels


def measure(name: str) -> dict[str, float]:
    os.environ["TEXTPRIOR_CACHE"] = "off"
    train, dev, test = (read("boardgames", part) for part in ("train", "dev", "test"))
    started = time.process_time()
    classifier = MODELS[name].fit(train, train["label"], dev=(dev, dev["label"]))
    training = time.process_time() - started
    with tempfile.TemporaryDirectory() as folder:
        classifier.save(path := Path(folder, "model.tprior"))
        classifier, size = load(path), path.stat().st_size
    times: list[float] = []
    while len(times) < 5 and sum(times) < _LONG_SECONDS:
        started = time.process_time()
        predicted = classifier.predict(test)
        times.append(time.process_time() - started)
    return {
        "dev": classifier.summary_["score"],
        "test": float((predicted == test["label"].to_numpy()).mean()),
        "training": training,
        "rate": len(test) / min(times),
        "bytes": size,
    }


def result(name: str) -> dict[str, float]:
    return cached(("model_choice", name), lambda: measure(name))


def main() -> None:
    rows = []
    for (name,), found in each(result, [(name,) for name in sys.argv[1:] or MODELS]).items():
        costs = (found["training"], found["rate"], found["bytes"] / 1e6)
        rows.append([name, found["dev"], found["test"], *(f"{cost:,.0f}" for cost in costs)])
    print_table(["Model", "Dev", "Test", "Training, s", "Rows a second", "File, MB"], rows[::-1])


if __name__ == "__main__":
    main()
