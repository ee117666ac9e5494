"""What ordinary clients and proxies send."""

import http.client
import json
import socket
import time

import pytest

from tests.serve.server import samples, server_in_thread

BODY = json.dumps({"rows": [{"text": "It is superb.", "user": "u1", "product": None}]}).encode()
# As Java's java.net.http.HttpClient and `curl --http2` send it.
OFFER = (
    b"POST /predict?top=1 HTTP/1.1\r\nConnection: Upgrade, HTTP2-Settings\r\nHost: localhost\r\n"
    b"HTTP2-Settings: AAEAAEAAAAIAAAAA\r\nUpgrade: h2c\r\n"
)
SIZED = OFFER + b"Content-Length: %d\r\n\r\n%b" % (len(BODY), BODY)
CHUNKED = OFFER + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(BODY), BODY)


@pytest.fixture(scope="module")
def client(reviews_model):
    with server_in_thread(reviews_model, root_path="/models/reviews") as client:
        yield client


@pytest.fixture
def connection(client):
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60) as connection:
        yield connection


@pytest.mark.parametrize("sent", [SIZED, CHUNKED], ids=["sized", "chunked"])
def test_an_offer_to_upgrade_is_ignored(client, connection, sent):
    expected = client.post("/predict?top=1", content=BODY).raise_for_status().content
    for cut in (0, len(OFFER) - 5, sent.index(b"\r\n\r\n") + 4, len(sent) - 9):
        connection.sendall(sent[:cut])
        time.sleep(0.05)
        connection.sendall(sent[cut:])
        response = http.client.HTTPResponse(connection)
        response.begin()
        assert (response.status, response.read()) == (200, expected)


def test_the_server_is_no_tunnel(connection):
    connection.sendall(b"CONNECT localhost:1 HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert connection.recv(12) == b"HTTP/1.1 400"


@pytest.mark.parametrize("route", ["/health", "/", "/model"])
def test_head_gives_the_headers_of_get(client, route):
    head, get = client.head(route), client.get(route)
    assert (head.status_code, head.content) == (200, b"")
    assert head.headers["content-length"] == str(len(get.content))


@pytest.mark.parametrize("prefix", ["", "/models/reviews"])
def test_a_path_may_keep_the_prefix_and_end_in_a_slash(client, prefix):
    before = samples(client).get(("requests_total", "/explain", "200"), 0)
    for path in ("/explain", "/explain/"):
        assert client.post(prefix + path, content=BODY).status_code == 200
    assert samples(client)["requests_total", "/explain", "200"] == before + 2
    assert client.get(f"{prefix}/health/").json() == {"status": "ok"}
    assert "Try the model" in client.get(f"{prefix}/").text
    assert client.get(f"{prefix}/nothing/").status_code == 404


def test_the_docs_point_below_the_prefix(client):
    assert "'/models/reviews/openapi.json'" in client.get("/docs").text
    assert client.get("/openapi.json").json()["servers"] == [{"url": "/models/reviews"}]


def test_a_prefix_may_be_named_like_a_route(reviews_model):
    with server_in_thread(reviews_model, "secret", root_path="/model") as client:
        for path in ("/model", "/model/model"):
            assert client.get(path).status_code == 401
            assert "classes" in client.get(path, headers={"Authorization": "Bearer secret"}).json()
