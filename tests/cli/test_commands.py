import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from textprior import load
from textprior.runtime.layout import table


def test_predict_writes_the_models_answers_in_order(run, saved, reviews):
    outcome = run("predict", saved / "meta.tprior", saved / "test.csv", "--keep", "user")
    answers = pl.read_csv(io.StringIO(outcome.out))
    expected = load(saved / "meta.tprior").predict_proba(reviews[400:])
    assert answers.columns[:3] == ["user", "prediction", "confidence"]
    assert answers["user"].equals(reviews["user"][400:])
    np.testing.assert_allclose(answers.select("^p_.*$").to_numpy(), expected, atol=1e-5)


def test_predict_takes_several_files_and_the_reading_options(run, saved):
    Path("a.dat").write_bytes("très bon\tu1\n".encode("cp1252"))
    Path("b.dat").write_text("awful\tu2\ntoo\tmany\tcells\n")
    outcome = run(
        *("predict", saved / "text.tprior", "a.dat", "b.dat", "-o", "out.parquet"),
        *("--format", "tsv", "--encoding", "cp1252", "--columns", "text,who", "--skip-bad-rows"),
        *("--keep", "text", "--top", 2),
    )
    answers = pl.read_parquet("out.parquet")
    assert answers["text"].to_list() == ["très bon", "awful"]
    assert "label_2" in answers and "label_3" not in answers
    assert "Warning" in outcome.err


def test_evaluate_prints_what_its_json_holds(run, saved, reviews):
    arguments = ("evaluate", saved / "meta.tprior", saved / "test.csv", "--top", 2)
    scores, words = run(*arguments, "--json").json, " ".join(run(*arguments).out.split())
    predicted = load(saved / "meta.tprior").predict(reviews[400:]).astype(int)
    assert scores["rows"] == 200
    assert scores["accuracy"] == np.mean(predicted == reviews["label"][400:].to_numpy())
    for name, key in (("Macro F1", "macro_f1"), ("RMSE", "rmse"), ("2 accuracy", "top_accuracy")):
        assert f"{name} {scores[key]:.3f}" in words
    assert " ".join(map(str, [3, *scores["confusion"]["matrix"][2]])) in words


def test_evaluate_against_a_second_model(run, saved):
    arguments = ("evaluate", saved / "meta.tprior", saved / "test.csv", "--against")
    scores = run(*arguments, saved / "text.tprior", "--json").json
    alone = run("evaluate", saved / "text.tprior", saved / "test.csv", "--json").json
    assert scores["against"]["log_loss"] == alone["log_loss"]
    assert "sign test" in run(*arguments, saved / "text.tprior").out


def test_evaluate_warns_of_training_rows_on_a_plain_line(run, saved):
    outcome = run("evaluate", saved / "meta.tprior", saved / "train.csv")
    assert outcome.err.startswith("Warning: 400 of the 400 scored rows (100.0%) were also in train")
    assert len(outcome.err.splitlines()) == 1


def test_evaluate_finds_the_label_under_another_name_when_told(run, saved, reviews):
    reviews.rename({"label": "stars"}).write_csv("rows.csv")
    assert "--label" in run("evaluate", saved / "text.tprior", "rows.csv").refusal
    scores = run("evaluate", saved / "text.tprior", "rows.csv", "--label", "stars", "--json").json
    assert scores["rows"] == 600


def test_many_classes_give_the_most_confused_pairs(train, run, reviews):
    train(reviews, "--label", "user")
    outcome = run("evaluate", "m.tprior", "rows.csv")
    assert "Most confused pairs" in outcome.out
    assert "Confusion matrix" not in outcome.out


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_missing_or_false_file_is_the_users_mistake(run, saved, command):
    assert "absent.tprior" in run(command, "absent.tprior", saved / "test.csv").refusal
    assert "test.csv" in run(command, saved / "test.csv", saved / "test.csv").refusal
    assert "absent.csv" in run(command, saved / "text.tprior", "absent.csv").refusal


def test_serve_passes_its_options_on_and_defaults_to_loopback(run, saved, monkeypatch):
    calls = []
    monkeypatch.setattr("textprior.serve.run.serve", lambda *given: calls.append(given))
    run("serve", saved / "text.tprior", "--workers", 2)
    assert calls == [(saved / "text.tprior", "127.0.0.1", 8000, 2, [], "")]


def failing(error):
    def fit(*arguments):
        raise error

    return fit


def test_ctrl_c_is_quiet_and_keeps_the_earlier_model(train, reviews, monkeypatch):
    Path("m.tprior").write_text("earlier")
    monkeypatch.setattr("textprior.tasks.train.job.fit_and_validate", failing(KeyboardInterrupt))
    outcome = train(reviews)
    assert (outcome.status, outcome.err) == (130, "")
    assert Path("m.tprior").read_text() == "earlier"


def test_a_fault_of_ours_is_not_blamed_on_the_user(train, reviews, monkeypatch):
    monkeypatch.setattr("textprior.tasks.train.job.fit_and_validate", failing(ValueError("ours")))
    with pytest.raises(ValueError, match="ours"):
        train(reviews)


def test_a_closed_pipe_is_quiet(saved):
    command = [sys.executable, "-m", "textprior", "predict", saved / "text.tprior", "-"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        process.stdout.close()
        process.stdin.write(b"text\ngood\nbad\n")
        process.stdin.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_help_loads_no_heavy_library():
    script = (
        "import sys; from textprior.cli import main; assert main(['train', '--help']) == 0; "
        "sys.exit(' '.join({'numpy', 'polars', 'sklearn', 'rich'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "--split-by-time" in done.stdout


@pytest.mark.parametrize("kind", ["auto", "auto-labels", "auto-tree", "auto-value", "linear"])
def test_predict_does_not_wait_for_scikit_learn_to_load(kind):
    saved = Path(__file__).parents[1] / "fixtures" / f"{kind}-format3"
    script = (
        "import sys; from textprior.cli import main; assert main(sys.argv[1:]) == 0; "
        "assert not {'sklearn', 'pandas', 'scipy.stats', 'numba'} & set(sys.modules)"
    )
    arguments = "predict", saved.with_suffix(".tprior"), saved.with_suffix(".jsonl")
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)
    assert done.returncode == 0, done.stderr


def test_tables_align_wide_characters_and_keep_a_cell_on_one_line():
    assert table([("好评", 1), ("a\nb", 100)]) == ["  好评    1", "  a b   100"]
