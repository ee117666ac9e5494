import datetime

import numpy as np
import polars as pl
import pytest
from scipy import stats

from tests.report.fitted import TEST, fitted, ridge
from textprior import InputError, TextClassifier
from textprior.tasks.evaluate import slices
from textprior.tasks.evaluate.result import evaluate
from textprior.validation.intervals import ratio, ratio_terms

pytestmark = pytest.mark.filterwarnings("ignore::textprior.runtime.errors.InputWarning")

START = datetime.datetime(2024, 1, 1)


def result(rows, by=None, models=("linear",)):
    batches = ((piece, piece["label"]) for piece in rows.iter_slices(70))
    return evaluate([fitted(kind).trained_ for kind in models], batches, models, "rows", by=by)


def sliced(cells, by="by"):
    return result(TEST.with_columns(by=pl.Series(cells)), by).to_dict()["by"][0]


def sizes(found):
    return {one["value"]: one["rows"] for one in found["slices"]}


def test_each_slice_scores_as_its_rows_alone_would():
    rows = TEST.with_columns(
        shop=pl.col("product").str.head(3), label=pl.when(pl.col("user") != "u1").then("label")
    )
    [found] = result(rows, "SHOP", ["linear", "auto"]).to_dict()["by"]
    rows = rows.drop_nulls("label")
    assert sizes(found) == dict(rows["shop"].value_counts().rows())
    for one in found["slices"]:
        own = rows.filter(shop=one["value"])
        for kind, scores in (("linear", one), ("auto", one["against"])):
            right = int(np.sum(fitted(kind).predict(own) == own["label"].to_numpy()))
            wilson = stats.binomtest(right, len(own)).proportion_ci(method="wilson")
            assert scores["accuracy"] == pytest.approx(right / len(own))
            assert scores["interval"] == pytest.approx(list(wilson), abs=1e-4)
    scores = [one["accuracy"] for one in found["slices"]]
    assert scores == sorted(scores)


def test_bare_texts_have_no_column_to_slice_by():
    classifier = TextClassifier(model=ridge()).fit(["a", "b"] * 5, [0, 1] * 5)
    with pytest.raises(InputError, match=r"by=: .*'shop'"):
        classifier.evaluate(["a"], [0], by="shop")


def test_a_row_counts_in_each_of_its_values():
    assert sizes(sliced([["a", "b"], ["a"], [], None] * 50)) == {"a": 100, "b": 50, "(blank)": 100}


@pytest.mark.parametrize(
    ("hours", "unit", "first"),
    [
        (0.05, "hour", "2024-01-01 00:00"),
        (1, "day", "2024-01-01"),
        (8, "week", "2024-W01"),
        (24, "month", "2024-01"),
        (120, "quarter", "2024-Q1"),
        (2400, "year", "2024"),
    ],
)
def test_dates_are_sliced_by_a_period_that_suits_their_span(hours, unit, first):
    moments = [START + datetime.timedelta(hours=hours * row) for row in range(200)]
    found = sliced(moments)
    assert (found["unit"], min(sizes(found)), sum(sizes(found).values())) == (unit, first, 200)
    assert sliced(list(map(str, moments))) == found


def test_a_date_format_is_settled_once_or_asked_for():
    late = [None] * 70 + ["25/04/2024"] * 70 + ["04/07/2024"] * 60
    assert sizes(sliced(late)) == {"(blank)": 70, "2024-04-25": 70, "2024-07-04": 60}
    with pytest.raises(InputError, match=r"ambiguous.*by="):
        sliced(["04/07/2024"] * 200)
    assert sizes(sliced(["04/07/2024"] * 200, "by=%m/%d/%Y")) == {"2024-04-07": 200}
    with pytest.raises(InputError, match="Row 200 of column 'by'"):
        sliced(["2024-04-07"] * 199 + ["soon"])


def test_measurements_are_sliced_by_range_and_ids_are_not():
    found = sizes(sliced(np.arange(200) / 2))
    assert (found["0 to 12"], len(found), sum(found.values())) == (25, 8, 200)
    assert len(sizes(sliced(np.arange(200)))) == 200


def test_a_column_of_ids_does_not_grow_the_sums(monkeypatch):
    monkeypatch.setattr(slices, "_MOST_VALUES", 3)
    assert sizes(sliced(np.arange(200))) == {"0": 1, "1": 1, "2": 1, "(others)": 197}


def test_the_report_finds_a_weak_slice_and_invents_none():
    rows = TEST.with_columns(label=fitted("linear").predict(TEST))
    noisy = rows.with_columns(label=pl.when(pl.int_range(200) % 5 > 0).then("label").otherwise(0))
    assert result(noisy)._report().weak_slices == []
    user = rows["user"].mode()[0]
    wrong = noisy.with_columns(label=pl.when(pl.col("user") != user).then("label").otherwise(0))
    weakest = result(wrong)._report().weak_slices[0]
    assert (weakest["column"], weakest["value"], weakest["accuracy"]) == ("user", user, 0)


def test_the_spread_of_micro_f1_is_the_bootstraps():
    random = np.random.default_rng(0)
    hits, errors = random.poisson(1.5, 400), random.poisson(1.0, 400)
    draws = random.integers(400, size=(1_000, 400))
    spread = np.std(2 * hits[draws].sum(axis=1) / (2 * hits + errors)[draws].sum(axis=1))
    score, rows = ratio(ratio_terms(2 * hits, 2 * hits + errors).sum(axis=0))
    assert np.sqrt(score * (1 - score) / rows) == pytest.approx(spread, rel=0.1)
