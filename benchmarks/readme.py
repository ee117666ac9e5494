"""The README's table: test accuracy beside the peers, each fitted on train and tuned on dev.

    python -m benchmarks.readme

It fetches the sets that have a public source. The row of the five sets with metadata is left out
unless they are in the data folder.
"""

import sys

import numpy as np

from benchmarks import every_set, high_accuracy, peers
from benchmarks.cache import cached
from benchmarks.common import DATA, METADATA_SETS, print_table, read
from benchmarks.data import SETS, fetch
from benchmarks.linear_peer import micro_f1
from benchmarks.processes import each

ROWS = {
    "Five sets with metadata": list(METADATA_SETS),
    "`banking77`": ["banking77"],
    "`clinc150`": ["clinc150"],
}
COLUMNS = {
    "fastText": "fasttext",
    "CatBoost, cut down": "catboost",
    "scikit-learn": "linear",
    "On an encoder": "frozen",
    "textprior": "fast",
    "`--quality high`": "high",
}


def accuracy(name: str, method: str) -> float | None:
    """With many classes, CatBoost is not run."""
    if method == "fast":
        return micro_f1(every_set.ours(name, "test")["test"])
    if method == "linear":
        return micro_f1(every_set.peer(name)["test"])
    if method in high_accuracy.METHODS:
        return float(np.mean(high_accuracy.result(name, "test", method)["right"]))
    if method == "catboost" and name not in METADATA_SETS:
        return None

    def score() -> float:
        train, dev, test = (read(name, part) for part in ("train", "dev", "test"))
        ranker = getattr(peers, method)(train, METADATA_SETS.get(name, []), dev)
        return peers.accuracy(ranker, test)

    code = ["benchmarks/peers.py", "benchmarks/linear_peer.py", method]
    return cached(("readme", name, method), score, depends_on=code)


def main() -> None:
    rows = []
    for title, names in ROWS.items():
        missing = [name for name in names if not (DATA / name).is_dir()]
        if set(missing) - set(SETS):
            print(f"Left out: {title}. {DATA} lacks {', '.join(missing)}.", file=sys.stderr)
            continue
        for name in missing:
            fetch(name)
        found = each(accuracy, [(name, method) for method in COLUMNS.values() for name in names])
        columns = ([found[name, method] for name in names] for method in COLUMNS.values())
        rows.append([title, *("" if None in own else float(np.mean(own)) for own in columns)])
    print_table(["Test accuracy", *COLUMNS], rows)


if __name__ == "__main__":
    main()
