"""Getting an encoder from a mock of the hub on loopback, and the prefix that it needs."""

import errno
import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("onnxruntime")

import huggingface_hub
from huggingface_hub import constants
from safetensors.numpy import load_file, save_file

from tests.neural.transformer.tiny import tiny, tiny_encoder
from textprior import Auto, InputError, TextClassifier, load
from textprior.cli import main
from textprior.features.encoder.choice import ENGLISH
from textprior.features.encoder.fetching import EncoderFiles
from textprior.features.encoder.hub import _E5_BIASES
from textprior.inference.featurizers.base import Key

ROWS = ["the food was good", "it is awful", "it is so good", "this was awful"], [1, 0] * 2


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        file = self.path.rpartition("/")[2]
        path = self.server.folder / file
        body = path.read_bytes() if path.is_file() else b""
        usual = (200, {}) if body else (404, {"X-Error-Code": "EntryNotFound"})
        status, headers = self.server.refusal or usual
        if status is None:
            return  # the connection closes without an answer
        self.send_response(status)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.server.downloads.append(file)
            self.wfile.write(body)

    do_GET = do_HEAD

    def log_message(self, *arguments):
        pass


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(tiny_encoder(), tmp_path / "encoder")


@pytest.fixture
def hub(monkeypatch, tmp_path, folder):
    """Every name is the encoder in `folder`. A `refusal` is the answer to every request."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.refusal, server.downloads = folder, None, []
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("HF_TOKEN", "hf_made_up")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def high(**settings):
    return TextClassifier(model=Auto(**settings))


def transformer(**settings):
    return tiny([], epochs=1, **settings)


def test_planning_names_the_encoder_and_downloads_no_weights(hub, tmp_path, capsys):
    rows = tmp_path / "rows.csv"
    rows.write_text("text,label\n" + "the food was good,1\nit is awful,0\n" * 4)
    command = ["train", str(rows), "-o", str(tmp_path / "m"), "--quality", "high", "--dry-run"]
    assert main(command) == 0
    said = "".join(capsys.readouterr())
    assert f"Encoder: {ENGLISH} (" in said
    assert "to download). Encoding about" in said
    assert [file for file in hub.downloads if "." in file] == ["config.json"]


def test_a_download_is_announced_and_then_needs_no_hub(hub, capsys):
    first = EncoderFiles.find(ENGLISH).fetch().build()
    assert f"Downloading the encoder {ENGLISH} (" in capsys.readouterr().err
    assert first.reader.opening[1:] == first.reader.ids("query:")
    hub.refusal = 500, {}
    np.testing.assert_array_equal(EncoderFiles.find(ENGLISH).fetch().build().probe, first.probe)


@pytest.mark.parametrize("model", [high, transformer])
@pytest.mark.parametrize(
    ("status", "headers", "message"),
    [
        (401, {"X-Error-Code": "RepoNotFound"}, "no such model.*Check the name"),
        (403, {"X-Error-Code": "GatedRepo"}, "gated. Accept its terms at .*/some/model"),
        (401, {"X-Error-Message": "Invalid credentials in Authorization header"}, "your token"),
        (403, {}, "access was refused"),
        (429, {}, "rate limit"),
        (503, {}, r"outage \(503\)"),
        (None, {}, "cannot be reached.*network"),
    ],
)
def test_each_refusal_of_the_hub_has_its_own_cause_and_fix(hub, model, status, headers, message):
    hub.refusal = status, headers
    with pytest.raises(InputError, match=message) as caught:
        model(encoder="some/model").fit(*ROWS)
    assert ("Check the name" in str(caught.value)) == ("Check the name" in message)


@pytest.mark.parametrize("model", [high, transformer])
def test_offline_mode_is_named(hub, monkeypatch, model):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"offline mode is on.*HF_HUB_OFFLINE"):
        model(encoder="some/model").fit(*ROWS)


def test_a_missing_file_is_named(hub, folder):
    (folder / "model.safetensors").unlink()
    with pytest.raises(InputError, match=r"it has no model\.safetensors"):
        high(encoder="some/model").fit(*ROWS)


def test_only_a_full_disk_is_blamed_on_the_disk(hub, monkeypatch):
    def download(name, file):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(InputError, match=r"No space left on device.*HF_HOME"):
        high(encoder="some/model").fit(*ROWS)


def with_card(folder):
    (folder / "README.md").write_text('# Each input text should start with "query: " or so.')


def with_prompts(folder):
    prompts = {"prompts": {"query": "query: ", "document": "passage: "}}
    (folder / "config_sentence_transformers.json").write_text(json.dumps(prompts))


def with_weights(folder):
    weights = load_file(folder / "model.safetensors")
    weights["embeddings.LayerNorm.bias"][:8] = _E5_BIASES[0]
    save_file(weights, folder / "model.safetensors", {"format": "pt"})


def opening(classifier):
    """The tokens between [CLS] and the text."""
    model = classifier.trained_.model
    if isinstance(classifier.model, Auto):
        reader = model.featurizers[Key("encoder", "text")].encoders[0].reader
        return reader.tokenizer.decode(reader.opening[1:], skip_special_tokens=False)
    encoder = model.network.encoder
    return encoder.tokenizer.decode(encoder._before[1:], skip_special_tokens=False)


QUERY = "query [UNK]"  # the tiny tokenizer has no colon


@pytest.mark.parametrize("model", [high, transformer])
@pytest.mark.parametrize("sign", [with_card, with_prompts, with_weights])
def test_e5_is_known_by_its_files_in_any_folder(folder, model, sign):
    sign(folder)
    assert opening(model(encoder=folder).fit(*ROWS)) == QUERY


@pytest.mark.parametrize("model", [high, transformer])
def test_the_card_comes_from_the_hub_too(hub, folder, model):
    with_card(folder)
    assert opening(model(encoder="some/model").fit(*ROWS)) == QUERY


@pytest.mark.parametrize("model", [high, transformer])
def test_a_folders_name_gives_no_prefix(folder, tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    Path("intfloat").mkdir()
    folder.rename(ENGLISH)
    assert opening(model(encoder=ENGLISH).fit(*ROWS)) == ""


@pytest.mark.parametrize("model", [high, transformer])
@pytest.mark.parametrize("prefix", ["", "so sweet"])
def test_the_setting_overrides_and_is_saved(folder, tmp_path, model, prefix):
    with_card(folder)
    model(encoder=folder, prefix=prefix).fit(*ROWS).save(tmp_path / "m")
    assert opening(load(tmp_path / "m")) == prefix


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"prefix": "a"}, "is for an encoder"), ({"prefix": 3, "quality": "high"}, "Give a text")],
)
def test_a_prefix_that_cannot_be_used_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        high(**settings).fit(*ROWS)
