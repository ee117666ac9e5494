"""The settings of the default model."""

import os
from dataclasses import dataclass
from typing import ClassVar

from textprior.runtime.errors import InputError, require_extra
from textprior.training.base import Config


@dataclass(kw_only=True)
class Auto(Config):
    """Linear views of the text and shrunken category offsets, under a basis-customized head.

    It tunes itself, and by default needs no torch and no download.

    Parameters
    ----------
    encoder : A BERT-like model, by its name on the Hugging Face hub or its folder. It stays frozen,
        and is saved in the model. With quality "fast", it is one more view, run by torch.
    quality : "high" adds views of a frozen encoder, run by ONNX Runtime. Unless `encoder` names
        one, it downloads one that knows the table's language.
    """

    kind: ClassVar[str] = "auto"

    encoder: str | os.PathLike[str] | None = None
    quality: str = "fast"

    def _check(self) -> None:
        if self.quality not in ("fast", "high"):
            raise InputError(f"There is no quality {self.quality!r}. Choose 'fast' or 'high'.")
        if not isinstance(self.encoder, str | os.PathLike | None):
            raise InputError(
                f"encoder is {self.encoder!r}. Give a name on the Hugging Face hub, or a folder."
            )
        if self.quality == "high":
            require_extra("high", "onnxruntime", "onnx", "tokenizers", "huggingface_hub")
