"""The settings of the default model."""

import os
from dataclasses import dataclass
from typing import ClassVar

from textprior.runtime.errors import InputError, Parameter, require_extra
from textprior.training.base import Config


@dataclass(kw_only=True)
class Auto(Config):
    """Linear views of the text and shrunken category offsets, under a basis-customized head.

    It tunes itself, and by default needs no torch and no download.

    Parameters
    ----------
    quality : "high" adds views of a frozen pretrained encoder, which is saved in the model.
        Unless `encoder` names one, it downloads one that knows the table's language.
    encoder : A BERT-like model, by its name on the Hugging Face hub or its folder. Naming one
        implies quality "high".
    prefix : Words to put before every text for the encoder. By default they are those that it
        was trained with, such as "query:" for E5.
    encode : "auto" runs the encoder only on the rows that the other views are unsure of, where
        validation shows that this costs at most about 0.2 points. "all" runs it on every row.
    """

    kind: ClassVar[str] = "auto"
    has_novelty: ClassVar[bool] = True

    encoder: str | os.PathLike[str] | None = None
    quality: str = "fast"
    prefix: str | None = None
    encode: str = "auto"

    @property
    def _has_encoder(self) -> bool:
        return self.quality == "high" or self.encoder is not None

    def _check(self) -> None:
        if self.quality not in ("fast", "high"):
            raise InputError(f"There is no quality {self.quality!r}. Choose 'fast' or 'high'.")
        if self.encode not in ("auto", "all"):
            raise InputError(f"encode is {self.encode!r}. Choose 'auto' or 'all'.")
        if self.encoder is not None:
            check_encoder(self.encoder)
        check_prefix(self.prefix)
        if self._has_encoder:
            require_extra(
                "high", "onnxruntime", "onnx", "tokenizers", "huggingface_hub", "py3langid"
            )
        elif self.prefix is not None:
            raise InputError("A prefix is for an encoder. Add ", Parameter("quality", "high"), ".")


def check_encoder(encoder: object) -> None:
    if not (isinstance(encoder, str | os.PathLike) and os.fspath(encoder)):
        raise InputError(
            f"encoder is {encoder!r}. Give a name on the Hugging Face hub, or a folder."
        )


def check_prefix(prefix: object) -> None:
    if not isinstance(prefix, str | None):
        raise InputError(f"prefix is {prefix!r}. Give a text, such as 'query:', or an empty one.")
