import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit, softmax

from textprior.validation.label_noise import (
    _SlipMixture,
    alike_classes,
    wrong_class_chances,
    wrong_labels_chances,
)


def drawn(random, classes=6, sharpness=4):
    probabilities = softmax(random.normal(0, sharpness, (5000, classes)), axis=1)
    return probabilities, (probabilities.cumsum(axis=1) > random.random((5000, 1))).argmax(axis=1)


@pytest.mark.parametrize("rate", [0, 0.05, 0.2])
def test_the_chances_add_up_to_the_wrong_labels_and_not_to_the_hard_rows(rate):
    random = np.random.default_rng(0)
    probabilities, y = drawn(random)
    flipped = random.random(len(y)) < rate
    chances = wrong_class_chances(probabilities, (y + flipped * random.integers(1, 6, len(y))) % 6)
    assert np.mean(probabilities.argmax(axis=1) != y) > 0.15
    assert chances.mean() == pytest.approx(rate, abs=0.01)
    assert flipped[chances > 0.8].sum() >= 0.8 * np.sum(chances > 0.8) - 1


def test_slips_from_one_class_to_another_are_found():
    random = np.random.default_rng(0)
    probabilities, y = drawn(random, sharpness=8)
    flipped = (y == 0) & (random.random(len(y)) < 0.2)
    chances = wrong_class_chances(probabilities, np.where(flipped, 1, y))
    assert chances.sum() == pytest.approx(flipped.sum(), rel=0.15)
    assert flipped[np.argsort(-chances)[: flipped.sum()]].mean() > 0.8


def test_the_mixture_equals_a_full_table_of_slips():
    random = np.random.default_rng(0)
    probabilities = softmax(random.normal(0, 0.5, (60, 4)), axis=1)
    y = np.where(random.random(60) < 0.3, random.integers(0, 4, 60), probabilities.argmax(axis=1))
    mixture = _SlipMixture(probabilities, y)
    x = mixture.prior + random.normal(size=len(mixture.prior))
    assert mixture.spread > 0

    def plain_cost(x):
        odds = np.tile(x[1] + np.log(mixture.landing[:4]), (4, 1))
        odds[mixture.pair_class, mixture.pair_label] += mixture.spread * x[2:]
        np.fill_diagonal(odds, 0)
        true = softmax(np.log(probabilities) * np.exp(x[0]), axis=1)
        likelihood = (true @ softmax(odds, axis=1))[np.arange(60), y]
        return np.sum((x - mixture.prior) ** 2) / 2 - np.log(likelihood).sum()

    cost, gradient = mixture.cost(x, np.arange(60))
    assert cost == pytest.approx(plain_cost(x))
    np.testing.assert_allclose(gradient, approx_fprime(x, plain_cost), atol=1e-4)


def test_with_many_classes_a_few_candidates_do_as_well_as_all(monkeypatch):
    random = np.random.default_rng(0)
    probabilities, y = (part[:1500] for part in drawn(random, classes=60, sharpness=6))
    y = np.where(random.random(len(y)) < 0.05, random.integers(0, 60, len(y)), y)
    assert _SlipMixture(probabilities, y).logs.shape == (1500, 12)
    few = wrong_class_chances(probabilities, y)
    monkeypatch.setattr("textprior.validation.label_noise._MOST_ALTERNATIVES", 59)
    np.testing.assert_allclose(few, wrong_class_chances(probabilities, y), atol=0.02)


def test_a_missing_label_and_a_spurious_one_are_both_found():
    random = np.random.default_rng(0)
    logits = random.normal(-6, 15, (3000, 5))
    y, flipped = random.logistic(size=logits.shape) < logits, random.random(logits.shape) < 0.01
    chances = wrong_labels_chances(expit(logits), y ^ flipped)
    assert chances.sum() == pytest.approx(flipped.any(axis=1).sum(), rel=0.25)
    for kind in (flipped & y, flipped & ~y):
        assert np.median(chances[kind.any(axis=1)]) > 0.5 > 10 * np.median(chances)


@pytest.mark.parametrize("share", [0.5, 0.1])
def test_a_class_that_was_split_at_random_is_one_pair(share):
    random = np.random.default_rng(0)
    probabilities, y = drawn(random, 4)
    y[(y == 3) & (random.random(len(y)) < share)] = 4
    part = random.uniform(0.8, 1.2, (len(y), 1)) * share
    split = np.hstack([probabilities[:, :3], probabilities[:, 3:] * np.hstack([1 - part, part])])
    (pair,) = alike_classes(split, np.eye(5, dtype=bool)[y])
    assert pair[:2] == (3, 4) and pair.auc == pytest.approx(0.5, abs=0.08)
