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

    Parameters
    ----------
    customize : "none", or one or more of "bias", "linear", "attention", "encoder", "embedding".
    method : "basis" mixes a few shared weight sets; "direct" gives each category its own.
    bases : Their number. "auto" searches from 2 to 30, which takes about seven fits.
    hidden : The LSTM's size, both directions together.
    word_dim : The size of word vectors. "auto" is that of the pretrained ones, or else 100.
    category_dim : The size of category vectors.
    epochs : The most passes over the rows.
    patience : Stop after this many epochs without a gain on the validation rows.
    batch_size : Rows a step, over all processes.
    learning_rate : "auto" is the recipe's own.
    dropout : The rate on word vectors and on the pooled text.
    category_dropout : The rate at which training blanks a field, to prepare for unseen values.
    min_count : Rarer words share one vector.
    max_length : The tokens that are read of each text column; a longer text loses its middle.
    folds : Without dev rows, the folds of cross-validation; 1 is a single split.
    recipe : "default" is Adam, with direct weights added to shared ones and every pretrained
        word kept. "paper" is Adadelta, with direct weights alone.
    device : "auto", "cpu", "cuda" or "mps".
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
        """Return the paper's protocol, at its sizes for Yelp 2013. `settings` override it."""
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
