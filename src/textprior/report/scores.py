"""A report's headline scores, each with its interval and its baseline."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from textprior.evaluation.metrics import macro_f1, measure
from textprior.report.evidence import Evidence
from textprior.report.intervals import Interval, macro_f1_interval, mean_interval, share_interval
from textprior.training.trained import Trained


@dataclass(frozen=True)
class Contestant:
    """A model and its results.

    scores: what `evaluate --json` prints. pairs: {(true class, predicted class): rows}.
    bins: (3, bins): rows, summed confidence and correct rows, by confidence.
    """

    name: str
    evidence: Evidence
    scores: dict[str, Any]
    pairs: Mapping[tuple[int, int], int]
    bins: np.ndarray

    @property
    def trained(self) -> Trained:
        return self.evidence.trained


class Headline(NamedTuple):
    """estimates: (value, interval) for each contestant that has this score."""

    title: str
    meaning: str
    format: str
    estimates: list[tuple[float | None, Interval | None]]
    baseline: float | None


def headlines(models: list[Contestant]) -> list[Headline]:
    baseline, intervals = baseline_scores(models[0]), [_intervals(model) for model in models]
    top = models[0].scores.get("top")
    named = [
        ("accuracy", "Accuracy", "Share of rows that it gets right.", ".1%"),
        ("macro_f1", "Macro F1", "Each class counts alike. Higher is better.", ".3f"),
        ("log_loss", "Log loss", "Quality of the probabilities. Lower is better.", ".3f"),
        ("rmse", "RMSE", "Typical distance from the label. Lower is better.", ".3f"),
        ("top_accuracy", f"Top-{top} accuracy", f"The label is among its best {top}.", ".1%"),
    ]
    return [
        Headline(
            title,
            meaning,
            spec,
            [
                (m.scores.get(key), found.get(key))
                for m, found in zip(models, intervals, strict=True)
            ],
            baseline.get(key),
        )
        for key, title, meaning, spec in named
        if key in models[0].scores
    ]


def class_shares(trained: Trained) -> np.ndarray:
    """Of the training rows. The baseline gives every row these as its probabilities."""
    counts = np.array([trained.summary["class_counts"][name] for name in trained.labels.names])
    return counts / counts.sum()


def baseline_scores(model: Contestant) -> dict[str, float]:
    shares, values = class_shares(model.trained), model.trained.labels.values
    rows = np.bincount([truth for truth, _ in model.pairs], list(model.pairs.values()))
    # One row stands for each class, weighted by the class's size.
    classes = np.arange(len(rows))
    y = np.where(classes < len(shares), classes, -1)
    guesses = np.broadcast_to(shares, (len(y), len(shares)))
    metrics = ["accuracy", "log_loss", *([] if values is None else ["rmse"])]
    scores = {metric: measure(metric, guesses, y, values, rows) for metric in metrics}
    commonest = np.argsort(-shares, kind="stable")[: model.scores.get("top", 1)]
    return scores | {
        "macro_f1": macro_f1(np.full(len(y), commonest[0]), classes, rows),
        "top_accuracy": float(rows[np.isin(classes, commonest)].sum() / rows.sum()),
    }


def _intervals(model: Contestant) -> dict[str, Interval | None]:
    rows, squares = model.scores["rows"], mean_interval(model.evidence.errors)
    shares: dict[str, Interval | None] = {
        key: share_interval(round(model.scores[key] * rows), rows)
        for key in ("accuracy", "top_accuracy")
        if key in model.scores
    }
    return {
        **shares,
        "macro_f1": macro_f1_interval(model.pairs),
        "log_loss": mean_interval(model.evidence.losses),
        "rmse": None if squares is None else (squares[0] ** 0.5, squares[1] ** 0.5),
    }
