"""The encoder runs only on the rows that the other views are unsure of."""

import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

pytest.importorskip("onnxruntime")

from tests.neural.transformer.tiny import tiny_encoder
from tests.training.topics import tickets
from textprior import Auto, InputError, Predictor, TextClassifier, load
from textprior.inference.cascade import Cascade, UnsureGate, doubt
from textprior.inference.dataset import Dataset, objects
from textprior.inference.encoder import Encoder
from textprior.labels.one_class import OneClass
from textprior.training.auto.cascade import choose_cut

pytestmark = pytest.mark.filterwarnings("ignore::textprior.runtime.errors.InputWarning")

FILLERS = ["the", "food", "was", "very", "and", "so", "is", "it", "this", "sweet"]
ACCENTS = [chr(code) for code in range(0x300, 0x330)]


def table(count, seed):
    """Words decide most rows. The others have a word that is new each time but for its accents."""
    random = np.random.default_rng(seed)
    labels, hard = random.integers(2, size=count), random.random(count) < 0.25
    texts = []
    for label, is_hard in zip(labels, hard, strict=True):
        word = ["awful", "superb"][label]
        if is_hard:
            word = "".join(
                letter + "".join(random.choice(ACCENTS, 6)) for letter in "ae"[label] * 3
            )
        texts.append(" ".join([word, *random.choice(FILLERS, 4)]))
    return pl.DataFrame({"text": texts, "label": labels})


ROWS, NEW = table(1200, 0), table(200, 1)


def high(encode="auto", **options):
    return TextClassifier(model=Auto(encoder=tiny_encoder(), encode=encode), **options)


@pytest.fixture(scope="module")
def fitted():
    return high().fit(ROWS, ROWS["label"], dev=(NEW, NEW["label"]))


@pytest.fixture
def encoded(monkeypatch):
    """The texts that reach an encoder."""
    seen, vectors = [], Encoder.vectors
    monkeypatch.setattr(
        Encoder,
        "vectors",
        lambda self, texts, *rest: seen.extend(texts) or vectors(self, texts, *rest),
    )
    return seen


def test_only_unsure_rows_are_encoded_and_nothing_is_lost(fitted, encoded):
    model, data = fitted.trained_.model, fitted.trained_.schema.dataset(NEW)
    right = fitted.predict(NEW) == NEW["label"].to_numpy()
    assert len(encoded) < 0.4 * len(NEW)
    assert model.describe()["settings"]["encoded_share"] == pytest.approx(len(encoded) / len(NEW))
    cheap, whole = (
        np.mean(s.score(data).argmax(1) == NEW["label"].to_numpy())
        for s in (model.first, model.full)
    )
    assert cheap + 0.03 < whole <= right.mean() + 0.005


def test_the_score_and_the_temperature_are_of_the_answers_that_are_given(fitted):
    trained = fitted.trained_
    rows = trained.labels.attach(trained.schema.dataset(NEW), NEW["label"])
    target = trained.labels.calibrate(trained.model.score(rows), rows, np.full(2, 0.5))
    assert trained.target.temperature == pytest.approx(target.temperature, rel=0.02)
    assert fitted.summary_["score"] == pytest.approx(fitted.score(NEW, NEW["label"]))


def test_a_row_is_answered_and_explained_the_same_alone(fitted):
    rows = NEW[:30]
    together = fitted.predict_proba(rows)
    alone = [fitted.predict_proba([text])[0] for text in rows["text"]]
    np.testing.assert_allclose(together, alone, atol=1e-6)
    model, data = fitted.trained_.model, fitted.trained_.schema.dataset(rows)
    passed = model.gate(data, model.first.score(data))
    assert 0 < passed.sum() < len(rows)
    for one, is_encoded in zip(fitted.explain(rows), passed, strict=True):
        words = sum(text.weights.sum() for text in one.texts)
        assert one.base + words == pytest.approx(one.score, abs=1e-4)
        assert (one.approximate_share > 0) == is_encoded


def test_a_saved_model_skips_the_same_rows_and_holds_its_encoder_once(fitted, encoded, tmp_path):
    expected = fitted.predict_proba(NEW)
    first_time = encoded.copy()
    fitted.save(path := tmp_path / "m.tprior")
    for again in (load(path), Predictor.load(path), pickle.loads(pickle.dumps(fitted))):
        encoded.clear()
        np.testing.assert_allclose(again.predict_proba(NEW), expected, atol=1e-6)
        assert encoded == first_time
    state = fitted.trained_.model.state()
    assert state["first"]["featurizers"] == state["full"]["featurizers"] == []


@pytest.mark.parametrize(("encode", "rows"), [("all", ROWS), ("auto", ROWS[:300])])
def test_the_setting_or_too_few_rows_encode_every_row(encode, rows, encoded):
    classifier = high(encode).fit(rows, rows["label"])
    classifier.predict(NEW)
    assert len(encoded) == len(NEW)
    assert classifier.trained_.model.describe()["settings"]["encoded_share"] == 1


def test_several_labels_and_metadata_have_a_cascade_too():
    lists = [
        [["bad", "good"][y]] + ["sweet"] * ("sweet" in t) for t, y in ROWS["text", "label"].rows()
    ]
    rows = ROWS.with_columns(shop=np.arange(len(ROWS)) % 3)
    classifier = high(multilabel=True, meta=["shop"]).fit(rows, lists)
    assert isinstance(classifier.trained_.model, Cascade)
    assert 0.1 < classifier.trained_.model.describe()["settings"]["encoded_share"] < 0.6
    assert classifier.summary_["score"] > 0.95


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "log_loss"])
def test_the_cut_costs_about_a_fifth_of_a_point_on_new_rows(metric):
    def sample(seed, count=20_000):
        random = np.random.default_rng(seed)
        cheap = random.normal(0, 3, (count, 4))
        full = cheap + random.normal(0, 1, (count, 4))
        y = (full + random.gumbel(size=full.shape)).argmax(axis=1)
        return cheap, full, Dataset({"text": objects([""] * count)}, {}, y)

    cheap, full, rows = sample(0)
    cut = choose_cut(cheap, full, rows, replace(OneClass().fit(rows.y), metric=metric))
    cheap, full, rows = sample(1, 200_000)
    skipped = doubt(cheap, True) < cut
    mixed = np.where(skipped[:, None], cheap, full)
    assert skipped.mean() > 0.1
    assert np.mean(full.argmax(1) == rows.y) - np.mean(mixed.argmax(1) == rows.y) < 0.003


def test_another_value_of_the_setting_is_refused():
    with pytest.raises(InputError, match="'auto' or 'all'"):
        high("some").fit(ROWS, ROWS["label"])


def test_a_row_that_looks_novel_is_encoded_however_sure_it_is():
    scores = np.array([[9.0, 1, -10], [6, -3, -3], [9, 8.9, -17.9]])
    assert UnsureGate(0.01, True)(None, scores).tolist() == [False, False, True]
    assert UnsureGate(0.01, True, least_lead=7)(None, scores).tolist() == [False, True, True]


def test_few_rows_are_encoded_only_for_looking_novel():
    rows = tickets(1200, range(4), noise=0.1)
    trained = high().fit(rows, rows["label"]).trained_
    data, gate = trained.schema.dataset(tickets(1000, range(4), 1, 0.1)), trained.model.gate
    scores = trained.model.first.score(data)
    unsure = replace(gate, least_lead=0)(data, scores)
    assert gate.least_lead > 0 and np.mean(gate(data, scores) & ~unsure) < 0.05
