"""A model's answers to request bodies.

Requests that wait at the same time are scored as one batch. A large one is scored in slices, so
that others get their turn and the work can stop between them.
"""

import asyncio
import json
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from textprior.inference.predictor import as_rows
from textprior.serve import limits
from textprior.serve.bodies import BodyParser, Refusal, Row
from textprior.serve.metrics import Metrics
from textprior.tasks.explain import explain
from textprior.tasks.predict import columns_of
from textprior.training.trained import Trained

_ROW_COST = 200  # beyond its characters and its classes
_encode = TypeAdapter(Row).dump_json

BATCH_COST = 64_000  # in characters: it bounds a call's memory, and how long others wait for it


class Answerer:
    """Answers request bodies, each with a list of JSON objects: one for each row."""

    def __init__(self, trained: Trained, metrics: Metrics) -> None:
        schema = trained.schema
        self.parse_predicted = BodyParser(schema, limits.ROWS, limits.ROW_CHARACTERS)
        self.parse_explained = BodyParser(
            schema, limits.EXPLAINED_ROWS, limits.EXPLAINED_ROW_CHARACTERS
        )
        self._trained, self._metrics = trained, metrics
        self._batcher = Batcher(self._predicted)
        self._thread = ThreadPoolExecutor(1)  # for parsing and explaining
        # Parsed rows take far more memory than their body, so large requests wait unparsed.
        self._one_large, self._one_explained = asyncio.Lock(), asyncio.Lock()

    async def predict(self, top: int | None, body: bytes) -> list[bytes]:
        if len(body) <= limits.SMALL_BYTES:
            return await self._predict(*self.parse_predicted(body), top)
        async with self._one_large:
            rows, sizes = await self._in_thread(self.parse_predicted, body)
            return await self._predict(rows, sizes, top)

    async def explain(self, body: bytes) -> list[bytes]:
        async with self._one_explained:
            rows, sizes = await self._in_thread(self.parse_explained, body)
            answer, size = [], 0
            for index, row in enumerate(rows):
                answer.append(await self._in_thread(self._explained, row, index, sizes[index]))
                size += len(answer[-1])
                _check_size(size)
            return answer

    async def _predict(self, rows: list[Row], sizes: list[int], top: int | None) -> list[bytes]:
        classes = len(self._trained.target.classes)
        if len(rows) * min(classes, top or classes) > limits.ANSWER_PROBABILITIES:
            raise _too_large(f"{limits.ANSWER_PROBABILITIES:,} probabilities")
        answer, size = [], 0
        for part, cost in slices(rows, [size + classes + _ROW_COST for size in sizes]):
            encoded = await self._batcher(part, top, cost)
            answer += encoded
            size += sum(map(len, encoded))
            _check_size(size)
        return answer

    def _predicted(self, rows: list[Row], top: int | None) -> list[bytes]:
        data = self._trained.schema.dataset(rows)
        columns = columns_of(self._trained, data, top)
        self._metrics.count_rows(data, columns)
        return list(map(_encode, as_rows(columns)))

    def _explained(self, row: Row, index: int, size: int) -> bytes:
        trained = self._trained
        data = trained.schema.dataset([row])
        scores = trained.model.score(data)
        probabilities = trained.target.probabilities(scores)
        count = len(trained.labels.questions(trained.target, scores, probabilities))
        most = limits.EXPLAINED_ROW_CHARACTERS
        if count * size > most:  # each explanation marks every word
            detail = (
                f"rows[{index}] is explained once for each of {count} labels or levels, which "
                f"takes it past the limit of {most:,} characters. Shorten it."
            )
            raise Refusal(413, detail, index)
        [prediction] = as_rows(columns_of(trained, data))
        return to_json(explain(trained, data)[0].to_dict() | prediction)

    def _in_thread(self, function: Callable, *arguments: Any) -> asyncio.Future:
        return asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)


def to_json(content: Any) -> bytes:
    # ASCII, since an echoed text may hold half of a surrogate pair, which UTF-8 cannot.
    return json.dumps(content, separators=(",", ":"), allow_nan=False).encode()


def _check_size(size: int) -> None:
    if size > limits.ANSWER_BYTES:
        raise _too_large(f"{limits.ANSWER_BYTES:,} bytes")


def _too_large(limit: str) -> Refusal:
    fix = "Send fewer rows, or ask /predict for fewer labels, as in ?top=3."
    return Refusal(413, f"The answer would pass the limit of {limit}. {fix}", field="rows")


@dataclass
class _QueuedRows:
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
        self._queue: deque[_QueuedRows] = deque()
        self._task: asyncio.Task | None = None

    async def __call__(self, rows: list, option: Any = None, cost: int = 0) -> list:
        """Return one result for each row."""
        waiting = _QueuedRows(rows, option, cost, asyncio.get_running_loop().create_future())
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

    async def _answer(self, batch: list[_QueuedRows]) -> None:
        batch = [waiting for waiting in batch if not waiting.answer.cancelled()]
        if not batch:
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
    """Yield runs of rows that each fill a batch, with their cost. A costlier row goes alone."""
    start = total = 0
    for place, cost in enumerate(costs):
        if total and total + cost > BATCH_COST:
            yield rows[start:place], total
            start, total = place, 0
        total += cost
    if rows:
        yield rows[start:], total
