import sys

import numpy as np
import pytest
from scipy import sparse

from textprior.features.counting import to_scipy
from textprior.groups import topics, word_vectors
from textprior.groups.cooccurrence import (
    cooccurrences,
    graph_groups,
    learn_vectors,
    sentence_groups,
)
from textprior.groups.topics import lda_groups
from textprior.groups.word_vectors import word_network, word_vector_groups
from textprior.inference.tokens import tokenize
from textprior.runtime.errors import InputError

THEMES = [{"cat", "dog", "fox", "hen"}, {"oak", "elm", "fir", "ash"}, {"red", "tan", "jet", "sky"}]
BUILDERS = {
    "lsi": lambda tokens, seed: topics.lsi_groups(
        to_scipy(tokens.distinct), dimensions=3, size=4, seed=seed
    ),
    "lda": lambda tokens, seed: lda_groups(tokens, topics=3, size=4, seed=seed),
    "graph": lambda tokens, seed: graph_groups(tokens, seed=seed),
    "word2vec": lambda tokens, seed: word_vector_groups(
        learn_vectors(tokens, dim=3, seed=seed), clusters=3, neighbours=3, seed=seed
    ),
}


def themed():
    """Each text keeps to one theme, and the themes have different numbers of texts."""
    random = np.random.default_rng(0)
    themes = np.repeat([0, 1, 2], [20, 30, 45])
    return tokenize([" ".join(random.choice(sorted(THEMES[theme]), 12)) for theme in themes])


def named(groups, words):
    return [{words[column] for column in group} for group in groups]


@pytest.mark.parametrize("name", BUILDERS)
def test_planted_themes_are_found_and_a_seed_repeats(name):
    tokens = themed()
    groups = named(BUILDERS[name](tokens, 1), tokens.words)
    assert sorted(map(sorted, groups)) == sorted(map(sorted, THEMES))
    assert groups == named(BUILDERS[name](tokens, 1), tokens.words)


@pytest.mark.parametrize("name", BUILDERS)
@pytest.mark.parametrize(
    "texts", [[""], ["one"], ["same same", ""], ["a", "b"], ["a b", "", "b c"]]
)
def test_tiny_texts_give_valid_groups(name, texts):
    tokens = tokenize(texts)
    for group in BUILDERS[name](tokens, 0):
        assert len(group) and np.all(np.diff(group) > 0) and group[-1] < len(tokens.words)


def test_a_sentence_holds_its_known_words_once():
    index = {"good": 2, "bad": 0, "very": 1}
    groups = sentence_groups(["Very very good. Unknown words. Bad!", ""], index)
    assert [group.tolist() for group in groups] == [[1, 2], [0]]


@pytest.mark.parametrize("exact_up_to", [0, 100])
def test_lsi_agrees_with_a_dense_svd_and_stops_at_the_rank(exact_up_to, monkeypatch):
    monkeypatch.setattr(topics, "_EXACT_UP_TO", exact_up_to)
    rows = np.random.default_rng(0).poisson(1.0, (8, 30)).astype(np.float32)
    matrix = np.vstack([rows, rows[:3]])
    right = np.linalg.svd(matrix.astype(float))[2][:8]
    expected = np.sort(np.argsort(-np.abs(right), axis=1)[:, :4])
    assert np.array_equal(topics.lsi_groups(sparse.csr_array(matrix), size=4), expected)


def test_cooccurrences_agree_with_a_loop():
    texts = ["a b c a d", "", "d d b", "c"]
    tokens = tokenize(texts)
    expected = np.zeros((4, 4))
    for text in texts:
        ids = [tokens.words.index(word) for word in text.split()]
        for i, first in enumerate(ids):
            for j, second in enumerate(ids):
                expected[first, second] += abs(i - j) <= 2 and first != second
    assert np.array_equal(cooccurrences(tokens, 2).toarray(), expected)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_nearest_agrees_with_sorting_across_blocks(form, monkeypatch):
    monkeypatch.setattr(word_vectors, "_BLOCK_CELLS", 200)
    rows = np.random.default_rng(0).normal(size=(30, 5))
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    cosines = unit @ unit.T - np.eye(30)
    expected = cosines * (cosines >= np.sort(cosines)[:, [-3]])
    np.testing.assert_allclose(word_vectors.nearest(form(rows), 3).toarray(), expected, atol=1e-6)


def test_clusters_partition_the_words_with_vectors_and_neighbours_widen_them():
    vectors = np.random.default_rng(0).normal(size=(60, 4))
    vectors[:10] = 0
    plain = word_vector_groups(vectors, clusters=8, neighbours=0)
    wide = word_vector_groups(vectors, clusters=8, neighbours=5)
    assert sorted(np.concatenate(plain)) == list(range(10, 60))
    near = word_vectors.nearest(vectors, 5)
    for group, widened in zip(plain, wide, strict=True):
        assert set(widened) == set(group) | set(near[group].indices)


def test_network_rows_sum_to_one_over_words_that_share_texts():
    tokens = tokenize(["a b", "a b c", "c d", "alone"])
    network = word_network(to_scipy(tokens.distinct), neighbours=2).toarray()
    np.testing.assert_allclose(network[0], [0, 2 / 3, 1 / 3, 0, 0], rtol=1e-6)
    np.testing.assert_allclose(network.sum(axis=1), 1)
    assert network[4, 4] == 1


def test_lda_without_its_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "tomotopy", None)
    with pytest.raises(InputError, match=r"pip install .*\[lda\]"):
        lda_groups(tokenize(["cat dog"]))
