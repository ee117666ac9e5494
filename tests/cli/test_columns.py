"""Several labels, numbers, dates and copies, from the options to the output."""

import datetime
import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from textprior import Linear, TextClassifier, load

TAGS = ["bug", "docs", "ui"]


def tagged(count=120):
    marks = np.random.default_rng(0).random((count, 3)) < 0.4
    tags = [[tag for tag, on in zip(TAGS, row, strict=True) if on] for row in marks]
    texts = [" ".join([*own, f"n{row}"]) for row, own in enumerate(tags)]
    return pl.DataFrame({"text": texts, "tags": tags} | dict(zip(TAGS, marks.T * 1, strict=True)))


def write_tagged(form):
    rows = tagged()
    if form == "tags":
        rows.select("text", "tags").write_ndjson("rows.txt")
    elif form == "label":
        lines = [(["__label__" + tag for tag in tags], text) for text, tags, *_ in rows.rows()]
        Path("rows.txt").write_text("".join(f"{' '.join(m)} {text}\n" for m, text in lines if m))
    else:
        rows.with_columns(pl.col("tags").list.join(",").replace("", None)).write_csv("rows.txt")


@pytest.mark.parametrize("form", ["tags", "tags=,", "bug,docs,ui", "label"])
def test_every_form_of_several_labels(run, form):
    write_tagged(form)
    quick = ("--model", "linear", "--set", "penalty=ridge", "--set", "l2=0.1")
    command = ("train", "rows.txt", "-o", "m", "--labels", form, *quick)
    result = run(*command, "--holdout", 0.25, "--refit", "--json").json
    assert (result["classes"], result["training"]["metric"]) == (TAGS, "micro_f1")
    assert result["holdout"]["micro_f1"] > 0.95
    assert result["training"]["class_counts"] == tagged().select(TAGS).sum().row(0, named=True)
    scores = run("evaluate", "m", "rows.txt", "--json").json
    assert scores["rows"] == (120 if form != "label" else (tagged()["tags"].list.len() > 0).sum())
    predicted = pl.read_csv(io.StringIO(run("predict", "m", "rows.txt").out))
    first = next(tags for tags in tagged()["tags"].to_list() if tags or form != "label")
    assert json.loads(predicted["prediction"][0]) == first
    again = run("train", "rows.txt", "--like", "m", "--dry-run", "--json").json["data"]
    assert again["multilabel"] and again["rows"] == scores["rows"]


@pytest.mark.parametrize(
    "options",
    [
        ("--order", "bug,docs,ui"),
        ("--class-weight", "balanced"),
        ("--metric", "accuracy"),
        ("--metric", "rmse"),
        ("--label", "bug"),
        ("--meta", "bug"),
    ],
)
def test_what_means_nothing_with_several_labels_is_refused_by_name(train, options):
    assert options[0] in train(tagged().drop("tags"), "--labels", "bug,docs,ui", *options).refusal


def test_an_ignored_label_leaves_its_rows_in(train):
    options = ("--labels", "bug,docs,ui", "--ignore-label", "ui", "--json")
    result = train(tagged().drop("tags"), *options).json
    assert (result["classes"], result["training"]["rows"]) == (["bug", "docs"], 120)


def test_one_row_for_each_label_points_to_labels(train):
    rows = tagged().explode("tags").drop_nulls().select("text", label="tags")
    assert "train with --labels" in train(rows, "--dry-run").err


def test_evaluate_finds_the_column_of_a_fitted_series(run, reviews):
    rows = reviews.rename({"label": "stars"})
    TextClassifier(model=Linear(penalty="ridge", l2=1.0)).fit(rows, rows["stars"]).save("m")
    rows.write_csv("stars.csv")
    rows.with_columns(label=pl.lit(3)).write_csv("both.csv")
    for path, threes in (("stars.csv", (rows["stars"] == 3).sum()), ("both.csv", 600)):
        assert sum(run("evaluate", "m", path, "--json").json["confusion"]["matrix"][2]) == threes


@pytest.fixture
def priced():
    random = np.random.default_rng(0)
    prices = random.random(300).round(3) * 100
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(row) for row in range(300)]
    columns = {"text": [f"item n{row}" for row in range(300)], "label": prices > 50}
    return pl.DataFrame(columns | {"price": prices, "day": days})


def test_numbers_and_dates_are_suggested_then_read_and_credited(train, priced):
    shown = train(priced, "--dry-run").out
    assert "Candidates for --number: price.\nCandidates for --date: day." in shown
    assert "--number" in train(priced, "--meta", "price", "--dry-run").err
    rows = priced.with_columns(pl.col("day").dt.strftime("%d/%m/%y"))
    outcome = train(rows, "--number", "price", "--date", "day=%d/%m/%y", "--split-by-time", "day")
    added = load("m.tprior").summary_["fields"]["price"]["added"]
    assert added > 0.3 and f"price {added:+.3f}" in " ".join(outcome.out.split())
    assert "training is 2024-01-01 to 2024-10-26" in outcome.out


def test_a_bad_cell_is_named_by_its_row_in_the_file(train, priced):
    rows = priced.with_columns(price=priced["price"].cast(pl.String).scatter(250, "dear"))
    assert "Row 251 of column 'price'" in train(rows, "--number", "price", "--holdout", 0.5).refusal


def test_copies_are_counted_and_held_out_together(train, priced):
    twice = pl.concat([priced, priced.with_columns(pl.col("text").str.to_uppercase())])
    outcome = train(twice, "--holdout", 0.2, "--json")
    assert outcome.json["data"]["copies"] == 240 and "Warning" not in outcome.err
    assert outcome.json["holdout"]["accuracy"] < 0.7  # a row's own word would give its label


def test_copies_that_cross_a_time_split_or_the_dev_rows_are_counted(train, priced):
    rows = priced.with_columns(text=priced["text"].scatter(range(290, 300), "Item  N1"))
    by_time = train(rows, "--split-by-time", "day", "--holdout", 0.2, "--dry-run")
    assert "10 of the 60 held-out rows (16.7%) are copies" in by_time.err
    rows[280:].write_csv("dev.csv")
    assert "10 of the 20 dev rows" in train(rows[:280], "--dev", "dev.csv", "--dry-run").err


def test_where_nothing_can_be_validated_no_score_is_printed(run):
    pl.DataFrame({"text": ["red", "green", "blue"], "label": list("abc")}).write_csv("rows.csv")
    outcome = run("train", "rows.csv", "-o", "m", "--report", "r.html")
    assert outcome.status == 0
    assert "Nothing could be validated" in outcome.out and "This model" not in outcome.out
    assert "some classes no row" in run("train", "rows.csv", "-o", "m", "--holdout", 0.3).refusal
