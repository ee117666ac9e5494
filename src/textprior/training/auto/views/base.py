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

    def once(self, make: Callable[["ViewInputs"], Shared]) -> Shared:
        """Return `make(self)`, computed once for all views. A tuned penalty is an example."""
        if make not in self._shared:
            self._shared[make] = make(self)
        return self._shared[make]

    def cross_fit(self, learner: Learner, done: Sequence[HeldScores] = ()) -> list[OutOfFoldScores]:
        return cross_fit(learner, self.features.blocks, self.folds, done)


@dataclass(frozen=True)
class View:
    """One entry of the recipe.

    fit : Returns the view's terms with their scores, or nothing if it does not suit the table.
    optional : Whether a time budget may leave it out.
    listed : Whether `inspect` names it.
    dense : Whether it gives every word a weight for every class, which large tables cannot afford.
    """

    name: str
    fit: Callable[[ViewInputs], list[OutOfFoldScores]]
    optional: bool = True
    listed: bool = True
    dense: bool = False


def fit_views(views: Sequence[View], inputs: ViewInputs) -> list[OutOfFoldScores]:
    """Return the scores of each view that suits the table and that time allows."""
    progress = inputs.features.task.progress
    if inputs.features.sizes.sparse:
        views = [view for view in views if not view.dense]
    scores, used = [], []
    with progress.bar("Fitting views of the text", len(views)) as advance:
        for view in views:
            budget = inputs.budget if view.optional else Budget()
            try:
                found = budget.run(partial(view.fit, inputs))
            except OutOfTime:
                progress.note(f"Out of time: leaving out the views from {view.name!r} on.")
                break
            scores += found
            if found and view.listed:
                used.append(view.name)
            advance(view.name)
    inputs.features.notes["settings"]["views"] = used
    return scores


def text_length(inputs: ViewInputs) -> list[OutOfFoldScores]:
    """Pass each text's length to the head, which weighs it itself."""
    if not inputs.folds.has_extras:
        return []
    unit, rows = np.ones((1, 1), np.float32), inputs.folds.scored
    return [
        OutOfFoldScores(Term(key, unit, class_scores=False), block.values[rows])
        for key, block in inputs.features.of("length").items()
    ]
