"""Time splits, half-lives and promised precisions, in memory and in passes alike."""

import datetime

import numpy as np
import polars as pl
import pytest

from tests.cli.conftest import run  # noqa: F401
from textprior import InputError, TextClassifier, load
from textprior.runtime.errors import InputWarning
from textprior.training.weights import Decay

pytestmark = pytest.mark.filterwarnings("ignore::textprior.runtime.errors.InputWarning")
START = datetime.date(2023, 1, 1)
both_ways = pytest.mark.parametrize("memory", [None, "500MB"], ids=["memory", "passes"])


def tickets(rows, classes=10, telling=0.4, seed=0, days=(0, 730), drift=0.0):
    """A share of a row's words belong to its class. Under drift, they pass to the next class."""
    random = np.random.default_rng(seed)
    label, day = random.integers(classes, size=rows), np.sort(random.integers(*days, size=rows))
    offsets = random.integers(20, size=(rows, 8))
    moved = offsets < 20 * drift * day[:, None] / 730
    own = (label[:, None] + moved) % classes * 20 + offsets
    noise = random.integers(20 * classes, size=own.shape)
    words = np.where(random.random(own.shape) < telling, own, noise)
    return pl.DataFrame(
        {
            "text": [" ".join(f"w{word}" for word in row) for row in words],
            "label": [f"c{one}" for one in label],
            "day": [START + datetime.timedelta(int(one)) for one in day],
        }
    )


@pytest.fixture
def fit(tmp_path):
    """Fit on a file, so that `memory` can send it through passes."""

    def fit(rows, settings, **options):
        rows.write_parquet(tmp_path / "rows.parquet")
        model = TextClassifier(**settings).fit(tmp_path / "rows.parquet", "label", **options)
        assert ("passes" in model.summary_) == (settings.get("memory") is not None)
        return model

    return fit


def delivered(model, rows):
    table = model.predict_table(rows)
    accepted = table["accepted"]
    return (table["prediction"] == rows["label"]).filter(accepted).mean(), accepted.mean()


@both_ways
def test_a_half_life_with_no_drift_is_said_to_hurt_and_still_learns(fit, memory):
    rows, fresh = tickets(2000, 20, 0.55), tickets(1000, 20, 0.55, seed=1)
    with pytest.warns(InputWarning, match="half-life hurts"):
        model = fit(rows, {"half_life": "30d", "memory": memory}, times="day")
    summary, accuracy = model.summary_, model.score(fresh, fresh["label"])
    assert accuracy > 0.7 and abs(summary["score"] - accuracy) < 0.1
    assert summary["without_half_life"] > summary["score"]


def test_a_half_life_that_follows_drift_gets_no_warning(fit, recwarn):
    summary = fit(tickets(3000, drift=0.9), {"half_life": "90d"}, times="day").summary_
    assert summary["score"] > summary["without_half_life"] + 0.05
    assert not [warning for warning in recwarn if "half-life" in str(warning.message)]


@both_ways
def test_a_slip_in_one_date_is_named_and_changes_little(fit, memory):
    rows, settings = tickets(1000), {"half_life": "1y", "memory": memory}
    slipped = rows.with_columns(rows["day"].scatter(41, datetime.date(2204, 3, 1)))
    with pytest.warns(InputWarning, match=r"Row 42 .*is dated 2204-03-01"):
        model = fit(slipped, settings, times="day")
    fresh = tickets(2000, seed=1)
    clean = fit(rows, settings, times="day").score(fresh, fresh["label"])
    assert model.score(fresh, fresh["label"]) == pytest.approx(clean, abs=0.015)


@pytest.mark.parametrize(
    ("late", "latest"),
    [([], 999), ([1500], 999), ([1050], 1050), ([3e6] * 80, 999), ([*range(1500, 1580)], 1579)],
    ids=["none", "a slip", "a short gap", "placeholders", "a new batch"],
)
def test_ages_are_measured_from_the_latest_plausible_time(late, latest):
    assert Decay.of(30, np.append(np.arange(1000.0), late), False).latest == latest


@both_ways
def test_a_time_split_leaves_the_saved_model_as_it_would_be(fit, memory):
    rows = tickets(1500).filter((pl.col("label") != "c0") | (pl.int_range(1500) > 1275))
    with pytest.warns(InputWarning, match="Only the latest rows have 'c0'"):
        split = fit(rows, {"memory": memory}, times="day")
    plain, fresh = fit(rows, {"memory": memory}), tickets(300, seed=1)
    np.testing.assert_allclose(split.predict_proba(fresh), plain.predict_proba(fresh), atol=1e-6)
    assert split.summary_["method"] == "later rows"


def test_a_table_that_is_sorted_by_class_is_validated_without_its_times(fit):
    rows = tickets(300, 2).sort("label").with_columns(day=pl.int_range(300))[:200]
    with pytest.warns(InputWarning, match="ignores the times"):
        assert fit(rows, {}, times="day").summary_["score"] > 0.8


@both_ways
def test_a_target_precision_holds_on_later_rows_under_drift(fit, memory):
    rows = tickets(5000, drift=0.35)
    later = tickets(4000, drift=0.35, seed=1, days=(730, 850))
    settings = {"target_precision": 0.85, "memory": memory}
    precision, coverage = delivered(fit(rows, settings, times="day"), later)
    assert precision > 0.835 and coverage > 0.2
    assert delivered(fit(rows, settings), later)[0] < precision - 0.02


@both_ways
def test_copies_that_cross_a_time_split_do_not_set_the_threshold(fit, memory):
    stock = tickets(150, telling=0.9, seed=2).sample(4000, with_replacement=True, seed=0)
    rows = pl.concat([stock.with_columns(tickets(4000)["day"]), tickets(3000, telling=0.35)])
    model = fit(rows, {"target_precision": 0.85, "memory": memory}, times="day")
    precision, coverage = delivered(model, tickets(4000, telling=0.35, seed=1))
    assert precision > 0.83 and coverage > 0.05


@both_ways
def test_dev_rows_of_a_class_that_training_lacks_are_errors(fit, memory):
    rows = tickets(2000, telling=0.6).filter(~pl.col("label").is_in(["c0", "c1"]))
    dev, fresh = tickets(1500, telling=0.6, seed=1), tickets(4000, telling=0.6, seed=2)
    model = fit(rows, {"target_precision": 0.95, "memory": memory}, dev=(dev, dev["label"]))
    assert model.summary_["validation_rows"] == 1500
    assert model.summary_["score"] == pytest.approx(model.score(dev, dev["label"]), abs=0.005)
    precision, coverage = delivered(model, fresh)
    assert precision > 0.935 and coverage > 0.3


@both_ways
def test_rows_of_no_weight_do_not_set_the_threshold(fit, memory):
    hard = tickets(3000, telling=0.35).with_columns(w=1)
    easy = tickets(6000, telling=0.6, seed=3).with_columns(w=0)
    settings = {"target_precision": 0.85, "memory": memory}
    model = fit(pl.concat([hard, easy]), settings, sample_weight="w")
    assert delivered(model, tickets(4000, telling=0.35, seed=1))[0] > 0.83
    assert model.summary_["validation_rows"] <= 3000


@both_ways
def test_copies_in_several_groups_do_not_flatter_the_scores(fit, memory):
    texts = tickets(600, 2, telling=0.0)
    rows = pl.concat([texts] * 5).with_columns(
        group=np.random.default_rng(0).integers(300, size=3000)
    )
    summary = fit(rows, {"memory": memory}, groups="group").summary_
    assert summary["score"] < 0.65 and summary["rows"] == 3000


def test_copies_in_several_groups_do_not_cross_a_holdout_in_passes(fit):
    texts = tickets(1000, 2, telling=0.0)
    rows = pl.concat([texts] * 5).with_columns(
        group=np.random.default_rng(0).integers(500, size=5000)
    )
    holdout = fit(rows, {"memory": "500MB"}, groups="group", holdout=0.3).summary_["holdout"]
    assert holdout["rows"] > 200 and holdout["in_training"] == 0 and holdout["accuracy"] < 0.62


def test_calibrating_counts_stock_texts_that_the_model_trained_on():
    def traffic(count, seed):
        labels = [f"c{one}" for one in np.random.default_rng(seed).choice([0, 1], count // 4)]
        stock = pl.DataFrame({"text": "w1 w2 w3 w4 w50 w70 w90", "label": labels})
        return pl.concat([tickets(count, telling=0.5, seed=seed).drop("day"), stock])

    rows = pl.concat(
        [
            tickets(1500, telling=0.5).drop("day"),
            traffic(4, 9)[-1:].with_columns(label=pl.lit("c0")),
        ]
    )
    sample = traffic(2000, 1)
    model = TextClassifier().fit(rows, rows["label"])
    model = model.calibrate(sample, sample["label"], target_precision=0.9)
    precision, coverage = delivered(model, traffic(4000, 2))
    assert precision > 0.885 and coverage > 0.1
    assert model.summary_["calibration"]["in_training"] == 500
    shouted = rows.with_columns(pl.col("text").str.to_uppercase().str.replace_all(" ", "  "))
    assert model.evaluate(shouted, rows["label"]).to_dict()["in_training"] == len(rows)
    with pytest.raises(InputError, match="no sample of its traffic"):
        model.calibrate(shouted, rows["label"])


@pytest.mark.parametrize(
    "split", [("--split-by", "w"), ("--split-by-time", "day", "--half-life", "1y")]
)
def test_every_option_carries_over_through_a_distilled_model(run, split):  # noqa: F811
    rows = tickets(300, 3).with_columns(w=pl.int_range(300) % 30 + 1)
    rows.with_columns(rows["text"].scatter(0, "")).write_csv("rows.csv")
    options = ("--weight", "w", "--skip-empty", "--target-precision", 0.8, "--ignore-label", "c2")
    assert run("train", "rows.csv", "-o", "teacher", *split, *options).status == 0
    assert run("distill", "teacher", "rows.csv", "-o", "student").status == 0
    assert run("train", "rows.csv", "--like", "student", "-o", "again").status == 0
    teacher, again = load("teacher"), load("again")
    assert again.get_params() == teacher.get_params() and again.threshold_ == teacher.threshold_
    np.testing.assert_array_equal(again.predict_proba(rows), teacher.predict_proba(rows))


def test_python_trains_beyond_memory_from_a_pattern_or_a_lazy_frame(tmp_path):
    rows, dev = tickets(900, 3), tickets(200, 3, seed=1)
    for place, part in enumerate(rows.iter_slices(300)):
        part.write_csv(tmp_path / f"part{place}.csv")
    dev.write_csv(tmp_path / "dev.csv")
    for X in (str(tmp_path / "part*.csv"), pl.scan_csv(tmp_path / "part*.csv")):
        model = TextClassifier(memory="500MB").fit(X, "label", dev=tmp_path / "dev.csv")
        summary = model.summary_
        assert (summary["rows"], summary["passes"][0], summary["validation_rows"]) == (
            900,
            900,
            200,
        )
        assert model.score(dev, dev["label"]) > 0.8
    with pytest.raises(InputError, match="give the path of a file"):
        TextClassifier(memory="500MB").fit(rows, rows["label"])
    with pytest.raises(InputError, match="meta=: There is no column 'user'"):
        TextClassifier(meta="user").fit(tmp_path / "dev.csv", "label")


def test_a_text_under_two_labels_is_no_set_of_labels_where_the_metadata_differs(recwarn):
    rows = pl.concat([tickets(40, 2).with_columns(label=pl.lit(n), shift=pl.lit(n)) for n in "ab"])
    TextClassifier(meta="shift").fit(rows, rows["label"])
    assert not [warning for warning in recwarn if "another label" in str(warning.message)]
    with pytest.warns(InputWarning, match="another label"):
        TextClassifier().fit(rows, rows["label"])
