import numpy as np
import polars as pl

from tests.training.jobs import contest_of
from textprior import TextClassifier
from textprior.tasks.compare.contest import Column, Comparison

FRAME = pl.DataFrame({"row": range(100), "label": ["a"] * 80 + ["b"] * 20})
FRAME = FRAME.with_columns(text=pl.Series([f"w{row}" for row in range(100)]))


def with_test_rows(frame, labels, test, seed, options):
    contest = contest_of(TextClassifier(random_state=seed), frame, labels, test=test, **options)
    rows = contest.request.rows
    return (rows.frame, rows.labels), contest.test, vars(rows)


def test_cells_follow_their_columns_formats():
    columns = [Column("name", "Model"), Column("share", "Share", ".1%"), Column("n", "Groups", ",")]
    rows = [{"name": "lsi", "share": 0.1234, "n": 1200}, {"name": "none", "share": "too large"}]
    assert Comparison("Title", columns, rows, "share").cells == [
        ["lsi", "12.3%", "1,200"],
        ["none", "too large", ""],
    ]


def test_a_fifth_of_each_class_is_held_out_and_weights_follow_their_rows():
    weights = {"sample_weight": np.arange(100)}
    train, test, options = with_test_rows(FRAME, FRAME["label"], None, 0, weights)
    assert sorted([*train[0]["row"], *test[0]["row"]]) == list(range(100))
    assert test[1].to_list() == ["a"] * 16 + ["b"] * 4
    assert options["sample_weight"].to_list() == train[0]["row"].to_list()


def test_groups_stay_whole_and_the_latest_rows_are_held_out():
    train, test, _ = with_test_rows(FRAME, FRAME["label"], None, 0, {"groups": FRAME["row"] % 10})
    assert not set(train[0]["row"] % 10) & set(test[0]["row"] % 10)
    _, test, _ = with_test_rows(FRAME, FRAME["label"], None, 0, {"times": -FRAME["row"]})
    assert test[0]["row"].to_list() == list(range(20))


def test_no_test_row_lacks_a_label():
    labels = FRAME["label"].scatter(range(0, 100, 2), None)
    assert with_test_rows(FRAME, labels, None, 0, {})[1][1].null_count() == 0
    train, test, _ = with_test_rows(FRAME, labels, (FRAME, labels), 0, {})
    assert (len(train[0]), len(test[0])) == (50, 50)


def test_copies_are_held_out_together():
    twice = pl.concat([FRAME, FRAME.with_columns(pl.col("text").str.to_uppercase())])
    train, test, _ = with_test_rows(twice, twice["label"], None, 0, {})
    assert len(test[0]) == 40
    assert not set(train[0]["row"]) & set(test[0]["row"])
