from pathlib import Path

import pytest

from textprior.tasks.compare.contest import Column, Comparison

FIXED = ["--set", "l1=0.01", "--set", "l2=1.0", "--set", "group_l2=0.1"]


@pytest.fixture
def calls(monkeypatch):
    """What the command passes to a suite. The suites have their own tests."""
    seen = []

    def suite(contest):
        rows, dev = contest.request.rows, contest.request.dev
        seen.append({"classifier": contest.settings, "rows": len(rows.frame), "test": contest.test})
        seen[-1].update(groups=rows.groups, dev=dev and [dev.frame])
        columns = [Column("name", "Model"), Column("accuracy", "Accuracy", ".3f")]
        return Comparison("Title", columns, [{"name": "plain", "accuracy": 0.5}], "accuracy")

    monkeypatch.setattr("textprior.tasks.compare.penalties.compare_penalties", suite)
    monkeypatch.setattr("textprior.tasks.compare.customization.compare_customization", suite)
    return seen


def test_the_penalties_are_compared_on_a_test_file(run, reviews):
    rows = reviews.with_columns(label=reviews["label"] > 3)
    rows[:80].write_csv("train.csv")
    rows[80:200].write_csv("test.csv")
    arguments = ("--suite", "penalties", "--test", "test.csv", "--report", "r.html", "--json")
    result = run("compare", "train.csv", *arguments, *FIXED).json
    assert result["title"] == "Penalties, on 120 test rows"
    assert len({row["penalty"] for row in result["rows"]}) == 10
    assert "word2vec" in Path("r.html").read_text()


@pytest.mark.parametrize(("suite", "kind"), [("penalties", "linear"), ("customization", "bilstm")])
def test_each_suite_gets_its_model_and_a_fifth_of_the_rows(run, saved, calls, suite, kind):
    outcome = run("compare", saved / "train.csv", "--suite", suite, "--meta", "user")
    assert calls[0]["classifier"].model.kind == kind
    assert (calls[0]["rows"], len(calls[0]["test"][0])) == (320, 80)
    assert outcome.out.split() == ["Title", "Model", "Accuracy", "plain", "0.500"]


def test_the_row_options_reach_the_suite(run, saved, calls):
    arguments = ("--suite", "penalties", "--holdout", 0.5, "--split-by", "user")
    run("compare", saved / "train.csv", *arguments, "--dev", saved / "test.csv")
    assert not set(calls[0]["groups"]) & set(calls[0]["test"][0]["user"])
    assert len(calls[0]["dev"][0]) == 200


def test_a_dry_run_and_a_refusal_train_nothing(run, saved, calls):
    command = ("compare", saved / "train.csv", "--suite", "penalties")
    assert run(*command, "--dry-run", "--json").json["data"]["held_out_rows"] == 80
    assert "Give one" in run(*command, "--test", saved / "test.csv", "--holdout", 0.1).refusal
    assert "Cannot write" in run(*command, "--report", "absent/r.html").refusal
    assert not calls
