import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

from tests.solver import oracle
from textprior.solver.estimator import StructuredLinearClassifier


def test_scikit_learns_checks_pass():
    check_estimator(StructuredLinearClassifier(), on_skip=None)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_ridge_with_class_weights_is_scikit_learns(n_classes):
    problem = oracle.random_problem(0, n_classes)
    rows = problem.X, np.array(list("abcd"))[problem.y], problem.weights
    ours = StructuredLinearClassifier(l1=0, l2=0.25, class_weight="balanced", tol=1e-10).fit(*rows)
    theirs = LogisticRegression(C=2, class_weight="balanced", tol=1e-10).fit(*rows)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    np.testing.assert_allclose(
        ours.predict_proba(problem.X), theirs.predict_proba(problem.X), atol=1e-4
    )


def test_a_heavy_group_is_dropped_whole():
    problem = oracle.random_problem(1)
    model = StructuredLinearClassifier(
        l1=0, l2=0.1, groups=[[0, 1, 2], [2, 3, 4]], group_weights=[100, 0.01]
    ).fit(problem.X, problem.y)
    assert list(model.coef_[0, :5] != 0) == [False, False, False, True, True]
    assert model.gap_ <= model.tol


def test_a_warm_start_carries_on_after_a_warning():
    problem = oracle.random_problem(2)
    model = StructuredLinearClassifier(max_iter=1, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="0.0001 was asked"):
        gaps = [model.fit(problem.X, problem.y).gap_ for _ in range(4)]
    assert gaps[-1] < gaps[0] / 2


def test_the_hinge_has_no_probabilities():
    assert not hasattr(StructuredLinearClassifier(loss="squared_hinge"), "predict_proba")


def test_predicting_does_not_load_numba():
    model = StructuredLinearClassifier().fit(np.eye(2), [0, 1])
    script = (
        "import pickle, sys; pickle.load(sys.stdin.buffer).predict([[1, 0]]);"
        "sys.exit('numba' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], input=pickle.dumps(model), check=True)
