"""Several labels a row, numbers, dates, vectors and nested keys."""

import pytest

from tests.serve.server import samples, server_in_thread
from textprior import TextClassifier

PRICE = "<i>price</i>"
ROW = {"text": "late parcel, money back", "via.channel": "web", PRICE: 2.5, "opened": "2024-03-05"}


@pytest.fixture(scope="module")
def client(tickets_model):
    with server_in_thread(tickets_model) as client:
        yield client


def answers(client, rows, route="/predict"):
    return client.post(route, json={"rows": rows}).raise_for_status().json()["rows"]


@pytest.mark.parametrize("route", ["/predict", "/explain"])
def test_a_row_gets_a_list_of_labels(client, tickets_model, route):
    rows = [ROW, dict.fromkeys(ROW) | {"text": "hello"}]
    served = answers(client, rows, route)
    assert [row["prediction"] for row in served] == [["<b>refund</b>", "delivery"], []]
    expected = tickets_model.predict_proba(rows)[:, 1].tolist()
    assert [row["p_delivery"] for row in served] == pytest.approx(expected, abs=1e-6)


def test_each_label_and_each_missing_number_is_counted(client):
    before = samples(client)
    answers(client, [ROW | {PRICE: None}])
    rises = {key[1:] for key, value in samples(client).items() if value == before.get(key, 0) + 1}
    assert {("<b>refund</b>",), ("delivery",), (PRICE,)} <= rises
    assert not {("login",), ("opened",)} & rises


def test_nested_keys_and_written_numbers_are_read(client):
    other = {"text": ROW["text"], "via": {"channel": "web"}, PRICE: "$2.50", "opened": "2024-03-05"}
    assert answers(client, [other]) == answers(client, [ROW])


@pytest.mark.parametrize(
    ("field", "cell", "words"),
    [
        (PRICE, "cheap", "holds 'cheap', which is not a number"),
        (PRICE, [1], "is a list"),
        ("opened", "soon", "holds 'soon'"),
        ("opened", {}, "is an object"),
    ],
)
def test_a_bad_number_or_date_is_named(client, field, cell, words):
    response = client.post("/predict", json={"rows": [ROW] * 3 + [ROW | {field: cell}] * 2})
    refusal = response.json()
    assert (response.status_code, refusal["row"], refusal["field"]) == (422, 3, field)
    assert refusal["detail"].startswith(f"In rows[3], the field {field!r} {words}")


def test_the_schema_has_these_columns_and_a_list_of_labels(client, tickets_model):
    document = client.get("/openapi.json")
    operation = document.json()["paths"]["/predict"]["post"]
    request, answer = (
        body["content"]["application/json"]["schema"]["properties"]["rows"]["items"]
        for body in (operation["requestBody"], operation["responses"]["200"])
    )
    assert request["required"] == list(ROW)
    assert answer["properties"]["prediction"]["items"]["enum"] == tickets_model.classes_.tolist()
    assert "$ref" not in document.text


def test_a_vector_is_served_explained_and_checked():
    rows = [{"text": f"item {row}", "v": [row % 2 - 0.5, row % 5, 1]} for row in range(40)]
    model = TextClassifier(embedding="v").fit(rows, [0, 1] * 20)
    sent = [rows[1], {"text": "item", "v": "[-0.5, 2, 1]"}, {"text": "item", "v": None}]
    with server_in_thread(model) as client:
        expected = model.predict_proba(sent)[:, 1].tolist()
        for route in ("/predict", "/explain"):
            served = [row["p_1"] for row in answers(client, sent, route)]
            assert served == pytest.approx(expected, abs=1e-6)
        for cell, words in [
            ("[1, 2]", "has 2 numbers"),
            ("[1, 2, NaN]", "has a value that is not finite"),
            ('[1, 2, "a"]', "is a list that holds a string"),
            ("{}", "is an object"),
        ]:
            body = f'{{"rows": [{{"text": "", "v": null}}, {{"text": "", "v": {cell}}}]}}'
            refusal = client.post("/predict", content=body).json()
            assert refusal["detail"].startswith(f"In rows[1], the field 'v' {words}")
