"""Every penalty of the linear model, side by side on one table."""

import time
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from textprior.estimators.classifier import TextClassifier
from textprior.labels.kinds import label_kind
from textprior.runtime.errors import InputError
from textprior.runtime.jobs import run_jobs
from textprior.runtime.progress import Progress
from textprior.tasks.compare.comparison import EXACT_MATCH, Column, Comparison
from textprior.tasks.compare.holdout import Labelled, with_test_rows
from textprior.tasks.evaluate.accuracy import right_rows
from textprior.training.linear.config import STRENGTHS, TERMS, Linear
from textprior.training.settings import check_settings
from textprior.validation.significance import sign_test

_COLUMNS = [
    Column("penalty", "Penalty"),
    Column("accuracy", "Accuracy", ".3f"),
    Column("nonzero_share", "Non-zero weights", ".1%"),
    Column("groups", "Groups", ","),
    Column("seconds", "Seconds", ".1f"),
    Column("p_value", "p against lasso", ".3f"),
]


def compare_penalties(
    classifier: TextClassifier,
    frame: pl.DataFrame,
    labels: pl.Series,
    dev: Labelled | None = None,
    test: Labelled | None = None,
    **fit_options: Any,
) -> Comparison:
    """Tune and fit a copy of `classifier` with each penalty, and score them on the same rows.

    Those are `test`, or else rows held out of `frame`. "custom" takes part where the model has
    `word_groups`. A time budget is shared among the penalties.
    """
    variants = _variants(classifier)
    train, test, options = with_test_rows(classifier, (frame, labels), test, fit_options)
    run = partial(_run, train, test, options | {"dev": dev})
    rows, correct = [], {}
    with Progress(classifier.verbose).bar("Comparing penalties", len(variants)) as advance:
        for row, hits in run_jobs(run, variants):
            rows.append(row)
            correct[row["penalty"]] = hits
            advance(f"{row['penalty']}: {row['accuracy']:.3f}")
    for row in rows:
        if row["penalty"] != "lasso":
            row["p_value"] = sign_test(correct[row["penalty"]], correct["lasso"])
    notes = [
        "Seconds include building the groups and tuning.",
        "p is from a one-sided sign test on the rows that only one of the two gets right.",
    ]
    if not label_kind(vars(classifier)).exclusive:
        notes.append(EXACT_MATCH)
    return Comparison(
        f"Penalties, on {len(test[1]):,} test rows", _COLUMNS, rows, "accuracy", notes=notes
    )


def _variants(classifier: TextClassifier) -> list[TextClassifier]:
    """One classifier a penalty, each keeping those of the template's settings that it has."""
    check_settings(classifier)
    template = Linear() if classifier.model is None else classifier.model
    if not isinstance(template, Linear):
        raise InputError("The penalties belong to the linear model. Use --model linear.")
    penalties = [name for name in TERMS if name != "custom" or template.word_groups is not None]
    seconds = classifier.time_budget and classifier.time_budget / len(penalties)
    variants = []
    for penalty in penalties:
        unused = {name: "auto" for name in STRENGTHS if name not in TERMS[penalty]}
        model = clone(template).set_params(penalty=penalty, **unused)
        if penalty != "custom":
            model.word_groups = None
        model._check()  # a bad setting is refused before any penalty has taken its time
        variants.append(
            clone(classifier).set_params(model=model, time_budget=seconds, verbose=False)
        )
    return variants


def _run(
    train: Labelled, test: Labelled, options: dict[str, Any], classifier: TextClassifier
) -> tuple[dict[str, Any], np.ndarray]:
    """One row of the table, and which test rows this penalty gets right."""
    started = time.perf_counter()
    trained = clone(classifier).fit(*train, **options).trained_
    seconds = time.perf_counter() - started
    correct = right_rows(trained, trained.probabilities(trained.schema.dataset(test[0])), test[1])
    facts = trained.model.describe()
    row = {
        "penalty": facts["settings"]["penalty"],
        "accuracy": float(correct.mean()),
        "nonzero_share": facts["nonzero_share"],
        "groups": facts.get("groups", {}).get("count"),
        "seconds": seconds,
        "p_value": None,
        "settings": facts["settings"],
    }
    return row, correct
