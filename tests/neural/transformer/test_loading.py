"""Encoders from folders and from the hub, and what is refused."""

import json
import os
import shutil
from functools import cache

import polars as pl
import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from huggingface_hub import get_hf_file_metadata, hf_hub_url  # noqa: E402

from tests.neural.flipping import fitted  # noqa: E402
from tests.neural.transformer.tiny import tiny, tiny_encoder  # noqa: E402
from textprior import InputError, Transformer  # noqa: E402
from textprior.neural.transformer.encoder import TorchEncoder  # noqa: E402

CPU = torch.device("cpu")
TEXTS = ["Naïve café, don't go!!", "ok"]
NAMING_CODE = {
    "auto_map": dict.fromkeys(("AutoConfig", "AutoModel", "AutoTokenizer"), "own.Own"),
    "attn_implementation": "no-such-kernel",
    "_attn_implementation_internal": "no-such-kernel",
    "quantization_config": {"quant_method": "no-such-method"},
}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(tiny_encoder(), tmp_path / "encoder")


def change(path, **settings):
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def states(encoder):
    return encoder(encoder.reader().read([pl.Series(TEXTS)])[0])


@cache
def hub_failure():
    try:
        get_hf_file_metadata(hf_hub_url(Transformer().encoder, "config.json"), timeout=10)
    except Exception as error:
        return f"the Hugging Face hub cannot be reached: {type(error).__name__}"


@pytest.mark.parametrize(
    "name",
    [
        Transformer().encoder,
        "sentence-transformers/all-MiniLM-L6-v2",
        "distilbert/distilbert-base-uncased",
        "FacebookAI/roberta-base",
    ],
)
def test_real_encoders_read_as_transformers_reads_them(name):
    if reason := hub_failure():
        pytest.skip(reason)
    encoder = TorchEncoder.load(name, CPU, 512)
    assert encoder.prefix == ("query:" if "e5" in name else "")
    opening = 3 if encoder.prefix else 1
    with pytest.raises(InputError, match=f"{opening + 2} to 512 tokens"):
        TorchEncoder(encoder.model, encoder.tokenizer, encoder.prefix, 513)
    assert len(encoder.layers) == 6 * encoder.model.config.num_hidden_layers
    model = transformers.AutoModel.from_pretrained(name).requires_grad_(False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    inputs = [tokenizer(f"{encoder.prefix} {text}".strip(), return_tensors="pt") for text in TEXTS]
    expected = torch.cat([model(**one)[0][0, opening:-1] for one in inputs])
    torch.testing.assert_close(states(encoder), expected, atol=1e-3, rtol=1e-3)
    restored = TorchEncoder.from_state(encoder.state(), CPU)
    torch.testing.assert_close(states(restored), expected, atol=1e-3, rtol=1e-3)


def test_the_default_encoder_learns_from_meaning():
    if reason := hub_failure():
        pytest.skip(reason)
    rows = pl.DataFrame(
        {"text": ["a dog", "a cat", "a car", "a bus"] * 4, "label": [0, 0, 1, 1] * 4}
    )
    classifier = tiny([], encoder=Transformer().encoder, frozen=True, epochs=20)
    classifier.fit(rows, rows["label"], dev=(rows[:4], rows["label"][:4]))
    assert classifier.predict(["a puppy", "a truck"]).tolist() == [0, 1]


def test_a_folders_own_code_is_never_run(folder, tmp_path):
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    change(folder / "config.json", **NAMING_CODE)
    change(folder / "tokenizer_config.json", auto_map={"AutoTokenizer": ["own.Own", "own.Own"]})
    expected = states(TorchEncoder.load(tiny_encoder(), CPU))
    torch.testing.assert_close(states(TorchEncoder.load(folder, CPU)), expected)
    change(folder / "config.json", model_type="own")
    with pytest.raises(InputError, match="own code is never run"):
        TorchEncoder.load(folder, CPU)
    assert not (tmp_path / "ran").exists()


def test_a_model_file_cannot_name_code():
    encoder = TorchEncoder.load(tiny_encoder(), CPU)
    state = encoder.state()
    state["config"] |= NAMING_CODE
    restored = TorchEncoder.from_state(state, CPU)
    assert restored.model.config._attn_implementation == "eager"
    assert restored.state()["config"] == encoder.state()["config"]
    for kind in ("own", "timm_wrapper", "mra", "modernvbert"):
        state["config"]["model_type"] = kind
        with pytest.raises(InputError, match="own code is never run"):
            TorchEncoder.from_state(state, CPU)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "config.json").unlink(), "config.json"),
        (lambda folder: (folder / "config.json").write_text("{"), "Cannot load"),
        (lambda folder: (folder / "model.safetensors").unlink(), "Cannot load"),
        (lambda folder: (folder / "model.safetensors").write_text("cut"), "Cannot load"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "tokenizer"),
        (lambda folder: change(folder / "config.json", num_hidden_layers=3), "lacks 16 of its"),
        (lambda folder: change(folder / "config.json", model_type="gpt2"), "no BERT-like"),
        (lambda folder: change(folder / "config.json", is_decoder=True), "no BERT-like"),
        (shutil.rmtree, "Cannot load"),
    ],
)
def test_a_folder_that_is_no_encoder_is_refused(folder, damage, message):
    damage(folder)
    with pytest.raises(InputError, match=message):
        fitted(tiny(encoder=folder))


@pytest.mark.parametrize(
    ("kind", "published"),
    [
        # As the published config.json files spell them, but off their defaults.
        (
            "modernbert",
            {"global_rope_theta": 50.0, "local_rope_theta": 3.0, "global_attn_every_n_layers": 2}
            | {"local_attention": 4, "pad_token_id": 0},
        ),
        (
            "deberta-v2",
            {"relative_attention": True, "position_buckets": 8, "share_att_key": True}
            | {"norm_rel_ebd": "layer_norm", "pos_att_type": "p2c|c2p", "type_vocab_size": 0}
            | {"position_biased_input": False},
        ),
    ],
)
def test_older_and_undeclared_settings_are_kept(folder, kind, published):
    bert = json.loads((folder / "config.json").read_text())
    sizes = ["vocab_size", "hidden_size", "num_attention_heads", "intermediate_size"]
    settings = {name: bert[name] for name in sizes} | published
    settings |= {"model_type": kind, "num_hidden_layers": 3, "initializer_range": 0.5}
    with torch.random.fork_rng([]):
        model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(**settings))
    model.eval().requires_grad_(False).save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps(settings))
    encoder = TorchEncoder.load(folder, CPU)
    ids = [torch.tensor([encoder.tokenizer.encode(text).ids]) for text in TEXTS]
    expected = torch.cat([model(input_ids=own)[0][0, 1:-1] for own in ids])
    torch.testing.assert_close(states(encoder), expected, atol=1e-3, rtol=1e-3)
    restored = TorchEncoder.from_state(encoder.state(), CPU)
    torch.testing.assert_close(states(restored), expected, atol=1e-3, rtol=1e-3)
    assert fitted(tiny(encoder=folder, epochs=1)).summary_["score"] > 0


def test_a_fit_loads_the_encoder_once_and_asks_for_no_conversion(monkeypatch):
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    load, flags = transformers.BertModel.from_pretrained, []

    def noted(*args, **options):
        flags.append(os.environ.get("DISABLE_SAFETENSORS_CONVERSION"))
        return load(*args, **options)

    monkeypatch.setattr(transformers.BertModel, "from_pretrained", noted)
    fitted(tiny(frozen=True, epochs=1))
    assert flags == ["1"]
