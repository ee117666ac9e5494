"""The size of the HTML report on real data, and how its peak memory grows with the rows."""

import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.cache import models_folder
from benchmarks.common import METADATA_SETS, print_table, read
from textprior import TextClassifier

NAME = "boardgames"
COPIES = [1, 25, 100]  # of the dev rows


def model_file() -> Path:
    """The default model, fitted once."""
    path = models_folder() / "report_size" / f"{NAME}.tprior"
    if not path.exists():
        train = read(NAME, "train")
        path.parent.mkdir(parents=True, exist_ok=True)
        TextClassifier(meta=METADATA_SETS[NAME]).fit(train, train["label"]).save(path)
    return path


def peak_megabytes(*arguments: object) -> int:
    """Of one command. A small parent starts it, since a child's peak begins at its parent's."""
    watcher = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", watcher, sys.executable, "-m", "textprior"]
    peak = int(subprocess.check_output([*command, *map(str, arguments)]))
    return round(peak * (1 if sys.platform == "darwin" else 1024) / 1e6)


def main() -> None:
    model, dev, rows = model_file(), read(NAME, "dev"), []
    with tempfile.TemporaryDirectory() as folder:
        data, page = Path(folder, "rows.parquet"), Path(folder, "report.html")
        for copies in COPIES:
            pl.concat([dev] * copies).write_parquet(data, row_group_size=len(dev))
            peak = peak_megabytes("evaluate", model, data, "--report", page)
            rows.append(
                [f"{len(dev) * copies:,}", f"{page.stat().st_size / 1e3:.0f} kB", f"{peak} MB"]
            )
    print_table(["Rows scored", "Page", "Peak memory"], rows)


if __name__ == "__main__":
    main()
