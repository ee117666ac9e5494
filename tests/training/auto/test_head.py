from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax

from textprior import Auto
from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import FeatureBlock, Key
from textprior.inference.schema import Schema
from textprior.labels.one_class import OneClass
from textprior.runtime.budget import Budget
from textprior.training.auto import collapse, head
from textprior.training.auto.features import Features
from textprior.training.auto.folds import Folds, OutOfFoldScores, Term
from textprior.training.auto.head import HeadInputs
from textprior.training.auto.views.base import ViewInputs
from textprior.training.auto.views.offsets import category_offsets
from textprior.training.base import Task

FIELD = Key("category", "user")


def stacked(classes, rows=200):
    random = np.random.default_rng(0)
    y = np.arange(rows) % classes

    def view(key):
        scores = random.normal(size=(rows, classes)) + np.eye(classes)[y]
        return OutOfFoldScores(Term(key, None, prior_weight=0.2), scores.astype(np.float32))

    views = [view(Key("words", "text")), view(Key("chars", "text")), view(FIELD)]
    if classes < 25:
        extra = random.random((rows, 2), np.float32)
        views.append(OutOfFoldScores(Term(FIELD, None, class_scores=False), extra))
    data = Dataset({"text": np.full(rows, "")}, {}, y, random.random(rows) + 0.5)
    return HeadInputs.of(views, data, Folds(y, data.w, OneClass().fit(y), []))


def check_gradient(cost, start, steps, budget):
    random = np.random.default_rng(1)
    point = [random.normal(size=part.shape) for part in start]
    _, gradients = cost(point)
    for place, gradient in enumerate(gradients):
        direction = random.normal(size=gradient.shape)

        def moved(step, place=place, direction=direction):
            return cost([*point[:place], point[place] + step * direction, *point[place + 1 :]])[0]

        slope = (moved(1e-3) - moved(-1e-3)) / 2e-3
        assert np.vdot(gradient, direction) == pytest.approx(slope, rel=1e-3, abs=1e-3)
    return [part.astype(np.float32) for part in point]


@pytest.mark.parametrize(("classes", "ordered"), [(2, False), (4, False), (4, True), (30, False)])
def test_gradients_match_finite_differences(monkeypatch, classes, ordered):
    rows = stacked(classes)
    monkeypatch.setattr(head, "lbfgs", check_gradient)
    shared = head.fit_head(rows, ordered=ordered, cross_ridge=30.0, budget=Budget())
    if classes < 25:
        head.fit_bases(shared, rows, ordered=ordered, seed=0, budget=Budget())


def test_among_many_classes_hopeless_rows_do_not_steer_a_head_for_accuracy():
    rows = stacked(30, 900)
    rows.scores[:, 0] += 4 * np.eye(30)[rows.y].T
    rows.scores[:, 0, :90] -= 30 * np.eye(30)[rows.y[:90]].T  # the best view fails a tenth badly

    def accuracy(metric):
        inputs = replace(rows, labels=replace(rows.labels, metric=metric))
        shared = head.fit_head(inputs, ordered=False, cross_ridge=30.0, budget=Budget())
        scores = head.Bases.single(shared, inputs).scores(shared, inputs)
        return np.mean(scores.argmax(axis=1) == rows.y)

    assert accuracy("accuracy") > 0.85 > accuracy("log_loss") + 0.1


def test_among_many_classes_a_class_that_the_views_underrate_is_made_up_for():
    rows = stacked(30, 1500)
    rows.scores[:, 0] += 4 * np.eye(30)[rows.y].T
    rows.scores[0, 0] -= 4

    shared = head.fit_head(rows, ordered=False, cross_ridge=30.0, budget=Budget())
    answers = head.Bases.single(shared, rows).scores(shared, rows).argmax(axis=1)

    assert np.mean(answers[rows.y == 0] == 0) > 0.9


def test_the_head_matches_the_class_shares():
    rows = stacked(4)
    shared = head.fit_head(rows, ordered=False, cross_ridge=30.0, budget=Budget())
    probabilities = softmax(head.Bases.single(shared, rows).scores(shared, rows), axis=1)
    expected = np.bincount(rows.y, rows.weights)
    np.testing.assert_allclose(rows.weights @ probabilities, expected, atol=0.2)


def test_no_rows_own_label_reaches_its_offsets():
    rows = 120
    random = np.random.default_rng(0)
    texts = Schema.of("text", None, None).dataset([""] * rows).texts
    blocks = {
        FIELD: FeatureBlock(sparse.csr_array(np.eye(7, dtype=np.float32)[np.arange(rows) % 7]))
    }

    def offsets(y):
        # Groups of one row fix the folds, which would otherwise follow the labels.
        data = Dataset(texts, {}, y, groups=np.arange(rows))
        task = Task(OneClass().fit(y))
        folds = Folds.of(data, task.labels, rows, 0)
        inputs = ViewInputs(Features(Auto(), data, None, task, blocks=blocks), folds, Budget())
        scores = np.hstack([view.scores for view in category_offsets(inputs)])
        return scores[np.argsort(folds.scored)]

    y = random.integers(3, size=rows)
    changed = y.copy()
    changed[5] = (y[5] + 1) % 3
    before, after = offsets(y), offsets(changed)
    np.testing.assert_array_equal(before[5], after[5])
    assert not np.array_equal(before, after)


def test_pruning_keeps_the_largest_differences(monkeypatch):
    monkeypatch.setattr(collapse, "_MOST_SPARSE_WEIGHTS", 3)
    table = np.float32([[1, 1, 5], [2, -4, 2], [0, 0, 0.1]])
    assert collapse._pruned(table).toarray().tolist() == [[0, 0, 4], [0, -6, 0], [0] * 3]
