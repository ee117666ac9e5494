"""Slow, absent and greedy clients. The model can be held still, so no test races a clock."""

import http.client
import json
import socket
import threading
import tracemalloc
from contextlib import ExitStack, closing, suppress

import pytest

from tests.serve.server import samples, server_in_thread, wait_until
from textprior.serve import answering, limits
from textprior.serve.bodies import _count_values

ROW = {"text": "The case is superb.", "user": "u1", "product": "lamp-1"}


@pytest.fixture
def client(reviews_model, monkeypatch):
    monkeypatch.setattr(limits, "WAITING_PREDICTIONS", 3)
    with server_in_thread(reviews_model) as client:
        yield client


@pytest.fixture
def held(client, monkeypatch):
    """An event, until which the model does not answer. `held.texts` is what it was asked."""
    release, score = threading.Event(), answering.columns_of
    release.texts = []

    def waiting(trained, data, *top):
        release.texts += data.texts["text"].tolist()
        release.wait(120)
        return score(trained, data, *top)

    monkeypatch.setattr(answering, "columns_of", waiting)
    yield release
    release.set()


@pytest.fixture
def ask(client):
    """Send a request on a connection of its own, and do not wait for the answer."""
    with ExitStack() as stack:

        def ask(*texts, route="/predict"):
            connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=120)
            rows = [ROW | {"text": text} for text in texts]
            connection.request("POST", route, json.dumps({"rows": rows}))
            return stack.enter_context(closing(connection))

        yield ask


def raw(client):
    return socket.create_connection(("127.0.0.1", client.base_url.port), timeout=120)


def in_hand(client, count):
    wait_until(lambda: len(client.server.server_state.tasks) == count)


@pytest.mark.parametrize("route", ["/predict", "/explain"])
def test_work_stops_when_its_client_leaves(client, held, ask, route):
    begun = ask("first " * 12_000, "second", route=route)
    wait_until(lambda: held.texts)
    queued = ask("queued", route=route)
    in_hand(client, 2)
    assert client.get("/health").status_code == 200
    begun.close()
    queued.close()
    wait_until(lambda: samples(client).get(("requests_total", route, "499")) == 2)
    held.set()
    assert ask("last", route=route).getresponse().status == 200
    assert [text[:6] for text in held.texts] == ["first ", "last"]


def test_a_small_request_does_not_wait_for_all_of_a_large_one(client, held, ask):
    large = ask(*["large " * 12_000] * 3)
    wait_until(lambda: held.texts)
    small = ask("small")
    in_hand(client, 2)
    client.get("/health")
    held.set()
    assert (small.getresponse().status, large.getresponse().status) == (200, 200)
    assert [text[:5] for text in held.texts] == ["large", "small", "large", "large"]


def test_a_full_queue_answers_503_until_it_has_room(client, held, ask):
    waiting = [ask("one") for _ in range(3)]
    in_hand(client, 3)
    refused = client.post("/predict", json={"rows": [ROW]})
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    held.set()
    assert [one.getresponse().status for one in waiting] == [200] * 3
    assert ask("again").getresponse().status == 200


def test_large_bodies_cannot_crowd_out_small_ones(client, held, ask, monkeypatch):
    monkeypatch.setattr(limits, "WAITING_BYTES", 100_000)
    first = ask("a " * 40_000)
    wait_until(lambda: held.texts)
    assert ask("b " * 40_000).getresponse().status == 503
    small = ask("small")
    in_hand(client, 2)
    held.set()
    assert (first.getresponse().status, small.getresponse().status) == (200, 200)
    assert ask("b " * 40_000).getresponse().status == 200


def test_a_request_that_outlasts_a_shutdown_gets_503(client, held, ask):
    slow = ask("slow")
    wait_until(lambda: held.texts)
    client.server.should_exit = True
    assert slow.getresponse().status == 503


@pytest.mark.parametrize("trickle", [False, True])
def test_a_stalled_body_gets_408(client, monkeypatch, trickle):
    monkeypatch.setattr(limits, "STALL_SECONDS", 1)
    with raw(client) as connection:
        connection.sendall(b"POST /predict HTTP/1.1\r\nContent-Length: 99999\r\n\r\n{")
        while not samples(client).get(("requests_total", "/predict", "408")):
            with suppress(ConnectionError):
                connection.sendall(b" " * trickle)
            threading.Event().wait(0.1)
        assert connection.recv(12) == b"HTTP/1.1 408"


@pytest.mark.parametrize("sent", [b"", b"GET /health HTTP/1.1\r\nHo"])
def test_stalled_headers_are_dropped(client, monkeypatch, sent):
    monkeypatch.setattr(limits, "STALL_SECONDS", 0.2)
    with raw(client) as connection, suppress(ConnectionError):
        connection.sendall(sent)
        assert connection.recv(1) == b""


def test_an_idle_connection_is_no_stalled_one(client, monkeypatch):
    monkeypatch.setattr(limits, "STALL_SECONDS", 0.2)
    with closing(http.client.HTTPConnection("127.0.0.1", client.base_url.port)) as connection:
        for seconds in (0, 1):
            threading.Event().wait(seconds)
            connection.request("GET", "/health")
            assert b"ok" in connection.getresponse().read()
        monkeypatch.setattr(limits, "IDLE_SECONDS", 0.4)
        connection.sock.sendall(b"\r\n")  # which starts no request, but stops uvicorn's own timer
        with suppress(ConnectionError):
            assert connection.sock.recv(1) == b""


def test_a_client_that_reads_nothing_is_dropped(client, ask, monkeypatch):
    monkeypatch.setattr(limits, "STALL_SECONDS", 2)
    unread = ask(*[" " * 90_000] * 100, route="/explain")  # the answer echoes all 9 MB
    in_hand(client, 1)
    wait_until(lambda: not client.server.server_state.connections)
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        unread.getresponse().read()


def test_endless_headers_are_refused(client):
    with raw(client) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nX: " + b"a" * limits.HEAD_BYTES)
        assert connection.recv(12) == b"HTTP/1.1 400"


@pytest.mark.parametrize(
    ("route", "cells", "field", "limit"),
    [
        ("/explain", {"text": "a " * 1_500_000}, "text", limits.EXPLAINED_ROW_CHARACTERS),
        ("/predict", {"text": "a " * 4_000_000}, "text", limits.ROW_CHARACTERS),
        ("/predict", {"user": str([1] * 100_000)}, "user", limits.FIELD_CHARACTERS),
        ("/predict", {"unread": [[]] * 2_000_000}, None, limits.BODY_VALUES),
    ],
    ids=["explained text", "text", "field", "values"],
)
def test_a_costly_row_is_refused_cheaply(client, route, cells, field, limit):
    body = json.dumps({"rows": [ROW, ROW | cells]}).encode()
    tracemalloc.start()
    response = client.post(route, content=body)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (response.status_code, response.json()["field"]) == (413, field)
    assert f"limit of {limit:,}" in response.json()["detail"]
    assert peak < 80_000_000


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_what_strings_hold_is_not_counted_as_values(encoding):
    document = {"rows": ['a, "[b]", {c} \\', "∀,,,", ["\\", ",,"]]}
    assert _count_values(json.dumps(document, ensure_ascii=False).encode(encoding)) == 6


@pytest.mark.parametrize("route", ["/predict", "/explain"])
def test_an_answer_past_the_limit_is_refused(client, monkeypatch, route):
    monkeypatch.setattr(limits, "ANSWER_BYTES", 1_000)
    response = client.post(route, json={"rows": [ROW] * 20})
    assert (response.status_code, response.json()["field"]) == (413, "rows")


def test_an_answer_made_in_slices_is_the_whole_answer(client, reviews_model):
    rows = [ROW | {"user": f"u{row % 50}"} for row in range(8_000)]
    response = client.post("/predict", json={"rows": rows})
    assert len(response.content) > 1_000_000
    served = [row["p_1"] for row in response.json()["rows"]]
    assert served == pytest.approx(reviews_model.predict_proba(rows)[:, 0].tolist(), abs=1e-6)
