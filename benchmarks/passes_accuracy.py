"""Training in passes against training in memory, fastText and Vowpal Wabbit, on two real tables.

Run it with OMP_NUM_THREADS=1. Each peer is tuned on the dev rows among fits that each take up to
about the CPU time of our whole command, or for fastText five epochs.

`python -m benchmarks.passes_accuracy [SET:METHOD ...]`
"""

import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import textprior
from benchmarks.cache import cached
from benchmarks.common import DATA, print_table, read
from benchmarks.passes_common import train
from benchmarks.peers import FASTTEXT_SIZE, fasttext_lines

SETS = {"reddit": (["domain"], "1GB"), "nsmc": (["user", "movie"], "1GB")}
METHODS = ["memory", "passes", "fasttext", "vw"]


def accuracies(name: str, predict: Callable[[pl.DataFrame], object]) -> dict[str, float]:
    frames = {part: read(name, part) for part in ("dev", "test")}
    return {
        part: float(np.mean(np.array(predict(frame)) == frame["label"].to_numpy()))
        for part, frame in frames.items()
    }


def ours(name: str, in_passes: bool) -> dict:
    meta, memory = SETS[name]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        model, options = Path(folder, "m.tprior"), ["--memory", memory] * in_passes
        found = train(
            DATA / name / "train.parquet", "--meta", ",".join(meta), "-o", model, *options
        )
        assert bool(found["passes"]) == in_passes
        return found | accuracies(name, textprior.load(model).predict)


def fasttext(name: str, seconds: float) -> dict:
    """Word pairs, with the metadata as tokens. Its speed is that of the extra epochs alone."""
    from fasttext import train_supervised

    meta, rows = SETS[name][0], read(name, "train").sample(fraction=1, shuffle=True, seed=0)

    def fit(epoch: int, lr: float) -> dict:
        started, settings = time.process_time(), {"epoch": epoch, "lr": lr, "wordNgrams": 2}
        # Each thread initialises a tenth of the weights: with fewer, training can end in NaN.
        model = train_supervised(str(path), thread=12, verbose=0, **FASTTEXT_SIZE, **settings)
        cost = settings | {"seconds": time.process_time() - started}

        def predict(frame: pl.DataFrame) -> list[str]:
            labels = model.predict(fasttext_lines(frame, meta))[0]
            return [own[0].removeprefix("__label__") for own in labels]

        return cost | accuracies(name, predict)

    with tempfile.TemporaryDirectory() as folder:
        path, pairs = (
            Path(folder, "rows.txt"),
            zip(rows["label"], fasttext_lines(rows, meta), strict=True),
        )
        path.write_text("".join(f"__label__{label} {line}\n" for label, line in pairs), "utf-8")
        fits = [fit(1, 0.5), fit(5, 0.5), fit(5, 0.1)]
        an_epoch = (fits[1]["seconds"] + fits[2]["seconds"] - 2 * fits[0]["seconds"]) / 8
        most = 1 + int((seconds - fits[0]["seconds"]) / an_epoch)
        fits += [fit(most, lr) for lr in (0.1, 0.5, 1.0)]
    return max(fits, key=lambda one: one["dev"]) | {"rate": len(rows) / an_epoch}


def vw(name: str, seconds: float) -> dict:
    """One against all, with word pairs and a logistic loss. Its speed is that of a second pass."""
    from vowpalwabbit import Workspace

    meta, rows = SETS[name][0], read(name, "train").sample(fraction=1, shuffle=True, seed=0)
    classes, codes = np.unique(rows["label"].to_numpy(), return_inverse=True)

    def lines(frame: pl.DataFrame) -> list[str]:
        plain = (line.replace(":", ";").replace("|", "/") for line in fasttext_lines(frame, meta))
        return ["| " + line for line in plain]

    def fit(passes: int, rate: float) -> dict:
        options = f"--oaa {len(classes)} -b 26 --ngram 2 --loss_function logistic -l {rate} --quiet"
        options += f" -d {path} -k -c --passes {passes} --holdout_off"
        started = time.process_time()
        model = Workspace(options)
        cost = {"passes": passes, "lr": rate, "seconds": time.process_time() - started}
        found = accuracies(name, lambda f: classes[[model.predict(x) - 1 for x in lines(f)]])
        model.finish()
        return cost | found

    with tempfile.TemporaryDirectory() as folder:
        path, pairs = Path(folder, "rows.txt"), zip(codes, lines(rows), strict=True)
        path.write_text("".join(f"{code + 1} {line}\n" for code, line in pairs), "utf-8")
        fits = [fit(1, 2.0), fit(2, 0.5)]
        a_pass = fits[1]["seconds"] - fits[0]["seconds"]
        if (most := 1 + int((seconds - fits[0]["seconds"]) / a_pass)) > 2:
            fits.append(fit(most, 0.5))
    allowed = [fits[0], *(one for one in fits if one["seconds"] < 1.1 * seconds)]
    return max(allowed, key=lambda one: one["dev"]) | {"rate": len(rows) / a_pass}


def result(name: str, method: str) -> dict:
    if method in ("memory", "passes"):
        return cached(("passes_accuracy", name, method), partial(ours, name, method == "passes"))
    peer = partial(
        {"fasttext": fasttext, "vw": vw}[method], name, result(name, "passes")["seconds"]
    )
    return cached(("passes_accuracy", name, method), peer)


def main() -> None:
    cases = [case.split(":") for case in sys.argv[1:]] or [(n, m) for n in SETS for m in METHODS]
    scores, speeds = [], []
    for name, method in cases:
        found = result(name, method)
        peak = f"{found['peak'] / 1e9:.2f}" if "peak" in found else ""
        scores.append([name, method, found["dev"], found["test"], f"{found['seconds']:.0f}", peak])
        if "rate" in found:
            speeds.append([name, method, f"{found['rate']:,.0f}"])
        for one in found["passes"] if method == "passes" else ():
            speeds.append([name, one["name"], f"{one['rows'] / max(one['seconds'], 0.01):,.0f}"])
    print_table(["Set", "Method", "Dev", "Test", "CPU seconds", "Peak GB"], scores)
    print_table(["Set", "Pass", "Rows a CPU second"], speeds)


if __name__ == "__main__":
    main()
