"""What the readers settle in training must hold in every command that reads rows."""

import io

import pandas as pd
import polars as pl
import pytest

from tests.cli.conftest import QUICK
from textprior import Predictor

ROWS = pl.DataFrame(
    {
        "text": [f"@desk parcel {n // 2}" for n in range(40)],
        "label": ["light", "heavy"] * 20,
        "kg": [f"{n % 2 * 50 + 1},{100 + n}" for n in range(40)],
        "via": ["post", "truck"] * 20,
        "sent": [f"{n % 28 + 1:02}/03/2024" for n in range(40)],
    }
)


def answers(outcome):
    assert outcome.status == 0, outcome.err
    return pl.read_csv(io.StringIO(outcome.out))


def test_a_sheet_and_a_file_with_decimal_commas_give_the_same_answers(run):
    ROWS.write_csv("rows.csv", separator=";")
    refusal = run("train", "rows.csv", "--number", "kg", "-o", "m.tprior", *QUICK).refusal
    assert "--number kg=, for 1.1 or --number kg=. for 1100" in refusal
    assert run("train", "rows.csv", "--number", "kg=,", "-o", "m.tprior", *QUICK).status == 0
    ROWS.with_columns(pl.col("kg").str.replace(",", ".").cast(float)).write_excel("rows.xlsx")
    expected = answers(run("predict", "m.tprior", "rows.csv"))
    assert expected["prediction"].to_list() == ROWS["label"].to_list()
    assert answers(run("predict", "m.tprior", "rows.xlsx")).equals(expected)
    assert run("evaluate", "m.tprior", "rows.xlsx", "--json").json["accuracy"] == 1
    assert run("train", "rows.csv", "--like", "m.tprior", "-o", "n.tprior").status == 0


def test_like_settles_a_format_anew_once_it_no_longer_fits(run, train):
    assert train(ROWS, "--date", "sent", "--number", "kg=,").status == 0
    ROWS.with_columns(
        pl.col("sent").str.to_date("%d/%m/%Y").dt.strftime("%m/%d/%Y"),
        pl.col("kg").str.replace(",", ".") + "5",
    ).write_csv("new.csv")
    again = run("train", "new.csv", "--like", "m.tprior", "-o", "n.tprior", "--dry-run", "--json")
    columns = again.json["data"]["columns"]
    assert (columns["number"], columns["date"]) == ({"kg": "."}, {"sent": "%m/%d/%Y"})


def test_another_case_and_a_formula_mark_change_no_answer(train):
    assert train(ROWS, "--meta", "via").status == 0
    predictor = Predictor.load("m.tprior")
    expected = predictor.predict_proba([{"text": "@desk parcel", "via": "truck"}])[0]
    assert expected.max() > 0.6
    for count in (1, 3):
        rows = [{"text": "'@desk parcel", "via": "TRUCK"}] * count
        assert predictor.predict_proba(rows)[0] == pytest.approx(expected, abs=1e-6)


def test_a_value_that_is_unseen_for_its_case_alone_is_named(run, train):
    assert train(ROWS.with_columns(via=pl.Series(["ab", "aB"] * 20)), "--meta", "via").status == 0
    ROWS.head(1).with_columns(via=pl.lit("AB")).write_csv("new.csv")
    assert "by letter case" in run("predict", "m.tprior", "new.csv").err


@pytest.mark.parametrize("path", ["parts", "parts/*", "parts/*/*.parquet", "parts/**"])
def test_hive_partitions_give_their_column_once(run, tmp_path, path):
    pd.DataFrame(ROWS.to_dict()).to_parquet("parts", partition_cols=["label"])
    (tmp_path / "parts" / "_SUCCESS").touch()
    found = run("train", path, "-o", "m.tprior", "--dry-run", "--json").json["data"]["classes"]
    assert {one["label"]: one["rows"] for one in found} == {"heavy": 20, "light": 20}


@pytest.mark.parametrize("address", ["s3://bucket/*.csv", "https://host.invalid/d.csv?key=1"])
def test_an_address_gets_a_way_to_pipe_it_in(run, saved, address):
    for command in (["train", "-o", "m.tprior"], ["predict", saved / "text.tprior"]):
        assert "addresses are not read" in run(*command, address).refusal
