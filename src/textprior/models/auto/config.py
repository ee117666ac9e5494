"""The settings of the default model."""

from dataclasses import dataclass
from typing import ClassVar

from textprior.models.auto.encoded import Source, encoder_memory
from textprior.models.auto.fitting import fit_auto
from textprior.models.auto.model import AutoModel
from textprior.models.auto.sizes import affordable_rows, estimate_memory
from textprior.models.base import Config, Model, State, Task, Validation
from textprior.runtime.memory import require_memory
from textprior.runtime.threads import one_blas_thread
from textprior.table.dataset import Dataset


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

    encoder: Source | None = None

    def _fit(self, train: Dataset, dev: Dataset | None, task: Task) -> tuple[Model, Validation]:
        with one_blas_thread:
            return fit_auto(train, dev, task, encoder=self.encoder)

    def _memory(self, train: Dataset, task: Task) -> int:
        size = estimate_memory(train, task)
        if self.encoder is not None:
            size += encoder_memory(self.encoder, train)
        require_memory(
            size,
            f"Training on {len(train):,} rows with {task.n_classes:,} classes",
            "Train on a sample of the rows, shorten the texts, merge rare classes, or set "
            "OMP_NUM_THREADS=1 to fit one view at a time.",
        )
        return size

    def _affordable(self, train: Dataset, task: Task) -> Dataset:
        return affordable_rows(train, task)

    @classmethod
    def _restore(cls, state: State) -> Model:
        return AutoModel.from_state(state)
