"""The settings of the default model."""

import os
from dataclasses import dataclass
from typing import ClassVar

from textprior.training.base import Config


@dataclass(kw_only=True)
class Auto(Config):
    """Linear views of the text and shrunken category offsets, under a basis-customized head.

    It tunes itself, and without an encoder needs no torch and no download.

    Parameters
    ----------
    encoder : A BERT-like model, by its name on the Hugging Face hub or its folder, to add as one
        more view. It stays frozen, and is saved in the model.
    """

    kind: ClassVar[str] = "auto"

    encoder: str | os.PathLike[str] | None = None
