"""Time and peak memory of training as the rows and the classes grow, on synthetic short rows.

Each case is `textprior train` in a process of its own. Times are CPU seconds of all its threads.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.cache import cached
from benchmarks.common import print_table

WORDS, ROW_LENGTH, ROWS_A_USER = 50_000, 15, 5
CASES = [
    ("linear", 10_000, 5),
    ("linear", 100_000, 5),
    ("auto", 100_000, 5),
    ("auto", 1_000_000, 5),
    ("auto", 100_000, 500),
]
BUDGETS = [10, 30]


@cache
def spellings(count: int) -> pl.Series:
    letters = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz"), (count, 6))
    return pl.Series(["".join(word) for word in letters])


def synthetic_rows(rows: int, classes: int, part: int = 0) -> pl.DataFrame:
    """Zipf-distributed words, a fifth of which lean to the class; users have a favourite class."""
    random = np.random.default_rng(part)
    user = (part * rows + random.permutation(rows)) // ROWS_A_USER
    label = np.where(random.random(rows) < 0.4, user % classes, random.integers(classes, size=rows))
    ranks = (WORDS ** random.random((rows, ROW_LENGTH))).astype(np.int64)
    leaning = ranks // classes * classes + label[:, None]
    ranks = np.where(random.random(ranks.shape) < 0.2, leaning, ranks)
    words = spellings(WORDS + classes)
    text = words[ranks.ravel()].reshape(ranks.shape).arr.join(" ")
    return pl.DataFrame({"text": text, "user": user, "label": label.astype(str)})


def train(model: str, rows: int, classes: int, *options: str) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        data, output = Path(folder, "rows.parquet"), Path(folder, "model.tprior")
        synthetic_rows(rows, classes).write_parquet(data)
        command = [sys.executable, "-m", "textprior", "train", data, "-o", output, "--json"]
        command += ["--meta", "user", "--model", model, *options]
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.PIPE)
        summary = json.loads(process.stdout.read())["training"]
        usage = os.wait4(process.pid, 0)[2]
        return {
            "wall": time.perf_counter() - started,
            "seconds": usage.ru_utime + usage.ru_stime,
            "peak": usage.ru_maxrss * 1024,
            "file": output.stat().st_size,
            "summary": summary,
        }


def growth() -> None:
    rows = []
    for case in CASES:
        result = cached(("training_scale", *case), partial(train, *case))
        sizes = f"{result['peak'] / 1e9:.2f}", f"{result['file'] / 1e6:.0f}"
        score = result["summary"]["score"]
        rows.append([case[0], f"{case[1]:,}", case[2], f"{result['seconds']:.0f}", *sizes, score])
    print_table(["Model", "Rows", "Classes", "CPU seconds", "Peak GB", "File MB", "Accuracy"], rows)


def budgets() -> None:
    """Wall time, so run it on an idle machine."""
    rows = []
    for budget in BUDGETS:
        run = partial(train, "auto", 1_000_000, 5, "--time-budget", str(budget))
        result = cached(("training_scale", "budget", budget), run)
        summary = result["summary"]
        rows.append([budget, f"{result['wall']:.1f}", f"{summary['rows']:,}", summary["score"]])
    print_table(["Budget", "Seconds taken", "Rows used", "Accuracy"], rows)


if __name__ == "__main__":
    steps = {"growth": growth, "budgets": budgets}
    for step in sys.argv[1:] or steps:
        steps[step]()
