"""The result of scoring a model, as users receive it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from textprior.analysis.reporting import Collector, scored_page, write_page
from textprior.analysis.scoring import Evaluation
from textprior.report.score_lines import score_lines
from textprior.training.trained import Trained


@dataclass(frozen=True, repr=False)
class EvaluationResult:
    """A model's scores on labelled rows. Print it, or show it in a notebook."""

    _evaluation: Evaluation
    _collector: Collector | None
    _models: list[str]  # their names
    _source: str | None  # of the rows; None if they were held out of training

    def to_dict(self) -> dict[str, Any]:
        """What `textprior evaluate --json` prints."""
        return self._evaluation.to_dict()

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the scores, their charts and the worst mistakes as one HTML file."""
        assert self._collector is not None
        write_page(path, scored_page(self._evaluation, self._collector, self._models, self._source))

    def __repr__(self) -> str:
        noun = "row" if self._source else "held-out row"
        return "\n".join(score_lines(self.to_dict(), noun, self._models))

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def evaluate(
    models: list[Trained],
    batches: Iterable[tuple[Any, Any]],
    names: Sequence[object],
    source: str | None,
    *,
    top: int | None = None,
    for_report: bool = True,
) -> EvaluationResult:
    """Score one model, or two side by side, on batches of (rows, labels), and give the warnings."""
    collector = Collector(models) if for_report else None
    evaluation = Evaluation(*models, top=top, observers=[collector] if collector else [])
    for rows, labels in batches:
        evaluation.add(rows, labels)
    evaluation.finish()
    return EvaluationResult(evaluation, collector, list(map(str, names)), source)
