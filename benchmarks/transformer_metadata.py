"""Three ways to treat metadata on one encoder: leave it out, write it into the text, or use bases.

    python -m benchmarks.transformer_metadata [polmed] [instruments]

Dev rows choose the epoch, and test rows are scored once. Each fit is cached.
"""

import sys
import warnings
from functools import partial

import numpy as np
import polars as pl
import torch
from sklearn.metrics import log_loss

from benchmarks.cache import cached
from benchmarks.common import METADATA_SETS, MINILM, print_table, read
from textprior import TextClassifier, Transformer
from textprior.neural.transformer.encoder import TorchEncoder
from textprior.runtime.errors import InputWarning

WAYS = ("No metadata", "In the text", "Bases")
SEEDS = {"polmed": 3, "instruments": 1}
TRAINING_ROWS = {"instruments": 3000}
EPOCHS = 3
FIGURES = ("Dev accuracy", "Dev log loss", "Test accuracy", "Test log loss")


def rows_of(name: str, part: str, way: str) -> pl.DataFrame:
    frame = read(name, part)
    if part == "train" and name in TRAINING_ROWS:
        frame = frame.sample(TRAINING_ROWS[name], seed=0)
    if way == "In the text":
        frame = frame.with_columns(
            written=pl.concat_str(METADATA_SETS[name], separator=" ", ignore_nulls=True)
        )
    return frame


def fit(name: str, way: str, seed: int) -> TextClassifier:
    """Written metadata is a first text column, with room of its own so that no more text is cut."""
    train, dev = (rows_of(name, part, way) for part in ("train", "dev"))
    encoder = TorchEncoder.load(MINILM, torch.device("cpu"))
    texts, length = ["text"], encoder.max_length
    if way == "In the text":
        texts = ["written", "text"]
        length += 1 + int(np.ceil(encoder.reader().read([train["written"]])[0].lengths.mean()))
    meta = METADATA_SETS[name] if way == "Bases" else []
    model = Transformer(encoder=MINILM, max_length=length, epochs=EPOCHS)
    classifier = TextClassifier(texts, meta=meta, model=model, random_state=seed)
    return classifier.fit(train, train["label"], dev=(dev, dev["label"]))


def accuracy_and_log_loss(classifier: TextClassifier, rows: pl.DataFrame) -> list[float]:
    shares, labels, classes = classifier.predict_proba(rows), rows["label"], classifier.classes_
    right = classes[shares.argmax(axis=1)] == labels.to_numpy()
    return [float(right.mean()), float(log_loss(labels, shares, labels=classes))]


def run(name: str, way: str, seed: int) -> dict[str, float]:
    classifier = fit(name, way, seed)
    dev, test = (accuracy_and_log_loss(classifier, rows_of(name, p, way)) for p in ("dev", "test"))
    cut = classifier.trained_.model.setup.tokens_cut
    return dict(zip(FIGURES, dev + test, strict=True)) | {"tokens_cut": cut}


def table(name: str) -> None:
    results = {way: [] for way in WAYS}
    for seed in range(SEEDS[name]):
        for way in WAYS:
            case = (name, way, seed)
            results[way].append(cached(["transformer_metadata", *case], partial(run, *case)))

    def cell(runs: list[dict[str, float]], key: str) -> str:
        values = [one[key] for one in runs]
        return f"{np.mean(values):.3f}" + (f" ± {np.std(values, ddof=1):.3f}" if runs[1:] else "")

    print(f"{name}\n")
    print_table(
        ["Metadata", *FIGURES, "Tokens cut"],
        [
            [way, *(cell(runs, key) for key in FIGURES), f"{runs[0]['tokens_cut']:.0%}"]
            for way, runs in results.items()
        ],
    )


def main() -> None:
    warnings.simplefilter("ignore", InputWarning)  # the cut at `max_length` is meant
    for name in sys.argv[1:] or SEEDS:
        table(name)


if __name__ == "__main__":
    main()
