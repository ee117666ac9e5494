"""Training from a list of classes, alone and beside labelled rows."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

from textprior import Auto, InputError, Linear, Predictor, TextClassifier, load
from textprior.runtime.errors import InputWarning

pytestmark = pytest.mark.filterwarnings("ignore:.*nothing was validated")

# Each class's description names the first two of its words, and never the others.
WORDS = {
    "billing": ["invoice", "payment", "overcharged", "receipt"],
    "delivery": ["parcel", "courier", "doorstep", "tracking"],
    "login": ["password", "account", "locked", "username"],
    "returns": ["refund", "exchange", "faulty", "unwanted"],
}
FILLERS = ["please", "help", "my", "today", "again", "with", "the", "hello", "urgent", "thanks"]
CLASSES = pl.DataFrame(
    {"label": list(WORDS), "text": [f"About the {one[0]} or {one[1]}." for one in WORDS.values()]}
)


def tickets(count, names=tuple(WORDS), seed=0, words=slice(None)):
    random, rows = np.random.default_rng(seed), []
    for row in range(count):
        name = names[row % len(names)]
        own = random.choice(WORDS[name][words], 2, replace=False)
        text = " ".join(random.permutation([*own, *random.choice(FILLERS, 4)]))
        rows.append({"text": text, "label": name, "shop": f"shop {random.integers(3)}"})
    return pl.DataFrame(rows)


def accuracy(classifier, rows):
    return float(np.mean(classifier.predict(rows) == rows["label"].to_numpy()))


DESCRIBED = tickets(80, seed=1, words=slice(2))
UNDESCRIBED = tickets(80, seed=1, words=slice(2, 4))


@pytest.fixture(scope="module")
def first():
    with pytest.warns(InputWarning, match=r"nothing was validated.*not probabilities"):
        return TextClassifier(target_precision=0.9).fit(classes=CLASSES)


def test_descriptions_alone_make_a_model(first):
    assert accuracy(first, DESCRIBED) == 1
    assert first.predict(["a question on billing", "my logins"]).tolist() == ["billing", "login"]
    summary = first.summary_
    assert (summary["rows"], summary["validation_rows"], summary["score"]) == (0, 0, None)
    assert summary["listed_classes"] == {"listed": 4, "described": 4, "without_rows": 4}


def test_no_precision_is_promised_until_calibrate(first):
    assert first.threshold_ is None
    table = first.predict_table(DESCRIBED)
    assert not table["accepted"].any() and table["novelty"].null_count() == len(table)

    sample, traffic = tickets(300, seed=2), tickets(300, seed=3)
    calibrated = first.calibrate(sample, sample["label"])
    scores = calibrated.evaluate(traffic, traffic["label"]).to_dict()
    assert scores["accuracy"] < 0.9 <= scores["precision"] and scores["coverage"] > 0.5
    assert calibrated.predict_table(DESCRIBED)["novelty"].null_count() == 0


def test_the_other_tasks_work_from_it(first, tmp_path):
    first.save(tmp_path / "m.tprior")
    served = Predictor.load(tmp_path / "m.tprior").predict_proba(DESCRIBED["text"].to_list())
    assert np.allclose(served, first.predict_proba(DESCRIBED), atol=1e-5)
    assert "invoice" in [one["word"] for one in first.inspect()["top_words"]["billing"]]
    assert "courier" in str(first.explain(["where is the courier"]))
    first.evaluate(DESCRIBED, DESCRIBED["label"]).report(tmp_path / "report.html")


def test_suggestions_reach_the_classes_that_it_is_sure_of(first):
    # No label bears its sureness out, so the rows of two classes must not be all that it asks for.
    sure = DESCRIBED.filter(pl.col("label").is_in(["billing", "login"]))
    unsure = UNDESCRIBED.filter(pl.col("label").is_in(["delivery", "returns"]))
    labels = first.suggest(pl.concat([sure, unsure]), 20, keep="label")["label"]
    assert set(labels) == set(WORDS)
    assert labels.is_in(["delivery", "returns"]).mean() > 0.5


def test_a_pool_teaches_words_that_no_description_has(first):
    pooled = TextClassifier().fit(classes=CLASSES, unlabelled=tickets(300))
    assert accuracy(first, UNDESCRIBED) < 0.5
    assert accuracy(pooled, UNDESCRIBED) > 0.9


def test_a_thin_pool_tells_which_classes_are_common():
    pool = tickets(30, ["login"], words=slice(2))
    classifier = TextClassifier().fit(classes=CLASSES, unlabelled=pool)
    assert classifier.predict(["hello"]).tolist() == ["login"]
    assert accuracy(classifier, DESCRIBED) == 1


def test_dev_rows_validate_it():
    dev = tickets(200, seed=2)
    classifier = TextClassifier(target_precision=0.9).fit(classes=CLASSES, dev=(dev, dev["label"]))
    summary = classifier.summary_
    assert (summary["rows"], summary["method"]) == (0, "dev rows")
    assert summary["score"] == pytest.approx(accuracy(classifier, dev))
    assert classifier.threshold_ is not None


@pytest.mark.parametrize(("count", "meta"), [(9, None), (90, None), (600, "shop")])
def test_a_class_with_no_row_is_predicted(count, meta):
    rows = tickets(count, ["billing", "delivery", "login"])
    classifier = TextClassifier(meta=meta).fit(rows, rows["label"], classes=CLASSES)
    assert classifier.classes_.tolist() == list(WORDS)
    assert accuracy(classifier, DESCRIBED.filter(label="returns")) >= 0.9
    assert accuracy(classifier, DESCRIBED.filter(pl.col("label") != "returns")) >= 0.95
    if count > 9:
        assert accuracy(classifier, UNDESCRIBED.filter(pl.col("label") != "returns")) >= 0.95


def test_descriptions_are_never_validated_on():
    rows = tickets(40)
    many = pl.concat([CLASSES.with_columns(pl.col("text") + f" Note {n}.") for n in range(20)])
    classifier = TextClassifier().fit(rows, rows["label"], classes=many, holdout=0.2, refit=True)
    summary = classifier.summary_
    assert (summary["rows"], summary["validation_rows"]) == (40, 40)
    assert (summary["before_refit"]["rows"], summary["holdout"]["rows"]) == (32, 8)
    assert summary["listed_classes"]["listed"] == 4


def test_a_class_with_one_row_is_validated_on_its_description():
    rows = tickets(4, words=slice(2))
    with warnings.catch_warnings(action="error", category=InputWarning):
        summary = TextClassifier().fit(rows, rows["label"], classes=CLASSES).summary_
    assert (summary["validation_rows"], summary["score"]) == (4, 1)


def test_a_label_that_the_list_lacks_is_named():
    rows = tickets(40)
    with pytest.warns(InputWarning, match="classes= lacks 'returns', which the rows have"):
        classifier = TextClassifier().fit(rows, rows["label"], classes=CLASSES[:3])
    assert "returns" in classifier.classes_
    with warnings.catch_warnings(action="error", category=InputWarning):
        TextClassifier(other="returns").fit(rows, rows["label"], classes=CLASSES[:3])
    with pytest.raises(InputError, match="the rows have none of them, but 'BILLING'"):
        TextClassifier().fit(rows, rows["label"].str.to_uppercase(), classes=CLASSES)


def test_labels_keep_the_type_that_the_rows_gave_them():
    rows = tickets(30, ["billing", "delivery", "login"])
    codes = dict(zip(WORDS, [10, 25, 31, 47], strict=True))
    classes = CLASSES.with_columns(pl.col("label").replace_strict(codes).cast(pl.String))
    classifier = TextClassifier().fit(rows, rows["label"].replace_strict(codes), classes=classes)
    assert classifier.predict(["an invoice payment", "refund or exchange"]).tolist() == [10, 47]


def test_like_takes_over_the_list(first, tmp_path):
    first.save(tmp_path / "m.tprior")
    rows = tickets(30, ["billing", "delivery", "login"])
    second = TextClassifier().fit(rows, rows["label"], like=load(tmp_path / "m.tprior"))
    assert second.predict(["a refund or an exchange"]).tolist() == ["returns"]
    with pytest.warns(InputWarning, match="have no rows now: 'returns'"):
        TextClassifier().fit(rows, rows["label"], like=first, classes="")


@pytest.mark.parametrize("form", [pd.DataFrame, pl.LazyFrame, dict])
def test_any_frame_will_do(first, form):
    classifier = TextClassifier().fit(classes=form(CLASSES.to_dict(as_series=False)))
    assert np.allclose(classifier.predict_proba(DESCRIBED), first.predict_proba(DESCRIBED))


def test_names_will_do():
    with pytest.warns(InputWarning, match="The names 'W2' say little"):
        classifier = TextClassifier().fit(classes=["card_arrival", "LostPhone", "W2"])
    texts = ["my phone is lost", "has the card arrived", "where is my w2"]
    assert classifier.predict(texts).tolist() == ["LostPhone", "card_arrival", "W2"]


def test_a_tree():
    classes = CLASSES.with_columns(area=pl.Series(["money", "goods", "access", "goods"]))
    alone = TextClassifier(levels=True).fit(y=["area", "label"], classes=classes)
    rows = tickets(60, ["billing", "delivery", "login"]).join(classes["label", "area"], on="label")
    beside = TextClassifier(levels=True).fit(rows, rows["area", "label"], like=alone)
    paths = classes.select("text", label=pl.format("{} / {}", "area", "label"))
    written = TextClassifier(levels=" / ").fit(classes=paths)
    texts = ["a refund or an exchange", "the invoice"]
    assert alone.predict(texts).tolist() == ["goods > returns", "money > billing"]
    assert beside.predict(texts).tolist() == ["goods > returns", "money > billing"]
    assert written.predict(texts).tolist() == ["goods / returns", "money / billing"]
    assert alone.predict_table(["about money"])["level_1"].to_list() == ["money"]


def made_up_words(count):
    letters = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz"), (count, 9))
    return list(map("".join, letters))


def test_the_most_classes():
    words = made_up_words(10_001)
    classes = pl.DataFrame({"label": [f"K{n}" for n in range(len(words))], "text": words})
    with pytest.raises(InputError, match=r"classes=.*10,001 classes, past the limit"):
        TextClassifier().fit(classes=classes)
    classes, asked = classes[:-1], classes[:-1:500]
    assert accuracy(TextClassifier().fit(classes=classes), asked) == 1
    rows = pl.DataFrame({"text": [f"{word} {n}" for word in "ab" for n in range(15)]})
    classifier = TextClassifier().fit(rows, ["K1"] * 15 + ["K2"] * 15, classes=classes)
    assert accuracy(classifier, asked) == 1
    assert classifier.predict(["a", "b"]).tolist() == ["K1", "K2"]


def test_a_row_for_each_class_is_pointed_to_the_list():
    words = made_up_words(1000)
    with pytest.raises(InputError, match=r"looks like an id.*give the table as classes="):
        TextClassifier().fit(words, words)


def test_the_lists_words_are_named_but_not_the_pools():
    pool = [*tickets(60)["text"], "zanzibar invoice 48151623"]
    classes = CLASSES.with_columns(pl.col("text").str.replace("invoice", "invoice 1099"))
    scorer = TextClassifier().fit(classes=classes, unlabelled=pool).trained_.model
    [lexicon] = [one.lexicon for key, one in scorer.featurizers.items() if key.kind == "words"]
    assert {"1099", "returns"} <= set(lexicon.named) and "zanzibar" not in lexicon.named
    assert lexicon.find(["48151623"]).tolist() == [-1]


def test_an_encoder_matches_what_words_cannot():
    pytest.importorskip("onnxruntime")
    from tests.neural.transformer.tiny import tiny_encoder

    # The encoder's tokenizer drops accents, so these texts are the descriptions to it alone.
    classes = {"label": ["K1", "K2", "K3"], "text": ["aaa", "eee", "iii"]}
    classifier = TextClassifier(model=Auto(encoder=tiny_encoder()))
    assert classifier.fit(classes=classes).predict(["ééé", "ááá"]).tolist() == ["K2", "K1"]
    texts = [letter * size for size in range(4, 12) for letter in "ae"]
    classifier.fit(texts, ["K1", "K2"] * 8, classes=classes, unlabelled=made_up_words(40))
    assert classifier.predict(["ííí", "ááá"]).tolist() == ["K3", "K1"]


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({}, {"classes": None}, "nothing to train on.*classes="),
        ({"model": Linear()}, {}, "Only auto learns from classes=, and this model is linear"),
        ({"multilabel": True}, {}, "classes= means nothing with several labels a row"),
        ({"meta": "shop"}, {}, "meta= needs labelled rows"),
        ({"class_weight": "balanced"}, {}, "class_weight= needs labelled rows"),
        ({}, {"holdout": 0.2}, "holdout= needs labelled rows"),
        ({}, {"X": ["a", "b"], "y": ["login"] * 2}, "same label.*train from classes= alone"),
        ({}, {"y": [0, 1]}, "no X, so y can only name"),
        ({}, {"classes": ["A1", "B2"]}, "Names such as 'A1', 'B2' say nothing of a text"),
        ({}, {"classes": ["billing"]}, "classes=.*only one class"),
        ({}, {"classes": []}, "classes=.*names no class"),
        ({}, {"classes": {"billing": "invoices"}}, "classes=.*must hold columns"),
        ({}, {"classes": 3}, "classes=.*is no table"),
        ({}, {"classes": CLASSES.rename({"label": "name"})}, "classes=.*no column 'label'"),
    ],
)
def test_refusals(settings, options, message):
    with pytest.raises(InputError, match=message):
        TextClassifier(**settings).fit(**{"classes": CLASSES, **options})


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        (CLASSES.rename({"text": "meaning"}), "only the names are used.*'meaning'"),
        (["billing", "delivery", None], "1 row with an empty label"),
    ],
)
def test_warnings(classes, message):
    with pytest.warns(InputWarning, match=message):
        TextClassifier().fit(classes=classes)
