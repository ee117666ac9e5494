"""The view of a tree's upper levels, from which a rare leaf borrows its parents' evidence."""

from dataclasses import replace

import numpy as np

from textprior.labels.one_class import OneClass
from textprior.training.auto.folds import OutOfFoldScores
from textprior.training.auto.views.base import ViewInputs
from textprior.training.auto.views.logistic import characters, words_and_fields

_MOST_LEVELS = 3  # the nearest to the leaves


def parent_levels(inputs: ViewInputs) -> list[OutOfFoldScores]:
    """Fit a regression for each upper level, and give every leaf the weights of its ancestor.

    With fewer classes, a regression on characters is often affordable where the leaves' is not.
    """
    folds, found = inputs.folds, []
    for parents in folds.labels.parent_classes()[-_MOST_LEVELS:]:
        coarse = replace(folds, y=parents[folds.y], labels=OneClass(range(parents.max() + 1)))
        own = ViewInputs(inputs.features, coarse, inputs.budget)
        found += [_for_leaves(view, parents) for view in characters(own) or words_and_fields(own)]
    return found


def _for_leaves(view: OutOfFoldScores, parents: np.ndarray) -> OutOfFoldScores:
    term = view.term
    intercept = np.asarray(term.intercept)[parents] if np.ndim(term.intercept) else term.intercept
    term = replace(term, weights=term.weights[:, parents], intercept=intercept, prior_weight=0.0)
    return OutOfFoldScores(term, view.scores[:, parents])
