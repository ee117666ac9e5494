"""The server under 32 clients, each sending one row at a time over a connection that it keeps.

The default model is trained on `instruments`, and the requests are its dev rows. Every answer is
checked against `textprior predict`. Clients and server share the machine. Given the `src` folder of
another version, that one trains and serves its own model, and the two take turns under the load.

    python -m benchmarks.serve_load [SECONDS [OTHER_SRC]]
"""

import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import psutil

from benchmarks.cache import cached, models_folder
from benchmarks.common import DATA, METADATA_SETS, ROOT, print_table, read
from tests.serve.server import running_server

NAME = "instruments"
CLIENTS = 32
TURNS = 5


@dataclass
class Run:
    """One server under one number of clients."""

    results: list[tuple] = field(default_factory=list)
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    megabytes: list[int] = field(default_factory=list)


def prepared(folder: Path, environment: dict[str, str]) -> Path:
    """The model, with what `textprior predict` makes of the dev rows beside it."""
    model, expected = folder / "model.tprior", folder / "expected.parquet"
    if not expected.exists():
        folder.mkdir(parents=True, exist_ok=True)
        train, dev = (DATA / NAME / f"{part}.parquet" for part in ("train", "dev"))
        for arguments in (
            ["train", train, "--meta", ",".join(METADATA_SETS[NAME]), "-o", model],
            ["predict", model, dev, "-o", expected],
        ):
            command = [sys.executable, "-m", "textprior", *arguments]
            subprocess.run(command, env=os.environ | environment, stdout=sys.stderr, check=True)
    return model


def request(row: dict) -> bytes:
    body = json.dumps({"rows": [row]}).encode()
    return b"POST /predict HTTP/1.1\r\nHost: local\r\nContent-Length: %d\r\n\r\n" % len(body) + body


async def client(port: int, requests: list[bytes], first: int, until: float) -> list[tuple]:
    """(row, seconds, status, body) of each request. Plain sockets leave the CPU to the server."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    results, row = [], first % len(requests)
    while (started := time.perf_counter()) < until:
        writer.write(requests[row])
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
        results.append((row, time.perf_counter() - started, int(head.split()[1]), body))
        row = (row + CLIENTS + 1) % len(requests)
    writer.close()
    return results


async def load(run: Run, port: int, server: psutil.Process, clients: int, seconds: float) -> None:
    requests = [request(row) for row in read(NAME, "dev").drop("label").to_dicts()]
    started, used, first = time.perf_counter(), sum(server.cpu_times()[:2]), len(run.results)
    running = (client(port, requests, first + i, started + seconds) for i in range(clients))
    run.results += [result for own in await asyncio.gather(*running) for result in own]
    run.seconds += time.perf_counter() - started
    run.cpu_seconds += sum(server.cpu_times()[:2]) - used
    run.megabytes.append(round(server.memory_info().rss / 1e6))


def summary(run: Run, model: Path) -> dict:
    rows, latencies, _, bodies = zip(*(one for one in run.results if one[2] == 200), strict=True)
    served = pl.DataFrame([json.loads(body)["rows"][0] for body in bodies])
    expected = pl.read_parquet(model.with_name("expected.parquet"))[list(rows)]
    assert served.columns == expected.columns
    return {
        "Requests a second": round(len(rows) / run.seconds),
        "A CPU second": round(len(rows) / run.cpu_seconds),
        "p50, ms": f"{1000 * np.quantile(latencies, 0.5):.1f}",
        "p99, ms": f"{1000 * np.quantile(latencies, 0.99):.1f}",
        "Errors": len(run.results) - len(rows),
        "Largest difference": f"{np.abs(served.to_numpy() - expected.to_numpy()).max():.0e}",
        "MB, first and last turn": f"{run.megabytes[0]}, {run.megabytes[-1]}",
    }


def measure(seconds: float, sources: dict[str, str]) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        models, servers, table = {}, {}, []
        for version, source in sources.items():
            environment = {"PYTHONPATH": source}
            models[version] = prepared(models_folder() / "serve_load" / version, environment)
            started = running_server(
                models[version], Path(folder, version), environment=environment
            )
            process, url = stack.enter_context(started)
            servers[version] = urlsplit(url).port, psutil.Process(process.pid)
        for clients, turn in ((1, seconds / TURNS / 5), (CLIENTS, seconds / TURNS)):
            runs = {version: Run() for version in sources}
            for _ in range(TURNS):
                for version, run in runs.items():
                    asyncio.run(load(run, *servers[version], clients, turn))
            for version, run in runs.items():
                table.append(
                    {"Version": version, "Clients": clients} | summary(run, models[version])
                )
        return table


def main() -> None:
    seconds = int(sys.argv[1]) if len(sys.argv) > 1 else 30
    sources = dict(zip(("this", "other"), [str(ROOT.parent / "src"), *sys.argv[2:]], strict=False))
    rows = cached(("serve_load", seconds, *sys.argv[2:]), lambda: measure(seconds, sources))
    print_table(list(rows[0]), (row.values() for row in rows))


if __name__ == "__main__":
    main()
