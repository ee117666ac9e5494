"""What `TextClassifier` and `TextRegressor` share. Each method calls one task."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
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
from textprior.explanation.result import Explanations
from textprior.runtime.errors import InputError
from textprior.table.frames import like_input
from textprior.tasks.audit import audit
from textprior.tasks.calibrate import recalibrate
from textprior.tasks.drift import FEWEST_ROWS, Drift
from textprior.tasks.evaluate.result import EvaluationResult, evaluate
from textprior.tasks.explain import WhatIf, explain
from textprior.tasks.inspect import inspection
from textprior.tasks.models import KINDS, load_model, save_model
from textprior.tasks.predict import predict_table
from textprior.tasks.suggest import suggest
from textprior.tasks.train.choice import rows_in_memory
from textprior.tasks.train.job import train
from textprior.training.request import Request, Run
from textprior.training.rows import Rows
from textprior.training.settings import Settings, SharedSettings, chosen, taken_over
from textprior.training.trained import Trained, as_json


class Estimator(SharedSettings, BaseEstimator):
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
        X : frame, list, path or LazyFrame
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
        own = vars(self.copy())
        self._taken = {name: one for name, one in used.items() if one is not own[name]}
        return self

    @property
    def summary_(self) -> dict[str, Any]:
        """How the model was trained and how it validated. It is the "training" of `inspect`."""
        return as_json(self._fitted().summary.to_dict())

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns that the model reads."""
        return np.array(self._fitted().schema.columns, dtype=object)

    def predict_table(
        self, X: Any, *, top: int | None = None, threshold: float | None = None
    ) -> Any:
        """Return the columns that `textprior predict` writes.

        Parameters
        ----------
        X : frame or list
            The rows.
        top : int, optional
            List the best so many labels, in place of every class's probability.
        threshold : float, optional
            Accept rows from this confidence, in place of the model's own thresholds.

        Returns
        -------
        DataFrame
            A pandas frame if `X` is one, and otherwise a polars frame.
        """
        return predict_table(self._fitted(), X, top, threshold)

    def evaluate(
        self,
        X: Any,
        y: Any,
        *,
        top: int | None = None,
        against: "Estimator | None" = None,
        by: str | Sequence[str] | None = None,
    ) -> EvaluationResult:
        """Score the model on labelled rows, as `textprior evaluate` does.

        Parameters
        ----------
        X : frame or list
            The rows.
        y : array-like
            Their true labels or values.
        top : int, optional
            Also score the best so many labels of each row.
        against : estimator, optional
            A second fitted model to score on the same rows.
        by : str or list of str, optional
            Columns of `X`, to score each slice of.

        Returns
        -------
        EvaluationResult
            Print it, or call its `to_dict()` or `report(path)`.
        """
        if not isinstance(against, Estimator | None):
            raise InputError("against must be a fitted model. Open a file with load().")
        models = [one._fitted() for one in (self, against) if one is not None]
        names = ["this model", "the other model"][: len(models)]
        rows = [(X, Rows(X, y).checked_labels(models[0].labels))]
        return evaluate(models, rows, names, "the given rows", top=top, by=by)

    def explain(self, X: Any, what_if: WhatIf | None = None, *, versus: Any = None) -> Explanations:
        """Say why each row gets its prediction.

        Parameters
        ----------
        X : frame or list
            The rows.
        what_if : dict or list of dict, optional
            Other metadata to try each text under, such as `{"user": "u17"}`.
        versus : label, optional
            Ask why the prediction and not this class.

        Returns
        -------
        Explanations
            A list to print or to show in a notebook. Each item has a `to_dict()`.
        """
        trained = self._fitted()
        return explain(trained, trained.schema.dataset(X), what_if, versus)

    def inspect(self) -> dict[str, Any]:
        """Return what the model learnt and how it was trained, as plain JSON."""
        return inspection(self._fitted())

    def calibrate(
        self,
        X: Any,
        y: Any,
        *,
        target_precision: float | None = None,
        per_class: bool | None = None,
    ) -> Self:
        """Refit the probabilities and the thresholds, or the range, without training again.

        Parameters
        ----------
        X : frame or list
            A random sample of real traffic.
        y : array-like
            Its true labels or values.
        target_precision : float, optional
            A new target. By default the model keeps its own.
        per_class : bool, optional
            Whether the target must hold for each predicted class. By default, as it did before.

        Returns
        -------
        estimator
            A new model with the same weights.
        """
        settings = self._settings()
        if target_precision is not None:
            settings = settings.copy(target_precision=target_precision)
        if per_class is not None:
            settings = settings.copy(per_class=per_class)
        trained = recalibrate(self._fitted(), X, y, settings.target_precision, settings.per_class)
        return self._holding(settings, trained)

    def audit(
        self,
        X: Any,
        y: Any,
        *,
        keep: str | Sequence[str] = (),
        findings: bool = False,
        **options: Any,
    ) -> Any:
        """List every row, the one whose label is hardest to believe first. It needs no `fit`.

        Parameters
        ----------
        X : frame or list
            The rows.
        y : array-like
            Their labels or values.
        keep : str or list of str, optional
            Columns of `X` to copy to the table.
        findings : bool
            Also return the estimate of wrong labels, the conflicts and the confused classes.
        **options
            Arguments of `fit` that are about the rows, such as `groups`.

        Returns
        -------
        DataFrame or (DataFrame, dict)
        """
        with self._request(X, y, **options) as request:
            found = audit(rows_in_memory(request), as_list(keep))
        table = like_input(found.table, X)
        return (table, found.findings) if findings else table

    def suggest(
        self, pool: Any, n: int = 100, *, keep: str | Sequence[str] = (), seed: int = 0
    ) -> Any:
        """Return the rows that are most worth labelling next.

        Parameters
        ----------
        pool : frame or list
            Rows with no labels.
        n : int
            How many to pick.
        keep : str or list of str, optional
            Columns of `pool` to copy to the table.
        seed : int
            The random seed.

        Returns
        -------
        DataFrame
        """
        return like_input(suggest(self._fitted(), [pool], n, as_list(keep), seed), pool)

    def save(self, path: FilePath) -> None:
        """Write the model as one file, which `load` and `Predictor.load` open."""
        save_model(path, self._settings(), self._fitted())

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as in scikit-learn. Those of the model start with `model__`."""
        if self.model is None and any(name.startswith("model__") for name in params):
            self.model = KINDS["auto"]()
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    @classmethod
    def _holding(cls, settings: Settings, trained: Trained) -> Self:
        """Return a fitted estimator around a model."""
        values = {item.name: getattr(settings, item.name) for item in fields(cls)}
        values["model"] = clone(trained.config)
        estimator = cls(**values)
        estimator.trained_ = trained
        return estimator

    def _fitted(self) -> Trained:
        if "trained_" not in vars(self):  # scikit-learn's check is a fifth of one prediction
            check_is_fitted(self, "trained_")
        return self.trained_

    def _settings(self) -> Settings:
        """Return the settings that the model was fitted with."""
        return self.copy(**self._taken)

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
            given = chosen(settings)
            if before.value:  # the estimator's class decides whether it predicts a number
                given["value"] = settings.value
            settings = taken_over(before, earlier.schema, given)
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
        raise InputError("like must be a fitted model, or the path of its file.")
    return like._settings(), like._fitted()
