import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from textprior.inference.dataset import Dataset
from textprior.labels.cells import label_columns
from textprior.labels.kinds import labels_from_state
from textprior.labels.one_class import OneClass
from textprior.labels.several import MultiLabel
from textprior.runtime.errors import InputError, InputWarning
from textprior.table.label_sets import label_series
from textprior.validation.thresholds import with_thresholds

MATRIX = np.array([[1, 1, 0], [0, 1, 0], [1, 0, 1], [0, 0, 1]])
LISTS = [["a", "b"], ["b"], ["c", "a", "a"], [" c"]]
COLUMNS = dict(zip("abc", MATRIX.T, strict=True))


def fit(values, separator=None, column="label", ignore=()):
    return MultiLabel(separator=separator, ignored=ignore).fit(values, column)


@pytest.mark.parametrize(
    ("values", "separator", "classes"),
    [
        (LISTS, None, "abc"),
        (pd.Series(map(set, LISTS)), None, "abc"),
        (list(map(str, LISTS)), None, "abc"),
        (list(map(json.dumps, LISTS)), ",", "abc"),
        (['{"choices": ["a", "b"]}', "b", '{"choices":["c","a"]}', "c"], None, "abc"),
        (["a;b", "b;", "c; a", "c"], ";", "abc"),
        ([[2, 10], [10], [30, 2], [30]], None, [2, 10, 30]),
        (pd.DataFrame(COLUMNS).astype(bool), None, "abc"),
        (pl.DataFrame(COLUMNS).cast(pl.String), None, "abc"),
        (pl.DataFrame(MATRIX, schema=list("zyx")), None, "zyx"),
        (MATRIX.astype(float), None, [0, 1, 2]),
        (MATRIX.tolist(), None, [0, 1, 2]),
        (sparse.csr_array(MATRIX), None, [0, 1, 2]),
    ],
)
def test_every_form_gives_one_matrix(values, separator, classes):
    fitted = fit(values, separator)
    for labels in (fitted, labels_from_state(json.loads(json.dumps(fitted.state())))):
        assert not labels.exclusive
        assert labels.classes.tolist() == list(classes)
        assert labels.encode(values).tolist() == MATRIX.astype(bool).tolist()
        assert labels.encode(label_series(values).gather([3, 0])).tolist() == [[0, 0, 1], [1, 1, 0]]
        assert labels.encode(MATRIX).tolist() == MATRIX.tolist()
        assert labels.encode(label_series(values)[:0]).shape == (0, 3)


def test_either_kind_is_restored():
    assert isinstance(labels_from_state(OneClass().fit(list("abab")).state()), OneClass)


def test_empty_is_an_answer_and_null_is_not():
    with pytest.warns(InputWarning, match="No label applies to 1 training row"):
        labels = fit(["a;b", "a;b", "", None], ";")
    assert labels.is_empty(["a", "", None, np.nan]).tolist() == [0, 0, 1, 1]
    assert labels.is_empty([["a"], [], None]).tolist() == [0, 0, 1]
    assert labels.is_empty(pd.DataFrame({"a": [0, 1, None], "b": [0, None, None]})).sum() == 2


def test_unknown_and_ignored_labels():
    labels = fit(LISTS, ignore=["c"])
    assert labels.encode([["z", "b"], ["c"]]).tolist() == [[0, 1], [0, 0]]
    assert labels.unknown([["z", "b", "z"], ["c"], None]) == [["z"], [], []]


def test_indicator_columns_are_found_by_name():
    with pytest.warns(InputWarning, match="1 training row of 'c,a'"):
        labels = fit(label_columns(pl.DataFrame(COLUMNS), ["c", "a"]))
    later = pl.DataFrame({"A": [1], "b": [1], "c": [0]})
    assert labels.columns("label") == ["c", "a"]
    assert labels.encode(labels.labels_in(later, "label")).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (pl.DataFrame({"a": [1, 2], "b": [0, 1]}), "Row 2 of column 'a' holds '2'"),
        ([[], None], "No row has a label"),
        ([[{"start": 1}], [{"start": 2}]], "holds objects"),
    ],
)
def test_refusals(values, message):
    with pytest.raises(InputError, match=message):
        fit(values)


def test_a_forgotten_separator_is_named():
    with pytest.warns(InputWarning, match="multilabel=';'"):
        fit(["a;b", "a"] * 2, column="tags")


@pytest.mark.parametrize("per_class", [False, True])
@pytest.mark.parametrize("metric", ["micro_f1", "macro_f1"])
def test_a_target_precision_only_makes_the_decision_stricter(metric, per_class):
    random = np.random.default_rng(0)
    scores = random.normal(-2, 5, (3000, 3))
    rows = Dataset({"text": np.full(3000, "")}, {}, random.logistic(size=scores.shape) < scores)
    kind = MultiLabel(list("abc"), metric)
    plain = kind.calibrate(scores, rows, None)
    chances = plain.probabilities(scores)
    claims, given = kind.claims(plain, chances, rows), plain.decide(chances)
    low, high = (with_thresholds(plain, claims, rows, goal, per_class) for goal in (0.6, 0.97))
    assert (low.decide(chances) == given).all()
    assert (high.decide(chances) <= given).all() and high.decide(chances).sum() < given.sum()
    assert (low.with_threshold(0.05).decide(chances) == (chances >= 0.05)).all()
