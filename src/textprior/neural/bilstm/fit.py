"""Fit a `BiLSTM`: its vocabulary, its first weights and its recipe, for the common loop."""

import numpy as np
import torch

from textprior.features.vectors import read_vectors
from textprior.features.vocabulary import needs_numbers
from textprior.inference.dataset import Dataset
from textprior.inference.model import Model
from textprior.inference.tokens import Tokens
from textprior.neural.bilstm.config import BiLSTM
from textprior.neural.bilstm.model import BiLSTMModel
from textprior.neural.bilstm.network import BiLSTMNetwork, Sizes
from textprior.neural.bilstm.size import customization, used_fields, word_dim
from textprior.neural.bilstm.vocabulary import RESERVED, Vocabulary, frequent_words, read_texts
from textprior.neural.checkpoint import fingerprint
from textprior.neural.devices import choose_device, memory_advice
from textprior.neural.selection import Selection
from textprior.neural.session import open_session
from textprior.neural.steps import Recipe
from textprior.runtime.errors import warn
from textprior.training.base import Task, Validation

_RATES = {"adam": 0.003, "adadelta": 1.0}
# Under Adam, as multiples of the rate. A category is in few batches, and a bias is one number.
_FACTORS = {"customizer.mixer.table.weight": 30.0, "bias.bases": 30.0}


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
        return Selection(build, train, dev, int(config.folds), recipe, session).fit(bases)  # type: ignore[return-value]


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
            warn("The paper starts from pretrained word vectors. To do so too, give --vectors.")

    def __call__(self, rows: np.ndarray, bases: int) -> tuple[BiLSTMModel, Tokens, Tokens | None]:
        config, vectors = self.config, self.vectors
        known = vectors.found if vectors and config.recipe == "default" else None
        keep_numbers = needs_numbers(len(rows), self.task.n_classes)
        words = frequent_words(self.texts.take(rows), config.min_count, known, keep_numbers)
        vocabulary = Vocabulary(words, self.columns, int(config.max_length))
        fields = used_fields(config, self.train.take(rows))
        sizes = Sizes(len(words), self.word_dim, int(config.hidden), self.task.n_classes)
        network = BiLSTMNetwork(sizes, customization(config, fields, bases), config.dropout)
        if vectors:
            numbers = words.find(self.texts.words).astype(np.int64)
            found = vectors.found & (numbers >= 0)
            pretrained = torch.from_numpy(vectors.matrix[found])
            network.words.weight.data[torch.from_numpy(numbers[found])] = pretrained
        dev_texts = None if self.dev_texts is None else vocabulary.renumber(self.dev_texts)
        model = BiLSTMModel(network, vocabulary, fields, config.device)
        return model, vocabulary.renumber(self.texts), dev_texts
