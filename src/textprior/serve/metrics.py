"""What /metrics counts: requests, and enough about the rows to see a model drift."""

import collections
import os
from functools import cache
from typing import Any

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from textprior.inference.dataset import Dataset
from textprior.inference.targets import label_name
from textprior.training.trained import Trained

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_CONFIDENCES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1)
_NOVELTIES = (0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.97, 0.99, 1)


class Metrics:
    """The server's counters. No label comes from a request, so the number of series is fixed."""

    def __init__(self, trained: Trained) -> None:
        self._registry = CollectorRegistry()
        self._categories = trained.categories
        own: dict[str, Any] = {"namespace": "textprior", "registry": self._registry}
        requests = Counter("requests", "Requests answered.", ["route", "status"], **own)
        seconds = Histogram("request_seconds", "Latency.", ["route"], buckets=_SECONDS, **own)
        classes = Counter("predictions", "Rows given each label.", ["label"], **own)
        blank = Counter("blank_fields", "Rows with no value.", ["field"], **own)
        unseen = Counter("unseen_fields", "Rows with only ids new to the model.", ["field"], **own)
        self._rows = Counter("rows", "Rows predicted.", **own)
        self._confidence = Histogram("confidence", "Of each row.", buckets=_CONFIDENCES, **own)
        self._target = target = trained.target
        if target.novelty is not None:
            self._novelty = Histogram("novelty", "Of each row.", buckets=_NOVELTIES, **own)
        self._tells_outside = bool(target.other) or target.novelty is not None
        if self._tells_outside:
            self._outside = Counter("outside_rows", "Rows taken to have no class.", **own)
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        self._classes = {one: classes.labels(label_name(one)) for one in trained.target.classes}
        self._blank = {name: blank.labels(name) for name in trained.schema.columns}
        self._unseen = {name: unseen.labels(name) for name in trained.schema.meta}

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests(route, status).inc()
        self._seconds(route).observe(seconds)

    def count_rows(self, data: Dataset, columns: dict[str, np.ndarray]) -> None:
        """Count some rows, with the columns that `predict` gave them."""
        self._rows.inc(len(data))
        labels = self._target.classes_in(columns["prediction"])
        for label, count in collections.Counter(labels).items():
            self._classes[label].inc(count)
        for confidence in map(float, columns.get("confidence", ())):
            self._confidence.observe(confidence)
        novelty = columns.get("novelty")
        if novelty is not None:
            for value in novelty[~np.isnan(novelty)].tolist():
                self._novelty.observe(value)
        if self._tells_outside:
            self._outside.inc(int(self._target.is_outside_in(columns).sum()))
        for name, texts in data.texts.items():
            self._blank[name].inc(sum(not text or text.isspace() for text in texts))
        for name, cells in data.fields.items():
            known, filled = self._categories[name].index, list(filter(None, cells))
            self._blank[name].inc(len(cells) - len(filled))
            self._unseen[name].inc(sum(not any(one in known for one in ids) for ids in filled))
        for name, values in data.numbers.items():
            self._blank[name].inc(int(np.isnan(values).sum()))
        for name, vectors in data.embeddings.items():
            self._blank[name].inc(int(np.sum(~vectors.any(axis=1))))

    def text(self) -> bytes:
        """Return the metrics in Prometheus' format, summed over the workers."""
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            return generate_latest(self._registry)
        all_workers = CollectorRegistry()
        MultiProcessCollector(all_workers)
        return generate_latest(all_workers)
