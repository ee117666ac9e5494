"""The settings of the transformer. This module imports without torch."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from textprior.neural.config import (
    check_choice,
    check_count,
    check_rate,
    check_share,
    read_sites,
)
from textprior.runtime.errors import InputError, require_extra
from textprior.training.auto.config import check_encoder, check_prefix
from textprior.training.base import Config

INNER_SITES = frozenset({"encoder", "embedding"})


def require_transformers() -> None:
    require_extra("transformers", "torch", "transformers")


@dataclass(kw_only=True)
class Transformer(Config):
    """A pretrained encoder with low-rank updates, whose weights depend on the metadata.

    It needs the extra `transformers`. Training downloads the encoder, and saves it in the model.

    Parameters
    ----------
    encoder : str or path, default "intfloat/e5-small-v2"
        A BERT-like model: its name on the Hugging Face hub, or a folder.
    prefix : str, optional
        Words to put before every text. By default they are those that the encoder was trained
        with, such as "query:" for E5. They count toward `max_length`.
    customize : str or list of str
        The weights that depend on the metadata: "none", or one or more of "bias", "linear",
        "attention", "encoder" and "embedding". The default, "auto", is the first four, or the
        first three if `frozen`.
    bases : int or "auto", default 8
        The number of bases. "auto" searches from 2 to 30, which takes about seven fits.
    frozen : bool, default False
        Leave the encoder as it is and encode each text once, which suits a CPU. The states are
        kept in memory, and take 768 bytes a token with the default encoder.
    rank : int, default 8
        The rank of each update to the encoder's weights.
    max_length : int or "auto"
        The tokens of one window. "auto" is 256, or the encoder's limit if that is less.
    windows : int, default 1
        The most windows that are read of a row. A longer text loses its middle.
    category_dim : int, default 32
        The size of category vectors.
    epochs : int or "auto"
        The most passes over the rows. "auto" is 4, or 30 if `frozen`.
    patience : int, default 2
        Stop after this many epochs without a gain on the validation rows.
    batch_size : int, default 32
        The rows of one step, over all processes. Unless `frozen`, memory grows with
        `batch_size` × `max_length` × `windows`.
    learning_rate : float or "auto"
        Adam's learning rate. "auto" is 0.001.
    dropout : float, default 0.1
        The rate on the pooled text.
    category_dropout : float, default 0.1
        The rate at which training blanks a field, to prepare for unseen values.
    precision : {"auto", "float32"}
        The encoder's precision during a fit. "auto" is bfloat16 where the device has it.
        Prediction is always in float32.
    device : {"auto", "cpu", "cuda", "mps"}
        "auto" is CUDA if it is present, and otherwise the CPU. Only the CPU has been tested.

    Examples
    --------
    >>> from textprior import TextClassifier, Transformer
    >>> model = Transformer(encoder="sentence-transformers/all-MiniLM-L6-v2", frozen=True)
    >>> classifier = TextClassifier(meta=["user", "product"], model=model)
    >>> classifier.get_params()["model__frozen"]
    True
    """

    kind: ClassVar[str] = "transformer"

    encoder: str | os.PathLike[str] = "intfloat/e5-small-v2"
    prefix: str | None = None
    customize: str | Sequence[str] = "auto"
    bases: int | str = 8
    frozen: bool = False
    rank: int = 8
    max_length: int | str = "auto"
    windows: int = 1
    category_dim: int = 32
    epochs: int | str = "auto"
    patience: int = 2
    batch_size: int = 32
    learning_rate: float | str = "auto"
    dropout: float = 0.1
    category_dropout: float = 0.1
    precision: str = "auto"
    device: str = "auto"

    def _sites(self) -> tuple[str, ...]:
        if self.customize == "auto":
            return ("bias", "linear", "attention") + (() if self.frozen else ("encoder",))
        return read_sites(self.customize)

    def _check(self) -> None:
        require_transformers()
        check_encoder(self.encoder)
        check_prefix(self.prefix)
        if self.frozen not in (True, False):
            raise InputError(f"frozen is {self.frozen!r}. Give true or false.")
        if (inner := INNER_SITES.intersection(self._sites())) and self.frozen:
            raise InputError(
                f"A frozen encoder cannot be customized at {' and '.join(sorted(inner))}. "
                "Choose among bias, linear and attention, or set frozen=false."
            )
        check_choice(self, "precision", "auto", "float32")
        check_choice(self, "device", "auto", "cpu", "cuda", "mps")
        for name in ("bases", "max_length", "epochs"):
            check_count(self, name, auto=True)
        for name in ("rank", "windows", "category_dim", "patience", "batch_size"):
            check_count(self, name)
        for name in ("dropout", "category_dropout"):
            check_share(self, name)
        check_rate(self, "learning_rate")
