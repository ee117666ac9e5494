import numpy as np
import polars as pl
import pytest

from textprior.models.linear import design as module
from textprior.models.linear.design import Design, Rows
from textprior.table.dataset import Dataset

TEXTS = ["a a b", "a b c", "c d", "d"]
PRESENT = np.array([[1, 1, 0, 0, 1], [1, 1, 1, 0, 1], [0, 0, 1, 1, 0], [0, 0, 0, 1, 0]])


def rows(labels, weights=None, texts=TEXTS):
    return Rows.of(Dataset({"text": pl.Series(texts)}, {}, np.array(labels), weights))


def test_counts_are_raw_and_of_single_words():
    data = rows([0, 0, 1, 1], texts=["A, a b!", *TEXTS[1:]])
    matrix = Design.fit(data, "counts", 2).matrix(data).toarray()
    assert matrix.tolist() == [[2, 1, 0, 0], [1, 1, 1, 0], [0, 0, 1, 1], [0, 0, 0, 1]]


@pytest.mark.parametrize("classes", [2, 3])
def test_tfidf_follows_its_formula(classes):
    data = rows([0, 0, 1, classes - 1], np.array([3.0, 1, 2, 2]))
    design = Design.fit(data, "tfidf", classes)
    assert [design.word(column) for column in range(5)] == ["a", "b", "c", "d", "a b"]
    expected = PRESENT * (1 + np.log(5 / (1 + PRESENT.sum(axis=0))))
    if classes == 2:
        first, second = 1 + 1.5 * PRESENT[0] + 0.5 * PRESENT[1], 1 + PRESENT[2] + PRESENT[3]
        expected *= np.abs(np.log(first / first.sum() / (second / second.sum()))) ** 0.5
    else:
        expected[0, 0] *= 1 + np.log(2)
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(design.matrix(data).toarray(), expected, rtol=1e-5)


@pytest.mark.parametrize("features", ["tfidf", "counts"])
def test_many_classes_cap_the_vocabulary(features, monkeypatch):
    monkeypatch.setattr(module, "_FEATURE_LIMITS", (3, 100))
    data = rows([0, 1, 2, 3])
    assert Design.fit(data, features, 10**7).n_text_features <= 3
    assert Design.fit(data, features, 4).n_text_features > 3
