"""Texts that belong to no class: their novelty, and the promise of precision beside them."""

import json
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from tests.training.topics import tickets
from textprior import InputError, Linear, Predictor, TextClassifier, load
from textprior.cli import main
from textprior.inference.dataset import Dataset, objects
from textprior.inference.novelty import word_grams
from textprior.labels.one_class import OneClass
from textprior.training.novelty import HeldAnswers, _learnt_weights, surplus_rows

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CLASSES, OTHERS = range(8), range(8, 30)
TRAIN, ORDINARY = tickets(800, CLASSES), tickets(2_000, CLASSES, seed=1)
OUTSIDE = tickets(1_000, OTHERS, seed=2)
TRAFFIC = pl.concat([ORDINARY, OUTSIDE])


@cache
def model():
    return TextClassifier(target_precision=0.8).fit(TRAIN, TRAIN["label"])


def assert_tells_outside(classifier):
    """Outside rows rank high, ordinary ones are spread evenly, and few of those are lost."""
    novelty = classifier.predict_table(TRAFFIC)["novelty"].to_numpy()
    ordinary = novelty[: len(ORDINARY)]
    assert roc_auc_score(np.arange(len(TRAFFIC)) >= len(ORDINARY), novelty) > 0.85
    assert 0.3 < np.median(ordinary) < 0.6
    assert np.mean(ordinary > classifier.trained_.target.novelty_limit) <= 0.05


def delivered(classifier, rows):
    table = classifier.predict_table(rows).with_columns(label=rows["label"]).filter("accepted")
    return table.select("prediction", right=pl.col("prediction") == pl.col("label"))


def test_novelty_is_the_last_column_and_ranks_outside_rows_first():
    assert model().predict_table(ORDINARY[:3]).columns[-1] == "novelty"
    assert model().predict_table(ORDINARY[:3], top=2).columns[-1] == "novelty"
    assert model().predict_table(ORDINARY[:0]).columns[-1] == "novelty"
    assert_tells_outside(model())


def test_novelty_keeps_rising_past_the_last_validation_row():
    novelty = model().trained_.target.novelty
    signals = novelty.centres[0] - np.outer(np.linspace(-30, 60, 500), novelty.spreads)
    values = novelty.of_signals(signals, np.zeros(500, int))
    assert (np.diff(values) > 0).all() and 0 < values[0] < 0.001 and 0.9999 < values[-1] < 1


def test_a_row_has_the_same_novelty_alone_and_saved(tmp_path):
    texts = [*OUTSIDE["text"][:20], "", "?", "字", "x" * 5_000, " ".join(TRAFFIC["text"][:60])]
    model().save(tmp_path / "m")
    alone = [Predictor.load(tmp_path / "m").predict_rows([text])[0]["novelty"] for text in texts]
    np.testing.assert_allclose(alone, model().predict_table(texts)["novelty"], atol=1e-4)


def test_likeness_follows_its_formula():
    profiles = model().trained_.target.novelty.profiles
    table = np.zeros((profiles.classes, len(profiles.grams)))
    table.ravel()[profiles.cells] = profiles.counts
    counts = dict(zip(profiles.grams.tolist(), table.T, strict=True))

    def idf(holders):
        return 1 + np.log((1 + profiles.texts) / (1 + holders))

    texts, classes = TRAFFIC["text"][::100].to_list(), np.arange(30) % 8
    found = profiles.likeness(Dataset({"text": objects(texts)}, {}), classes)
    for text, own, (cosine, cover) in zip(texts, classes, found, strict=True):
        grams = word_grams(list(set(text.split())), 0).indices.tolist()
        cells = np.array([counts.get(gram, np.zeros(8)) for gram in grams])
        rarity, had = idf(cells.sum(axis=1)), cells[:, own]
        length = np.linalg.norm(table[own] * idf(table.sum(axis=0))) * np.sqrt(rarity.sum())
        assert cosine == pytest.approx(np.sum(np.sqrt(rarity) * had * rarity) / length)
        assert cover == pytest.approx(np.average(had / (had + 1), weights=rarity**2))


def test_a_profile_has_nothing_of_a_word_of_one_text():
    secret = pl.DataFrame({"text": ["quixwobble 4929731856204417"] * 3, "label": ["t0"] * 3})
    rows = pl.concat([TRAIN[:100], secret])
    profiles = TextClassifier().fit(rows, rows["label"]).trained_.target.novelty.profiles
    common = Counter(" ".join(rows["text"]).split()).most_common(1)[0][0]
    assert np.isin(word_grams([common], 0).indices, profiles.grams).all()
    assert not np.isin(word_grams(secret["text"][0].split(), 0).indices, profiles.grams).any()


def test_the_most_novel_rows_are_not_accepted_unless_a_threshold_decides_alone():
    table, limit = model().predict_table(TRAFFIC), model().inspect()["novelty_limit"]
    sure, novel = table["confidence"] >= model().threshold_, table["novelty"] > limit
    assert (sure & novel).sum() > 100
    assert table["accepted"].equals(sure & ~novel)
    assert model().predict_table(TRAFFIC, threshold=model().threshold_)["accepted"].equals(sure)


def test_the_printed_coverage_is_that_of_the_rows_that_are_let_through():
    classifier = TextClassifier(target_precision=0.8)
    classifier.fit(TRAIN, TRAIN["label"], dev=(ORDINARY, ORDINARY["label"]))
    accepted = delivered(classifier, ORDINARY)
    assert classifier.summary_["coverage"] == pytest.approx(len(accepted) / 2_000, abs=0.002)
    assert classifier.summary_["precision"] == pytest.approx(accepted["right"].mean(), abs=0.002)
    assert 0.95 < classifier.summary_["coverage"] < 0.98


@pytest.mark.parametrize("novel_rows_are", ["wrong", "right"])
def test_a_threshold_holds_with_the_novel_rows_and_without(novel_rows_are):
    confidence, right = np.linspace(1, 0.5, 1_000), np.arange(1_000) % 3 > 0
    right[:500] = True
    novel = ~right if novel_rows_are == "wrong" else np.arange(1_000) < 400
    labels, chances = OneClass().fit([0, 1] * 2), np.column_stack([1 - confidence, confidence])
    rows = Dataset({"text": objects([""] * 1_000)}, {}, right.astype(int))
    held = HeldAnswers(labels, rows, chances, 1.0 * novel, None)
    target = held.with_thresholds(replace(labels.uncalibrated(), novelty_limit=0.97), 0.9, False)
    sure = confidence >= target.threshold
    assert 0.9 <= min(right[sure].mean(), right[sure & ~novel].mean()) < 0.95


def test_a_time_split_ranks_among_the_later_rows():
    """Later rows are noisier, and are the ones that the limit must spare."""
    rows = pl.concat([tickets(600, CLASSES, noise=0), tickets(300, CLASSES, seed=3, noise=0.4)])
    classifier = TextClassifier(target_precision=0.85)
    classifier.fit(rows, rows["label"], times=np.arange(900))
    coming = tickets(1_000, CLASSES, seed=4, noise=0.4)
    assert classifier.evaluate(coming, coming["label"]).to_dict()["outside"]["lost"] <= 50
    assert delivered(classifier, coming)["right"].mean() > 0.83


def test_a_small_class_does_not_seem_novel_as_a_whole():
    rows = pl.concat(tickets(size, [n], noise=0) for n, size in enumerate([1_000, 12, 60]))
    classifier = TextClassifier().fit(rows, rows["label"])
    novelty = classifier.predict_table(tickets(200, [1], seed=5, noise=0))["novelty"]
    assert (novelty > classifier.inspect()["novelty_limit"]).mean() < 0.25


def test_a_group_does_not_meet_its_own_words():
    def with_authors(rows, first):
        authors = first + np.arange(len(rows)) % 160
        signatures = pl.Series([f" x{author}y{author}z{author}" for author in authors])
        return rows.with_columns(text=pl.col("text") + signatures), authors

    rows, authors = with_authors(TRAIN, 1_000)
    classifier = TextClassifier().fit(rows, rows["label"], groups=authors)
    assert classifier.predict_table(with_authors(ORDINARY, 7_000)[0])["novelty"].median() < 0.6


def test_a_model_trained_in_passes_has_novelty(tmp_path):
    tickets(3_000, CLASSES).write_csv(tmp_path / "rows.csv")
    assert main(["train", str(tmp_path / "rows.csv"), "--memory=500MB", f"-o{tmp_path}/m"]) == 0
    assert_tells_outside(load(tmp_path / "m"))


def test_a_student_does_not_take_its_pools_outside_texts_for_ordinary():
    pool = pl.concat([tickets(1_000, CLASSES, seed=5), tickets(300, OTHERS, seed=6, noise=0)])
    student = model().distill(pool)
    assert student.predict_table(tickets(200, OTHERS, seed=7, noise=0))["novelty"].median() > 0.95
    assert student.evaluate(ORDINARY, ORDINARY["label"]).to_dict()["outside"]["lost"] <= 100


def test_only_a_surplus_of_novel_rows_is_outside():
    even = np.linspace(0, 1, 1_000)
    assert surplus_rows(even).sum() <= 1
    assert not surplus_rows(np.full(50, np.nan)).any()
    assert surplus_rows(np.append(even, np.full(200, 1.0)))[1_000:].mean() > 0.98


def test_a_novel_row_is_accepted_to_no_level():
    paths = TRAIN["label"].replace({f"t{n}": f"branch{n // 2} > t{n}" for n in CLASSES})
    classifier = TextClassifier(levels=" > ", target_precision=0.8).fit(TRAIN, paths)
    table = classifier.predict_table(TRAFFIC)
    novel = table.filter(pl.col("novelty") > classifier.inspect()["novelty_limit"])
    assert table.columns[-1] == "novelty" and len(novel) > 100
    assert novel["accepted_levels"].max() == 0 and not novel["accepted"].any()
    assert classifier.predict_table(OUTSIDE, threshold=0)["accepted"].all()


def test_novelty_is_empty_until_something_is_validated():
    rows = tickets(8, CLASSES, noise=0)
    classifier = TextClassifier().fit(rows, rows["label"])
    assert classifier.predict_table(OUTSIDE)["novelty"].null_count() == len(OUTSIDE)
    calibrated = classifier.calibrate(ORDINARY[:200], ORDINARY["label"][:200])
    assert calibrated.predict_table(OUTSIDE)["novelty"].median() > 0.5


@pytest.mark.parametrize("options", [{"model": Linear()}, {"multilabel": ";"}])
def test_other_models_have_no_novelty(options):
    classifier = TextClassifier(**options).fit(TRAIN[:80], TRAIN["label"][:80])
    assert "novelty" not in classifier.predict_table(OUTSIDE[:2]).columns


def test_a_kept_column_named_novelty_gets_a_suffix(tmp_path):
    model().save(tmp_path / "m")
    OUTSIDE[:3].with_columns(novelty=7).write_csv(tmp_path / "rows.csv")
    files = [str(tmp_path / name) for name in ("m", "rows.csv", "out.csv")]
    assert main(["predict", *files[:2], "--keep=novelty", "-o", files[2]]) == 0
    assert pl.read_csv(files[2])["novelty_input"].to_list() == [7] * 3


@pytest.mark.parametrize("per_class", [False, True])
def test_calibrating_on_traffic_keeps_the_promise_there(per_class):
    sample = pl.concat([tickets(1_000, CLASSES, seed=8), tickets(500, OTHERS, seed=9)])
    new = model().calibrate(sample, sample["label"], target_precision=0.85, per_class=per_class)
    accepted = delivered(new, TRAFFIC)
    assert delivered(model(), TRAFFIC)["right"].mean() < 0.83
    assert accepted["right"].mean() > 0.84 and len(accepted) > 1_200
    assert new.summary_["calibration"]["outside_rows"] == 500
    assert new.summary_["coverage"] == pytest.approx(len(delivered(new, sample)) / len(sample))
    if per_class:
        assert accepted.group_by("prediction").mean()["right"].min() > 0.81


def test_calibrating_weighs_novelty_where_confidence_cannot_tell():
    """These outside texts are ordinary ones with a tail of new words, so the model is sure."""

    def traffic(seed):
        wordy = tickets(400, CLASSES, seed, noise=0, label="no class")
        tails = tickets(400, OTHERS, seed, noise=0)["text"]
        wordy = wordy.with_columns(text=pl.col("text") + " " + tails + " " + tails.reverse())
        return pl.concat([tickets(600, CLASSES, seed + 1, noise=0), wordy])

    sample, coming = traffic(10), traffic(12)
    new = model().calibrate(sample, sample["label"], target_precision=0.9)
    accepted = delivered(new, coming)
    assert accepted["right"].mean() > 0.88 and len(accepted) > 500


@pytest.mark.parametrize("signal", range(4))
def test_the_signal_that_finds_outside_rows_gains_weight(signal):
    shortfalls, outside = np.random.default_rng(0).normal(size=(1_000, 4)), np.arange(1_000) < 300
    shortfalls[outside, signal] += 2
    assert _learnt_weights(shortfalls, outside)[signal] > 0.8


def test_evaluate_counts_the_caught_and_the_lost(tmp_path):
    result, table = model().evaluate(TRAFFIC, TRAFFIC["label"]), model().predict_table(TRAFFIC)
    novel = table["novelty"] > model().inspect()["novelty_limit"]
    caught, lost = novel[2_000:].sum(), novel[:2_000].sum()
    assert result.to_dict()["outside"] == {
        "rows": 1_000,
        "caught": caught,
        "accepted": table["accepted"][2_000:].sum(),
        "ordinary_rows": 2_000,
        "lost": lost,
    }
    assert result.to_dict()["coverage"] == pytest.approx(table["accepted"].mean())
    assert f"Caught {caught:,} of 1,000 outside rows" in repr(result)
    assert f"Lost {lost:,} of 2,000 ordinary rows" in repr(result)
    result.report(tmp_path / "report.html")
    assert f"It catches <b>{caught}</b>" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("options", [[], ["--per-class"], ["--model=linear"]])
def test_the_other_label_is_predicted_but_never_accepted(options, tmp_path, capsys):
    rows = pl.concat([TRAIN, tickets(1_200, OTHERS, seed=13, noise=0, label="misc")])
    rows.write_csv(tmp_path / "rows.csv")
    options = [*options, "--other=misc", "--target-precision=0.92", "--json", f"-o{tmp_path}/m"]
    assert main(["train", str(tmp_path / "rows.csv"), *options]) == 0
    printed = capsys.readouterr()
    assert "misc" not in printed.err.partition("Warning")[2]
    assert json.loads(printed.out)["training"]["coverage"] < 0.4

    classifier = load(tmp_path / "m")
    misc = tickets(3_000, OTHERS, seed=14, noise=0, label="misc")
    coming = pl.concat([ORDINARY, misc])
    for threshold in (None, 0):
        table = classifier.predict_table(coming, threshold=threshold).filter(prediction="misc")
        assert len(table) > 2_500 and not table["accepted"].any()
    accepted, scores = delivered(classifier, coming), classifier.evaluate(coming, coming["label"])
    assert scores.to_dict()["precision"] == pytest.approx(accepted["right"].mean())
    assert scores.to_dict()["precision"] > 0.9
    assert scores.to_dict()["coverage"] == pytest.approx(len(accepted) / len(coming))
    assert scores.to_dict()["outside"]["caught"] > 2_500

    only_misc = misc.filter(classifier.predict(misc) == "misc")[:50]
    classifier.evaluate(only_misc, only_misc["label"]).report(tmp_path / "report.html")
    assert "It catches <b>50</b>" in (tmp_path / "report.html").read_text()


def test_other_names_a_whole_branch_of_a_tree():
    rows = pl.concat([TRAIN, tickets(200, [8, 9], noise=0)])
    names = {f"t{n}": f"{'misc' if n > 7 else 'real'} > t{n}" for n in range(10)}
    classifier = TextClassifier(levels=" > ", other="misc", target_precision=0.8)
    classifier.fit(rows, rows["label"].replace(names))
    table = classifier.predict_table(tickets(50, [8, 9], seed=1, noise=0))
    assert (table["level_1"] == "misc").all() and table["accepted_levels"].max() == 0


@pytest.mark.parametrize("labels, other", [([0, 1, 2], 0), ([True, False], False)])
def test_other_may_be_a_label_of_any_type(labels, other):
    classifier = TextClassifier(other=other).fit(TRAIN[:60], np.resize(labels, 60))
    assert classifier.inspect()["other"] == [str(other).lower()]


@pytest.mark.parametrize(
    "options, message",
    [
        ({"other": "typo"}, "must name some of the training rows.*'t0'"),
        ({"other": ["t0", "t1"]}, "takes one label"),
        ({"other": "t0", "multilabel": ";"}, "means nothing with several labels"),
    ],
)
def test_a_wrong_other_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        TextClassifier(**options).fit(TRAIN[:80], TRAIN["label"][:80])
