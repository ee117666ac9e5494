import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from tests.training.linear.samples import WORDS, reviews
from textprior import Linear, TextClassifier, load

ODD_ROWS = pl.DataFrame(
    {
        "text": ["Great great, the box CAME broken!", "", "never seen 🙂", "很好 great"],
        "title": ["awful", "fine", "", ""],
        "shop": ["good shop", None, "new shop", "bad shop"],
        "tags": [["a", "z"], [], ["b"], ["a", "b", "c"]],
    }
)


@pytest.fixture(scope="module", params=[(2, "tfidf"), (3, "tfidf"), (3, "counts")], ids=str)
def fitted(request):
    classes, features = request.param
    frame = reviews(classes=classes)
    model = Linear(features=features, l1=0, l2=0.1, group_l2=0.01)
    classifier = TextClassifier(["text", "title"], ["shop", "tags"], model=model)
    return classifier.fit(frame, frame["label"])


def test_contributions_add_up_to_the_score(fitted):
    model, data = fitted.trained_.model, fitted.trained_.schema.dataset(ODD_ROWS)
    scores = model.score(data)
    directions = np.random.default_rng(0).normal(size=scores.shape)
    for why, score, direction in zip(
        model.explain(data, directions), scores, directions, strict=True
    ):
        words = sum(marks.weights.sum() for marks in why.marks)
        total = why.base + sum(why.fields.values()) + words
        assert total == pytest.approx(score @ direction, abs=1e-5)
        assert all(len(marks.spans) == len(marks.weights) for marks in why.marks)


def test_credit_goes_to_the_telling_words_and_the_field_that_earned_it(fitted):
    model, data = fitted.trained_.model, fitted.trained_.schema.dataset(ODD_ROWS.head(1))
    direction = (fitted.classes_ == "good") * 1.0 - (fitted.classes_ == "bad")
    [why] = model.explain(data, direction[None])
    marks = why.marks[0]
    assert ODD_ROWS["text"][0][slice(*marks.spans[marks.weights.argmin()])] == "broken"
    assert ODD_ROWS["text"][0][slice(*marks.spans[marks.weights.argmax()])].lower() == "great"
    lost = (model.score(data) - model.score(data.blank("shop")))[0] @ direction
    assert why.fields["shop"] == pytest.approx(lost, abs=1e-5) and lost > 0


def test_a_row_scores_the_same_alone_saved_and_pickled(fitted, tmp_path):
    together = fitted.predict_proba(ODD_ROWS)
    alone = np.vstack([fitted.predict_proba(ODD_ROWS[row]) for row in range(len(ODD_ROWS))])
    np.testing.assert_allclose(alone, together, atol=1e-6)
    fitted.save(tmp_path / "m.tprior")
    for copy in load(tmp_path / "m.tprior"), pickle.loads(pickle.dumps(fitted)):
        assert np.array_equal(copy.predict_proba(ODD_ROWS), together)
        assert copy.trained_.model.describe() == fitted.trained_.model.describe()


def test_top_words_and_category_vectors_point_to_their_class(fitted):
    model = fitted.trained_.model
    shops = model.categories()["shop"]
    for place, label in enumerate(fitted.classes_):
        words, weights = zip(*model.describe()["top_words"][place], strict=True)
        assert {word.split(": ")[1] for word in words[:4]} <= set(WORDS[label])
        assert list(weights) == sorted(weights, reverse=True)
        assert not any("." in word for word in words)
        assert shops.vectors[shops.names.index(f"{label} shop")].argmax() == place


def test_loading_and_predicting_leave_the_training_libraries_alone(tmp_path):
    frame = reviews(20)
    TextClassifier(model=Linear(penalty="lasso")).fit(frame, frame["label"]).save(tmp_path / "m")
    script = (
        "import sys, textprior; print(*textprior.load(sys.argv[1]).predict(['great superb']),"
        "*{'numba', 'tomotopy', 'sknetwork', 'sentencex'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "m"], text=True)
    assert output.split() == ["good"]
