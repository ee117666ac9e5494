"""The CPU seconds of training `auto` on `boardgames`, tuning included, against one fastText fit.

OMP_NUM_THREADS=1 python -m benchmarks.auto_speed
"""

import time
import warnings
from unittest.mock import patch

import fasttext
import numpy as np

from benchmarks.cache import cached
from benchmarks.common import METADATA_SETS, print_table, read
from benchmarks.peers import fit_fasttext
from textprior import TextClassifier

META = METADATA_SETS["boardgames"]
TRAIN, DEV = read("boardgames", "train"), read("boardgames", "dev")


def timed(work, seconds: list[float]):
    def run(*arguments, **settings):
        started = time.process_time()
        result = work(*arguments, **settings)
        seconds.append(time.process_time() - started)
        return result

    return run


def measure() -> dict[str, list[float]]:
    """The two take turns, and each is given its quickest of three. fastText's file is ready."""
    TextClassifier(meta=META).fit(TRAIN[:1200], TRAIN["label"][:1200])  # compiles the kernels
    ours, theirs, y = [], [], DEV["label"].to_numpy()
    for _ in range(3):
        classifier = timed(TextClassifier(meta=META).fit, ours)(TRAIN, TRAIN["label"])
        with patch.object(fasttext, "train_supervised", timed(fasttext.train_supervised, theirs)):
            rank = fit_fasttext(TRAIN, META, epoch=5, lr=0.1, wordNgrams=2)
    return {
        "fastText with bigrams": [min(theirs), float(np.mean(rank(DEV)[:, 0] == y))],
        "auto": [min(ours), classifier.score(DEV, y)],
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    found = cached(("auto_speed", "training"), measure)
    unit = found["fastText with bigrams"][0]
    rows = [
        [name, f"{took:.1f}", f"{took / unit:.1f}×", score] for name, (took, score) in found.items()
    ]
    print_table(["Training", "CPU seconds", "Time", "Dev accuracy"], rows)
