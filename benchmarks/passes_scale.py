"""Training in passes as the rows, the classes and the workers grow, on synthetic short rows.

`python -m benchmarks.passes_scale [growth] [cluster] [estimate]`, with OMP_NUM_THREADS=1.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import cached, print_table
from benchmarks.passes_common import train
from benchmarks.training_scale import synthetic_rows

PART_ROWS = 125_000
GROWTH = [
    (1_000_000, 5, "1GB"),
    (10_000_000, 5, "1GB"),
    (1_000_000, 250, "4GB"),
    (1_000_000, 2_500, "4GB"),
]
CLUSTER = GROWTH[-1]


def run(rows: int, classes: int, memory: str, *options: str, **more: object) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        for part in range(rows // PART_ROWS):
            frame = synthetic_rows(PART_ROWS, classes, part)
            frame.write_parquet(Path(folder, f"{part:03}.parquet"))
        files, model = Path(folder, "*.parquet"), Path(folder, "m.tprior")
        given = "--meta", "user", "--memory", memory, "--holdout", 20_000 / rows, "-o", model
        return train(files, *given, *options, **more)


def on_cluster(workers: int) -> dict:
    """`others` are the bytes that workers sent, and the scheduler's and their CPU seconds."""
    from distributed import Client, LocalCluster

    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=workers, **settings) as cluster, Client(cluster) as client:
        processes = [psutil.Process(), *(psutil.Process(w.pid) for w in cluster.workers.values())]

        def spent() -> list[float]:
            sent = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
            return [sum(sent.values()), *(sum(one.cpu_times()[:2]) for one in processes)]

        return run(*CLUSTER, "--cluster", client.scheduler.address, spent=spent)


def growth(*only: int) -> None:
    rows = []
    for case in [GROWTH[place] for place in only] or GROWTH:
        found = cached(("passes_scale", *case), partial(run, *case))
        fitting = [one for one in found["passes"] if one["name"].startswith("Pass")]
        cost = 1e6 * sum(one["seconds"] for one in fitting) / sum(one["rows"] for one in fitting)
        sizes = f"{found['peak'] / 1e9:.2f}", f"{found['file'] / 1e6:.0f}"
        times = f"{found['seconds']:.0f}", len(fitting), f"{cost:.1f}"
        rows.append([f"{case[0]:,}", f"{case[1]:,}", case[2], *sizes, *times, found["holdout"]])
    header = ["Rows", "Classes", "Limit", "Peak GB", "File MB", "CPU seconds", "Passes"]
    print_table([*header, "µs a row in one", "Accuracy"], rows)


def cluster(*only: int) -> None:
    rows = []
    for workers in only or (1, 2):
        found = cached(("passes_scale", "cluster", workers), partial(on_cluster, workers))
        fitting = [one for one in found["passes"] if one["name"].startswith("Pass")]
        whole = found["wall"], longest_path(found)
        each = np.mean(
            [(one["wall"], longest_path(one), one["others"][0] / 1e6) for one in fitting], 0
        )
        rows.append([workers, *(f"{x:.1f}" for x in (*whole, *each)), found["holdout"]])
    header = ["Workers", "Seconds", "Longest path", "Seconds a pass", "Its longest path", "MB sent"]
    print_table([*header, "Accuracy"], rows)


def longest_path(cost: dict) -> float:
    """The CPU seconds of the command, the scheduler and the busiest worker, as if in turn."""
    _, scheduler, *workers = cost["others"]
    return cost["seconds"] + scheduler + max(workers)


def estimate(rows: int = 10**9, workers: int = 100) -> None:
    """From one worker's run. Its work is shared out, but the command gets all results."""
    passes = cached(("passes_scale", "cluster", 1), partial(on_cluster, 1))["passes"]
    lines = []
    for one in (one for one in passes if not one["name"].startswith("Adding")):
        sent, scheduler, worker = one["others"]
        scale = merges = rows / one["rows"]
        if one["name"].startswith("Pass"):  # a job's rows grow with the jobs, from 8 of them on
            merges *= 8 / workers
        times = worker * scale / workers, (one["seconds"] + scheduler) * merges
        lines.append([one["name"], *(f"{x:,.0f}" for x in (*times, sent * merges / 1e9))])
    print_table(["Pass", "Seconds of each worker", "Of the command", "GB of weights sent"], lines)


if __name__ == "__main__":
    steps = {"growth": growth, "cluster": cluster, "estimate": estimate}
    for step in sys.argv[1:] or steps:
        name, *only = step.split(":")
        steps[name](*map(int, only))
