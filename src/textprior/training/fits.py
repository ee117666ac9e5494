"""One fit of a learner, and the calibration of its scores."""

from dataclasses import dataclass, replace

import numpy as np

from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.inference.model import Model
from textprior.inference.predictor import linked_scores
from textprior.inference.targets import Target
from textprior.labels.base import LabelKind
from textprior.runtime.jobs import run_in_threads
from textprior.training.base import Task, Trainer, Validation
from textprior.validation.copies import Fingerprints, units_by_class

_LEAST_VALIDATED_SHARE = 0.2  # of the rows; below it, a score would mostly count absent classes


@dataclass(frozen=True)
class Fit:
    """A fitted model, before calibration, and what its training rows were like.

    labels: the kind as it scores the validation rows.
    sample: the training rows, or some of them where they were on disk.
    class_counts: the rows of each class. class_shares: their shares of the weight.
    passes: the rows of each pass over a table on disk.
    """

    model: Model
    labels: LabelKind
    validation: Validation
    categories: dict[str, Categories]
    fingerprints: Fingerprints
    sample: Dataset
    rows: int
    class_counts: np.ndarray
    class_shares: np.ndarray
    passes: list[int] | None = None

    def scores(self, data: Dataset) -> np.ndarray:
        return linked_scores(self.model, np.asarray, data, len(self.labels), run_in_threads)

    def calibrated(self) -> Target:
        """Return the target that is calibrated on the validation rows. It has no thresholds."""
        if not len(self.validation.rows):
            return self.labels.uncalibrated()
        scores, rows = self.validation.scores, self.validation.rows
        return self.labels.calibrate(scores, rows, self.class_shares)


def fit_in_memory(trainer: Trainer, data: Dataset, dev: Dataset | None, task: Task) -> Fit:
    """Fit on as many of the rows as the time budget allows."""
    data = trainer.affordable(data, task)
    # Done first, so that little is left to do when the model has used up the time budget.
    fingerprints = Fingerprints.of(data)
    categories = {name: Categories.fit(column) for name, column in data.fields.items()}
    model, validation = trainer.fit(data, dev, replace(task, categories=categories))
    labels = task.labels
    in_folds = dev is None and labels.exclusive
    return Fit(
        model=model,
        labels=labels.for_cross_validation(units_by_class(data)) if in_folds else labels,
        validation=validation,
        categories=categories,
        fingerprints=fingerprints,
        sample=data,
        rows=len(data),
        class_counts=labels.class_totals(data.y, np.ones(len(data))),
        class_shares=labels.class_shares(data),
    )


def can_be_cross_validated(data: Dataset, labels: LabelKind) -> bool:
    """Return whether enough rows can be held out while their class keeps one to learn from."""
    if not labels.exclusive:
        return True
    return bool(np.mean(units_by_class(data)[data.y] > 1) >= _LEAST_VALIDATED_SHARE)
