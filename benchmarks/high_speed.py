"""Encoding beside sentence-transformers, and prediction beside quality "fast". Run on one thread.

OMP_NUM_THREADS=1 python -m benchmarks.high_speed [encoding] [prediction]
"""

import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.cache import cached
from benchmarks.common import print_table, read
from textprior import Auto, Predictor, TextClassifier
from textprior.features.encoder.choice import ENGLISH
from textprior.features.encoder.fetching import EncoderFiles

TEXTS = {"sst5": 400, "instruments": 100}
TURNS = 2


def seconds(work) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def encoding(name: str) -> list[float]:
    """Tokens a second, taking turns, and the least cosine between the two's last layers."""
    from sentence_transformers import SentenceTransformer

    texts = read(name, "dev")["text"].unique(maintain_order=True)[: TEXTS[name]].to_list()
    encoder = EncoderFiles.find(ENGLISH).fetch().build()
    peer, reader = SentenceTransformer(ENGLISH, device="cpu"), encoder.reader
    peer.max_seq_length = reader.length
    tokens = sum(len(reader.windows(reader.ids(text), 1)[0]) for text in texts)
    jobs = partial(peer.encode, prompt="query: "), partial(encoder.vectors, most_windows=1)
    theirs, ours = (job(texts[:20]) for job in jobs)
    ours = ours[:, -theirs.shape[1] :]
    cosines = np.sum(theirs * ours, axis=1) / np.linalg.norm(ours, axis=1)
    spent = np.min([[seconds(partial(job, texts)) for job in jobs] for _ in range(TURNS)], axis=0)
    return [*(tokens / spent).tolist(), float(cosines.min())]


def prediction(name: str, kind: str) -> list[float]:
    """Rows a second in a batch, and milliseconds for one row. Tokenizing is included."""
    train, texts = read(name, "train_5"), read(name, "dev")["text"].to_list()
    classifier = TextClassifier(model=Auto(quality=kind)).fit(train, train["label"])
    with tempfile.TemporaryDirectory() as folder:
        classifier.save(path := Path(folder, "model.tprior"))
        model = Predictor.load(path)
    batch = texts if kind == "fast" else texts[::4]
    model.predict(batch if kind == "fast" else batch[:2])
    one = seconds(lambda: [model.predict([text]) for text in texts[::20]]) / len(texts[::20])
    return [len(batch) / seconds(partial(model.predict, batch)), 1000 * one]


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    asked = sys.argv[1:] or ["encoding", "prediction"]
    if "encoding" in asked:
        rows = []
        for name in TEXTS:
            peer, own, cosine = cached(("high_speed", name), partial(encoding, name))
            rows.append([name, f"{peer:,.0f}", f"{own:,.0f}", f"{own / peer:.2f}", cosine])
        print_table(["Tokens a second", "sentence-transformers", "high", "Ratio", "Cosine"], rows)
    if "prediction" in asked:
        rows = [
            [kind, *cached(("high_speed", kind), partial(prediction, "banking77", kind))]
            for kind in ("fast", "high")
        ]
        print_table(["banking77", "Rows a second", "One row, ms"], rows)
