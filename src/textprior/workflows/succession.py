"""A new model beside the one that it is to replace."""

import numpy as np

from textprior.analysis.result import EvaluationResult, evaluate
from textprior.runtime.errors import InputError, warn
from textprior.training.trained import Trained
from textprior.workflows.holdout import Labelled


def on_fresh_rows(
    new: Trained, earlier: Trained, held: Labelled, names: list[object]
) -> EvaluationResult | None:
    """Both models' scores on the `held` rows that neither trained on, if they can be compared."""
    frame, labels = held
    try:
        if new.labels.multilabel != earlier.labels.multilabel:
            raise InputError("Only one of them gives several labels a row.")
        seen = [model.in_training(model.schema.dataset(frame)) for model in (new, earlier)]
        fresh = np.flatnonzero(~(seen[0] | seen[1]))
        if not len(fresh):
            raise InputError("One of them trained on every held-out row. Add newer rows.")
        rows = [(frame[fresh], labels[fresh])]
        return evaluate([new, earlier], rows, names, None, for_report=False)
    except InputError as error:  # the new model is saved by now, and is none the worse
        warn(f"The model is not compared with {names[1]}. {error}")
        return None
