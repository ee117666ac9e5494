import numpy as np
import pytest
from scipy import sparse

from textprior.features.screening import chance_of_independence


def indicators(codes):
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))


@pytest.mark.parametrize("categories", [2, 20, 300])
def test_chance_is_small_as_seldom_as_it_says(categories):
    random = np.random.default_rng(0)
    y = random.choice(3, 400, p=[0.6, 0.3, 0.1])
    chances = np.array(
        [
            chance_of_independence(indicators(random.integers(categories, size=400)), indicators(y))
            for _ in range(200)
        ]
    )
    assert np.mean(chances < 0.1) < 0.15 and np.mean(chances < 0.5) > 0.3
    telling = 3 * random.integers(categories // 3 + 1, size=400) + y
    assert chance_of_independence(indicators(telling), indicators(y)) < 1e-6
