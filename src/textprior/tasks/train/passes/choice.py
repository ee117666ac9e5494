"""Training in memory if the table fits, and otherwise in passes."""

import gc
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from textprior.estimators.classifier import TextClassifier
from textprior.inference.rows import fold
from textprior.labels.kinds import label_kind
from textprior.runtime.cluster import ClusterFailed, use_cluster
from textprior.runtime.errors import InputError, InputWarning
from textprior.runtime.memory import TooLarge, asked_memory, memory_limit, show_bytes
from textprior.runtime.progress import Progress
from textprior.table.formats import ARROW_FILE, format_of, is_gzipped
from textprior.table.read import ReadOptions, read_batches
from textprior.table.source import open_source, source_name
from textprior.tasks.train.in_memory import read_training
from textprior.tasks.train.passes.notices import obstacle, opening
from textprior.tasks.train.passes.run import Kept, Run, is_stream, scratch_of
from textprior.tasks.train.preview import preview_of
from textprior.tasks.train.selection import Selection
from textprior.tasks.train.training import Training
from textprior.training.passes.pace import release_memory
from textprior.training.passes.scratch import Scratch
from textprior.training.passes.sizes import Sizes, least_memory
from textprior.training.plan import Plan
from textprior.training.settings import schema_of

Prepare = Callable[..., Training]
"""Calls `read`, a function like `read_training`, with what the command line gave."""

_MOST_GROWTH = 100  # from a file's bytes to those of a fit in memory
_WHOLE_FORMATS = {"json": 10, "xlsx": 40, "arrow": 3}  # with what reading a byte of one takes


class Planned(NamedTuple):
    training: Training
    plan: Plan
    preview: dict[str, Any]


@contextmanager
def planned(prepare: Prepare, run: Run, checkpoint: Path | None) -> Iterator[Planned]:
    """Within this block the limit on memory holds, and the scratch folder exists."""
    token = asked_memory.set(run.memory or math.inf)
    try:
        if (found := _in_memory(prepare, run, checkpoint)) is not None:
            yield found
            return
        gc.collect()  # of the attempt
        release_memory()
        with scratch_of(run) as scratch:
            try:
                yield _in_passes(prepare, run, scratch)
            except ClusterFailed as error:
                raise Kept(str(error)) from error
    finally:
        asked_memory.reset(token)


def _in_memory(prepare: Prepare, run: Run, checkpoint: Path | None) -> Planned | None:
    """None, if it must and can train in passes."""
    hindrance: str | None = ""  # until it is known that the model is `auto`

    def read(classifier: TextClassifier, selection: Selection, *files: Any) -> Training:
        nonlocal hindrance
        data, others, options, _ = files
        if classifier.model is None or classifier.model.kind == "auto":
            hindrance = obstacle(classifier, others, run)
            paths = [*data, *filter(None, others.values())]
            if any(map(is_stream, paths)):
                if run.memory is not None and hindrance is None:
                    raise TooLarge
                hindrance = hindrance or "To train in passes on a pipe, give --memory."
            elif run.resumes or _surely_too_large(classifier, selection, data, options, run):
                limit = show_bytes(memory_limit())
                raise TooLarge(f"The table needs more than {limit} to train in memory.")
        return read_training(classifier, selection, *files)

    try:
        training = prepare(read)
        plan = training.plan(checkpoint=checkpoint)
    except TooLarge as error:
        if hindrance is None:
            return None
        raise TooLarge(f"{error} {hindrance}".strip()) from None
    return Planned(training, plan, preview_of(training, plan) | {"passes": None})


def _in_passes(prepare: Prepare, run: Run, scratch: Scratch | None) -> Planned:
    # Here, since numba is slow to load, and few runs need it so soon.
    from textprior.tasks.train.passes.preview import preview_in_passes
    from textprior.tasks.train.passes.training import TrainingInPasses

    def read(classifier: TextClassifier, selection: Selection, *files: Any) -> Training:
        Progress(classifier.verbose).note(opening(selection, files[1]["dev"] is not None))
        return TrainingInPasses(run, scratch, classifier, selection, *files)

    with use_cluster(None if run.dry else run.cluster):
        training = prepare(read)
        assert isinstance(training, TrainingInPasses)
        plan = training.plan()
    return Planned(training, plan, preview_in_passes(training, plan))


def _surely_too_large(
    classifier: TextClassifier,
    selection: Selection,
    data: Sequence[str],
    options: ReadOptions,
    run: Run,
) -> bool:
    """Planning a fit in memory takes much of it, so this reads just far enough to tell."""
    room, files = memory_limit(), [p for p in data if Path(p).is_file()]
    if run.memory is None and _MOST_GROWTH * sum(Path(p).stat().st_size for p in files) < room:
        return False
    for path in files:
        _require_streamed(path, options)
    schema, kind = schema_of(classifier), label_kind(vars(classifier))
    wanted, texts = [*schema.columns, *selection.columns], set(map(fold, schema.text))
    read = partial(read_batches, options=options, rows=5_000, wanted=wanted)
    rows, text, labels = 0, 0, set[Any]()
    # Whichever way it trains, the files are read again, and then their faults are told.
    with warnings.catch_warnings(action="ignore", category=InputWarning), suppress(InputError):
        for batch in (batch for path in data for batch in read(path)):
            rows, room = rows + len(batch), room - 2 * int(batch.estimated_size())
            text += sum(int(one.estimated_size()) for one in batch if fold(one.name) in texts)
            if kind.exclusive:
                labels.update(kind.count(selection.labels_in(batch, "--label")))
            if least_memory(rows, text, len(labels)) > room:
                return True
    return False


def _require_streamed(path: str, options: ReadOptions) -> None:
    if (kind := options.format or format_of(path)) not in _WHOLE_FORMATS:
        return
    size = Path(path).stat().st_size * _WHOLE_FORMATS[kind] * (5 if is_gzipped(path) else 1)
    if size > Sizes(memory_limit()).spare:
        with open_source(path) as source:
            lines = b"}\n{" in source.head.replace(b"\r", b"")
        if not (lines and kind == "json") and not source.head.startswith(ARROW_FILE):
            raise InputError(
                f"{source_name(path)} can only be read whole, which takes more than "
                f"{show_bytes(memory_limit())}. Save it as Parquet, CSV or JSON Lines, or in parts."
            )
