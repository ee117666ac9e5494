"""Every command that the product prints is run as it was printed."""

import html
import re
import shlex
import sys
from pathlib import Path

import polars as pl
import pytest

from tests.cli.conftest import QUICK
from textprior import load
from textprior.cli.flags import command
from textprior.tasks import demo

SOURCE = Path(demo.__file__).parents[1]
FILES = {
    "TRAINING_ROWS": "train.csv",
    "TEST_ROWS": "test.csv",
    "FRESH_ROWS": "test.csv",
    "NEW_ROWS": "test.csv",
}
MODEL = "my models/it's <new>.tprior"

pytestmark = pytest.mark.filterwarnings("ignore::textprior.runtime.errors.InputWarning")


def in_terminal(outcome):
    assert outcome.status == 0, outcome.err
    return re.findall(r"^(?:\$ |  )(textprior .*)", outcome.out + outcome.err, re.MULTILINE)


def in_report():
    page = Path("r.html").read_text("utf-8")
    return [html.unescape(code) for code in re.findall(r"<code[^>]*>(.*?)</code>", page)]


def run_all(run, printed):
    """Run those that are commands, and return their verbs."""
    commands = [shlex.split(line)[1:] for line in printed if line.startswith("textprior")]
    for words in commands:
        outcome = run(*(FILES.get(word, word) for word in words))
        assert outcome.status == 0, (words, outcome.err)
    return {words[0] for words in commands}


def write_rows(several=False):
    """The words give the label, but for the odd one out, and in one region of the test rows."""
    for name, start in (("train.csv", 0), ("test.csv", 1000)):
        rows = []
        for row in range(start, start + 300):
            truth, region = row % 3, "north" if row % 8 == 0 else "south"
            wrong = row % 50 == 1 or (start and region == "north")
            word = "vague" if row % 7 == 0 else f"topic{truth}"
            label = f"class{(truth + bool(wrong)) % 3}" + (";extra" if several and truth else "")
            rows.append({"body": f"{word} {word} note{row}", "region": region, "queue": label})
        pl.DataFrame(rows).write_csv(name)
    Path("my models").mkdir()


@pytest.mark.parametrize(
    "label", [("--label", "queue"), ("--labels", "queue=;"), ("--levels", "queue=;")]
)
def test_those_of_train_and_of_reports(run, label):
    write_rows(several=label[0] != "--label")
    training = ["train", "train.csv", "--text", "body", *label, *QUICK, "--set", "l2=0.01"]
    printed = in_terminal(run(*training, "-o", MODEL, "--report", "r.html"))
    assert run_all(run, printed) == {"predict", "evaluate", "inspect"}
    assert "calibrate" in run_all(run, in_report())

    # The command must read this file as evaluate did.
    pl.read_csv("test.csv").rename({"queue": "truth"}).write_csv("odd.dat", include_header=False)
    reading = ["--label", "truth", "--format", "csv", "--columns", "body,region,truth"]
    in_terminal(run("evaluate", MODEL, "odd.dat", *reading, "--by", "region", "--report", "r.html"))
    assert run_all(run, in_report()) == {"suggest", "audit", "calibrate"}
    assert load("my models/it's <new>-calibrated.tprior").target_precision


def test_that_of_a_missed_precision_and_that_of_distill(run):
    write_rows()
    training = ["train", "train.csv", "--text", "body", "--label", "queue", *QUICK]
    in_terminal(run(*training, "--target-precision", 0.93, "-o", "m.tprior"))
    in_terminal(run("evaluate", "m.tprior", "test.csv", "--report", "r.html"))
    assert "Recalibrate" in Path("r.html").read_text("utf-8")
    assert "calibrate" in run_all(run, in_report())
    printed = in_terminal(run("distill", "m.tprior", "test.csv", "-o", "student.tprior"))
    assert run_all(run, printed) == {"evaluate"}


def test_training_rows_are_not_offered_to_calibrate_on(run):
    write_rows()
    run("train", "train.csv", "--text", "body", "--label", "queue", *QUICK, "-o", "m.tprior")
    in_terminal(run("evaluate", "m.tprior", "train.csv", "--report", "r.html"))
    assert any(line.startswith("textprior calibrate m.tprior FRESH_ROWS") for line in in_report())


def test_that_of_a_model_with_no_score(run):
    Path("test.csv").write_text("text,label\nred apple,a\nblue sky,b\ngreen grass,c\n")
    in_terminal(run("train", "test.csv", "-o", "m.tprior", "--report", "r.html"))
    assert run_all(run, in_report()) == {"evaluate"}


def test_those_of_the_demo(run, monkeypatch):
    monkeypatch.setattr(demo, "_DEMO_TRAIN_ROWS", 200)
    monkeypatch.setattr(demo, "_DEMO_TEST_ROWS", 100)
    printed = [line for line in in_terminal(run("demo")) if "_ROWS" not in line]
    assert run_all(run, printed) == {"train", "evaluate", "predict", "explain", "inspect"}


def test_a_report_from_python_gives_calls_that_run(run):
    write_rows()
    training = ["train", "train.csv", "--text", "body", "--label", "queue", *QUICK]
    in_terminal(run(*training, "--set", "l2=0.01", "-o", "m.tprior"))
    classifier, train, test = load("m.tprior"), pl.read_csv("train.csv"), pl.read_csv("test.csv")
    classifier.evaluate(test, test["queue"], by="region").report("r.html")
    names = {"classifier": classifier, "X_train": train, "y_train": train["queue"]}
    names.update(X_unlabelled=test, X_fresh=test, y_fresh=test["queue"])
    assert len(in_report()) == 3
    for call in in_report():
        assert eval(call, names) is not None


def test_no_template_spells_a_command_by_itself():
    for path in SOURCE.rglob("*.html"):
        assert not re.search(r"<code>(textprior|--)", path.read_text("utf-8")), path


def test_windows_gets_double_quotes(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert command("inspect", r"my models\m.tprior") == r'textprior inspect "my models\m.tprior"'
