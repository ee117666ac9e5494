import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from textprior.labels.one_class import OneClass

pytest.importorskip("torch")

from tests.neural.flipping import fitted, flipping_rows, small
from textprior import BiLSTM, InputError, load
from textprior.neural import session, training
from textprior.neural.training import Stepper
from textprior.runtime import budget
from textprior.runtime.errors import InputWarning

TEST = flipping_rows(30, seed=2)


class Killed(BaseException):
    pass


@pytest.fixture
def steps(monkeypatch):
    """Counts steps, calls `at[number]` before that step, and is a clock: a second a step."""
    seen, step = SimpleNamespace(count=0, at={}), Stepper.step

    def counted(self, rows):
        seen.count += 1
        seen.at.pop(seen.count, lambda: None)()
        return step(self, rows)

    monkeypatch.setattr(Stepper, "step", counted)
    for module in (budget, session, training):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: float(seen.count)))
    return seen


@pytest.fixture
def runs(monkeypatch):
    """Each run's name, rows and held rows."""
    seen, train = [], training.TrainingRun.train

    def recorded(self, name):
        seen.append((name, len(self.stepper.y), self.held))
        return train(self, name)

    monkeypatch.setattr(training.TrainingRun, "train", recorded)
    return seen


def kill():
    raise Killed


def settings_of(classifier):
    return classifier.trained_.model.describe()["settings"]


def test_training_stops_early_and_keeps_the_best_epoch(steps, capsys):
    noise = flipping_rows(320).with_columns(pl.col("label").shuffle(0))
    classifier = small(epochs=200, learning_rate=0.03).set_params(verbose=True)
    trained = fitted(classifier, noise).trained_
    lines = [line for line in capsys.readouterr().err.splitlines() if "bases: epoch" in line]
    scores = [float(line.split("dev accuracy ")[1]) for line in lines]
    assert steps.count == 10 * len(scores) < 1000 and "loss" in lines[0]
    dev = flipping_rows(60, seed=1)
    assert classifier.score(dev, dev["label"]) == pytest.approx(max(scores), abs=1e-3)
    assert scores[trained.model.chosen["epochs"] - 1] == max(scores)


def test_the_metric_chooses_the_epoch(capsys):
    classifier = small(epochs=6, learning_rate=0.05).set_params(metric="log_loss", verbose=True)
    fitted(classifier)
    lines = [line for line in capsys.readouterr().err.splitlines() if "bases: epoch" in line]
    losses = [float(line.split("dev log_loss ")[1]) for line in lines]
    assert losses[settings_of(classifier)["epochs"] - 1] == min(losses)


def test_without_dev_rows_a_split_chooses_and_all_rows_train(runs):
    rows = flipping_rows(100)
    summary = fitted(small(), rows, dev=False, groups=rows["user"]).summary_
    (_, first, held), (_, second, nothing) = runs
    assert (first + len(held), second, nothing) == (100, 100, None)
    assert summary["fields"]["user"]["unseen"] == 1
    fitted(small(), rows, dev=False, times=np.arange(100))
    final_fits = [size for _, size, held in runs[2:] if held is None]
    assert sorted(final_fits) == [67, 100]  # one to score the latest rows, and the one to keep


@pytest.mark.filterwarnings("ignore:The paper starts from")
def test_the_preset_cross_validates_ten_folds(runs):
    model = BiLSTM.paper(hidden=4, word_dim=4, bases=2, epochs=1)
    # Copies of a row would share a fold, and make the folds uneven.
    rows = flipping_rows(80).unique("text", maintain_order=True).head(50)
    summary = fitted(small().set_params(model=model), rows, dev=False).summary_
    assert [size for _, size, _ in runs] == [45] * 10 + [50]
    assert (summary["method"], summary["validation_rows"]) == ("10-fold cross-validation", 50)


def test_bases_are_searched_coarsely_and_then_finely(runs, monkeypatch):
    def merit(*_):
        return -abs(int(runs[-1][0].split()[2]) - 5) if runs else 0

    monkeypatch.setattr(OneClass, "merit", merit)
    classifier = fitted(small(bases="auto", epochs=1))
    assert [int(name.split()[2]) for name, _, _ in runs] == [2, 4, 8, 16, 30, 3, 5]
    assert settings_of(classifier)["bases"] == 5


@pytest.mark.parametrize("settings", [{}, {"folds": 3, "bases": "auto", "epochs": 4}])
def test_the_time_budget_is_kept(steps, settings):
    classifier = small(**{"epochs": 500} | settings).set_params(time_budget=60)
    with pytest.warns(InputWarning, match="stopped early by the time budget"):
        fitted(classifier, dev=False)
    assert 30 <= steps.count <= 60
    assert np.isfinite(classifier.predict_proba(TEST)).all()


@pytest.mark.parametrize("step", [1, 8])
def test_ctrl_c_keeps_the_best_model_so_far(steps, step):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    steps.at[step] = lambda: signal.raise_signal(signal.SIGINT)
    try:
        with pytest.warns(InputWarning, match="stopped early by Ctrl-C"):
            classifier = fitted(small(epochs=50, bases="auto"), dev=False)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert steps.count == step
    assert np.isfinite(classifier.predict_proba(TEST)).all()


@pytest.mark.filterwarnings("ignore:The paper starts from")
@pytest.mark.parametrize(
    ("settings", "dev", "killed_at"),
    [
        ({"epochs": 4}, True, 8),
        ({"epochs": 4, "method": "direct", "recipe": "paper"}, False, 15),
        ({"bases": "auto", "folds": 2}, False, 27),
    ],
)
def test_a_killed_fit_resumes_to_the_same_model(
    steps, settings, dev, killed_at, tmp_path, monkeypatch
):
    monkeypatch.setattr(session, "_SECONDS_WITHIN_EPOCH", 1)
    whole = fitted(small(**settings), dev=dev)
    total, steps.count = steps.count, 0
    steps.at[killed_at] = kill
    with pytest.raises(Killed):
        fitted(small(**settings), dev=dev, checkpoint=tmp_path / "c")
    resumed = fitted(small(**settings), dev=dev, checkpoint=tmp_path / "c")
    assert steps.count <= total + 3  # at most an epoch is done twice
    np.testing.assert_array_equal(resumed.predict_proba(TEST), whole.predict_proba(TEST))
    assert resumed.summary_ == whole.summary_


def test_a_checkpoint_that_does_not_match_is_not_used(tmp_path):
    path, other_rows = tmp_path / "c", flipping_rows(96, seed=5)
    fitted(small(), checkpoint=path)
    assert sys.platform == "win32" or path.stat().st_mode & 0o777 == 0o600
    with pytest.warns(InputWarning, match="other data or settings"):
        changed = fitted(small(), other_rows, checkpoint=path)
    fresh = fitted(small(), other_rows)
    np.testing.assert_array_equal(changed.predict_proba(TEST), fresh.predict_proba(TEST))
    with pytest.warns(InputWarning, match="other data or settings"):
        fitted(small(hidden=6), other_rows, checkpoint=path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.warns(InputWarning, match="damaged"):
        fitted(small(), checkpoint=path)


def test_training_goes_on_where_a_checkpoint_does_not_fit_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(session, "memory_limit", lambda: 1)
    with pytest.warns(InputWarning, match="without checkpoints"):
        fitted(small(), checkpoint=tmp_path / "c")
    assert not list(tmp_path.iterdir())


def test_training_stops_once_the_loss_hardly_falls(steps):
    fitted(small(["user"], epochs=300, learning_rate=0.03), flipping_rows(320))
    assert steps.count < 1000


def test_a_diverging_fit_says_what_to_change():
    with pytest.raises(InputError, match="lower learning_rate"):
        fitted(small(learning_rate=1e30))


def test_two_processes_under_torchrun_learn_what_one_does(tmp_path):
    # 7 rows a batch do not divide evenly, and dropout's masks would differ between processes.
    settings = {"hidden": 8, "word_dim": 8, "category_dim": 4, "bases": 2, "epochs": 2}
    settings |= {"batch_size": 7, "dropout": 0.0, "category_dropout": 0.8}
    settings |= {"customize": "linear+encoder"}
    rows = flipping_rows(96)
    rows.write_csv(tmp_path / "rows.csv")
    launch = ["--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    launch += ["--local-addr=127.0.0.1", "-m", "textprior"]
    train = ["train", "rows.csv", "-o", "m.tprior", "--meta", "user,shop", "--model", "bilstm"]
    train += [f"--set={name}={value}" for name, value in settings.items()]
    result = subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *launch, *train],
        cwd=tmp_path,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("Training with 2 bases: epoch 1,") == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.tprior", "rows.csv"]
    together, alone = load(tmp_path / "m.tprior"), fitted(small(**settings), rows, dev=False)
    assert settings_of(together)["processes"] == 2
    weights = [classifier.trained_.model.network.arrays() for classifier in (together, alone)]
    for name, values in weights[0].items():
        np.testing.assert_allclose(values, weights[1][name], atol=1e-3, err_msg=name)
