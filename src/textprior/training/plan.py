"""Users' rows and settings, checked and made ready to fit."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.schema import Schema
from textprior.labels.base import LabelKind
from textprior.labels.cells import Spellings
from textprior.runtime.budget import Budget
from textprior.runtime.display import listed
from textprior.runtime.errors import InputError, InputWarning, warn
from textprior.runtime.progress import Progress
from textprior.table.columns import holds_dates
from textprior.table.measurements import measurement_hints
from textprior.training.base import Config, Task, Trainer
from textprior.training.repeats import (
    copies_in_training,
    warn_of_later_copies,
    with_copies_apart,
)
from textprior.training.rows import Rows, aligned, dev_rows, joined, training_rows
from textprior.training.settings import Settings, schema_of
from textprior.training.weights import age_weights, class_weights
from textprior.validation.copies import repeated_rows

__all__ = ["Plan", "aligned", "beside_earlier", "plan_fit", "plan_refit"]


@dataclass(frozen=True)
class Plan:
    """A fit that has not started."""

    config: Config
    trainer: Trainer
    schema: Schema
    train: Dataset
    dev: Dataset | None
    task: Task
    memory: int  # estimated peak bytes
    settings: Settings
    positions: np.ndarray  # of the `train` rows in the frame that was given
    notes: dict[str, Any]  # for the model's summary
    taken: dict[str, Any] = field(default_factory=dict)  # settings in place of the classifier's
    earlier: LabelKind | None = None  # the classes of the model that this one is like


def plan_fit(
    settings: Settings,
    trainer_of: Callable[[Config], Trainer],
    rows: Rows,
    dev: Any = None,
    unlabelled: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Plan:
    """Check everything and read the rows, but fit nothing."""
    config, budget = settings.model, Budget(settings.time_budget)
    assert config is not None
    schema = schema_of(settings).settled(rows.frame)
    data, label_set, positions = training_rows(schema, rows, settings)
    held = None if dev is None else dev_rows(schema, dev, label_set)
    if settings.half_life is not None:
        dates = rows.times is not None and holds_dates(rows.times)
        data = replace(data, weights=data.w * age_weights(settings.half_life, data.times, dates))
    if settings.class_weight is not None:
        factors = class_weights(settings.class_weight, data, label_set)
        data = replace(data, weights=data.w * factors[data.y])
        held = None if held is None else replace(held, weights=factors[held.y])
    # Last, because these keep their tokens for the fit, which `replace` would drop.
    data, held = with_copies_apart(data), None if held is None else with_copies_apart(held)
    seed = np.random.randint(2**31) if settings.random_state is None else settings.random_state
    task = Task(
        label_set,
        vectors=None if settings.vectors is None else Path(settings.vectors),
        seed=int(seed),
        budget=budget,
        progress=Progress(settings.verbose),
        checkpoint=None if checkpoint is None else Path(checkpoint),
        unlabelled=None if unlabelled is None else _pool(schema, unlabelled, config),
    )
    notes = _notes(rows, label_set, data, held)
    trainer = trainer_of(config)
    memory = trainer.check_memory(data, task)
    return Plan(config, trainer, schema, data, held, task, memory, settings, positions, notes)


def plan_refit(plan: Plan, parts: Sequence[Rows]) -> Plan:
    """The same fit on the rows of all `parts`, which validates on splits of them."""
    schema, task = plan.schema, plan.task
    settings = replace(plan.settings, number=schema.number, date=schema.date)
    rows = joined(schema, parts, task.labels)
    with warnings.catch_warnings(action="ignore", category=InputWarning):  # the first plan's, again
        again = plan_fit(settings, lambda _: plan.trainer, rows)
    task = replace(task, labels=again.task.labels, checkpoint=None)
    notes = {name: note for name, note in plan.notes.items() if name != "dev_copies"}
    notes["copies"] = again.notes["copies"]
    again = replace(again, task=task, notes=notes, taken=plan.taken)
    return again if plan.earlier is None else beside_earlier(again, plan.earlier)


def beside_earlier(plan: Plan, earlier: LabelKind) -> Plan:
    """With a note, and a warning, of the classes that came or went since an `earlier` model."""
    changes = {}
    for key, these, those, verb in (
        ("new_classes", plan.task.labels, earlier, "are new since the earlier model"),
        ("lost_classes", earlier, plan.task.labels, "of the earlier model have no rows now"),
    ):
        known = Spellings(those.names)
        changes[key] = [name for name in these.names if known.find(name) < 0]
        if changes[key]:
            warn(f"These classes {verb}: {listed(changes[key])}.")
    return replace(plan, notes=plan.notes | changes, earlier=earlier)


def _pool(schema: Schema, frame: Any, config: Config) -> Dataset:
    if config.kind != "auto":
        raise InputError(f"Only auto learns from --unlabelled rows, and this is {config.kind}.")
    try:
        pool = schema.dataset(frame)
    except InputError as error:
        raise InputError(f"In the unlabelled rows: {error}") from error
    if not len(pool):
        raise InputError("There are no unlabelled rows. Check that table, or leave it out.")
    return pool


def _notes(rows: Rows, labels: LabelKind, data: Dataset, dev: Dataset | None) -> dict[str, Any]:
    """Warn of what the rows suggest, and give what the model's summary keeps of them."""
    for hint in measurement_hints(data):
        warn(hint)
    labels.warn_of_rows(data)
    notes: dict[str, Any] = {"copies": repeated_rows(data)}
    if dev is None:
        warn_of_later_copies(data)
    else:
        notes["dev_copies"] = copies_in_training(data, dev, "dev")
    if isinstance(name := getattr(rows.labels, "name", None), str) and name:
        notes["label_name"] = name
    if labels.came_as_matrix(labels.as_column(rows.labels)):
        notes["label_matrix"] = True
    if len(rows.ignore_label):
        notes["ignored_labels"] = list(map(str, rows.ignore_label))
    return notes
