"""The public estimator: what is done with a fitted model, and its file."""

from collections.abc import Sequence
from typing import Any, Self

from sklearn.base import clone

from textprior.estimators.arguments import FilePath, as_list
from textprior.estimators.estimator import Estimator
from textprior.explanation.result import Explanations
from textprior.runtime.errors import InputError
from textprior.runtime.progress import Progress
from textprior.table.frames import like_input
from textprior.tasks.audit import audit
from textprior.tasks.calibrate import recalibrate
from textprior.tasks.distill import distill
from textprior.tasks.evaluate.result import EvaluationResult, evaluate
from textprior.tasks.explain import WhatIf, explain
from textprior.tasks.inspect import inspection
from textprior.tasks.models import load_model, save_model
from textprior.tasks.predict import predict_table
from textprior.tasks.suggest import suggest
from textprior.tasks.train.choice import rows_in_memory
from textprior.training.rows import Rows
from textprior.training.settings import Settings
from textprior.training.trained import Trained, as_json


class TextClassifier(Estimator):
    """Classify texts, with the help of their metadata.

    Frames may be pandas or polars, a list of dicts, or a list of strings.

    Parameters
    ----------
    text : The text column, or several.
    meta : The categorical columns. A column of lists is multi-valued.
    multi : Column → separator, for multi-valued metadata held as text. Implies `meta`.
    number : The columns of numbers, or column → decimal mark.
    date : The columns of dates, or column → format. None is ISO, or the one format that fits.
    embedding : The columns of your own vectors, each cell a list of numbers. Only for `Auto`.
    multilabel : For any number of labels a row: True for lists or 0/1 columns, or a separator.
    levels : For a tree of labels: True if `y` has a column for each level, the separator of a
        path such as " > ", or the lengths of a code's prefixes such as [2, 4, 6].
    model : `Auto()`, which is the default, or another model's configuration.
    vectors : A file of word vectors: GloVe, word2vec or `.vec`.
    metric : What tuning optimises: "accuracy", "macro_f1", "log_loss" or "rmse". The default
        is "accuracy", or with several labels a row "micro_f1".
    order : The labels from lowest to highest. Numeric labels are ordered without it.
    class_weight : "balanced", or label → weight.
    target_precision : Pick the confidence threshold at which predictions are this often right.
    per_class : Make `target_precision` hold for each predicted class.
    other : The label of the rows that belong to no class. It may be predicted, but is never
        accepted.
    half_life : With `times`, the age at which a row counts half: "90d", or a `timedelta`.
    memory : The most memory to train in, such as "4GB". A larger file is trained in passes.
    time_budget : Seconds after which `fit` returns the best model so far.
    random_state : The seed; None draws one.
    verbose : Show progress on standard error.
    """

    @property
    def summary_(self) -> dict[str, Any]:
        """How the model was trained, and how it validated: the "training" of `inspect()`."""
        return as_json(self._fitted().summary.to_dict())

    @property
    def threshold_(self) -> float | None:
        """The confidence from which predictions reach `target_precision`, if one does for all."""
        return self._fitted().target.threshold

    def predict_table(
        self, X: Any, *, top: int | None = None, threshold: float | None = None
    ) -> Any:
        """The columns that `textprior predict` writes: pandas for pandas, and otherwise polars.

        `threshold` overrides the model's own.
        """
        return predict_table(self._fitted(), X, top, threshold)

    def evaluate(
        self,
        X: Any,
        y: Any,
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
        rows = [(X, Rows(X, y).checked_labels(models[0].labels))]
        return evaluate(models, rows, names, "the given rows", top=top, by=by)

    def inspect(self) -> dict[str, Any]:
        """What the model learnt and how it was trained, as `textprior inspect --json` prints it."""
        return inspection(self._fitted())

    def explain(self, X: Any, what_if: WhatIf | None = None, *, versus: Any = None) -> Explanations:
        """Why each row gets its prediction: a list to print, show in a notebook, or `to_dict()`.

        `what_if`, such as `{"user": "u17"}` or a list of those, adds each text under that metadata.
        `versus`, a label, asks why the prediction and not that one.
        """
        trained = self._fitted()
        return explain(trained, trained.schema.dataset(X), what_if, versus)

    def calibrate(
        self,
        X: Any,
        y: Any,
        *,
        target_precision: float | None = None,
        per_class: bool | None = None,
    ) -> Self:
        """A new classifier with these weights, calibrated on rows that it did not train on."""
        settings = self._settings()
        if target_precision is None:
            target_precision = settings.target_precision
        if per_class is None:
            per_class = settings.per_class
        trained = recalibrate(self._fitted(), X, y, target_precision, per_class)
        return _holding(
            settings.copy(target_precision=target_precision, per_class=per_class), trained
        )

    def distill(self, pool: Any) -> Self:
        """A new classifier of quality "fast", trained on this one's probabilities for `pool`.

        Its `summary_["score"]` is its agreement with this one on held-out rows of the pool.
        """
        teacher = self._fitted()
        seed, progress = teacher.summary.seed, Progress(self.verbose)
        return _holding(self._settings(), distill(teacher, pool, seed=seed, progress=progress))

    def audit(
        self,
        X: Any,
        y: Any,
        *,
        keep: str | Sequence[str] = (),
        findings: bool = False,
        **options: Any,
    ) -> Any:
        """Every row, with the most suspect label first. The classifier need not be fitted.

        `findings` gives (that table, the counts and pairs of `audit --json`) instead.
        `options` are those of `fit`, such as `groups`.
        """
        with self._request(X, y, **options) as request:
            found = audit(rows_in_memory(request), as_list(keep))
        table = like_input(found.table, X)
        return (table, found.findings) if findings else table

    def suggest(
        self, pool: Any, n: int = 100, *, keep: str | Sequence[str] = (), seed: int = 0
    ) -> Any:
        """The `n` rows of `pool` that are most worth labelling next, as a table."""
        return like_input(suggest(self._fitted(), [pool], n, as_list(keep), seed), pool)

    def save(self, path: FilePath) -> None:
        """Write one file that holds all that prediction needs."""
        save_model(path, self._settings(), self._fitted())


def load(path: FilePath) -> TextClassifier:
    """Open a model that `TextClassifier.save` or `textprior train` wrote."""
    return _holding(*load_model(path))


def _holding(settings: Settings, trained: Trained) -> Any:
    """Return a fitted classifier around a model."""
    classifier = TextClassifier(**vars(settings.copy(model=clone(trained.config))))
    classifier.trained_ = trained
    return classifier
