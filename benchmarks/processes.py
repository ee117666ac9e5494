"""Running a benchmark's cases on one thread each, so that their CPU seconds can be compared."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any
from unittest.mock import patch


def each(function: Callable[..., Any], cases: Iterable[tuple]) -> dict[tuple, Any]:
    """Each case's result, from a process with one thread. `BENCHMARK_JOBS` of them run at once."""
    settings = {"OMP_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1", "PYTHONWARNINGS": "ignore"}
    jobs = int(os.environ.get("BENCHMARK_JOBS", "1"))
    with patch.dict(os.environ, settings), ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        futures = {case: pool.submit(function, *case) for case in cases}
        return {case: future.result() for case, future in futures.items()}
