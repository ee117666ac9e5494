from itertools import permutations, product

import numpy as np
import pytest

from textprior.inference.featurizers.number import calendar
from textprior.inference.featurizers.trees import Trees
from textprior.inference.schema import Schema
from textprior.solver.boosting import _RIDGE, _best_cuts

NAMES = ["a", "b", "c", "d"]


def test_a_tree_is_shared_out_by_shapley_values():
    random = np.random.default_rng(0)
    shares, weights = random.uniform(0.1, 0.9, 4), random.normal(size=16)
    inputs = [[name, "value"] for name in NAMES]
    trees = Trees("", inputs, np.ones(4), np.arange(4)[None], np.zeros((1, 4)), shares[None])
    cells = {"text": "", "a": 2, "b": -1, "c": None, "d": 0}
    row, answers = Schema.of("text", number=NAMES).dataset([cells]), (1, 0, 1, 0)
    block = trees.transform(row)
    assert block.values.indices.tolist() == [0b1010]

    def mean(known):
        yes = [answers[i] if i in known else shares[i] for i in range(4)]
        chances = [
            np.prod(np.where(leaf, yes, 1 - np.array(yes))) for leaf in product((0, 1), repeat=4)
        ]
        return chances @ weights

    weights -= mean(())
    expected = np.zeros(4)
    for order in permutations(range(4)):
        for place, one in enumerate(order):
            expected[one] += (mean(order[: place + 1]) - mean(order[:place])) / 24
    assert list(trees.attribute(row, block, weights).values()) == pytest.approx(expected)


def test_the_best_cut_is_the_best_of_all():
    random = np.random.default_rng(0)
    bins, leaves = (
        random.integers(6, size=(3, 80), dtype="u1"),
        random.integers(2, size=80, dtype="u1"),
    )
    stats = np.column_stack([random.random(80), random.normal(size=(80, 2))]).astype("f4")

    def gain(values, cut):
        sums = [stats[2 * leaves + (values > cut) == leaf].sum(axis=0) for leaf in range(4)]
        return sum(one[1:] @ one[1:] / (one[0] + _RIDGE) for one in sums)

    table = np.array([[gain(values, cut) for cut in range(5)] for values in bins])
    gains, cuts = _best_cuts(bins, np.arange(3), np.full(3, 6), leaves, 2, stats)
    assert gains == pytest.approx(table.max(axis=1), rel=1e-4)
    assert cuts.tolist() == table.argmax(axis=1).tolist()


def test_the_calendar_is_pythons():
    seconds = np.random.default_rng(0).uniform(-3e9, 3e9, 200).round()
    moments = seconds.astype("datetime64[s]").tolist()
    found = np.column_stack([calendar(seconds, name) for name in ("hour", "weekday", "month")])
    assert found.tolist() == [[one.hour, one.weekday(), one.month - 1] for one in moments]
