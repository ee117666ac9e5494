"""Choosing an encoder, and getting it from a stand-in for the hub."""

from pathlib import Path
from types import SimpleNamespace

import pytest

pytest.importorskip("onnxruntime")

import huggingface_hub

from tests.neural.transformer.tiny import tiny_encoder
from textprior import Auto, InputError, TextClassifier
from textprior.features.encoder.choice import (
    ENGLISH,
    ENGLISH_SENTENCES,
    MULTILINGUAL,
    choose_encoders,
)
from textprior.features.encoder.fetching import EncoderFiles

ROWS = ["the food was good", "it is awful"] * 4, [1, 0] * 4


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("My card has not arrived yet, what can I do?", ENGLISH),
        ("USB charger cable 2m black", ENGLISH),
        ("We had a crème brûlée at the café in Köln", ENGLISH),
        ("Meine Karte ist noch nicht angekommen", MULTILINGUAL),
        ("No ha llegado mi tarjeta", MULTILINGUAL),
        ("Kartu saya belum sampai", MULTILINGUAL),
        ("Ikhadi lami alikafiki namanje ngenzeni ngicela usizo", MULTILINGUAL),
        ("Моя карта ещё не пришла", MULTILINGUAL),
        ("我的 iPhone 还没到", MULTILINGUAL),
    ],
)
def test_the_encoder_knows_the_language(text, name):
    assert choose_encoders([text] * 5 + [""], 100, 3) == [name]


def test_a_mixed_table_is_multilingual_and_intents_get_two_encoders():
    english, german = ["Where is my card?"], ["Wo ist meine Karte?"]
    assert choose_encoders(english * 7 + german * 3, 100, 3) == [MULTILINGUAL]
    assert choose_encoders(english * 97 + german * 3, 100, 20) == [ENGLISH, ENGLISH_SENTENCES]


@pytest.fixture
def hub(monkeypatch):
    """Every name is the tiny encoder, of 50 MB. `fails` maps a file to its download's error."""
    state = SimpleNamespace(downloads=[], fails={})

    def download(name, file):
        if file in state.fails:
            raise state.fails[file]
        state.downloads.append(file)
        return str(Path(tiny_encoder(), file))

    size = SimpleNamespace(size=25_000_000)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda url: size)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda name, file: None)
    return state


def test_planning_names_the_encoder_and_downloads_no_weights(hub, capsys):
    classifier = TextClassifier(model=Auto(quality="high"), verbose=True)
    plan = classifier._plan(*ROWS)
    assert f"Encoder: {ENGLISH} (50 MB, to download). Encoding about" in capsys.readouterr().err
    assert hub.downloads == ["config.json"]
    assert plan.memory > TextClassifier()._plan(*ROWS).memory + 100e6


def test_a_download_is_announced_and_the_prefix_is_kept(hub, capsys):
    encoder = EncoderFiles.find(ENGLISH).fetch().build()
    assert f"Downloading the encoder {ENGLISH} (50 MB)" in capsys.readouterr().err
    assert encoder.reader.opening[1:] == encoder.reader.ids("query:")


def test_each_failure_of_the_hub_is_one_message(hub):
    missing = OSError("404")
    missing.response = SimpleNamespace(status_code=404)
    for file, error, message in [
        ("model.safetensors", OSError("Consistency check failed\nmore"), "download.*check failed"),
        ("config.json", ConnectionError("No route"), "Cannot download.*No route.*network"),
        ("config.json", missing, "hub has no encoder"),
    ]:
        hub.fails = {file: error}
        with pytest.raises(InputError, match=message):
            TextClassifier(model=Auto(quality="high")).fit(*ROWS)
