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
    """A pretrained encoder with low-rank updates, pooled by attention, customized by metadata.

    Parameters
    ----------
    encoder : A BERT-like model: its name on the Hugging Face hub, or a folder.
    prefix : Words to put before every text. By default they are those that the encoder was
        trained with, such as "query:" for E5.
    customize : "none", or one or more of "bias", "linear", "attention", "encoder", "embedding".
        "auto" is the first four, or the first three if `frozen`.
    bases : Their number. "auto" searches from 2 to 30, which takes about seven fits.
    frozen : Leave the encoder as it is and encode each text once, which suits a CPU.
    rank : Of each update to the encoder's weights.
    max_length : The tokens of one window. "auto" is 256, or the encoder's limit if that is less.
    windows : The most windows that are read of a row. A longer text loses its middle.
    category_dim : The size of category vectors.
    epochs : The most passes over the rows. "auto" is 4, or 30 if `frozen`.
    patience : Stop after this many epochs without a gain on the validation rows.
    batch_size : Rows a step, over all processes.
    learning_rate : Adam's. "auto" is 0.001.
    dropout : The rate on the pooled text.
    category_dropout : The rate at which training blanks a field, to prepare for unseen values.
    precision : Of the encoder during a fit: "float32", or "auto" for bfloat16 where the device
        has it. Prediction is always in float32.
    device : "auto", "cpu", "cuda" or "mps".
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
