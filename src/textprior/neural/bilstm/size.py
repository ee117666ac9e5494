"""The shape of the network that a `BiLSTM` asks for, and its memory, without allocating it."""

import numpy as np
import torch

from textprior.features.vectors import read_vectors
from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.neural.bilstm.config import BiLSTM
from textprior.neural.bilstm.network import BiLSTMNetwork, Sizes
from textprior.neural.bilstm.vocabulary import frequent_words, read_texts
from textprior.neural.bins import fit_fields
from textprior.neural.checkpoint import COPIES_TO_WRITE
from textprior.neural.config import TooLargeError, read_sites
from textprior.neural.devices import choose_device, require_room
from textprior.neural.selection import COARSE_BASES
from textprior.neural.weights import Customization
from textprior.runtime.errors import InputError
from textprior.runtime.memory import memory_limit
from textprior.training.base import Task

_WORD_DIM = 100
_RUNTIME_BYTES = 500e6  # Python, torch and the compiler
_COPIES = 5  # of each weight: itself, two running means, the best epoch's, and one to replace that


def word_dim(config: BiLSTM, task: Task) -> int:
    if task.vectors is None:
        return _WORD_DIM if config.word_dim == "auto" else int(config.word_dim)
    found = read_vectors(task.vectors, limit=1).matrix.shape[1]
    if config.word_dim not in ("auto", found):
        raise InputError(
            f"word_dim is {config.word_dim}, but {task.vectors} has vectors of size {found}. "
            "Leave word_dim out."
        )
    return found


def used_fields(config: BiLSTM, rows: Dataset) -> dict[str, Categories]:
    return fit_fields(rows) if read_sites(config.customize) else {}


def customization(config: BiLSTM, fields: dict[str, Categories], bases: int) -> Customization:
    """Without metadata there is nothing to customize by, and the model is the plain one."""
    return Customization(
        sites=read_sites(config.customize) if fields else (),
        method=config.method,
        sizes=tuple(map(len, fields.values())),
        bases=bases,
        category_dim=int(config.category_dim),
        on_shared=config.recipe == "default",
    )


def count_parameters(sizes: Sizes, plan: Customization) -> int:
    """Beside the word vectors, as the paper counts them."""
    with torch.device("meta"):
        return BiLSTMNetwork(sizes, plan).own_parameters()


def check_memory(config: BiLSTM, train: Dataset, task: Task) -> int:
    """The estimated peak bytes of a fit, which is refused if there are not that many."""
    texts = read_texts(train, list(train.texts), config.max_length, report=False)
    words = len(frequent_words(texts, 1 if task.vectors else config.min_count))
    sizes = Sizes(words, word_dim(config, task), config.hidden, task.n_classes)
    bases = COARSE_BASES[-1] if config.bases == "auto" else int(config.bases)
    plan = customization(config, used_fields(config, train), bases)
    parameters = count_parameters(sizes, plan)
    rows = min(config.batch_size, len(train))
    tokens = rows * np.mean(texts.lengths) + 2 * np.max(texts.lengths)
    weights = parameters + words * sizes.word_dim
    # A batch holds each row's own weights and their gradients, and each token's activations.
    row_weights = count_parameters(sizes, Customization(plan.sites, sizes=(1,), bases=1))
    floats = _COPIES * weights + 3 * rows * row_weights
    floats += tokens * (20 * sizes.hidden + 6 * sizes.word_dim)
    size = int(_RUNTIME_BYTES + 4 * floats + 24 * len(texts.ids))
    fix = "Lower hidden, word_dim, batch_size or max_length, or raise min_count."
    if plan.sites and plan.method == "direct":
        mixed = Customization(plan.sites, "basis", plan.sizes, category_dim=plan.category_dim)
        fix = (
            f"Set method=basis, which with {mixed.bases} bases has "
            f"{count_parameters(sizes, mixed):,} parameters."
        )
    job = f"A BiLSTM with {parameters:,} parameters and {words:,} word vectors"
    device = choose_device(config.device)
    try:
        require_room(size, device, job, fix)
    except InputError as error:
        refusal = TooLargeError(str(error))
        refusal.parameters = parameters
        raise refusal from None
    # A checkpoint holds four arrays a weight, and is left out where there is no room for it.
    with_checkpoint = size + int(16 * weights * COPIES_TO_WRITE)
    return with_checkpoint if task.checkpoint and with_checkpoint <= memory_limit() else size
