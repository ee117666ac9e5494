"""Peak memory of `predict` and `evaluate` at 200,000 and at two million short rows.

The rows are generated reviews, and the model is the default, trained on 10,000 others. Linux only.

    python -m benchmarks.stream_memory
"""

import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.cache import cached
from benchmarks.common import print_table
from textprior import TextClassifier
from textprior.table.write import write_batches
from textprior.tasks.demo import synthetic_reviews

SIZES = (200_000, 2_000_000)
CASES = [("predict", "csv"), ("predict", "parquet"), ("evaluate", "csv")]

# getrusage would count the memory of the process that started the command.
MEASURED = """
import sys
from textprior.cli import main
assert main(sys.argv[1:]) == 0
print(open("/proc/self/status").read())
"""


def peak_megabytes(folder: Path, command: str, kind: str, rows: int) -> int:
    model, data = folder / "model.tprior", folder / f"{rows}.{kind}"
    if not model.exists():
        frame = synthetic_reviews(10_000)
        TextClassifier(meta=["user", "product"]).fit(frame, frame["label"]).save(model)
    if not data.exists():
        write_batches([synthetic_reviews(rows, seed=1)], data)
    output = ["--keep", "user", "-o", folder / f"out.{kind}"] if command == "predict" else []
    arguments = [sys.executable, "-c", MEASURED, command, model, data, *output]
    printed = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    return round(int(re.findall(r"VmHWM:\s*(\d+) kB", printed)[0]) * 1024 / 1e6)


def main() -> None:
    table = []
    with tempfile.TemporaryDirectory() as folder:
        for case in CASES:
            small, large = (
                cached(("stream_memory", *case, n), partial(peak_megabytes, Path(folder), *case, n))
                for n in SIZES
            )
            table.append((*case, small, large, f"{large / small:.2f}"))
    print_table(["Command", "Format", *(f"{n:,} rows, MB" for n in SIZES), "Ratio"], table)


if __name__ == "__main__":
    main()
