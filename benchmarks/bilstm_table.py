"""Table 2 of Kim et al. (2019) on our data: the plain BiLSTM and its ten customized forms.

    python -m benchmarks.bilstm_table [polmed] [instruments] [papers]

These are the fits of `textprior compare --suite customization`, cached one by one.
"""

import sys
import warnings
from functools import partial

from benchmarks.common import GLOVE, METADATA_SETS, cached, print_table, read
from textprior import BiLSTM, TextClassifier
from textprior.runtime.errors import InputWarning
from textprior.workflows.customization import VARIANTS, fit_variant, tabulate

SMALL = {"hidden": 32, "category_dim": 16, "max_length": 96, "epochs": 4}
SIZES = {"polmed": {"hidden": 64, "category_dim": 16}, "instruments": SMALL, "papers": SMALL}
SEEDS = {"polmed": 3, "instruments": 1, "papers": 1}
RECIPES = {"defaults": BiLSTM, "preset": BiLSTM.paper}


def table(name: str, recipe: str) -> None:
    model = RECIPES[recipe](bases=4, **SIZES[name])
    template = TextClassifier(meta=METADATA_SETS[name], model=model, vectors=GLOVE)
    frames = (read(name, part) for part in ("train", "dev", "test"))
    train, dev, test = ((frame, frame["label"]) for frame in frames)
    fit = partial(fit_variant, template, train, test, {"dev": dev})
    results = {
        variant: [
            cached(["bilstm_table", name, recipe, *variant, seed], partial(fit, (variant, seed)))
            for seed in range(SEEDS[name])
        ]
        for variant in VARIANTS
    }
    comparison = tabulate(results)
    print(f"{name}, {recipe}\n")
    lines = zip(comparison.cells, comparison.rows, strict=True)
    print_table(
        [*comparison.headers, "Dev accuracy"],
        [[*cells, row.get("validation", "")] for cells, row in lines],
    )


def main() -> None:
    warnings.simplefilter("ignore", InputWarning)  # the cut at `max_length` is meant
    for name in sys.argv[1:] or SIZES:
        for recipe in RECIPES if name == "polmed" else ["defaults"]:
            table(name, recipe)


if __name__ == "__main__":
    main()
