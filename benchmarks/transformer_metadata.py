"""Three ways to treat metadata on one encoder: leave it out, write it into the text, or use bases.

    python -m benchmarks.transformer_metadata [polmed] [instruments] [frozen] [tuned]

Dev rows choose the epoch, and test rows are scored once. Each fit is cached.
"""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import numpy as np
import polars as pl
import torch

from benchmarks.common import METADATA_SETS, cached, print_table, read
from textprior import TextClassifier, Transformer
from textprior.features.tokens import Tokens
from textprior.models.neural.transformer.encoder import Encoder
from textprior.runtime.errors import InputWarning

WAYS = ("No metadata", "In the text", "Bases")
MODES = {"frozen": {"frozen": True}, "tuned": {"epochs": 2}}
SEEDS = {"polmed": 3, "instruments": 1}
TRAINING_ROWS = {"instruments": 3000}
MAX_LENGTH = 64

_states: dict[tuple[bool, bytes], torch.Tensor] = {}


@contextmanager
def remembering_states() -> Iterator[None]:
    """Let the fits of a frozen encoder share its work."""
    forward = Encoder.forward

    def remembering(encoder: Encoder, texts: Tokens, updates: object = None) -> torch.Tensor:
        if updates:
            return forward(encoder, texts, updates)
        keys = [(encoder.mixed, ids.tobytes()) for ids in np.split(texts.ids, texts.pointers[1:-1])]
        if new := [row for row, key in enumerate(keys) if key not in _states]:
            part = texts.take(np.array(new))
            found = forward(encoder, part).split(part.lengths.tolist())
            _states.update(zip((keys[row] for row in new), found, strict=True))
        return torch.cat([_states[key] for key in keys])

    with patch.object(Encoder, "forward", remembering):
        yield


def rows_of(name: str, part: str, way: str) -> pl.DataFrame:
    frame = read(name, part)
    if part == "train" and name in TRAINING_ROWS:
        frame = frame.sample(TRAINING_ROWS[name], seed=0)
    if way == "In the text":
        frame = frame.with_columns(
            written=pl.concat_str(METADATA_SETS[name], separator=" ", ignore_nulls=True)
        )
    return frame


def fit(name: str, way: str, seed: int, **settings: object) -> TextClassifier:
    """Written metadata is a first text column, with room of its own so that no more text is cut."""
    train, dev = (rows_of(name, part, way) for part in ("train", "dev"))
    texts, length = ["text"], MAX_LENGTH
    if way == "In the text":
        reader = Encoder.load(Transformer().encoder, torch.device("cpu")).reader()
        texts = ["written", "text"]
        length += 1 + int(np.ceil(reader.read([train["written"]])[0].lengths.mean()))
    meta = METADATA_SETS[name] if way == "Bases" else []
    model = Transformer(max_length=length, **settings)
    classifier = TextClassifier(texts, meta=meta, model=model, random_state=seed)
    return classifier.fit(train, train["label"], dev=(dev, dev["label"]))


def run(name: str, mode: str, way: str, seed: int) -> dict[str, float]:
    with remembering_states():
        classifier, test = fit(name, way, seed, **MODES[mode]), rows_of(name, "test", way)
        return {
            "dev": classifier.trained_.summary["score"],
            "test": classifier.score(test, test["label"]),
            "tokens_cut": classifier.trained_.model.setup.tokens_cut,
        }


def table(name: str, mode: str) -> None:
    results = {way: [] for way in WAYS}
    for seed in range(SEEDS[name]):
        for way in WAYS:
            case = (name, mode, way, seed)
            results[way].append(cached(["transformer_metadata", *case], partial(run, *case)))

    def cell(runs: list[dict[str, float]], key: str) -> str:
        values = [one[key] for one in runs]
        return f"{np.mean(values):.3f}" + (f" ± {np.std(values, ddof=1):.3f}" if runs[1:] else "")

    print(f"{name}, {mode}\n")
    print_table(
        ["Metadata", "Dev accuracy", "Test accuracy", "Tokens cut"],
        [
            [way, cell(runs, "dev"), cell(runs, "test"), f"{runs[0]['tokens_cut']:.0%}"]
            for way, runs in results.items()
        ],
    )


def main() -> None:
    warnings.simplefilter("ignore", InputWarning)  # the cut at `max_length` is meant
    for mode in [mode for mode in MODES if mode in sys.argv] or MODES:
        for name in [name for name in SEEDS if name in sys.argv] or SEEDS:
            table(name, mode)


if __name__ == "__main__":
    main()
