import copy
import math

import pytest

pytest.importorskip("torch")

import torch

from textprior.neural.optimizer import Optimizer

# Row 4 comes back after a long absence, row 1 repeats within a batch, and one batch is empty.
BATCHES = [[0, 4], [1, 1, 2], [3, 0], [], [2], [0, 1], [1], [4, 2], [0, 1, 2, 3, 4]]


def twins():
    torch.manual_seed(0)
    sparse = torch.nn.Sequential(torch.nn.Embedding(5, 3, sparse=True), torch.nn.Linear(3, 2))
    dense = copy.deepcopy(sparse)
    dense[0].sparse = False
    return sparse, dense


def learn(network, rows):
    network(torch.tensor(rows, dtype=torch.int64)).square().sum().backward()


def ours(network, rule, rate, max_norm):
    return Optimizer(network, rule, dict.fromkeys(network.state_dict(), rate), max_norm)


@pytest.mark.parametrize(
    ("rule", "reference", "rate", "batches"),
    [
        ("adadelta", torch.optim.Adadelta, 1.0, BATCHES),
        ("adam", torch.optim.Adam, 0.01, BATCHES[-1:] * 6),
    ],
)
@pytest.mark.parametrize("max_norm", [0.5, 1e9])
def test_steps_equal_torchs_dense_ones_with_clipping(rule, reference, rate, batches, max_norm):
    sparse, dense = twins()
    lazy, eager = ours(sparse, rule, rate, max_norm), reference(dense.parameters(), lr=rate)
    for rows in batches * 3:
        learn(sparse, rows)
        lazy.step()
        eager.zero_grad()
        learn(dense, rows)
        torch.nn.utils.clip_grad_norm_(dense.parameters(), max_norm)
        eager.step()
    torch.testing.assert_close(sparse.state_dict(), dense.state_dict(), atol=2e-6, rtol=1e-5)


def test_the_average_favours_late_steps_and_leaves_tables_and_training_alone():
    network = twins()[0]
    optimizer = Optimizer(network, "adam", dict.fromkeys(network.state_dict(), 0.1), 3, True)
    biases = []
    for rows in BATCHES:
        learn(network, rows)
        optimizer.step()
        biases.append(network[1].bias.detach().clone())
    shares = torch.tensor([math.comb(step + 5, 5) for step in range(len(BATCHES))])
    table = network[0].weight.detach().clone()
    with optimizer.averaged():
        torch.testing.assert_close(network[1].bias, shares / shares.sum() @ torch.stack(biases))
        assert torch.equal(network[0].weight, table)
    assert torch.equal(network[1].bias, biases[-1])


def test_adam_treats_each_row_as_a_parameter_of_its_own():
    table = twins()[0][0]
    rows = [row.detach().clone().requires_grad_() for row in table.weight]
    lazy, eager = ours(table, "adam", 0.1, 1e9), torch.optim.Adam(rows, lr=0.1)
    for batch in filter(None, BATCHES):
        learn(table, batch)
        lazy.step()
        eager.zero_grad()
        sum(rows[row].square().sum() for row in batch).backward()
        eager.step()
    torch.testing.assert_close(table.weight, torch.stack(rows))
