"""Fit a `BiLSTM`: its vocabulary, its first weights and its recipe, for the common loop."""

import numpy as np
import torch

from textprior.features.vectors import read_vectors
from textprior.features.vocabulary import needs_numbers
from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.inference.model import Model
from textprior.inference.tokens import Tokens
from textprior.neural.bilstm.config import BiLSTM
from textprior.neural.bilstm.model import BiLSTMModel
from textprior.neural.bilstm.network import BiLSTMNetwork, BiLSTMSizes
from textprior.neural.bilstm.vocabulary import RESERVED, Vocabulary, frequent_words, read_texts
from textprior.neural.config import TooLargeError, read_sites
from textprior.neural.devices import choose_device, memory_advice, require_room
from textprior.neural.fields import fit_fields
from textprior.neural.selection import COARSE_BASES, NetworkSearch
from textprior.neural.session import COPIES_TO_WRITE, fingerprint, open_session
from textprior.neural.training import Recipe
from textprior.neural.weights import Customization
from textprior.runtime.errors import InputError, Parameter, warn
from textprior.runtime.memory import memory_limit
from textprior.training.base import Task, Validation

_RATES = {"adam": 0.003, "adadelta": 1.0}
# Under Adam, as multiples of the rate. A category is in few batches, and a bias is one number.
_FACTORS = {"customizer.mixer.table.weight": 30.0, "bias.bases": 30.0}
_WORD_DIM = 100
_RUNTIME_BYTES = 500e6  # Python, torch and the compiler
_COPIES = 5  # of each weight: itself, two running means, the best epoch's, and one to replace that


def recipe_of(config: BiLSTM, device: torch.device) -> Recipe:
    rule = "adam" if config.recipe == "default" else "adadelta"
    rate = _RATES[rule] if config.learning_rate == "auto" else float(config.learning_rate)
    factors = _FACTORS if rule == "adam" else {}
    return Recipe(
        rule=rule,
        rate=lambda name: rate * factors.get(name, 1.0),
        epochs=int(config.epochs),
        patience=int(config.patience),
        batch_size=int(config.batch_size),
        category_dropout=config.category_dropout,
        similar_lengths=config.recipe == "default" and device.type != "cpu",
    )


@memory_advice("Lower batch_size, max_length or hidden, or set device=cpu.")
def fit_bilstm(
    config: BiLSTM, train: Dataset, dev: Dataset | None, task: Task
) -> tuple[Model, Validation]:
    device = choose_device(config.device)
    key = fingerprint(config.get_params(), task, train, dev) if task.checkpoint else ""
    build = _Builder(config, train, dev, task)
    mixes = config.method == "basis" and used_fields(config, train)
    bases = 1 if not mixes else None if config.bases == "auto" else int(config.bases)
    with open_session(task, device, key) as session:
        recipe = recipe_of(config, device)
        return NetworkSearch(build, train, dev, int(config.folds), recipe, session).fit(bases)  # type: ignore[return-value]


class _Builder:
    """Reads the texts and vectors once, and makes a model for each run's rows."""

    def __init__(self, config: BiLSTM, train: Dataset, dev: Dataset | None, task: Task) -> None:
        self.config, self.train, self.task = config, train, task
        self.columns, self.word_dim = list(train.texts), word_dim(config, task)
        self.texts = read_texts(train, self.columns, config.max_length)
        self.dev_texts = None if dev is None else read_texts(dev, self.columns, config.max_length)
        self.vectors = None
        if task.vectors is not None:
            self.vectors = read_vectors(task.vectors, self.texts.words)
            found, words = self.vectors.found.sum(), len(self.texts.words) - len(RESERVED)
            task.progress.note(f"{task.vectors.name} has {found:,} of the {words:,} words.")
        elif config.recipe == "paper":
            warn(
                "The paper starts from pretrained word vectors. To do so too, give ",
                Parameter("vectors"),
                ".",
            )

    def __call__(self, rows: np.ndarray, bases: int) -> tuple[BiLSTMModel, Tokens, Tokens | None]:
        config, vectors = self.config, self.vectors
        known = vectors.found if vectors and config.recipe == "default" else None
        keep_numbers = needs_numbers(len(rows), self.task.n_classes)
        words = frequent_words(self.texts.take(rows), config.min_count, known, keep_numbers)
        vocabulary = Vocabulary(words, self.columns, int(config.max_length))
        fields = used_fields(config, self.train.take(rows))
        sizes = BiLSTMSizes(len(words), self.word_dim, int(config.hidden), self.task.n_classes)
        network = BiLSTMNetwork(sizes, customization(config, fields, bases), config.dropout)
        if vectors:
            numbers = words.find(self.texts.words).astype(np.int64)
            found = vectors.found & (numbers >= 0)
            pretrained = torch.from_numpy(vectors.matrix[found])
            network.words.weight.data[torch.from_numpy(numbers[found])] = pretrained
        dev_texts = None if self.dev_texts is None else vocabulary.renumber(self.dev_texts)
        model = BiLSTMModel(network, vocabulary, fields, config.device)
        return model, vocabulary.renumber(self.texts), dev_texts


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


def count_parameters(sizes: BiLSTMSizes, plan: Customization) -> int:
    """Count the parameters beside the word vectors, as the paper does."""
    with torch.device("meta"):
        return BiLSTMNetwork(sizes, plan).own_parameters()


def check_memory(config: BiLSTM, train: Dataset, task: Task) -> int:
    """Return the estimated peak bytes of a fit, which is refused if there are not that many."""
    texts = read_texts(train, list(train.texts), config.max_length, report=False)
    words = len(frequent_words(texts, 1 if task.vectors else config.min_count))
    sizes = BiLSTMSizes(words, word_dim(config, task), config.hidden, task.n_classes)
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
        refusal = TooLargeError(*error.args)
        refusal.parameter_count = parameters
        raise refusal from None
    # A checkpoint holds four arrays a weight, and is left out where there is no room for it.
    with_checkpoint = size + int(16 * weights * COPIES_TO_WRITE)
    return with_checkpoint if task.checkpoint and with_checkpoint <= memory_limit() else size
