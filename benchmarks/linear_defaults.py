"""The linear model's defaults on the paper's ten tasks: tuned on dev, and scored on test.

python -m benchmarks.linear_defaults
"""

from functools import partial

import numpy as np

from benchmarks.cache import cached
from benchmarks.common import GLOVE, TEN_TASKS, print_table
from benchmarks.every_set import fit_and_score, peer
from benchmarks.linear_paper import PAPER_ACCURACY
from benchmarks.linear_peer import micro_f1
from textprior import Linear

PENALTIES = {"Defaults": "auto", "No groups": "ridge"}


def accuracy(name: str, penalty: str) -> float:
    run = partial(fit_and_score, name, "test", model=Linear(penalty=penalty), vectors=GLOVE)
    return micro_f1(cached(("linear_defaults", name, penalty), run)["test"])


def main() -> None:
    rows = []
    for name in TEN_TASKS:
        ours = [accuracy(name, penalty) for penalty in PENALTIES.values()]
        rows.append([name, max(PAPER_ACCURACY[name]), micro_f1(peer(name)["test"]), *ours])
    rows.append(["Mean", *np.mean([row[1:] for row in rows], axis=0)])
    print_table(["Task", "Paper's best of nine", "scikit-learn", *PENALTIES], rows)


if __name__ == "__main__":
    main()
