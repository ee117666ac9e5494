"""Scoring a model on labelled rows, one batch at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from textprior.inference.dataset import Dataset
from textprior.labels.tally import Scored, Tally
from textprior.runtime.display import counted, listed
from textprior.runtime.errors import InputError, Parameter, warn
from textprior.table.columns import read_weights
from textprior.tasks.drift import Drift
from textprior.tasks.evaluate.slices import SliceColumn
from textprior.training.rows import Rows, aligned
from textprior.training.trained import Trained
from textprior.validation.intervals import sign_test

MOST_PROBABILITIES = 2_000_000  # held at once: with many classes, a batch is scored in pieces

Observer = Callable[[list[Scored]], None]
"""Sees each model's answers for each batch."""


class Evaluation:
    """A model's scores on the rows added so far, and a second model's on the same rows.

    wins, losses: rows on which the first model, or the second, did better.
    in_training: for each model, the rows that it also trained on.
    """

    def __init__(
        self,
        trained: Trained,
        against: Trained | None = None,
        *,
        top: int | None = None,
        by: Sequence[str] = (),
    ) -> None:
        if against is not None and against.labels.kind != trained.labels.kind:
            raise InputError(
                f"One of the two models gives {trained.labels.description}, and the other "
                f"{against.labels.description}, so their scores do not compare. Evaluate each by "
                "itself."
            )
        self.trained = trained
        self.models = [trained] if against is None else [trained, against]
        self.tallies = [empty_tally(model, top) for model in self.models]
        self.tally = self.tallies[0]
        self.by = [SliceColumn(given, trained.schema) for given in by]
        self.drift = Drift(trained)
        self.wins = self.losses = self.empty = self.ignored = 0
        self.in_training = [0] * len(self.tallies)
        self.observers: list[Observer] = []
        self._read, self._label = 0, trained.summary.label_column or "label"

    def add(self, frame: Any, labels: Any) -> None:
        known, first_row = self.trained.labels, self._read + 1
        tables = [model.schema.dataset(frame, first_row) for model in self.models]
        labels = known.as_column(labels)
        if len(labels) != len(tables[0]):
            raise InputError(
                f"There are {len(tables[0]):,} rows but {len(labels):,} labels. "
                "Give one for each row."
            )
        columns = [column.read(frame, first_row) for column in self.by]
        empty = known.is_empty(labels)
        ignored = known.is_ignored(labels) & ~empty
        self.empty += int(empty.sum())
        self.ignored += int(ignored.sum())
        kept, step = np.flatnonzero(~(empty | ignored)), MOST_PROBABILITIES // len(known)
        for start in range(0, len(kept), step):
            rows = kept[start : start + step]
            answers = [
                scored_rows(model, data.take(rows), labels.gather(rows), self._read + rows)
                for model, data in zip(self.models, tables, strict=True)
            ]
            self.count(answers, [cells[rows] for cells in columns])
            self.drift.add(answers[0].data)
            for place, (model, scored) in enumerate(zip(self.models, answers, strict=True)):
                self.in_training[place] += int(model.in_training(scored.data).sum())
        self._read, self._label = self._read + len(labels), labels.name

    def count(self, answers: list[Scored], by: Sequence[np.ndarray] = ()) -> None:
        """Add each model's answers for one batch, and the cells of the `by` columns."""
        terms = []
        for tally, scored in zip(self.tallies, answers, strict=True):
            tally.add(scored)
            terms.append(tally.terms(scored))
        for column, cells in zip(self.by, by, strict=True):
            column.slices.add(cells, terms)
        if len(terms) > 1:
            first, second = map(self.tally.row_merits, terms)
            self.wins += int(np.sum(first > second))
            self.losses += int(np.sum(second > first))
        for observer in self.observers:
            observer(answers)

    def finish(self) -> None:
        if not self.tally.rows:
            raise InputError(
                f"No row has a label to score in column {self._label!r}. Name the label column "
                "with ",
                Parameter("y"),
                "; for rows without labels, use predict.",
            )
        for caution in self.cautions():
            warn(caution)
        self.drift.warn()

    def cautions(self) -> list[str]:
        """What was left out, and what makes the scores look better or worse than they are."""
        tally, found = self.tally, []
        if self.empty:
            found.append(f"Left out {counted(self.empty, 'row')} with an empty label.")
        if self.ignored:
            rows = counted(self.ignored, "row")
            found.append(f"Left out {rows} with a label that training ignored.")
        if tally.unknown:
            found.append(
                f"The model was never trained on {listed(list(tally.unknown))}. "
                f"That counts as {counted(tally.unknown_errors, 'error')}."
            )
        for count, whose in zip(self.in_training, ("", "the second model's "), strict=False):
            if count:
                found.append(
                    f"{count:,} of the {tally.rows:,} scored rows ({count / tally.rows:.1%}) were "
                    f"also in {whose}training, so the scores may be too good. Score other rows."
                )
        return found

    def to_dict(self) -> dict[str, Any]:
        scores = self.tally.to_dict() | {
            "empty_labels": self.empty,
            "ignored_labels": self.ignored,
            "in_training": self.in_training[0],
            "unseen": {name: count / self.tally.rows for name, count in self.drift.unseen.items()},
        }
        if self.by:
            scores["by"] = [column.slices.to_dict(self.tally) for column in self.by]
        for other in self.tallies[1:]:
            scores |= {"against": other.to_dict(), "sign_test": self.sign_test()}
        return scores

    def sign_test(self) -> dict[str, Any]:
        """One-sided: `p_better` that the first model is the better, `p_worse` that it is not."""
        won = np.repeat([True, False], [self.wins, self.losses])
        return {
            "wins": self.wins,
            "losses": self.losses,
            "p_better": sign_test(won, ~won),
            "p_worse": sign_test(~won, won),
        }


def empty_tally(trained: Trained, top: int | None = None) -> Tally:
    """Return a model's scores on no rows."""
    counts = trained.summary.class_counts
    class_rows = np.array([counts[name] for name in trained.labels.names])
    return trained.labels.tally(trained.target, class_rows, trained.summary.rows, top)


def scored_rows(
    trained: Trained, data: Dataset, labels: pl.Series, positions: np.ndarray
) -> Scored:
    """Return a model's answers for rows that all have a label."""
    data = trained.labels.attach(data, labels)
    target, scores = trained.target, trained.scores(data)
    probabilities, novelty = target.probabilities(scores), target.novelty_of(data, scores)
    unknown = trained.labels.unknown(labels)
    return Scored(positions, data, unknown, probabilities, target.decide(probabilities), novelty)


def accuracy(trained: Trained, rows: Rows) -> float:
    """Over the rows whose label is neither empty nor one that training ignored."""
    data, known = trained.schema.dataset(rows.frame), trained.labels
    labels = aligned(rows.checked_labels(known), "labels", data)
    ignored = known.is_ignored(labels)
    weights = 1.0 - (known.is_empty(labels) | ignored)
    if rows.sample_weight is not None:
        weights *= read_weights(aligned(rows.sample_weight, "weights", data))
    if not weights.any():
        raise InputError("No row has a label to score. Check the labels.")
    right = right_rows(trained, trained.probabilities(data), labels)
    return float(np.average(right, weights=weights))


def right_rows(trained: Trained, probabilities: np.ndarray, labels: pl.Series) -> np.ndarray:
    """Return which rows get all of their labels and no other."""
    y = trained.labels.encode(labels)
    same = (trained.target.decide(probabilities) == y).reshape(len(y), -1).all(axis=1)
    return same & [not unknown for unknown in trained.labels.unknown(labels)]
