"""The settings of the default model."""

import os
from dataclasses import dataclass
from typing import ClassVar

from textprior.runtime.errors import InputError, Parameter, require_extra
from textprior.training.base import Config


@dataclass(kw_only=True)
class Auto(Config):
    """The default model: a blend of simple learners on the text and the metadata.

    It tunes itself, and at quality "fast" it needs no download.

    Parameters
    ----------
    quality : {"fast", "high"}
        "high" adds a frozen pretrained encoder, which is saved in the model. Unless `encoder`
        names one, it downloads one that knows the table's language.
    encoder : str or path, optional
        A BERT-like model, by its name on the Hugging Face hub or its folder. Naming one implies
        quality "high".
    prefix : str, optional
        Words to put before every text for the encoder. By default they are those that it was
        trained with, such as "query:" for E5.
    encode : {"auto", "all"}
        "auto" runs the encoder only on the rows that the other learners are unsure of, where
        validation shows that this costs at most about 0.2 points. "all" runs it on every row.

    Examples
    --------
    >>> from textprior import Auto, TextClassifier
    >>> texts = ["a great lamp", "superb value", "great fan", "an awful lamp", "poor fan", "awful"]
    >>> labels = ["good"] * 3 + ["bad"] * 3
    >>> classifier = TextClassifier(model=Auto(quality="fast")).fit(texts, labels)
    >>> classifier.predict(["a great kettle"]).tolist()
    ['good']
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
