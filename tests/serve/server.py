"""A real `textprior serve` process on loopback."""

import os
import re
import subprocess
import sys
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


def _address_when_ready(process, log):
    deadline = time.monotonic() + 300
    while process.poll() is None and time.monotonic() < deadline:
        if found := re.search(r"(http://127\.0\.0\.1:\d+) ", log.read_text()):
            with suppress(httpx.TransportError):
                httpx.get(f"{found[1]}/health", trust_env=False).raise_for_status()
                return found[1]
        time.sleep(0.2)
    raise RuntimeError(f"The server did not start:\n{log.read_text()}")
