import numpy as np
import pytest
from scipy.special import expit, softmax

from textprior.validation.label_noise import (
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
