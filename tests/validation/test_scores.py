import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics

from textprior.inference.dataset import Dataset, objects
from textprior.validation.calibration import fit_temperature
from textprior.validation.intervals import sign_test
from textprior.validation.leaks import leaking_fields
from textprior.validation.metrics import calibration_bins, calibration_error, measure
from textprior.validation.thresholds import Claims, pooled_threshold


def precision_threshold(confidence, correct, target):
    ones, rows = np.ones(len(correct)), np.arange(len(correct))
    return pooled_threshold(Claims(0 * rows, confidence, correct, ones, rows), ones[None], target)


def drawn(rows, seed=0):
    random = np.random.default_rng(seed)
    scores = 2 * random.normal(size=(rows, 4))
    return scores, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def test_metrics_equal_scikit_learn():
    scores, y = drawn(200)
    p, values, w = softmax(scores, axis=1), np.array([1.0, 2, 4, 8]), np.linspace(0.1, 3, 200)
    expected = {
        "accuracy": metrics.accuracy_score(y, p.argmax(axis=1), sample_weight=w),
        "macro_f1": metrics.f1_score(y, p.argmax(axis=1), average="macro", sample_weight=w),
        "log_loss": metrics.log_loss(y, p, sample_weight=w),
        "rmse": metrics.root_mean_squared_error(values[y], p @ values, sample_weight=w),
    }
    assert {name: measure(name, p, y, values, w) for name in expected} == pytest.approx(expected)


def test_calibration_error():
    confidence, correct = np.array([0.95, 0.95, 0.55, 0.55]), np.array([1, 0, 1, 1])
    assert calibration_error(calibration_bins(confidence, correct)) == pytest.approx(0.45)


@pytest.mark.parametrize("temperature", [0.1, 1, 7])
def test_the_true_temperature_is_found(temperature):
    scores, y = drawn(5000)
    found = fit_temperature(scores * temperature, y, np.ones(len(y)))
    assert found == pytest.approx(temperature, rel=0.06)


def test_a_few_correct_rows_do_not_make_certainty():
    assert fit_temperature(np.eye(2)[[0, 1, 0, 1]], np.array([0, 1, 0, 1]), np.ones(4)) > 0.3


def test_a_threshold_holds_on_new_rows():
    def judged(seed):
        scores, y = drawn(5000, seed)
        return softmax(scores, axis=1).max(axis=1), scores.argmax(axis=1) == y

    threshold = precision_threshold(*judged(0), 0.9)
    confidence, correct = judged(1)
    assert 0.89 < correct[confidence >= threshold].mean() < 0.93


def test_a_threshold_cannot_split_a_tie():
    assert precision_threshold(np.full(200, 0.7), np.arange(200) < 100, 0.9) is None


def test_sign_test_is_the_binomial():
    first, second = np.repeat([[1, 0, 1, 0], [0, 1, 1, 0]], [9, 3, 5, 5], axis=1).astype(bool)
    assert sign_test(first, second) == pytest.approx(binomtest(9, 12, alternative="greater").pvalue)
    assert sign_test(first, first) == 1


def test_only_a_field_that_holds_the_label_leaks():
    y = np.arange(200) % 2
    fields = {
        "copy": [[str(label)] for label in y],
        "filled_later": [["done"] * label for label in y],
        "row_id": [[str(row)] for row in range(200)],
        "unrelated": [[str(row // 50)] for row in range(200)],
    }
    columns = {name: objects(cells) for name, cells in fields.items()}
    data = Dataset({"text": objects([""] * 200)}, columns, y)
    assert leaking_fields(data) == {"copy": 1, "filled_later": 1}
