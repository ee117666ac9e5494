import numpy as np
import pytest

from textprior.inference.dataset import Dataset, objects
from textprior.labels.one_class import OneClass
from textprior.training.base import Task
from textprior.training.linear import design as module
from textprior.training.linear.design import DesignMatrix

TEXTS = ["a a b", "a b c", "c d", "d"]
PRESENT = np.array([[1, 1, 0, 0, 1], [1, 1, 1, 0, 1], [0, 0, 1, 1, 0], [0, 0, 0, 1, 0]])


def rows(labels, weights=None, texts=TEXTS):
    return Dataset({"text": objects(texts)}, {}, np.array(labels), weights)


def task(classes):
    return Task(OneClass(range(classes)))


def test_counts_are_raw_and_of_single_words():
    data = rows([0, 0, 1, 1], texts=["A, a b!", *TEXTS[1:]])
    matrix = DesignMatrix.fit(data, "counts", task(2)).matrix(data).toarray()
    assert matrix.tolist() == [[2, 1, 0, 0], [1, 1, 1, 0], [0, 0, 1, 1], [0, 0, 0, 1]]


@pytest.mark.parametrize("classes", [2, 3])
def test_tfidf_follows_its_formula(classes):
    data = rows([0, 0, 1, classes - 1], np.array([3.0, 1, 2, 2]))
    design = DesignMatrix.fit(data, "tfidf", task(classes))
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
    monkeypatch.setattr(module, "_MOST_WEIGHTS", 4_000)
    data = rows([0, 1, 2, 3])
    assert DesignMatrix.fit(data, features, task(10**4)).n_text_features <= 3
    assert DesignMatrix.fit(data, features, task(4)).n_text_features > 3
