"""`auto` at quality "high", on a tiny random encoder."""

import json
import os
import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

pytest.importorskip("onnxruntime")

from tests.neural.transformer.tiny import WORDS, save_tiny_encoder, tiny_encoder
from textprior import Auto, InputError, TextClassifier, load
from textprior.features.encoder.encoding import TextEncoding
from textprior.features.encoder.fetching import EncoderFiles
from textprior.inference.encoder import Encoder
from textprior.inference.featurizers.base import Key
from textprior.inference.featurizers.encoder import kernel
from textprior.runtime import errors
from textprior.runtime.budget import OutOfTime
from textprior.runtime.errors import InputWarning
from textprior.tasks.demo import synthetic_reviews
from textprior.training.auto import encoding
from textprior.training.auto.views.encoder import KernelRidge

pytestmark = pytest.mark.filterwarnings("ignore:.*are cut for it")

ROWS = synthetic_reviews(160).with_columns(title="product")
ODD = pl.concat([ROWS[:3], ROWS[:3].with_columns(text=pl.Series(["", " \u200b", "It's 日本 😀"]))])


def high(**options):
    return TextClassifier(model=Auto(quality="high", encoder=tiny_encoder()), **options)


def settings_of(classifier):
    return classifier.trained_.model.describe()["settings"]


@pytest.fixture(scope="module")
def fitted():
    return high(text=["title", "text"], meta=["user"]).fit(
        ROWS[:100],
        ROWS["label"][:100],
        sample_weight=np.arange(100) % 3,
        dev=(ROWS[100:120], ROWS["label"][100:120]),
        unlabelled=ROWS[120:],
    )


def test_the_encoder_tells_apart_what_words_cannot():
    # The encoder's tokenizer drops accents, and no word or letter of the new texts was seen.
    texts = [f"{letter * size}" for size in range(2, 12) for letter in "ae"]
    first, second = high().fit(texts, [0, 1] * 10).predict_proba(["ááá", "ééé"])[:, 1]
    assert first < 0.3 < 0.7 < second


def test_naming_an_encoder_means_quality_high():
    named = TextClassifier(model=Auto(encoder=tiny_encoder())).fit(ROWS[:40], ROWS["label"][:40])
    both = high().fit(ROWS[:40], ROWS["label"][:40])
    np.testing.assert_array_equal(named.predict_proba(ODD), both.predict_proba(ODD))


def test_the_top_words_count_what_the_encoder_learnt():
    labels = np.arange(12) % 2
    texts = [f"{['awful', 'superb'][y]} {'xyz'[row % 3]}" for row, y in enumerate(labels)]
    model = high().fit(texts, labels).trained_.model
    [(first, weight), *_], [(second, _), *_] = model.describe()["top_words"]
    words = model.featurizers[Key("words", "text")]
    assert (first, second) == ("awful", "superb")
    assert weight > 2 * np.abs(model.weights[words.key][words.lexicon.find(["awful"])]).max()


@pytest.mark.parametrize("labels", ["five", "thirty", "several"])
def test_the_parts_add_up_and_a_row_scores_the_same_alone(fitted, labels):
    if labels == "thirty":
        fitted = high().fit(ROWS, np.arange(len(ROWS)) % 30)
    elif labels == "several":
        lists = [[word for word in ("the", "and", "is") if word in t.split()] for t in ROWS["text"]]
        fitted = high(multilabel=True).fit(ROWS, lists)
    assert "encoder kernel" in settings_of(fitted)["views"]
    for one in fitted.explain(ODD):
        words = sum(text.weights.sum() for text in one.texts)
        fields = sum(field.weight for field in one.fields)
        assert one.base + words + fields == pytest.approx(one.score, abs=1e-4)
    alone = [fitted.predict_proba(ODD[row : row + 1])[0] for row in range(len(ODD))]
    np.testing.assert_allclose(fitted.predict_proba(ODD), alone, atol=1e-6)


def test_words_get_their_integrated_gradients(fitted):
    featurizer = fitted.trained_.model.featurizers[Key("encoder", "text")]
    row = fitted.trained_.schema.dataset(ROWS[:1].with_columns(text=pl.lit("so good and sweet")))
    weights = np.random.default_rng(0).normal(size=len(featurizer.offset))
    found = featurizer.attribute(row, featurizer.transform(row), weights)["text"]

    states = featurizer.encoders[0].token_states(row.texts["text"][0], 1)[1].astype(float)
    parts = (states - featurizer.centre) * featurizer.scale
    parts = parts / np.linalg.norm(parts.sum(axis=0)) @ featurizer.basis

    def score(points):
        return np.hstack([points, kernel(points, featurizer.landmarks)]) @ weights

    path = np.linspace(0.0025, 0.9975, 200)[:, None] * parts.sum(axis=0)
    slow = np.array([np.mean(score(path + 1e-6 * part) - score(path)) / 1e-6 for part in parts])
    np.testing.assert_allclose(found - found.mean(), slow - slow.mean(), atol=1e-3)


def test_the_kernel_view_is_kernel_ridge_regression(monkeypatch):
    learners, call = [], KernelRidge.__call__
    monkeypatch.setattr(KernelRidge, "__call__", lambda s, w: learners.append(s) or call(s, w))
    rows = ROWS[:60].with_columns(label=np.arange(60) % 2)
    classifier = high().fit(rows, rows["label"], sample_weight=1 + np.arange(60) % 3)
    featurizer, learner = classifier.trained_.model.featurizers[Key("encoder", "text")], learners[0]
    values = featurizer.transform(classifier.trained_.schema.dataset(rows)).values
    folds, landmarks = learner.points.folds, featurizer.landmarks.astype(float)
    weights = folds.weights_of(folds.splits[0][0])
    targets = np.eye(2)[folds.y] - np.average(np.eye(2)[folds.y], axis=0, weights=weights)
    K, own = values[:, learner.skipped :], kernel(landmarks, landmarks) + 0.01 * np.eye(60)
    slow = K @ np.linalg.solve(K.T * weights @ K + 3 * own, K.T * weights @ targets)
    found = values @ call(learner, weights)[1].weights / learner.points.logit_scale
    np.testing.assert_allclose(found, slow, atol=2e-3)


def test_the_file_holds_the_encoder_once_and_predicts_without_torch(fitted, tmp_path):
    fitted.save(path := tmp_path / "m.tprior")
    for again in (load(path), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_allclose(again.predict_proba(ODD), fitted.predict_proba(ODD), atol=1e-7)
        title, text = (
            again.trained_.model.featurizers[Key("encoder", c)] for c in ("title", "text")
        )
        assert title.encoders[0] is text.encoders[0]
    script = """import json, sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "onnx", "huggingface_hub"]))
from textprior import Predictor
print(Predictor.load(sys.argv[1]).predict_proba(json.loads(sys.argv[2])).tolist())"""
    rows, cache = json.dumps(ODD.to_dicts()), tmp_path / "cache"
    command = [sys.executable, "-c", script, path, rows]
    out = subprocess.check_output(command, env=os.environ | {"TEXTPRIOR_CACHE": str(cache)})
    np.testing.assert_allclose(json.loads(out), fitted.predict_proba(ODD), atol=1e-6)
    assert not cache.exists()


@pytest.mark.parametrize(("place", "windows"), [(0, 1), (-1, 4)])
def test_long_texts_are_read_further_where_that_validates_better(place, windows):
    random, labels = np.random.default_rng(0), np.arange(120) % 2
    words = random.choice(["the", "food", "was", "and", "is", "it"], (120, 3, 46)).astype(object)
    words[:, place, 10:30] = np.where(labels, "good", "awful")[:, None]
    # The later windows of a text that is told by its first say the opposite, at random.
    words[:, 1, :40] = np.where(random.random(120) < 0.5, "good", "awful")[:, None]
    classifier = high().fit([" ".join(row.ravel()) for row in words], labels)
    assert settings_of(classifier)["windows"] == windows


def fillers(count, seed=0):
    words = np.random.default_rng(seed).choice(WORDS[:10], (count, 6))
    return [" ".join(row) for row in words]


@pytest.mark.parametrize(("telling", "depth"), [(0, 1), (1, 2)])
def test_upper_layers_are_run_only_where_they_validate_better(monkeypatch, telling, depth):
    """The label is a function of one layer's mean state, and the other layer is noise."""
    monkeypatch.setattr(encoding, "_ROWS_TO_COMPARE_LAYERS", 200)
    texts, vectors = fillers(300), TextEncoding.vectors
    states = EncoderFiles.find(tiny_encoder()).build().vectors(texts, 1)[:, 16 * telling]
    labels = states > np.median(states)

    def with_noise(self, *arguments):
        found = vectors(self, *arguments)
        other = found[:, 16 * (1 - telling) :][:, :16]
        other[:] = np.random.default_rng(0).normal(size=other.shape)
        return found

    monkeypatch.setattr(TextEncoding, "vectors", with_noise)
    classifier = high().fit(texts, labels)
    [encoder] = classifier.trained_.model.featurizers[Key("encoder", "text")].encoders
    assert settings_of(classifier)["layers"] == encoder.layers[-1] == depth
    if depth == 1:
        assert classifier.score(texts, labels) > 0.9


def test_a_layer_must_validate_as_well_as_the_best_and_not_only_the_last(monkeypatch, tmp_path):
    errors_by_depth = iter([1.001, 0.99, 1.0])  # of layers 4, 5 and 6
    monkeypatch.setattr(encoding, "_ROWS_TO_COMPARE_LAYERS", 50)
    monkeypatch.setattr(encoding, "_kernel_ridge_error", lambda *_: next(errors_by_depth))
    model = Auto(encoder=save_tiny_encoder(tmp_path, layers=6))
    classifier = TextClassifier(model=model).fit(fillers(60), np.arange(60) % 2)
    assert settings_of(classifier)["layers"] == 5


@pytest.mark.parametrize(("rare", "encoded"), [(0, 300), (5, 900)])
def test_encoding_stops_at_a_flat_learning_curve_unless_a_class_is_rare(monkeypatch, rare, encoded):
    monkeypatch.setattr(encoding, "_FIRST_ROWS", 300)
    monkeypatch.setattr(encoding, "_FEWEST_ROWS_A_CLASS", 20)
    monkeypatch.setattr(encoding, "_LEAST_GAIN", 0.05)
    windows, means = [], Encoder.means
    monkeypatch.setattr(Encoder, "means", lambda s, batch: windows.extend(batch) or means(s, batch))
    labels = np.arange(900) % 2
    texts = [
        f"{['awful', 'superb'][y]} {rest}" for y, rest in zip(labels, fillers(900), strict=True)
    ]
    noisy = np.where(np.random.default_rng(0).random(900) < 0.3, 1 - labels, labels)
    noisy[:rare] = 2
    classifier = high().fit(texts, noisy)
    assert len(windows) == pytest.approx(encoded, abs=5)
    assert classifier.summary_["validation_rows"] == encoded
    assert classifier.score(texts, labels) > 0.9


def test_the_learning_curve_is_of_true_leave_one_out_errors():
    random = np.random.default_rng(0)
    points, targets = random.normal(size=(20, 4)), random.normal(size=(20, 2))
    slow = []
    for row in range(20):
        X, Y = np.delete(points, row, axis=0), np.delete(targets, row, axis=0)
        weights = np.linalg.solve(X.T @ X + encoding._CURVE_RIDGE * np.eye(4), X.T @ Y)
        slow.append(np.sum((targets[row] - points[row] @ weights) ** 2))
    np.testing.assert_allclose(encoding._ridge_errors(points, targets), slow)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("这个东西很好", "100% of the tokens in 'text' are unknown"),
        ("good " * 300, "8 of the 8 texts"),
    ],
)
def test_what_the_encoder_cannot_read_is_warned_of(text, message):
    with pytest.warns(InputWarning, match=message):
        high().fit([text * size for size in range(1, 9)], [0, 1] * 4)


def test_an_encoder_that_is_too_slow_for_the_budget_is_left_out(monkeypatch):
    def too_slow(self, windows, budget):
        assert budget.deadline is not None
        raise OutOfTime

    monkeypatch.setattr(TextEncoding, "_encode", too_slow)
    with pytest.warns(InputWarning, match="too short to encode 'text'"):
        classifier = high(time_budget=600).fit(ROWS[:40], ROWS["label"][:40])
    assert "encoder" not in settings_of(classifier)


def test_bad_settings_and_a_missing_extra_are_refused(monkeypatch):
    with pytest.raises(InputError, match="no quality 'best'"):
        TextClassifier(model=Auto(quality="best")).fit(ROWS, ROWS["label"])
    with pytest.raises(InputError, match="hub, or a folder"):
        TextClassifier(model=Auto(encoder=3)).fit(ROWS, ROWS["label"])
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"onnxruntime.*pip install.*\[high\]"):
        high().fit(ROWS, ROWS["label"])


def test_without_an_encoder_neither_torch_nor_onnx_is_loaded():
    script = """
import sys, textprior
textprior.TextClassifier().fit(["good", "bad"] * 5, [1, 0] * 5).explain(["good"])
sys.exit("torch" in sys.modules or "onnxruntime" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
