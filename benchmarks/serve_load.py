"""The server under 32 clients, each sending one row at a time over a connection that it keeps.

The default model is trained on `instruments`, and the requests are its dev rows. Every answer is
checked against `textprior predict`. Clients and server share the machine.

    python -m benchmarks.serve_load [SECONDS]
"""

import asyncio
import json
import re
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import psutil

from benchmarks.common import CACHE, DATA, METADATA_SETS, cached, print_table, read
from tests.serve.server import running_server
from textprior.cli import main as textprior

NAME = "instruments"
CLIENTS = 32
MODEL = CACHE / "serve_load" / "model.tprior"
EXPECTED = MODEL.with_name("expected.parquet")


def prepare() -> None:
    if not EXPECTED.exists():
        MODEL.parent.mkdir(parents=True, exist_ok=True)
        train, dev = (str(DATA / NAME / f"{part}.parquet") for part in ("train", "dev"))
        meta = ",".join(METADATA_SETS[NAME])
        assert textprior(["train", train, "--meta", meta, "-o", str(MODEL)]) == 0
        assert textprior(["predict", str(MODEL), dev, "-o", str(EXPECTED)]) == 0


def request(row: dict) -> bytes:
    body = json.dumps({"rows": [row]}).encode()
    return b"POST /predict HTTP/1.1\r\nHost: local\r\nContent-Length: %d\r\n\r\n" % len(body) + body


async def client(port: int, requests: list[bytes], first: int, until: float) -> list[tuple]:
    """(row, seconds, status, body) of each request. Plain sockets leave the CPU to the server."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    results, row = [], first
    while (started := time.perf_counter()) < until:
        writer.write(requests[row])
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
        results.append((row, time.perf_counter() - started, int(head.split()[1]), body))
        row = (row + CLIENTS + 1) % len(requests)
    writer.close()
    return results


async def load(port: int, server: psutil.Process, clients: int, seconds: float) -> dict:
    requests = [request(row) for row in read(NAME, "dev").drop("label").to_dicts()]
    started = time.perf_counter()
    running = asyncio.gather(
        *(client(port, requests, i, started + seconds) for i in range(clients))
    )
    megabytes = []
    for _ in range(6):
        await asyncio.sleep(seconds / 6)
        megabytes.append(round(server.memory_info().rss / 1e6))
    results = [result for own in await running for result in own]
    elapsed = time.perf_counter() - started

    rows, latencies, _, bodies = zip(*(one for one in results if one[2] == 200), strict=True)
    served = pl.DataFrame([json.loads(body)["rows"][0] for body in bodies])
    expected = pl.read_parquet(EXPECTED)[list(rows)]
    assert served.columns == expected.columns
    return {
        "Clients": clients,
        "Seconds": round(elapsed),
        "Requests a second": round(len(results) / elapsed),
        "p50, ms": f"{1000 * np.quantile(latencies, 0.5):.1f}",
        "p99, ms": f"{1000 * np.quantile(latencies, 0.99):.1f}",
        "Errors": len(results) - len(rows),
        "Largest difference": f"{np.abs(served.to_numpy() - expected.to_numpy()).max():.0e}",
        "Memory at each sixth, MB": ", ".join(map(str, megabytes)),
    }


def measure(seconds: float) -> list[dict]:
    prepare()
    with (
        tempfile.TemporaryDirectory() as folder,
        running_server(MODEL, Path(folder, "log")) as (process, url),
    ):
        port, server = urlsplit(url).port, psutil.Process(process.pid)
        cases = [(1, seconds / 10), (CLIENTS, seconds)]
        return [asyncio.run(load(port, server, *case)) for case in cases]


def main() -> None:
    seconds = int(sys.argv[1]) if len(sys.argv) > 1 else 30
    rows = cached(("serve_load", seconds), lambda: measure(seconds))
    print_table(list(rows[0]), (row.values() for row in rows))


if __name__ == "__main__":
    main()
