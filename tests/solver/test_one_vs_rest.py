import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import LinearSVC

from textprior.solver.one_vs_rest import one_vs_rest

CLASSES = 19  # one full vector of lanes, and part of another


def problem():
    random = np.random.default_rng(0)
    y = np.arange(300) % CLASSES
    X = sparse.random_array((300, 80), density=0.08, rng=random).toarray()
    X[np.arange(300), y] += random.random(300)
    targets = sparse.csr_array(np.eye(CLASSES)[y])
    return sparse.csr_array(X.astype(np.float32)), y, targets, random.uniform(0.2, 3, 300)


def test_each_class_is_liblinears_fit():
    X, y, targets, weights = problem()
    weights[:40] = 0
    coef, intercept = one_vs_rest(X, targets, weights, l2=2.0, tol=1e-6)
    for label in range(CLASSES):
        peer = LinearSVC(C=1 / 4, intercept_scaling=0.3, dual=False, tol=1e-8)
        peer.fit(X[40:].toarray(), y[40:] == label, sample_weight=weights[40:])
        np.testing.assert_allclose(coef.toarray()[:, label], peer.coef_[0], atol=2e-3)
        assert intercept[label] == pytest.approx(peer.intercept_[0], abs=2e-3)


def test_small_weights_are_left_out():
    X, _, targets, weights = problem()
    whole = one_vs_rest(X, targets, weights, 1.0)[0].toarray()
    large = one_vs_rest(X, targets, weights, 1.0, least_weight=0.2)[0]
    assert np.array_equal(large.toarray(), whole * (np.abs(whole) > 0.2))
    assert 0 < large.nnz == np.sum(np.abs(whole) > 0.2) < np.count_nonzero(whole)


def test_threads_change_nothing(monkeypatch):
    X, _, targets, weights = problem()
    fits = []
    for threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        fits.append(one_vs_rest(X, targets, weights, 1.0)[0].toarray())
    assert np.array_equal(*fits)
