import polars as pl
import pytest

from tests.report.fitted import fitted_on_hostile_rows, hostile_rows
from textprior import load


@pytest.fixture
def explain(run, saved):
    return lambda *more: run("explain", saved / "meta.tprior", saved / "test.csv", *more)


def test_json_has_every_row_and_equals_the_library(run, saved):
    found = run("explain", saved / "meta.tprior", saved / "train.csv", "--json").json
    assert [one.pop("row") for one in found] == list(range(1, 401))
    rows = pl.read_csv(saved / "train.csv")
    assert found[300] == load(saved / "meta.tprior").explain(rows)[300].to_dict()


def test_rows_count_from_one(explain, reviews):
    found = explain("--row", 200, "--row", 1, "--json").json
    assert [one["texts"][0]["text"] for one in found] == [reviews["text"][i] for i in (400, 599)]
    assert "count from 1" in explain("--row", 0).refusal
    assert "has 200 rows" in explain("--row", 201).refusal


def test_the_terminal_gets_the_first_rows_and_is_told_so(explain):
    outcome = explain()
    assert outcome.out.count(": predicted") == 5
    assert "first 5 rows" in outcome.err
    assert "\x1b" not in outcome.out


def test_a_table_without_rows(run, saved, reviews):
    reviews.head(0).write_csv("none.csv")
    assert run("explain", saved / "meta.tprior", "none.csv", "--json").json == []


def test_what_if_columns_combine_and_values_are_alternatives(explain):
    pairs = ["user=u1", "product=lamp-1", "USER=u2"]
    found = explain("--row", 1, "--json", *(f"--what-if={pair}" for pair in pairs)).json
    tried = [[field["values"] for field in one["fields"].values()] for one in found[0]["what_if"]]
    assert tried == [[["u1"], ["lamp-1"]], [["u2"], ["lamp-1"]]]
    assert "NAME=VALUE" in explain("--what-if", "u1").refusal
    assert "no metadata column" in explain("--what-if", "shop=1").refusal


def test_versus(explain):
    assert "against 1:" in explain("--versus", 1).out
    assert "no label 'nope'" in explain("--versus", "nope").refusal


def test_colour_is_ours_and_escapes_in_the_data_are_not(run, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("NO_COLOR", raising=False)
    fitted_on_hostile_rows().save("m.tprior")
    hostile_rows(5).write_csv("rows.csv")
    shown = run("explain", "m.tprior", "rows.csv").out
    assert "48;" in shown  # a background colour
    assert "\x1b[2J" not in shown
    assert "[bold]&amp;{{7*7}}" in run("inspect", "m.tprior").out


def test_inspect(run, saved):
    model = saved / "meta.tprior"
    learnt, shown = run("inspect", model, "--json").json, run("inspect", model).out
    assert learnt["top_words"]["5"][0]["word"] in shown
    assert "400 rows of 5 classes" in shown
    near = run("inspect", model, "--near", "user=u1", "--json").json
    lines = run("inspect", model, "--near", "user=u1").out.splitlines()
    assert [line.split()[0] for line in lines[1:]] == [one["name"] for one in near["categories"]]
    assert "with --meta" in run("inspect", saved / "text.tprior", "--near", "user=u1").refusal
