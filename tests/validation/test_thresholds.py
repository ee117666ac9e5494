import numpy as np
import pytest

from textprior import TextClassifier
from textprior.inference.dataset import Dataset, objects
from textprior.inference.targets import target_from_state
from textprior.labels.one_class import OneClass
from textprior.labels.several import MultiLabel
from textprior.runtime.errors import InputError, InputWarning
from textprior.validation.thresholds import with_thresholds

LABELS = OneClass(["good", "overrated", "rare"])


def calibrated(kind, scores, rows, precision, per_class):
    target = kind.calibrate(scores, rows, None)
    claims = kind.claims(target, target.probabilities(scores), rows)
    return with_thresholds(target, claims, rows, precision, per_class)


def labelled(y, **more):
    return Dataset({"text": objects([""] * len(y))}, {}, y, **more)


def drawn(count, seed):
    """Calibrated scores, but for a class in a tenth of the rows, which claims too much."""
    random = np.random.default_rng(seed)
    predicted, logits = (random.random(count) < 0.1).astype(int), random.uniform(0, 7, count)
    right = random.logistic(size=count) < logits - 3 * predicted
    scores = np.tile([0.0, 0.0, -30.0], (count, 1))
    scores[np.arange(count), predicted] = logits
    return scores, labelled(np.where(right, predicted, 1 - predicted))


def by_class(kind, target, scores, rows):
    found = kind.acceptance(target, target.probabilities(scores), rows)["by_class"]
    return {one["label"]: one for one in found}


def test_a_pooled_target_hides_a_class_and_a_target_per_class_does_not():
    fresh = drawn(20_000, 1)
    hidden = by_class(LABELS, calibrated(LABELS, *drawn(5000, 0), 0.9, False), *fresh)
    assert hidden["overrated"]["precision"] < 0.7
    with pytest.warns(InputWarning, match="Too few rows .* 'rare'"):
        target = calibrated(LABELS, *drawn(5000, 0), 0.9, True)
    found = by_class(LABELS, target_from_state(target.state()), *fresh)
    assert found["overrated"]["precision"] > 0.89 and found["overrated"]["coverage"] > 0.2
    assert found["good"]["precision"] > 0.89 and found["good"]["coverage"] > 0.95
    assert found["rare"]["too_few"] and target.describe()["class_thresholds"]["rare"] is None


@pytest.mark.filterwarnings("ignore:Too few rows", "ignore:No threshold")
@pytest.mark.parametrize("per_class", [False, True])
def test_copies_are_no_more_evidence_than_one_row(per_class):
    scores, rows = drawn(600, 0)
    target = LABELS.uncalibrated()
    chances, four = target.probabilities(scores), np.arange(2400) // 4

    def threshold(places, **more):
        data = labelled(rows.y[places], **more)
        claims = LABELS.claims(target, chances[places], data)
        return with_thresholds(target, claims, data, 0.95, per_class).thresholds[0]

    assert threshold(four, copies=four) == threshold(np.arange(600)) > threshold(four)


def test_each_of_several_labels_is_given_with_the_precision():
    def rows(seed):
        random = np.random.default_rng(seed)
        scores = random.normal(-1, [3, 2, 0.1], (6000, 3)) - [0, 0, 9]
        return scores, labelled(random.logistic(size=scores.shape) < scores)

    kind = MultiLabel(LABELS.names)
    with pytest.warns(InputWarning, match="Too few rows .* 'rare'"):
        found = by_class(kind, calibrated(kind, *rows(0), 0.85, True), *rows(1))
    assert all(0.83 < found[name]["precision"] < 0.91 for name in ("good", "overrated"))
    assert found["rare"]["precision"] is None


def test_a_given_threshold_overrides_the_others():
    target, chances = LABELS.uncalibrated(), np.array([[0.5, 0.3, 0.2], [0, 0.9, 0.1]])
    assert "accepted" not in target.columns(chances)
    assert target.with_threshold(0.6).columns(chances)["accepted"].tolist() == [False, True]
    target.class_thresholds = np.full(3, np.inf)
    assert target.with_threshold(0.5).accepted(chances).all()
    with pytest.raises(InputError, match="from 0 to 1"):
        target.with_threshold(float("nan"))
    with pytest.raises(InputError, match="needs a target"):
        TextClassifier(per_class=True).fit(["a", "b"], ["a", "b"])


def test_sixteen_right_answers_do_not_make_a_model_sure():
    y = np.arange(16) % 2
    scores = np.eye(3)[y] * 2 - [0, 0, 30]
    target = LABELS.calibrate(scores, labelled(y), None)
    assert 0.88 < target.probabilities(scores).max() < 0.95


def two_kinds_of_rows(count, seed):
    """The first half is always right, as memorized rows are. The second is calibrated."""
    random = np.random.default_rng(seed)
    logits, easy = random.uniform(0, 5, count), np.arange(count) < count // 2
    right = easy | (random.logistic(size=count) < logits - 1.5)
    scores = np.column_stack([logits, np.zeros(count), np.full(count, -30)])
    return scores, np.where(right, 0, 1), easy


@pytest.mark.filterwarnings("ignore:Too few rows")
@pytest.mark.parametrize("per_class", [False, True])
@pytest.mark.parametrize("easy_weight", [None, 0, 1e-6])
def test_repeated_or_weightless_rows_do_not_flatter_a_threshold(per_class, easy_weight):
    scores, y, easy = two_kinds_of_rows(6000, 0)
    weights = None if easy_weight is None else np.where(easy, easy_weight, 1)
    rows, target = labelled(y, given_weights=weights), LABELS.uncalibrated()
    claims = LABELS.claims(target, target.probabilities(scores), rows)
    repeated = easy if weights is None else None
    target = with_thresholds(target, claims, rows, 0.85, per_class, repeated)

    scores, y, easy = two_kinds_of_rows(40_000, 1)
    accepted = target.accepted(target.probabilities(scores)) & ~easy
    assert 0.84 < np.mean(y[accepted] == 0) < 0.89


def test_with_too_few_new_texts_all_rows_set_the_threshold():
    scores, y, _ = two_kinds_of_rows(2000, 0)
    rows, target = labelled(y), LABELS.uncalibrated()
    claims = LABELS.claims(target, target.probabilities(scores), rows)
    with pytest.warns(InputWarning, match="Only 12 of the texts"):
        found = with_thresholds(target, claims, rows, 0.9, repeated=np.arange(2000) >= 12)
    assert found.threshold == with_thresholds(target, claims, rows, 0.9).threshold > 0
