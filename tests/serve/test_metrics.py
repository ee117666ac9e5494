from collections import Counter

import pytest

from tests.serve.server import samples, server_in_thread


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
