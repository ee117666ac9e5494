"""Writing the HTML reports of `evaluate` and `train`."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from textprior.analysis.explaining import explain_rows
from textprior.analysis.inspection import inspection
from textprior.analysis.scoring import Evaluation, Scored
from textprior.analysis.tally import Tally
from textprior.report.evidence import ByFrequency, Evidence
from textprior.report.page import Rows, evaluation_page
from textprior.report.scores import Contestant, class_shares
from textprior.runtime.atomic import atomic_write
from textprior.runtime.display import counted, listed
from textprior.training.base import Validation
from textprior.training.trained import Trained

_MOST_PROBABILITIES = 2_000_000


class Collector:
    """An observer of scored batches that keeps what the page needs."""

    def __init__(self, models: Sequence[Trained], own_rows: bool = False) -> None:
        self.evidence = [Evidence(trained) for trained in models]
        self._commonest = class_shares(models[0]).argmax()
        # Of a field that both models read, the first one's training decides what is rare.
        seen = {name: one for trained in models[::-1] for name, one in trained.categories.items()}
        self.frequency = ByFrequency(seen, own_rows)

    def __call__(self, scored: Scored) -> None:
        answers = [scored] if scored.against is None else [scored, scored.against]
        fields: dict[str, np.ndarray] = {}
        for evidence, one in zip(self.evidence, answers, strict=True):
            evidence.add(one.data, one.probabilities, one.positions)
            fields = one.data.fields | fields
        baseline = scored.data.y == self._commonest
        self.frequency.add(fields, [*(one.correct for one in answers), baseline])

    def page(
        self, names: Sequence[str], tallies: Sequence[Tally], rows: Rows, test: dict | None = None
    ) -> str:
        models = [
            Contestant(name, evidence, tally.to_dict(), tally.pairs, tally.bins)
            for name, evidence, tally in zip(names, self.evidence, tallies, strict=True)
        ]
        trained = models[0].trained
        mistakes = [
            explain_rows(trained, one.data, one.probabilities)[0]
            for one in self.evidence[0].mistakes
        ]
        return evaluation_page(models, rows, self.frequency, inspection(trained), mistakes, test)


def scored_page(
    evaluation: Evaluation, collector: Collector, names: Sequence[str], source: str | None
) -> str:
    """names: the files of the models. source: the file of the rows, unless they were held out."""
    tallies = [tally for tally in (evaluation.tally, evaluation.against) if tally is not None]
    rows = Rows(source_name(source), _cautions(evaluation), numbered=source is not None)
    test = None if evaluation.against is None else evaluation.sign_test()
    return collector.page(_model_names(list(map(Path, names))), tallies, rows, test)


def report_validation(
    path: Path, trained: Trained, validation: Validation, name: Path, *, dev: bool
) -> None:
    """The page for the rows that tuned a model: `dev` rows, or else folds of its training rows."""
    data, collector, tally = validation.rows, Collector([trained], not dev), Tally(trained)
    if not dev and (data.groups is not None or data.times is not None):
        # Such a fold saw far less of a category than training did, often nothing.
        collector.frequency = ByFrequency({})
    blocks = 1 + validation.scores.size // _MOST_PROBABILITIES
    for block in np.array_split(np.arange(len(data)), blocks):
        rows, probabilities = (
            data.take(block),
            trained.target.probabilities(validation.scores[block]),
        )
        tally.add(probabilities, rows.y)
        labels = pl.Series(trained.labels.names).gather(rows.y)
        collector(Scored(block, labels, rows, probabilities, trained.target.decide(probabilities)))
    cautions = [
        "These rows also tuned and calibrated the model, so the scores lean a little high. "
        "For an independent score, evaluate it on other rows."
    ]
    if data.weights is not None:
        cautions.append("Training weighted the rows. Here each row counts once.")
    scored = Rows(validation.method, cautions, refitted=not dev)
    write_page(path, collector.page([name.name], [tally], scored))


def _cautions(evaluation: Evaluation) -> list[str]:
    tally, found = evaluation.tally, []
    for count, whose in (
        (evaluation.in_training, "the model"),
        (evaluation.in_other_training, "the second model"),
    ):
        if count:
            found.append(
                f"{count:,} of these rows ({count / tally.rows:.1%}) also trained {whose}, "
                "so its scores may be too good."
            )
    if tally.unknown:
        found.append(
            f"The model was never trained on {listed(list(tally.unknown))}, "
            f"which makes {counted(tally.unknown_rows, 'error')}."
        )
    if left_out := evaluation.empty + evaluation.ignored:
        found.append(f"Left out: {counted(left_out, 'row')} with an empty or an ignored label.")
    return found


def _model_names(paths: Sequence[Path]) -> list[str]:
    """File names without their folders, unless only the folders tell them apart."""
    names = [path.name for path in paths]
    return names if len(set(names)) == len(names) else list(map(str, paths))


def source_name(source: str | None) -> str:
    if source is None:
        return "held-out rows"
    return "standard input" if source == "-" else Path(source).name or source


def write_page(path: str | os.PathLike[str], page: str) -> None:
    with atomic_write(path) as file:
        file.write(page.encode())
