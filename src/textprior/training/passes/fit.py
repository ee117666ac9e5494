"""Fit `auto` in passes: census → featurizers → shards → regression → stacker → scorer."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.category import Category
from textprior.runtime.errors import warn
from textprior.runtime.jobs import as_job, one_blas_thread
from textprior.training.auto.collapse import collapse
from textprior.training.auto.config import Auto
from textprior.training.auto.features import Features
from textprior.training.auto.folds import Folds, OutOfFoldScores, Term
from textprior.training.auto.stacker import Stack, Stacker
from textprior.training.auto.top_words import describe_words
from textprior.training.base import Task, Validation
from textprior.training.fits import Fit
from textprior.training.missing import with_unknown_texts
from textprior.training.passes.census import Census
from textprior.training.passes.counts import Counts
from textprior.training.passes.design import Design
from textprior.training.passes.one_pass import release_memory
from textprior.training.passes.regression import Regression
from textprior.training.passes.rounds import MOST_PASSES, Descent, HeldOutLoss
from textprior.training.passes.shards import Shards, write_shards
from textprior.training.passes.table import Table
from textprior.training.passes.terms import Views
from textprior.validation.copies import Fingerprints

_BIAS_RIDGE = 200.0  # the regression's intercepts come from far more rows than the head has
_PLENTY_FOR_A_BLEND = 1_000


def fit_in_passes(
    config: Auto,
    table: Table,
    census: Census,
    dev: Dataset | None,
    factors: np.ndarray | None,
    task: Task,
) -> Fit:
    """Fit on the table that the `census` counted. `factors` are those of the classes' weights."""
    scratch, sizes, sample = table.scratch, table.sizes, table.sample
    factors = np.ones(task.n_classes) if factors is None else factors
    design = scratch.once("design", lambda: Design.fit(census, sample, task, sizes))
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
    features = Features(config, held, dev, task)
    for featurizer in design.featurizers.values():
        features.add(featurizer)

    with one_blas_thread:
        held_loss = HeldOutLoss(design.matrix(held, features.blocks), held.y, held.w, task.labels)
        start = partial(_untrained, design, counts, task.labels.exclusive, sizes.weights)
        state = Descent(fitting, task, sizes).run(
            start, task.budget.share(0.55), MOST_PASSES, held_loss
        )
        views = Views(design, sample, sizes.spelling, task.labels.exclusive)
        features.notes["settings"]["views"] = views.names
        stack, validation = _stack(views.terms(counts, state.model.table), features, design, counts)
        release_memory()

        # The head is fitted, so the views may now learn from its rows.
        model, passes = state.model, state.rows
        del state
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
    class_rows = census.classes[0]
    class_shares = census.classes[1] * factors / (census.weight * mean)
    scorer, validation = with_unknown_texts(scorer, validation, sample, task.labels, class_shares)
    return Fit(
        model=scorer,
        labels=task.labels if dev is not None else task.labels.for_cross_validation(class_rows),
        validation=validation,
        categories=task.categories,
        fingerprints=Fingerprints(census.fingerprints[0]),
        sample=sample,
        rows=census.rows["training"],
        class_counts=class_rows,
        class_shares=class_shares,
        passes=[rows + added for rows in passes],
    )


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
        by = "" if held.groups is None else " by group"
        unseen = {
            key.column: float(np.mean(features.blocks[key].values @ counts.overall[span] == 0))
            for key, span in design.counted.items()
            if key.kind == Category.kind
        }
        stacker = replace(stacker, method=f"rows held out{by}", unseen=unseen)
    with as_job():  # one fit at a time, to bound the memory
        return stacker.fit(task.budget.share(0.5))
