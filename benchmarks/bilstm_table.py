"""Table 2 of Kim et al. (2019) on our data: the plain BiLSTM and its customized forms.

    python -m benchmarks.bilstm_table [boardgames] [nsmc] [polmed]

These are the fits of `textprior compare --suite customization`, cached one by one. Dev rows choose
the epoch, and test rows are scored once.
"""

import sys
import time
from typing import Any

import numpy as np

from benchmarks.cache import cached
from benchmarks.common import GLOVE, METADATA_SETS, print_table, read
from benchmarks.processes import each
from textprior import BiLSTM, TextClassifier
from textprior.tasks.compare.contest import Contest
from textprior.tasks.compare.customization import VARIANTS, Variant, fit_variant, tabulate
from textprior.training.request import Request
from textprior.training.rows import Rows

FOR_IDS = BiLSTM(hidden=64, epochs=5)
TEMPLATES = {
    "boardgames": TextClassifier(meta=METADATA_SETS["boardgames"], model=FOR_IDS, vectors=GLOVE),
    "nsmc": TextClassifier(meta=["user", "movie"], model=FOR_IDS),
    "polmed": TextClassifier(
        meta=METADATA_SETS["polmed"],
        model=BiLSTM.paper(bases=4, hidden=64, category_dim=16),
        vectors=GLOVE,
    ),
}
DEFAULT = ("bias,linear", "basis")
MAIN = [variant for variant in VARIANTS if variant[0] in ("none", "bias", "linear")]
SEEDS = {
    "boardgames": {variant: 3 if variant in MAIN else 1 for variant in VARIANTS} | {DEFAULT: 3},
    "nsmc": dict.fromkeys(MAIN, 1),
    "polmed": dict.fromkeys(VARIANTS, 3),
}


def fit(name: str, variant: Variant, seed: int) -> dict[str, Any]:
    def timed() -> dict[str, Any]:
        frames = (read(name, part) for part in ("train", "dev", "test"))
        train, dev, test = ((frame, frame["label"]) for frame in frames)
        started = time.process_time()
        request = Request(TEMPLATES[name].copy(), Rows(*train), Rows(*dev))
        result = fit_variant(Contest(request, test), None, (variant, seed))
        return result | {"seconds": time.process_time() - started}

    return cached(["bilstm_table", name, *variant, seed], timed)


def table(name: str) -> None:
    cases = [(name, variant, n) for variant, seeds in SEEDS[name].items() for n in range(seeds)]
    results: dict[Variant, list] = {variant: [] for variant in SEEDS[name]}
    for (_, variant, _), run in each(fit, cases).items():
        results[variant].append(run)
    comparison = tabulate(results)
    print(f"{name}\n")
    print_table(
        [*comparison.headers, "Dev accuracy", "CPU seconds"],
        [
            [*cells, row.get("validation", ""), round(np.mean([run["seconds"] for run in runs]))]
            for cells, row, runs in zip(
                comparison.cells, comparison.rows, results.values(), strict=True
            )
        ],
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or SEEDS:
        table(name)
