from pathlib import Path

import polars as pl

from textprior import load


def test_the_demo_trains_predicts_and_ends_with_its_report(run, monkeypatch):
    monkeypatch.setattr("textprior.tasks.demo._DEMO_TRAIN_ROWS", 600)
    monkeypatch.setattr("textprior.tasks.demo._DEMO_TEST_ROWS", 100)
    outcome = run("demo", "--out", "my demo")
    folder = Path("my demo").resolve()
    summary = load(folder / "model.tprior").summary_
    assert outcome.status == 0
    assert "synthetic" in outcome.out.splitlines()[0]
    assert outcome.out.splitlines()[-1].endswith(str(folder / "report.html"))
    assert "synthetic" in (folder / "report.html").read_text()
    assert len(pl.read_csv(folder / "predictions.csv")) == 100
    assert len(pl.read_csv(folder / "tickets" / "export.csv", separator=";")) == 600
    assert summary["score"] > summary["majority"] + 0.05


def test_a_folder_that_cannot_be_made_is_refused(run):
    Path("taken").touch()
    assert "--out" in run("demo", "--out", "taken").refusal
