"""Fit `auto`: rows → blocks → folds → views → heads → scorer, each within its share of time."""

from collections.abc import Sequence

from textprior.inference.dataset import Dataset
from textprior.inference.model import Model
from textprior.runtime.jobs import one_blas_thread
from textprior.training.auto import recipe
from textprior.training.auto.cascade import fit_stages
from textprior.training.auto.config import Auto
from textprior.training.auto.described import fit_without_rows
from textprior.training.auto.features import Fitter, fit_features
from textprior.training.auto.folds import Folds
from textprior.training.auto.views.base import ViewInputs, fit_views
from textprior.training.base import Task, Validation


def fit(
    config: Auto,
    train: Dataset,
    dev: Dataset | None,
    task: Task,
    more_featurizers: Sequence[Fitter] = (),
) -> tuple[Model, Validation]:
    with one_blas_thread:
        features = fit_features([*more_featurizers, *recipe.FEATURIZERS], config, train, dev, task)
        if not len(train):
            return fit_without_rows(features)
        folds = Folds.of(train, task.labels, features.sizes.head_rows, task.seed)
        if features.encoded is not None:
            folds = folds.scoring_only(features.encoded)
        views = fit_views(recipe.VIEWS, ViewInputs(features, folds, task.budget.share(0.6)))
        # The rest of the time is for the collapse, and for calibration.
        stage = fit_stages(views, features, folds, task.budget.share(0.75))
        return stage.model, stage.validation
