"""Quality "high" beside "fast" and logistic regression on the same frozen encoders.

    python -m benchmarks.high_accuracy dev|test [SET]... [METHOD]...

"dev" fits on train and scores dev, for design. "test" selects on dev and scores test. A set named
NAME_5 is the published sample with so many rows a class: it is fitted without dev rows, and the
other training texts are its pool.
"""

import sys
import tempfile
import time
import warnings
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from benchmarks.cache import cached
from benchmarks.common import FEW_LABELS, METADATA_SETS, print_table, read
from textprior import Auto, TextClassifier
from textprior.features.encoder.choice import choose_encoders
from textprior.features.encoder.encoding import TextEncoding
from textprior.features.encoder.fetching import EncoderFiles
from textprior.inference.encoder import Encoder
from textprior.inference.featurizers.encoder import unit
from textprior.runtime.budget import Budget
from textprior.runtime.progress import Progress
from textprior.tasks.demo import synthetic_reviews

META = METADATA_SETS | {"issues": ["repo"], "tnews": ["keywords"], "arsarcasm": ["dialect"]}
SHORT_SETS = ["sst5", "banking77", "clinc150", "issues", "tnews", "arsarcasm"]
DISTILLED = "banking77_5"


def rows_of(name: str, part: str) -> tuple[pl.DataFrame, ...]:
    """Training, dev, pool and scored rows. Those that a case goes without are None."""
    base, _, shots = name.partition("_")
    if not shots:
        return (
            read(name, "train"),
            read(name, "dev") if part == "test" else None,
            None,
            read(name, part),
        )
    train = read(base, f"train_{shots}")
    in_scope = pl.col("label").is_in(train["label"].unique().implode())
    return (
        train,
        None,
        read(base, "train").filter(in_scope).drop("label"),
        read(base, part).filter(in_scope),
    )


@contextmanager
def scoring_from_cache():
    """Prediction encodes every text anew. The cache holds the very same vectors."""

    def vectors(encoder, texts, most_windows, threads=1):
        encoding = TextEncoding(_encoding(encoder.name).encoder, Progress())
        encoding.stop_early(encoder)
        return encoding.vectors(texts, most_windows, Budget())

    with patch.object(Encoder, "vectors", vectors):
        yield


@contextmanager
def timed_without_encoding(result: dict):
    """The CPU seconds of a training whose texts are all in the cache."""
    encode, spent = TextEncoding._encode, []

    def timed(*arguments):
        started = time.process_time()
        encode(*arguments)
        spent.append(time.process_time() - started)

    with patch.object(TextEncoding, "_encode", timed):
        started = time.process_time()
        yield
        result["seconds"] = time.process_time() - started - sum(spent)


def textprior(
    name: str, part: str, quality: str, pooled: bool = False, encode: str = "auto"
) -> dict:
    train, dev, pool, scored = rows_of(name, part)
    options = {} if dev is None else {"dev": (dev, dev["label"])}
    options |= {"unlabelled": pool} if pooled else {}
    classifier = TextClassifier(meta=META.get(name), model=Auto(quality=quality, encode=encode))
    result = {}
    _warm_up()
    with timed_without_encoding(result):
        classifier.fit(train, train["label"], **options)
    with scoring_from_cache():
        result |= outcome(classifier, scored)
        if (name, quality, pooled) == (DISTILLED, "high", True):
            student = classifier.distill(pool)
            result["student"] = outcome(student, scored) | {"agreement": student.summary_["score"]}
    return result


def outcome(classifier: TextClassifier, scored: pl.DataFrame) -> dict:
    right = classifier.predict(scored) == scored["label"].to_numpy()
    with tempfile.TemporaryDirectory() as folder:
        classifier.save(path := Path(folder, "model.tprior"))
        size = path.stat().st_size
    settings = classifier.trained_.model.describe()["settings"]
    return {"right": right.astype(int).tolist(), "bytes": size, "settings": settings}


@cache
def _warm_up() -> None:
    """Load the compiled solvers, so that no timed fit pays for that."""
    rows = synthetic_reviews(400)
    TextClassifier().fit(rows, rows["label"])


@cache
def _encoding(name: str) -> TextEncoding:
    return TextEncoding(EncoderFiles.find(name).fetch().build(), Progress())


def frozen(name: str, part: str) -> dict:
    """Fit logistic regression on the encoders that `high` chooses, and on one-hot metadata.

    Each encoder gives its last layer's mean at unit length. Dev rows, if any, choose C.
    """
    train, dev, _, scored = rows_of(name, part)
    texts = train["text"].fill_null("").to_list()
    encodings = map(_encoding, choose_encoders(texts, len(train), train["label"].n_unique()))
    sizes = {one: one.encoder.width // len(one.encoder.layers) for one in encodings}

    def fields(frame):
        cells = ({c: row[c] for c in META.get(name, []) if row[c]} for row in frame.to_dicts())
        return [row | {"constant": 0} for row in cells]

    one_hot = DictVectorizer(dtype=np.float32).fit(fields(train))

    def features(frame):
        texts = frame["text"].fill_null("").to_list()
        vectors = [unit(one.vectors(texts, 1, Budget())[:, -size:]) for one, size in sizes.items()]
        return vectors, one_hot.transform(fields(frame))

    known = features(train)

    def matrix(vectors, meta):
        parts = [
            (own - seen.mean(axis=0)) / np.linalg.norm(seen.std(axis=0))
            for own, seen in zip(vectors, known[0], strict=True)
        ]
        vectors = np.hstack(parts) / np.float32(np.sqrt(len(parts)))
        return sparse.hstack([vectors, 0.3 * meta], format="csr") if name in META else vectors

    fits = [
        LogisticRegression(C=C, max_iter=300).fit(matrix(*known), train["label"])
        for C in ((10,) if dev is None else (0.3, 3, 30))
    ]
    if dev is not None:
        held = matrix(*features(dev))
        fits.sort(key=lambda fit: -fit.score(held, dev["label"]))
    right = fits[0].predict(matrix(*features(scored))) == scored["label"].to_numpy()
    return {"right": right.astype(int).tolist()}


METHODS = {
    "frozen": frozen,
    "fast": partial(textprior, quality="fast"),
    "high": partial(textprior, quality="high"),
    "high+all": partial(textprior, quality="high", encode="all"),
}
POOLED = {
    "fast+pool": partial(textprior, quality="fast", pooled=True),
    "high+pool": partial(textprior, quality="high", pooled=True),
}


def result(name: str, part: str, title: str) -> dict:
    method = (METHODS | POOLED)[title]
    return cached(("high_accuracy", part, name, title), partial(method, name, part))


def table(names: list[str], methods: dict, part: str) -> None:
    """Accuracy; then the CPU seconds of training and the megabytes of the file."""
    rows, costs = [], []
    for name in names:
        results = {title: result(name, part, title) for title in methods}
        rows.append([name, *(float(np.mean(one["right"])) for one in results.values())])
        costs.append([name, *map(_cost, results.values())])
        if student := results.get("high+pool", {}).get("student"):
            accuracy, agreement = np.mean(student["right"]), student["agreement"]
            print(f"Distilled from {name}: accuracy {accuracy:.3f}, agreement {agreement:.3f}\n")
    if len(rows) > 1:
        rows.append(["Mean", *np.mean([row[1:] for row in rows], axis=0).tolist()])
    print_table(["Set", *methods], rows)
    print_table(["Set", *methods], costs)


def _cost(result: dict) -> str:
    if "bytes" not in result:
        return ""
    cost, settings = (
        f"{result['seconds']:.1f} s, {result['bytes'] / 1e6:.0f} MB",
        result["settings"],
    )
    if "encoded_share" in settings:
        cost += f", {settings['layers']} layers on {settings['encoded_share']:.0%} of the rows"
    return cost


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    part, *asked = sys.argv[1:]
    tables = (list(METADATA_SETS), METHODS), (SHORT_SETS, METHODS), (FEW_LABELS, METHODS | POOLED)
    any_set = any(name in asked for names, _ in tables for name in names)
    any_method = any(title in asked for title in METHODS | POOLED)
    for names, methods in tables:
        names = [name for name in names if name in asked or not any_set]
        methods = {k: method for k, method in methods.items() if k in asked or not any_method}
        if names and methods:
            table(names, methods, part)
