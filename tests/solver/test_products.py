import numpy as np
import pytest
from scipy import sparse

from textprior.solver.products import times, transposed_times


@pytest.mark.parametrize("width", [1, 2, 16, 17, 40])
@pytest.mark.parametrize("form", ["tocsr", "tocsc", "toarray"])
@pytest.mark.parametrize("types", [("f8", "f8"), ("f4", "f8"), ("f4", "f4")])
def test_products_equal_numpys(types, form, width):
    rng = np.random.default_rng(width)
    X = sparse.random_array((30, 20), density=0.1, rng=rng, dtype=types[0])
    dense, X = X.toarray(), getattr(X, form)()
    right, left = (rng.random((width, rows)).astype(types[1]).T for rows in (20, 30))
    assert times(X, right).dtype == transposed_times(X, left).dtype == types[1]
    np.testing.assert_allclose(times(X, right), dense @ right, rtol=1e-5)
    np.testing.assert_allclose(transposed_times(X, left), dense.T @ left, rtol=1e-5)
    np.testing.assert_allclose(transposed_times(X, left, True), dense.T**2 @ left, rtol=1e-5)
