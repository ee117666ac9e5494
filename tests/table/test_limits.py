"""Each limit at its real size, in a process with a cap on memory and on CPU time."""

import gzip
import json
import subprocess
import sys

import polars as pl
import pytest
import xlsxwriter

CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from textprior.features.vectors import read_vectors
from textprior.runtime.errors import InputError
from textprior.table.read import read_table

def outcome(path):
    try:
        if ".vec" in path:
            return read_vectors(path).words
        return f"{len(read_table([path]))} rows"
    except InputError as error:
        return str(error)

print(json.dumps([outcome(path) for path in sys.argv[1:]]))
"""


def packed(start, piece, times):
    """Gzip members may be joined, so a huge file costs one small compression."""
    return gzip.compress(start) + gzip.compress(piece * (1_000_000 // len(piece))) * times


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
def test_limits_hold_under_a_cap(tmp_path):
    row, expansion = "limit of 32,000,000 characters", "limit of 64 MB plus 200 times"
    cases = {
        "endless-line.csv.gz": (packed(b"text\n", b"a", 5_000), row),
        "endless-quote.csv.gz": (packed(b'text,label\n"', b"a" * 999 + b"\n", 5_000), row),
        "endless-line.jsonl.gz": (packed(b'{"text": "', b"a", 5_000), row),
        "endless-line.vec.gz": (packed(b"a 1 2\n", b"a", 5_000), row),
        "bomb.csv.gz": (packed(b"text\n", b"a" * 9_999 + b"\n", 5_000), expansion),
        "bomb.json.gz": (packed(b"[", b" ", 5_000), expansion),
        "commas.csv.gz": (packed(b"", b"a,", 15), "limit of 20,000"),
        "wide.csv": (",".join(map(str, range(20_001))).encode(), "limit of 20,000"),
        "wide.jsonl": (json.dumps(dict.fromkeys(range(20_001))).encode(), "limit of 20,000"),
        "wide.vec": (b"5 999999999\na 1\n", "limit of 10,000"),
        "long-cell.csv.gz": (packed(b"text\n", b"a", 31), "1 rows"),
        "reopened-quotes.csv": (b"text,label\n" + b'a","b\n' * 20_000, "20000 rows"),
    }
    for name, (content, _) in cases.items():
        (tmp_path / name).write_bytes(content)
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "text")
        sheet.write("XFD1048576", "far")
    cases["far.xlsx"] = (None, "limit of 50,000,000 cells")
    pl.DataFrame({"text": ["a", "a" * 32_000_001]}).write_parquet(tmp_path / "cell.parquet")
    cases["cell.parquet"] = (None, f"row 2: the row is longer than the {row}")
    repeated = pl.select(text=pl.repeat("a" * 10_000, 100_000, dtype=pl.Categorical))
    repeated.cast(pl.String).write_parquet(tmp_path / "bomb.parquet", statistics=False)
    cases["bomb.parquet"] = (None, "limit of 750 MB")
    command = [sys.executable, "-c", CAPPED, *cases]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    for name, outcome in zip(cases, json.loads(run.stdout), strict=True):
        assert cases[name][1] in outcome, name
