"""Lasso and ridge at equal objective: the default solver against scikit-learn's and skglm's.

python -m benchmarks.solver_plain [SET...]
"""

import sys
from functools import partial

import numpy as np
from skglm.datafits import Logistic
from skglm.penalties import L1, L1_plus_L2
from skglm.solvers import AndersonCD, ProxNewton
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression

from benchmarks.cache import cached
from benchmarks.common import NEWSGROUP_PAIRS, print_table
from benchmarks.solver_common import CLOSE, cpu_seconds, in_child, training_counts, value_at
from textprior.solver.estimator import StructuredLinearClassifier
from textprior.solver.objective import Objective
from textprior.solver.problem import Penalty, Problem
from textprior.solver.solve import solve

PENALTIES = {
    ("lasso", "counts"): Penalty(l1=1.0),
    ("lasso", "tf-idf"): Penalty(l1=0.05),
    ("ridge", "counts"): Penalty(l2=1.0),
    ("ridge", "tf-idf"): Penalty(l2=0.05),
}
PROOF = 30  # seconds allowed for closing the duality gap
# Every solver means something else by "tol". Each is timed at the loosest of these that arrives.
TOLERANCES = 10 ** -np.arange(0.5, 10, 0.5)


def textprior(X, y, penalty, tol):
    model = StructuredLinearClassifier(l1=penalty.l1, l2=penalty.l2, tol=tol).fit(X, y)
    return model.coef_.T, model.intercept_


def scikit_learn(X, y, penalty, tol, **options):
    strength, share = (penalty.l1, 1) if penalty.l1 else (2 * penalty.l2, 0)
    model = LogisticRegression(
        C=1 / strength, l1_ratio=share, tol=tol, max_iter=100_000, random_state=0, **options
    ).fit(X, y)
    return model.coef_.T, model.intercept_


def skglm(X, y, penalty, tol, solver):
    # skglm's loss is a mean.
    term = L1(penalty.l1 / len(y)) if penalty.l1 else L1_plus_L2(2 * penalty.l2 / len(y), 0.0)
    columns, signs, loss = X.tocsc(), 2.0 * y - 1, Logistic()
    weights = solver(tol=tol, max_iter=1000, fit_intercept=True).solve(columns, signs, loss, term)[
        0
    ]
    return weights[:-1], weights[-1]


def peers(penalty, n_classes):
    names = ["saga"] if penalty.l1 else ["lbfgs", "newton-cg", "sag", "saga"]
    found = {name: partial(scikit_learn, solver=name) for name in names}
    if n_classes == 2:
        # liblinear penalises the intercept; a large scale for it makes that negligible.
        for scale in (3, 10, 100):
            liblinear = partial(scikit_learn, solver="liblinear", intercept_scaling=scale)
            found[f"liblinear, scale {scale}"] = liblinear
            if penalty.l2:
                found[f"liblinear dual, scale {scale}"] = partial(liblinear, dual=True)
        for solver in (ProxNewton, AndersonCD):
            found[f"skglm {solver.__name__}"] = partial(skglm, solver=solver)
    return found


def time_to_arrive(fit, objective, minimum, limit):
    for tol in TOLERANCES:
        seconds, weights = cpu_seconds(partial(fit, tol), limit, repeats=1)
        if value_at(objective, *weights) <= minimum * (1 + CLOSE):
            return seconds if seconds > 1 else cpu_seconds(partial(fit, tol))[0]
    return None


def case(name, kind, features):
    X, y, _, _ = training_counts(name)
    if features == "tf-idf":
        X = TfidfTransformer(sublinear_tf=True).fit_transform(X)
    penalty, problem = PENALTIES[kind, features], Problem(X, y, y.max() + 1)
    objective = Objective(problem, penalty)
    # With many classes the lasso's objective settles long before its gap closes.
    most = 20 if penalty.l1 and problem.n_classes > 2 else None
    minimum = cached(
        ("solver_minimum", name, kind, features),
        lambda: solve(problem, penalty, tol=1e-5, max_iter=most, warn=False).objective,
    )

    def race(fit, limit):
        fit(X[::20, :300], y[::20], penalty, 1.0)  # compile outside the clock
        timed = partial(fit, X, y, penalty)
        return in_child(partial(time_to_arrive, timed, objective, minimum, limit))

    ours = race(textprior, 60)
    proven = in_child(lambda: cpu_seconds(partial(textprior, X, y, penalty, CLOSE), PROOF)[0])
    limit, fastest = max(0.3, min(10 * ours, 5), 2 * ours), None
    for peer, fit in reversed(peers(penalty, problem.n_classes).items()):
        if (seconds := race(fit, limit)) and seconds < limit:
            limit, fastest = seconds, peer
    return {"ours": ours, "proven": proven, "peer": fastest, "seconds": limit}


def main():
    rows = []
    for kind, features in PENALTIES:
        for name in sys.argv[1:] or [*NEWSGROUP_PAIRS, "news20"]:
            if (name, features) == ("news20", "counts"):
                continue  # the peers would need many minutes
            key = (name, kind, features)
            found = cached(("solver_plain", *key), partial(case, *key))
            over = "" if found["peer"] else "> "
            rows.append(
                [
                    f"{kind}, {features}",
                    f"`{name}`",
                    f"{1000 * found['ours']:,.0f}",
                    f"{1000 * proven:,.0f}"
                    if (proven := found["proven"])
                    else f"> {1000 * PROOF:,}",
                    found["peer"] or "none arrived",
                    f"{over}{1000 * found['seconds']:,.0f}",
                    f"{over}{found['seconds'] / found['ours']:.1f}×",
                ]
            )
    header = ["Problem", "Set", "textprior, ms", "with proof, ms", "Fastest peer", "ms", "Ratio"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
