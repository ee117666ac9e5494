"""The page at /, in headless Chromium."""

import re
import shutil
from pathlib import Path

import pytest

from tests.labels.test_tree import quick, tickets
from tests.serve.server import server_in_thread
from tests.training import topics
from textprior import Linear, TextClassifier, load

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
    assert all(url.startswith(page.url.rstrip("/")) for url in requests)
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
        price = page.get_by_label("<i>price</i>")
        expect(price).to_have_accessible_description(re.compile("'cheap', which is not a number"))
        field, message = price.bounding_box(), page.locator(".error").bounding_box()
        assert 0 <= message["y"] - field["y"] - field["height"] < 10
        expect(page.get_by_label("<i>price</i>")).to_be_focused()
        assert page.locator("h2").count() == 0
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")


@pytest.mark.filterwarnings("ignore::textprior.runtime.errors.InputWarning")
@pytest.mark.parametrize("separator", [";", None], ids=["joined", "lists"])
def test_a_list_field_shows_its_values_and_suggests_more(page, separator):
    subjects = [["taxes", "jobs"], ["taxes"], ["health-care", "Bern, Basel"]] * 20 + [["only once"]]
    cells = [separator.join(own) if separator else own for own in subjects]
    rows = [{"text": f"claim {row % 5}", "subjects": cell} for row, cell in enumerate(cells)]
    multi, config = separator and {"subjects": separator}, Linear(penalty="ridge", l2=0.1)
    model = TextClassifier(meta="subjects", multi=multi, model=config)
    model.fit(rows, [len(own) for own in subjects])
    with server_in_thread(model, root_path="/claims") as client:
        page.goto(f"{client.base_url}/claims")
        field = page.get_by_label("subjects")
        expect(field).to_have_attribute("placeholder", re.compile("taxes"))
        offered = "options => options.map(option => option.value)"
        assert page.locator("option").evaluate_all(offered)[0] == "taxes"
        assert page.locator("option").count() == 4

        field.fill("Bern, Basel; jobs")
        expect(page.locator(".value")).to_have_text(["Bern, Basel", "jobs"])
        field.fill("taxes, health-care, hea")
        expect(page.locator(".value")).to_have_text(["taxes", "health-care", "hea (unknown)"])
        assert "taxes, health-care, jobs" in page.locator("option").evaluate_all(offered)
        with page.expect_request("**/claims/explain") as sent:
            field.press("Enter")
        assert sent.value.post_data_json["rows"][0]["subjects"] == ["taxes", "health-care", "hea"]
        expect(page.locator("h2")).to_be_visible()


def test_a_single_value_keeps_its_comma(reviews_model):
    with server_in_thread(reviews_model) as client:
        found = client.get("/field", params={"name": "user", "text": "u1, junior"}).json()
        assert found["values"] == [{"name": "u1, junior", "seen": False}]
        assert client.get("/field", params={"name": "text"}).status_code == 422


def test_an_answer_says_when_it_is_awaited_or_out_of_date(page, reviews_model):
    with server_in_thread(reviews_model) as client:
        page.goto(str(client.base_url))
        text, state, held = page.get_by_label("text", exact=True), page.locator("#state"), []
        page.route("**/explain", lambda route: held.append(route))
        text.fill("It is superb.")
        with page.expect_request("**/explain"):
            page.keyboard.press("Control+Enter")
        expect(state).to_have_text("Predicting…")
        while not held:
            page.wait_for_timeout(20)
        held.pop().continue_()
        expect(page.locator("h2")).to_be_visible()
        expect(state).to_be_empty()
        text.fill("It is awful.")
        expect(state).to_contain_text("The row has changed")
        expect(page.locator("#result")).to_have_css("opacity", "0.35")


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


def test_a_tree_shows_each_level_and_how_far_it_is_accepted(page):
    frame = tickets(1500)
    model = quick(levels=" > ", target_precision=0.95).fit(frame, frame["path"])
    with server_in_thread(model) as client:
        page.goto(str(client.base_url))
        page.get_by_label("text", exact=True).fill("tech techlogin")
        page.get_by_role("button", name="Predict").click()
        expect(page.locator("#verdict")).to_contain_text("Accepted down to level 2.")
        expect(page.locator("tr.given").nth(1)).to_contain_text("2. Login accepted")
        page.locator("summary", has_text="Level 2: why").click()
        expect(page.locator("details[open] mark").first).to_be_visible()


def test_a_novel_text_is_none_of_these(page):
    frame = topics.tickets(400, range(4), noise=0)
    model = TextClassifier(target_precision=0.9).fit(frame, frame["label"])
    with server_in_thread(model) as client:
        page.goto(str(client.base_url))
        for text, title in ((frame["text"][0], "t0"), ("nothing like it", "None of these")):
            page.get_by_label("text", exact=True).fill(text)
            page.get_by_role("button", name="Predict").click()
            expect(page.locator("#verdict h2")).to_have_text(title)
        expect(page.locator("#verdict")).to_contain_text(re.compile("nearest class.*Not accepted"))
