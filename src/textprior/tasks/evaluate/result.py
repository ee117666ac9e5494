"""The result of scoring a model, as users receive it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from textprior.report.page import evaluation_page
from textprior.report.results import Report, ScoredRows
from textprior.report.text import score_lines
from textprior.tasks.evaluate.diagnostics import Diagnostics
from textprior.tasks.evaluate.reporting import report_of, source_name, write_page
from textprior.tasks.evaluate.scoring import Evaluation
from textprior.training.trained import Trained

_FEWEST_FRESH_ROWS = 30


@dataclass(frozen=True, repr=False)
class EvaluationResult:
    """A model's scores on labelled rows. Print it, or show it in a notebook."""

    _evaluation: Evaluation
    _diagnostics: Diagnostics | None
    _models: list[str]  # their names
    _source: str | None  # of the rows; None if they were held out of training

    def to_dict(self) -> dict[str, Any]:
        """What `textprior evaluate --json` prints."""
        return self._evaluation.to_dict()

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the scores, their charts and the worst mistakes as one HTML file."""
        write_page(path, evaluation_page(self._report()))

    def _report(self) -> Report:
        assert self._diagnostics is not None
        source, cautions = self._source, self._evaluation.cautions()
        rows = ScoredRows(
            source_name(source), cautions, numbered=source is not None, file=self._fresh_file()
        )
        return report_of(self._evaluation, self._diagnostics, self._models, rows)

    def _fresh_file(self) -> str | None:
        """Return the rows' file, unless it was a pipe or has too few new rows to calibrate on."""
        evaluation = self._evaluation
        new_rows = evaluation.tally.rows - evaluation.in_training[0]
        if self._source is None or new_rows < max(_FEWEST_FRESH_ROWS, evaluation.in_training[0]):
            return None
        path = Path(self._source)
        return self._source if path.is_file() or path.is_dir() else None

    def __repr__(self) -> str:
        noun = "row" if self._source else "held-out row"
        return "\n".join(score_lines(self._evaluation.tally, self.to_dict(), noun, self._models))

    def _repr_html_(self) -> str:
        # These two classes keep a notebook from typesetting $…$ in users' text.
        return f'<pre class="tex2jax_ignore mathjax_ignore">{escape(repr(self))}</pre>'


def evaluate(
    models: list[Trained],
    batches: Iterable[tuple[Any, Any]],
    names: Sequence[object],
    source: str | None,
    *,
    top: int | None = None,
    by: str | Sequence[str] | None = None,
    for_report: bool = True,
) -> EvaluationResult:
    """Score one model, or two side by side, on batches of (rows, labels), and give the warnings."""
    columns: Any = [] if by is None else by if isinstance(by, list | tuple) else [by]
    evaluation = Evaluation(*models, top=top, by=columns)
    diagnostics = Diagnostics(evaluation) if for_report else None
    evaluation.observers += [diagnostics] if diagnostics else []
    for rows, labels in batches:
        evaluation.add(rows, labels)
    evaluation.finish()
    return EvaluationResult(evaluation, diagnostics, list(map(str, names)), source)
