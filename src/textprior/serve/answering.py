"""A model's answers to request bodies, made in slices, so that the work can stop between them."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pydantic import TypeAdapter

from textprior.inference.predictor import as_rows
from textprior.serve import limits
from textprior.serve.batching import Batcher, slices
from textprior.serve.metrics import Metrics
from textprior.serve.parsing import Parser
from textprior.serve.schema import Refusal, Row
from textprior.tasks.explain import explain
from textprior.tasks.predict import columns_of
from textprior.training.trained import Trained

_ROW_COST = 200  # beyond its characters and its classes
_encode = TypeAdapter(Row).dump_json


class Answerer:
    """An answer is a list of JSON objects, one for each row."""

    def __init__(self, trained: Trained, metrics: Metrics) -> None:
        schema = trained.schema
        self.parse_predicted = Parser(schema, limits.ROWS, limits.ROW_CHARACTERS)
        self.parse_explained = Parser(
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
                _check_size(size := size + len(answer[-1]))
            return answer

    async def _predict(self, rows: list[Row], sizes: list[int], top: int | None) -> list[bytes]:
        classes = len(self._trained.target.classes)
        if len(rows) * min(classes, top or classes) > limits.ANSWER_PROBABILITIES:
            raise _too_large(f"{limits.ANSWER_PROBABILITIES:,} probabilities")
        answer, size = [], 0
        for part, cost in slices(rows, [size + classes + _ROW_COST for size in sizes]):
            answer += (encoded := await self._batcher(part, top, cost))
            _check_size(size := size + sum(map(len, encoded)))
        return answer

    def _predicted(self, rows: list[Row], top: int | None) -> list[bytes]:
        data = self._trained.schema.dataset(rows)
        columns = columns_of(self._trained, data, top)
        predictions, confidences = columns["prediction"].tolist(), columns["confidence"].tolist()
        self._metrics.count_rows(data, predictions, confidences)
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
                f"rows[{index}] is explained once for each of its {count} labels, which "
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
