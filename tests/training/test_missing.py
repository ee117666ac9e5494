"""A text with no known word gets the class shares."""

import numpy as np
import polars as pl
import pytest

from textprior import Auto, Linear, Predictor, TextClassifier, load
from textprior.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

UNKNOWN = ["", "?!", "qzxv jjkw", "Где мой заказ?", "注文はどこですか。", "qzxv " * 300]
RARE = ["subpoena served", "patent quarrel", "affidavit copy", "lawsuit notice", "gag injunction"]
SHARES = [0.5, 0.45, 0.05]


def tickets():
    """The rare class has short texts whose words no other text has."""
    things = [f"{a}{b}" for a in ("red", "big", "old", "new", "wet") for b in "abcdefghij"]
    texts = [f"why is the bill for my {thing} so high ?" for thing in things]
    texts += [f"where is the parcel with my {thing} now ?" for thing in things[:45]]
    labels = ["bill"] * 50 + ["parcel"] * 45 + ["rare"] * 5
    return pl.DataFrame({"text": texts + RARE, "label": labels})


@pytest.mark.parametrize("kind", ["auto", "linear", "passes"])
def test_an_unknown_text_gets_the_class_shares(kind, tmp_path):
    tickets().write_csv(table := tmp_path / "rows.csv")
    option = "--memory=500MB" if kind == "passes" else f"--model={kind}"
    assert main(["train", str(table), option, f"-o{tmp_path / 'm'}"]) == 0
    model = Predictor.load(tmp_path / "m")
    alone = np.vstack([model.predict_proba([text]) for text in UNKNOWN])
    np.testing.assert_allclose(alone, [SHARES] * len(UNKNOWN), atol=0.03)
    np.testing.assert_allclose(model.predict_proba(UNKNOWN * 5)[: len(UNKNOWN)], alone, atol=1e-6)
    assert model.predict(["why is this bill so high", "where is my parcel now"]).tolist() == [
        "bill",
        "parcel",
    ]
    if kind != "passes":  # which holds out too many of five rows to learn their words
        assert model.predict(RARE).tolist() == ["rare"] * 5
    why = load(tmp_path / "m").explain([UNKNOWN[2]])[0]
    assert why.base == pytest.approx(why.score, abs=1e-6)


def test_validation_does_not_count_unknown_texts_as_answered():
    rows = tickets()
    assert TextClassifier().fit(rows, rows["label"]).summary_["score"] == pytest.approx(0.95)


@pytest.mark.parametrize("model", [Auto(), Linear()], ids=["auto", "linear"])
def test_metadata_still_decides_beside_an_unknown_text(model):
    desks = ["accounts"] * 45 + ["post"] * 45 + ["front"] * 10
    rows = tickets().with_columns(desk=pl.Series(desks))
    classifier = TextClassifier(meta="desk", model=model).fit(rows, rows["label"])
    found = classifier.predict_proba(rows.with_columns(text=pl.lit("qzxv")))
    np.testing.assert_allclose(found.mean(axis=0), SHARES, atol=0.03)
    assert found[0, 0] > SHARES[0] > found[60, 0]


def test_empty_texts_are_learnt_where_training_has_many():
    empty = pl.DataFrame({"text": ["", "?", "...", "!"] * 10, "label": ["silent"] * 40})
    rows = pl.concat([tickets()[:95], empty])
    found = TextClassifier().fit(rows, rows["label"]).predict_proba(["", "qzxv"])
    assert found[0].argmax() == 2
    np.testing.assert_allclose(found[1], np.array([50, 45, 40]) / 135, atol=0.03)


def test_with_several_labels_an_unknown_text_gets_each_ones_share():
    rows = tickets()
    labels = [[label] + ["asks"] * (label != "rare") for label in rows["label"]]
    found = TextClassifier(multilabel=True).fit(rows, labels).predict_proba(["qzxv jjkw"])
    np.testing.assert_allclose(found[0], [0.95, *SHARES], atol=0.05)


def test_unknown_texts_with_no_labels_do_not_hold_the_other_rows_back():
    marks = np.random.default_rng(0).random((120, 2)) < 0.4
    tags = [[tag for tag, on in zip(("bug", "ui"), row, strict=True) if on] for row in marks]
    texts = [" ".join([*own, f"n{row}"]) for row, own in enumerate(tags)]
    model = TextClassifier(multilabel=True, model=Linear(penalty="ridge", l2=0.1)).fit(texts, tags)
    assert list(map(list, model.predict(texts))) == tags
    assert model.predict_proba(["qzxv"]).max() < 0.1
