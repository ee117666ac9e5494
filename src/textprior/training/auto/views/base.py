"""What a view is given and what it gives, and running a list of them within a budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np

from textprior.runtime.budget import Budget, OutOfTime
from textprior.training.auto.features import Features
from textprior.training.auto.folds import (
    Folds,
    HeldScores,
    Learner,
    OutOfFoldScores,
    Term,
    cross_fit,
)

Shared = TypeVar("Shared")


@dataclass(frozen=True)
class ViewInputs:
    features: Features
    folds: Folds
    budget: Budget
    _shared: dict[Callable, Any] = field(default_factory=dict)

    @property
    def word_prior(self) -> float:
        """A factor for their prior weights: with few rows, an encoder knows far more."""
        return 0.15 if self.features.of("encoder") else 1.0

    def once(self, make: Callable[["ViewInputs"], Shared]) -> Shared:
        """What several views need, such as a tuned penalty, made for the first that asks."""
        if make not in self._shared:
            self._shared[make] = make(self)
        return self._shared[make]

    def cross_fit(self, learner: Learner, done: Sequence[HeldScores] = ()) -> list[OutOfFoldScores]:
        return cross_fit(learner, self.features.blocks, self.folds, done)


@dataclass(frozen=True)
class View:
    """fit: gives nothing where the view does not suit the table.
    optional: a time budget may leave it out. listed: `inspect` names it.
    """

    name: str
    fit: Callable[[ViewInputs], list[OutOfFoldScores]]
    optional: bool = True
    listed: bool = True


def fit_views(views: Sequence[View], inputs: ViewInputs) -> list[OutOfFoldScores]:
    """The scores of each view that suits the table and that time allows."""
    progress, scores, used = inputs.features.task.progress, [], []
    with progress.bar("Fitting views of the text", len(views)) as advance:
        for view in views:
            try:
                found = (inputs.budget if view.optional else Budget()).run(
                    partial(view.fit, inputs)
                )
            except OutOfTime:
                progress.note(f"Out of time: leaving out the views from {view.name!r} on.")
                break
            scores += found
            used += [view.name] * (view.listed and bool(found))
            advance(view.name)
    inputs.features.notes["settings"]["views"] = used
    return scores


def text_length(inputs: ViewInputs) -> list[OutOfFoldScores]:
    """Nothing is learnt here: the head weighs the length itself."""
    if not inputs.folds.has_extras:
        return []
    unit, rows = np.ones((1, 1), np.float32), inputs.folds.scored
    return [
        OutOfFoldScores(Term(key, unit, class_scores=False), block.values[rows])
        for key, block in inputs.features.of("length").items()
    ]
