import numpy as np
import pytest

pytest.importorskip("torch")

import torch

from tests.neural.literal import Literal
from textprior.inference.tokens import Tokens
from textprior.neural.bilstm import network as network_module
from textprior.neural.bilstm import recurrence
from textprior.neural.bilstm.fit import count_parameters
from textprior.neural.bilstm.network import BiLSTMNetwork, BiLSTMSizes
from textprior.neural.config import SITES
from textprior.neural.fields import FieldCodes
from textprior.neural.weights import Customization

SIZES = BiLSTMSizes(words=9, word_dim=3, hidden=10, classes=3)
# Repeated words, an empty text; several, shared and missing categories.
TEXTS = [[2, 3, 2, 0, 8], [], [4], [3, 3, 5, 6, 7, 2, 3], [8, 2]]
CATEGORIES = [[[0], [3, 5]], [[1], [4]], [[], []], [[0], []], [[2], [3, 4, 6]]]
PLANS = [Customization()] + [
    Customization(sites, method, (3, 4), bases=3, category_dim=2, on_shared=on_shared)
    for sites in [*((site,) for site in SITES), SITES]
    for method, on_shared in [("basis", True), ("direct", True), ("direct", False)]
]


def plan_name(plan):
    return f"{'+'.join(plan.sites)}-{plan.method}-{plan.on_shared}"


def batch(texts=TEXTS, categories=CATEGORIES):
    ids = np.array([word for text in texts for word in text], dtype=np.int32)
    counts = np.array([[len(cell) for cell in row] for row in categories])
    codes = np.array([code for row in categories for cell in row for code in cell], dtype=np.int64)
    fields = FieldCodes(codes, counts.cumsum().reshape(counts.shape) - counts, counts)
    return Tokens([], ids, np.cumsum([0, *map(len, texts)])), fields.bags(torch.device("cpu"))


def random_network(plan, bound=0.8):
    torch.manual_seed(0)
    network = BiLSTMNetwork(SIZES, plan)
    for value in network.parameters():
        value.data.uniform_(-bound, bound)
    return network


def assert_follows_equations(network, tolerance=2e-5):
    literal, probe = Literal(network), torch.randn(len(TEXTS), SIZES.classes)
    logits, attention = zip(*map(literal, TEXTS, CATEGORIES), strict=True)
    (torch.stack(logits) * probe).sum().backward()
    texts, bags = batch()
    fast = network(texts, bags)
    (fast * probe).sum().backward()
    close = {"check_dtype": False, "atol": tolerance, "rtol": tolerance}
    torch.testing.assert_close(fast, torch.stack(logits), **close)
    shares = torch.stack([share for row in attention for share in row])
    torch.testing.assert_close(network.attend(texts, network.customizer(bags)), shares, **close)
    for name, value in network.named_parameters():
        assert value.grad.to_dense().any(), name
        torch.testing.assert_close(value.grad.to_dense(), literal.values[name].grad, **close)


@pytest.mark.parametrize("plan", PLANS, ids=plan_name)
def test_outputs_and_gradients_follow_the_equations(plan):
    assert_follows_equations(random_network(plan))


def test_saturated_gates_follow_the_equations():
    assert_follows_equations(random_network(Customization(), bound=4), tolerance=5e-4)


@pytest.mark.parametrize("plan", [PLANS[0], PLANS[-3]], ids=plan_name)
def test_the_path_for_other_devices_follows_the_equations(plan, monkeypatch):
    monkeypatch.setattr(network_module, "recur", lambda *a: recurrence.recur_padded(*a).flatten(1))
    assert_follows_equations(random_network(plan))


@pytest.mark.parametrize("plan", [PLANS[0], PLANS[-3]], ids=plan_name)
def test_threads_follow_the_equations(plan, monkeypatch):
    monkeypatch.setattr(recurrence, "_WORK_A_THREAD", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    assert_follows_equations(random_network(plan))


@pytest.mark.parametrize("units", [1, 16, 67])
def test_the_kernel_agrees_with_torch_at_sizes_that_fill_vector_lanes(units):
    torch.manual_seed(0)
    projected, weights = torch.randn(9, 2, 4 * units), torch.randn(1, 2, units, 4 * units) / units
    inputs = projected.requires_grad_(), weights.requires_grad_()
    arguments = projected, torch.randint(9, (70,)), np.array([0, 30, 30, 50, 52, 63, 70]), weights
    probe = torch.randn(70, 2 * units)
    ours, theirs = recurrence.recur(*arguments), recurrence.recur_padded(*arguments).flatten(1)
    results = [(out, *torch.autograd.grad(out, inputs, probe)) for out in (ours, theirs)]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("site", SITES)
def test_one_basis_is_the_plain_model(site):
    plain, mixed = (
        random_network(Customization()),
        random_network(Customization((site,), sizes=(3, 4), bases=1)),
    )
    values = plain.state_dict()
    for name, value in mixed.named_parameters():
        if not name.startswith("customizer"):
            value.data[:] = values.get(name.replace(".bases", ".value"), 0)
    torch.testing.assert_close(mixed(*batch()), plain(*batch()))


@pytest.mark.parametrize("plan", PLANS, ids=plan_name)
def test_a_row_scores_the_same_alone_and_in_a_batch(plan):
    network = random_network(plan)
    alone = [network(*batch([text], [row])) for text, row in zip(TEXTS, CATEGORIES, strict=True)]
    torch.testing.assert_close(torch.cat(alone), network(*batch()))


YELP = BiLSTMSizes(43_000, 300, 256, 5), (1631, 1633)
AAPR = BiLSTMSizes(20_000, 300, 128, 2), (48_000, 144)
POLMED = BiLSTMSizes(2_000, 300, 64, 9), (505, 2, 2, 2)


@pytest.mark.parametrize(
    ("data", "site", "published", "rounding"),
    [
        (YELP, None, 442e3, 500),
        (AAPR, None, 188e3, 500),
        (POLMED, None, 86e3, 500),
        (YELP, "bias", 1.3e6, 5e4),
        (YELP, "attention", 1.3e6, 5e4),
        (YELP, "linear", 4.6e6, 5e4),
        (YELP, "embedding", 294e6, 5e5),
        (POLMED, "bias", 121e3, 500),
        (POLMED, "linear", 379e3, 500),
        (POLMED, "attention", 119e3, 500),
        (POLMED, "encoder", 43.5e6, 5e4),
        (POLMED, "embedding", 46.0e6, 5e4),
        (AAPR, "linear", 12.5e6, 5e4),  # by the equations; the table has 6.3m
    ],
)
def test_parameter_counts_of_table_2(data, site, published, rounding):
    plan = Customization((site,) if site else (), "direct", data[1], on_shared=False)
    assert count_parameters(data[0], plan) == pytest.approx(published, rel=0.01, abs=rounding)


@pytest.mark.parametrize(("site", "published"), [("bias", 653e3), ("linear", 655e3)])
def test_parameter_counts_with_bases(site, published):
    plan = Customization((site,), "basis", YELP[1], bases=4, category_dim=64)
    assert count_parameters(YELP[0], plan) == pytest.approx(published, rel=0.01)


def test_category_dropout_blanks_cells_at_its_rate_and_some_whole_rows():
    ones = np.ones((20_000, 4), dtype=np.int64)
    blank = FieldCodes(ones[0], 0 * ones, ones).dropped(0.2, np.random.default_rng(0)).counts == 0
    assert blank.mean() == pytest.approx(0.2, abs=0.01)
    assert blank.all(axis=1).mean() == pytest.approx(0.1, abs=0.01)
