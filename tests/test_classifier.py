import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score, recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from textprior import InputError, Linear, TextClassifier, load
from textprior.inference.predictor import as_rows
from textprior.runtime.archive import write_archive
from textprior.tasks.demo import synthetic_reviews

TEXTS = ["good film", "good fun", "so good", "bad film", "bad plot", "so bad"]


def quick(**settings):
    return TextClassifier(model=Linear(penalty="ridge", l2=0.1), **settings)


@pytest.fixture(params=["polars", "pandas"])
def reviews(request):
    frame = synthetic_reviews(400, 0)
    return frame if request.param == "polars" else frame.to_pandas()


def skewed(rows, seed):
    random = np.random.default_rng(seed)
    rare = random.random(rows) < 0.08
    hinted = random.random(rows) < np.where(rare, 0.8, 0.15)
    return np.where(hinted, "some hint", "no sign").tolist(), rare


def test_clone_pickle_and_save(reviews, tmp_path):
    classifier = quick(meta=["user"], class_weight={1: 2.0}).fit(reviews, reviews["label"])
    classifier.save(tmp_path / "m")
    for copy in (pickle.loads(pickle.dumps(classifier)), load(tmp_path / "m")):
        assert copy.get_params() == classifier.get_params()
        np.testing.assert_allclose(copy.predict_proba(reviews), classifier.predict_proba(reviews))
    with pytest.raises(NotFittedError):
        clone(classifier).predict(reviews)


def test_grid_search_over_a_pipeline(reviews):
    pipeline = make_pipeline(FunctionTransformer(), quick(meta=["product"]))
    grid = {"textclassifier__model__l2": [0.1, 1e6]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", error_score="raise")
    assert search.fit(reviews, reviews["label"]).best_params_ == {"textclassifier__model__l2": 0.1}


@pytest.mark.parametrize("pair", [(True, False), (7, -1), (0.5, 2.0), ("<UNK>", "a/b")])
def test_labels_come_back_as_they_went_in(pair, tmp_path):
    quick().fit(TEXTS, pd.Series(np.repeat(pair, 3))).save(tmp_path / "m")
    predicted = load(tmp_path / "m").predict(["good", "bad"]).tolist()
    assert predicted == list(pair) and type(predicted[0]) is type(pair[0])


def test_empty_labels_are_left_out_with_a_count():
    with pytest.warns(UserWarning, match="2 training rows have an empty label"):
        classifier = quick().fit([*TEXTS, "x", "y"], [*"aaabbb", None, " "])
    assert classifier.summary_["rows"] == 6


def test_no_rows_in_gives_no_rows_out():
    assert quick().fit(TEXTS, list("aaabbb")).predict_proba([]).shape == (0, 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metric": "auc"}, "no metric 'auc'"),
        ({"metric": "rmse"}, "ordered labels"),
        ({"model": "linear"}, r"Linear\(\)"),
        ({"class_weight": "even"}, "balanced"),
        ({"class_weight": {"z": 2}}, "'z', which is no label"),
        ({"target_precision": 95}, "such as 0.95"),
        ({"time_budget": 0}, "above 0"),
        ({"random_state": -1}, "whole number"),
        ({"vectors": "absent.txt"}, "absent.txt"),
    ],
)
def test_bad_settings_name_the_fix(settings, message):
    with pytest.raises(InputError, match=message):
        TextClassifier(**settings).fit(TEXTS, list("aaabbb"))


def test_labels_must_match_the_rows():
    with pytest.raises(InputError, match="6 rows but 5 labels"):
        quick().fit(TEXTS, list("aaabb"))


def test_an_archive_that_is_no_model_is_refused(tmp_path):
    write_archive(tmp_path / "m", {"trained": {"kind": "linear"}, "settings": {}})
    with pytest.raises(InputError, match="does not hold a whole textprior model"):
        load(tmp_path / "m")


def test_the_goal_moves_the_decisions():
    (texts, y), (new, truth) = skewed(1500, 0), skewed(1500, 1)
    plain = TextClassifier().fit(texts, y)
    for_f1 = TextClassifier(metric="macro_f1").fit(texts, y)
    gain = [f1_score(truth, model.predict(new), average="macro") for model in (plain, for_f1)]
    assert gain[1] > gain[0] + 0.1
    assert for_f1.predict_proba(new)[:, 1].mean() == pytest.approx(truth.mean(), abs=0.02)
    for weighted in (
        TextClassifier(class_weight="balanced").fit(texts, y),
        TextClassifier().fit(texts, y, sample_weight=np.where(y, 10, 1)),
    ):
        assert recall_score(truth, weighted.predict(new)) > 0.7


def test_ordered_labels_give_an_expected_position():
    labels = ["high"] * 3 + ["low"] * 3
    trained = quick(order=["low", "high"]).fit(TEXTS, labels).trained_
    columns = as_rows(trained.target.columns(np.array([[0.25, 0.75]])))
    assert columns == [
        {"prediction": "high", "confidence": 0.75, "expected": 0.75, "p_low": 0.25, "p_high": 0.75}
    ]


def test_target_precision_is_met_or_said_to_be_out_of_reach():
    (texts, y), (new, truth) = skewed(1500, 0), skewed(1500, 1)
    classifier = quick(target_precision=0.96).fit(texts, y)
    table = classifier.predict_table(new)
    accepted = table["accepted"].to_numpy()
    assert 0.5 < accepted.mean() < 1
    assert (table["prediction"].to_numpy() == truth)[accepted].mean() >= 0.96
    with pytest.warns(UserWarning, match="No threshold reaches"):
        classifier = quick(target_precision=0.9999).fit(texts, y)
    assert not classifier.predict_table(new)["accepted"].any()


def test_warnings_of_a_leak_and_of_new_ids():
    frame = synthetic_reviews(300, 0).with_columns(stars=pl.col("label"))
    with pytest.warns(UserWarning, match="'stars' alone gives the label"):
        classifier = quick(meta=["stars"]).fit(frame, frame["label"])
    with pytest.warns(UserWarning, match="'stars' is blank or unseen in 100%"):
        classifier.predict(frame.with_columns(stars=pl.lit("new")))
