import copy

import pytest

pytest.importorskip("torch")

import torch
from torch import nn

from textprior.models.neural.one_pass import OnePassOptimizer
from textprior.models.neural.weights import BasisMixed, sparse_table

EPOCH = [[0, 4], [1, 1, 2], [3, 0], [], [2], [0, 1]]
RATE = 0.1


def network():
    torch.manual_seed(0)
    mixed = {name: BasisMixed((3,), 1.0, 2) for name in ("bias", "linear")}
    return nn.ModuleDict({"table": sparse_table(6, 3, 0.5)} | mixed)


def learn(network, rows):
    vectors = network["table"](torch.tensor(rows, dtype=torch.int64))
    (vectors @ network["linear"].bases.T + network["bias"].bases.sum(1)).square().sum().backward()


@pytest.mark.parametrize(("per_epoch", "pull"), [(6, 0.02), (400, 0.005)])
def test_steps_equal_the_rules_written_out(per_epoch, pull):
    fast = network()
    slow = copy.deepcopy(fast)
    slow["table"].sparse = False
    optimizer = OnePassOptimizer(fast, dict.fromkeys(fast.state_dict(), RATE), 1e9, per_epoch)
    table, linear = slow["table"].weight, slow["linear"].bases
    adam = torch.optim.Adam([slow["bias"].bases, linear], lr=RATE)
    for _ in range(3):
        optimizer.start_epoch()
        table.data, totals = torch.zeros_like(table), [0.0] * len(table)
        for rows in EPOCH:
            learn(fast, rows)
            optimizer.step()
            slow.zero_grad()
            learn(slow, rows)
            linear.data = (1 - pull) * linear.data + pull * linear.data.mean(0)
            adam.step()
            for row in set(rows):
                totals[row] += table.grad[row].square().mean()
                table.data[row] -= RATE * table.grad[row] / totals[row].sqrt()
    torch.testing.assert_close(fast.state_dict(), slow.state_dict(), atol=1e-5, rtol=1e-4)
    assert fast["table"].weight.any(dim=1).tolist() == [True] * 5 + [False]
