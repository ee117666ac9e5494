import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn import metrics

from tests.training.jobs import result_of
from tests.training.late import with_a_late_label
from textprior import Auto, Linear, TextClassifier, load
from textprior.inference.dataset import Dataset
from textprior.labels.several import MultiLabel
from textprior.training.auto import collapse
from textprior.validation import pooled_logistic

pytestmark = pytest.mark.filterwarnings("ignore::textprior.runtime.errors.InputWarning")
TAGS = np.array(["billing", "crash", "login", "vip"])


def tickets(rows, seed):
    """Three tags show in the text, and the last only in who wrote it."""
    random = np.random.default_rng(seed)
    user = random.integers(20, size=rows)
    y = np.column_stack([random.random((rows, 3)) < [0.4, 0.2, 0.06], user < 5])
    texts = [
        " ".join([*TAGS[:3][row[:3]], *(f"w{word}" for word in random.integers(200, size=5))])
        for row in y
    ]
    return {"text": texts, "user": user}, [TAGS[row].tolist() for row in y]


MODELS = {"auto": Auto(), "groups": Linear(penalty="lsi", l2=0.05, group_l2=0.01)}


@pytest.mark.parametrize("kind", MODELS)
def test_tags_are_learnt_from_text_and_metadata(kind, tmp_path):
    classifier = TextClassifier(meta="user", multilabel=True, model=MODELS[kind])
    classifier.fit(*tickets(500, 0)).save(tmp_path / "m")
    rows, labels = tickets(200, 1)
    predicted = load(tmp_path / "m").predict(rows)
    assert (
        np.mean([list(given) == own for given, own in zip(predicted, labels, strict=True)]) > 0.95
    )
    assert classifier.summary_["score"] > 0.95 > classifier.summary_["text_only"]


@pytest.mark.parametrize(("most_weights", "tolerance"), [(10**6, 0.003), (1_500, 0.2)])
def test_the_collapsed_model_equals_the_head_on_its_views(most_weights, tolerance, monkeypatch):
    monkeypatch.setattr(collapse, "_MOST_SPARSE_WEIGHTS", most_weights)
    classifier = TextClassifier(meta="user", multilabel=True)
    result = result_of(classifier, *tickets(300, 0), dev=tickets(50, 1))
    validation = result.validation
    scores = result.trained.model.score(validation.rows)
    assert np.abs(scores - validation.scores).mean() < tolerance


@pytest.mark.parametrize("kind", MODELS)
def test_a_table_may_have_one_label(kind):
    rows, labels = tickets(100, 0)
    labels = [[tag for tag in own if tag == "billing"] for own in labels]
    classifier = TextClassifier(multilabel=True, model=MODELS[kind]).fit(rows, labels)
    assert classifier.predict(["billing w1 w2 w3", "w1 w2 w3"]).tolist() == [["billing"], []]


def held_rows(rows=3000, seed=0):
    random = np.random.default_rng(seed)
    logits = random.normal([-1, -3, -5], 2, size=(rows, 3))
    y = random.random(logits.shape) < 1 / (1 + np.exp(-logits))
    return Dataset({"text": np.full(rows, "")}, {}, y), logits


@pytest.mark.parametrize("metric", ["micro_f1", "macro_f1"])
def test_calibration_undoes_a_distortion_and_cutoffs_beat_one_half(metric):
    objective, (rows, logits) = MultiLabel(list("abc"), metric), held_rows()
    target = objective.calibrate(logits / 4 + 1, rows, objective.class_shares(rows))
    new, logits = held_rows(seed=1)
    probabilities = target.probabilities(logits / 4 + 1)
    assert np.abs(probabilities - 1 / (1 + np.exp(-logits))).mean() < 0.015
    score, average = objective.measure(target, probabilities, new), metric.removesuffix("_f1")
    assert score == pytest.approx(
        metrics.f1_score(new.y, target.decide(probabilities), average=average)
    )
    assert score > metrics.f1_score(new.y, probabilities > 0.5, average=average)


def test_newtons_method_finds_what_a_plain_minimiser_does(monkeypatch):
    monkeypatch.setattr(pooled_logistic, "_LEAST_GAIN", 1e-7)
    rows, logits = held_rows(400)
    x = (logits - logits.mean(axis=0)) / np.sqrt(logits.var(axis=0).mean())

    def cost(flat):
        shared, own = flat[:2], flat[2:].reshape(2, 3)
        z = (1 + shared[0] + own[0]) * x + shared[1] + own[1]
        penalty = [5, 0.3] @ shared**2 + [100, 3] @ (own**2).sum(axis=1)
        return np.sum(np.logaddexp(0, z) - rows.y * z) + penalty / 2

    best = minimize(cost, np.zeros(8)).x
    [slopes], intercepts = pooled_logistic.fit_pooled(
        [x.T], rows.y, rows.w, np.ones(1), np.zeros(3)
    )
    np.testing.assert_allclose(slopes, 1 + best[0] + best[2:5], atol=2e-3)
    np.testing.assert_allclose(intercepts, best[1] + best[5:], atol=2e-3)


@pytest.mark.parametrize("model", [Auto(), Linear(penalty="ridge")], ids=["auto", "linear"])
def test_a_label_that_only_the_latest_rows_have_is_not_given_to_all(model):
    frame = with_a_late_label(900)
    with pytest.warns(UserWarning, match="Only the latest rows have 'late'"):
        classifier = TextClassifier(multilabel=True, model=model)
        classifier.fit(frame, frame["label"], times=frame["time"])
    new = with_a_late_label(200, since=0, seed=1)
    assert classifier.score(new, new["label"]) > 0.95
