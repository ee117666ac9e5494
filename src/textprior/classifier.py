"""The public estimator."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from textprior.analysis.drift import FEWEST_ROWS, Drift
from textprior.analysis.explaining import WhatIf, explain
from textprior.analysis.inspection import inspection
from textprior.analysis.result import EvaluationResult, evaluate
from textprior.evaluation.objective import Objective
from textprior.explanation.result import Explanations
from textprior.inference.schema import Schema
from textprior.kinds import KINDS, restore, trainer_of
from textprior.runtime.archive import read_archive, write_archive
from textprior.runtime.budget import Budget
from textprior.runtime.errors import InputError
from textprior.runtime.progress import Progress
from textprior.training.base import Config, Task, Validation
from textprior.training.plan import Plan, class_weights, dev_rows, training_rows
from textprior.training.train import train
from textprior.training.trained import Trained, as_json


class TextClassifier(ClassifierMixin, BaseEstimator):
    """Classify texts, with the help of their categorical metadata.

    Frames may be pandas or polars, a list of dicts, or a list of strings.

    Parameters
    ----------
    text : The text column, or several.
    meta : The metadata columns. A column of lists is multi-valued.
    multi : Column → separator, for multi-valued metadata held as text. Implies `meta`.
    model : `Auto()`, which is the default, or another model's configuration.
    vectors : A file of word vectors: GloVe, word2vec or `.vec`.
    metric : What tuning optimises: "accuracy", "macro_f1", "log_loss" or "rmse".
    order : The labels from lowest to highest. Numeric labels are ordered without it.
    class_weight : "balanced", or label → weight.
    target_precision : Pick the confidence threshold at which predictions are this often right.
    time_budget : Seconds after which `fit` returns the best model so far.
    random_state : The seed; None draws one.
    verbose : Show progress on standard error.
    """

    def __init__(
        self,
        text: str | Sequence[str] = "text",
        meta: str | Sequence[str] | None = None,
        *,
        multi: Mapping[str, str] | None = None,
        model: Config | None = None,
        vectors: str | os.PathLike[str] | None = None,
        metric: str = "accuracy",
        order: Sequence[Any] | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        target_precision: float | None = None,
        time_budget: float | None = None,
        random_state: int | None = 0,
        verbose: bool = False,
    ) -> None:
        self.text = text
        self.meta = meta
        self.multi = multi
        self.model = model
        self.vectors = vectors
        self.metric = metric
        self.order = order
        self.class_weight = class_weight
        self.target_precision = target_precision
        self.time_budget = time_budget
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        frame: Any = None,
        labels: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        dev: tuple[Any, Any] | None = None,
        *,
        times: Any = None,
        checkpoint: str | os.PathLike[str] | None = None,
        X: Any = None,
        y: Any = None,
    ) -> Self:
        """Fit on `frame` and `labels`, which scikit-learn calls `X` and `y`.

        `dev`, a (frame, labels) pair, only selects and calibrates; a `Pipeline` does not
        transform it. Without it, splits of `frame` do that job: rows of one of the `groups` stay
        together, or with `times`, later rows validate earlier ones. A neural model writes to
        `checkpoint` as it trains, and goes on from that file if it exists.
        """
        if (X is not None and frame is not None) or (y is not None and labels is not None):
            raise InputError("X is another name for frame, and y for labels. Pass each once.")
        frame, labels = frame if X is None else X, labels if y is None else y
        self._fit(self._plan(frame, labels, sample_weight, groups, dev, times, checkpoint))
        return self

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`'s columns."""
        return self._fitted().labels.classes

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
        """The confidence from which predictions reach `target_precision`, if any does."""
        return self._fitted().target.threshold

    def predict(self, frame: Any) -> np.ndarray:
        """One label a row, of the type that went in."""
        return self._fitted().target.predict(self.predict_proba(frame))

    def predict_proba(self, frame: Any) -> np.ndarray:
        """Calibrated probabilities, (rows, classes)."""
        trained = self._fitted()
        data = trained.schema.dataset(frame)
        if len(data) >= FEWEST_ROWS:
            drift = Drift(trained)
            drift.add(data)
            drift.warn()
        return trained.probabilities(data)

    def predict_table(self, frame: Any, *, top: int | None = None) -> Any:
        """The columns that `textprior predict` writes: pandas for pandas, and otherwise polars."""
        probabilities = self.predict_proba(frame)
        if not hasattr(frame, "iloc"):
            return self.trained_.predictions(probabilities, top)
        import pandas as pd

        return pd.DataFrame(self.trained_.target.columns(probabilities, top), index=frame.index)

    def evaluate(
        self,
        frame: Any,
        labels: Any,
        *,
        top: int | None = None,
        against: "TextClassifier | None" = None,
    ) -> EvaluationResult:
        """The scores of `textprior evaluate`: to print, or for `to_dict()` and `report(path)`.

        `top` also scores the best so many labels, and `against` a second model on the same rows.
        """
        if not isinstance(against, TextClassifier | None):
            raise InputError("against must be a fitted TextClassifier. Open a file with load().")
        models = [one._fitted() for one in (self, against) if one is not None]
        names = ["this model", "the other model"][: len(models)]
        return evaluate(models, [(frame, labels)], names, "the given rows", top=top)

    def inspect(self) -> dict[str, Any]:
        """What the model learnt and how it was trained, as `textprior inspect --json` prints it."""
        return inspection(self._fitted())

    def explain(self, frame: Any, what_if: WhatIf | None = None) -> Explanations:
        """Why each row gets its prediction: a list to print, show in a notebook, or `to_dict()`.

        `what_if`, such as `{"user": "u17"}` or a list of those, adds each text under that metadata.
        """
        trained = self._fitted()
        return explain(trained, trained.schema.dataset(frame), what_if)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that holds all that prediction needs."""
        settings = self.get_params(deep=False) | {"model": None}
        if isinstance(self.class_weight, Mapping):  # JSON would turn its keys into strings
            settings["class_weight"] = list(self.class_weight.items())
        write_archive(path, {"settings": as_json(settings), "trained": self._fitted().state()})

    def set_params(self, **params: Any) -> Self:
        if self.model is None and any(name.startswith("model__") for name in params):
            self.model = KINDS["auto"]()
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    def _fitted(self) -> Trained:
        check_is_fitted(self, "trained_")
        return self.trained_

    def _plan(
        self,
        frame: Any,
        labels: Any,
        sample_weight: Any = None,
        groups: Any = None,
        dev: tuple[Any, Any] | None = None,
        times: Any = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Plan:
        """Check everything and read the rows, but fit nothing."""
        self._check_settings()
        budget = Budget(self.time_budget)
        schema = Schema.of(self.text, self.meta, self.multi)
        data, label_set = training_rows(
            schema,
            frame,
            labels,
            order=self.order,
            weights=sample_weight,
            groups=groups,
            times=times,
        )
        objective = Objective(label_set, self.metric, self.target_precision)
        held = None if dev is None else dev_rows(schema, dev, label_set)
        if self.class_weight is not None:
            factors = class_weights(self.class_weight, data, label_set)
            data = replace(data, weights=data.w * factors[data.y])
            held = None if held is None else replace(held, weights=factors[held.y])
        seed = np.random.randint(2**31) if self.random_state is None else self.random_state
        task = Task(
            objective,
            vectors=None if self.vectors is None else Path(self.vectors),
            seed=int(seed),
            budget=budget,
            progress=Progress(self.verbose),
            checkpoint=None if checkpoint is None else Path(checkpoint),
        )
        config = KINDS["auto"]() if self.model is None else clone(self.model)
        trainer = trainer_of(config)
        return Plan(config, trainer, schema, data, held, task, trainer.check_memory(data, task))

    def _fit(self, plan: Plan) -> Validation:
        self.trained_, validation = train(plan)
        return validation

    def _check_settings(self) -> None:
        if self.model is not None and not isinstance(self.model, Config):
            choices = ", ".join(f"{kind.__name__}()" for kind in KINDS.values())
            raise InputError(f"model is {self.model!r}. Pass one of: {choices}.")
        if self.vectors is not None and not Path(self.vectors).is_file():
            raise InputError(f"There is no file of word vectors at {self.vectors}. Check the path.")
        target, seconds, seed = self.target_precision, self.time_budget, self.random_state
        if target is not None and not (isinstance(target, Real) and 0 < target < 1):
            raise InputError(f"The target precision is {target!r}. Give a share such as 0.95.")
        if seconds is not None and not (isinstance(seconds, Real) and seconds > 0):
            raise InputError(f"The time budget is {seconds!r}. Give a number of seconds above 0.")
        if seed is not None and not (isinstance(seed, Integral) and 0 <= int(seed) < 2**31):
            raise InputError(f"The seed is {seed!r}. Give a whole number from 0 to {2**31 - 1}.")


def load(path: str | os.PathLike[str]) -> TextClassifier:
    """Open a model that `TextClassifier.save` or `textprior train` wrote."""
    state = read_archive(path)
    try:
        trained, settings = Trained.from_state(state["trained"], restore), state["settings"]
        if isinstance(settings["class_weight"], list):
            settings["class_weight"] = dict(settings["class_weight"])
        classifier = TextClassifier(**settings | {"model": clone(trained.config)})
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} does not hold a whole textprior model ({error!r}). Use the file that "
            "`textprior train` wrote."
        ) from error
    classifier.trained_ = trained
    return classifier
