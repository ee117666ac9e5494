"""Cold start on `boardgames`, after the Sparse80 test in section 5.4 of Kim et al. (2019).

    python -m benchmarks.bilstm_sparse80

80% of the users and 80% of the games leave the training rows. Dev and test rows stay whole.
"""

import warnings
from functools import partial

import numpy as np
import polars as pl

from benchmarks.cache import cached
from benchmarks.common import GLOVE, METADATA_SETS, print_table, read
from textprior import BiLSTM, TextClassifier
from textprior.runtime.errors import InputWarning
from textprior.training.base import Config

FIELDS = METADATA_SETS["boardgames"]
SEEDS = 3
SMALL = partial(BiLSTM, hidden=64, epochs=12)  # so few rows need more epochs
MODELS: dict[str, Config | None] = {
    "plain": SMALL(customize="none"),
    "bias, direct": SMALL(customize="bias", method="direct"),
    "bias,linear, basis": SMALL(),
    "auto": None,
}


def sparse_training_frame(seed: int = 0, removed: float = 0.8) -> pl.DataFrame:
    """The training rows whose user and game are both among those that the seed keeps."""
    frame, random = read("boardgames", "train"), np.random.default_rng(seed)
    kept = []
    for field in FIELDS:
        names = random.permutation(frame[field].unique().sort().to_list())
        kept.append(pl.col(field).is_in(names[round(removed * len(names)) :].tolist()))
    return frame.filter(kept)


def measure(model: Config | None, seed: int) -> dict[str, float]:
    train = sparse_training_frame(seed)
    dev, test = read("boardgames", "dev"), read("boardgames", "test")
    classifier = TextClassifier(meta=FIELDS, model=model, vectors=GLOVE, random_state=seed)
    classifier.fit(train, train["label"], dev=(dev, dev["label"]))
    correct = classifier.predict(test) == test["label"].to_numpy()
    known = np.any([test[field].is_in(train[field].implode()) for field in FIELDS], axis=0)
    return {
        "rows": len(train),
        "cold share": 1 - known.mean(),
        "all": correct.mean(),
        "cold": correct[~known].mean(),
        "known": correct[known].mean(),
    }


def main() -> None:
    warnings.simplefilter("ignore", InputWarning)  # cuts and unseen categories are meant
    rows = []
    for name, model in MODELS.items():
        runs = pl.DataFrame(
            cached(["bilstm_sparse80", name, seed], partial(measure, model, seed))
            for seed in range(SEEDS)
        )
        mean = runs.mean().row(0, named=True)
        rows.append([name, mean["all"], runs["all"].std(), mean["cold"], mean["known"]])
    print(f"{mean['rows']:,.0f} training rows; {mean['cold share']:.0%} of test rows are cold.\n")
    print_table(["Model", "Accuracy", "Spread", "Both unseen", "User or game seen"], rows)


if __name__ == "__main__":
    main()
