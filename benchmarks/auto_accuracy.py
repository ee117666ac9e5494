"""`auto` against the peers in three-fold cross-validation on train + dev, and its ablations.

Every contestant tunes inside the rows of its fold. Name tables to run only those:
    python -m benchmarks.auto_accuracy [metadata] [ten] [cold] [ablation] [eclipse]
"""

import sys
import tempfile
import time
import warnings
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

from benchmarks.cache import cached
from benchmarks.common import GLOVE, METADATA_SETS, TEN_TASKS, print_table, three_folds
from benchmarks.peers import META, METADATA_PEERS, peer_folds, peer_runs
from textprior import TextClassifier
from textprior.training.auto import recipe, stacker


@contextmanager
def without(part: str):
    """`auto` with one view, or its bases, left out."""
    views = [view for view in recipe.VIEWS if view.name != part]
    refinements = {name: value for name, value in stacker.REFINEMENTS.items() if name != part}
    with patch.object(recipe, "VIEWS", views), patch.object(stacker, "REFINEMENTS", refinements):
        yield


def outcome(classifier: TextClassifier, fit: pl.DataFrame, score: pl.DataFrame, **options) -> dict:
    """Fit, then record for each scored row where its label ranked, and more."""
    started = time.process_time()
    classifier.fit(fit, fit["label"], **options)
    seconds = time.process_time() - started
    trained = classifier.trained_
    y, probabilities = trained.labels.encode(score["label"]), classifier.predict_proba(score)
    hits = trained.target.rank(probabilities, 3) == y[:, None]
    renamed = score.with_columns(pl.lit("a new id").alias(name) for name in trained.schema.meta)
    with tempfile.TemporaryDirectory() as folder:
        classifier.save(path := Path(folder, "model.tprior"))
        size = path.stat().st_size
    return {
        "ranks": np.where(hits.any(axis=1), hits.argmax(axis=1), 3).tolist(),
        "confidence": probabilities.max(axis=1).round(4).tolist(),
        "log_loss": float(-np.log(probabilities[y >= 0, y[y >= 0]]).mean()),
        "cold": float(np.mean(classifier.predict(renamed) == score["label"].to_numpy())),
        "settings": trained.model.describe()["settings"],
        "seconds": seconds,
        "bytes": size,
    }


def runs(name: str, variant: str = "default") -> list[dict]:
    """One outcome a fold. A variant is "default", "vectors", "text", or a part to leave out."""
    results = []
    for fold, frames in enumerate(three_folds(name)):
        if variant == "bases":
            default = runs(name)[fold]
            if default["settings"]["bases"] == 1:
                results.append(default)  # validation had already left it out
                continue
        classifier = TextClassifier(
            meta=None if variant == "text" else META.get(name),
            vectors=GLOVE if variant == "vectors" else None,
        )
        with without(variant):
            results.append(
                cached(("auto", name, variant, fold), partial(outcome, classifier, *frames))
            )
    return results


def correct(results: list[dict], top: int = 1) -> np.ndarray:
    return np.concatenate([result["ranks"] for result in results]) < top


def gain(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float]:
    """The paired difference in points, and its standard error."""
    difference = 100 * (ours.astype(float) - theirs)
    return difference.mean(), difference.std() / np.sqrt(len(difference))


def show(points: float, error: float) -> str:
    return f"{points:+.2f} ± {error:.2f}"


def mean_gain(gains: list[tuple[float, float]]) -> str:
    points, errors = np.transpose(gains)
    return show(points.mean(), np.linalg.norm(errors) / len(errors))


def against_peers(names: list[str], peers: list[str]) -> None:
    rows, gains = [], []
    for name in names:
        theirs = [np.concatenate(peer_folds(peer, name)) for peer in peers]
        ours = [correct(runs(name, variant)) for variant in ("default", "vectors")]
        gains.append([gain(hits, max(theirs, key=np.mean)) for hits in ours])
        means = [float(hits.mean()) for hits in theirs + ours]
        rows.append([name, *means, *(show(*pair) for pair in gains[-1])])
    means = np.mean([row[1:-2] for row in rows], axis=0).tolist()
    rows.append(["Mean", *means, *(mean_gain(column) for column in zip(*gains, strict=True))])
    print_table(["Set", *peers, "auto", "auto + GloVe", "Gain", "Gain + GloVe"], rows)


def cold() -> None:
    rows = []
    for name in METADATA_SETS:
        renamed = float(np.mean([result["cold"] for result in runs(name)]))
        rows.append([name, float(correct(runs(name, "text")).mean()), renamed])
    rows.append(["Mean", *np.mean([row[1:] for row in rows], axis=0).tolist()])
    header = ["Set", "Trained on text alone", "Every id new", "Difference"]
    print_table(header, [[*row, f"{100 * (row[2] - row[1]):+.2f}"] for row in rows])


def ablation() -> None:
    parts = {
        "bases": "bases",
        "offsets": "counted offsets",
        "text": "all metadata",
    }
    rows = []
    for variant, title in parts.items():
        pairs = [(runs(name, variant), runs(name)) for name in METADATA_SETS]
        gains = [gain(correct(less), correct(full)) for less, full in pairs]
        losses = [a["log_loss"] - b["log_loss"] for p in pairs for a, b in zip(*p, strict=True)]
        cells = [f"{points:+.2f}" for points, _ in gains]
        rows.append([title, *cells, mean_gain(gains), f"{np.mean(losses):+.4f}"])
    print_table(["Without", *METADATA_SETS, "Mean", "Log loss"], rows)


def eclipse() -> None:
    rows = []
    for title, results in (
        ("LinearSVC", peer_runs("linear_svc", "eclipse")),
        ("auto", runs("eclipse")),
    ):
        seconds = np.mean([result["seconds"] for result in results])
        size = max(result.get("bytes", 0) for result in results)
        scores = [float(correct(results, top).mean()) for top in (1, 3)]
        rows.append([title, *scores, f"{seconds:.1f}", f"{size / 1e6:.1f}" if size else ""])
    print_table(["", "Top 1", "Top 3", "CPU seconds", "File, MB"], rows)


TABLES = {
    "metadata": partial(against_peers, list(METADATA_SETS), METADATA_PEERS),
    "ten": partial(against_peers, TEN_TASKS, ["tfidf"]),
    "cold": cold,
    "ablation": ablation,
    "eclipse": eclipse,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for table in sys.argv[1:] or TABLES:
        TABLES[table]()
