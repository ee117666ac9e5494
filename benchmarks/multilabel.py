"""Several labels a row: F1 on the test rows, and the CPU seconds of training with its tuning.

OMP_NUM_THREADS=1 python -m benchmarks.multilabel [high]

Every contestant fits the train rows. The peers tune on the dev rows; `auto` does not read them.
"""

import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from benchmarks.cache import cached
from benchmarks.common import print_table, read
from benchmarks.peers import FASTTEXT_SIZE, SVC_C
from textprior import Auto, TextClassifier

AVERAGES = ("micro", "macro")


class Table:
    def __init__(self, name: str) -> None:
        frames = {part: read(name, part) for part in ("train", "dev", "test")}
        self.texts = {part: frame["text"].to_list() for part, frame in frames.items()}
        self.labels = {part: frame["label"].to_list() for part, frame in frames.items()}
        self.coder = MultiLabelBinarizer().fit(
            [row for rows in self.labels.values() for row in rows]
        )
        self.y = {part: self.coder.transform(rows) for part, rows in self.labels.items()}

    def f1(self, part: str, given: np.ndarray, average: str) -> float:
        return f1_score(self.y[part], given, average=average, zero_division=0)

    def tuned(self, candidates: list[dict[str, np.ndarray]], cutoffs: np.ndarray) -> list[float]:
        """Test F1 of the scores and the one cutoff that do best on dev, under each average."""
        choices = [(scores, cutoff) for scores in candidates for cutoff in cutoffs]
        found = []
        for average in AVERAGES:
            dev = [self.f1("dev", scores["dev"] > cutoff, average) for scores, cutoff in choices]
            scores, cutoff = choices[np.argmax(dev)]
            found.append(self.f1("test", scores["test"] > cutoff, average))
        return found


def linear_svc(table: Table) -> list[float]:
    started, words = (
        time.process_time(),
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2),
    )
    X = words.fit_transform(table.texts["train"])
    fits = [
        OneVsRestClassifier(LinearSVC(C=c, random_state=0)).fit(X, table.y["train"]) for c in SVC_C
    ]
    seconds = time.process_time() - started
    held = {part: words.transform(table.texts[part]) for part in ("dev", "test")}
    scores = [{part: fit.decision_function(rows) for part, rows in held.items()} for fit in fits]
    return [*table.tuned(scores, np.linspace(-0.8, 0, 9)), seconds]


def fasttext(table: Table) -> list[float]:
    from fasttext import train_supervised

    lines = {
        part: [" ".join(text.lower().replace("__label__", "").split()) for text in texts]
        for part, texts in table.texts.items()
    }
    marks = (
        " ".join(f"__label__{code}" for code in np.flatnonzero(row)) for row in table.y["train"]
    )
    rows = np.array(
        [f"{mark} {line}\n" for mark, line in zip(marks, lines["train"], strict=True)], object
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.txt")
        path.write_text("".join(np.random.default_rng(0).permutation(rows)), "utf-8")
        started, fixed = time.process_time(), {"loss": "ova", "thread": 12, "verbose": 0}
        fits = [
            train_supervised(
                str(path), epoch=epochs, lr=0.5, wordNgrams=grams, **fixed, **FASTTEXT_SIZE
            )
            for epochs, grams in ((5, 2), (25, 1))
        ]
        seconds = time.process_time() - started

    def chances(fit, part: str) -> np.ndarray:
        found = np.zeros(table.y[part].shape)
        for row, names, values in zip(found, *fit.predict(lines[part], k=-1), strict=True):
            row[[int(name.removeprefix("__label__")) for name in names]] = values
        return found

    scores = [{part: chances(fit, part) for part in ("dev", "test")} for fit in fits]
    return [*table.tuned(scores, np.linspace(0.1, 0.5, 5)), seconds]


def auto(quality: str, table: Table) -> list[float]:
    texts, labels, found = table.texts["train"], table.labels["train"], []
    TextClassifier(multilabel=True).fit(texts[:1200], labels[:1200])  # compiles the kernels
    for average in AVERAGES:
        classifier = TextClassifier(
            multilabel=True, metric=f"{average}_f1", model=Auto(quality=quality)
        )
        started = time.process_time()
        classifier.fit(texts, labels)
        seconds = time.process_time() - started
        if average == "micro":  # the metric moves only the cutoffs, so one model scores the rows
            chances = classifier.predict_proba(table.texts["test"])
        given = classifier.trained_.target.predict(chances)
        found.append(table.f1("test", table.coder.transform(given), average))
    return [*found, seconds]


CONTESTANTS = {"LinearSVC": linear_svc, "fastText": fasttext, "fast": partial(auto, "fast")}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cases = [(name, *pair) for name in ("goemotions", "reuters") for pair in CONTESTANTS.items()]
    if "high" in sys.argv:
        cases.insert(3, ("goemotions", "high", partial(auto, "high")))
    rows = []
    for name, title, run in cases:
        *scores, seconds = cached(
            ("multilabel", name, title), lambda n=name, run=run: run(Table(n))
        )
        rows.append([name, title, *scores, f"{seconds:.0f}"])
    print_table(["Set", "Model", "Micro-F1", "Macro-F1", "CPU seconds"], rows)
