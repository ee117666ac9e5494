"""`Predictor` beside fastText with bigrams: in a batch, on one row, on a file, and from a start.

OMP_NUM_THREADS=1 python -m benchmarks.prediction_speed [fit] [batch] [row] [file] [start]

Both give a label for each dev row. We read rows as dicts, and our time includes tokenizing.
fastText gets lines that were lowered and split beforehand, outside its time. They take
turns, and each is timed by its best round, in CPU seconds. `fit` only trains and keeps the models.
`file` needs fastText's own program, as from Debian's package `fasttext`.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import fasttext
import numpy as np
import polars as pl

from benchmarks.cache import cached, models_folder
from benchmarks.common import METADATA_SETS, print_table, read
from benchmarks.peers import FASTTEXT_SIZE
from textprior import Predictor, TextClassifier, load
from textprior.inference.acceleration import ACCELERATION

SETS = ["boardgames", "instruments", "banking77"]
MODELS = models_folder() / "prediction_speed"
ROUNDS, SINGLE_ROWS = 9, 300
FILE_ROUNDS, FILE_ROWS = 2, 200_000
TOKEN = re.compile(r"\w+|[^\w\s]")
FIRST_ANSWER = """
import sys
from textprior import Predictor
Predictor.load(sys.argv[1]).predict([{row!r}])
assert not sys.modules.keys() & {{"polars", "scipy", "sklearn", "numba"}}
"""


def rows_of(name: str, part: str) -> tuple[list[dict], np.ndarray]:
    frame = read(name, part)
    return frame.select("text", *METADATA_SETS.get(name, [])).to_dicts(), frame["label"].to_numpy()


def line(row: dict) -> str:
    fields = [f"{name}={value}" for name, value in row.items() if name != "text"]
    return " ".join(fields + TOKEN.findall(row["text"].lower()))


def ours(name: str) -> Path:
    if not (path := MODELS / f"{name}.tprior").exists():
        MODELS.mkdir(parents=True, exist_ok=True)
        TextClassifier(meta=METADATA_SETS.get(name)).fit(*rows_of(name, "train")).save(path)
    return path


def theirs(name: str) -> Path:
    if not (path := MODELS / f"{name}.bin").exists():
        MODELS.mkdir(parents=True, exist_ok=True)
        rows, labels = rows_of(name, "train")
        order = np.random.default_rng(0).permutation(len(rows))
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            file.writelines(f"__label__{labels[i]} {line(rows[i])}\n" for i in order)
            file.flush()
            # Five epochs leave it far behind with many classes. See peers.py for the threads.
            pace = {"epoch": 25, "lr": 0.5} if name == "banking77" else {"epoch": 5, "lr": 0.5}
            fasttext.train_supervised(
                file.name, wordNgrams=2, thread=12, verbose=0, **FASTTEXT_SIZE, **pace
            ).save_model(str(path))
    return path


def cpu_seconds(*command: object) -> float:
    """Return the CPU time of a whole process."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime


def best_seconds(jobs: dict[str, Callable[[], object]]) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            started = time.process_time()
            job()
            times[name].append(time.process_time() - started)
    return {name: min(taken) for name, taken in times.items()}


def without_numba(job: Callable[[], object]) -> Callable[[], None]:
    def run() -> None:
        state = vars(ACCELERATION).copy()
        vars(ACCELERATION).update(_tried=True, kernels=None)
        job()
        vars(ACCELERATION).update(state)

    return run


def batch() -> None:
    def measure(name: str) -> dict:
        rows, labels = rows_of(name, "dev")
        lines = list(map(line, rows))
        predict = Predictor.load(ours(name)).predict
        peer = fasttext.load_model(str(theirs(name))).predict
        answers = [found[0].removeprefix("__label__") for found in peer(lines)[0]]
        accuracy = [np.mean(predict(rows) == labels), np.mean(answers == labels.astype(str))]
        jobs = {
            "fastText": partial(peer, lines),
            "with its splitting": lambda: peer(list(map(line, rows))),
            "Predictor": partial(predict, rows),
            "without numba": without_numba(partial(predict, rows)),
            "TextClassifier": partial(load(ours(name)).predict, rows),
        }
        rates = {job: len(rows) / seconds for job, seconds in best_seconds(jobs).items()}
        return {"rates": rates, "accuracy": accuracy}

    found = {
        name: cached(("prediction_speed", "batch", name), partial(measure, name)) for name in SETS
    }
    print_table(
        ["Rows a second", *found[SETS[0]]["rates"], "Dev accuracy, ours and fastText's"],
        (
            [name, *beside(one["rates"], ",.0f"), "{:.3f}, {:.3f}".format(*one["accuracy"])]
            for name, one in found.items()
        ),
    )


def row() -> None:
    def measure(name: str) -> dict[str, float]:
        rows = rows_of(name, "dev")[0][:SINGLE_ROWS]
        model = Predictor.load(ours(name))

        peer = fasttext.load_model(str(theirs(name)))

        def one_by_one(predict: Callable, items: list = rows) -> Callable[[], list]:
            return lambda: [predict([one]) for one in items]

        ACCELERATION.load()
        jobs = {
            "fastText": one_by_one(peer.predict, list(map(line, rows))),
            "Predictor": one_by_one(model.predict),
            "its probabilities": one_by_one(model.predict_proba),
            "without numba": without_numba(one_by_one(model.predict)),
            "TextClassifier": one_by_one(load(ours(name)).predict),
        }
        return {job: 1e6 * seconds / len(rows) for job, seconds in best_seconds(jobs).items()}

    found = {
        name: cached(("prediction_speed", "row", name), partial(measure, name)) for name in SETS
    }
    print_table(
        ["One row, mean µs", *found[SETS[0]]],
        ([name, *beside(one, ".0f")] for name, one in found.items()),
    )


def file() -> None:
    """Time both command lines, from their start, on the dev rows repeated to fill a file."""

    def measure(name: str) -> dict[str, float]:
        rows = list(islice(cycle(rows_of(name, "dev")[0]), FILE_ROWS))
        with tempfile.TemporaryDirectory() as folder:
            table, lines, out = (Path(folder, one) for one in ("rows.csv", "rows.txt", "out.csv"))
            pl.DataFrame(rows).write_csv(table)
            lines.write_text("".join(f"{line(row)}\n" for row in rows), "utf-8")
            predict = sys.executable, "-m", "textprior", "predict"
            commands = {
                "`fasttext predict-prob`": ("fasttext", "predict-prob", theirs(name), lines),
                "`textprior predict`": (*predict, ours(name), table, "--top=1", "-o", out),
            }
            return {
                title: FILE_ROWS / min(cpu_seconds(*command) for _ in range(FILE_ROUNDS))
                for title, command in commands.items()
            }

    found = {
        name: cached(("prediction_speed", "file", name), partial(measure, name)) for name in SETS
    }
    print_table(
        ["Rows a second of a file", *found[SETS[0]]],
        ([name, *beside(one, ",.0f")] for name, one in found.items()),
    )


def start() -> None:
    def measure() -> dict[str, float]:
        commands = {"`import numpy`": ["import numpy"]} | {
            name: [FIRST_ANSWER.format(row=rows_of(name, "dev")[0][0]), str(ours(name))]
            for name in SETS
        }
        python = sys.executable, "-c"
        rounds = [[cpu_seconds(*python, *one) for one in commands.values()] for _ in range(ROUNDS)]
        return dict(zip(commands, 1000 * np.min(rounds, axis=0), strict=True))

    found = cached(("prediction_speed", "start"), measure)
    print_table(["", *found], [["To the first answer, ms", *beside(found, ".0f")]])


def beside(figures: dict[str, float], style: str) -> list[str]:
    """Each figure, with its ratio to the first."""
    first, *rest = figures.values()
    return [f"{first:{style}}", *(f"{one:{style}} ({one / first:.1f}×)" for one in rest)]


def fit() -> None:
    for name in SETS:
        ours(name), theirs(name)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    steps = {"fit": fit, "batch": batch, "row": row, "file": file, "start": start}
    for step in sys.argv[1:] or steps:
        steps[step]()
