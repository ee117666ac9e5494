"""What a report keeps of the scored rows: counts and a few examples, however many there are."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset, objects
from textprior.labels.tally import Scored
from textprior.report.results import FREQUENCY_BANDS
from textprior.tasks.evaluate.scoring import Evaluation
from textprior.tasks.evaluate.slices import OTHERS, Slices

MOST_FIELDS = 8
_MISTAKES = 8
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 200, 1_000
_FEWEST_IN_SLICE = 10
_LEAST_SHORTFALL = 0.02  # on a million rows, any difference is significant


class Mistake(NamedTuple):
    confidence: float
    position: int  # in the input, from 0
    answer: int
    data: Dataset
    probabilities: np.ndarray
    unknown: list[str]


class RowSample:
    """The same few rows, spread over the whole input, however it is cut into batches."""

    def __init__(self) -> None:
        self.rows: Dataset | None = None
        self._keys = np.zeros(0)

    def add(self, scored: Scored) -> None:
        keys = scored.positions * 0.6180339887498949 % 1
        new = np.argsort(keys)[:_SAMPLE_ROWS]
        rows = scored.data.take(new)
        texts = {
            name: objects([text[:_SAMPLE_CHARACTERS] for text in own])
            for name, own in rows.texts.items()
        }
        rows, keys = replace(rows, texts=texts), np.append(self._keys, keys[new])
        kept = np.argsort(keys)[:_SAMPLE_ROWS]
        self.rows = (rows if self.rows is None else self.rows.followed_by(rows)).take(kept)
        self._keys = keys[kept]


class Diagnostics:
    """An observer of an evaluation.

    mistakes: the first model's surest. slices: by each column that it reads, and by length.
    asked: the slices that the user named, which the evaluation itself adds up.
    frequencies: by how many training rows shared a row's category; of several, its commonest.
    own_rows: the scored rows were training rows, and each must not count itself.
    """

    def __init__(self, evaluation: Evaluation, own_rows: bool = False) -> None:
        self.tallies, self.own_rows = evaluation.tallies, own_rows
        self.samples = [RowSample() for _ in self.tallies]
        self.mistakes: list[Mistake] = []
        self.sure_errors = 0
        schema = evaluation.trained.schema
        self.slices = [
            *(Slices(name) for name in schema.meta),
            *(Slices(name, "range") for name in schema.number),
            *(Slices(name, "period") for name in schema.date),
        ]
        self.asked = [column.slices for column in evaluation.by]
        self.lengths = Slices("text length", "range")
        # Of a field that both models read, the first one's training decides what is rare.
        self._seen = {k: v for one in evaluation.models[::-1] for k, v in one.categories.items()}
        self.frequencies = {name: Slices(name) for name in list(self._seen)[:MOST_FIELDS]}

    def __call__(self, answers: list[Scored]) -> None:
        first, data = self.tallies[0], answers[0].data
        terms = [tally.terms(one) for tally, one in zip(self.tallies, answers, strict=True)]
        for slices in self.slices:
            slices.add((data.fields | data.numbers)[slices.column], terms)
        lengths = [sum(map(len, texts)) for texts in zip(*data.texts.values(), strict=True)]
        self.lengths.add(np.array(lengths), terms)
        baseline = first.terms(replace(answers[0], predicted=first.baseline_answers(len(data))))
        fields = answers[-1].data.fields | data.fields
        for name, slices in self.frequencies.items():
            bands = frequency_bands(self._seen[name], fields[name], self.own_rows)
            slices.add(bands, [*terms, baseline])
        for sample, scored in zip(self.samples, answers, strict=True):
            sample.add(scored)
        self._add_mistakes(answers[0])

    def weak_slices(self) -> tuple[list[dict[str, Any]], int]:
        """Return the slices that are worse than the whole beyond luck, and how many were tried.

        Those that the user asked for come first. They are tested apart from the others, whose
        number would otherwise hide them.
        """
        asked = self._testable(self.asked)
        named = {(one.column, one.kind) for one in self.asked}
        unnamed = [one for one in self.slices if (one.column, one.kind) not in named]
        others = self._testable([*unnamed, self.lengths, *self.frequencies.values()])
        return self._significant(asked) + self._significant(others), len(asked) + len(others)

    def _testable(self, columns: list[Slices]) -> list[tuple[float, dict[str, Any]]]:
        """Return each slice of enough rows, with the p of a one-sided test."""
        tally, tested = self.tallies[0], []
        for slices in columns:
            for value, (rows, sums) in slices.groups()[1].items():
                estimate = tally.estimate(sums[0])
                if rows < _FEWEST_IN_SLICE or estimate[tally.metric] is None or value == OTHERS:
                    continue
                if slices in self.frequencies.values() and value != "unseen":
                    value = f"seen {value} times"
                found = {"column": slices.column, "value": value, "rows": rows, **estimate}
                tested.append((tally.chance_of_slice(sums[0]), found))
        return tested

    def _significant(self, tested: list[tuple[float, dict[str, Any]]]) -> list[dict[str, Any]]:
        """Return, worst first, what passes at a false discovery rate of 5% (Benjamini–Hochberg)."""
        tally = self.tallies[0]
        tested = sorted(tested, key=lambda one: one[0])
        passed = [n for n, (p, _) in enumerate(tested, start=1) if p <= 0.05 * n / len(tested)]
        weak = [one for _, one in tested[: max(passed, default=0)]]
        weak = [one for one in weak if tally.shortfall(one[tally.metric]) >= _LEAST_SHORTFALL]
        return sorted(weak, key=lambda one: -tally.shortfall(one[tally.metric]))

    def _add_mistakes(self, scored: Scored) -> None:
        answers, confidence = self.tallies[0].surest_errors(scored)
        self.sure_errors += int(np.sum(confidence >= self.tallies[0].sure))
        for row in np.argsort(-confidence, kind="stable")[:_MISTAKES].tolist():
            if confidence[row]:
                what = float(confidence[row]), int(scored.positions[row]), int(answers[row])
                own = scored.data.take(np.array([row])), scored.probabilities[[row]]
                self.mistakes.append(Mistake(*what, *own, scored.unknown[row]))
        self.mistakes = sorted(self.mistakes, key=lambda one: -one.confidence)[:_MISTAKES]


def frequency_bands(seen: Categories, cells: np.ndarray, own_rows: bool) -> np.ndarray:
    """Each row's key in `FREQUENCY_BANDS`, as a cell of a field."""
    pointers, codes = seen.codes(cells)
    often = np.zeros(len(cells), dtype=np.int64)
    owners = np.repeat(np.arange(len(often)), np.diff(pointers))
    np.maximum.at(often, owners, seen.counts[codes] - own_rows)
    bands = objects([(name,) for name in FREQUENCY_BANDS])
    return bands[np.digitize(often, list(FREQUENCY_BANDS.values())) - 1]
