"""Scoring the requests that wait at the same time as one batch."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

BATCH_COST = 64_000  # in characters: it bounds a call's memory, and how long others wait for it


@dataclass
class _Waiting:
    rows: list
    option: Any
    cost: int
    answer: asyncio.Future


class Batcher:
    """Calls `score(rows, option)` in one thread, so the event loop stays free.

    Most of the cost of one row is per call, so the requests that arrive during a call share the
    next one. No request waits for others to arrive, and a cancelled one is never scored.
    """

    def __init__(self, score: Callable[[list, Any], list]) -> None:
        self._score = score
        self._thread = ThreadPoolExecutor(1)
        self._queue: deque[_Waiting] = deque()
        self._task: asyncio.Task | None = None

    async def __call__(self, rows: list, option: Any = None, cost: int = 0) -> list:
        """One result for each row."""
        waiting = _Waiting(rows, option, cost, asyncio.get_running_loop().create_future())
        self._queue.append(waiting)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return await waiting.answer

    async def _drain(self) -> None:
        while self._queue:
            batch = [self._queue.popleft()]
            cost = batch[0].cost
            while self._queue and self._queue[0].option == batch[0].option:
                cost += self._queue[0].cost
                if cost > BATCH_COST:
                    break
                batch.append(self._queue.popleft())
            await self._answer(batch)

    async def _answer(self, batch: list[_Waiting]) -> None:
        if not (batch := [waiting for waiting in batch if not waiting.answer.cancelled()]):
            return
        rows = [row for waiting in batch for row in waiting.rows]
        in_thread = asyncio.get_running_loop().run_in_executor
        try:
            results = iter(await in_thread(self._thread, self._score, rows, batch[0].option))
        except Exception as error:
            if len(batch) > 1:  # one request's failure must not become its neighbours'
                for waiting in batch:
                    await self._answer([waiting])
            elif not batch[0].answer.cancelled():
                batch[0].answer.set_exception(error)
            return
        for waiting in batch:
            own = [next(results) for _ in waiting.rows]
            if not waiting.answer.cancelled():
                waiting.answer.set_result(own)


def slices(rows: list, costs: list[int]) -> Iterator[tuple[list, int]]:
    """Runs of the rows that each fill a batch, with their cost. A dearer row stands alone."""
    start = total = 0
    for place, cost in enumerate(costs):
        if total and total + cost > BATCH_COST:
            yield rows[start:place], total
            start, total = place, 0
        total += cost
    if rows:
        yield rows[start:], total
