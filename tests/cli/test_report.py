from pathlib import Path

import pytest

from tests.cli.conftest import QUICK


def page():
    return Path("r.html").read_text(encoding="utf-8")


def test_evaluate_writes_the_scores_that_it_prints(run, saved):
    arguments = ["evaluate", saved / "text.tprior", saved / "test.csv", "--json"]
    arguments += ["--against", saved / "meta.tprior", "--top", 2]
    scores = run(*arguments, "--report", "r.html").json
    assert scores == run(*arguments).json
    assert f"Right on {scores['accuracy']:.1%} of 200 rows" in page()
    assert f"Baseline {scores['majority']:.1%}" in page()
    assert f"<b>{scores['against']['top_accuracy']:.1%}</b>" in page()
    assert f"is right on {scores['sign_test']['wins']} rows" in page()
    assert "how often the <bdi>user</bdi> was seen" in page()  # a field of the second model only


@pytest.mark.parametrize(
    ("options", "rows", "tuned", "by_frequency"),
    [
        (["--holdout", 0.25], 150, False, True),
        (["--dev", "dev.csv"], 70, True, True),
        ([], None, True, True),
        (["--split-by", "user"], None, True, False),
    ],
)
def test_train_reports_its_held_out_rows(train, reviews, options, rows, tuned, by_frequency):
    reviews.tail(70).write_csv("dev.csv")
    result = train(reviews, "--meta", "user", "--report", "r.html", "--json", *options).json
    accuracy = result["training"]["score"] if tuned else result["holdout"]["accuracy"]
    rows = rows or result["training"]["validation_rows"]
    assert f"Right on {accuracy:.1%} of {rows} rows" in page()
    assert ("also tuned and calibrated" in page()) == tuned
    assert ("Accuracy by how often" in page()) == by_frequency


@pytest.mark.parametrize("model", ["auto", "linear"])
@pytest.mark.parametrize("weighted", [False, True])
def test_weights_are_mentioned_only_where_there_are_some(run, reviews, model, weighted):
    reviews[:90].write_csv("rows.csv")
    reviews[90:130].write_csv("dev.csv")
    options = [*(QUICK if model == "linear" else []), *["--class-weight", "balanced"] * weighted]
    run("train", "rows.csv", "--dev", "dev.csv", "-o", "m.tprior", "--report", "r.html", *options)
    assert ("weighted the rows" in page()) == weighted


def test_slices_in_the_terminal_and_on_the_page(run, saved):
    arguments = ["evaluate", saved / "text.tprior", saved / "test.csv", "--by", "Label"]
    [found] = run(*arguments, "--json").json["by"]
    shown = run(*arguments, "--report", "r.html").out.split("worst first\n")[1].splitlines()
    assert [line.split()[0] for line in shown[1:6]] == [one["value"] for one in found["slices"]]
    assert "{:.1%} to {:.1%}".format(*found["slices"][0]["interval"]) in page()
    assert "'shop'" in run(*arguments, "--by", "shop").refusal


def test_a_model_that_nothing_validated_shows_no_score(run):
    Path("rows.csv").write_text("text,label,who\nred apple,a,x\nblue sky,b,y\ngreen grass,c,x\n")
    run("train", "rows.csv", "--meta", "who", "-o", "m.tprior", "--report", "r.html")
    assert "not validated" in page()
    assert "no row could be held out" in " ".join(run("inspect", "m.tprior").out.split())
    assert run("evaluate", "m.tprior", "rows.csv", "--report", "r.html").status == 0
    assert "Nothing could be validated" in page()


def test_a_bad_report_path_is_refused_before_the_work(run, saved):
    model, rows = saved / "meta.tprior", saved / "test.csv"
    assert "named twice" in run("evaluate", model, rows, "--report", model).refusal
    outcome = run("train", rows, "-o", "m.tprior", *QUICK, "--report", "absent/r.html")
    assert "Cannot write" in outcome.refusal
    assert not Path("m.tprior").exists()
