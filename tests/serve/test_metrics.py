from collections import Counter

import polars as pl
import pytest

from tests.serve.server import samples, server_in_thread
from tests.training.topics import tickets
from textprior import TextClassifier


def test_requests_classes_confidence_and_fields_are_counted(reviews_model):
    rows = [
        {"text": "Superb.", "user": "u1", "product": "lamp-1;new"},
        {"text": "Awful.", "user": "new", "product": None},
        {"text": " ", "user": "", "product": []},
    ]
    with server_in_thread(reviews_model) as client:
        answers = client.post("/predict", json={"rows": rows}).json()["rows"]
        client.post("/predict", json={"rows": [{}]})
        client.get("/no/such/route")
        found = samples(client)
    requests = {key[1:]: count for key, count in found.items() if key[0] == "requests_total"}
    assert requests == {("/predict", "200"): 1, ("/predict", "422"): 1, ("other", "404"): 1}
    assert found["request_seconds_count", "/predict"] == 2
    assert found["rows_total",] == found["confidence_count",] == 3
    assert found["confidence_sum",] == pytest.approx(sum(row["confidence"] for row in answers))
    given = Counter(row["prediction"] for row in answers)
    assert all(found["predictions_total", str(label)] == given[label] for label in range(1, 6))
    assert [found["blank_fields_total", name] for name in rows[0]] == [1, 1, 2]
    assert [found["unseen_fields_total", name] for name in ("user", "product")] == [1, 0]


def test_novelty_and_outside_rows_are_counted():
    rows = pl.concat([tickets(400, range(4), noise=0), tickets(100, [8], noise=0, label="misc")])
    model = TextClassifier(other="misc").fit(rows, rows["label"])
    texts = [rows["text"][0], rows["text"][-1], "nothing like it"]
    with server_in_thread(model) as client:
        answers = client.post("/predict", json={"rows": [{"text": t} for t in texts]}).json()
        found = samples(client)
    assert found["novelty_count",] == 3 and found["outside_rows_total",] == 2
    assert found["novelty_sum",] == pytest.approx(sum(row["novelty"] for row in answers["rows"]))
