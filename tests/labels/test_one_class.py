import json

import numpy as np
import pandas as pd
import pytest

from textprior import Linear, TextClassifier
from textprior.cli.flags import as_flag
from textprior.labels.cells import is_empty, matches
from textprior.labels.kinds import labels_from_state
from textprior.labels.one_class import OneClass
from textprior.runtime.errors import InputError, InputWarning


def fit(values, order=None, column="label"):
    return OneClass.from_settings({"order": order}).fit(values, column)


@pytest.mark.parametrize(
    ("classes", "values"),
    [
        ([False, True], None),
        ([-6, 2, 10], [-6, 2, 10]),
        ([0.5, 2.0], [0.5, 2]),
        (["-6", "2", "10.0"], [-6, 2, 10]),
        (["10", "2", "<UNK>", "NA", "a/b", "nan"], None),
    ],
)
@pytest.mark.parametrize("wrap", [list, np.array, pd.Series])
def test_labels_come_back_as_they_went_in(classes, values, wrap):
    fitted = fit(wrap(classes[::-1] * 2))
    for labels in (fitted, labels_from_state(json.loads(json.dumps(fitted.state())))):
        assert [(type(c), c) for c in labels.classes.tolist()] == [(type(c), c) for c in classes]
        assert (labels.values is None) if values is None else (labels.values.tolist() == values)
        assert labels.encode(classes).tolist() == list(range(len(labels)))


def test_spellings_match_across_files():
    numbers = fit(["0.0", "1.0"] * 2)
    assert numbers.names == ["0.0", "1.0"]
    assert numbers.encode([0, "1", 1.0, "+1e0", "2", None]).tolist() == [0, 1, 1, 1, -1, -1]
    assert fit([True, False] * 2).encode(["TRUE", "false"]).tolist() == [1, 0]
    assert fit([" pos", "pos ", "e\u0301", "é"]).names == ["pos", "é"]
    assert len(fit([str(2**60), str(2**60 + 1)] * 2)) == 2


def test_twins_are_named():
    with pytest.warns(InputWarning, match="separate classes: 'Pos' and 'pos'"):
        assert len(fit(["Pos", "pos", "neg"] * 2)) == 3
    with pytest.warns(InputWarning, match="one class: '0' and '0.0'"):
        assert fit(["0", "0.0", "1", "1"]).names == ["0", "1"]
    assert len(fit(["A", "A-", "A+", "1-2", "12a"] * 2)) == 5


def test_a_class_of_one_row_is_kept():
    with pytest.warns(InputWarning, match="only one row each: 'c'"):
        assert len(fit(list("aaabbc"))) == 3


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["a", "a", None], "only one class"),
        ([None, " "], "no labels"),
        ([], "no labels"),
        ([*range(299), 0], "different label on nearly every row"),
        ([*range(10_001)] * 2, "limit of 10,000"),
        ([["a"], ["a", "b"]], "only one label.*multilabel=True"),
        ([{"a": 1}, {"b": 1}], "holds objects"),
        ([[[0, 5, "ORG"]], [[2, 4, "ORG"]]], "Labels of spans"),
        ([1.0, np.inf], "infinite"),
    ],
)
def test_refusals_name_the_column(values, message):
    with pytest.raises(InputError, match=f"'stars'.*{message}"):
        fit(values, column="stars")


def test_order():
    labels = fit(["high", "low", "mid"] * 2, ["low", "mid", "high"])
    assert (labels.names, labels.values.tolist()) == (["low", "mid", "high"], [0, 1, 2])
    assert fit([1, 5, 10] * 2, ["10", "5", "1"]).values.tolist() == [10, 5, 1]
    with pytest.warns(InputWarning, match="'c', which no training row has"):
        assert fit(list("abab"), ["b", "c", "a"]).names == ["b", "a"]
    for order, message in [(["a"], "lacks 'b'"), (["a", "b", "a"], "twice"), ("a,b", "a list")]:
        with pytest.raises(InputError, match=message):
            fit(list("abab"), order)


def test_masks():
    assert is_empty(["a", "", " ", None, np.nan, "NA", 0]).tolist() == [0, 1, 1, 1, 1, 0, 0]
    assert matches([-1.0, 1.0, np.nan], ["-1"]).tolist() == [True, False, False]
    assert matches([" skip", "Skip"], ["skip"]).tolist() == [True, False]


def test_codes_that_share_a_value_are_different_classes():
    with pytest.warns(InputWarning, match=r"separate classes: '2\.10' and '2\.1'; '05' and '5'"):
        codes = fit(["2.10", "2.1", "05", "5", "3.50"] * 2)
    assert (codes.names, codes.values) == (["2.1", "2.10", "3.50", "05", "5"], None)
    assert codes.encode(["2.10", "2.100", "3.5", "5.0", "005"]).tolist() == [1, -1, 2, 4, -1]
    assert matches(["2.10", "2.1", "3.50"], ["2.1", "3.5"]).tolist() == [False, True, True]
    ignored = OneClass(["2.10", "a"], ignored=["2.1", -1]).is_ignored(["2.10", "2.1", "-1.00", "b"])
    assert ignored.tolist() == [False, True, True, False]


def test_two_hundred_classes_of_one_row_each_are_a_table():
    with pytest.warns(InputWarning, match="only one row each, so nothing can be validated"):
        assert len(fit([f"intent{n}" for n in range(200)])) == 200


def test_a_list_of_one_is_that_label():
    cells = [["b"], ["a"], [], None, ["a"], ["b"]]
    assert fit(cells).encode(cells).tolist() == [1, 0, -1, -1, 0, 1]
    assert is_empty(cells).sum() == 2


@pytest.mark.parametrize(
    ("cell", "option"), [("a;b", "tags=';'."), ("b, a", "tags=,."), ("['a', 'b']", "tags.")]
)
def test_cells_that_look_like_sets_point_to_labels(cell, option):
    with pytest.warns(InputWarning, match="use multilabel=") as caught:
        fit([cell, "a"] * 2, column="tags")
    assert caught[0].message.spelt(as_flag).endswith(f"--labels {option}")
    assert len(fit(["Yes, often", "No, never"] * 2)) == 2


@pytest.mark.parametrize(
    ("labels", "ordered"),
    [
        ([1, 2, 3, 4, 5], True),
        (["0.5", "1.0", "1.5"], True),
        ([1, 2, 4, 5], True),
        ([0, 1], True),
        ([111110, 541511], False),
        ([111110, 236115, 541511], False),
        ([1, 2, 10], False),
        ([10, 20, 40], False),
        (list(range(20)), False),
    ],
)
def test_an_order_is_inferred_only_for_a_few_evenly_spaced_numbers(labels, ordered):
    found = fit(labels * 2).describe()
    assert found["ordered"] == found["order_inferred"] == ordered
    assert OneClass(metric="rmse").fit(labels * 2).positions == list(map(float, labels))
    assert fit(labels * 2, order=[]).positions is None


def test_rmse_counts_values_that_training_never_saw():
    texts, stars = ["bad one", "fair two", "good three"] * 10, [1, 2, 3] * 10
    texts = [f"{text} w{n}" for n, text in enumerate(texts)]
    classifier = TextClassifier(model=Linear(penalty="ridge", l2=0.1)).fit(texts, stars)
    new, true = ["bad", "good", "good", "fair"], np.array([1, 3, 60, 2.5])
    with pytest.warns(InputWarning, match="never trained on"):
        scores = classifier.evaluate(new, true).to_dict()
    expected = classifier.predict_table(new)["expected"].to_numpy()
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean((expected - true) ** 2)))


@pytest.mark.parametrize("settings", [{"metric": "macro_f1"}, {"class_weight": "balanced"}])
def test_one_row_of_a_third_class_hardly_moves_the_validation_score(settings):
    random = np.random.default_rng(0)
    y = random.integers(2, size=400)
    words = random.integers(40, size=(400, 6)) + 14 * y[:, None]
    texts, labels = [" ".join(f"w{n}" for n in row) for row in words], ["ab"[k] for k in y]
    plain = TextClassifier(**settings).fit(texts, labels).summary_["score"]
    with pytest.warns(InputWarning, match="only one row each"):
        lone = TextClassifier(**settings).fit([*texts, "w1 w50 odd"], [*labels, "c"])
    assert plain > 0.85 and lone.summary_["score"] == pytest.approx(plain, abs=0.03)
