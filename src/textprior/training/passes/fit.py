"""Fit `auto` in passes: census → featurizers → shards → regression → stacker → scorer."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from textprior.inference.featurizers.category import Category
from textprior.runtime.errors import warn
from textprior.runtime.jobs import as_job
from textprior.runtime.threads import one_blas_thread
from textprior.training.auto.collapse import collapse
from textprior.training.auto.config import Auto
from textprior.training.auto.description import describe_words
from textprior.training.auto.features import Features
from textprior.training.auto.folds import Folds, OutOfFoldScores, Term
from textprior.training.auto.stacker import Stack, Stacker
from textprior.training.base import Validation
from textprior.training.passes.census import Census
from textprior.training.passes.counts import Counts
from textprior.training.passes.design import Design
from textprior.training.passes.pace import release_memory
from textprior.training.passes.regression import Regression
from textprior.training.passes.rounds import MOST_PASSES, Descent, Judge
from textprior.training.passes.shards import Shards, write_shards
from textprior.training.passes.table import Table
from textprior.training.passes.terms import Views
from textprior.training.plan import Plan
from textprior.training.train import calibrated, summarize, warn_of_leaks
from textprior.training.trained import Trained
from textprior.validation.copies import Fingerprints

_BIAS_RIDGE = 200.0  # the regression's intercepts come from far more rows than the head has
_PLENTY_FOR_A_BLEND = 1_000


def fit(
    plan: Plan, table: Table, census: Census, factors: np.ndarray
) -> tuple[Trained, Validation]:
    """`factors` are those of the classes' weights, which the plan's own rows have already."""
    task, scratch, sizes = plan.task, table.scratch, table.sizes
    warn_of_leaks(plan.train)
    design = scratch.once("design", lambda: Design.fit(census, plan.train, task, sizes))
    census.texts, census.ids = {}, {}
    release_memory()
    names, held_rows = [chunk.name for chunk in table.chunks], census.rows["held"]
    fitting = Shards("fit", names, census.rows["training"] - held_rows, scratch, sizes.window_bytes)
    shards = fitting, replace(fitting, role="held", rows=held_rows)
    mean = census.classes[1] @ factors / census.classes[1].sum()
    scale = (factors / mean if task.labels.exclusive else 1) * census.rows["training"]
    packing = partial(write_shards, table, task, design, shards, np.array(scale / census.weight))
    tally = scratch.once("tally", packing)
    counts, held_counts = tally.counts
    scratch.remove(*(f"ready-{name}" for name in names))

    fields = (one for one in design.featurizers.values() if isinstance(one, Category))
    task = replace(task, categories={one.column: one.categories for one in fields})
    held = census.held[0]
    if task.labels.exclusive:
        held = replace(held, weights=held.w * factors[held.y])
    assert isinstance(plan.config, Auto)
    features = Features(plan.config, held, plan.dev, task)
    for featurizer in design.featurizers.values():
        features.add(featurizer)

    with one_blas_thread:
        judge = Judge(design.matrix(held, features.blocks), held.y, held.w, task.labels)
        start = partial(_untrained, design, counts, task.labels.exclusive, sizes.weights)
        place = Descent(fitting, task, sizes).run(
            start, task.budget.share(0.55), MOST_PASSES, judge
        )
        views = Views(design, plan.train, sizes.spelling, task.labels.exclusive)
        features.notes["settings"]["views"] = views.names
        stack, validation = _stack(views.terms(counts, place.model.table), features, design, counts)
        release_memory()

        # The head is fitted, so the views may now learn from its rows.
        model, passes = place.model, place.rows
        del place
        start = partial(model.widened, held_counts.table()[: design.shared])
        del model
        adding = Descent(shards[1], task, sizes)
        last = adding.run(start, task.budget.share(0.4), max(1, len(passes) - 1), None)
        counts.add(held_counts)
        terms, added = list(views.terms(counts, last.model.table)), last.rows[0]
        del start, last, tally, counts, held_counts
        release_memory()
        scorer = collapse(features, terms, stack)
        del terms
        release_memory()
        shown = sizes.cells // task.n_classes // len(held.texts)
        scorer.notes.update(describe_words(scorer, features.blocks, shown))

    if (stepped := passes[0] + added) < census.rows["training"]:
        warn(
            f"Out of time: all {census.rows['training']:,} rows are counted, but the regression "
            f"saw {stepped:,} of them. Raise the time budget to use them all."
        )
    shares = census.classes[1] * factors / (census.weight * mean)
    target = calibrated(plan, validation, shares)
    summary = summarize(plan.train, task, target, validation) | {
        "rows": census.rows["training"],
        "class_counts": dict(zip(task.labels.names, map(int, census.classes[0]), strict=True)),
        "passes": [rows + added for rows in passes],
    }
    seen = Fingerprints(census.fingerprints[0])
    parts = plan.schema, task.labels, plan.config, scorer, target, task.categories, seen, summary
    return Trained(*parts), validation


def _untrained(design: Design, counts: Counts, exclusive: bool, most: int) -> Regression:
    shares = (counts.classes + 0.5) / (counts.rows + 1)
    bias = np.log(shares if exclusive else shares / (1 - shares))
    height = sum(design.widths[key] for key in design.fitted)
    met = counts.table()[: design.shared]
    return Regression.over(met, height, bias, exclusive, most if design.is_sparse else np.inf)


def _stack(
    terms: Iterable[Term], features: Features, design: Design, counts: Counts
) -> tuple[Stack, Validation]:
    """`auto`'s own stacker, on the held rows in place of folds."""
    held, task = features.train, features.task
    everyone = np.arange(len(held))
    folds = Folds(held.y, np.ones(len(held)), task.labels, [(everyone, everyone)])
    scores = [OutOfFoldScores(term, term.score(features.blocks)) for term in terms]
    # With many classes the head has one weight a term, which half of the rows fit as well as all.
    halves = design.is_sparse and len(held) >= _PLENTY_FOR_A_BLEND
    stacker = Stacker.of(scores, features, folds, halves)
    stacker = replace(stacker, inputs=replace(stacker.inputs, bias_ridge=_BIAS_RIDGE))
    del scores
    release_memory()
    if (
        task.labels.exclusive
    ):  # a class that the views never saw would teach the head to invert them
        stacker.inputs.weights[: len(held)] *= counts.classes[held.y] > 0
    if features.dev is None:
        by = " by time" * (held.times is not None) + " by group" * (held.groups is not None)
        unseen = {
            key.column: float(np.mean(features.blocks[key].values @ counts.overall[span] == 0))
            for key, span in design.counted.items()
            if key.kind == Category.kind
        }
        stacker = replace(stacker, method=f"rows held out{by}", unseen=unseen)
    with as_job():  # one fit at a time, to bound the memory
        return stacker.fit(task.budget.share(0.5))
