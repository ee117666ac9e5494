"""Class names and unlabelled rows as evidence."""

import numpy as np
import pytest
from sklearn.neighbors import kneighbors_graph

from textprior import TextClassifier
from textprior.runtime.budget import Budget
from textprior.runtime.errors import InputWarning
from textprior.training.auto.views.discriminant import SelfTraining, neighbour_graph
from textprior.training.classes import name_as_text

RANDOM = np.random.default_rng(0)
TOPICS = ["".join(RANDOM.choice(list("bcdfgklmnprst"), 6)) for _ in range(3 * 12)]
TOPICS = np.array(TOPICS).reshape(3, 12)


def texts_of(labels, words, seed):
    random = np.random.default_rng(seed)
    return [" ".join(random.choice(TOPICS[label, words], 4)) for label in labels]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("card_arrival", "card arrival"),
        ("LostOrStolen", "lost or stolen"),
        ("ATM-fee/2", "atm fee 2"),
        ("体育", "体育"),
        *((code, "") for code in ("A12", "3", "LABEL_0", "true", "class b")),
    ],
)
def test_a_name_is_a_text_where_it_has_words(name, text):
    assert name_as_text(name) == text


def test_class_names_count_as_evidence():
    texts = ["it never came", "still waiting", "my money back", "undo that payment"]
    classifier = TextClassifier().fit(texts, ["late_delivery"] * 2 + ["refund_request"] * 2)
    assert classifier.predict(["delivery", "refund"]).tolist() == [
        "late_delivery",
        "refund_request",
    ]


def test_a_pool_teaches_words_that_no_labelled_row_has():
    labels, new = np.arange(9) % 3, np.arange(60) % 3
    texts, unseen = texts_of(labels, slice(4), 1), texts_of(new, slice(4, 12), 2)
    pool = texts_of(np.arange(300) % 3, slice(12), 3)
    alone = TextClassifier().fit(texts, labels)
    pooled = TextClassifier().fit(texts, labels, unlabelled=pool)
    assert alone.score(unseen, new) < 0.7 and pooled.score(unseen, new) > 0.95
    assert pooled.summary_["rows"] == pooled.summary_["validation_rows"] == 9


def test_guessed_labels_do_not_flatter_the_validation():
    topics = np.arange(90) % 3
    texts, noise = texts_of(topics, slice(12), 4), np.random.default_rng(5).permutation(topics)
    pool = [*texts, *(f"{text} ." for text in texts)]
    assert TextClassifier().fit(texts, noise, unlabelled=pool).summary_["score"] < 0.55


def test_a_pool_that_cannot_help_is_warned_of():
    labels = np.arange(30) % 3
    texts = texts_of(labels, slice(12), 6)
    with pytest.warns(InputWarning, match="not used: 0 of them have a new text"):
        TextClassifier().fit(texts, labels, unlabelled=texts)


def test_the_graph_links_nearest_neighbours():
    points = np.random.default_rng(0).normal(size=(1200, 5)).astype(np.float32)
    links = kneighbors_graph(points, 10, metric="cosine").toarray()
    links += links.T
    slow = links / links.sum(axis=1, keepdims=True)
    assert np.abs(neighbour_graph(points, Budget()).toarray() - slow).sum() < 1


@pytest.mark.parametrize("rows_a_class", [1, 8])
@pytest.mark.parametrize("pool_classes", [6, 8])
def test_a_pools_outside_rows_get_no_guess_and_the_others_do(rows_a_class, pool_classes):
    random, labelled = np.random.default_rng(0), np.arange(6 * rows_a_class) % 6
    clusters = np.append(labelled, np.arange(40 * pool_classes) % pool_classes)
    points = (np.eye(20)[clusters] + random.normal(0, 0.1, (len(clusters), 20))).astype("f4")
    guess = SelfTraining.over(points, len(labelled), Budget())
    guessed = guess(np.eye(6, dtype="f4")[labelled])[1].any(axis=1)
    assert guessed[clusters < 6].mean() > 0.9
    assert guessed[clusters >= 6].sum() <= 0.2 * np.sum(clusters >= 6)
