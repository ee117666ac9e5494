"""A pretrained model and its tokenizer, from the hub, a folder or a model file.

None of the three can name code: the architecture must be one of transformers' own, and of a
configuration only the settings that this architecture declares or asks for are kept.
"""

import inspect
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import (
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from tokenizers import Tokenizer
from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES
from transformers.utils import logging

from textprior.features.encoder.hub import (
    CONFIG,
    download_descriptions,
    first_line,
    hub_refusal,
    own_prefix,
)
from textprior.inference.model import State
from textprior.runtime.errors import InputError

# What can be trained to fill in masked words is like BERT. Two such fetch kernels from the hub.
_BERT_LIKE = MODEL_FOR_MASKED_LM_MAPPING_NAMES.keys() - {"mra", "yoso"}
_ASKS_FOR = re.compile(r'(?:get|has)attr\(\s*(?:self\.)?config,\s*"(\w+)"')


def load_pretrained(
    source: str | os.PathLike[str], attention: str | None
) -> tuple[Any, Tokenizer, str]:
    """Return the model, its tokenizer, and the prefix that it was trained with.

    `attention` names the implementation. None leaves the choice to transformers.
    """
    name = str(Path(source).expanduser()) if Path(source).expanduser().is_dir() else str(source)
    # Or weights in a .bin file would make transformers ask the hub to convert them, in public.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    try:
        with _quiet():
            folder = _folder(name)
            settings, _ = transformers.PreTrainedConfig.get_config_dict(name)
            config = _config(settings, name)
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                name, config=config, trust_remote_code=False
            )
            backend = tokenizer.backend_tokenizer
            model = _model(name, config, attention, name)
        prefix = own_prefix(name, folder, _first_biases(model))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the hub client, safetensors and tokenizers share no base class
        if not Path(name).is_dir() and (refusal := hub_refusal(name, error)):
            raise refusal from error
        if re.search("(?i)sentencepiece|tiktoken", str(error)):
            raise InputError(
                f"The tokenizer of {name!r} has no tokenizer.json, and converting it needs two "
                "more packages. Run: pip install sentencepiece protobuf"
            ) from error
        raise InputError(
            f"Cannot load the encoder {name!r}: {first_line(error)}. Give a name on the Hugging "
            "Face hub, or a folder with config.json, the weights and tokenizer.json."
        ) from error
    # Without its files, transformers makes a tokenizer that knows only the special tokens.
    if (
        not len(tokenizer.all_special_ids)
        < len(tokenizer)
        <= len(model.get_input_embeddings().weight)
    ):
        raise InputError(
            f"The tokenizer of {name!r} is missing, or is another model's: it has "
            f"{len(tokenizer):,} tokens. Put this model's tokenizer.json beside its weights."
        )
    return model, backend, prefix


def model_state(model: Any) -> State:
    return {
        "config": _declared(json.loads(model.config.to_json_string(use_diff=False))),
        "weights": {name: value.cpu().numpy() for name, value in model.state_dict().items()},
    }


def model_from_state(state: State, attention: str | None) -> Any:
    weights = {name: torch.tensor(array) for name, array in state["weights"].items()}
    label = "in this model file"
    with _quiet():
        return _model(None, _config(state["config"], label), attention, label, state_dict=weights)


def _folder(name: str) -> Path:
    """Return the folder that holds the model's configuration, its card and its prompts."""
    if Path(name).is_dir():
        return Path(name)
    config = try_to_load_from_cache(name, CONFIG)
    if not isinstance(config, str) or try_to_load_from_cache(name, "tokenizer.json") is None:
        # Asked first, because this call does not retry: without a network it fails at once.
        get_hf_file_metadata(hf_hub_url(name, CONFIG))
        download_descriptions(name)
        config = hf_hub_download(name, CONFIG)
    return Path(config).parent


def _first_biases(model: Any) -> np.ndarray:
    biases = model.state_dict().get("embeddings.LayerNorm.bias")
    return np.zeros(0) if biases is None else biases.numpy()


def _declared(settings: dict[str, Any]) -> dict[str, Any]:
    """Drop the settings that all architectures share, such as `auto_map`."""
    kind = transformers.CONFIG_MAPPING[settings["model_type"]]
    own = set(kind().to_dict())
    # Some, such as DeBERTa, also look for settings that they do not declare.
    source = inspect.getsource(sys.modules[_architecture(kind).__module__])
    own |= set(_ASKS_FOR.findall(source)) - {"quantization_config"}
    names = own - transformers.PreTrainedConfig().to_dict().keys() | {"model_type"}
    return {name: value for name, value in settings.items() if name in names and name[0] != "_"}


def _architecture(kind: type) -> Any:
    found: Any = transformers.MODEL_MAPPING[kind]
    return found[0] if isinstance(found, tuple) else found


def _config(settings: dict[str, Any], label: str) -> Any:
    kind = settings.get("model_type")
    if kind is None:
        raise InputError(
            f"The encoder {label} has no config.json that names its model_type. "
            "Give a folder that `save_pretrained` wrote, or a name on the Hugging Face hub."
        )
    # A configuration within another could name any architecture.
    if kind in _BERT_LIKE and not transformers.CONFIG_MAPPING[kind].sub_configs:
        # Built twice: the first time turns older names, such as ModernBERT's, into declared ones.
        config = transformers.AutoConfig.for_model(**settings)
        config = transformers.AutoConfig.for_model(**_declared(config.to_dict()))
        if not config.is_encoder_decoder and not settings.get("is_decoder"):
            return config
    raise InputError(
        f"The encoder {label} is a {kind!r} model, which is no BERT-like encoder built into "
        "transformers, and a model's own code is never run. Choose one such as BERT, DistilBERT, "
        "RoBERTa or MPNet."
    )


def _model(name: str | None, config: Any, attention: str | None, label: str, **options: Any) -> Any:
    architecture = _architecture(type(config))
    if "add_pooling_layer" in inspect.signature(architecture.__init__).parameters:
        options["add_pooling_layer"] = False
    model, report = architecture.from_pretrained(
        name,
        config=config,
        dtype=torch.float32,
        attn_implementation=attention,
        weights_only=True,
        trust_remote_code=False,
        output_loading_info=True,
        **options,
    )
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise InputError(
            f"The encoder {label} lacks {len(missing)} of its weights, such as {missing[0]}. "
            "Check that its weights and its config.json belong together."
        )
    return model.requires_grad_(False).eval()


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the report on unused heads, and outside a terminal the progress bars too."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hide = {} if sys.stderr.isatty() else {"disable": True}
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | hide))
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)
