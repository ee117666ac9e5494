"""The numbers on the page, each against a slow and obvious twin."""

import pickle
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.metrics import f1_score, log_loss

from tests.report.fitted import (
    TAGGED,
    TEST,
    TRAIN,
    fitted,
    fitted_on_prices,
    fitted_on_tags,
    priced_rows,
)
from textprior.inference.categories import Categories
from textprior.inference.dataset import objects
from textprior.report.charts import Chart
from textprior.report.maps import field_maps, principal_plane
from textprior.tasks.evaluate.diagnostics import frequency_bands
from textprior.tasks.evaluate.result import evaluate
from textprior.validation.intervals import macro_f1_interval, share_interval

pytestmark = pytest.mark.filterwarnings("ignore::textprior.runtime.errors.InputWarning")


def scored(batches):
    pairs = [(rows, rows["label"]) for rows in batches]
    return evaluate([fitted("linear").trained_], pairs, ["m"], "rows", top=2)


def test_batches_add_up_to_the_whole():
    report, chances = scored(TEST.iter_slices(30))._report(), fitted("linear").predict_proba(TEST)
    confidence, right = chances.max(axis=1), chances.argmax(axis=1) + 1 == TEST["label"].to_numpy()
    surest_wrong = [row for row in np.argsort(-confidence) if not right[row]]
    assert [one.row - 1 for one in report.suspects] == surest_wrong[:8]
    assert [one.explanation.versus for one in report.suspects] == [
        str(TEST["label"][int(row)]) for row in surest_wrong[:8]
    ]
    assert report.sure_errors == np.sum(~right & (confidence >= 0.9))
    for threshold, rows, precision, coverage in zip(*report.models[0].curve, strict=True):
        kept = confidence >= threshold
        assert (rows, precision, coverage) == (kept.sum(), right[kept].mean(), kept.mean())


@pytest.mark.parametrize("size", [1, 2, 12, 60])
@pytest.mark.parametrize("shuffled", [False, True])
def test_any_few_rows_make_a_page(size, shuffled, tmp_path):
    cases = [
        (fitted("linear"), TEST),
        (fitted_on_tags(), TAGGED),
        (fitted_on_prices(), priced_rows(60, 1)),
    ]
    for classifier, rows in cases:
        labels = rows["label"].shuffle(0) if shuffled else rows["label"]
        result = classifier.evaluate(
            rows[:size], labels[:size], top=2, against=classifier, by="text"
        )
        result.report(tmp_path / "r.html")
        assert not re.search(
            r"\b(nan|inf|None)\b", (tmp_path / "r.html").read_text("utf-8") + str(result)
        )


def test_what_is_kept_does_not_grow_with_the_rows():
    sizes = [len(pickle.dumps(scored([TEST] * count))) for count in (8, 30)]
    assert sizes[1] < sizes[0] + 5_000


def test_baselines_and_intervals():
    [model] = scored([TEST])._report().models
    y, shares = TEST["label"].to_numpy(), np.bincount(TRAIN["label"])[1:] / len(TRAIN)
    first, second = np.argsort(-shares)[:2] + 1
    assert model.baselines == pytest.approx(
        {
            "accuracy": np.mean(y == first),
            "macro_f1": f1_score(y, np.full(len(y), first), average="macro"),
            "log_loss": log_loss(y, np.tile(shares, (len(y), 1))),
            "rmse": np.sqrt(np.mean((y - TRAIN["label"].mean()) ** 2)),
            "top_accuracy": np.isin(y, [first, second]).mean(),
        }
    )
    losses = -np.log(fitted("linear").predict_proba(TEST)[np.arange(len(y)), y - 1])
    expected = stats.norm.interval(0.95, losses.mean(), stats.sem(losses))
    assert model.intervals["log_loss"] == pytest.approx(expected, abs=1e-4)
    for key, (low, high) in model.intervals.items():
        assert low < model.scores[key] < high


@pytest.mark.parametrize(("hits", "rows"), [(0, 5), (1, 1), (37, 120)])
def test_wilson(hits, rows):
    expected = stats.binomtest(hits, rows).proportion_ci(method="wilson")
    assert share_interval(hits, rows) == pytest.approx(tuple(expected), abs=1e-4)


def test_drawing_cells_is_resampling_rows():
    random = np.random.default_rng(1)
    y = random.integers(3, size=300)
    guess = np.where(random.random(300) < 0.6, y, random.integers(3, size=300))
    draws = random.integers(300, size=(150, 300))
    spread = np.std([f1_score(y[rows], guess[rows], average="macro") for rows in draws])
    low, high = macro_f1_interval(Counter(zip(y, guess, strict=True)))
    assert (high - low) / 2 == pytest.approx(1.96 * spread, rel=0.2)


@pytest.mark.parametrize(
    ("own_rows", "bands"),
    [(False, ["10–29", "1–2", "unseen", "unseen"]), (True, ["3–9", "unseen", "unseen", "unseen"])],
)
def test_rows_are_banded_by_their_commonest_category(own_rows, bands):
    seen = Categories(["ten", "one"], np.array([10, 1]))
    tags = objects([("one", "ten"), ("one",), ("new",), ()])
    assert [band for (band,) in frequency_bands(seen, tags, own_rows)] == bands


@pytest.mark.parametrize(("low", "high"), [(0, 0), (1, 1), (0.5, 0.5), (0.43, 0.97), (0, 1)])
def test_an_axis_holds_its_data(low, high):
    ticks = list(Chart("", [], low, high).y_ticks)
    assert -1e-9 < ticks[0] <= low + 1e-9
    assert high - 1e-9 <= ticks[-1] < 1 + 1e-9
    assert 2 <= len(ticks) <= 7


def test_the_plane_is_the_principal_one():
    vectors = np.random.default_rng(0).normal(size=(30, 6))
    places, flat = principal_plane(vectors)
    np.testing.assert_allclose(np.abs(places), np.abs(PCA(2).fit_transform(vectors)), atol=1e-8)
    assert not flat
    assert principal_plane(vectors[:, :1] * [1, -1])[1]


@pytest.mark.parametrize("bases", [2, 3, 9])
def test_a_category_of_one_basis_stands_in_its_corner(bases):
    users = scored([TEST])._report().models[0].categories["user"]
    gamma = np.eye(bases)[np.arange(len(users.shown.names)) % bases]
    plane = field_maps(replace(users, shown=replace(users.shown, gamma=gamma))).mixtures
    for point, corner in zip(plane.points, plane.corners, strict=False):
        assert point.x == corner.x
        assert point.y == corner.y or plane.flat
        assert point.tip.endswith(f"100% basis {corner.text}")


def test_a_lenient_user_is_coloured_toward_the_highest_class():
    users = scored([TEST])._report().models[0].categories["user"]
    points = field_maps(users).vectors.points
    leniency = users.shown.vectors @ np.arange(5)
    assert (points[leniency.argmin()].style, points[leniency.argmax()].style) == ("lean0", "lean4")
