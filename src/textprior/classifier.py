"""The public estimator."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from textprior.analysis.accuracy import accuracy
from textprior.analysis.audit import audit
from textprior.analysis.distillation import distill
from textprior.analysis.drift import FEWEST_ROWS, Drift
from textprior.analysis.explaining import WhatIf, explain
from textprior.analysis.inspection import inspection
from textprior.analysis.recalibration import recalibrate
from textprior.analysis.result import EvaluationResult, evaluate
from textprior.analysis.suggestion import suggest
from textprior.explanation.result import Explanations
from textprior.inference.predictor import whole_model
from textprior.kinds import KINDS, restore, trainer_of
from textprior.runtime.archive import read_archive, write_archive
from textprior.runtime.errors import InputError
from textprior.runtime.progress import Progress
from textprior.table.results import like_input
from textprior.training.base import Validation
from textprior.training.codes import for_codes, warn_of_class_order
from textprior.training.plan import Plan, beside_earlier, plan_fit, plan_refit
from textprior.training.rows import Rows, lasting
from textprior.training.settings import Settings, check_settings, chosen, taken_over
from textprior.training.train import train
from textprior.training.trained import Trained, as_json
from textprior.training.weights import written_duration

FilePath = str | os.PathLike[str]

_SCORED_BEFORE_REFIT = ("rows", "metric", "method", "validation_rows", "score", "majority")


class TextClassifier(Settings, ClassifierMixin, BaseEstimator):
    """Classify texts, with the help of their metadata.

    Frames may be pandas or polars, a list of dicts, or a list of strings.

    Parameters
    ----------
    text : The text column, or several.
    meta : The categorical columns. A column of lists is multi-valued.
    multi : Column → separator, for multi-valued metadata held as text. Implies `meta`.
    number : The columns of numbers, or column → decimal mark.
    date : The columns of dates, or column → format. None is ISO, or the one format that fits.
    multilabel : For any number of labels a row: True for lists or 0/1 columns, or a separator.
    model : `Auto()`, which is the default, or another model's configuration.
    vectors : A file of word vectors: GloVe, word2vec or `.vec`.
    metric : What tuning optimises: "accuracy", "macro_f1", "log_loss" or "rmse". With several
        labels a row, the default stands for "micro_f1".
    order : The labels from lowest to highest. Numeric labels are ordered without it.
    class_weight : "balanced", or label → weight.
    target_precision : Pick the confidence threshold at which predictions are this often right.
    per_class : Make `target_precision` hold for each predicted class.
    half_life : With `times`, the age at which a row counts half: "90d", or a `timedelta`.
    sort_classes : True sorts `classes_` as NumPy would, which scikit-learn's scorers assume. False
        keeps the labels' own order. None does too, but warns where the two differ.
    time_budget : Seconds after which `fit` returns the best model so far.
    random_state : The seed; None draws one.
    verbose : Show progress on standard error.
    """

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
        like: "TextClassifier | FilePath | None" = None,
        refit: bool = False,
        X: Any = None,
        y: Any = None,
    ) -> Self:
        """Fit on `frame` and `labels`, which scikit-learn calls `X` and `y`.

        `dev`, a (frame, labels) pair, only selects and calibrates; a `Pipeline` does not
        transform it. Without it, splits of `frame` do that job: rows of one of the `groups` stay
        together, or with `times`, later rows validate earlier ones. `refit` fits again with the
        dev rows, once they are scored. `unlabelled` is a frame of more rows to learn from.
        `like`, a fitted model or its file, gives every parameter that is at its default here.
        A neural model writes to `checkpoint` as it trains, and goes on from it if it exists.
        """
        if (X is not None and frame is not None) or (y is not None and labels is not None):
            raise InputError("X is another name for frame, and y for labels. Pass each once.")
        frame, labels = lasting(frame if X is None else X), lasting(labels if y is None else y)
        rows = {"sample_weight": sample_weight, "groups": groups, "times": times}
        rows["ignore_label"] = _listed(ignore_label)
        plan = self._plan(
            frame, labels, dev=dev, unlabelled=unlabelled, like=like, checkpoint=checkpoint, **rows
        )
        if refit and dev is not None:
            self._fit_twice(plan, [Rows(frame, labels, **rows), Rows(*dev)])
        else:
            self._fit(plan)
        return self

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`'s columns."""
        return self._fitted().labels.classes[self._columns()]

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns that the model reads."""
        return np.array(self._fitted().schema.columns, dtype=object)

    @property
    def summary_(self) -> dict[str, Any]:
        """How the model was trained, and how it validated: the "training" of `inspect()`."""
        return as_json(self._fitted().summary)

    @property
    def threshold_(self) -> float | None:
        """The confidence from which predictions reach `target_precision`, if one does for all."""
        return self._fitted().target.threshold

    def predict(self, frame: Any) -> np.ndarray:
        """One label a row, of the type that went in; or with `multilabel`, a list a row.

        Labels that went in as a 0/1 matrix with no names come out as one.
        """
        probabilities, trained = self._probabilities(frame), self.trained_
        if trained.summary.get("label_matrix"):
            return trained.target.decide(probabilities).astype(int)
        return trained.target.predict(probabilities)

    def predict_proba(self, frame: Any) -> np.ndarray:
        """Calibrated probabilities, (rows, classes)."""
        return self._probabilities(frame)[:, self._columns()]

    def predict_table(
        self, frame: Any, *, top: int | None = None, threshold: float | None = None
    ) -> Any:
        """The columns that `textprior predict` writes: pandas for pandas, and otherwise polars.

        `threshold` overrides the model's own.
        """
        trained = self._answering(threshold)
        probabilities = self._probabilities(frame)
        if not hasattr(frame, "iloc"):
            return trained.predictions(probabilities, top)
        import pandas as pd

        return pd.DataFrame(trained.target.columns(probabilities, top), index=frame.index)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `evaluate`; with `multilabel`, the share of rows that are all right."""
        return accuracy(self._fitted(), Rows(X, y, sample_weight))

    def evaluate(
        self,
        frame: Any,
        labels: Any,
        *,
        top: int | None = None,
        against: "TextClassifier | None" = None,
        by: str | Sequence[str] | None = None,
    ) -> EvaluationResult:
        """The scores of `textprior evaluate`: to print, or for `to_dict()` and `report(path)`.

        `top` also scores the best so many labels, and `against` a second model on the same rows.
        `by` names a column of `frame`, or several, to score each slice of.
        """
        if not isinstance(against, TextClassifier | None):
            raise InputError("against must be a fitted TextClassifier. Open a file with load().")
        models = [one._fitted() for one in (self, against) if one is not None]
        names = ["this model", "the other model"][: len(models)]
        rows = [(frame, self._labels(frame, labels))]
        return evaluate(models, rows, names, "the given rows", top=top, by=by)

    def inspect(self) -> dict[str, Any]:
        """What the model learnt and how it was trained, as `textprior inspect --json` prints it."""
        return inspection(self._fitted())

    def explain(
        self, frame: Any, what_if: WhatIf | None = None, *, versus: Any = None
    ) -> Explanations:
        """Why each row gets its prediction: a list to print, show in a notebook, or `to_dict()`.

        `what_if`, such as `{"user": "u17"}` or a list of those, adds each text under that metadata.
        `versus`, a label, asks why the prediction and not that one.
        """
        trained = self._fitted()
        return explain(trained, trained.schema.dataset(frame), what_if, versus)

    def calibrate(
        self,
        frame: Any,
        labels: Any,
        *,
        target_precision: float | None = None,
        per_class: bool | None = None,
    ) -> Self:
        """A new classifier with these weights, calibrated on rows that it did not train on."""
        goal: dict[str, Any] = {"target_precision": target_precision, "per_class": per_class}
        trained = recalibrate(self._fitted(), frame, self._labels(frame, labels), **goal)
        return self._holding(trained)

    def distill(self, pool: Any) -> Self:
        """A new classifier of quality "fast", trained on this one's probabilities for `pool`.

        Its `summary_["score"]` is its agreement with this one on held-out rows of the pool.
        """
        teacher = self._fitted()
        seed, progress = teacher.summary["seed"], Progress(self.verbose)
        return self._holding(distill(teacher, pool, seed=seed, progress=progress))

    def audit(
        self,
        frame: Any,
        labels: Any,
        *,
        keep: str | Sequence[str] = (),
        findings: bool = False,
        **options: Any,
    ) -> Any:
        """Every row, with the most suspect label first. The classifier need not be fitted.

        `findings` gives (that table, the counts and pairs of `audit --json`) instead.
        `options` are those of `fit`, such as `groups`.
        """
        found = audit(self._plan(frame, labels, **options), frame, _listed(keep))
        table = like_input(found.table, frame)
        return (table, found.findings) if findings else table

    def suggest(
        self, pool: Any, n: int = 100, *, keep: str | Sequence[str] = (), seed: int = 0
    ) -> Any:
        """The `n` rows of `pool` that are most worth labelling next, as a table."""
        return like_input(suggest(self._fitted(), [pool], n, _listed(keep), seed), pool)

    def save(self, path: FilePath) -> None:
        """Write one file that holds all that prediction needs."""
        settings = self._settings() | {"model": None}
        if isinstance(weights := settings["class_weight"], Mapping):  # JSON's keys are strings
            settings["class_weight"] = list(weights.items())
        settings["half_life"] = written_duration(settings["half_life"])
        write_archive(path, {"settings": as_json(settings), "trained": self._fitted().state()})

    def set_params(self, **params: Any) -> Self:
        if self.model is None and any(name.startswith("model__") for name in params):
            self.model = KINDS["auto"]()
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = bool(self.multilabel)
        return tags

    def _fitted(self) -> Trained:
        if "trained_" not in vars(self):  # scikit-learn's check is a fifth of one prediction
            check_is_fitted(self, "trained_")
        return self.trained_

    def _settings(self) -> dict[str, Any]:
        return self.get_params(deep=False) | dict(self._taken)

    def _holding(self, trained: Trained) -> Self:
        """A new classifier around a model that was made from this one's."""
        goal = trained.target.describe()
        other = type(self)(**self._settings()).set_params(
            model=clone(trained.config),
            target_precision=goal["target_precision"],
            per_class="class_thresholds" in goal,
        )
        other.trained_ = trained
        return other

    def _columns(self) -> np.ndarray | slice:
        """The model's classes in the order that users see."""
        if self._taken.get("sort_classes", self.sort_classes):
            return np.argsort(self.trained_.labels.classes, kind="stable")
        return slice(None)

    def _answering(self, threshold: float | None) -> Trained:
        trained = self._fitted()
        if threshold is None:
            return trained
        return replace(trained, target=trained.target.with_threshold(threshold))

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

    def _labels(self, frame: Any, labels: Any) -> Any:
        return Rows(frame, labels).checked_labels(self._fitted().labels.multilabel)

    def _plan(
        self,
        frame: Any,
        labels: Any,
        *,
        dev: tuple[Any, Any] | None = None,
        unlabelled: Any = None,
        like: "TextClassifier | FilePath | None" = None,
        checkpoint: FilePath | None = None,
        **about_rows: Any,
    ) -> Plan:
        """Check everything and read the rows, but fit nothing."""
        earlier = load(like) if isinstance(like, str | os.PathLike) else like
        if not isinstance(earlier, TextClassifier | None):
            raise InputError("like must be a fitted TextClassifier, or the path of its file.")
        taken = {} if earlier is None else earlier._under(chosen(self))
        settings = Settings(**self.get_params(deep=False) | taken)
        check_settings(settings)
        taken |= for_codes(settings, labels)
        model = KINDS["auto"]() if settings.model is None else clone(settings.model)
        settings = replace(replace(settings, **taken), model=model)
        rows = Rows(frame, labels, **about_rows)
        plan = plan_fit(settings, trainer_of, rows, dev, unlabelled, checkpoint)
        warn_of_class_order(settings, plan.task.labels)
        plan = replace(plan, taken=taken)
        return plan if earlier is None else beside_earlier(plan, earlier.trained_.labels)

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


def load(path: FilePath) -> TextClassifier:
    """Open a model that `TextClassifier.save` or `textprior train` wrote."""
    state = read_archive(path)
    with whole_model(path):
        trained, settings = Trained.from_state(state["trained"], restore), state["settings"]
        if isinstance(settings["class_weight"], list):
            settings["class_weight"] = dict(settings["class_weight"])
        classifier = TextClassifier(**settings | {"model": clone(trained.config)})
    classifier.trained_ = trained
    return classifier


def _listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, str) or not np.iterable(values) else list(values)
