"""How well `novelty` finds texts that belong to no class, and what a target precision delivers.

    python -m benchmarks.novelty dev|test [fast|high]... [SET]... [pool]

No outside text is in training. "dev" is for design: it calibrates on one half of the dev rows and
scores the other. "test" calibrates on the dev rows and scores the test rows. "pool" trains on a few
rows a class and a pool, with and without outside texts in it.
"""

import sys
import warnings
from functools import partial

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from benchmarks.cache import cached
from benchmarks.common import print_table, read
from benchmarks.high_accuracy import scoring_from_cache
from textprior import Auto, TextClassifier

SETS, QUALITIES = ["banking_oos", "clinc150"], ["fast", "high"]
OUTSIDE = "oos"
PRECISION = 0.9
ROWS_A_CLASS, FEWEST_ACCEPTED = 5, 10


def traffic(name: str, part: str) -> pl.DataFrame:
    """A part's ordinary rows, and its outside ones under the label `OUTSIDE`."""
    rows = read(name, part)
    if name != "banking_oos" or part == "train":
        return rows
    return pl.concat([rows, read(name, f"{part}_outside").with_columns(label=pl.lit(OUTSIDE))])


def ranking(values: np.ndarray, outside: np.ndarray) -> list[float]:
    """The AUROC, and the share of outside rows caught at a loss of 5% of the others."""
    caught = values[outside] > np.quantile(values[~outside], 0.95)
    return [float(roc_auc_score(outside, values)), float(caught.mean())]


def service(classifier: TextClassifier, rows: pl.DataFrame) -> list[float]:
    """Precision, coverage, outside rows caught, ordinary rows lost, and classes on target."""
    scores = classifier.evaluate(rows, rows["label"]).to_dict()
    counts = scores["outside"]
    classes = [one["accepted"] for one in scores["classes"] if "accepted" in one]
    held = [one["precision"] >= PRECISION for one in classes if one["rows"] >= FEWEST_ACCEPTED]
    shares = counts["caught"] / counts["rows"], counts["lost"] / counts["ordinary_rows"]
    return [scores["precision"], scores["coverage"], *shares, f"{sum(held)} of {len(held)}"]


def measure(name: str, part: str, quality: str) -> dict:
    train, sample = traffic(name, "train").filter(pl.col("label") != OUTSIDE), traffic(name, "dev")
    if part == "dev":
        half = np.random.default_rng(0).random(len(sample)) < 0.5
        sample, scored = sample.filter(half), sample.filter(~half)
    else:
        scored = traffic(name, "test")
    model = TextClassifier(model=Auto(quality=quality), target_precision=PRECISION)
    model.fit(train, train["label"])
    with scoring_from_cache():
        table, outside = model.predict_table(scored), (scored["label"] == OUTSIDE).to_numpy()
        calibrate = partial(model.calibrate, sample, sample["label"])
        return {
            "confidence": ranking(-table["confidence"].to_numpy(), outside),
            "novelty": ranking(table["novelty"].to_numpy(), outside),
            "service": {
                "as trained": service(model, scored),
                "calibrated": service(calibrate(), scored),
                "per class": service(calibrate(per_class=True), scored),
            },
        }


def measure_pool(part: str, quality: str, polluted: bool) -> list[float]:
    """Two thirds of the intents of `banking77` are classes. The pool may hold the others too."""
    train, scored = read("banking77", "train"), read("banking77", part)
    is_class = pl.col("label").is_in(sorted(set(train["label"]))[::3]).not_()
    train = train.sample(fraction=1, shuffle=True, seed=0)
    labelled = train.filter(is_class).group_by("label", maintain_order=True).head(ROWS_A_CLASS)
    pool = (train if polluted else train.filter(is_class)).drop("label")
    model = TextClassifier(model=Auto(quality=quality))
    model.fit(labelled, labelled["label"], unlabelled=pool)
    with scoring_from_cache():
        table = model.predict_table(scored)
    outside = ~scored.select(is_class).to_series().to_numpy()
    accuracy = (table["prediction"] == scored["label"]).to_numpy()[~outside].mean()
    return [float(accuracy), *ranking(table["novelty"].to_numpy(), outside)]


def print_sets(part: str, names: list[str], qualities: list[str]) -> None:
    ranks, services = [], []
    for name in names:
        for quality in qualities:
            found = cached(("novelty", part, name, quality), partial(measure, name, part, quality))
            ranks.append([name, quality, *found["confidence"], *found["novelty"]])
            services += [[name, quality, step, *row] for step, row in found["service"].items()]
    print_table(
        ["Set", "Quality", "Confidence: AUROC", "caught", "Novelty: AUROC", "caught"], ranks
    )
    titles = ["Precision", "Coverage", "Caught", "Lost", "Classes on target"]
    print_table(["Set", "Quality", "Model", *titles], services)


def print_pools(part: str, qualities: list[str]) -> None:
    rows = []
    for quality in qualities:
        for polluted in (False, True):
            case = "novelty", part, "pool", quality, polluted
            found = cached(case, partial(measure_pool, part, quality, polluted))
            rows.append([quality, "a third" if polluted else "none", *found])
    print_table(["Quality", "Outside texts in the pool", "Accuracy", "AUROC", "Caught"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    part, *asked = sys.argv[1:]
    qualities = [quality for quality in QUALITIES if quality in asked] or QUALITIES
    if "pool" in asked:
        print_pools(part, qualities)
    else:
        print_sets(part, [name for name in SETS if name in asked] or SETS, qualities)
