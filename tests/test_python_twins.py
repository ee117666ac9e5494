"""Python gives what the commands give."""

import json

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from textprior import Linear, TextClassifier, load
from textprior.cli import main
from textprior.tasks.demo import synthetic_reviews

pytestmark = pytest.mark.filterwarnings("ignore::textprior.runtime.errors.InputWarning")

REVIEWS = synthetic_reviews(500)
TRAIN, TEST = REVIEWS[:400], REVIEWS[400:]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("twins")
    first = TextClassifier(meta=["user", "product"], target_precision=0.4)
    first.fit(X=TRAIN, y=TRAIN["label"]).save(folder / "first")
    second = TextClassifier(model=Linear(penalty="ridge", l2=1.0))
    second.fit(TRAIN, TRAIN["label"]).save(folder / "second")
    TEST.write_parquet(folder / "test.parquet")
    return folder


@pytest.fixture
def printed(folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)

    def run(line):
        assert main(line.split()) == 0
        return capsys.readouterr().out

    return run


def test_evaluate(printed):
    first, second = load("first"), load("second")
    result = first.evaluate(TEST.to_pandas(), TEST["label"].to_list(), top=2, against=second)
    line = "evaluate first test.parquet --top 2 --against second --json"
    assert result.to_dict() == json.loads(printed(line))
    alone = first.evaluate(TEST, TEST["label"])
    assert str(alone) == printed("evaluate first test.parquet").rstrip()
    assert f"{alone.to_dict()['accuracy']:.3f}" in alone._repr_html_()


def test_the_report_has_the_scores(folder):
    result = load(folder / "first").evaluate(TEST, TEST["label"])
    result.report(folder / "page.html")
    assert f"{result.to_dict()['accuracy']:.1%}" in (folder / "page.html").read_text("utf-8")


def test_labels_stay_text_in_a_notebook():
    labels = ["<b>", "ok"] * 5
    texts = [f"{'xy'[row % 2]} {row}" for row in range(10)]
    shown = TextClassifier().fit(texts, labels).evaluate(texts, labels)._repr_html_()
    assert "&lt;b&gt;" in shown and "<b>" not in shown


@pytest.mark.parametrize("top", [None, 2])
def test_predict_table(printed, top):
    printed(f"predict first test.parquet -o out.parquet {f'--top {top}' if top else ''}")
    written, classifier = pl.read_parquet("out.parquet"), load("first")
    assert_frame_equal(classifier.predict_table(TEST, top=top), written)
    frame = TEST.to_pandas().set_index(pd.RangeIndex(7, 107))
    table = classifier.predict_table(frame, top=top)
    assert table.index.equals(frame.index)
    assert_frame_equal(pl.from_pandas(table), written)


def test_inspect_and_the_fitted_attributes(printed):
    classifier, learnt = load("first"), json.loads(printed("inspect first --json"))
    assert classifier.inspect() == learnt
    assert classifier.summary_ == learnt["training"]
    assert 0 < classifier.threshold_ == learnt["threshold"]
    assert classifier.feature_names_in_.tolist() == ["text", "user", "product"]
    assert not hasattr(TextClassifier(), "feature_names_in_")


def test_a_threshold_overrides_the_models_own(printed):
    for name in ("first", "second"):
        printed(f"predict {name} test.parquet -o out.parquet --threshold 0.5")
        table = load(name).predict_table(TEST, threshold=0.5)
        assert_frame_equal(table, pl.read_parquet("out.parquet"))
        assert 0 < table["accepted"].sum() < len(table)
        assert table["accepted"].equals(table["confidence"] >= 0.5, check_names=False)


def test_slices_and_a_contrast(printed):
    classifier = load("first")
    sliced = json.loads(printed("evaluate first test.parquet --by product --json"))
    assert classifier.evaluate(TEST, TEST["label"], by="product").to_dict() == sliced
    other = 1 if classifier.predict(TEST[:1])[0] != 1 else 5
    (shown,) = json.loads(printed(f"explain first test.parquet --row 1 --versus {other} --json"))
    assert {"row": 1} | classifier.explain(TEST[:1], versus=other)[0].to_dict() == shown


def test_calibrate_gives_a_new_classifier(folder):
    old = load(folder / "second")
    new = old.calibrate(TEST, TEST["label"], target_precision=0.3, per_class=True)
    assert (new.target_precision, new.per_class, old.target_precision) == (0.3, True, None)
    assert "accepted" in new.predict_table(TEST) and "accepted" not in old.predict_table(TEST)


def test_audit_and_suggest_keep_the_index_of_a_pandas_frame(folder):
    frame = TEST.to_pandas().set_index(pd.RangeIndex(500, 600))
    unfitted = TextClassifier(model=Linear(penalty="ridge", l2=1.0))
    for table in (
        unfitted.audit(frame, frame["label"], keep="user"),
        load(folder / "first").suggest(frame, 5, keep="user"),
    ):
        assert table["user"].tolist() == frame.loc[table.index, "user"].tolist()
    assert not hasattr(unfitted, "classes_")
