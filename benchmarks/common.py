"""What every benchmark needs: the data and a table printer."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

ROOT = Path(__file__).resolve().parent
DATA = Path(os.environ.get("TEXTPRIOR_DATA", ROOT / ".data"))
GLOVE = DATA / "glove-100d.txt.gz"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"  # half the cost of the default encoder

NEWSGROUP_PAIRS = ["science", "sports", "religion", "computer"]
TEN_TASKS = [*NEWSGROUP_PAIRS, "vote", "movie", "books", "dvd", "electronics", "kitchen"]
FEW_LABELS = ["banking77_5", "banking77_10", "clinc150_5", "clinc150_10"]
METADATA_SETS = {
    "polmed": ["politician", "source", "audience", "bias"],
    "instruments": ["user", "product"],
    "boardgames": ["user", "game"],
    "papers": ["authors", "keywords"],
    "liar": ["speaker", "party", "state", "subjects"],
}


def read(name: str, *parts: str) -> pl.DataFrame:
    """The rows of a data set's parts ("train", "dev", "test"), in that order."""
    if not (DATA / name).is_dir():
        raise SystemExit(
            f"{DATA / name} is missing. Set TEXTPRIOR_DATA to the folder that has it. "
            "docs/development.md names the sets that `python -m benchmarks.data` can fetch."
        )
    return pl.concat(pl.read_parquet(DATA / name / f"{part}.parquet") for part in parts)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, with floats to three decimals."""
    print("| " + " | ".join(header) + " |")
    print("|" + "---|" * len(header))
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |")
    print(flush=True)
