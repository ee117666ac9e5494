"""An encoder's files, from a folder or the Hugging Face hub. Only JSON and safetensors are read."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from textprior.features.encoder.graph import build_graph, quantize_rows
from textprior.features.encoder.pretrained import Pretrained, check_architecture
from textprior.inference.encoder import Encoder
from textprior.inference.encoder_windows import WindowReader
from textprior.runtime.errors import InputError
from textprior.runtime.memory import show_bytes
from textprior.runtime.progress import Progress

_CONFIG, _TOKENIZER, _WEIGHTS = _FILES = "config.json", "tokenizer.json", "model.safetensors"
WINDOW = 256  # attention's cost grows with the square of this
_NEEDS = f"It needs {', '.join(_FILES)}, as `save_pretrained` writes them."


@dataclass(frozen=True)
class EncoderFiles:
    """An encoder that can be used. `folder` is None until `size` bytes have been downloaded."""

    name: str
    config: dict[str, Any]
    size: int
    folder: Path | None

    @classmethod
    def find(cls, source: str | os.PathLike[str]) -> Self:
        """Fetches at most the configuration, and nothing if all the files are here."""
        name, folder = str(source), _local_folder(source)
        if folder is None:
            with _hub_errors(name):
                config_path, size = _look_up(name)
        else:
            if missing := [file for file in _FILES if not (folder / file).is_file()]:
                if _CONFIG not in missing:
                    check_architecture(_read_config(folder / _CONFIG, name), name)
                raise InputError(f"The encoder's folder {name} has no {missing[0]}. {_NEEDS}")
            config_path, size = folder / _CONFIG, (folder / _WEIGHTS).stat().st_size
        config = _read_config(config_path, name)
        check_architecture(config, name)
        return cls(name, config, size, folder)

    @property
    def products(self) -> int:
        """Multiplications for one token."""
        return 12 * self._hidden**2 * self._depth

    @property
    def width(self) -> int:
        """Of a text's vector."""
        return self._hidden * len(kept_layers(self._depth))

    def fetch(self) -> Self:
        if self.folder is not None:
            return self
        from huggingface_hub import hf_hub_download

        # Said even to a caller who asked for no progress.
        Progress(True).note(f"Downloading the encoder {self.name} ({show_bytes(self.size)})...")
        with _hub_errors(self.name):
            paths = [hf_hub_download(self.name, file) for file in _FILES]
        return replace(self, folder=Path(paths[-1]).parent)

    def build(self, quantize: bool = True) -> Encoder:
        assert self.folder is not None, "fetch comes first"
        try:
            model = Pretrained.open(self.config, self.folder / _WEIGHTS)
            positions = model.positions()[:WINDOW]
            reader = _reader(self.folder / _TOKENIZER, _prefix(self.name), len(positions))
            table, scales = quantize_rows(model["embeddings.word_embeddings.weight"], 127)
            if reader.tokenizer.get_vocab_size() > len(table):
                raise ValueError("its tokenizer has more tokens than its weights have")
            layers = kept_layers(self._depth)
            graph = np.frombuffer(build_graph(model, layers, len(positions), quantize), np.uint8)
            # A folder's path says something of the machine, so only its name is saved.
            name = (
                self.folder.resolve().name if Path(self.name).expanduser().is_dir() else self.name
            )
            return Encoder(name, reader, graph, table, scales, positions, layers)
        except MemoryError:
            raise
        except Exception as error:  # safetensors, tokenizers and onnxruntime share no base class
            raise InputError(
                f"Cannot read the encoder {self.name}: {_cause(error)}. If its files were cut "
                f"short or mixed up, delete them from {self.folder} and get them again."
            ) from error

    @property
    def _hidden(self) -> int:
        return self.config.get("hidden_size", self.config.get("dim", 768))

    @property
    def _depth(self) -> int:
        return self.config.get("num_hidden_layers", self.config.get("n_layers", 12))


def kept_layers(depth: int) -> list[int]:
    """The last layer serves the task of pretraining; those below it keep more of the rest."""
    return sorted({max(1, round(depth * share)) for share in (4 / 6, 5 / 6, 1)})


def _local_folder(source: str | os.PathLike[str]) -> Path | None:
    """The folder that `source` names, or the one that holds all of an earlier download."""
    path = Path(source).expanduser()
    if path.is_dir():
        return path
    if not isinstance(source, str) or not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", source):
        raise InputError(
            f"The encoder {source} is neither a folder nor a name on the Hugging Face hub, such "
            "as intfloat/e5-small-v2. Check its spelling."
        )
    from huggingface_hub import try_to_load_from_cache

    with _hub_errors(source):
        found = [try_to_load_from_cache(source, file) for file in _FILES]
    return Path(str(found[0])).parent if all(isinstance(path, str) for path in found) else None


def _look_up(name: str) -> tuple[Path, int]:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    # Asked first, because this call does not retry: without a network it fails at once.
    get_hf_file_metadata(hf_hub_url(name, _CONFIG))
    config = Path(hf_hub_download(name, _CONFIG))
    check_architecture(_read_config(config, name), name)
    sizes = (get_hf_file_metadata(hf_hub_url(name, file)).size for file in (_TOKENIZER, _WEIGHTS))
    return config, sum(size or 0 for size in sizes)


def _read_config(path: Path, name: str) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot read the {_CONFIG} of {name}: {_cause(error)}. {_NEEDS}"
        ) from error


def _prefix(name: str) -> str:
    """The E5 models were trained with this before every text."""
    return "query:" if re.search(r"(?i)\be5-(small|base|large)", name) else ""


def _reader(path: Path, prefix: str, length: int) -> WindowReader:
    bare = WindowReader(np.frombuffer(path.read_bytes(), np.uint8), [], [], length)
    sample = bare.tokenizer.encode("a")
    inside = [place for place, sequence in enumerate(sample.sequence_ids) if sequence is not None]
    # In place, since a large tokenizer takes a second to read.
    bare.opening.extend(sample.ids[: inside[0]] + bare.ids(prefix))
    bare.closing.extend(sample.ids[inside[-1] + 1 :])
    return bare


@contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    """One message for a failure, without the client's line for each retry."""
    from huggingface_hub.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the hub's client and its HTTP library share no base class
        if getattr(getattr(error, "response", None), "status_code", None) in (401, 403, 404):
            raise InputError(
                f"The Hugging Face hub has no encoder {name} that you may read, and there is no "
                f"such folder. Check the name. {_NEEDS}"
            ) from error
        raise InputError(
            f"Cannot download the encoder {name}: {_cause(error)}. Check the network and the "
            "free disk space and try again, or give a folder with --set encoder=FOLDER."
        ) from error
    finally:
        logging.set_verbosity(verbosity)


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
