import os
import subprocess
import sys
import warnings

import pytest

from textprior.cli.options import name_and_value, split_list

# The limit cuts a write short, as a disk does when it fills up.
SMALL_DISK = """
import resource, sys
from textprior.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize(("command", "unbuffered"), [("predict", "1"), ("-h", ""), ("-h", "1")])
def test_a_full_disk_is_an_error(saved, tmp_path, command, unbuffered):
    arguments = [command, saved / "text.tprior", saved / "test.csv"]
    with (tmp_path / "out").open("wb") as output:
        done = subprocess.run(
            [sys.executable, "-B", "-c", SMALL_DISK, *arguments],
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            stdout=output,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert line.startswith("Error: Cannot write standard output")


@pytest.mark.parametrize(
    "arguments", [["trian"], ["train"], ["train", "x", "--seed", "a"], ["inspect", "two\nlines"]]
)
def test_an_error_is_one_line(run, arguments):
    (line,) = run(*arguments).refusal.splitlines()
    assert line.startswith("Error: ")


def test_no_command_shows_the_help(run):
    assert run().refusal.startswith("Usage: textprior")


def test_a_warning_of_a_library_is_one_line(train, reviews, monkeypatch):
    def fit(*arguments, **options):
        warnings.warn("first\n\n  second", stacklevel=1)
        raise KeyboardInterrupt

    monkeypatch.setattr("textprior.tasks.train.job.train", fit)
    assert train(reviews).err == "Warning: first second\n"


@pytest.mark.parametrize(
    ("given", "items"),
    [
        ("a, b,,c", ["a", "b", "c"]),
        ('a, "b, c"', ["a", "b, c"]),
        ('"say ""hi""",5" nail', ['say "hi"', '5" nail']),
        ('"two\nlines"', ["two\nlines"]),
    ],
)
def test_lists_take_csv_quoting(given, items):
    assert split_list(given) == items


@pytest.mark.parametrize(
    ("given", "sides"),
    [("a", ("a", None)), ("a, b==", ("a, b", "=")), ('"a=b"=,', ("a=b", ",")), ('a="', ("a", '"'))],
)
def test_a_name_may_be_quoted(given, sides):
    assert name_and_value(given) == sides


def test_names_with_commas_reach_the_model(train, run, reviews):
    rows = reviews.with_columns(
        label=reviews["label"].replace_strict({1: "no, never"}, default="x")
    )
    options = ("--meta", '"Who, if known",product', "--order", 'x,"no, never"', "--json")
    result = train(rows.rename({"user": "Who, if known"}), *options).json
    assert result["columns"]["meta"] == ["Who, if known", "product"]
    assert result["classes"] == ["x", "no, never"]
    kept = run("predict", "m.tprior", "rows.csv", "--keep", '"Who, if known"').out
    assert kept.startswith('"Who, if known",prediction')
