from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, softmax

from textprior.training.passes.regression import Regression, Step
from textprior.training.passes.shards import packed

ROWS, FEATURES, CLASSES = 300, 40, 50


def problem(exclusive):
    random = np.random.default_rng(0)
    common = random.random((ROWS, FEATURES)) < np.geomspace(0.5, 0.01, FEATURES)
    X = np.column_stack([common * random.random(common.shape), np.ones(ROWS)]).astype(np.float32)
    Y = np.eye(CLASSES)[random.integers(CLASSES, size=ROWS)]
    Y = Y if exclusive else random.random((ROWS, CLASSES)) < 0.02
    met = sparse.csr_array(X[:, :-1].T @ Y)
    model = Regression.over(met, FEATURES + 1, np.zeros(CLASSES), exclusive, 1e6)
    weights = random.random(ROWS) * 2
    cells, starts = packed(np.arange(ROWS), weights, sparse.csr_array(Y), sparse.csr_array(X))
    return X, Y, weights, replace(model, step=Step(0.7, 0.3)), cells, starts[:-1]


@pytest.mark.parametrize("exclusive", [True, False])
def test_the_kernel_takes_the_steps_of_plain_adagrad_on_the_stored_weights(exclusive):
    X, Y, weights, model, cells, starts = problem(exclusive)
    stored = model.table.toarray() != 0
    assert stored.all(axis=1).any() and not stored.all()
    W, squares = np.zeros(stored.shape), np.full(len(stored), 0.3)
    for x, y, weight in zip(X, Y, weights, strict=True):
        gradient = np.outer(x, (softmax if exclusive else expit)(x @ W) - y) * weight
        squares += (gradient**2).sum(axis=1)
        W -= 0.7 * gradient * stored / np.sqrt(squares)[:, None]
    fitted = model.merged([model.after([(cells, starts)])])
    np.testing.assert_allclose(fitted.table.toarray(), W, atol=2e-3)
    np.testing.assert_allclose(fitted.squares + 0.3, squares, rtol=2e-3)


def test_merging_adds_up_what_one_job_alone_saw_and_shrinks_what_both_did():
    X, _, _, model, cells, starts = problem(True)
    changes = [model.after([(cells, half)]) for half in (starts[:150], starts[150:])]
    total = model.table.copy()
    total.data = changes[0].weights + changes[1].weights
    merged, total = model.merged(changes).table.toarray(), total.toarray()
    alone = X[:150].any(axis=0) != X[150:].any(axis=0)
    assert alone.any()
    np.testing.assert_allclose(merged[alone], total[alone], atol=1e-5)
    np.testing.assert_allclose(merged[-1], total[-1] / 2, rtol=0.05, atol=1e-4)


def test_the_weights_stay_within_their_number_and_widening_keeps_them():
    X, Y, _, model, cells, starts = problem(True)
    met = sparse.csr_array(X[:, :-1].T @ Y)
    tight = Regression.over(met, FEATURES + 1, np.zeros(CLASSES), True, met.nnz + 30)
    assert met.nnz + CLASSES < tight.table.nnz <= met.nnz + 30 + CLASSES < model.table.nnz
    fitted = tight.merged([tight.after([(cells, starts)])])
    wide = fitted.widened(sparse.csr_array(np.ones((FEATURES, CLASSES))))
    assert wide.table.nnz == (FEATURES + 1) * CLASSES
    np.testing.assert_allclose(wide.table.toarray(), fitted.table.toarray(), atol=1e-9)
