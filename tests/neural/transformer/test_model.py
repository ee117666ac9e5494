"""The transformer as users meet it."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")

from tests.neural.flipping import fitted, flipping_rows  # noqa: E402
from tests.neural.transformer.tiny import LIMIT, tiny, tiny_encoder  # noqa: E402
from textprior import InputError, load  # noqa: E402
from textprior.neural import session  # noqa: E402
from textprior.neural.config import SITES  # noqa: E402
from textprior.neural.training import Stepper  # noqa: E402
from textprior.neural.transformer import fit as fitting  # noqa: E402
from textprior.neural.transformer.encoder import TorchEncoder  # noqa: E402
from textprior.runtime import memory  # noqa: E402
from textprior.runtime.budget import Budget  # noqa: E402
from textprior.runtime.errors import InputWarning  # noqa: E402

TEST = flipping_rows(100, seed=2)
MODES = [{"customize": SITES}, {"frozen": True}]


@pytest.fixture
def encoded(monkeypatch):
    """The number of rows in each call of the encoder."""
    calls, forward = [], TorchEncoder.forward

    def counting(self, texts, *updates):
        calls.append(len(texts))
        return forward(self, texts, *updates)

    monkeypatch.setattr(TorchEncoder, "forward", counting)
    return calls


@pytest.mark.parametrize(
    ("settings", "least", "most"),
    [
        ({"customize": "encoder"}, 0.9, 1),
        ({"customize": "embedding"}, 0.9, 1),
        ({"frozen": True}, 0.9, 1),
        ({"customize": "none"}, 0, 0.65),
    ],
)
def test_a_word_can_mean_opposite_things_to_two_users(settings, least, most):
    classifier = fitted(tiny(["user"], epochs=12, learning_rate=0.01, **settings), flipping_rows())
    assert least <= classifier.score(TEST, TEST["label"]) <= most


def test_a_frozen_encoder_reads_each_text_once(encoded):
    fitted(tiny(frozen=True, epochs=3, bases="auto"), dev=False)
    assert sum(encoded) == 96


def test_a_frozen_encoder_reads_what_the_time_budget_allows(encoded, monkeypatch):
    monkeypatch.setattr(fitting, "_ROWS_AT_ONCE", 10)
    monkeypatch.setattr(Budget, "remaining", property(lambda _: 100.0 - sum(encoded)))
    with pytest.warns(InputWarning, match="allows encoding 70 of the 96 training rows"):
        classifier = fitted(tiny(frozen=True), dev=False)
    assert np.isfinite(classifier.predict_proba(TEST)).all()


@pytest.mark.parametrize("settings", MODES)
def test_a_row_scores_the_same_anywhere(settings, tmp_path):
    classifier = fitted(tiny(**settings | {"precision": "auto", "learning_rate": 0.02}))
    expected = classifier.predict_proba(TEST)
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda row: classifier.predict_proba(TEST[row]), range(12)))
    np.testing.assert_allclose(np.vstack(alone), expected[:12], atol=1e-5)
    classifier.save(tmp_path / "m")
    before = torch.get_rng_state()
    for copy in (load(tmp_path / "m"), pickle.loads(pickle.dumps(classifier))):
        np.testing.assert_allclose(copy.predict_proba(TEST), expected, atol=1e-6)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_saved_model_needs_no_network_cache_or_folder(tmp_path):
    folder = shutil.copytree(tiny_encoder(), tmp_path / "encoder")
    classifier = fitted(tiny(encoder=folder))
    classifier.save(tmp_path / "m")
    shutil.rmtree(folder)
    script = f"""
import socket, sys
def refuse(event, _):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("network")
        raise SystemExit(1)
sys.addaudithook(refuse)
from textprior import Transformer, load
assert "torch" not in sys.modules
import polars
print(load("m").predict_proba(polars.DataFrame({TEST[:2].to_dict(as_series=False)})).tolist())
"""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment["HF_HOME"] = str(tmp_path / "cache")
    result = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, "")
    np.testing.assert_allclose(
        json.loads(result.stdout), classifier.predict_proba(TEST[:2]), atol=1e-6
    )


@pytest.mark.parametrize("settings", MODES)
def test_a_killed_fit_resumes_to_the_same_model(settings, tmp_path, monkeypatch):
    whole, step, steps = fitted(tiny(epochs=3, **settings)), Stepper.step, []

    def mortal(self, rows):
        steps.append(rows)
        if len(steps) == 6:
            raise SystemExit
        return step(self, rows)

    monkeypatch.setattr(Stepper, "step", mortal)
    monkeypatch.setattr(session.Checkpoint, "due", lambda *_, **__: True)
    with pytest.raises(SystemExit):
        fitted(tiny(epochs=3, **settings), checkpoint=tmp_path / "c")
    resumed = fitted(tiny(epochs=3, **settings), checkpoint=tmp_path / "c")
    assert len(steps) == 9 + 1
    np.testing.assert_array_equal(resumed.predict_proba(TEST), whole.predict_proba(TEST))


def test_the_share_cut_is_reported_and_windows_avoid_it():
    with pytest.warns(InputWarning, match=r"96 of 96 rows .* 2 tokens .* 50.0% of all tokens"):
        classifier = fitted(tiny(max_length=4))
    assert classifier.trained_.model.describe()["settings"]["tokens_cut"] == 0.5
    classifier = fitted(tiny(max_length=4, windows=2))
    assert classifier.trained_.model.describe()["settings"]["tokens_cut"] == 0


@pytest.mark.filterwarnings("ignore:.*middles are cut")
@pytest.mark.parametrize("settings", MODES)
def test_attention_falls_on_the_words_that_are_read_of_each_column(settings):
    rows = flipping_rows(60).with_columns(title=pl.lit("good"))
    classifier = tiny(text=["title", "text"], max_length=6, windows=2, **settings)
    fitted(classifier, rows, dev=False)
    odd = rows[:2].with_columns(
        title=pl.Series(["xy", ""]), text=pl.Series(["a b c d e f g h", ""])
    )
    full, empty = classifier.explain(odd)
    words = [[word["word"] for word in text["words"]] for text in full.to_dict()["texts"]]
    assert words == [["xy"], ["a", "b", "c", "g", "h"]]
    assert sum(text.weights.sum() for text in full.texts) == pytest.approx(1, abs=1e-5)
    assert not any(len(text.weights) for text in empty.texts)
    blank = classifier.trained_.schema.dataset(odd).blank("user")
    fall = classifier.trained_.model.score(classifier.trained_.schema.dataset(odd))
    fall = (fall - classifier.trained_.model.score(blank))[
        0
    ] / classifier.trained_.target.temperature
    assert abs(full.fields[0].weight) == pytest.approx(abs(fall[0] - fall[1]), rel=0.01, abs=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_length": LIMIT + 1}, f"reads 3 to {LIMIT} tokens.*raise windows"),
        ({"max_length": 2}, "reads 3 to"),
        ({"frozen": True, "customize": "linear,encoder"}, "frozen encoder cannot.* at encoder"),
        ({"frozen": "yes"}, "true or false"),
        ({"encoder": None}, "hub, or a folder"),
        ({"customize": "all"}, "customize is"),
        ({"rank": 0}, "rank is 0"),
        ({"windows": 1.5}, "windows is"),
        ({"precision": "half"}, "precision is"),
        ({"learning_rate": -1}, "learning_rate is"),
    ],
)
def test_bad_settings_are_refused_before_training(settings, message, encoded):
    with pytest.raises(InputError, match=message):
        fitted(tiny(**settings))
    assert not encoded


def test_a_fit_that_needs_too_much_memory_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 10**8)
    with pytest.raises(InputError, match="Lower batch_size"):
        fitted(tiny())
