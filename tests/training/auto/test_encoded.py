"""`auto` with a frozen encoder as one more view."""

import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from tests.neural.transformer.tiny import tiny_encoder
from textprior import Auto, InputError, TextClassifier, load
from textprior.inference.featurizers.base import Key
from textprior.inference.sparse import dense
from textprior.runtime.budget import Budget
from textprior.runtime.errors import InputWarning
from textprior.tasks.demo import synthetic_reviews

pytestmark = pytest.mark.filterwarnings("ignore:.*middles are cut")

KEY = Key("torch encoder", "text")
ROWS = synthetic_reviews(160).with_columns(title="product")
ODD = pl.concat([ROWS[:3], ROWS[:3].with_columns(text=pl.Series(["", " \u200b", "It's 日本 😀"]))])


def with_encoder(**options):
    return TextClassifier(model=Auto(encoder=tiny_encoder()), **options)


def views_of(classifier):
    return classifier.trained_.model.describe()["settings"]["views"]


@pytest.fixture(scope="module")
def fitted():
    classifier = with_encoder(text=["title", "text"], meta=["user"])
    return classifier.fit(ROWS[:120], ROWS["label"][:120], dev=(ROWS[120:], ROWS["label"][120:]))


def test_the_encoder_tells_apart_what_words_cannot():
    # The encoder's tokenizer drops accents, and no word or letter of the new texts was seen.
    classifier = with_encoder().fit(["aaa", "eee"] * 30, [0, 1] * 30)
    assert "encoder" in views_of(classifier)
    first, second = classifier.predict_proba(["ááá", "ééé"])[:, 1]
    assert first + 0.1 < second


def test_a_vector_is_the_mean_of_the_states(fitted):
    transformers = pytest.importorskip("transformers")
    inputs = transformers.AutoTokenizer.from_pretrained(tiny_encoder())(
        "so good", return_tensors="pt"
    )
    states = transformers.AutoModel.from_pretrained(tiny_encoder())(**inputs)[0][0, 1:-1]
    mean = states.mean(dim=0).detach().numpy()
    found = fitted.trained_.model.featurizers[KEY].encoder.vectors(
        np.array(["so good", ""], object)
    )
    np.testing.assert_allclose(found, [mean / np.linalg.norm(mean), 0 * mean], atol=1e-5)


@pytest.mark.parametrize("classes", [5, 30])
def test_the_parts_still_sum_to_the_score(fitted, classes):
    if classes == 30:
        fitted = with_encoder().fit(ROWS, np.arange(len(ROWS)) % classes)
    assert abs(dense(fitted.trained_.model.weights[KEY])).max() > 0.001
    for one in fitted.explain(ODD):
        words = sum(text.weights.sum() for text in one.texts)
        fields = sum(field.weight for field in one.fields)
        assert one.base + words + fields == pytest.approx(one.score, abs=1e-4)


def test_the_encoder_is_saved_in_the_model(fitted, tmp_path):
    fitted.save(tmp_path / "m")
    for copy in (load(tmp_path / "m"), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_allclose(copy.predict_proba(ODD), fitted.predict_proba(ODD), atol=1e-6)


def test_an_encoder_that_is_too_slow_for_the_budget_is_soon_left_out(monkeypatch):
    classifier, rows = with_encoder(time_budget=100), []
    from textprior.neural.transformer import pooled

    def pool(self, texts):
        rows.append(len(texts))
        return np.zeros((len(texts), self.width))

    monkeypatch.setattr(pooled.PooledEncoder, "_pool", pool)
    monkeypatch.setattr(pooled, "monotonic", lambda: 10.0 * sum(rows))
    monkeypatch.setattr(Budget, "remaining", 100.0)
    with pytest.warns(InputWarning, match="too short for the encoder"):
        classifier.fit(ROWS, ROWS["label"])
    assert rows == [16]
    assert "encoder" not in views_of(classifier)
    assert KEY not in classifier.trained_.model.featurizers


def test_what_is_no_encoder_is_refused(tmp_path):
    pytest.importorskip("transformers")
    for encoder, message in [(3, "hub, or a folder"), (tmp_path, "config.json")]:
        with pytest.raises(InputError, match=message):
            TextClassifier(model=Auto(encoder=encoder)).fit(ROWS, ROWS["label"])


def test_without_an_encoder_torch_is_not_loaded():
    script = """
import sys, textprior
textprior.TextClassifier().fit(["good", "bad"] * 5, [1, 0] * 5).explain(["good"])
sys.exit("torch" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
