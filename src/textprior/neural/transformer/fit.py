"""Fit a `Transformer`: its encoder, its texts and its recipe, for the common loop."""

import math
import os
from collections import Counter
from functools import partial

import numpy as np

from textprior.features.vocabulary import shared_words
from textprior.inference.dataset import Dataset
from textprior.inference.model import Model
from textprior.inference.tokens import Tokens, tokenize
from textprior.neural.bins import fit_fields
from textprior.neural.checkpoint import fingerprint
from textprior.neural.devices import choose_device, memory_advice
from textprior.neural.fitted import NeuralModel, Texts
from textprior.neural.selection import Selection
from textprior.neural.session import Session, open_session
from textprior.neural.steps import Recipe
from textprior.neural.transformer.config import Transformer
from textprior.neural.transformer.encoder import Encoder, has_bfloat16
from textprior.neural.transformer.frozen import Encoded, encode_once
from textprior.neural.transformer.model import READ_MORE, Setup, TransformerModel
from textprior.neural.transformer.reading import cut_share, report_cut
from textprior.neural.transformer.size import check_memory, make_network
from textprior.runtime.errors import warn
from textprior.training.base import Task, Trainer, Validation

_RATE = 0.001
# As multiples of the rate. A category is in few batches, and a bias is one number to a class.
_FACTORS = {"customizer.mixer.table.weight": 100.0, "bias.bases": 100.0, "bias.value": 30.0}
_PROBED_WORDS, _ROWS_FOR_WORDS = 500, 20_000


def recipe_of(config: Transformer) -> Recipe:
    rate = _RATE if config.learning_rate == "auto" else float(config.learning_rate)
    return Recipe(
        rule="adam",
        rate=lambda name: rate * _FACTORS.get(name, 1.0),
        epochs=(30 if config.frozen else 4) if config.epochs == "auto" else int(config.epochs),
        patience=int(config.patience),
        batch_size=int(config.batch_size),
        category_dropout=config.category_dropout,
        similar_lengths=not config.frozen,
    )


def transformer_trainer(config: Transformer) -> Trainer:
    """The estimate of memory and the fit share one copy of the encoder."""
    device = choose_device(config.device)
    encoder = Encoder.load(config.encoder, device, config.max_length, config.prefix)
    return Trainer(
        partial(fit_transformer, config, encoder), partial(check_memory, config, encoder)
    )


@memory_advice("Lower batch_size, max_length or windows, or set frozen=true or device=cpu.")
def fit_transformer(
    config: Transformer, encoder: Encoder, train: Dataset, dev: Dataset | None, task: Task
) -> tuple[Model, Validation]:
    if task.vectors is not None:
        warn("A transformer has word vectors of its own, so those given are not used.")
    device = choose_device(config.device)
    key = ""
    if task.checkpoint:  # a name may come to stand for other weights
        weights = [float(value.flatten()[:64].double().sum()) for value in encoder.parameters()]
        key = fingerprint(
            config.get_params() | {"weights": weights, "prefix": encoder.prefix}, task, train, dev
        )
    encoder.to(device).mixed = config.precision == "auto" and has_bfloat16(device)

    reader = encoder.reader(int(config.windows))
    pieces, cut = reader.read(list(train.texts.values()))
    report_cut(pieces, cut, READ_MORE)
    setup = Setup(
        source=os.fspath(config.encoder),
        device=config.device,
        columns=list(train.texts),
        windows=int(config.windows),
        tokens_cut=cut_share(pieces, cut),
        words=_common_words(train),
    )
    dev_pieces = None if dev is None else reader.read([dev.texts[name] for name in train.texts])[0]
    texts: Texts = pieces
    dev_texts: Texts | None = dev_pieces

    def build(rows: np.ndarray, bases: int) -> tuple[NeuralModel, Texts, Texts | None]:
        network, fields = make_network(config, encoder, train.take(rows), task.n_classes, bases)
        return TransformerModel(network, fields, setup), texts, dev_texts

    with open_session(task, device, key) as session:
        if config.frozen:
            if dev is not None and dev_pieces is not None:
                dev, dev_texts = _affordable(encoder, dev, dev_pieces, session, 0.25, "dev")
            train, texts = _affordable(encoder, train, pieces, session, 0.7, "training")
        mixes = config._sites() and fit_fields(train)
        bases = 1 if not mixes else None if config.bases == "auto" else int(config.bases)
        model, validation = Selection(build, train, dev, 1, recipe_of(config), session).fit(bases)
    encoder.mixed = False
    return model, validation  # type: ignore[return-value]


def _affordable(
    encoder: Encoder, data: Dataset, pieces: Tokens, session: Session, share: float, role: str
) -> tuple[Dataset, Encoded]:
    """The rows and their states: all, or a sample if this share of the time left runs out."""
    order = np.random.default_rng(session.task.seed).permutation(len(data))
    order = order[np.argsort(data.w[order] == 0, kind="stable")]
    left = session.task.budget.remaining
    reserve = (1 - share) * left if math.isfinite(left) else 0.0
    encoded = encode_once(encoder, pieces.take(order), session, reserve)
    done = order[: len(encoded.lengths)]
    if len(done) < len(data):
        warn(
            f"The time budget allows encoding {len(done):,} of the {len(data):,} {role} rows. "
            "Raise it to use them all."
        )
        # A run on this sample cannot go on from a run on another.
        session.checkpoint.path, session.checkpoint.runs = None, {}
    return data.take(np.sort(done)), encoded.take(np.argsort(done))


def _common_words(train: Dataset) -> list[str]:
    """Return the most frequent words of letters. They are saved, so none is of only one text."""
    step = -(-len(train) // _ROWS_FOR_WORDS)
    counts: Counter[str] = Counter()
    for texts in train.texts.values():
        tokens = tokenize(texts[::step], train.token_rules)
        occurrences = np.bincount(tokens.ids).tolist()
        for word in np.flatnonzero(shared_words(tokens)).tolist():
            counts[tokens.words[word]] += occurrences[word]
    words = sorted(filter(str.isalpha, counts), key=lambda word: (-counts[word], word))
    return words[:_PROBED_WORDS]
