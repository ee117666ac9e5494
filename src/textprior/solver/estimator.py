"""The solvers as a scikit-learn classifier."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from textprior.runtime.errors import InputError
from textprior.solver.problem import Groups, Penalty, Problem, Solution


class StructuredLinearClassifier(ClassifierMixin, BaseEstimator):
    """A linear classifier with lasso, ridge and overlapping group-lasso penalties.

    Minimises, with a summed loss and an intercept that has no penalty,

        Σ_i weight_i·loss(x_i, y_i; θ) + l1·‖θ‖₁ + l2·‖θ‖² + group_l2·Σ_g w_g·‖θ_g‖₂

    Parameters
    ----------
    l1, l2, group_l2 : float
        Strengths of the three penalties, by default 0.1, 0 and 1. `group_l2` needs `groups`.
    groups : list of arrays of column numbers, optional
        Groups may overlap and need not cover all columns. A group's norm spans all classes.
    group_weights : array of shape (n_groups,), optional
        Each group's w_g, which is 1 by default.
    loss : "logistic" or "squared_hinge"
        With over two classes, logistic is multinomial and squared hinge is one against the rest.
        Only logistic gives probabilities.
    class_weight : dict or "balanced", optional
        Multiplies the weights of each class's rows.
    solver : "auto" or "admm"
        "auto" chooses a method by the penalty and the matrix.
    tol : float, default 1e-4
        The relative duality gap at which to stop.
    max_iter : int, optional
        By default, a limit that suits the method.
    rho : float, default 1
        ADMM's step parameter.
    warm_start : bool
        Start from the last fit, if it had the same classes and number of columns.

    Attributes
    ----------
    coef_ : array of shape (1, n_features) for two classes, else (n_classes, n_features)
        The weights. Their zeros are exact.
    intercept_ : array of shape (1,) or (n_classes,)
        The intercepts.
    gap_ : float
        A proven bound on (objective − minimum) / objective. NaN if some weight has no penalty.
    n_iter_ : int
        The iterations that the fit took.
    classes_ : array of shape (n_classes,)
        The labels, sorted.

    Examples
    --------
    >>> import numpy as np
    >>> from textprior import StructuredLinearClassifier
    >>> X = np.random.default_rng(0).normal(size=(200, 6))
    >>> y = X[:, 0] + X[:, 1] > 0
    >>> model = StructuredLinearClassifier(group_l2=10, groups=[[0, 1], [1, 2], [3, 4, 5]])
    >>> model.fit(X, y).coef_[0, 3:].any()  # the last group is exactly zero
    np.False_
    """

    def __init__(
        self,
        *,
        l1: float = 0.1,
        l2: float = 0.0,
        group_l2: float = 1.0,
        groups: Any = None,
        group_weights: ArrayLike | None = None,
        loss: str = "logistic",
        class_weight: dict | str | None = None,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int | None = None,
        rho: float = 1.0,
        warm_start: bool = False,
    ):
        self.l1 = l1
        self.l2 = l2
        self.group_l2 = group_l2
        self.groups = groups
        self.group_weights = group_weights
        self.loss = loss
        self.class_weight = class_weight
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.rho = rho
        self.warm_start = warm_start

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to a sparse or dense matrix of shape (n_rows, n_features), and return self."""
        # Imported here so that predicting never loads numba.
        from textprior.solver.solve import shortfall, solve

        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=[np.float64, np.float32])
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError(f"All rows have one class, {classes[0]}. Give at least two classes.")
        problem = Problem(X, codes, len(classes), sample_weight, self.loss)
        if self.class_weight is not None:
            with np.errstate(divide="ignore"):  # a class whose rows all weigh 0
                factors = compute_class_weight(
                    self.class_weight, classes=classes, y=y, sample_weight=problem.weights
                )
            weights = problem.weights * np.where(problem.weights > 0, factors[codes], 0)
            problem = Problem(X, codes, len(classes), weights, self.loss)
        groups = None if self.groups is None else Groups.from_lists(self.groups, self.group_weights)
        solution = solve(
            problem,
            Penalty(self.l1, self.l2, self.group_l2, groups),
            solver=self.solver,
            start=self._last_fit(classes, problem.n_features),
            tol=self.tol,
            max_iter=self.max_iter,
            rho=self.rho,
            warn=False,
        )
        if not solution.converged:
            warnings.warn(shortfall(solution, self.tol), ConvergenceWarning, stacklevel=2)
        self.classes_ = classes
        self.coef_ = solution.coef.T
        self.intercept_ = solution.intercept
        self.gap_ = solution.gap
        self.n_iter_ = solution.n_iter
        return self

    def _last_fit(self, classes: np.ndarray, n_features: int) -> Solution | None:
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        if self.coef_.shape[1] != n_features or not np.array_equal(classes, self.classes_):
            return None
        return Solution(self.coef_.T, self.intercept_, np.nan, np.nan, self.n_iter_, False)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return each class's scores. With two classes, return those of the second alone."""
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        scores = X @ self.coef_.T + self.intercept_
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Return the best class of each row."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    @available_if(lambda self: self.loss == "logistic")
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return probabilities, with a column for each of `classes_`."""
        scores = self.decision_function(X)
        return expit(np.outer(scores, [-1, 1])) if scores.ndim == 1 else softmax(scores, axis=1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
