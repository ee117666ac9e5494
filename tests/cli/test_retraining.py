"""--like, --half-life and --refit, and their twins in Python."""

import datetime

import numpy as np
import polars as pl
import pytest

from textprior import InputError, Linear, TextClassifier, load
from textprior.training.weights import Decay

pytestmark = pytest.mark.filterwarnings("ignore::textprior.runtime.errors.InputWarning")


def quick(**settings):
    return TextClassifier(model=Linear(penalty="ridge", l2=1.0), **settings)


@pytest.fixture
def dated(reviews):
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(row // 4) for row in range(600)]
    return reviews.unique("text", maintain_order=True).with_columns(
        day=pl.Series(days).head(reviews["text"].n_unique()), price=pl.lit("1.250")
    )


def test_like_takes_columns_formats_goal_and_settings(train, run, dated):
    rows = dated.rename({"label": "stars"}).with_columns(
        pl.col("day").dt.strftime("%d/%m/%Y"), price=dated["price"].scatter(0, "2,5")
    )
    options = ("--label", "stars", "--meta", "user", "--number", "price", "--date", "day")
    goal = ("--metric", "macro_f1", "--target-precision", 0.4, "--ignore-label", 3, "--seed", 5)
    train(rows, *options, *goal, "--split-by-time", "day", "--half-life", "1y")
    rows[1:48].write_csv("new.csv")  # by themselves, these dates and prices are ambiguous
    result = run("train", "new.csv", "--like", "m.tprior", "-o", "new", "--json").json
    old, new = load("m.tprior"), load("new")
    assert new.get_params() == old.get_params()
    assert result["columns"]["number"] == {"price": ","}
    assert result["data"]["split"]["last"] == "2024-01-12" and "3" not in result["classes"]

    changes = ("--metric", "accuracy", "--set", "l2=5", "--meta", "price", "--split-by", "user")
    assert run("train", "new.csv", "--like", "m.tprior", "-o", "m.tprior", *changes).status == 0
    new = load("m.tprior")
    assert (new.metric, new.model.penalty, new.model.l2) == ("accuracy", "ridge", 5)
    assert (new.meta, new.number, new.target_precision) == (["price"], None, 0.4)


def test_like_reports_classes_and_compares_on_rows_that_neither_trained_on(train, run, dated):
    before = dated[:300].filter(pl.col("label") != 5)
    train(before)
    dated.filter(pl.col("label") != 1).write_csv("all.csv")
    command = ("train", "all.csv", "--like", "m.tprior", "-o", "new", "--holdout", 0.3)
    result = run(*command, "--json").json
    like, both = result["like"], result["like"]["holdout"]
    assert (like["new_classes"], like["lost_classes"]) == (["5"], ["1"])
    alone = result["holdout"]["rows"]
    assert 0.3 * alone < both["rows"] == both["against"]["rows"] < 0.8 * alone
    assert f"{both['rows']} held-out rows that neither model trained on" in run(*command).out
    stale = run("train", "rows.csv", "--like", "m.tprior", "-o", "new", "--holdout", 0.3, "--json")
    assert stale.json["like"]["holdout"] is None and "every held-out row" in stale.err


def test_like_in_python_leaves_the_parameters_alone(dated, tmp_path):
    before = dated.filter(pl.col("label") != 5)
    old = quick(meta=["user"], metric="macro_f1").fit(before, before["label"])
    new = TextClassifier(metric="log_loss").fit(dated, dated["label"], like=old)
    assert (new.meta, new.summary_["new_classes"]) == (None, ["5"])
    new.save(tmp_path / "m")
    saved = load(tmp_path / "m")
    assert (saved.meta, saved.metric, saved.model) == (["user"], "log_loss", old.model)


def test_refit_scores_first_and_then_saves_a_model_of_all_rows(train, dated):
    rows = dated.with_columns(label=dated["label"].scatter(range(len(dated) - 9, len(dated)), 6))
    rows[:50].drop("day").write_csv("dev.csv")
    options = ("--split-by-time", "day", "--holdout", 0.2, "--dev", "dev.csv", "--json")
    once, twice = train(rows[50:], *options).json, train(rows[50:], *options, "--refit").json
    assert twice["holdout"] == once["holdout"]
    assert twice["training"]["before_refit"]["score"] == once["training"]["score"]
    assert twice["training"]["rows"] == len(rows)
    assert "6" in twice["classes"] and "6" not in once["classes"]


def test_refit_in_python_is_a_fit_on_both_tables(dated):
    first, dev = dated[:400], dated[400:]
    refitted = quick().fit(first, first["label"], dev=(dev, dev["label"]), refit=True)
    whole = quick().fit(dated, dated["label"])
    np.testing.assert_allclose(refitted.predict_proba(dev), whole.predict_proba(dev))
    assert refitted.summary_["before_refit"]["validation_rows"] == len(dev)


def test_a_half_life_follows_a_change_of_meaning(train, tmp_path):
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(row) for row in range(400)]
    words = ["sick", "fine"] * 200
    labels = [(word == "sick") == (row >= 280) for row, word in enumerate(words)]
    texts = [f"{word} n{row}" for row, word in enumerate(words)]
    rows = pl.DataFrame({"text": texts, "label": labels, "day": days})
    assert not quick().fit(rows, labels, times=days).predict(["sick"])[0]
    quick(half_life=datetime.timedelta(45)).fit(rows, labels, times=days).save(tmp_path / "twin")
    train(rows, "--split-by-time", "day", "--half-life", "45d")
    saved, twin = load("m.tprior"), load(tmp_path / "twin")
    assert saved.predict(["sick"])[0] == "true"
    np.testing.assert_allclose(saved.predict_proba(rows), twin.predict_proba(rows))
    assert twin.fit(rows, labels, times=days).predict(["sick"])[0]
    assert "--split-by-time" in train(rows, "--half-life", "45d").refusal


@pytest.mark.parametrize(
    ("half_life", "step", "start", "dates"),
    [
        ("2w", 14 * 86_400, 0, True),
        ("36 hours", 129_600, 0, True),
        (np.timedelta64(1, "h"), 3600, 0, True),
        ("7", 7, 0, False),
        ("1d", 86_400_000, 1.7e12, False),
    ],
)
def test_each_half_life_halves_the_weight(half_life, step, start, dates):
    times = start + step * np.arange(3.0)
    weights = Decay.of(half_life, times, dates).factors(times)
    np.testing.assert_allclose(weights, np.array([1, 2, 4]) * 3 / 7)


@pytest.mark.parametrize(
    ("half_life", "dates", "fix"),
    [("3m", True, "min"), ("0d", True, "above 0"), (90, True, "90d"), ("90d", False, "bare")],
)
def test_a_half_life_that_could_be_misread_is_refused(half_life, dates, fix):
    with pytest.raises(InputError, match=fix):
        Decay.of(half_life, np.arange(3.0), dates)


def test_a_holdout_in_python_is_the_commands(train, run, dated):
    rows = dated.with_columns(pl.col("label").cast(pl.String))
    train(rows[:300], "--meta", "user")
    rows.write_csv("all.csv")
    options = ("--like", "m.tprior", "--split-by-time", "day", "--holdout", 0.2, "--refit")
    result = run("train", "all.csv", "-o", "new", *options, "--json").json
    frame = rows.to_pandas()
    twin = TextClassifier().fit(
        frame, frame["label"], times=frame["day"], like="m.tprior", holdout=0.2, refit=True
    )
    assert twin.summary_["holdout"] == result["holdout"]
    assert twin.summary_["like_holdout"] == result["like"]["holdout"]
    assert twin.summary_["rows"] == len(rows)
