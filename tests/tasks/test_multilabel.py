"""Scores and explanations of several labels a row, against scikit-learn and the probabilities."""

import json

import numpy as np
import pytest
from scipy.special import logit
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from tests.report.fitted import TAGGED, fitted, fitted_on_tags
from tests.tasks.test_explaining import parts_of
from textprior import InputError
from textprior.tasks.evaluate.result import evaluate

pytestmark = pytest.mark.filterwarnings("ignore::textprior.runtime.errors.InputWarning")

ROWS = TAGGED[500:]


def matrix(lists, classes):
    return MultiLabelBinarizer(classes=list(classes)).fit_transform(list(lists))


def test_batches_add_up_to_scikit_learns_scores():
    classifier = fitted_on_tags()
    batches = ((rows, rows["label"]) for rows in ROWS.iter_slices(70))
    result = evaluate([classifier.trained_], batches, ["m"], "rows", top=2, by="product")
    scores, chances = result.to_dict(), classifier.predict_proba(ROWS)
    y, given = (matrix(x, classifier.classes_) for x in (ROWS["label"], classifier.predict(ROWS)))
    in_top = np.take_along_axis(y, np.argsort(-chances)[:, :2], axis=1)
    expected = {
        "micro_f1": metrics.f1_score(y, given, average="micro"),
        "macro_f1": metrics.f1_score(y, given, average="macro"),
        "exact_match": metrics.accuracy_score(y, given),
        "micro_precision": metrics.precision_score(y, given, average="micro"),
        "micro_recall": metrics.recall_score(y, given, average="micro"),
        "log_loss": metrics.log_loss(y.ravel(), chances.ravel()),
        "top_precision": in_top.mean(),
        "top_recall": in_top.sum() / y.sum(),
    }
    assert {key: scores[key] for key in expected} == pytest.approx(expected)
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores
    np.testing.assert_allclose(
        [[one[key] for one in scores["classes"]] for key in ("precision", "recall", "f1", "rows")],
        metrics.precision_recall_fscore_support(y, given, zero_division=0),
    )
    largest = max(scores["by"][0]["slices"], key=lambda one: one["rows"])
    own = (ROWS["product"] == largest["value"]).to_numpy()
    f1 = metrics.f1_score(y[own], given[own], average="micro")
    assert largest["micro_f1"] == pytest.approx(f1)

    [model], trained_on = (
        result._report().models,
        matrix(TAGGED[:500]["label"], classifier.classes_),
    )
    shares = np.tile(trained_on.mean(axis=0), (len(y), 1))
    always = shares == shares.max()
    assert model.baselines["micro_f1"] == pytest.approx(
        metrics.f1_score(y, always, average="micro")
    )
    assert model.baselines["log_loss"] == pytest.approx(metrics.log_loss(y.ravel(), shares.ravel()))
    for key, (low, high) in model.intervals.items():
        assert low < scores[key] < high


def test_a_new_label_is_missed_and_a_null_row_is_left_out():
    classifier = fitted_on_tags()
    labels = [list(own) for own in classifier.predict(ROWS)]
    total = sum(map(len, labels[1:]))
    labels[:2] = None, [*labels[1], "new"]
    scores = classifier.evaluate(ROWS, labels).to_dict()
    assert (scores["rows"], scores["empty_labels"], scores["unknown_classes"]) == (199, 1, ["new"])
    assert scores["micro_f1"] == pytest.approx(2 * total / (2 * total + 1))
    assert scores["exact_match"] == pytest.approx(198 / 199)


def test_a_target_precision_and_a_second_model():
    strict, usual = fitted_on_tags(target_precision=0.9), fitted_on_tags()
    y, first, second = (
        matrix(lists, usual.classes_)
        for lists in (ROWS["label"], strict.predict(ROWS), usual.predict(ROWS))
    )
    result = strict.evaluate(ROWS, y, against=usual)
    scores = result.to_dict()
    assert scores["precision"] == pytest.approx(metrics.precision_score(y, first, average="micro"))
    assert scores["coverage"] == pytest.approx(first.any(axis=1).mean())
    f1 = [metrics.f1_score(y.T, x.T, average=None, zero_division=1) for x in (first, second)]
    assert scores["sign_test"]["wins"] == np.sum(f1[0] > f1[1] + 1e-9)
    assert scores["sign_test"]["losses"] == np.sum(f1[1] > f1[0] + 1e-9) > 0
    assert "Exact match" in str(result)
    with pytest.raises(InputError, match="do not compare"):
        usual.evaluate(ROWS, y, against=fitted("linear"))


def test_each_label_is_explained_by_itself():
    classifier, rows = fitted_on_tags(), ROWS.head(60)
    explanations, counts = classifier.explain(rows, {"user": "u1"}, versus="rare"), set()
    for explanation, predicted in zip(explanations, classifier.predict(rows), strict=True):
        found = json.loads(json.dumps(explanation.to_dict(), allow_nan=False))
        each = [found, *found["other_labels"]]
        assert found["prediction"] == list(predicted)
        assert {one["label"] for one in each if one["given"]} == set(predicted)
        assert "rare" in [one["label"] for one in each]
        for one in each:
            expected = logit(found["probabilities"][one["label"]])
            assert (one["score"], parts_of(one)) == pytest.approx((expected, expected), abs=1e-3)
        assert sum(part[-1] for part in explanation._parts()) == pytest.approx(
            found["score"], abs=1e-3
        )
        counts.add(len(predicted))
    assert {0, 1, 2} <= counts
    for shown in (str(explanations), explanations._repr_html_()):
        assert "no label" in shown
        assert "Log odds of rare" in shown
