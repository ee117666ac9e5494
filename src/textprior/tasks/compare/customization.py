"""The plain BiLSTM and its ten customized forms, side by side: Table 2 of Kim et al. (2019)."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from textprior.estimators.classifier import TextClassifier
from textprior.labels.kinds import label_kind
from textprior.neural.bilstm.config import BiLSTM
from textprior.neural.config import INTERRUPTED, SITES, TooLargeError
from textprior.runtime.errors import InputError
from textprior.runtime.jobs import run_jobs
from textprior.runtime.progress import Progress
from textprior.tasks.compare.comparison import EXACT_MATCH, Column, Comparison
from textprior.tasks.compare.holdout import Labelled, with_test_rows
from textprior.tasks.evaluate.accuracy import right_rows
from textprior.training.settings import check_settings
from textprior.validation.metrics import measure
from textprior.validation.significance import sign_test

Variant = tuple[str, str]
"""A site and a method."""
VARIANTS: list[Variant] = [
    ("none", "basis"),
    *((site, method) for site in SITES for method in ("direct", "basis")),
]

_TOO_LARGE = "-"
_COLUMNS = [
    Column("model", "Model"),
    Column("accuracy", "Accuracy", ".3f"),
    Column("spread", "Spread", ".3f"),
    Column("rmse", "RMSE", ".3f"),
    Column("label_rmse", "Label RMSE", ".3f"),
    Column("parameters", "Parameters", ","),
    Column("p_value", "p against direct", ".3f"),
]


def compare_customization(
    classifier: TextClassifier,
    frame: pl.DataFrame,
    labels: pl.Series,
    dev: Labelled | None = None,
    test: Labelled | None = None,
    seeds: int = 3,
    **fit_options: Any,
) -> Comparison:
    """Fit a copy of `classifier` for each variant and seed, and score them on the same rows.

    Those are `test`, or else rows held out of `frame`. A time budget is shared among the fits.
    """
    check_settings(classifier)
    model = BiLSTM() if classifier.model is None else classifier.model
    if not isinstance(model, BiLSTM):
        raise InputError("This suite compares forms of the BiLSTM. Use --model bilstm.")
    model._check()
    if not (classifier.meta or classifier.multi or classifier.number or classifier.date):
        raise InputError("Customization needs metadata. Name its columns with --meta.")
    if seeds < 1:
        raise InputError(f"The number of seeds is {seeds}. Give 1 or more.")
    first_seed = classifier.random_state or 0
    train, test, options = with_test_rows(classifier, (frame, labels), test, fit_options)
    jobs = [(variant, (first_seed + n) % 2**31) for variant in VARIANTS for n in range(seeds)]
    seconds = classifier.time_budget and classifier.time_budget / len(jobs)
    template = clone(classifier).set_params(model=model, time_budget=seconds, verbose=False)
    run = partial(fit_variant, template, train, test, options | {"dev": dev})
    results: dict[Variant, list[dict[str, Any]]] = {variant: [] for variant in VARIANTS}
    with Progress(classifier.verbose).bar("Comparing BiLSTMs", len(jobs)) as advance:
        for (variant, seed), result in zip(jobs, run_jobs(run, jobs, at_once=1), strict=True):
            results[variant].append(result)
            advance(f"{_name(variant)}, seed {seed}")
    table = tabulate(results)
    if not label_kind(vars(classifier)).exclusive:
        table.notes.append(EXACT_MATCH)
    return table


def fit_variant(
    template: TextClassifier,
    train: Labelled,
    test: Labelled,
    options: dict[str, Any],
    job: tuple[Variant, int],
) -> dict[str, Any]:
    """One fit's figures as plain JSON; only its size, if it does not fit in memory."""
    (site, method), seed = job
    settings = {"model__customize": site, "model__method": method, "random_state": seed}
    try:
        trained = clone(template).set_params(**settings).fit(*train, **options).trained_
    except TooLargeError as refusal:
        if site == "none":  # then none of them fits, and the message says what to change
            raise
        return {"parameters": refusal.parameters}
    facts = trained.model.describe()
    chosen = facts["settings"]
    if chosen.get("stopped_by") == INTERRUPTED:  # it was meant for the whole comparison
        raise KeyboardInterrupt
    probabilities = trained.probabilities(trained.schema.dataset(test[0]))
    predicted, y = trained.target.decide(probabilities), trained.labels.encode(test[1])
    result = {
        "parameters": facts["parameters"] - chosen["words"] * chosen["word_dim"],
        "correct": right_rows(trained, probabilities, test[1]).tolist(),
        "validation": trained.summary["score"],
        "settings": chosen,
    }
    if (values := trained.target.values) is not None:
        result["rmse"] = measure("rmse", probabilities, y, values)
        result["label_rmse"] = measure("rmse", np.eye(len(values))[predicted], y, values)
    return result


def tabulate(results: dict[Variant, list[dict[str, Any]]]) -> Comparison:
    """The table of `fit_variant`'s results: for each variant, one a seed."""
    rows = {variant: _row(variant, runs) for variant, runs in results.items()}
    hits = {
        variant: np.mean([run["correct"] for run in runs], axis=0)
        for variant, runs in results.items()
        if rows[variant]["accuracy"] != _TOO_LARGE
    }
    for site in SITES:
        if (site, "basis") in hits and (site, "direct") in hits:
            basis, direct = hits[site, "basis"], hits[site, "direct"]
            rows[site, "basis"]["p_value"] = sign_test(basis > direct, direct > basis)
    plain = VARIANTS[0]
    seeds = len(results[plain])
    notes = [
        f"Means of {seeds} seed{'s' * (seeds > 1)}; the spread is accuracy's standard deviation.",
        "Parameters leave out the word vectors.",
        "p is from a one-sided sign test on the rows that one method gets right with more seeds.",
    ]
    if ordered := "rmse" in rows[plain]:
        notes.append(
            "RMSE is of the expected label; label RMSE, the paper's, of the predicted one."
        )
    if len(hits) < len(rows):
        notes.append("A dash marks a model that is too large for the memory.")
    columns = [column for column in _COLUMNS if ordered or "rmse" not in column.key]
    title = f"Customization, on {len(hits[plain]):,} test rows"
    return Comparison(title, columns, list(rows.values()), "accuracy", "spread", notes)


def _name(variant: Variant) -> str:
    return "plain" if variant[0] == "none" else ", ".join(variant)


def _row(variant: Variant, runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    row: dict[str, Any] = {
        "model": _name(variant),
        "accuracy": _TOO_LARGE,
        "spread": None,
        "parameters": round(np.mean([run["parameters"] for run in runs])),
        "p_value": None,
    }
    if all("correct" in run for run in runs):
        each = [float(np.mean(run["correct"])) for run in runs]
        row["accuracy"], row["accuracies"] = float(np.mean(each)), each
        row["spread"] = float(np.std(each, ddof=1)) if len(runs) > 1 else None
        for key in ("rmse", "label_rmse", "validation"):
            if runs[0].get(key) is not None:
                row[key] = float(np.mean([run[key] for run in runs]))
        row["settings"] = [run["settings"] for run in runs]
    return row
