"""What `high` and the transformer share: the hub's errors, and the prefix that an encoder needs."""

import errno
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from textprior.runtime.errors import InputError, Parameter, Part

CONFIG, _CARD, _PROMPTS = "config.json", "README.md", "config_sentence_transformers.json"
_DISK_ERRORS = errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS

_E5_PREFIX = "query:"
_E5_ON_THE_HUB = re.compile(r"(?i)intfloat/(multilingual-)?e5-(small|base|large)(-v2)?")
_E5_CARD = 'should start with "query: "'
# `save_pretrained` keeps neither a model's name nor its card. So e5-small-v2 and e5-base-v2 are
# also known by the first biases of their first layer norm.
_E5_BIASES = np.array(
    [
        [0.1675, 0.1077, 0.0078, 0.0129, 0.0398, -0.0327, -0.0385, 0.0388],
        [-0.0282, -0.0127, 0.0356, 0.0939, -0.0617, -0.0113, 0.0187, -0.0098],
    ]
)
_BIAS_TOLERANCE = 0.003  # more than rounding to 16 bits, and less than between related models


def own_prefix(name: str, folder: Path, biases: np.ndarray) -> str:
    """Return the words that the model was trained to find before every text.

    The model's files decide, and the name of its folder never does. `biases` are those of the
    layer norm on its embeddings, and are empty if it has none.
    """
    saved = _settings(folder / _PROMPTS)
    prompts = saved.get("prompts") or {}
    for use in (saved.get("default_prompt_name"), "classification"):
        if prompts.get(use):
            return prompts[use].strip()
    origin = name if not Path(name).expanduser().is_dir() else ""
    card = (folder / _CARD).read_text("utf-8", "replace") if (folder / _CARD).is_file() else ""
    is_e5 = (
        _E5_CARD in card
        or (prompts.get("query") or "").strip() == _E5_PREFIX
        or _E5_ON_THE_HUB.fullmatch(origin or _settings(folder / CONFIG).get("_name_or_path", ""))
        or _has_e5_weights(biases)
    )
    return _E5_PREFIX if is_e5 else ""


def download_descriptions(name: str) -> None:
    """Fetch the model's card and prompts, for `own_prefix`. Many models have neither."""
    from huggingface_hub import errors, hf_hub_download

    for file in (_CARD, _PROMPTS):
        with suppress(errors.EntryNotFoundError):
            hf_hub_download(name, file)


@contextmanager
def hub_errors(name: str) -> Iterator[None]:
    """Turn a failure of the hub's client into one message, without its line for each retry."""
    from huggingface_hub.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the hub's client and its HTTP library share no base class
        raise hub_refusal(name, error) or InputError(
            f"Cannot download the encoder {name}: {first_line(error)}. Try again, or give a "
            "folder with ",
            Parameter("encoder", "FOLDER"),
            ".",
        ) from error
    finally:
        logging.set_verbosity(verbosity)


def hub_refusal(name: str, error: BaseException | None) -> InputError | None:
    """Return the cause and the fix, if the hub or the way to it is behind this error."""
    # The client and transformers both wrap the error that tells what happened.
    while error is not None:
        if reason := _reason(name, error):
            return InputError(f"Cannot download the encoder {name}: ", reason)
        error = error.__cause__
    return None


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def _reason(name: str, error: BaseException) -> Part:
    from huggingface_hub import errors

    response = getattr(error, "response", None)
    status = getattr(response, "status_code", 0)
    folder = "give a folder with ", Parameter("encoder", "FOLDER"), "."
    log_in = "run `hf auth login` or set HF_TOKEN"
    if isinstance(error, errors.OfflineModeIsEnabled):
        return "offline mode is on, and it is not here yet. Unset HF_HUB_OFFLINE, or ", folder
    if isinstance(error, errors.GatedRepoError):
        return f"it is gated. Accept its terms at https://huggingface.co/{name}, then {log_in}."
    if isinstance(error, errors.RepositoryNotFoundError):
        return (
            "the Hugging Face hub has no such model, and there is no such folder. Check the name. "
            f"If the model is private, {log_in}."
        )
    if isinstance(error, errors.RemoteEntryNotFoundError):
        file = str(error.response.url).rpartition("/")[2]
        return f"it has no {file}. Choose another, or write it with `save_pretrained` and ", folder
    if status == 401:
        return "the hub refused your token. Renew it with `hf auth login`, or unset HF_TOKEN."
    if status == 403:
        return "access was refused (403). Check your token's rights and any proxy, or ", folder
    if status == 429:
        return f"the hub's rate limit was reached. Wait a few minutes. For a higher one, {log_in}."
    if status >= 500:
        return f"the hub is having an outage ({status}). Try again later, or ", folder
    if any(kind.__name__ == "TransportError" for kind in type(error).__mro__):
        # By name, because the client's HTTP library differs between its versions.
        return f"the hub cannot be reached ({first_line(error)}). Check the network, or ", folder
    if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
        return f"{error.strerror}. Free some space, or set HF_HOME to a folder that you may write."
    return ""


def _has_e5_weights(biases: np.ndarray) -> bool:
    count = _E5_BIASES.shape[1]
    if len(biases) < count:
        return False
    return bool(np.abs(_E5_BIASES - biases[:count]).max(axis=1).min() < _BIAS_TOLERANCE)


def _settings(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}
