"""The paper's protocol on test rows, beside the paper's figures.

python -m benchmarks.linear_paper           ten penalties on ten tasks
python -m benchmarks.linear_paper religion  the two losses, and ADMM with its ρ grid
"""

import sys
import time
import warnings
from functools import partial

import numpy as np

from benchmarks.cache import cached
from benchmarks.common import GLOVE, TEN_TASKS, print_table, read
from textprior import Linear, TextClassifier
from textprior.validation.intervals import sign_test

PAPER_PENALTIES = [
    "none",
    "lasso",
    "ridge",
    "elastic",
    "lda",
    "lsi",
    "sentence",
    "graph",
    "word2vec",
]
PENALTIES = [*PAPER_PENALTIES, "network"]
BY_ADMM = ("lsi", "sentence")  # one with few small groups, one with many that overlap

# From Skianis, Rousseau and Vazirgiannis (EMNLP 2016), in the order above.
PAPER_ACCURACY = {
    "science": [0.946, 0.916, 0.954, 0.954, 0.968, 0.968, 0.942, 0.967, 0.968],
    "sports": [0.908, 0.907, 0.925, 0.920, 0.959, 0.964, 0.966, 0.959, 0.946],
    "religion": [0.894, 0.876, 0.895, 0.890, 0.918, 0.907, 0.934, 0.911, 0.916],
    "computer": [0.846, 0.843, 0.869, 0.856, 0.891, 0.885, 0.904, 0.885, 0.911],
    "vote": [0.606, 0.643, 0.616, 0.622, 0.658, 0.653, 0.656, 0.640, 0.651],
    "movie": [0.865, 0.860, 0.870, 0.875, 0.900, 0.895, 0.895, 0.895, 0.890],
    "books": [0.750, 0.770, 0.760, 0.780, 0.790, 0.795, 0.785, 0.790, 0.800],
    "dvd": [0.765, 0.735, 0.770, 0.760, 0.800, 0.805, 0.785, 0.795, 0.795],
    "electronics": [0.790, 0.800, 0.800, 0.825, 0.800, 0.815, 0.805, 0.820, 0.815],
    "kitchen": [0.760, 0.800, 0.775, 0.800, 0.845, 0.860, 0.855, 0.840, 0.855],
}
PAPER_NONZERO_PERCENT = {
    "science": [100, 1, 100, 63, 19, 20, 86, 19, 21],
    "sports": [100, 1, 100, 5, 60, 11, 6.4, 55, 44],
    "religion": [100, 1, 100, 3, 94, 31, 99, 10, 85],
    "computer": [100, 2, 100, 7, 40, 35, 77, 38, 18],
    "vote": [100, 1, 100, 8, 15, 16, 13, 97, 13],
    "movie": [100, 1, 100, 59, 72, 81, 55, 90, 62],
    "books": [100, 3, 100, 14, 41, 74, 72, 90, 99],
    "dvd": [100, 2, 100, 28, 64, 8, 8, 58, 64],
    "electronics": [100, 4, 100, 6, 10, 8, 43, 8, 9],
    "kitchen": [100, 5, 100, 79, 73, 44, 27, 75, 46],
}


def run(name, model):
    train, dev, test = (read(name, part) for part in ("train", "dev", "test"))
    classifier = TextClassifier(model=model, vectors=GLOVE)
    started = time.process_time()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        classifier.fit(train, train["label"], dev=(dev, dev["label"]))
    seconds = time.process_time() - started
    facts = classifier.trained_.model.describe()
    return {
        "correct": (classifier.predict(test) == test["label"].to_numpy()).astype(int).tolist(),
        "dev": classifier.summary_["score"],
        "nonzero": facts["nonzero_share"],
        "groups": facts.get("groups", {}).get("count"),
        "settings": facts["settings"],
        "converged": not any("solver stopped" in str(w.message) for w in caught),
        "seconds": seconds,
    }


def result(name, penalty, **settings):
    case = "linear_paper", name, penalty, *(f"{key}={value}" for key, value in settings.items())
    found = cached(case, partial(run, name, Linear.paper(penalty, **settings)))
    return found | {"correct": np.array(found["correct"]) == 1}


def short(accuracy):
    return f"{accuracy:.3f}".removeprefix("0")


def ten_tasks():
    runs = {name: [result(name, penalty) for penalty in PENALTIES] for name in TEN_TASKS}
    rows = []
    for name, found in runs.items():
        cells = []
        for ours, theirs in zip(found, [*PAPER_ACCURACY[name], None], strict=True):
            star = "\\*" if sign_test(ours["correct"], found[1]["correct"]) < 0.05 else ""
            beside = "" if theirs is None else f" ({short(theirs)})"
            cells.append(short(ours["correct"].mean()) + star + beside)
        rows.append([name, *cells])
    print_table(["Task", *PENALTIES], rows)

    def means(value):
        return np.mean([[value(ours) for ours in found] for found in runs.values()], axis=0)

    paper_nonzero = np.mean(list(PAPER_NONZERO_PERCENT.values()), axis=0)
    print_table(
        ["Mean of ten tasks", *PENALTIES],
        [
            ["Accuracy", *map(short, means(lambda r: r["correct"].mean()))],
            ["Paper's", *map(short, np.mean(list(PAPER_ACCURACY.values()), axis=0)), ""],
            ["Non-zero weights", *(f"{x:.0%}" for x in means(lambda r: r["nonzero"]))],
            ["Paper's", *(f"{x:.0f}%" for x in paper_nonzero), ""],
            ["Groups", *(f"{x:,.0f}" if x else "" for x in means(lambda r: r["groups"] or 0))],
            ["CPU seconds, with tuning", *(f"{x:.1f}" for x in means(lambda r: r["seconds"]))],
        ],
    )
    short_of = [
        f"{name} {r['settings']['penalty']}"
        for name in runs
        for r in runs[name]
        if not r["converged"]
    ]
    print("Final fits that stopped short:", ", ".join(short_of) or "none")


def religion():
    rows = []
    for penalty in PENALTIES:
        fast = result("religion", penalty)
        hinge = result("religion", penalty, loss="squared_hinge")
        row = [penalty, short(fast["correct"].mean()), short(hinge["correct"].mean()), "", ""]
        if penalty in BY_ADMM:
            # The strengths stay as the fast solver chose them: the joint grid is 125 ADMM runs.
            strengths = {key: fast["settings"][key] for key in ("l1", "group_l2")}
            admm = result("religion", penalty, solver="admm", **strengths)
            row[3:] = short(admm["correct"].mean()), f"{admm['settings']['rho']:g}"
        rows.append(row)
    print_table(["Penalty", "Logistic", "Squared hinge", "Logistic by ADMM", "Its ρ"], rows)


if __name__ == "__main__":
    religion() if sys.argv[1:] == ["religion"] else ten_tasks()
