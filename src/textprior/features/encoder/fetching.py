"""An encoder's files, from a folder or the Hugging Face hub. Only JSON and safetensors are read."""

import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from textprior.features.encoder.graph import build_graph, quantize_rows
from textprior.features.encoder.hub import (
    CONFIG,
    download_descriptions,
    first_line,
    hub_errors,
    own_prefix,
)
from textprior.features.encoder.pretrained import Pretrained, check_architecture
from textprior.inference.encoder import Encoder, WindowReader
from textprior.runtime.errors import InputError, Parameter
from textprior.runtime.memory import show_bytes
from textprior.runtime.progress import Progress

_TOKENIZER, _WEIGHTS = "tokenizer.json", "model.safetensors"
_FILES = CONFIG, _TOKENIZER, _WEIGHTS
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
        """Check the encoder. This fetches its configuration at most."""
        name, folder = str(source), _local_folder(source)
        if folder is None:
            with hub_errors(name):
                config_path, size = _look_up(name)
        else:
            missing = [file for file in _FILES if not (folder / file).is_file()]
            if missing:
                if CONFIG not in missing:
                    check_architecture(_read_config(folder / CONFIG, name), name)
                raise InputError(f"The encoder's folder {name} has no {missing[0]}. {_NEEDS}")
            config_path, size = folder / CONFIG, (folder / _WEIGHTS).stat().st_size
        config = _read_config(config_path, name)
        check_architecture(config, name)
        return cls(name, config, size, folder)

    @property
    def products(self) -> int:
        """The number of multiplications for one token."""
        return 12 * self._hidden**2 * self._depth

    @property
    def width(self) -> int:
        """The length of a text's vector."""
        return self._hidden * len(kept_layers(self._depth))

    def fetch(self) -> Self:
        if self.folder is not None:
            return self
        from huggingface_hub import hf_hub_download

        # Said even to a caller who asked for no progress.
        Progress(True).note(f"Downloading the encoder {self.name} ({show_bytes(self.size)})...")
        with hub_errors(self.name):
            download_descriptions(self.name)
            paths = [hf_hub_download(self.name, file) for file in _FILES]
        return replace(self, folder=Path(paths[-1]).parent)

    def build(
        self, quantize: bool = True, prefix: str | None = None, depth: int | None = None
    ) -> Encoder:
        """Return the encoder. Without a `prefix`, it gets the one that it was trained with.

        With `depth`, which is one of its `layers`, it stops there.
        """
        assert self.folder is not None, "fetch comes first"
        try:
            model = Pretrained.open(self.config, self.folder / _WEIGHTS)
            positions = model.positions()[:WINDOW]
            if prefix is None:
                prefix = own_prefix(self.name, self.folder, model["embeddings.LayerNorm.bias"])
            reader = _reader(self.folder / _TOKENIZER, prefix, len(positions))
            table, scales = quantize_rows(model["embeddings.word_embeddings.weight"], 127)
            if reader.tokenizer.get_vocab_size() > len(table):
                raise ValueError("its tokenizer has more tokens than its weights have")
            layers = [one for one in kept_layers(self._depth) if depth is None or one <= depth]
            graph = np.frombuffer(build_graph(model, layers, len(positions), quantize), np.uint8)
            # A folder's path says something of the machine, so only its name is saved.
            is_folder = Path(self.name).expanduser().is_dir()
            name = self.folder.resolve().name if is_folder else self.name
            return Encoder(name, reader, graph, table, scales, positions, layers)
        except (InputError, MemoryError):
            raise
        except Exception as error:  # safetensors, tokenizers and onnxruntime share no base class
            raise InputError(
                f"Cannot read the encoder {self.name}: {first_line(error)}. If its files were cut "
                f"short or mixed up, delete them from {self.folder} and get them again."
            ) from error

    @property
    def _hidden(self) -> int:
        return self.config.get("hidden_size", self.config.get("dim", 768))

    @property
    def _depth(self) -> int:
        return self.config.get("num_hidden_layers", self.config.get("n_layers", 12))


def kept_layers(depth: int) -> list[int]:
    """Return three upper layers. The last alone is too closely fitted to its pretraining task."""
    return sorted({max(1, round(depth * share)) for share in (4 / 6, 5 / 6, 1)})


def _local_folder(source: str | os.PathLike[str]) -> Path | None:
    """Return the folder that `source` names, or the one that holds an earlier download."""
    path = Path(source).expanduser()
    if path.is_dir():
        return path
    if not isinstance(source, str) or not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", source):
        raise InputError(
            f"The encoder {source} is neither a folder nor a name on the Hugging Face hub, such "
            "as intfloat/e5-small-v2. Check its spelling."
        )
    from huggingface_hub import try_to_load_from_cache

    with hub_errors(source):
        found = [try_to_load_from_cache(source, file) for file in _FILES]
    return Path(str(found[0])).parent if all(isinstance(path, str) for path in found) else None


def _look_up(name: str) -> tuple[Path, int]:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    # Asked first, because this call does not retry: without a network it fails at once.
    get_hf_file_metadata(hf_hub_url(name, CONFIG))
    config = Path(hf_hub_download(name, CONFIG))
    check_architecture(_read_config(config, name), name)
    sizes = (get_hf_file_metadata(hf_hub_url(name, file)).size for file in (_TOKENIZER, _WEIGHTS))
    return config, sum(size or 0 for size in sizes)


def _read_config(path: Path, name: str) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot read the {CONFIG} of {name}: {first_line(error)}. {_NEEDS}"
        ) from error


def _reader(path: Path, prefix: str, length: int) -> WindowReader:
    bare = WindowReader(np.frombuffer(path.read_bytes(), np.uint8), [], [], length)
    sample = bare.tokenizer.encode("a")
    inside = [place for place, sequence in enumerate(sample.sequence_ids) if sequence is not None]
    # In place, since a large tokenizer takes a second to read.
    bare.opening.extend(sample.ids[: inside[0]] + bare.ids(prefix.strip()))
    bare.closing.extend(sample.ids[inside[-1] + 1 :])
    if bare.room < length // 2:
        raise InputError(
            Parameter("prefix"), " takes over half of what the encoder reads. Shorten it."
        )
    return bare
