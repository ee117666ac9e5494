"""The shape of the network that a `Transformer` asks for, and the memory of its fit."""

import numpy as np
import torch

from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.neural.bins import fit_fields
from textprior.neural.devices import choose_device, require_room
from textprior.neural.selection import COARSE_BASES
from textprior.neural.transformer.config import Transformer
from textprior.neural.transformer.encoder import Encoder
from textprior.neural.transformer.network import TransformerNetwork
from textprior.neural.weights import Customization
from textprior.runtime.errors import InputError
from textprior.runtime.memory import require_memory
from textprior.training.base import Task

RUNTIME_BYTES = 700e6  # Python, torch and transformers
ENCODER_COPIES = 4  # itself, and on saving its arrays serialized, zipped and buffered
_TRAINED_COPIES = 15  # with the optimizer's, the best epoch's and a checkpoint's
_SAMPLED_ROWS = 2000


def make_network(
    config: Transformer, encoder: Encoder, rows: Dataset, classes: int, bases: int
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


def check_memory(config: Transformer, encoder: Encoder, train: Dataset, task: Task) -> int:
    """The estimated peak bytes of a fit, which is refused if there are not that many."""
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
    floats = ENCODER_COPIES * pretrained + _TRAINED_COPIES * trained + 8 * batch * encoder.width
    if config.frozen:
        kept, fix = 2 * encoder.width, "Lower max_length or windows, or train on fewer rows."
    else:
        kept, fix = 12, "Lower batch_size, max_length or windows, or choose a smaller encoder."
        # Kept for the backward pass: each layer's inputs and outputs, and the attention weights.
        sizes, window = encoder.model.config, min(encoder.max_length, int(lengths.max()))
        maps = getattr(sizes, "num_hidden_layers", 12) * getattr(sizes, "num_attention_heads", 12)
        floats += batch * (sum(map(sum, encoder.layers.values())) + 2 * maps * window)
    job, working = f"Training on {config.encoder}", RUNTIME_BYTES + 4 * floats
    require_room(working, device, job, fix)
    size = int(working + kept * len(train) * np.mean(lengths))
    require_memory(size, job, fix)
    return size
