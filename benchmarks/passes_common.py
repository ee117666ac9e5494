"""Running `textprior train` in a process of its own, with the CPU time of each of its passes."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import psutil

_END_OF_A_PASS = re.compile(r"(.+): ([\d,]+) rows, [\d,]+ rows a second\.")


def train(*arguments: object, spent: Callable[[], list[float]] = list) -> dict:
    """`spent` gives the CPU seconds of other processes so far, such as a cluster's."""
    command = [sys.executable, "-m", "textprior", "train", *map(str, arguments), "--json"]
    passes, lines, started = [], [], time.perf_counter()
    with tempfile.TemporaryFile() as out:
        process = subprocess.Popen(command, stdout=out, stderr=subprocess.PIPE, text=True)
        own, first = psutil.Process(process.pid), spent()
        for line in process.stderr:
            lines.append(line)
            now = [time.perf_counter(), sum(own.cpu_times()[:2]), *spent()]
            if line.endswith("...\n"):
                before = now
            elif found := _END_OF_A_PASS.match(line):
                wall, seconds, *others = (a - b for a, b in zip(now, before, strict=True))
                rows = int(found[2].replace(",", ""))
                passes.append(
                    {"name": found[1], "rows": rows, "wall": wall, "seconds": seconds}
                    | {"others": others}
                )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError("".join(lines))
        out.seek(0)
        result = json.load(out)
    return {
        "wall": time.perf_counter() - started,
        "seconds": usage.ru_utime + usage.ru_stime,
        "others": [a - b for a, b in zip(spent(), first, strict=True)],
        "peak": usage.ru_maxrss * 1024,
        "file": os.stat(result["model"]).st_size,  # noqa: PTH116
        "passes": passes,
        "summary": result["training"] | {"class_counts": None},
    }
