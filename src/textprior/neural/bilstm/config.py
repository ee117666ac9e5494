"""The settings of the BiLSTM. This module imports without torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from textprior.neural.config import check_choice, check_count, check_rate, check_share, read_sites
from textprior.runtime.errors import InputError, require_extra
from textprior.training.base import Config


@dataclass(kw_only=True)
class BiLSTM(Config):
    """An attention-pooled BiLSTM whose weights depend on the metadata (Kim et al., TACL 2019).

    It needs the extra `neural`.

    Parameters
    ----------
    customize : str or list of str, default "bias,linear"
        The weights that depend on the metadata: "none", or one or more of "bias", "linear",
        "attention", "encoder" and "embedding".
    method : {"basis", "direct"}
        "basis" mixes a few shared sets of weights. "direct" gives each category its own.
    bases : int or "auto", default 4
        The number of bases. "auto" searches from 2 to 30, which takes about seven fits.
    hidden : int, default 128
        The LSTM's size, both directions together.
    word_dim : int or "auto"
        The size of word vectors. "auto" is that of the pretrained ones, or else 100.
    category_dim : int, default 32
        The size of category vectors.
    epochs : int, default 30
        The most passes over the rows.
    patience : int, default 2
        Stop after this many epochs without a gain on the validation rows.
    batch_size : int, default 32
        The rows of one step, over all processes.
    learning_rate : float or "auto"
        "auto" is 0.003 for Adam, and 1 for Adadelta.
    dropout : float, default 0.3
        The rate on word vectors and on the pooled text.
    category_dropout : float, default 0.2
        The rate at which training blanks a field, to prepare for unseen values.
    min_count : int, default 2
        Rarer words share one vector.
    max_length : int, default 2000
        The tokens that are read of each text column. A longer text loses its middle.
    folds : int, default 1
        The folds of cross-validation, where there are no dev rows. 1 is a single split.
    recipe : {"default", "paper"}
        "default" uses Adam and a running average of the weights, adds direct weights to shared
        ones, and keeps every pretrained word. "paper" uses Adadelta, and direct weights alone.
    device : {"auto", "cpu", "cuda", "mps"}
        "auto" is CUDA if it is present, and otherwise the CPU. Only the CPU has been tested.

    Examples
    --------
    >>> from textprior import BiLSTM, TextClassifier
    >>> rows = {"text": [f"{word} lamp {n}" for word in ("superb", "awful") for n in range(20)]}
    >>> rows["user"] = ["ann", "bob"] * 20
    >>> classifier = TextClassifier(meta="user", model=BiLSTM(hidden=16, epochs=20))
    >>> classifier = classifier.fit(rows, ["good"] * 20 + ["bad"] * 20)
    >>> classifier.predict([{"text": "awful lamp", "user": "ann"}]).tolist()
    ['bad']
    """

    kind: ClassVar[str] = "bilstm"

    customize: str | Sequence[str] = "bias,linear"
    method: str = "basis"
    bases: int | str = 4
    hidden: int = 128
    word_dim: int | str = "auto"
    category_dim: int = 32
    epochs: int = 30
    patience: int = 2
    batch_size: int = 32
    learning_rate: float | str = "auto"
    dropout: float = 0.3
    category_dropout: float = 0.2
    min_count: int = 2
    max_length: int = 2000
    folds: int = 1
    recipe: str = "default"
    device: str = "auto"

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """Return the paper's protocol, at its sizes for Yelp 2013.

        Parameters
        ----------
        **settings
            Settings that override the paper's.

        Examples
        --------
        >>> from textprior import BiLSTM
        >>> model = BiLSTM.paper(bases=4)
        >>> model.hidden, model.bases
        (256, 4)
        """
        preset = cls(
            bases="auto",
            hidden=256,
            category_dim=64,
            patience=5,
            dropout=0.0,
            category_dropout=0.0,
            min_count=5,
            folds=10,
            recipe="paper",
        )
        return preset.set_params(**settings)

    def _check(self) -> None:
        require_extra("neural", "torch")
        read_sites(self.customize)
        check_choice(self, "method", "basis", "direct")
        check_choice(self, "recipe", "default", "paper")
        check_choice(self, "device", "auto", "cpu", "cuda", "mps")
        for name in ("bases", "word_dim"):
            check_count(self, name, auto=True)
        for name in ("hidden", "category_dim", "min_count", "max_length"):
            check_count(self, name)
        for name in ("epochs", "patience", "batch_size", "folds"):
            check_count(self, name)
        for name in ("dropout", "category_dropout"):
            check_share(self, name)
        if self.hidden % 2:
            raise InputError(f"hidden is {self.hidden}. It counts both directions: make it even.")
        check_rate(self, "learning_rate")
