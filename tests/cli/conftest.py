import json
from dataclasses import dataclass

import pytest

from textprior.cli import main
from textprior.tasks.demo import synthetic_reviews

# One fit with no search, for the tests that are about the command and not about the model.
QUICK = ["--model", "linear", "--set", "penalty=ridge", "--set", "l2=1.0"]


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def refusal(self):
        """The message of a run that ended in the user's mistake."""
        assert self.status == 2, self.out + self.err
        assert "Traceback" not in self.err
        return self.err


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def train(run):
    """Train a quick model on a frame, into m.tprior."""

    def train(frame, *arguments):
        frame.write_csv("rows.csv")
        return run("train", "rows.csv", "-o", "m.tprior", *QUICK, *arguments)

    return train


@pytest.fixture(scope="session")
def reviews():
    return synthetic_reviews(600, seed=1)


@pytest.fixture(scope="session")
def saved(tmp_path_factory, reviews):
    """A folder with train.csv, test.csv, and models with and without the metadata."""
    folder = tmp_path_factory.mktemp("saved")
    reviews[:400].write_csv(folder / "train.csv")
    reviews[400:].write_csv(folder / "test.csv")
    for name, meta in (("meta", ["--meta", "user,product"]), ("text", [])):
        output = str(folder / f"{name}.tprior")
        assert main(["train", str(folder / "train.csv"), "-o", output, *meta, *QUICK]) == 0
    return folder
