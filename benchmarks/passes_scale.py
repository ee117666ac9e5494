"""Training in passes as the rows, the classes and the workers grow, on synthetic short rows.

`python -m benchmarks.passes_scale [growth] [cluster] [estimate]`, with OMP_NUM_THREADS=1.
"""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.cache import cached
from benchmarks.common import print_table
from benchmarks.passes_common import train
from benchmarks.training_scale import synthetic_rows

PART_ROWS, TEST_ROWS = 125_000, 20_000
GROWTH = [
    (1_000_000, 5, "1GB"),
    (10_000_000, 5, "1GB"),
    (1_000_000, 2_500, "4GB"),
]
CLUSTER = [(3_000_000, 5, "1GB"), GROWTH[-1], (2_500_000, 2_500, "4GB")]


def run(rows: int, classes: int, memory: str, *options: str, **more: object) -> dict:
    """Some rows of each part are kept back, and scored once the timed command has ended.

    This process stays small, since a child's peak memory starts from that of its parent.
    """
    with tempfile.TemporaryDirectory() as name:
        folder, step = Path(name), TEST_ROWS * PART_ROWS // rows
        for part in range(rows // PART_ROWS):
            frame = synthetic_rows(PART_ROWS, classes, part)
            frame[step:].write_parquet(folder / f"train-{part:03}.parquet")
            frame[:step].write_parquet(folder / f"kept-{part:03}.parquet")
        model, test = folder / "m.tprior", folder / "test.parquet"
        given = "--meta", "user", "--memory", memory, "-o", model
        found = train(folder / "train-*", *given, *options, **more)
        pl.read_parquet(folder / "kept-*").write_parquet(test)
        command = [sys.executable, "-m", "textprior", "evaluate", model, test, "--json"]
        scores = subprocess.run(command, capture_output=True, check=True).stdout
        return found | {"accuracy": json.loads(scores)["accuracy"]}


def on_cluster(case: tuple[int, int, str], workers: int) -> dict:
    """`others` are the bytes that workers wrote, and the scheduler's and their CPU seconds."""
    from distributed import LocalCluster

    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=workers, **settings) as cluster:
        processes = [psutil.Process(), *(psutil.Process(w.pid) for w in cluster.workers.values())]

        def spent() -> list[float]:
            written = sum(one.io_counters().write_chars for one in processes[1:])
            return [written, *(sum(one.cpu_times()[:2]) for one in processes)]

        return run(*case, "--cluster", cluster.scheduler_address, spent=spent)


def clustered(case: tuple[int, int, str], workers: int) -> dict:
    return cached(("passes_scale", *case, workers), partial(on_cluster, case, workers))


def growth(*only: int) -> None:
    rows = []
    for case in [GROWTH[place] for place in only] or GROWTH:
        found = cached(("passes_scale", *case), partial(run, *case))
        fitting = [one for one in found["passes"] if one["name"].startswith("Pass")]
        cost = 1e6 * sum(one["seconds"] for one in fitting) / sum(one["rows"] for one in fitting)
        sizes = f"{found['peak'] / 1e9:.2f}", f"{found['file'] / 1e6:.0f}"
        times = f"{found['seconds']:.0f}", len(fitting), f"{cost:.1f}"
        rows.append([f"{case[0]:,}", f"{case[1]:,}", case[2], *sizes, *times, found["accuracy"]])
    header = ["Rows", "Classes", "Limit", "Peak GB", "File MB", "CPU seconds", "Passes"]
    print_table([*header, "µs a row in one", "Accuracy"], rows)


def cluster(*only: int) -> None:
    rows = []
    for case in [CLUSTER[place] for place in only] or CLUSTER:
        one, two = clustered(case, 1), clustered(case, 2)
        times = f"{one['wall']:.0f}", f"{two['wall']:.0f}", f"{one['wall'] / two['wall']:.2f}"
        sizes = f"{case[0]:,}", f"{case[1]:,}"
        rows.append([*sizes, *times, f"{two['seconds']:.0f}", one["accuracy"], two["accuracy"]])
    header = ["Rows", "Classes", "Seconds, one worker", "Two", "Speed-up", "The command's own"]
    print_table([*header, "Accuracy, one", "Two"], rows)


def estimate(rows: int = 10**9, workers: int = 100) -> None:
    """From the largest run on two workers, whose work and writes are scaled by the rows.

    The command's work grows with the files in reading, and with the rounds in fitting. In counting
    it adds up two sums, whatever their size.
    """
    found, lines = clustered(CLUSTER[-1], 2), []
    for one in (one for one in found["passes"] if not one["name"].startswith("Adding")):
        written, _, *own = one["others"]
        scale, stage = rows / one["rows"], one["name"].split()[0]
        growth = {"Reading": scale, "Counting": 1, "Pass": scale * 2 / workers}[stage]
        costs = sum(own) * scale / workers, one["seconds"] * growth, written * scale / 1e9
        lines.append([one["name"], *map(round, costs)])
    lines.append(["All", *np.sum([line[1:] for line in lines], axis=0)])
    print_table(["Pass", "Seconds of each worker", "Of the command", "GB written"], lines)


if __name__ == "__main__":
    steps = {"growth": growth, "cluster": cluster, "estimate": estimate}
    for step in sys.argv[1:] or steps:
        name, *only = step.split(":")
        steps[name](*map(int, only))
