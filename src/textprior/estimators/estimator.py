"""The part of `TextClassifier` that is scikit-learn's contract: fitting and predicting."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from textprior.estimators.arguments import (
    FilePath,
    as_list,
    as_path,
    dev_rows,
    settings_for_codes,
    training_rows,
)
from textprior.labels.kinds import chosen_kind
from textprior.runtime.errors import InputError
from textprior.tasks.drift import FEWEST_ROWS, Drift
from textprior.tasks.evaluate.scoring import accuracy
from textprior.tasks.models import KINDS, load_model
from textprior.tasks.train.job import train
from textprior.training.request import Request, Run
from textprior.training.rows import Rows
from textprior.training.settings import Settings, chosen, taken_over
from textprior.training.trained import Trained


class Estimator(Settings, ClassifierMixin, BaseEstimator):
    trained_: Trained
    _taken: Mapping[str, Any] = {}  # the parameters that the fit used in place of these

    def fit(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        dev: tuple[Any, Any] | FilePath | None = None,
        *,
        times: Any = None,
        unlabelled: Any = None,
        classes: Any = None,
        ignore_label: Sequence[Any] | None = None,
        skip_empty: bool | None = None,
        like: "Estimator | FilePath | None" = None,
        holdout: float | None = None,
        refit: bool = False,
        checkpoint: FilePath | None = None,
        scratch: FilePath | None = None,
        cluster: str | None = None,
    ) -> Self:
        """Fit the model, validate it, and calibrate it.

        Parameters
        ----------
        X : X, list, path or LazyFrame
            The rows. A path, a pattern or a LazyFrame may be larger than memory. Then `y`,
            `sample_weight`, `groups` and `times` name its columns, and `dev` may be a path.
        y : array-like or str
            The labels. Rows with an empty one are left out.
        sample_weight : array-like or str, optional
            A weight of 0 or more for each row.
        groups : array-like or str, optional
            Rows of one group stay on one side of every split.
        dev : (X, y) or path, optional
            Rows that only select and calibrate the model. A `Pipeline` does not transform them.
        times : array-like or str, optional
            The latest rows then give the score and the thresholds.
        unlabelled : frame or path, optional
            More rows to learn from, with no labels.
        classes : frame, list or path, optional
            Each class's `label`, or its levels, and any `text` that describes it; or a list of
            names. With it `X` may be left out, and then `y` may name its label columns.
        ignore_label : list, optional
            Labels to leave out, here and in `evaluate`.
        skip_empty : bool, optional
            Leave out the rows that have no text.
        like : estimator or path, optional
            A fitted model that gives every parameter that is at its default here.
        holdout : float, optional
            A share of the rows to set aside. Their scores go in `summary_["holdout"]`.
        refit : bool
            Fit again with the dev and held-out rows, once they are scored.
        checkpoint : path, optional
            Where a neural model, or a fit in passes, keeps its work. A killed fit goes on from it.
        scratch : path, optional
            The folder for the files of a fit in passes.
        cluster : str, optional
            The address of a Dask scheduler to run the work on.

        Returns
        -------
        self
        """
        run = Run(
            checkpoint=as_path(checkpoint),
            scratch=as_path(scratch),
            cluster=cluster,
            resume=checkpoint is not None,
        )
        per_row = {"sample_weight": sample_weight, "groups": groups, "times": times}
        options = {"unlabelled": unlabelled, "ignore_label": ignore_label, "skip_empty": skip_empty}
        with self._request(X, y, dev=dev, like=like, **per_row, **options) as request:
            request = request.with_classes(classes)
            result = train(replace(request, holdout=holdout, refit=refit, run=run))
        assert result is not None
        self.trained_ = result.trained
        if result.holdout is not None:
            self.trained_.summary = replace(
                self.trained_.summary,
                holdout=result.holdout.to_dict(),
                like_holdout=result.like_holdout.to_dict() if result.like_holdout else None,
            )
        used = vars(request.settings if like is None else result.settings)
        self._taken = {name: one for name, one in used.items() if one is not getattr(self, name)}
        return self

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`'s columns."""
        return self._fitted().labels.classes[self._columns()]

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns that the model reads."""
        return np.array(self._fitted().schema.columns, dtype=object)

    def predict(self, X: Any) -> np.ndarray:
        """One label a row, of the type that went in; or with `multilabel`, a list a row.

        Labels that went in as a 0/1 matrix or frame come out as a matrix.
        """
        probabilities, trained = self._probabilities(X), self.trained_
        if trained.summary.label_matrix:
            return trained.target.decide(probabilities).astype(int)
        return trained.target.predict(probabilities)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, (rows, classes)."""
        return self._probabilities(X)[:, self._columns()]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `evaluate`; with `multilabel`, the share of rows that are all right."""
        return accuracy(self._fitted(), Rows(X, y, sample_weight))

    def set_params(self, **params: Any) -> Self:
        if self.model is None and any(name.startswith("model__") for name in params):
            self.model = KINDS["auto"]()
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = not chosen_kind(vars(self)).exclusive
        return tags

    def _fitted(self) -> Trained:
        if "trained_" not in vars(self):  # scikit-learn's check is a fifth of one prediction
            check_is_fitted(self, "trained_")
        return self.trained_

    def _settings(self) -> Settings:
        """Return the settings that the model was fitted with."""
        return self.copy(**self._taken)

    def _columns(self) -> np.ndarray | slice:
        """The model's classes in the order that users see."""
        if self.trained_.labels.sorts_classes:
            return np.argsort(self.trained_.labels.classes, kind="stable")
        return slice(None)

    def _probabilities(self, X: Any) -> np.ndarray:
        trained = self._fitted()
        if (found := trained.one_row(X)) is not None:
            return found
        data = trained.schema.dataset(X)
        if len(data) >= FEWEST_ROWS:
            drift = Drift(trained)
            drift.add(data)
            drift.warn()
        return trained.probabilities(data)

    @contextmanager
    def _request(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        times: Any = None,
        dev: Any = None,
        unlabelled: Any = None,
        ignore_label: Any = None,
        skip_empty: bool | None = None,
        like: Any = None,
    ) -> Iterator[Request]:
        """Yield the training job that these arguments of `fit` ask for."""
        settings, earlier = self.copy(), None
        if like is not None:
            before, earlier = _settings_and_model(like)
            settings = taken_over(before, earlier.schema, chosen(self))
        settings = settings.copy(**settings_for_codes(settings, y))
        per_row = {"sample_weight": sample_weight, "groups": groups, "times": times}
        with training_rows(X, y, per_row, settings, earlier) as rows:
            if isinstance(unlabelled, os.PathLike):
                unlabelled = os.fspath(unlabelled)
            request = Request(settings, rows, dev_rows(dev, rows), unlabelled, earlier=earlier)
            ignored = None if ignore_label is None else as_list(ignore_label)
            yield request.leaving_out(ignored, skip_empty)


def _settings_and_model(like: Any) -> tuple[Settings, Trained]:
    if isinstance(like, str | os.PathLike):
        return load_model(like)
    if not isinstance(like, Estimator):
        raise InputError("like must be a fitted TextClassifier, or the path of its file.")
    return like._settings(), like._fitted()
