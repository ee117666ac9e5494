"""Large tables with many classes, at a size that a test can afford."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from textprior import TextClassifier, load
from textprior.inference.featurizers.base import FeatureBlock, Key
from textprior.labels.one_class import OneClass
from textprior.training.auto import sizes
from textprior.training.auto.folds import Folds
from textprior.training.auto.views.bayes import NaiveBayes, SparseNaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore::textprior.runtime.errors.InputWarning")


def titles(rows, seed):
    """A title has one of its topic's 20 rare words, and the site tells the class within a topic."""
    random = np.random.default_rng(seed)
    label = random.integers(30, size=rows)
    rare = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz"), (10, 20, 7))
    words = ["".join(rare[topic, random.integers(20)]) for topic in label // 3]
    filler = (" ".join(f"w{word}" for word in random.integers(100, size=6)) for _ in words)
    texts = [f"{start} {word}" for start, word in zip(filler, words, strict=True)]
    return pl.DataFrame({"text": texts, "site": (label % 3).astype(str), "label": label})


def test_sparse_weights_keep_the_rare_words_that_dense_ones_would_cut(monkeypatch, tmp_path):
    train, test = titles(1500, 1), titles(300, 2)
    monkeypatch.setattr(sizes, "_MOST_WEIGHTS", 30 * 240)
    dense = TextClassifier(meta="site").fit(train, train["label"])
    assert dense.score(test, test["label"]) < 0.6

    monkeypatch.setattr(sizes, "_FEWEST_SPARSE_ROWS", 1000)
    monkeypatch.setattr(sizes, "_LEAST_SPARSE_WORK", 1e5)
    TextClassifier(meta="site").fit(train, train["label"]).save(tmp_path / "m.tprior")
    classifier = load(tmp_path / "m.tprior")
    assert classifier.score(test, test["label"]) > 0.8
    views = classifier.inspect()["settings"]["views"]
    assert views == ["word counts", "each class against the rest", "character counts"]
    credit = np.mean([why.texts[0].weights for why in classifier.explain(test[:30])], axis=0)
    assert credit[-1] > 2 * credit[:-1].max()


def test_sparse_naive_bayes_equals_the_dense_one():
    random = np.random.default_rng(0)
    y, weights = random.integers(5, size=60), random.random(60)
    values = sparse.random_array((60, 40), density=0.1, format="csr", dtype="f4", rng=random)
    blocks = {Key("words", "text"): FeatureBlock(values)}
    folds = Folds(y, weights, OneClass().fit(y), [])
    dense, thin = (learner(blocks, folds)(weights) for learner in (NaiveBayes, SparseNaiveBayes))
    for expected, found in zip(dense, thin, strict=True):
        np.testing.assert_allclose(found.weights.toarray(), expected.weights, rtol=1e-5)
