"""A kind of label that the source knows nothing of."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

from textprior import Predictor, TextClassifier, load
from textprior.inference.targets import Target
from textprior.labels import kinds
from textprior.labels.one_class import ClassTally, OneClass
from textprior.runtime.errors import InputError

HOURS = {"sunrise": "06:10", "lunch": "12:45", "dusk": "18:30", "owl": "23:59"}


@dataclass
class ClockTarget(Target):
    kind = "time of day"

    def _answers(self, probabilities, novelty):
        hours = np.array(self.classes)
        return super()._answers(probabilities, novelty) | {"night": probabilities @ (hours > 20)}


class ClockTally(ClassTally):
    def to_dict(self):
        hours = np.array(self.target.classes)
        gaps = sum(rows * abs(hours[a] - hours[b]) for (a, b), rows in self.pairs.items())
        return super().to_dict() | {"hours_off": float(gaps / self.rows)}

    def titles(self):
        return super().titles() | {"hours_off": "Hours off"}


@dataclass(frozen=True, eq=False)
class TimeOfDay(OneClass):
    """Cells are times such as 12:45, and a class is an hour."""

    kind = "time of day"
    description = "a time of day"
    metrics = ("hourly",)
    refused_settings = {"order": "Hours have their own."}  # noqa: RUF012

    @classmethod
    def is_chosen(cls, settings):
        return settings.get("metric") == "hourly"

    def as_column(self, values, name="label"):
        cells = super().as_column(values, name)
        return cells.str.head(2).cast(pl.Int64) if cells.dtype == pl.String else cells

    def measure(self, target, probabilities, rows, metric=None):
        return super().measure(target, probabilities, rows, metric or "accuracy")

    def merit(self, scores, rows, metric=None):
        return super().merit(scores, rows, metric or "accuracy")

    def uncalibrated(self):
        return ClockTarget(self.classes.tolist())

    def tally(self, target, class_rows, rows, top):
        return ClockTally(target, class_rows, rows, top)


def test_a_new_kind_trains_saves_evaluates_and_serves(monkeypatch, tmp_path):
    monkeypatch.setattr(kinds, "KINDS", [*kinds.KINDS, TimeOfDay])
    words = list(HOURS) * 30
    texts, times = [f"{word} w{n}" for n, word in enumerate(words)], list(map(HOURS.get, words))
    with pytest.raises(InputError, match="means nothing with a time of day"):
        TextClassifier(metric="hourly", order=[1, 2]).fit(texts, times)
    TextClassifier(metric="hourly").fit(texts, times).save(path := tmp_path / "m.tprior")

    model = load(path)
    assert model.classes_.tolist() == [6, 12, 18, 23]
    scores = model.evaluate(["lunch", "owl"], ["12:01", "18:00"])
    assert scores.to_dict()["hours_off"] == 2.5 and "Hours off" in str(scores)
    scores.report(tmp_path / "report.html")
    assert "Right on 50.0% of 2 rows" in (tmp_path / "report.html").read_text()

    [row] = Predictor.load(path).predict_rows(["owl"])
    assert row["prediction"] == 23 and row["night"] > 0.9
    pytest.importorskip("fastapi")
    from fastapi.testclient import TestClient

    from textprior.serve.app import create_app

    with TestClient(create_app(model), base_url="http://localhost") as client:
        for route in ("/predict", "/explain"):
            [served] = client.post(route, json={"rows": [{"text": "owl"}]}).json()["rows"]
            assert {name: served[name] for name in row} == pytest.approx(row)
