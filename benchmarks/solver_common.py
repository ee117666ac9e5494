"""What the solver benchmarks share: matrices, and timing on one thread under a CPU limit."""

import multiprocessing
import signal
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import read
from textprior.features.counting import to_scipy
from textprior.inference.tokens import tokenize
from textprior.solver.objective import Objective

# A contestant has arrived when its objective is this close, relatively, to the minimum.
CLOSE = 1e-4


def training_counts(name: str) -> tuple[Any, np.ndarray, list[str], dict[str, int]]:
    """(word counts, class indices, texts, each word's column) of a set's training rows."""
    frame = read(name, "train")
    tokens = tokenize(frame["text"])
    counts = to_scipy(tokens.distinct).astype(np.float64)
    counts.indices, counts.indptr = counts.indices.astype(np.int32), counts.indptr.astype(np.int32)
    y = np.unique(frame["label"].to_numpy(), return_inverse=True)[1]
    return counts, y, frame["text"].to_list(), {word: i for i, word in enumerate(tokens.words)}


def value_at(objective: Objective, coef: Any, intercept: Any) -> float:
    """The objective of any contestant's weights, given as (n_features, n_outputs)."""
    coef = np.ascontiguousarray(coef, dtype=float).reshape(objective.X.shape[1], -1)
    return objective.value(coef, objective.scores(coef, np.ravel(intercept)))


def cpu_seconds(run: Callable[[], Any], limit: float = 0, repeats: int = 3) -> tuple[float, Any]:
    """(CPU time, result) of a call; the least of a few times, if it is short.

    A call that passes a `limit` ends the process, so give one only within `in_child`.
    """
    times: list[float] = []
    while len(times) < repeats and sum(times) < 1:
        signal.setitimer(signal.ITIMER_VIRTUAL, limit)
        # While such a timer runs, Linux advances the process's clock only once per tick.
        start = time.thread_time()
        with warnings.catch_warnings(action="ignore"):
            result = run()
        times.append(time.thread_time() - start)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return min(times), result


def in_child(run: Callable[[], Any]) -> Any:
    """The result of a call in a fork that has one thread, or None if a CPU limit ended it."""
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    with threadpool_limits(1):
        child = context.Process(target=lambda: results.put(run()))
        child.start()
        child.join()
    if child.exitcode == -signal.SIGVTALRM:
        return None
    if child.exitcode:
        raise RuntimeError(f"A contestant failed with exit code {child.exitcode}.")
    return results.get()
