"""The estimator for labels: one class a row, several labels, or a path in a tree."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from textprior.estimators.estimator import Estimator
from textprior.labels.kinds import chosen_kind
from textprior.runtime.progress import Progress
from textprior.tasks.distill import distill
from textprior.tasks.evaluate.scoring import accuracy
from textprior.training.rows import Rows
from textprior.training.settings import ClassSettings


class TextClassifier(ClassSettings, ClassifierMixin, Estimator):
    """Classify texts, with the help of their metadata.

    Rows may be a pandas or polars frame, a dict of columns, a list of dicts, or a list of texts.

    Parameters
    ----------
    text : str or list of str
        The text column, or several.
    meta : str or list of str, optional
        Columns of categories, such as a user's id. A column of lists has several in a row.
    multi : dict, optional
        The separator of each category column that has several values in one text cell.
    number : str, list of str or dict, optional
        Columns of numbers. A dict gives each one's decimal mark.
    date : str, list of str or dict, optional
        Columns of dates. A dict gives each one's format.
    embedding : str or list of str, optional
        Columns of your own vectors, with a list of numbers in each cell.
    multilabel : bool or str
        For several labels a row: True for lists or 0/1 columns, or the separator in a cell.
    levels : bool, str or list of int, optional
        For a tree of labels: True if `y` has a column for each level, the separator of a path
        such as " > ", or the lengths of a code's prefixes such as [2, 4, 6].
    model : Auto, Linear, BiLSTM or Transformer, optional
        The model and its settings. The default is `Auto()`.
    vectors : path, optional
        A file of word vectors: GloVe, word2vec or `.vec`.
    metric : str, optional
        What tuning optimises: "accuracy", "macro_f1", "log_loss" or "rmse". The default is
        "accuracy", or with several labels a row "micro_f1".
    order : list, optional
        The labels from lowest to highest. A few evenly spaced numbers are ordered without it,
        and an empty list says that they have no order.
    class_weight : "balanced" or dict, optional
        A weight for each class.
    target_precision : float, optional
        Accept only predictions that are this often right.
    per_class : bool
        Make `target_precision` hold for each predicted class.
    other : label, optional
        The label of the rows that belong to no class. It may be predicted, but is never accepted.
    half_life : str or timedelta, optional
        With `times`, the age at which a row counts half, such as "90d".
    memory : str, optional
        The most memory to train in, such as "4GB". A larger file is trained in passes.
    time_budget : float, optional
        The seconds after which `fit` returns the best model so far.
    random_state : int or None
        The random seed. None draws one.
    verbose : bool
        Show progress on standard error.

    Examples
    --------
    >>> from textprior import TextClassifier
    >>> texts = ["Superb lamp", "So superb", "Superb fan", "Awful lamp", "So awful", "Awful fan"]
    >>> classifier = TextClassifier().fit(texts, ["good"] * 3 + ["bad"] * 3)
    >>> classifier.predict(["A superb kettle"]).tolist()
    ['good']
    """

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of the columns of `predict_proba`."""
        return self._fitted().labels.classes[self._columns()]

    @property
    def threshold_(self) -> float | None:
        """The confidence from which predictions reach `target_precision`, if one does for all."""
        return self._fitted().target.threshold

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's label, of the type that went in.

        With several labels a row, it is a list for each row. Labels that went in as a 0/1 matrix
        or frame come out as a matrix.
        """
        probabilities, trained = self._probabilities(X), self.trained_
        if trained.summary.label_matrix:
            return trained.target.decide(probabilities).astype(int)
        return trained.target.predict(probabilities)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return calibrated probabilities, with a column for each of `classes_`."""
        return self._probabilities(X)[:, self._columns()]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. With several labels, a row is right only if all of them are."""
        return accuracy(self._fitted(), Rows(X, y, sample_weight))

    def distill(self, pool: Any) -> Self:
        """Train a fast model on this one's probabilities.

        Parameters
        ----------
        pool : frame or list
            Rows with no labels. Thousands are best.

        Returns
        -------
        TextClassifier
            Its `summary_["score"]` is its agreement with this model on held-out rows of the pool.
        """
        teacher = self._fitted()
        student = distill(teacher, pool, seed=teacher.summary.seed, progress=Progress(self.verbose))
        return self._holding(self._settings(), student)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = not chosen_kind(vars(self)).exclusive
        return tags

    def _columns(self) -> np.ndarray | slice:
        """Return the model's classes in the order that users see."""
        if self.trained_.labels.sorts_classes:
            return np.argsort(self.trained_.labels.classes, kind="stable")
        return slice(None)
