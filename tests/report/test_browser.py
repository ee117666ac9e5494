"""The pages, in headless Chromium."""

import shutil
from pathlib import Path

import polars as pl
import pytest

from tests.report.fitted import (
    HOSTILE,
    TAGGED,
    TEST,
    TRAIN,
    fitted,
    fitted_on_hostile_rows,
    fitted_on_prices,
    fitted_on_tags,
    hostile_rows,
    priced_rows,
    ridge,
)
from textprior import TextClassifier
from textprior.report.page import comparison_page
from textprior.tasks.compare.contest import Column, Comparison
from textprior.tasks.evaluate.result import evaluate

pytestmark = pytest.mark.filterwarnings("ignore::textprior.runtime.errors.InputWarning")

_QUIET = ["background-networking", "component-update", "sync", "quic"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        flags = [*(f"--disable-{name}" for name in _QUIET), "--no-first-run"]
        browser = driver.chromium.launch(executable_path=program, args=flags)
        yield browser.new_context(offline=True, viewport={"width": 360, "height": 700})
        browser.close()


@pytest.fixture
def visit(browser):
    """Open a file at a phone's width, check what every page must meet, and return it unfolded."""
    page, faults, requests = browser.new_page(), [], []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))

    def visit(path):
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        assert faults == []
        assert requests == [path.as_uri()]
        assert page.locator("script, img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.evaluate("[...document.links].every(a => document.querySelector(a.hash))")
        assert not {"nan", "nan%", "inf", "None"} & set(page.inner_text("body").split())
        return page

    yield visit
    page.close()


@pytest.fixture
def report(visit, tmp_path):
    def report(classifier, rows, against=None):
        names = [Path("first"), Path("second")] if against else [Path("<i>first")]
        other, path = against and against.trained_, tmp_path / "report.html"
        models = [classifier.trained_, other] if other else [classifier.trained_]
        evaluate(models, [(rows, rows["label"])], names, None).report(path)
        return visit(path)

    return report


def test_the_default_model_has_every_section(report):
    page = report(fitted("auto"), TEST)
    sections = page.evaluate("[...document.querySelectorAll('section')].map(one => one.id)")
    assert sections == [
        *("next", "classes", "mistakes", "confidence", "slices"),
        *("metadata", "words", "training", "maps"),
    ]
    cells = page.locator(".matrix td").all_inner_texts()
    assert sum(int(cell) for cell in cells if cell != "·") == len(TEST)
    assert page.locator(".tp-explanation").count() == 8


def test_direct_stands_beside_basis_across_epochs(report):
    page = report(fitted("basis"), TEST, against=fitted("direct"))
    assert page.locator(".map-title").all_inner_texts() == [
        "user: learnt vectors in first",
        "user: learnt vectors in second",
        "product: learnt vectors in first",
        "product: learnt vectors in second",
        "user: mixture of the bases, γ in first",
        "product: mixture of the bases, γ in first",
    ]
    assert page.get_by_text("Epoch 2").count() == 6
    assert "sign test" in page.inner_text("#comparison")


def test_hostile_text_is_shown_as_typed(report):
    page = report(fitted_on_hostile_rows(), hostile_rows(5, shift=1))
    texts = [f"{text} w{place} \\x1b[2J" for place, text in enumerate(HOSTILE)]
    assert sorted(page.locator(".tp-text").all_inner_texts()) == sorted(texts)
    assert set(page.locator("#words th").all_inner_texts()) == set(HOSTILE)
    assert "$x^$" in page.locator(".map text").all_text_contents()
    assert "<b>who" in page.inner_text("#metadata")
    assert "<i>first" in page.title()


def test_the_notebook_view(visit, tmp_path):
    found = fitted_on_hostile_rows().explain(hostile_rows(1), what_if={"<b>who": "$x^$"})
    path = tmp_path / "cell.html"
    path.write_text('<meta charset="utf-8">' + found._repr_html_(), encoding="utf-8")
    assert visit(path).locator(".tp-text").first.inner_text().startswith(HOSTILE[0])


def test_many_classes_give_pairs_for_a_matrix(report):
    name = pl.format("a.very.long.class.name.{}.{}", "label", pl.col("user").str.tail(1))
    train, test = (rows.with_columns(label=name) for rows in (TRAIN, TEST))
    classifier = TextClassifier(model=ridge(), target_precision=0.99).fit(train, train["label"])
    page = report(classifier, test)
    assert page.locator(".matrix, #metadata").count() == 0
    assert "Most confused pairs" in page.inner_text("#classes")
    assert "No row is accepted" in page.inner_text("#confidence")


def test_the_matrix_shows_long_names_whole(report):
    name = pl.format("Card payment that was not recognised, of kind {}", "label")
    train, test = (rows.with_columns(label=name) for rows in (TRAIN, TEST))
    page = report(TextClassifier(model=ridge()).fit(train, train["label"]), test)
    names = page.locator(".matrix th[scope=row]")
    assert [text[-6:] for text in names.all_inner_texts()] == [f"kind {n}" for n in range(1, 6)]
    assert names.evaluate_all("all => all.every(one => one.scrollWidth <= one.clientWidth)")


def test_a_weak_slice_that_was_asked_for_is_named_first(visit, tmp_path):
    north = pl.int_range(len(TEST)) % 5 == 0
    rows = TEST.with_columns(region=pl.when(north).then(pl.lit("north")).otherwise(pl.lit("south")))
    rows = rows.with_columns(label=fitted("linear").predict(TEST))
    rows = rows.with_columns(label=pl.when(north).then(pl.col("label") % 5 + 1).otherwise("label"))
    fitted("linear").evaluate(rows, rows["label"], by="region").report(tmp_path / "r.html")
    page = visit(tmp_path / "r.html")
    for text in (page.locator("#next li").first.inner_text(), page.inner_text("#slices p")):
        assert "Where region is north it scores 0.0%, on 40 rows" in text


@pytest.mark.parametrize("label", [HOSTILE[0], "never trained on"])
def test_one_row_with_no_mistake_to_explain(report, label):
    page = report(fitted_on_hostile_rows(), hostile_rows(1).with_columns(label=pl.lit(label)))
    assert page.inner_text("h1") == f"Right on {label in HOSTILE:.1%} of 1 row"
    assert page.locator("#mistakes").count() == 0


def test_several_labels_are_reported_one_by_one(report):
    page = report(fitted_on_tags(target_precision=0.9), TAGGED[500:], against=fitted_on_tags())
    assert page.inner_text("h1").startswith("Micro F1 of 0.")
    assert {HOSTILE[0], "happy", "rare"} <= set(page.locator("#classes th").all_inner_texts())
    assert "Log odds of" in page.inner_text("#mistakes")
    assert "Precision against recall" in page.inner_text("#confidence")


def test_rows_to_which_no_label_applies(report):
    rows = TAGGED.head(1).with_columns(text=pl.lit(""), label=pl.col("label").list.head(0))
    assert "on 1 row" in report(fitted_on_tags(), rows).inner_text("h1")


def test_each_class_has_its_own_threshold(report):
    settings = {"model": ridge(), "target_precision": 0.6, "per_class": True}
    classifier = TextClassifier(meta=["user", "product"], **settings).fit(TRAIN, TRAIN["label"])
    page, thresholds = report(classifier, TEST), classifier.inspect()["class_thresholds"]
    shown = [row.split("\t")[:2] for row in page.locator("#accepted tbody tr").all_inner_texts()]
    assert dict(shown) == {name: f"{t:.1%}" if t else "–" for name, t in thresholds.items()}
    assert "each from its own threshold" in page.inner_text("#training")


def test_each_number_has_its_effect_drawn(report):
    page = report(fitted_on_prices(), priced_rows(150, 1))
    assert page.locator("#effects .map-title").all_inner_texts()[:2] == [
        "price",
        "opened: by weekday",
    ]
    price, weekday, *_ = (
        [float(tip.split()[-1][:-1]) for tip in chart.locator("title").all_text_contents()]
        for chart in page.locator("#effects svg").all()
    )
    assert price[0] < 20 < 80 < price[-2]  # of "dear"; the last is the blank
    assert min(weekday[5:]) > max(weekday[:5]) + 10


def test_a_comparison_is_drawn_in_order(visit, tmp_path):
    columns = [Column("model", "Model"), Column("accuracy", "Accuracy", ".3f")]
    rows = [
        {"model": HOSTILE[0], "accuracy": 0.7, "spread": 0.02},
        {"model": "too large", "accuracy": None},
        {"model": "lasso", "accuracy": 0.6},
    ]
    table = Comparison("Ten penalties", columns, rows, "accuracy", "spread", ["A note."])
    (tmp_path / "table.html").write_text(comparison_page(table, "rows.csv"), "utf-8")
    page = visit(tmp_path / "table.html")
    better, worse = (dot.bounding_box()["x"] for dot in page.locator(".track b").all())
    assert better > worse
    assert page.locator("tbody th").all_inner_texts() == [row["model"] for row in rows]
