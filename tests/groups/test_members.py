import numpy as np
import pytest

from textprior.groups.members import from_matrix, from_pairs, strongest, to_matrix


def test_pairs_become_sorted_groups_without_repeats_or_empty_ones():
    groups = from_pairs(np.array([3, 0, 3, 3]), np.array([5, 1, 2, 5]))
    assert [group.tolist() for group in groups] == [[1], [2, 5]]
    assert [group.tolist() for group in from_matrix(to_matrix(groups, 6))] == [[1], [2, 5]]
    assert from_matrix(to_matrix([], 6)) == []


@pytest.mark.parametrize(("width", "count"), [(3, 5), (40, 1), (131, 2), (1000, 10)])
@pytest.mark.parametrize("levels", [3, 10_000])
def test_strongest_agrees_with_sorting(width, count, levels):
    scores = np.random.default_rng(width).integers(-levels, levels, (20, width)).astype(np.float32)
    expected = np.zeros_like(scores)
    for row, values in enumerate(scores):
        best = np.argsort(-values, kind="stable")[:count]
        expected[row, best] = values[best].clip(min=0)
    found = strongest(scores, count)
    assert np.array_equal(found.toarray(), expected)
    assert found.nnz == np.count_nonzero(expected)
