"""Scoring a model on labelled rows, one batch at a time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from textprior.evaluation.significance import sign_test
from textprior.models.drift import Drift
from textprior.models.trained import Trained
from textprior.runtime.errors import InputError, warn
from textprior.table.cells import tidy
from textprior.table.dataset import Dataset
from textprior.table.display import counted, listed
from textprior.table.labels import is_empty, matches
from textprior.workflows.tally import Tally
from textprior.workflows.training import named_column

_MOST_PROBABILITIES = 2_000_000  # held at once: with many classes, a batch is scored in pieces


@dataclass(frozen=True)
class Scored:
    """One model's answers for a batch.

    positions: each row's place in the input, from 0, counting the rows that were left out.
    labels: the labels as the input has them. `data.y` holds their classes, or -1.
    against: the second model's answers for the same rows.
    """

    positions: np.ndarray
    labels: pl.Series
    data: Dataset
    probabilities: np.ndarray
    predicted: np.ndarray
    against: "Scored | None" = None

    @property
    def correct(self) -> np.ndarray:
        return self.predicted == self.data.y


Observer = Callable[[Scored], None]


class Evaluation:
    """A model's scores on the rows added so far, and a second model's on the same rows.

    wins, losses: rows that only the first model, or only the second, got right.
    """

    def __init__(
        self,
        trained: Trained,
        *,
        label: str | None = None,
        top: int | None = None,
        against: Trained | None = None,
        observers: Sequence[Observer] = (),
    ) -> None:
        self.trained = trained
        self.label = label or label_column(trained)
        self.tally = Tally(trained, top)
        self.against = None if against is None else Tally(against, top)
        self.drift = Drift(trained)
        self.wins = self.losses = self.empty = self.ignored = 0
        self.in_training = self.in_other_training = 0
        self._observers = observers
        self._read = 0

    def add(self, frame: pl.DataFrame) -> None:
        for piece in frame.iter_slices(_MOST_PROBABILITIES // len(self.trained.labels)):
            self._add(piece)

    def warn(self) -> None:
        """Say what was left out, and what makes the scores look better or worse than they are."""
        rows, unknown = self.tally.rows, self.tally.unknown
        if self.empty:
            warn(f"Left out {counted(self.empty, 'row')} with an empty label.")
        if self.ignored:
            warn(f"Left out {counted(self.ignored, 'row')} with a label that training ignored.")
        if unknown:
            count = self.tally.unknown_rows
            warn(
                f"The model was never trained on {listed(list(unknown))}. "
                f"That counts as {counted(count, 'error')}."
            )
        for count, whose in (
            (self.in_training, ""),
            (self.in_other_training, "the second model's "),
        ):
            if count:
                warn(
                    f"{count:,} of the {rows:,} scored rows ({count / rows:.1%}) were also in "
                    f"{whose}training, so the scores may be too good. Score other rows."
                )
        self.drift.warn()

    def to_dict(self) -> dict[str, Any]:
        scores = self.tally.to_dict() | {
            "empty_labels": self.empty,
            "ignored_labels": self.ignored,
            "in_training": self.in_training,
            "unseen": {name: count / self.tally.rows for name, count in self.drift.unseen.items()},
        }
        if self.against is not None:
            scores["against"] = self.against.to_dict()
            scores["sign_test"] = self.sign_test()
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

    def _add(self, frame: pl.DataFrame) -> None:
        labels = named_column(frame, self.label, "--label")
        empty = is_empty(labels)
        ignored = matches(labels, self.trained.summary.get("ignored_labels", [])) & ~empty
        self.empty += int(empty.sum())
        self.ignored += int(ignored.sum())
        kept = np.flatnonzero(~(empty | ignored))
        positions, self._read = self._read + kept, self._read + len(frame)
        if not len(kept):
            return
        if len(kept) < len(frame):
            frame, labels = frame[kept], labels.gather(kept)

        scored = _score(self.tally, frame, labels, positions)
        self.in_training += int(self.trained.in_training(scored.data).sum())
        self.drift.add(scored.data)
        if self.against is not None:
            other = _score(self.against, frame, labels, positions)
            self.in_other_training += int(self.against.trained.in_training(other.data).sum())
            self.wins += int(np.sum(scored.correct & ~other.correct))
            self.losses += int(np.sum(other.correct & ~scored.correct))
            scored = replace(scored, against=other)
        for observer in self._observers:
            observer(scored)


def evaluate(trained: Trained, batches: Iterable[pl.DataFrame], **options: Any) -> Evaluation:
    """Score all the batches and give the warnings. `options` are those of `Evaluation`."""
    evaluation = Evaluation(trained, **options)
    for frame in batches:
        evaluation.add(frame)
    if not evaluation.tally.rows:
        raise InputError(
            f"No row has a label to score in column {evaluation.label!r}. Name the label column "
            "with --label; for rows without labels, use `textprior predict`."
        )
    evaluation.warn()
    return evaluation


def label_column(trained: Trained) -> str:
    """The name that the labels had in training, where that was from a file."""
    return trained.summary.get("label_column", "label")


def _score(tally: Tally, frame: pl.DataFrame, labels: pl.Series, positions: np.ndarray) -> Scored:
    trained = tally.trained
    data = replace(trained.schema.dataset(frame), labels=trained.labels.encode(labels))
    probabilities = trained.probabilities(data)
    tally.add(probabilities, data.y, [tidy(label) for label in labels.filter(data.y < 0)])
    return Scored(positions, labels, data, probabilities, trained.decide(probabilities))
