"""New calibration and thresholds for a fitted model, from a labelled sample of its traffic."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from textprior.inference.dataset import Dataset
from textprior.labels.base import LabelKind
from textprior.runtime.display import counted, listed
from textprior.runtime.errors import InputError, Parameter, warn
from textprior.training.novelty import HeldAnswers, with_traffic
from textprior.training.rows import Rows, aligned
from textprior.training.settings import check_goal
from textprior.training.trained import Trained
from textprior.validation.copies import text_hashes, with_copies

_FEWEST_ROWS = 30
_ROWS_OF_A_RECURRING_TEXT = 5  # such a text is a part of the traffic, though training had it too
_MOST_TRAINING_SHARE = 0.9
_SCORES_BEFORE = ("log_loss", "coverage", "precision", "range_coverage")


def recalibrate(
    trained: Trained, frame: Any, labels: Any, target_precision: float | None, per_class: bool
) -> Trained:
    """Return the same weights with a new calibration, and thresholds for `target_precision`."""
    check_goal(target_precision, per_class)
    kind, summary = trained.labels, trained.summary
    if target_precision is not None and "target_precision" in kind.refused_settings:
        kind.refuse("target_precision")
    rows, left_out = _labelled_rows(trained, frame, labels)
    in_training = trained.fingerprints.has_rows(rows)
    recurring = _recurring(rows)
    _require_traffic(in_training, recurring)
    scores = trained.scores(rows)

    # The model is too sure of a row that it has learnt and that will hardly come again.
    typical = np.flatnonzero(~in_training | recurring)
    if len(typical) < _FEWEST_ROWS:
        raise InputError(
            f"Too few rows to calibrate on: {len(typical):,} are labelled and were not in "
            f"training. Give at least {_FEWEST_ROWS}, and better hundreds."
        )
    target = kind.calibrate(scores[typical], rows.take(typical), summary.class_shares)
    target = with_traffic(target, trained.target, rows.take(typical), scores[typical])
    if target_precision is not None:
        repeated, novelty = trained.fingerprints.has_texts(rows), target.novelty_of(rows, scores)
        held = HeldAnswers(kind, rows, target.probabilities(scores), novelty, repeated)
        target = held.with_limit_and_thresholds(target, target_precision, per_class)

    def judged(one: Any) -> dict[str, Any]:
        probabilities = one.probabilities(scores)
        loss = kind.measure(one, probabilities, rows, "log_loss")
        accepted = kind.acceptance(one, probabilities, rows, one.novelty_of(rows, scores))
        return {"log_loss": loss, **accepted}

    before, after = judged(trained.target), judged(target)
    before = {key: value for key, value in before.items() if key in _SCORES_BEFORE}
    facts = {
        "rows": len(rows),
        **left_out,
        "in_training": int(in_training.sum()),
        "log_loss": after.pop("log_loss"),
        "before": before,
    }
    if target.other or target.novelty is not None:
        facts["outside_rows"] = int(target.has_no_class(rows.y).sum())
    summary = replace(summary, acceptance=after, calibration=facts)
    return replace(trained, target=target, summary=summary)


def _labelled_rows(trained: Trained, frame: Any, labels: Any) -> tuple[Dataset, dict[str, int]]:
    """Return the rows that have a label, and the counts of those that are left out."""
    data, kind = trained.schema.dataset(frame), trained.labels
    cells = aligned(Rows(frame, labels).checked_labels(kind), "labels", data)
    empty = kind.is_empty(cells)
    ignored = kind.is_ignored(cells) & ~empty
    if empty.any():
        warn(f"Left out {counted(int(empty.sum()), 'row')} with an empty label.")
    if ignored.any():
        warn(f"Left out {counted(int(ignored.sum()), 'row')} with a label that training ignored.")
    kept = np.flatnonzero(~(empty | ignored))
    if len(kept) < _FEWEST_ROWS:
        raise InputError(
            f"Too few rows to calibrate on: {len(kept):,} of the {len(data):,} are labelled. "
            f"Give at least {_FEWEST_ROWS}, and better hundreds."
        )
    rows = kind.attach(data.take(kept), cells.gather(kept))
    _check_labels(kind, cells.gather(kept), rows.y)
    left_out = {"empty_labels": int(empty.sum()), "ignored_labels": int(ignored.sum())}
    return with_copies(rows), left_out


def _check_labels(kind: LabelKind, cells: pl.Series, y: np.ndarray) -> None:
    """Rows of a new class stay, because they will come in service too, and be answered wrongly."""
    known = kind.is_known(y)
    if not known.any():
        raise InputError(
            f"No row has a label that the model knows, such as {listed(kind.names, 3)}. "
            "Check the labels given as ",
            Parameter("y"),
            ", or train on these labels.",
        )
    unknown = dict.fromkeys(name for names in kind.unknown(cells) for name in names)
    if unknown:
        errors = counted(int(np.sum(~known)), "error")
        effect = "They are left out." if known.all() else f"That counts as {errors}."
        warn(f"The model was never trained on {listed(list(unknown))}. {effect}")


def _recurring(rows: Dataset) -> np.ndarray:
    _, codes, sizes = np.unique(text_hashes(rows), return_inverse=True, return_counts=True)
    return sizes[codes] >= _ROWS_OF_A_RECURRING_TEXT


def _require_traffic(in_training: np.ndarray, recurring: np.ndarray) -> None:
    """Refuse the training table. Real traffic may repeat stock texts, but hardly the rare ones."""
    rare = in_training[~recurring]
    if len(rare) < _FEWEST_ROWS and recurring.any():
        return
    if min(rare.mean(), in_training.mean()) >= _MOST_TRAINING_SHARE:
        raise InputError(
            f"The model trained on {in_training.sum():,} of these {len(in_training):,} rows, so "
            "they are no sample of its traffic. Label a random sample of newer rows, and give that."
        )
