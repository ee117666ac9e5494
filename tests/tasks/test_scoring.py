import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from textprior import InputError, Linear, TextClassifier
from textprior.labels import tally
from textprior.runtime.errors import InputWarning
from textprior.tasks.demo import synthetic_reviews
from textprior.tasks.evaluate import scoring
from textprior.tasks.evaluate.scoring import Evaluation
from textprior.validation.metrics import calibration_bins, calibration_error

REVIEWS = synthetic_reviews(1000, seed=2).unique("text", maintain_order=True)
TRAIN, TEST = REVIEWS[:600], REVIEWS[600:]


def evaluate(trained, batches, observers=(), **options):
    evaluation = Evaluation(trained, **options)
    evaluation.observers += observers
    for frame in batches:
        evaluation.add(frame, frame["label"])
    evaluation.finish()
    return evaluation


def fitted(**settings):
    model = Linear(penalty="ridge", l2=1.0)
    return TextClassifier(model=model, **settings).fit(TRAIN, TRAIN["label"])


@pytest.fixture(scope="module")
def classifier():
    return fitted(meta=["user", "product"], target_precision=0.5)


@pytest.mark.parametrize("batch_rows", [7, 1000])
def test_batches_add_up_to_scikit_learns_scores(classifier, batch_rows):
    scores = evaluate(classifier.trained_, TEST.iter_slices(batch_rows), top=2).to_dict()
    y, predicted, p = TEST["label"], classifier.predict(TEST), classifier.predict_proba(TEST)
    confidence, correct = p.max(axis=1), predicted == y.to_numpy()
    accepted = confidence >= classifier.trained_.target.threshold
    expected = {
        "rows": len(TEST),
        "accuracy": metrics.accuracy_score(y, predicted),
        "macro_f1": metrics.f1_score(y, predicted, average="macro"),
        "log_loss": metrics.log_loss(y, p),
        "rmse": metrics.root_mean_squared_error(y, p @ classifier.classes_),
        "top_accuracy": metrics.top_k_accuracy_score(y, p, k=2),
        "calibration_error": calibration_error(calibration_bins(confidence, correct)),
        "coverage": accepted.mean(),
        "precision": correct[accepted].mean(),
        "majority": (y == TRAIN["label"].mode()[0]).mean(),
    }
    assert {key: scores[key] for key in expected} == pytest.approx(expected, rel=1e-5)
    assert scores["confusion"]["matrix"] == metrics.confusion_matrix(y, predicted).tolist()
    np.testing.assert_allclose(
        [[one[key] for one in scores["classes"]] for key in ("precision", "recall", "f1", "rows")],
        metrics.precision_recall_fscore_support(y, predicted),
    )
    mistakes = metrics.confusion_matrix(y, predicted) * (1 - np.eye(5))
    assert scores["most_confused"][0]["rows"] == mistakes.max()


def test_accepted_rows_are_counted_by_predicted_class():
    classifier = fitted(meta=["user", "product"], target_precision=0.6, per_class=True)
    result, table = classifier.evaluate(TEST, TEST["label"]), classifier.predict_table(TEST)
    scores, table = result.to_dict(), table.with_columns(right=TEST["label"] == table["prediction"])
    for one in scores["classes"]:
        own = table.filter(prediction=int(one["label"]))
        assert one["accepted"] == {
            "threshold": scores["class_thresholds"][one["label"]],
            "rows": own["accepted"].sum(),
            "coverage": own["accepted"].mean(),
            "precision": own.filter("accepted")["right"].mean(),
        }
    assert "Accepted rows, by predicted class" in str(result)


def test_scores_follow_the_models_own_decisions():
    classifier = fitted(metric="macro_f1")
    classifier.trained_.target.class_boost = np.array([9.0, 1, 1, 1, 9])
    scores = evaluate(classifier.trained_, [TEST], top=1).to_dict()
    assert scores["accuracy"] == scores["top_accuracy"] == classifier.score(TEST, TEST["label"])


def test_unknown_classes_are_errors_and_empty_labels_are_left_out(classifier):
    labels = ["six", None, "seven", " ", "six", *TEST["label"][5:].cast(pl.String)]
    seen = []
    with pytest.warns(InputWarning) as warnings:
        scores = evaluate(
            classifier.trained_,
            TEST.with_columns(label=pl.Series(labels)).iter_slices(2),
            observers=[seen.append],
        ).to_dict()
    kept = [0, 2, *range(4, len(TEST))]
    y, predicted = np.array(labels)[kept].astype(str), classifier.predict(TEST[kept]).astype(str)
    assert (scores["rows"], scores["empty_labels"]) == (len(kept), 2)
    assert scores["accuracy"] == pytest.approx(np.mean(y == predicted))
    assert scores["macro_f1"] == pytest.approx(metrics.f1_score(y, predicted, average="macro"))
    assert np.isfinite([scores["log_loss"], scores["rmse"]]).all()
    assert np.concatenate([batch.positions for [batch] in seen]).tolist() == kept
    assert [str(warning.message) for warning in warnings] == [
        "Left out 2 rows with an empty label.",
        "The model was never trained on 'six', 'seven'. That counts as 3 errors.",
    ]


def test_a_column_of_ids_as_labels_does_not_grow_the_tally(classifier, monkeypatch):
    monkeypatch.setattr(tally, "_MOST_UNKNOWN_CLASSES", 3)
    evaluation = Evaluation(classifier.trained_)
    evaluation.add(TEST, TEST["text"])
    scores = evaluation.to_dict()
    assert len(scores["unknown_classes"]) == 4
    assert (scores["rows"], scores["accuracy"], "rmse" in scores) == (len(TEST), 0, False)


def test_a_large_batch_is_scored_in_pieces(classifier, monkeypatch):
    monkeypatch.setattr(scoring, "MOST_PROBABILITIES", 500)
    seen = []
    evaluate(classifier.trained_, [TEST], observers=[seen.append])
    assert max(batch.probabilities.size for [batch] in seen) == 500


def test_training_rows_are_counted(classifier):
    with pytest.warns(InputWarning, match="10 of the 40 scored rows"):
        assert evaluate(classifier.trained_, [REVIEWS[590:630]]).to_dict()["in_training"] == 10


def test_the_sign_test_is_the_binomial_test_of_the_rows_that_differ(classifier):
    other = fitted()
    result = evaluate(classifier.trained_, TEST.iter_slices(50), against=other.trained_).sign_test()
    first, second = (one.predict(TEST) == TEST["label"].to_numpy() for one in (classifier, other))
    wins, losses = np.sum(first & ~second), np.sum(second & ~first)
    assert result == pytest.approx(
        {
            "wins": wins,
            "losses": losses,
            "p_better": binomtest(wins, wins + losses, alternative="greater").pvalue,
            "p_worse": binomtest(wins, wins + losses, alternative="less").pvalue,
        }
    )


@pytest.mark.parametrize("batches", [[], [TEST[:0]], [TEST.with_columns(label=None)]])
def test_nothing_to_score_is_refused(classifier, batches):
    with pytest.raises(InputError, match="No row has a label"):
        evaluate(classifier.trained_, batches)
