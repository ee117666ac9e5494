"""Real servers on loopback: a `textprior serve` process, or one in a thread of this process."""

import os
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import httpx


@contextmanager
def running_server(model, log, *options, environment=None):
    """Yield the process and its address, once it answers."""
    command = [sys.executable, "-m", "textprior", "serve", model, "--port", "0", *options]
    inherited = {name: value for name, value in os.environ.items() if name != "TEXTPRIOR_TOKEN"}
    with log.open("w") as file:
        process = subprocess.Popen(command, stderr=file, env=inherited | (environment or {}))
    try:
        yield process, _address_when_ready(process, log)
    finally:
        process.terminate()
        try:
            process.wait(60)
        finally:
            process.kill()


@contextmanager
def server_in_thread(classifier, token=None, **access):
    """Yield a client, whose `server` is uvicorn's. A test can reach the model and the limits."""
    import uvicorn

    from textprior.serve.app import create_app
    from textprior.serve.connection import Connection
    from textprior.serve.gate import Access

    app = create_app(classifier, Access(token, **access))
    options = {"http": Connection, "log_config": None, "timeout_graceful_shutdown": 1}
    server = uvicorn.Server(uvicorn.Config(app, port=0, **options))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        wait_until(lambda: server.started)
        url = f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
            client.server = server
            yield client
    finally:
        server.should_exit = True
        thread.join()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def samples(client):
    """/metrics, as {(name, label values…): value}."""
    from prometheus_client.parser import text_string_to_metric_families

    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    return {
        (one.name.removeprefix("textprior_"), *one.labels.values()): one.value
        for family in families
        for one in family.samples
    }


def _address_when_ready(process, log):
    deadline = time.monotonic() + 300
    while process.poll() is None and time.monotonic() < deadline:
        if found := re.search(r"(http://127\.0\.0\.1:\d+) ", log.read_text()):
            with suppress(httpx.TransportError):
                httpx.get(f"{found[1]}/health", trust_env=False).raise_for_status()
                return found[1]
        time.sleep(0.2)
    raise RuntimeError(f"The server did not start:\n{log.read_text()}")
