"""How a model was trained and how it validated."""

from dataclasses import MISSING, dataclass, field, fields
from importlib.metadata import version
from typing import Any, Self

import numpy as np

from textprior.inference.targets import Target
from textprior.training.base import Validation
from textprior.training.fits import Fit
from textprior.validation.ranges import number_facts


@dataclass(frozen=True)
class Summary:
    """The "training" of `inspect`. Scores are in the `metric`, on the validation rows.

    majority: the score of a model that knows only the classes' shares.
    fields: for each column of metadata, its `added` gain, its score if `blank`, and other facts.
    acceptance: the coverage and precision at the target precision, as the label kind gives them.
    """

    version: str
    seed: int
    rows: int
    class_counts: dict[str, int]
    metric: str
    method: str
    validation_rows: int
    score: float | None
    majority: float | None
    text_only: float | None
    fields: dict[str, dict[str, Any]]
    acceptance: dict[str, Any] = field(default_factory=dict)

    # The rows.
    copies: int | None = None
    dev_copies: int | None = None
    passes: list[int] | None = None
    encoded_share: float | None = None
    listed_classes: dict[str, int] | None = None

    # How files are read for this model, and for one like it.
    label_column: str | None = None
    label_name: str | None = None
    label_matrix: bool | None = None
    ignored_labels: list[str] | None = None
    options: dict[str, Any] | None = None

    # What a time split found.
    validated_from: str | None = None
    without_half_life: float | None = None

    # Beside an earlier model.
    new_classes: list[str] | None = None
    lost_classes: list[str] | None = None

    # From the steps after the fit.
    holdout: dict[str, Any] | None = None
    like_holdout: dict[str, Any] | None = None
    before_refit: dict[str, Any] | None = None
    calibration: dict[str, Any] | None = None
    tuned_for: str | None = None

    @property
    def class_shares(self) -> np.ndarray:
        """The share of the training rows that has each class. With no rows, they are equal."""
        counts = np.array(list(self.class_counts.values()))
        return counts / self.rows if self.rows else np.full(len(counts), 1 / len(counts))

    @property
    def has_seen_labels(self) -> bool:
        """Whether any true label has trained, validated or calibrated the model."""
        return bool(self.rows or self.validation_rows or self.calibration)

    def to_dict(self) -> dict[str, Any]:
        """Return the documented JSON, which leaves out the parts that do not apply."""
        nullable = {"copies"}
        if self.holdout is not None and self.new_classes is not None:
            nullable.add("like_holdout")
        found = {}
        for item in fields(self):
            value = getattr(self, item.name)
            if item.name == "acceptance":
                found.update(value)
            elif value is not None or item.default is MISSING or item.name in nullable:
                found[item.name] = value
        return found

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        names = {item.name for item in fields(cls)}
        own = {name: value for name, value in saved.items() if name in names}
        acceptance = {name: value for name, value in saved.items() if name not in names}
        return cls(**own, acceptance=acceptance)


def summarize(fit: Fit, target: Target, validation: Validation, seed: int) -> Summary:
    """Return the summary of a fit, whose `validation` scores are those that `target` takes."""
    labels, rows = fit.labels, validation.rows

    def measured(scores: np.ndarray | None) -> Any:
        if scores is None or not len(scores):
            return None
        return labels.measure(target, target.probabilities(scores), rows)

    score, columns = measured(validation.scores), {}
    for name in fit.sample.metadata:
        blank = validation.blank.get(name)
        without = measured(validation.without.get(name, blank))
        columns[name] = _column_facts(name, fit, validation)
        # Signed, so that more is better under every metric.
        columns[name]["added"] = None if without is None else labels.sign * (score - without)
        columns[name]["blank"] = measured(blank)
    majority, acceptance = None, {}
    if len(rows):
        majority = labels.baseline(fit.class_shares, rows)
        probabilities = target.probabilities(validation.scores)
        acceptance = labels.acceptance(target, probabilities, rows, validation.novelty)
    return Summary(
        version=version("textprior"),
        seed=seed,
        rows=fit.rows,
        class_counts=dict(zip(labels.names, map(int, fit.class_counts), strict=True)),
        metric=labels.metric,
        method=validation.method,
        validation_rows=len(rows),
        score=score,
        majority=majority,
        text_only=measured(validation.text_only) if columns else score,
        fields=columns,
        acceptance=acceptance,
        passes=fit.passes,
        encoded_share=fit.validation.encoded_share,
    )


def _column_facts(name: str, fit: Fit, validation: Validation) -> dict[str, Any]:
    if name not in fit.categories:
        return number_facts(name, fit.sample)
    categories, unseen = fit.categories[name], validation.unseen.get(name)
    if unseen is None:
        rows = validation.rows
        unseen = categories.unseen(rows.fields[name]).mean() if len(rows) else 0
    return {"categories": len(categories), "unseen": float(unseen)}
