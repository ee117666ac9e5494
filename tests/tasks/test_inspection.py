import json

import numpy as np
import pytest

from tests.report.fitted import KINDS, TRAIN, fitted, ridge
from textprior import InputError, TextClassifier
from textprior.report.text import basis_leanings, training_facts
from textprior.tasks.inspect import inspection, nearest_categories


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_describes_itself_in_plain_json(kind):
    learnt = inspection(fitted(kind).trained_)
    assert json.loads(json.dumps(learnt, allow_nan=False)) == learnt
    assert list(learnt["top_words"]) == ["1", "2", "3", "4", "5"]
    assert dict(training_facts(learnt))["Trained on"] == "500 rows of 5 classes"


@pytest.mark.parametrize("kind", ["linear", "auto"])
def test_top_words_belong_to_their_class(kind):
    top = inspection(fitted(kind).trained_)["top_words"]
    words = {name: {one["word"] for one in found} for name, found in top.items()}
    assert {"superb", "excellent", "flawless", "perfect", "wonderful"} & words["5"] - words["1"]
    assert {"awful", "terrible", "useless", "broken", "faulty"} & words["1"] - words["5"]


def test_a_basis_lists_the_categories_that_use_it_most():
    trained = fitted("basis").trained_
    users, bases = trained.model.categories()["user"], inspection(trained)["bases"]
    assert len(bases) == 3
    for basis, shares in zip(bases, users.gamma.T, strict=True):
        first = basis["categories"]["user"][0]
        assert first["name"] == users.names[shares.argmax()]
        assert first["rows"] == (TRAIN["user"] == first["name"]).sum()
        assert basis["words"]
    assert inspection(fitted("direct").trained_)["bases"] == []


def test_a_basis_that_mutes_a_word_is_not_said_to_count_it_for_the_other_side(monkeypatch):
    trained = fitted("linear").trained_
    words = [["awful", 4, 0.9], ["superb", 4, 0.5], ["superb", 0, 0.2]]
    monkeypatch.setitem(trained.model.notes, "bases", [{"words": words}])
    assert basis_leanings(inspection(trained)["bases"][0]) == [
        ("less against 5", ["awful"]),
        ("more for 5", ["superb"]),
        ("less against 1", ["superb"]),
    ]


def test_nearest_categories_are_the_closest_others():
    trained = fitted("linear").trained_
    users = trained.model.categories()["user"]
    vectors = dict(zip(users.names, users.vectors, strict=True))
    expected = sorted(vectors, key=lambda name: np.linalg.norm(vectors[name] - vectors["u3"]))
    found = nearest_categories(trained, "User", " u3")
    assert [one["name"] for one in found["categories"]] == expected[1:9]
    with pytest.raises(InputError, match="has no category 'nobody' in 'user'"):
        nearest_categories(trained, "user", "nobody")


def test_chinese_ngrams_are_written_without_spaces():
    texts = [f"{text} {row}" for row in range(5) for text in ("冠军 très élevé", "股票 très âgé")]
    labels = ["a", "b"] * 5
    top = inspection(TextClassifier(model=ridge()).fit(texts, labels).trained_)["top_words"]
    assert {"冠军", "très élevé"} <= {one["word"] for one in top["a"]}
