"""The part of `TextClassifier` that is scikit-learn's contract: fitting and predicting."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from textprior.inference.schema import Schema
from textprior.labels.kinds import chosen_kind
from textprior.runtime.errors import InputError
from textprior.runtime.forks import require_polars
from textprior.tasks.drift import FEWEST_ROWS, Drift
from textprior.tasks.evaluate.accuracy import accuracy
from textprior.tasks.models import KINDS, trainer_of
from textprior.tasks.train.succession import held_out_scores
from textprior.training.base import Validation
from textprior.training.codes import for_codes
from textprior.training.holdout import set_aside
from textprior.training.plan import Plan, beside_earlier, plan_fit, plan_refit
from textprior.training.rows import Rows, lasting
from textprior.training.settings import Settings, check_settings, chosen, schema_of, taken_over
from textprior.training.train import train
from textprior.training.trained import Trained

FilePath = str | os.PathLike[str]

_SCORED_BEFORE_REFIT = ("rows", "metric", "method", "validation_rows", "score", "majority")


class Estimator(Settings, ClassifierMixin, BaseEstimator):
    trained_: Trained
    _taken: Mapping[str, Any] = {}  # the parameters that the fit used in place of these

    def fit(
        self,
        frame: Any = None,
        labels: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        dev: tuple[Any, Any] | None = None,
        *,
        times: Any = None,
        checkpoint: FilePath | None = None,
        unlabelled: Any = None,
        ignore_label: Sequence[Any] = (),
        like: "Estimator | FilePath | None" = None,
        holdout: float | None = None,
        refit: bool = False,
        X: Any = None,
        y: Any = None,
    ) -> Self:
        """Fit on `frame` and `labels`, which scikit-learn calls `X` and `y`.

        `dev`, a (frame, labels) pair, only selects and calibrates; a `Pipeline` does not
        transform it. Without it, splits of `frame` do that job: rows of one of the `groups` stay
        together, or with `times`, later rows validate earlier ones. `holdout` sets a share aside,
        whose scores go in `summary_`. `refit` fits again with the dev and held-out rows, once they
        are scored. `unlabelled` is a frame of more rows to learn from.
        `like`, a fitted model or its file, gives every parameter that is at its default here.
        A neural model writes to `checkpoint` as it trains, and goes on from it if it exists.
        """
        if (X is not None and frame is not None) or (y is not None and labels is not None):
            raise InputError("X is another name for frame, and y for labels. Pass each once.")
        frame, labels = lasting(frame if X is None else X), lasting(labels if y is None else y)
        rows = whole = Rows(frame, labels, sample_weight, groups, times, as_list(ignore_label))
        earlier, held = self._earlier(like), None
        options = {"dev": dev, "unlabelled": unlabelled, "like": earlier, "checkpoint": checkpoint}
        if holdout is not None:
            settings = self._settings_like(earlier)[0]
            options["schema"] = schema_of(settings).settled(frame)  # by the held-out rows too
            rows, held = set_aside(settings, whole, holdout)
        plan = self._plan(**vars(rows) | options)
        if refit and (dev is not None or held is not None):
            scored = self._fit_twice(plan, [whole] if dev is None else [whole, Rows(*dev)])[0]
        else:
            self._fit(plan)
            scored = self.trained_
        if held is not None:
            before = None if earlier is None else earlier.trained_
            self.trained_.summary.update(held_out_scores(scored, before, held))
        return self

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`'s columns."""
        return self._fitted().labels.classes[self._columns()]

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns that the model reads."""
        return np.array(self._fitted().schema.columns, dtype=object)

    def predict(self, frame: Any) -> np.ndarray:
        """One label a row, of the type that went in; or with `multilabel`, a list a row.

        Labels that went in as a 0/1 matrix or frame come out as a matrix.
        """
        probabilities, trained = self._probabilities(frame), self.trained_
        if trained.summary.get("label_matrix"):
            return trained.target.decide(probabilities).astype(int)
        return trained.target.predict(probabilities)

    def predict_proba(self, frame: Any) -> np.ndarray:
        """Calibrated probabilities, (rows, classes)."""
        return self._probabilities(frame)[:, self._columns()]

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

    def _settings(self) -> dict[str, Any]:
        return self.get_params(deep=False) | dict(self._taken)

    def _columns(self) -> np.ndarray | slice:
        """The model's classes in the order that users see."""
        if self.trained_.labels.sorts_classes:
            return np.argsort(self.trained_.labels.classes, kind="stable")
        return slice(None)

    def _probabilities(self, frame: Any) -> np.ndarray:
        trained = self._fitted()
        if (found := trained.one_row(frame)) is not None:
            return found
        data = trained.schema.dataset(frame)
        if len(data) >= FEWEST_ROWS:
            drift = Drift(trained)
            drift.add(data)
            drift.warn()
        return trained.probabilities(data)

    def _plan(
        self,
        frame: Any,
        labels: Any,
        *,
        dev: tuple[Any, Any] | None = None,
        unlabelled: Any = None,
        like: "Estimator | None" = None,
        checkpoint: FilePath | None = None,
        schema: Schema | None = None,
        **about_rows: Any,
    ) -> Plan:
        """Check everything and read the rows, but fit nothing."""
        require_polars("Training")
        settings, taken = self._settings_like(like)
        if schema is not None:
            settings = replace(settings, number=schema.number, date=schema.date)
        taken |= for_codes(settings, labels)
        model = KINDS["auto"]() if settings.model is None else clone(settings.model)
        settings = replace(replace(settings, **taken), model=model)
        rows = Rows(frame, labels, **about_rows)
        plan = plan_fit(settings, trainer_of, rows, dev, unlabelled, checkpoint)
        plan = replace(plan, taken=taken)
        return plan if like is None else beside_earlier(plan, like.trained_.labels)

    def _earlier(self, like: Any) -> "Estimator | None":
        if not isinstance(like, Estimator | None):
            raise InputError("like must be a fitted TextClassifier, or the path of its file.")
        return like

    def _settings_like(self, earlier: "Estimator | None") -> tuple[Settings, dict[str, Any]]:
        """The checked settings of a fit, and those of them that came from an `earlier` model."""
        taken = {} if earlier is None else earlier._under(chosen(self))
        settings = Settings(**self.get_params(deep=False) | taken)
        check_settings(settings)
        return settings, taken

    def _under(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """This model's parameters for a new one, but for those that are `given`."""
        return taken_over(self._settings(), self._fitted().schema, given)

    def _fit(self, plan: Plan) -> Validation:
        self.trained_, validation = train(plan)
        self.trained_.summary.update(plan.notes)
        self._taken = plan.taken
        return validation

    def _fit_twice(self, plan: Plan, parts: list[Rows]) -> tuple[Trained, Validation, Validation]:
        """Fit by `plan`, then on all `parts`. Gives the first model, and both validations."""
        again = plan_refit(plan, parts)
        half = replace(plan.task, budget=plan.task.budget.share(0.45))
        before, first = self._fit(replace(plan, task=half)), self.trained_
        plan.task.progress.note(f"Fitting again, on all {len(again.train):,} rows...")
        after = self._fit(again)
        self.trained_.summary["before_refit"] = {k: first.summary[k] for k in _SCORED_BEFORE_REFIT}
        return first, before, after


def as_list(values: Any) -> list[Any]:
    return [values] if isinstance(values, str) or not np.iterable(values) else list(values)
