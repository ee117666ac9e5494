import http.client
import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import polars as pl
import psutil
import pytest
import uvicorn
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.serve.server import running_server, samples, wait_until
from textprior import InputError, load
from textprior.cli import main
from textprior.inference.acceleration import ACCELERATION
from textprior.runtime.errors import InputWarning
from textprior.serve.run import serve
from textprior.tasks.demo import synthetic_reviews

ROW = {"text": "The case is superb.", "user": "u1", "product": "lamp-1"}
GUARDED = (
    "GET /model",
    "HEAD /model/",
    "GET /field?name=user",
    "GET /metrics",
    "GET /openapi.json",
)
PROXIED = ("--allow-host", "models.example.com:8443", "--root-path", "tickets/")
WAITS = {"Expect": "100-continue"}
ROWS = synthetic_reviews(64, seed=1).drop("label").to_dicts()


@pytest.fixture(scope="module")
def model(reviews_model, tmp_path_factory):
    reviews_model.save(path := tmp_path_factory.mktemp("serve") / "m.tprior")
    return path


@pytest.fixture(scope="module")
def client(model):
    log = model.with_name("open.log")
    with running_server(model, log) as (_, url), connect(url) as client:
        yield client
    assert "Traceback" not in log.read_text()
    assert "no token" not in log.read_text()


def connect(url):
    return httpx.Client(base_url=url, timeout=120, trust_env=False)


def answers(client, rows, route="/predict"):
    return client.post(route, content=json.dumps({"rows": rows})).raise_for_status().json()["rows"]


def from_predict(model, folder, *options):
    pl.DataFrame(ROWS).write_csv(folder / "in.csv")
    arguments = ["predict", model, folder / "in.csv", "-o", folder / "out.jsonl", *options]
    assert main(list(map(str, arguments))) == 0
    return pl.read_ndjson(folder / "out.jsonl").to_dicts()


def close_to(rows):
    return [pytest.approx(row, abs=1e-6) for row in rows]


def test_answers_equal_those_of_predict(client, model, tmp_path):
    expected, served = from_predict(model, tmp_path), answers(client, ROWS)
    assert served == close_to(expected)
    assert list(served[0]) == list(expected[0])
    assert type(served[0]["prediction"]) is int
    assert answers(client, []) == answers(client, [], "/explain") == []


def test_32_clients_each_get_their_own_answers(client, model, tmp_path):
    expected = {
        "": from_predict(model, tmp_path),
        "?top=2": from_predict(model, tmp_path, "--top=2"),
    }

    def ask(turn):
        rows, query = slice(turn % 60, turn % 60 + 1 + turn % 4), "" if turn % 5 else "?top=2"
        with connect(client.base_url) as own:
            for _ in range(5):
                assert answers(own, ROWS[rows], f"/predict{query}") == close_to(
                    expected[query][rows]
                )

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(ask, range(32)))


def test_explain_adds_the_reasons_to_the_prediction(client, model):
    ACCELERATION.load()  # as the server does; NumPy rounds the last bit otherwise
    [served], [predicted] = answers(client, [ROW], "/explain"), answers(client, [ROW])
    assert served == load(model).explain([ROW])[0].to_dict() | predicted
    assert served["fields"]["user"]["values"] == ["u1"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (ROW, {"Product": "lamp-1", " USER": "u1", "Text ": ROW["text"], "extra": {"a": 1}}),
        (ROW | {"product": "lamp-1;drill-1"}, ROW | {"product": ["lamp-1", "drill-1"]}),
        (ROW | {"user": None}, ROW | {"user": "somebody new"}),
        (ROW | {"text": None}, ROW | {"text": ""}),
    ],
)
def test_spellings_of_one_row_get_one_answer(client, one, other):
    assert answers(client, [other, one]) == close_to(answers(client, [one]) * 2)


@pytest.mark.parametrize("route", ["/predict", "/explain"])
@pytest.mark.parametrize(
    ("bad", "field"),
    [
        ("just a text", None),
        ({"user": "u1", "product": None}, "text"),
        ({"text": "a", "usr": "u1", "product": None}, "user"),
        ({"text": "a", "User": "u1", "USER": "u2", "product": None}, "user"),
        (ROW | {"text": 5}, "text"),
        (ROW | {"text": ["a"]}, "text"),
        (ROW | {"user": {"id": 1}}, "user"),
        (ROW | {"product": [["a"]]}, "product"),
    ],
)
def test_a_bad_row_is_named_with_its_field(client, route, bad, field):
    response = client.post(route, json={"rows": [ROW, ROW, bad]})
    refusal = response.json()
    assert (response.status_code, refusal["row"], refusal["field"]) == (422, 2, field)
    assert "rows[2]" in refusal["detail"]
    assert field is None or repr(field) in refusal["detail"]


@pytest.mark.parametrize(
    ("route", "body", "status", "words"),
    [
        ("/predict", b"", 400, "not JSON"),
        ("/predict", b'{"rows": [\xff]}', 400, "not JSON"),
        ("/predict", b"[" * 100_000, 400, "not JSON"),
        ("/predict", json.dumps(ROW), 422, "no list 'rows'"),
        ("/predict", json.dumps([ROW]), 422, "no list 'rows'"),
        ("/predict?top=0", '{"rows": []}', 422, "top is '0'"),
        ("/predict", json.dumps({"rows": [ROW] * 10_001}), 413, "limit of 10,000"),
        ("/explain", json.dumps({"rows": [ROW] * 101}), 413, "limit of 100"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_refused(client, route, body, status, words):
    response = client.post(route, content=body)
    assert response.status_code == status
    assert words in response.json()["detail"]


any_text = st.text(max_size=9) | st.sampled_from(["\0", "\ud83d", "[1", "İß 😀", "日本語"])
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | any_text,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(any_text, inner, max_size=1),
    max_leaves=3,
)
any_row = st.fixed_dictionaries(
    {"text": any_text, "user": any_json, "product": any_text | any_json}
)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    rows=st.lists(any_row, min_size=1, max_size=2), route=st.sampled_from(["/predict", "/explain"])
)
def test_any_rows_get_an_answer_or_a_refusal(client, rows, route):
    response = client.post(route, content=json.dumps({"rows": rows}))
    if response.status_code == 422:
        assert response.json()["field"] in ("user", "product")
    else:
        assert len(response.raise_for_status().json()["rows"]) == len(rows)


def test_a_megabyte_of_text_is_within_the_limit(client):
    assert answers(client, [ROW | {"text": "It is superb. " * 80_000}])[0]["confidence"] > 0


@pytest.mark.parametrize(
    ("header", "start"),
    [
        (("Content-Length", "10000001"), b""),
        (("Transfer-Encoding", "chunked"), b"%x\r\n" % 20_000_000 + b" " * 10_000_001),
    ],
    ids=["declared", "chunked"],
)
def test_a_body_past_the_limit_is_refused_before_it_ends(client, header, start):
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=120)
    connection.putrequest("POST", "/predict")
    connection.putheader(*header)
    connection.endheaders(start)
    response = connection.getresponse()
    assert response.status == 413
    assert b"10,000,000 bytes" in response.read()
    connection.close()


def test_a_client_that_leaves_halfway_does_no_harm(client):
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
        connection.sendall(
            b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{"
        )
    assert client.get("/health").json() == {"status": "ok"}


def test_the_model_and_its_schema_are_described(client):
    described = client.get("/model").json()
    assert described["classes"] == [1, 2, 3, 4, 5]
    assert described["columns"]["meta"] == ["user", "product"]
    operation = client.get("/openapi.json").json()["paths"]["/predict"]["post"]

    def row_of(body):
        return body["content"]["application/json"]["schema"]["properties"]["rows"]["items"]

    assert row_of(operation["requestBody"])["required"] == list(ROW)
    assert list(row_of(operation["responses"]["200"])["properties"]) == [*answers(client, [ROW])[0]]


@pytest.mark.parametrize("route", ["GET /", "GET /health", "POST /predict", *GUARDED])
def test_a_web_page_cannot_reach_loopback_under_its_own_name(client, route):
    for host in ("rebound.example:8000", "localhost.example", "127.0.0.1.example", ""):
        response = client.request(*route.split(), headers={"Host": host})
        assert response.status_code == 400
        assert route.startswith("HEAD") or "allow-host" in response.json()["detail"]


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:80", "127.0.0.1:8000", "[::1]:8000"])
def test_loopbacks_own_names_are_answered(client, host):
    assert client.get("/model", headers={"Host": host}).status_code == 200


def test_two_workers_with_a_token(client, model, tmp_path):
    log, token = tmp_path / "log", {"TEXTPRIOR_TOKEN": "open-sesame"}
    started = running_server(model, log, "--workers", "2", *PROXIED, environment=token)
    with started as (process, url), connect(url) as guarded:
        for host, status in (("Models.Example.com", 200), ("other.example.com", 400)):
            assert guarded.get("/tickets/health", headers={"Host": host}).status_code == status
        assert guarded.get("/health").status_code == 200
        for sent in (b"Bearer", b"Bearer open", b"Basic open-sesame", b"Bearer \xe9", None):
            headers = {} if sent is None else {"Authorization": sent}
            for route in ("POST /predict", "POST /explain", *GUARDED):
                response = guarded.request(*route.split(), headers=headers)
                assert (response.status_code, response.headers["WWW-Authenticate"]) == (
                    401,
                    "Bearer",
                )
        guarded.headers["Authorization"] = "Bearer open-sesame"
        assert answers(guarded, ROWS) == close_to(answers(client, ROWS))
        assert "token" in guarded.get("/openapi.json").json()["components"]["securitySchemes"]
        workers = [
            one for one in psutil.Process(process.pid).children() if "spawn" in str(one.cmdline())
        ]
        assert len(workers) == 2
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 0
        assert not any(worker.is_running() for worker in workers)
    assert "open-sesame" not in log.read_text()


def test_workers_share_their_metrics_and_stop_when_their_parent_is_killed(model, tmp_path):
    body = json.dumps({"rows": [ROW]}).encode()
    log, temporary = tmp_path / "log", tmp_path / "temporary"
    temporary.mkdir()
    started = running_server(model, log, "--workers", "2", environment={"TMPDIR": str(temporary)})
    with started as (process, url), connect(url) as client:
        wait_until(lambda: log.read_text().count("startup complete") == 2)
        for _ in range(20):
            client.post("/predict", content=body, headers={"Connection": "close"})
        assert samples(client)["rows_total",] == 20
        stalled, in_hand = (http.client.HTTPConnection(url[7:], timeout=120) for _ in range(2))
        for connection in (stalled, in_hand):
            connection.request("POST", "/predict", None, WAITS | {"Content-Length": len(body)})
            assert b"100 Continue" in connection.sock.recv(25)
        children = psutil.Process(process.pid).children()
        process.kill()
        wait_until(lambda: "Shutting down" in log.read_text())
        in_hand.send(body)
        assert (in_hand.getresponse().status, stalled.getresponse().status) == (200, 408)
        wait_until(lambda: all(map(has_ended, children)))
    assert not any(temporary.iterdir())


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def no_socket(monkeypatch):
    """`serve` runs its checks, and listens nowhere."""
    monkeypatch.delenv("TEXTPRIOR_TOKEN", raising=False)
    monkeypatch.setattr("textprior.serve.run._check_address", lambda host, port: None)
    monkeypatch.setattr(uvicorn, "run", lambda *arguments, **options: None)


@pytest.mark.filterwarnings("error::textprior.runtime.errors.InputWarning")
def test_beyond_loopback_without_a_token_gets_a_warning(model, no_socket, monkeypatch):
    for host in ("0.0.0.0", "::", "", "example.test"):
        with pytest.warns(InputWarning, match="no token.*TEXTPRIOR_TOKEN"):
            serve(model, host)
    for host in ("127.0.0.1", "::1", "localhost"):
        serve(model, host)
    monkeypatch.setenv("TEXTPRIOR_TOKEN", "secret")
    serve(model, "0.0.0.0")


@pytest.mark.filterwarnings("ignore:Listening on")
@pytest.mark.parametrize(("host", "token"), [("0.0.0.0", None), ("127.0.0.1", "secret")])
def test_any_host_is_answered_beyond_loopback_or_with_a_token(
    model, no_socket, monkeypatch, host, token
):
    started = {}
    monkeypatch.setattr(uvicorn, "run", lambda app, **options: started.update(options, app=app))
    if token:
        monkeypatch.setenv("TEXTPRIOR_TOKEN", token)
    serve(model, host)
    assert TestClient(started["app"], "http://any.example").get("/health").status_code == 200
    assert started["timeout_keep_alive"] > 60


def test_an_address_is_no_host_name_and_no_prefix(model, no_socket):
    with pytest.raises(InputError, match=r"no host name.*allow_host="):
        serve(model, allow_host="https://models.example.com")
    with pytest.raises(InputError, match=r"no path.*root_path="):
        serve(model, root_path="https://example.com/tickets")


def test_an_empty_token_or_a_bad_model_is_refused(model, no_socket, monkeypatch):
    with pytest.raises(InputError, match="not a textprior model"):
        serve(__file__, workers=2)
    monkeypatch.setenv("TEXTPRIOR_TOKEN", "")
    with pytest.raises(InputError, match="TEXTPRIOR_TOKEN is empty"):
        serve(model)


def test_a_port_in_use_is_refused(client, model):
    with pytest.raises(InputError, match="Choose another port="):
        serve(model, "127.0.0.1", client.base_url.port)
