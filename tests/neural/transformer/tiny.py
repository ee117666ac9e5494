"""A tiny random BERT and its tokenizer, in a folder as `save_pretrained` writes it."""

import atexit
import shutil
import string
import tempfile
from functools import cache

import pytest

from textprior import TextClassifier, Transformer

LIMIT = 48  # the most tokens that it reads at once
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
WORDS = """the food was very and so sweet salty is it this superb excellent flawless perfect
wonderful good awful terrible useless broken faulty""".split()  # noqa: SIM905


def save_tiny_encoder(folder, layers=2):
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    letters = string.ascii_lowercase + string.digits
    pieces = [*SPECIAL, *WORDS, *letters, *(f"##{letter}" for letter in letters), *".,!'"]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    config = transformers.BertConfig(
        vocab_size=len(pieces),
        hidden_size=16,
        num_hidden_layers=layers,
        num_attention_heads=2,
        intermediate_size=24,
        max_position_embeddings=LIMIT,
        initializer_range=0.15,
    )
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        transformers.BertModel(config).save_pretrained(folder)
    return str(folder)


@cache
def tiny_encoder():
    """The folder of one such encoder, which lasts as long as the process."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return save_tiny_encoder(folder)


def tiny(meta=("user", "shop"), text="text", **settings):
    sizes = {"rank": 2, "category_dim": 4, "bases": 2, "epochs": 2, "precision": "float32"}
    model = Transformer(**{"encoder": tiny_encoder()} | sizes | settings)
    return TextClassifier(text, meta=list(meta), model=model)
