"""The page at /, in headless Chromium."""

import shutil
from pathlib import Path

import pytest

from tests.serve.server import server_in_thread
from textprior import load

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=120_000)

HOSTILE = '<img src=x onerror="document.title=1"> </script> 😀😀 '


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("there is no chromium on PATH")
    quiet = ("background-networking", "component-update", "sync", "quic")
    with playwright.sync_playwright() as driver:
        flags = [*(f"--disable-{name}" for name in quiet), "--no-first-run"]
        browser = driver.chromium.launch(executable_path=program, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """At a phone's width. No test may leave it too wide, broken, or calling another host."""
    page, faults, requests = browser.new_page(viewport={"width": 340, "height": 640}), [], []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert [fault for fault in faults if "Failed to load resource" not in fault] == []
    assert all(url.startswith(page.url) for url in requests)
    page.close()


def test_from_the_keyboard_alone_with_a_token(page, reviews_model):
    row = {"text": HOSTILE + "It is superb. " + "x" * 90, "user": "u1", "product": None}
    [expected] = reviews_model.explain([row])
    with server_in_thread(reviews_model, "open-sesame") as client:
        page.goto(str(client.base_url))
        expect(page.get_by_label("Token")).to_be_focused()
        for wrong in ("wrong", "wröng ☃"):
            page.keyboard.insert_text(wrong)
            page.keyboard.press("Enter")
            expect(page.get_by_role("alert")).to_have_text("That token is wrong.")
        page.keyboard.insert_text("open-sesame")
        page.keyboard.press("Enter")
        expect(page.get_by_label("text", exact=True)).to_be_focused()
        page.keyboard.insert_text(row["text"])
        page.keyboard.press("Tab")
        page.keyboard.type("u1\n")
        expect(page.locator("h2")).to_have_text(expected.name)
        expect(page.locator("h2")).to_be_in_viewport()
        assert page.locator("tr.given td").last.inner_text() == f"{expected.confidence:.1%}"
        assert page.locator(".marked").text_content() == row["text"]
        assert "superb" in page.locator(".marked mark").all_inner_texts()
        assert page.locator("img").count() == 0
        assert "open-sesame" not in page.url + str(page.context.storage_state())


def test_several_labels_numbers_and_a_refusal(page, tickets_model):
    with server_in_thread(tickets_model) as client:
        page.goto(str(client.base_url))
        page.get_by_label("text", exact=True).fill("late parcel and money back")
        page.keyboard.press("Control+Enter")
        expect(page.locator("h2")).to_have_text("<b>refund</b>, delivery")
        assert page.locator(".marked").count() == 2
        assert page.locator("b, i").count() == 0

        page.get_by_label("<i>price</i>").fill("cheap")
        page.get_by_role("button", name="Predict").click()
        expect(page.get_by_role("alert")).to_contain_text("'cheap', which is not a number")
        expect(page.get_by_label("<i>price</i>")).to_be_focused()
        assert page.locator("h2").count() == 0
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")


def test_attention_is_not_shown_as_a_cause(page):
    pytest.importorskip("torch")
    model = load(Path(__file__).parents[1] / "fixtures" / "bilstm-format1.tprior")
    with server_in_thread(model) as client:
        page.goto(str(client.base_url))
        page.locator("textarea").first.fill("The lamp is superb, and the case is awful.")
        page.keyboard.press("Control+Enter")
        expect(page.locator("#details")).to_contain_text("got the most attention")


def test_the_page_is_the_same_for_every_model(reviews_model, tickets_model):
    with server_in_thread(reviews_model, "secret") as one, server_in_thread(tickets_model) as other:
        assert one.get("/").raise_for_status().text == other.get("/").text
