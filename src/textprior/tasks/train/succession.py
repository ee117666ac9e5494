"""A new model on held-out rows, and beside the one that it is to replace."""

from typing import Any

import numpy as np
import polars as pl

from textprior.runtime.errors import InputError, warn
from textprior.tasks.evaluate.result import EvaluationResult, evaluate
from textprior.training.rows import Rows
from textprior.training.trained import Trained


def on_fresh_rows(
    new: Trained, earlier: Trained, held: tuple[pl.DataFrame, pl.Series], names: list[object]
) -> EvaluationResult | None:
    """Both models' scores on the `held` rows that neither trained on, if they can be compared."""
    frame, labels = held
    try:
        if new.labels.kind != earlier.labels.kind:
            kinds = new.labels.description, earlier.labels.description
            raise InputError(f"One of them gives {kinds[0]}, and the other {kinds[1]}.")
        seen = [model.in_training(model.schema.dataset(frame)) for model in (new, earlier)]
        fresh = np.flatnonzero(~(seen[0] | seen[1]))
        if not len(fresh):
            raise InputError("One of them trained on every held-out row. Add newer rows.")
        rows = [(frame[fresh], labels[fresh])]
        return evaluate([new, earlier], rows, names, None, for_report=False)
    except InputError as error:  # the new model is none the worse for it
        warn(f"The model is not compared with {names[1]}. {error}")
        return None


def held_out_scores(new: Trained, earlier: Trained | None, held: Rows) -> dict[str, Any]:
    """What `fit(holdout=)` adds to the summary."""
    rows = held.frame, held.labels
    names: list[object] = ["this model", "the earlier model"]
    scores: dict[str, Any] = {
        "holdout": evaluate([new], [rows], names[:1], None, for_report=False).to_dict()
    }
    if earlier is not None:
        both = on_fresh_rows(new, earlier, rows, names)
        scores["like_holdout"] = both and both.to_dict()
    return scores
