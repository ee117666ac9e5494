"""The default model beside scikit-learn's best linear one, on every set that has classes.

    python -m benchmarks.every_set dev|test|peer [SET]...

Both fit the train rows, and the peer tunes on the dev rows. With "test", `auto` selects on the dev
rows too, and the test rows are scored. With "dev", for design, the dev rows are scored and `auto`
does not see them, which favours the peer. "peer" runs the peer alone, and shows its settings.
The score is accuracy, or micro-F1 for several labels a row. Seconds are CPU time, with tuning.
"""

import sys
import time
from functools import partial

import numpy as np
import polars as pl

from benchmarks.cache import cached
from benchmarks.common import METADATA_SETS, TEN_TASKS, print_table, read
from benchmarks.linear_peer import LinearPeer, label_lists, matches, micro_f1

PETFINDER_FIELDS = (
    "rescuer type breed1 breed2 gender color1 color2 color3 maturitysize furlength vaccinated "
    "dewormed sterilized health state"
)
META = {
    **METADATA_SETS,
    "nsmc": ["user", "movie"],
    "issues": ["repo"],
    "tnews": ["keywords"],
    "arsarcasm": ["dialect"],
    "clothing": ["item", "division", "department", "kind"],
    "petfinder": PETFINDER_FIELDS.split(),
    "eclipse": ["product", "os"],
    "reddit": ["domain"],
}
NUMBERS = {
    "clothing": ["rating", "age", "helpful"],
    "petfinder": ["age", "quantity", "fee", "videoamt", "photoamt"],
}
SETS = [
    *METADATA_SETS,
    *["nsmc", "issues", "tnews", "arsarcasm", "clothing", "petfinder", "sst5", "news20"],
    *["banking_oos", "banking77", "clinc150", "reddit", "products", "eclipse", "jobs"],
    *["goemotions", "reuters"],
    *TEN_TASKS,
]
MEANS = {"Five sets with metadata": list(METADATA_SETS), "Ten tasks": TEN_TASKS}
_PEER_CODE = ["benchmarks/linear_peer.py", "scikit-learn"]


def peer(name: str) -> dict:
    """Return the peer's setting, its seconds, and its `matches` on the dev and test rows."""

    def run() -> dict:
        train, dev = read(name, "train"), read(name, "dev")
        started = time.process_time()
        fitted = LinearPeer(train, META.get(name, ()), NUMBERS.get(name, ())).fit(dev)
        result = {"setting": fitted.setting, "seconds": time.process_time() - started}
        for part in ("dev", "test"):
            rows = read(name, part)
            result[part] = matches(fitted.predict(rows), label_lists(rows)).tolist()
        return result

    return cached(("linear_peer", name), run, depends_on=_PEER_CODE)


def fit_and_score(name: str, part: str, **settings) -> dict:
    """Fit a classifier with these settings. Return its seconds, and its `matches` on `part`."""
    from textprior import TextClassifier

    train, dev, scored = read(name, "train"), read(name, "dev"), read(name, part)
    multilabel = train.schema["label"] == pl.List
    columns = {"meta": META.get(name), "number": NUMBERS.get(name)}
    classifier = TextClassifier(multilabel=multilabel, **columns, **settings)
    started = time.process_time()
    classifier.fit(train, train["label"], dev=(dev, dev["label"]) if part == "test" else None)
    seconds = time.process_time() - started
    predicted = classifier.predict(scored)
    predicted = list(predicted) if multilabel else predicted[:, None].tolist()
    return {"seconds": seconds, part: matches(predicted, label_lists(scored)).tolist()}


def ours(name: str, part: str) -> dict:
    return cached(("every_set", part, name), partial(fit_and_score, name, part))


def difference(first: list, second: list) -> tuple[float, float]:
    """Return the difference in micro-F1 between two `matches`, in points, and its paired error."""
    residuals = []
    for matched in (np.array(first), np.array(second)):
        right, total = matched.T
        residuals.append((right - micro_f1(matched) * total) / total.sum())
    points = micro_f1(np.array(first)) - micro_f1(np.array(second))
    return 100 * points, 100 * float(np.linalg.norm(residuals[0] - residuals[1]))


def peer_table(names: list[str]) -> None:
    found = ((name, peer(name)) for name in names)
    rows = ([n, *one["setting"], micro_f1(one["dev"]), round(one["seconds"])] for n, one in found)
    print_table(["Set", "Features", "Model", "C", "Metadata's scale", "Dev", "Seconds"], rows)


def comparison(names: list[str], part: str):
    """Yield a row for each set, and for each mean whose sets are all among them."""
    found = {}
    for name in names:
        theirs, own = peer(name), ours(name, part)
        points, error = difference(own[part], theirs[part])
        found[name] = micro_f1(theirs[part]), micro_f1(own[part]), points, error
        setting = "{1}, {0}".format(*theirs["setting"])
        lead = f"{points:+.1f} ± {error:.1f}"
        yield [f"`{name}`", setting, *found[name][:2], lead, round(own["seconds"])]
    for title, members in MEANS.items():
        if set(members) <= set(found):
            theirs, own, points, errors = np.array([found[name] for name in members]).T
            lead = f"{points.mean():+.1f} ± {np.linalg.norm(errors) / len(errors):.1f}"
            yield [title, "", theirs.mean(), own.mean(), lead, ""]


def main() -> None:
    if sys.argv[1:2] not in (["dev"], ["test"], ["peer"]):
        raise SystemExit(__doc__)
    part, names = sys.argv[1], sys.argv[2:] or SETS
    if part == "peer":
        peer_table(names)
        return
    header = ["Set", "The peer's choice", "Peer", "`auto`", "Lead, points", "Seconds"]
    print_table(header, comparison(names, part))


if __name__ == "__main__":
    main()
