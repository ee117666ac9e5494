"""Two small frozen encoders, without metadata and with bases, on the dev rows of five sets.

    python -m benchmarks.transformer_frozen

This is what the default encoder is chosen on, so it reads no test rows. Each fit is cached.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.cache import cached
from benchmarks.common import METADATA_SETS, MINILM, print_table, read
from benchmarks.transformer_metadata import accuracy_and_log_loss
from textprior import TextClassifier, Transformer
from textprior.inference.tokens import Tokens
from textprior.neural.transformer.encoder import TorchEncoder
from textprior.runtime.errors import InputWarning

ENCODERS = (MINILM, "intfloat/e5-small-v2")
WAYS = ("No metadata", "Bases")
TRAINING_ROWS, DEV_ROWS, MAX_LENGTH = 3000, 1000, 96


@contextmanager
def remembering_states() -> Iterator[None]:
    """Let the fits and predictions of one frozen encoder share its work."""
    forward, states = TorchEncoder.forward, {}

    def remembering(encoder: TorchEncoder, texts: Tokens, updates: object = None) -> torch.Tensor:
        assert not updates
        keys = [ids.tobytes() for ids in np.split(texts.ids, texts.pointers[1:-1])]
        if new := [row for row, key in enumerate(keys) if key not in states]:
            part = texts.take(np.array(new))
            found = forward(encoder, part).split(part.lengths.tolist())
            states.update(zip((keys[row] for row in new), found, strict=True))
        return torch.cat([states[key] for key in keys])

    with patch.object(TorchEncoder, "forward", remembering):
        yield


def run(name: str, encoder: str, way: str) -> list[float]:
    train, dev = read(name, "train").sample(TRAINING_ROWS, seed=0), read(name, "dev")[:DEV_ROWS]
    model = Transformer(encoder=encoder, frozen=True, max_length=MAX_LENGTH)
    meta = METADATA_SETS[name] if way == "Bases" else []
    classifier = TextClassifier(meta=meta, model=model, random_state=0)
    classifier.fit(train, train["label"], dev=(dev, dev["label"]))
    return accuracy_and_log_loss(classifier, dev)


def main() -> None:
    warnings.simplefilter("ignore", InputWarning)  # the cut at `max_length` is meant
    results = {(encoder, way): [] for encoder in ENCODERS for way in WAYS}
    for name in METADATA_SETS:
        for encoder in ENCODERS:
            with remembering_states():
                for way in WAYS:
                    case = (name, encoder, way)
                    result = cached(["transformer_frozen", *case], partial(run, *case))
                    results[encoder, way].append(result)
    print_table(
        ["Encoder", "Metadata", *(f"`{name}`" for name in METADATA_SETS), "Mean", "Mean log loss"],
        [
            [encoder.partition("/")[2], way, *(own[0] for own in runs), *np.mean(runs, axis=0)]
            for (encoder, way), runs in results.items()
        ],
    )


if __name__ == "__main__":
    main()
