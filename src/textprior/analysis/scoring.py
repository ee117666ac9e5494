"""Scoring a model on labelled rows, one batch at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from textprior.analysis.drift import Drift
from textprior.analysis.tally import Tally
from textprior.evaluation.significance import sign_test
from textprior.inference.cells import tidy
from textprior.inference.dataset import Dataset
from textprior.runtime.display import counted, listed
from textprior.runtime.errors import InputError, warn
from textprior.table.labels import is_empty, matches
from textprior.training.plan import aligned
from textprior.training.trained import Trained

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
        against: Trained | None = None,
        *,
        top: int | None = None,
        observers: Sequence[Observer] = (),
    ) -> None:
        self.trained = trained
        self.tally = Tally(trained, top)
        self.against = None if against is None else Tally(against, top)
        self.drift = Drift(trained)
        self.wins = self.losses = self.empty = self.ignored = 0
        self.in_training = self.in_other_training = 0
        self._observers = observers
        self._read, self._label = 0, label_column(trained)

    def add(self, frame: Any, labels: Any) -> None:
        tallies = [self.tally] if self.against is None else [self.tally, self.against]
        tables = [tally.trained.schema.dataset(frame) for tally in tallies]
        labels = aligned(labels, "labels", tables[0])
        empty = is_empty(labels)
        ignored = matches(labels, self.trained.summary.get("ignored_labels", [])) & ~empty
        self.empty += int(empty.sum())
        self.ignored += int(ignored.sum())
        kept, step = (
            np.flatnonzero(~(empty | ignored)),
            _MOST_PROBABILITIES // len(self.trained.labels),
        )
        for start in range(0, len(kept), step):
            rows = kept[start : start + step]
            own = labels.gather(rows), self._read + rows
            self._count(
                *(
                    _score(one, data.take(rows), *own)
                    for one, data in zip(tallies, tables, strict=True)
                )
            )
        self._read, self._label = self._read + len(labels), labels.name

    def finish(self) -> None:
        """Say what was left out, and what makes the scores look better or worse than they are."""
        if not self.tally.rows:
            raise InputError(
                f"No row has a label to score in column {self._label!r}. Name the label column "
                "with --label; for rows without labels, use `textprior predict`."
            )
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

    def _count(self, scored: Scored, other: Scored | None = None) -> None:
        self.in_training += int(self.trained.in_training(scored.data).sum())
        self.drift.add(scored.data)
        if self.against is not None and other is not None:
            self.in_other_training += int(self.against.trained.in_training(other.data).sum())
            self.wins += int(np.sum(scored.correct & ~other.correct))
            self.losses += int(np.sum(other.correct & ~scored.correct))
        for observer in self._observers:
            observer(replace(scored, against=other))


def label_column(trained: Trained) -> str:
    """The name that the labels had in training, where that was from a file."""
    return trained.summary.get("label_column", "label")


def _score(tally: Tally, data: Dataset, labels: pl.Series, positions: np.ndarray) -> Scored:
    trained = tally.trained
    data = replace(data, labels=trained.labels.encode(labels))
    probabilities = trained.probabilities(data)
    tally.add(probabilities, data.y, [tidy(label) for label in labels.filter(data.y < 0)])
    return Scored(positions, labels, data, probabilities, trained.target.decide(probabilities))
