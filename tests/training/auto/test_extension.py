"""A featurizer and a view that the source knows nothing of."""

from dataclasses import dataclass

import numpy as np
import pytest

from textprior import TextClassifier, load
from textprior.inference.featurizers.base import FeatureBlock, Featurizer
from textprior.training.auto import recipe
from textprior.training.auto.folds import Term
from textprior.training.auto.views.base import View


@dataclass(frozen=True, eq=False)
class Shouting(Featurizer):
    """Tokens are lower-cased, so no other featurizer can see this."""

    kind = "shouting"
    usual: float

    def transform(self, data):
        shouts = [[text.isupper() - self.usual] for text in data.texts[self.column]]
        return FeatureBlock(np.float32(shouts))


def shouting_features(features):
    for name, texts in features.train.texts.items():
        features.add(Shouting(name, float(np.mean([text.isupper() for text in texts]))))


def class_means(inputs):
    def learner(weights):
        labels = inputs.folds.indicators(weights)
        return [
            Term(key, 10 * (labels.T @ block.values).T / labels.sum(axis=0))
            for key, block in inputs.features.of("shouting").items()
        ]

    return inputs.cross_fit(learner)


def test_a_new_featurizer_and_view_train_explain_save_and_load(monkeypatch, tmp_path):
    random = np.random.default_rng(0)
    angry = random.random(300) < 0.4
    texts = [" ".join(f"w{word}" for word in random.integers(50, size=6)) for _ in angry]
    texts = [text.upper() if shouts else text for text, shouts in zip(texts, angry, strict=True)]
    assert TextClassifier().fit(texts[:200], angry[:200]).score(texts[200:], angry[200:]) < 0.75

    with monkeypatch.context() as patch:
        patch.setattr(recipe, "FEATURIZERS", [*recipe.FEATURIZERS, shouting_features])
        patch.setattr(recipe, "VIEWS", [*recipe.VIEWS, View("class means", class_means)])
        TextClassifier().fit(texts[:200], angry[:200]).save(tmp_path / "m.tprior")

    loaded = load(tmp_path / "m.tprior")
    assert loaded.score(texts[200:], angry[200:]) == 1
    assert "class means" in loaded.inspect()["settings"]["views"]
    [why] = loaded.explain(["W1 W2"])
    assert why.prediction is True and (why.texts[0].weights > 0).all()
    assert why.base + why.texts[0].weights.sum() == pytest.approx(why.score, abs=1e-4)
