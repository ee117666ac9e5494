"""What training in passes cannot do: refused or announced before it fits."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from textprior.estimators.classifier import TextClassifier
from textprior.labels.base import LabelKind
from textprior.runtime.display import listed
from textprior.runtime.errors import InputError, warn
from textprior.runtime.jobs import remote_threads, run_jobs
from textprior.runtime.memory import memory_limit, show_bytes
from textprior.tasks.train.passes.run import Run, is_stream
from textprior.tasks.train.selection import Selection
from textprior.training.passes.census import Census
from textprior.training.passes.scratch import Scratch
from textprior.training.passes.sizes import LEAST_MEMORY
from textprior.training.passes.table import Table


def obstacle(classifier: TextClassifier, others: dict[str, str | None], run: Run) -> str | None:
    """Why this `auto` model cannot train in passes, if it cannot."""
    asked = {
        "--quality high": getattr(classifier.model, "quality", None) == "high",
        "an encoder": getattr(classifier.model, "encoder", None) is not None,
        "--vectors": classifier.vectors is not None,
        "--unlabelled": others.get("unlabelled") is not None,
        "--refit": run.refit,
    }
    if names := [name for name, given in asked.items() if given]:
        return f"It could train in passes, but not with {' or '.join(names)}: leave that out."
    if memory_limit() < LEAST_MEMORY:
        return f"Even training in passes needs {show_bytes(LEAST_MEMORY)}."
    return None


def opening(selection: Selection, dev: bool) -> str:
    unchecked = ["it does not count repeated texts", *["or look for them in the dev rows"] * dev]
    if selection.split_by is not None:
        unchecked.append("or keep them together across groups")
    return (
        f"Training in passes over the files, within {show_bytes(memory_limit())} of memory. "
        "It fits counts and one regression, and no trees, word groups or regression on spelling. "
        f"It validates on one set of held rows and not on folds, and {' '.join(unchecked)}."
    )


def check_shared(scratch: Scratch, data: Sequence[str]) -> None:
    """A cluster's workers read and write by themselves."""
    if (threads := remote_threads.get()) is None:
        return
    files = [Path(path).absolute() for path in data if not is_stream(path) and Path(path).exists()]
    for missing in run_jobs(_missing, [[scratch.folder, *files]] * max(threads(), 1)):
        if missing:
            raise InputError(
                f"A Dask worker cannot see {missing[0]}. Training in passes needs the files and "
                "the --scratch folder at the same paths on every worker."
            )


def warn_of_census(census: Census, table: Table, labels: LabelKind) -> None:
    rows = census.rows
    classes = np.count_nonzero(census.classes[1])
    if sum(map(len, census.held)) < 2 or rows["held"] == rows["training"]:
        raise InputError("Too few rows are left to hold some out. Hold out fewer, or add rows.")
    if classes < (2 if labels.exclusive else 1):
        raise InputError(
            "Every row that has any weight has the same label, so there is nothing to learn. "
            "Add other rows, or give more rows a weight above 0."
        )
    if rows["unlabelled"]:
        warn(f"{rows['unlabelled']:,} training rows have an empty label and are left out.")
    if rows["no_time"]:
        warn(
            f"The time budget allows training on {table.rows - rows['no_time']:,} of the "
            f"{table.rows:,} rows. Raise it to use them all."
        )
    for name in sorted(census.cut):
        warn(
            f"There is room for the {len(census.ids[name]):,} most frequent values of "
            f"{listed([name])}. The others count as unseen."
        )
    if table.rows > table.sizes.fingerprints:
        warn(
            f"The model remembers about {table.sizes.fingerprints:,} of its rows, so `evaluate` "
            "and --like will notice only those among their own."
        )


def _missing(paths: list[Path]) -> list[Path]:
    return [path for path in paths if not path.exists()]
