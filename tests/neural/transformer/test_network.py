"""Identities of the customized encoder, against transformers' own forward pass."""

import numpy as np
import polars as pl
import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from tests.neural.transformer.tiny import tiny_encoder  # noqa: E402
from textprior.neural.config import SITES  # noqa: E402
from textprior.neural.fields import FieldCodes  # noqa: E402
from textprior.neural.transformer import encoder as encoders  # noqa: E402
from textprior.neural.transformer.network import Encoded, TransformerNetwork  # noqa: E402
from textprior.neural.weights import Customization  # noqa: E402

CPU = torch.device("cpu")
TEXTS = ["the food was very sweet and so on", "salty", "", "awful, broken!"]
BAGS = FieldCodes(np.arange(4), np.arange(4)[:, None], np.array([[1], [1], [1], [0]])).bags(CPU)


def make(sites=SITES, bases=3, users=4, trained=True, max_length="auto"):
    torch.manual_seed(0)
    encoder = encoders.TorchEncoder.load(tiny_encoder(), CPU, max_length)
    network = TransformerNetwork(encoder, 3, 2, Customization(sites, "basis", (users,), bases, 4))
    for value in network.parameters():
        if trained and value.requires_grad:
            torch.nn.init.normal_(value, std=0.4)
    return network.eval()


def read(network, texts=TEXTS, windows=1):
    return network.encoder.reader(windows).read([pl.Series(texts)])[0]


def literal(text, changes=()):
    """The states of one text, from a fresh model with `changes` added to its weights."""
    model = transformers.AutoModel.from_pretrained(tiny_encoder())
    for name, change in dict(changes).items():
        if name == "embedding":
            table = model.get_input_embeddings().weight
            table.data = table.data + table.data @ change
        else:
            layer = model.get_submodule(name)
            layer.weight.data = layer.weight.data + change.T
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_encoder())
    return model(**tokenizer(text, return_tensors="pt"))[0][0, 1:-1]


def close(found, expected):
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=1e-4)


def test_zero_updates_equal_the_pretrained_encoder():
    network = make(trained=False)
    states = network.states(read(network), network.customizer(BAGS))
    close(states, torch.cat([literal(text) for text in TEXTS]))


@torch.no_grad()
def test_each_row_gets_its_own_mixture_of_the_low_rank_updates():
    network = make()
    context, expected = network.customizer(BAGS), []
    assert len(network.updated) == 2 * 6 + 1
    assert not torch.allclose(context.gamma[0], context.gamma[1], atol=0.01)
    for text, gamma in zip(TEXTS, context.gamma, strict=True):
        changes = {
            name: sum(share * (down @ update.up) for share, down in zip(gamma, bases, strict=True))
            for name, update in zip(network.updated, network.updates, strict=True)
            for bases in [update.down.bases]
        }
        expected.append(literal(text, changes))
    close(network.states(read(network), context), torch.cat(expected))


def test_one_basis_equals_plain_lora():
    sites = ("bias", "linear", "attention", "encoder")
    mixed, plain = make(sites, bases=1), make(())
    weights = mixed.arrays()
    plain.load_arrays(
        {
            name.replace("bases", "value"): v[0] if "bases" in name else v
            for name, v in weights.items()
        }
    )
    logits = [network(read(network), BAGS) for network in (mixed, plain)]
    close(*logits)
    for own in logits:
        own.square().sum().backward()
    for one, other in zip(mixed.updates, plain.updates, strict=True):
        close(one.down.bases.grad[0], other.down.value.grad)
        close(one.up.grad, other.up.grad)
    pairs = zip(plain.updated, plain.updates, strict=True)
    merged = {name: (update.down.value @ update.up).detach() for name, update in pairs}
    close(plain.states(read(plain, TEXTS[:1]), plain.customizer(BAGS)), literal(TEXTS[0], merged))


def test_size_grows_with_users_only_by_their_vectors():
    few, many = (sum(p.numel() for p in make(users=n).parameters()) for n in (4, 1004))
    assert many - few == 1000 * 4


@pytest.mark.parametrize("site", SITES)
def test_each_site_alone_makes_scores_depend_on_the_user(site):
    network = make((site,))
    logits = network(read(network, TEXTS[:1] * 4), BAGS)
    assert (logits[0] - logits[1]).abs().max() > 1e-4


def test_windows_are_read_each_on_its_own_with_their_rows_updates(monkeypatch):
    monkeypatch.setitem(encoders._TOKENS_AT_ONCE, "cpu", 12)
    network = make(max_length=6)
    long = ["salty", "the food was very sweet and so", "", "good"]
    context = network.customizer(BAGS)
    states = network.states(read(network, long, windows=2), context)
    parts = [("salty", 0), ("the food was", 1), ("very sweet and so", 1), ("good", 3)]
    alone = [
        network.states(read(network, [text if row == own else "" for row in range(4)]), context)
        for text, own in parts
    ]
    close(states, torch.cat(alone))


def test_texts_encoded_once_score_as_those_encoded_on_the_way():
    network = make(("attention", "linear"))
    texts = network.encoder.reader().read([pl.Series(TEXTS), pl.Series(TEXTS[::-1])])[0]
    encoded = Encoded.of(texts, network.states(texts, network.customizer(BAGS)))
    rows = np.array([3, 0, 2, 1])
    close(network(encoded.take(rows), BAGS), network(texts.take(rows), BAGS))


def test_bfloat16_is_near_float32_and_learns():
    network = make()
    for update in network.updates:
        update.up.data *= 0.1
    exact = network(read(network), BAGS)
    network.encoder.mixed = True
    rough = network(read(network), BAGS)
    assert 0 < (rough - exact).abs().max() < 0.3
    rough.sum().backward()
    assert all(update.down.bases.grad.abs().sum() > 0 for update in network.updates)
