"""The weights of a BERT-like model, under one set of names for the whole family."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnx  # noqa: F401  (it teaches NumPy bfloat16, in which some weights come)
from safetensors import safe_open

from textprior.runtime.errors import InputError

ACTIVATIONS = {"gelu": "BiasGelu", "gelu_new": "FastGelu", "gelu_pytorch_tanh": "FastGelu"}
# These count positions from after the padding token's id.
_OFFSET_POSITIONS = ("roberta", "xlm-roberta", "camembert", "mpnet")
_FAMILY = ("bert", "distilbert", "electra", *_OFFSET_POSITIONS)
_SETTINGS = {"n_heads": "num_attention_heads", "activation": "hidden_act"}
_RENAMED = {
    r"^(bert|roberta|distilbert|electra|mpnet)\.": "",
    r"^(encoder|transformer)\.(layer\.)?": "",
    r"\.gamma$": ".weight",
    r"\.beta$": ".bias",
    r"attention\.(self\.query|q_lin|attn\.q)\.": "query.",
    r"attention\.(self\.key|k_lin|attn\.k)\.": "key.",
    r"attention\.(self\.value|v_lin|attn\.v)\.": "value.",
    r"attention\.(output\.dense|out_lin|attn\.o)\.": "mix.",
    r"(attention\.(output\.)?LayerNorm|sa_layer_norm)\.": "mix_norm.",
    r"(intermediate\.dense|ffn\.lin1)\.": "up.",
    r"(output\.dense|ffn\.lin2)\.": "down.",
    r"(output\.LayerNorm|output_layer_norm)\.": "down_norm.",
}


def check_architecture(config: dict[str, Any], name: str) -> None:
    """Refuse a model that the graph would not compute as its authors do."""
    kind = config.get("model_type")
    activation = config.get("hidden_act", config.get("activation", "gelu"))
    positions = config.get("position_embedding_type", "absolute")
    if kind not in _FAMILY:
        fault = f"is a {kind!r} model" if kind else "has no model_type in its config.json"
    elif "AutoModel" in config.get("auto_map", ()):
        fault = "needs code of its own, which is never run"
    elif config.get("is_decoder"):
        fault = "is a decoder"
    elif positions != "absolute":
        fault = f"has {positions!r} positions"
    elif activation not in ACTIVATIONS:
        fault = f"has the activation {activation!r}"
    else:
        return
    raise InputError(
        f"The encoder {name} {fault}. Quality 'high' takes the standard architectures "
        f"{', '.join(_FAMILY)}. Choose one of those, or leave the encoder to be chosen."
    )


@dataclass(frozen=True)
class Pretrained:
    """A layer's weights are "0.query.weight", and so on for key, value, mix, up and down."""

    config: dict[str, Any]
    file: Any
    names: dict[str, str]

    @classmethod
    def open(cls, config: dict[str, Any], path: Path) -> Self:
        file, names = safe_open(path, framework="numpy"), {}
        for stored in file.keys():  # noqa: SIM118
            name = stored
            for pattern, replacement in _RENAMED.items():
                name = re.sub(pattern, replacement, name)
            names[name] = stored
        config = {_SETTINGS.get(key, key): value for key, value in config.items()}
        return cls({"layer_norm_eps": 1e-12, "hidden_act": "gelu"} | config, file, names)

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self:
            raise ValueError(f"its weights lack {name}")
        return self.file.get_tensor(self.names[name]).astype(np.float32, copy=False)

    def positions(self) -> np.ndarray:
        """(positions, embedding): what is added to a token's embedding at each place."""
        table = self["embeddings.position_embeddings.weight"]
        if self.config["model_type"] in _OFFSET_POSITIONS:
            table = table[self.config.get("pad_token_id", 1) + 1 :]
        types = "embeddings.token_type_embeddings.weight"
        return table + self[types][0] if types in self else table

    def attention_bias(self, length: int) -> np.ndarray | None:
        """MPNet's (1, heads, length, length): a term for each bucket of distances, each way."""
        if "relative_attention_bias.weight" not in self:
            return None
        offsets = np.arange(length) - np.arange(length)[:, None]
        distances = np.abs(offsets)
        far = 8 + (2 * np.log2(np.maximum(distances, 8) / 8)).astype(int)
        buckets = np.where(distances < 8, distances, np.minimum(far, 15)) + 16 * (offsets > 0)
        return self["relative_attention_bias.weight"][buckets].transpose(2, 0, 1)[None]
