"""`auto` with and without a frozen encoder as one more view.

    python -m benchmarks.transformer_auto [polmed] [liar] [papers]

Each is fitted on the training rows, chosen on dev and scored once on test, with one seed.
"""

import sys
import warnings
from functools import partial

from benchmarks.common import METADATA_SETS, MINILM, cached, print_table, read
from textprior import Auto, TextClassifier
from textprior.runtime.errors import InputWarning

SETS = ("polmed", "liar", "papers")
ENCODERS = {"without": None, "with": MINILM}


def run(name: str, form: str) -> dict[str, float]:
    train, dev, test = (read(name, part) for part in ("train", "dev", "test"))
    classifier = TextClassifier(meta=METADATA_SETS[name], model=Auto(encoder=ENCODERS[form]))
    classifier.fit(train, train["label"], dev=(dev, dev["label"]))
    return {
        "dev": classifier.trained_.summary["score"],
        "test": classifier.score(test, test["label"]),
    }


def main() -> None:
    warnings.simplefilter("ignore", InputWarning)
    rows = []
    for name in sys.argv[1:] or SETS:
        both = [cached(["transformer_auto", name, f], partial(run, name, f)) for f in ENCODERS]
        rows.append([f"`{name}`", *(one[part] for part in ("dev", "test") for one in both)])
    print_table(["Set", "Dev, without", "Dev, with", "Test, without", "Test, with"], rows)


if __name__ == "__main__":
    main()
