"""The ONNX graph against transformers, and what cannot be an encoder."""

import json
import shutil

import numpy as np
import pytest

pytest.importorskip("onnxruntime")

from tests.neural.transformer.tiny import LIMIT, tiny_encoder
from textprior import InputError
from textprior.features.encoder.fetching import EncoderFiles

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

SIZES = {"hidden_size": 16, "num_hidden_layers": 6, "num_attention_heads": 2}
TEXTS = ["so good", "it is very sweet, and this food was awful! " * 2 + "abcdefghij"]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(tiny_encoder(), tmp_path / "encoder")


def expected(model, encoder, text):
    [window] = encoder.reader.windows(encoder.reader.ids(text), 1)
    with torch.no_grad():
        states = model.eval()(torch.tensor([window]), output_hidden_states=True).hidden_states
    return np.hstack([states[layer][0].mean(dim=0).numpy() for layer in encoder.layers])


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("bert", {}),
        ("bert", {"hidden_act": "gelu_new"}),
        ("roberta", {"pad_token_id": 0, "layer_norm_eps": 1e-5}),
        ("xlm-roberta", {"pad_token_id": 0, "type_vocab_size": 1}),
        ("camembert", {"pad_token_id": 0}),
        ("distilbert", {"hidden_dim": 24}),
        ("electra", {"embedding_size": 8}),
        ("mpnet", {}),
    ],
)
def test_the_graph_computes_what_transformers_does(folder, kind, settings):
    vocabulary = json.loads((folder / "config.json").read_text())["vocab_size"]
    sizes = {"vocab_size": vocabulary, "max_position_embeddings": LIMIT, "intermediate_size": 24}
    config = transformers.AutoConfig.for_model(kind, **SIZES, **sizes, **settings)
    torch.manual_seed(0)
    model = transformers.AutoModelForMaskedLM.from_config(config)
    with torch.no_grad():
        for weights in model.parameters():
            weights += 0.15 * torch.randn_like(weights)
    model.save_pretrained(folder)
    files = EncoderFiles.find(folder)
    for quantize, tolerance in ((False, 0.005), (True, 0.04)):
        encoder = files.build(quantize)
        assert encoder.layers == [4, 5, 6]
        for text, found in zip(TEXTS, encoder.vectors(TEXTS, 1), strict=True):
            right = expected(model, encoder, text)
            assert np.linalg.norm(found - right) < tolerance * np.linalg.norm(right)


def test_outlying_dimensions_of_a_wide_model_do_not_drown_the_others(folder):
    config = transformers.AutoConfig.from_pretrained(
        folder, hidden_size=512, initializer_range=0.05
    )
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(config)
    with torch.no_grad():
        for layer in model.encoder.layer:
            layer.attention.output.LayerNorm.bias[7] = 300
            layer.intermediate.dense.weight[:, 7] = 0
            layer.output.dense.bias[7] = -300
            layer.output.dense.weight *= 10
    model.save_pretrained(folder)
    encoder = EncoderFiles.find(folder).build()
    found, right = encoder.vectors(TEXTS[:1], 1)[0], expected(model, encoder, TEXTS[0])
    assert np.linalg.norm(found - right) < 0.05 * np.linalg.norm(right)


def test_a_window_holds_the_tokens_that_transformers_gives():
    reader = EncoderFiles.find(tiny_encoder()).build().reader
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_encoder())
    for text in [*TEXTS, "good " * 100]:
        [window] = reader.windows(reader.ids(text), 1)
        assert list(window) == tokenizer(text, truncation=True, max_length=LIMIT)["input_ids"]


def test_weights_may_be_in_bfloat16(folder):
    model = transformers.AutoModel.from_pretrained(folder)
    model.to(torch.bfloat16).save_pretrained(folder)
    encoder = EncoderFiles.find(folder).build(quantize=False)
    right = expected(model.float(), encoder, TEXTS[0])
    np.testing.assert_allclose(encoder.vectors(TEXTS[:1], 1)[0], right, atol=0.02)


def configure(**changes):
    def change(folder):
        path = folder / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return change


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (configure(model_type="gpt2"), "is a 'gpt2' model.*bert, distilbert"),
        (configure(auto_map={"AutoModel": "own.Model"}), "code of its own"),
        (configure(is_decoder=True), "is a decoder"),
        (configure(position_embedding_type="relative_key"), "'relative_key' positions"),
        (configure(num_hidden_layers=3), "lack 2.query.weight"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "has no tokenizer.json"),
        (lambda folder: (folder / "config.json").write_text("{"), "Cannot read the config.json"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"x" * 99), "cut short"),
        (shutil.rmtree, "neither a folder nor a name"),
    ],
)
def test_what_is_no_encoder_is_refused(folder, damage, message):
    damage(folder)
    with pytest.raises(InputError, match=message):
        EncoderFiles.find(str(folder)).build()
