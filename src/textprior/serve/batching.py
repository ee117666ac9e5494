"""Scoring the requests that wait at the same time as one batch."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

_ROWS_A_BATCH = 500  # a larger request is a batch by itself


@dataclass
class _Waiting:
    rows: list
    option: Any
    answer: asyncio.Future


class Batcher:
    """Calls `score(rows, option)` in one thread at a time, so the event loop stays free.

    Most of the cost of one row is per call, so the requests that arrive during a call share the
    next one. No request waits for others to arrive.
    """

    def __init__(self, score: Callable[[list, Any], list]) -> None:
        self._score = score
        self._queue: deque[_Waiting] = deque()
        self._task: asyncio.Task | None = None

    async def __call__(self, rows: list, option: Any = None) -> list:
        """One result for each row."""
        waiting = _Waiting(rows, option, asyncio.get_running_loop().create_future())
        self._queue.append(waiting)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return await waiting.answer

    async def _drain(self) -> None:
        while self._queue:
            batch = [self._queue.popleft()]
            size = len(batch[0].rows)
            while self._queue and self._queue[0].option == batch[0].option:
                size += len(self._queue[0].rows)
                if size > _ROWS_A_BATCH:
                    break
                batch.append(self._queue.popleft())
            await self._answer(batch)

    async def _answer(self, batch: list[_Waiting]) -> None:
        rows = [row for waiting in batch for row in waiting.rows]
        try:
            results = iter(await asyncio.to_thread(self._score, rows, batch[0].option))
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
