"""Every penalty of the linear model, side by side on one table."""

import time
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from textprior.runtime.errors import InputError, Parameter, install_advice
from textprior.runtime.jobs import run_jobs
from textprior.runtime.progress import Progress
from textprior.tasks.compare.contest import EXACT_MATCH, Column, Comparison, Contest
from textprior.tasks.evaluate.scoring import right_rows
from textprior.training.linear.config import STRENGTHS, TERMS, Linear
from textprior.validation.intervals import sign_test

_COLUMNS = [
    Column("penalty", "Penalty"),
    Column("accuracy", "Accuracy", ".3f"),
    Column("nonzero_share", "Non-zero weights", ".1%"),
    Column("groups", "Groups", ","),
    Column("seconds", "Seconds", ".1f"),
    Column("p_value", "p against lasso", ".3f"),
]


def compare_penalties(contest: Contest) -> Comparison:
    """Tune and fit the linear model with each penalty, and score them on the same rows.

    "custom" takes part where the model has `word_groups`. A time budget is shared among them.
    """
    settings = contest.settings
    variants = _variants(settings.model)
    seconds = settings.time_budget and settings.time_budget / len(variants)
    run = partial(_run, contest, seconds)
    rows, correct = [], {}
    with Progress(settings.verbose).bar("Comparing penalties", len(variants)) as advance:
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
    if not contest.request.kind.exclusive:
        notes.append(EXACT_MATCH)
    if not _has_lda():
        notes.append(f"lda is left out, since it needs an extra. {install_advice('lda')}")
    return Comparison(
        f"Penalties, on {len(contest.test[1]):,} test rows", _COLUMNS, rows, "accuracy", notes=notes
    )


def _has_lda() -> bool:
    return find_spec("tomotopy") is not None


def _variants(template: Any) -> list[Linear]:
    """Return a model for each penalty, with those of the template's settings that it has."""
    if not isinstance(template, Linear):
        raise InputError(
            "The penalties belong to the linear model. Use ", Parameter("model", "linear"), "."
        )
    left_out = {"custom": template.word_groups is None, "lda": not _has_lda()}
    variants = []
    for penalty in (name for name in TERMS if not left_out.get(name)):
        unused = {name: "auto" for name in STRENGTHS if name not in TERMS[penalty]}
        model = replace(template).set_params(penalty=penalty, **unused)
        if penalty != "custom":
            model.word_groups = None
        model._check()  # a bad setting is refused before any penalty has taken its time
        variants.append(model)
    return variants


def _run(
    contest: Contest, budget: float | None, model: Linear
) -> tuple[dict[str, Any], np.ndarray]:
    """Return one row of the table, and which test rows this penalty gets right."""
    started = time.perf_counter()
    trained = contest.fit(model=model, time_budget=budget)
    seconds = time.perf_counter() - started
    frame, labels = contest.test
    correct = right_rows(trained, trained.probabilities(trained.schema.dataset(frame)), labels)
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
