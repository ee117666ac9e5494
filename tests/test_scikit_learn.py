"""What scikit-learn and pandas assume of an estimator."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score

from textprior import InputError, Linear, TextClassifier, load

ORDER = ["low", "mid", "high"]


def quick(**settings):
    return TextClassifier(model=Linear(penalty="ridge", l2=0.1), **settings)


def rows(names, count=60):
    """Texts that name their class, and no two alike."""
    places = np.arange(count) % len(names)
    texts = [f"{'abcdef'[place] * 3} n{row}" for row, place in enumerate(places)]
    return texts, np.array(names)[places]


@pytest.fixture(params=[(["1", "2", "10"], None), (ORDER, ORDER)], ids=["numerals", "order"])
def unsorted(request):
    names, order = request.param
    return names, order, *rows(names)


def test_classes_are_sorted_and_the_table_keeps_the_users_order(unsorted, tmp_path):
    names, order, texts, y = unsorted
    with warnings.catch_warnings(action="error"):
        fitted = quick(order=order).fit(texts, y)
    fitted.save(tmp_path / "m")
    for model in (fitted, load(tmp_path / "m")):
        assert model.classes_.tolist() == sorted(names)
        assert (model.classes_[model.predict_proba(texts).argmax(axis=1)] == y).all()
        columns = model.predict_table(texts).columns
        assert [name[2:] for name in columns if name.startswith("p_")] == names


def test_scorers_are_right_with_sorted_classes(unsorted):
    _, order, texts, y = unsorted
    classifier = quick(order=order)
    scoring = {"loss": "neg_log_loss", "auc": "roc_auc_ovr"}
    search = GridSearchCV(classifier, {"model__l2": [0.1]}, cv=2, scoring=scoring, refit=False)
    found = search.fit(texts, y).cv_results_
    assert found["mean_test_loss"][0] > -0.2 and found["mean_test_auc"][0] == 1
    for ensemble in (True, False):
        calibrated = CalibratedClassifierCV(classifier, cv=2, ensemble=ensemble).fit(texts, y)
        assert (calibrated.predict(texts) == y).all()


@pytest.mark.parametrize(
    ("names", "settings"),
    [
        (ORDER, {"order": ORDER}),
        (ORDER, {"order": ORDER, "class_weight": {"low": 2}}),
        (ORDER, {"class_weight": {"low": 2, "mid": 1, "high": 1}}),
        ([3, 2, 1], {"order": [3, 2, 1]}),
    ],
)
def test_cross_val_predict_passes_codes_of_the_sorted_names(names, settings):
    texts, y = rows(names)
    found = cross_val_predict(quick(**settings), texts, y, cv=2, method="predict_proba")
    assert log_loss(y, found) < 0.2


def test_a_coded_class_keeps_its_weight_and_its_place():
    texts, y = rows(ORDER)
    codes, settings = np.unique(y, return_inverse=True)[1], {"class_weight": {"low": 9}}
    named = quick(order=ORDER, **settings).fit(texts, y)
    coded = quick(order=ORDER, **settings).fit(texts, codes)
    np.testing.assert_allclose(coded.predict_proba(["new"]), named.predict_proba(["new"]))
    assert coded.predict_table(texts)["expected"].equals(named.predict_table(texts)["expected"])
    assert coded.order == ORDER
    with pytest.raises(InputError, match="name every class"):
        quick(**settings).fit(texts, codes)


@pytest.mark.filterwarnings("ignore")
def test_score_reads_labels_as_evaluate_does():
    texts, y = rows([" good", "bad "], 20)
    classifier = quick().fit(texts, y)
    given = [*y[:17], None, "other", "good"]
    accuracy = classifier.evaluate(texts, given).to_dict()["accuracy"]
    assert classifier.score(texts, given) == pytest.approx(accuracy) == 17 / 19
    assert classifier.score(texts, given, sample_weight=[1] * 18 + [0, 0]) == 1


def test_pandas_indexes_that_differ_get_a_warning():
    frame = pd.DataFrame(dict(zip(("text", "label"), rows(["a", "b"]), strict=True)))
    shuffled = frame.sample(frac=1, random_state=0)
    with warnings.catch_warnings(action="error"):
        classifier = quick().fit(shuffled, shuffled["label"])
    for call in (quick().fit, classifier.score):
        with pytest.warns(UserWarning, match="labels have different pandas indexes"):
            call(shuffled, frame["label"])
    with pytest.warns(UserWarning, match="groups have different pandas indexes"):
        quick().fit(shuffled, shuffled["label"], groups=frame["text"])


def test_a_matrix_of_labels_comes_back_as_a_matrix():
    matrix = np.array([[row % 2, row % 3 == 0] for row in range(60)], dtype=int)
    texts = [f"{'odd' * a} {'third' * b} n{row}" for row, (a, b) in enumerate(matrix)]
    scores = cross_val_score(quick(multilabel=True), texts, matrix, cv=2, scoring="f1_micro")
    assert scores.min() == 1
    named = quick(multilabel=True).fit(texts, pd.DataFrame(matrix, columns=["z", "a"]))
    assert named.predict(["odd third", "odd"]).tolist() == [[1, 1], [1, 0]]
    assert named.classes_.tolist() == ["z", "a"]
    assert named.score(texts, matrix) == 1
