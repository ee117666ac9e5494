"""The plain BiLSTM and its ten customized forms, side by side: Table 2 of Kim et al. (2019)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from textprior.neural.bilstm.config import BiLSTM
from textprior.neural.config import INTERRUPTED, SITES, TooLargeError
from textprior.runtime.errors import InputError, Parameter
from textprior.runtime.jobs import run_jobs
from textprior.runtime.progress import Progress
from textprior.tasks.compare.contest import EXACT_MATCH, Column, Comparison, Contest
from textprior.tasks.evaluate.scoring import right_rows
from textprior.validation.intervals import sign_test
from textprior.validation.metrics import measure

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


def compare_customization(contest: Contest, seeds: int = 3) -> Comparison:
    """Fit each variant with each seed, and score them on the same rows.

    A time budget is shared among the fits.
    """
    settings = contest.settings
    if not isinstance(settings.model, BiLSTM):
        raise InputError(
            "This suite compares forms of the BiLSTM. Use ", Parameter("model", "bilstm"), "."
        )
    if not (settings.meta or settings.multi or settings.number or settings.date):
        raise InputError(
            "Customization needs metadata. Name its columns with ", Parameter("meta"), "."
        )
    if seeds < 1:
        raise InputError(f"The number of seeds is {seeds}. Give 1 or more.")
    first_seed = settings.random_state or 0
    jobs = [(variant, (first_seed + n) % 2**31) for variant in VARIANTS for n in range(seeds)]
    seconds = settings.time_budget and settings.time_budget / len(jobs)
    run = partial(fit_variant, contest, seconds)
    results: dict[Variant, list[dict[str, Any]]] = {variant: [] for variant in VARIANTS}
    with Progress(settings.verbose).bar("Comparing BiLSTMs", len(jobs)) as advance:
        for (variant, seed), result in zip(jobs, run_jobs(run, jobs, at_once=1), strict=True):
            results[variant].append(result)
            advance(f"{_name(variant)}, seed {seed}")
    table = tabulate(results)
    if not contest.request.kind.exclusive:
        table.notes.append(EXACT_MATCH)
    return table


def fit_variant(contest: Contest, budget: float | None, job: tuple[Variant, int]) -> dict[str, Any]:
    """Return one fit's figures as plain JSON; only its size, if it does not fit in memory."""
    (site, method), seed = job
    template, test = contest.settings.model, contest.test
    assert isinstance(template, BiLSTM)
    model = replace(template).set_params(customize=site, method=method)
    try:
        trained = contest.fit(model=model, random_state=seed, time_budget=budget)
    except TooLargeError as refusal:
        if site == "none":  # then none of them fits, and the message says what to change
            raise
        return {"parameters": refusal.parameter_count}
    facts = trained.model.describe()
    chosen = facts["settings"]
    if chosen.get("stopped_by") == INTERRUPTED:  # it was meant for the whole comparison
        raise KeyboardInterrupt
    probabilities = trained.probabilities(trained.schema.dataset(test[0]))
    predicted, y = trained.target.decide(probabilities), trained.labels.encode(test[1])
    result = {
        "parameters": facts["parameters"] - chosen["words"] * chosen["word_dim"],
        "correct": right_rows(trained, probabilities, test[1]).tolist(),
        "validation": trained.summary.score,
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
