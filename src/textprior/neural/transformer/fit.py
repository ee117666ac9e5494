"""Fit a `Transformer`: its encoder, its texts and its recipe, for the common loop."""

import math
import os
from collections import Counter
from functools import partial

import numpy as np
import torch

from textprior.features.vocabulary import shared_words
from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.inference.model import Model
from textprior.inference.tokens import Tokens, tokenize
from textprior.neural.devices import choose_device, memory_advice, require_room
from textprior.neural.fields import fit_fields
from textprior.neural.fitted import NeuralModel, Texts
from textprior.neural.selection import COARSE_BASES, NetworkSearch
from textprior.neural.session import Session, fingerprint, open_session
from textprior.neural.training import Recipe
from textprior.neural.transformer.config import Transformer
from textprior.neural.transformer.encoder import TorchEncoder, has_bfloat16
from textprior.neural.transformer.model import READ_MORE, TransformerModel, TransformerSetup
from textprior.neural.transformer.network import Encoded, TransformerNetwork
from textprior.neural.transformer.reading import cut_share, report_cut
from textprior.neural.weights import Customization
from textprior.runtime.errors import InputError, warn
from textprior.runtime.memory import require_memory
from textprior.training.base import Task, Trainer, Validation

_RATE = 0.001
# As multiples of the rate. A category is in few batches, and a bias is one number to a class.
_FACTORS = {"customizer.mixer.table.weight": 100.0, "bias.bases": 100.0, "bias.value": 30.0}
_PROBED_WORDS, _ROWS_FOR_WORDS = 500, 20_000
_ROWS_AT_ONCE = 256
_RUNTIME_BYTES = 700e6  # Python, torch and transformers
_ENCODER_COPIES = 4  # itself, and on saving its arrays serialized, zipped and buffered
_TRAINED_COPIES = 15  # with the optimizer's, the best epoch's and a checkpoint's
_SAMPLED_ROWS = 2000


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
    """Return a trainer whose estimate of memory and whose fit share one copy of the encoder."""
    device = choose_device(config.device)
    encoder = TorchEncoder.load(config.encoder, device, config.max_length, config.prefix)
    return Trainer(
        partial(fit_transformer, config, encoder), partial(check_memory, config, encoder)
    )


@memory_advice("Lower batch_size, max_length or windows, or set frozen=true or device=cpu.")
def fit_transformer(
    config: Transformer, encoder: TorchEncoder, train: Dataset, dev: Dataset | None, task: Task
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
    setup = TransformerSetup(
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
        model, validation = NetworkSearch(build, train, dev, 1, recipe_of(config), session).fit(
            bases
        )
    encoder.mixed = False
    return model, validation  # type: ignore[return-value]


def _affordable(
    encoder: TorchEncoder, data: Dataset, pieces: Tokens, session: Session, share: float, role: str
) -> tuple[Dataset, Encoded]:
    """Return the rows and their states. If this share of the time runs out, return a sample."""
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


@torch.no_grad()
def encode_once(encoder: TorchEncoder, texts: Tokens, session: Session, reserve: float) -> Encoded:
    """Return the first rows: all, or those that are done when only `reserve` seconds are left."""
    states, done = torch.empty(len(texts.ids), encoder.width, dtype=torch.float16), 0
    with session.task.progress.bar(f"Encoding {len(texts):,} rows", len(texts)) as advance:
        while done < len(texts) and not (done and session.must_stop(reserve)):
            rows = np.arange(done, min(done + _ROWS_AT_ONCE, len(texts)))
            done += len(rows)
            states[texts.pointers[rows[0]] : texts.pointers[done]] = encoder(texts.take(rows))
            advance(steps=len(rows))
    if session.world.any(session.interrupted):
        raise KeyboardInterrupt  # there is no model yet to keep
    return Encoded.of(texts.take(np.arange(done)), states)


def make_network(
    config: Transformer, encoder: TorchEncoder, rows: Dataset, classes: int, bases: int
) -> tuple[TransformerNetwork, dict[str, Categories]]:
    """An untrained network for these rows, and the fields that it uses."""
    if not (config.frozen or encoder.layers):
        raise InputError(
            f"The layers of {config.encoder} cannot take low-rank updates. Set frozen=true."
        )
    fields = fit_fields(rows) if config._sites() else {}
    plan = Customization(
        sites=config._sites() if fields else (),
        sizes=tuple(map(len, fields.values())),
        bases=bases,
        category_dim=int(config.category_dim),
    )
    rank = 0 if config.frozen else int(config.rank)
    return TransformerNetwork(encoder, classes, rank, plan, config.dropout), fields


def check_memory(config: Transformer, encoder: TorchEncoder, train: Dataset, task: Task) -> int:
    """Return the estimated peak bytes of a fit, which is refused if there are not that many."""
    device = choose_device(config.device)
    bases = COARSE_BASES[-1] if config.bases == "auto" else int(config.bases)
    with torch.device("meta"):
        network, _ = make_network(config, encoder, train, task.n_classes, bases)
    trained = sum(value.numel() for value in network.parameters() if value.requires_grad)
    pretrained = sum(value.numel() for value in encoder.parameters())
    step = -(-len(train) // _SAMPLED_ROWS)
    sample = [column[::step] for column in train.texts.values()]
    lengths = encoder.reader(int(config.windows)).read(sample)[0].lengths
    # Batches are of similar lengths, so one of them holds the longest rows.
    batch = min(int(config.batch_size), len(train)) * (int(lengths.max()) + 2)
    floats = _ENCODER_COPIES * pretrained + _TRAINED_COPIES * trained + 8 * batch * encoder.width
    if config.frozen:
        kept, fix = 2 * encoder.width, "Lower max_length or windows, or train on fewer rows."
    else:
        kept, fix = 12, "Lower batch_size, max_length or windows, or choose a smaller encoder."
        # Kept for the backward pass: each layer's inputs and outputs, and the attention weights.
        sizes, window = encoder.model.config, min(encoder.max_length, int(lengths.max()))
        maps = getattr(sizes, "num_hidden_layers", 12) * getattr(sizes, "num_attention_heads", 12)
        floats += batch * (sum(map(sum, encoder.layers.values())) + 2 * maps * window)
    job, working = f"Training on {config.encoder}", _RUNTIME_BYTES + 4 * floats
    require_room(working, device, job, fix)
    size = int(working + kept * len(train) * np.mean(lengths))
    require_memory(size, job, fix)
    return size
