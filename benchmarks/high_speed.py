"""Quality "high" beside an earlier version of it, and its encoder beside sentence-transformers.

    OMP_NUM_THREADS=1 python -m benchmarks.high_speed encoding
    OMP_NUM_THREADS=1 python -m benchmarks.high_speed EARLIER_SRC [SET]...

EARLIER_SRC is the `src` folder of another checkout.
"""

import json
import os
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.cache import REPOSITORY, cached
from benchmarks.common import print_table, read
from benchmarks.high_timing import seconds
from textprior.features.encoder.choice import ENGLISH
from textprior.features.encoder.fetching import EncoderFiles

TEXTS = {"sst5": 400, "instruments": 100}
TURNS = 2
CASES = ["banking77", "clinc150", "boardgames"]


def encoding(name: str) -> list[float]:
    """Return each one's tokens a second, and the least cosine between their last layers."""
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


def timings(source: Path, name: str) -> dict:
    command = [sys.executable, "-m", "benchmarks.high_timing", name]
    environment = dict(os.environ, PYTHONPATH=str(source))
    return json.loads(subprocess.check_output(command, cwd=REPOSITORY, env=environment))


def beside(earlier: Path, name: str) -> list[str]:
    """Return a row of the table. A pair has the earlier version's figure, and then ours."""
    before, now = cached(
        ("high_speed", name, earlier),
        lambda: [timings(source, name) for source in (earlier, REPOSITORY / "src")],
    )
    settings = now["settings"]
    return [
        name,
        f"{settings['layers']} layers on {settings['encoded_share']:.0%}",
        f"{before['rate']:.0f}, {now['rate']:.0f}",
        f"{1000 * before['one_row']:.1f}, {1000 * now['one_row']:.1f}",
        f"{before['accuracy']:.4f}, {now['accuracy']:.4f}",
        f"{before['training']:.0f}, {now['training']:.0f}",
    ]


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    first, *cases = sys.argv[1:]
    if first == "encoding":
        rows = []
        for name in TEXTS:
            peer, own, cosine = cached(("high_speed", name), partial(encoding, name))
            rows.append([name, f"{peer:,.0f}", f"{own:,.0f}", f"{own / peer:.2f}", cosine])
        print_table(["Tokens a second", "sentence-transformers", "high", "Ratio", "Cosine"], rows)
    else:
        header = ["Set", "Encoded", "Rows a second", "One row, ms", "Accuracy", "Training"]
        print_table(header, (beside(Path(first).resolve(), case) for case in cases or CASES))
