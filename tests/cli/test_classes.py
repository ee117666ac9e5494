"""`train --classes`."""

from pathlib import Path

import polars as pl
import pytest

from tests.training.test_classes import CLASSES, DESCRIBED, tickets


@pytest.fixture
def files(run):
    CLASSES.write_csv("classes.csv")
    tickets(200).drop("label").write_csv("pool.csv")
    DESCRIBED.write_csv("test.csv")


def test_from_a_list_to_a_second_model(run, files):
    first = run(
        "train", "--classes=classes.csv", "--unlabelled=pool.csv", "-o1.tprior", "--report=r.html"
    )
    assert "nothing was validated" in first.err and "not probabilities" in first.err
    assert "no score" in first.out and "--quality high is far better" in first.out
    assert "no labelled rows" in Path("r.html").read_text("utf-8")
    assert "raw similarities" in run("predict", "1.tprior", "test.csv").err
    assert "4 classes" in run("inspect", "1.tprior").out
    assert run("calibrate", "1.tprior", "test.csv", "-oc.tprior").status == 0
    assert "raw similarities" not in run("predict", "c.tprior", "test.csv").err

    assert run("suggest", "1.tprior", "pool.csv", "-n20", "-oasked.csv").status == 0
    truth = tickets(200).select("text", "label").unique("text")
    rows = pl.read_csv("asked.csv").select("text").join(truth, on="text")
    rows.filter(pl.col("label") != "returns").write_csv("rows.csv")
    second = run("train", "rows.csv", "--like=1.tprior", "-o2.tprior", "--json").json
    assert second["training"]["listed_classes"] == {"listed": 4, "described": 4, "without_rows": 1}
    assert run("evaluate", "2.tprior", "test.csv", "--json").json["accuracy"] >= 0.95


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("names.txt", b"label\r\nbilling\r\ndelivery\r\n"),
        ("excel.csv", "Label;Text\r\nbilling;Rechnung für\r\ndelivery;\r\n".encode("utf-8-sig")),
        ("classes.jsonl", b'{"label": "billing", "text": ["a", "b"]}\n{"label": "delivery"}\n'),
    ],
)
def test_files_as_people_save_them(run, name, content):
    Path(name).write_bytes(content)
    result = run("train", "--classes", name, "-om.tprior", "--json").json
    assert result["classes"] == ["billing", "delivery"]


def test_the_rows_own_columns_and_format(run, files):
    tickets(30).select("label", "text").write_csv("rows.txt", include_header=False, separator="\t")
    options = "--format=tsv", "--columns=topic,body", "--label=topic", "--text=body"
    result = run("train", "rows.txt", *options, "--classes=classes.csv", "--dry-run", "--json").json
    assert result["data"]["listed_classes"] == {"listed": 4, "described": 4, "without_rows": 0}


def test_refusals_name_the_flags(run, files):
    assert "--classes" in run("train", "-om.tprior").refusal
    alone = "train", "--classes=classes.csv"
    assert "--meta needs labelled rows" in run(*alone, "-om.tprior", "--meta=shop").refusal
    assert "classes.csv" in run(*alone, "-oclasses.csv").refusal
    Path("bare.txt").write_text("billing\ndelivery\n")
    assert "Name them in its first row" in run("train", "--classes=bare.txt", "-om.tprior").refusal
    assert "--classes: " in run("train", "--classes=absent.csv", "-om.tprior").refusal
