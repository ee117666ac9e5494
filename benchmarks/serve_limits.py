"""The server's memory, and the wait for /health, during the costliest requests that we know.

The model is that of `serve_load`. Memory is the peak during each request, less the resident size
before the first, so it includes what earlier requests left. It needs Linux.

    python -m benchmarks.serve_limits [MODEL]
"""

import json
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np

from benchmarks.cache import cached, models_folder
from benchmarks.common import print_table, read
from benchmarks.serve_load import NAME, prepared
from tests.serve.server import running_server
from textprior.serve import limits


def cases(blank: dict) -> Iterator[tuple[str, str, list[dict]]]:
    """(route, what is sent, rows)"""
    prose = " ".join(read(NAME, "train")["text"])
    codes = np.random.default_rng(0).integers(0, 2**20, limits.ROW_CHARACTERS, np.int32)
    texts = {
        "Prose": prose,
        "Random words": " ".join(f"{code:05x}" for code in codes[: len(codes) // 5]),
        "One word": "".join(map(chr, 97 + codes % 26)),
        "Random Chinese": "".join(map(chr, 0x4E00 + codes % 20_000)),
    }
    most = {"/explain": limits.EXPLAINED_ROW_CHARACTERS, "/predict": limits.ROW_CHARACTERS}
    yield "/explain", "Prose, 3 MB", [blank | {"text": prose[:3_000_000]}]
    for route, size in most.items():
        for name, text in texts.items():
            yield route, f"{name}, the longest row", [blank | {"text": text[: size - 100]}]
    yield "/explain", "The largest answer", [blank | {"text": "!" * 90_000}] * 100
    rows = [blank | {"text": prose[start : start + 900]} for start in range(0, 3_000_000, 300)]
    yield "/predict", "10,000 rows, 9 MB", rows
    unread = {f"{key:x}": key + 0.5 for key in range(limits.BODY_VALUES - 100)}
    yield "/predict", "The most values", [blank | unread]


def megabytes(process: int, field: str) -> float:
    return (
        int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[0]) / 977
    )


def measure(model: Path) -> list[dict]:
    table = []
    with (
        tempfile.TemporaryDirectory() as folder,
        running_server(model, Path(folder, "log")) as (process, url),
        httpx.Client(base_url=url, timeout=300, trust_env=False) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        columns = client.get("/model").json()["columns"]
        blank = dict.fromkeys(name for names in columns.values() for name in names)
        idle = megabytes(process.pid, "VmRSS")
        for route, name, rows in cases(blank):
            body = json.dumps({"rows": rows}, ensure_ascii=False).encode()
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # resets the peak
            before = megabytes(process.pid, "VmRSS")
            answer, waits = pool.submit(client.post, route, content=body), []
            while not waits or not answer.done():
                waits.append(client.get("/health").raise_for_status().elapsed.total_seconds())
                time.sleep(0.05)
            table.append(
                {
                    "Route": route,
                    "Request": name,
                    "Status": answer.result().status_code,
                    "MB added": round(megabytes(process.pid, "VmHWM") - before),
                    "MB over idle": round(megabytes(process.pid, "VmHWM") - idle),
                    "Slowest /health, ms": round(1000 * max(waits)),
                }
            )
    return table


def main() -> None:
    model = (
        Path(sys.argv[1]) if sys.argv[1:] else prepared(models_folder() / "serve_load" / "this", {})
    )
    rows = cached(("serve_limits", model.name), lambda: measure(model))
    print_table(list(rows[0]), (row.values() for row in rows))


if __name__ == "__main__":
    main()
