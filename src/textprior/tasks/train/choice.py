"""Where a job's rows are kept: in memory if they fit, and otherwise on disk."""

import gc
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from textprior.inference.rows import fold
from textprior.runtime.budget import Budget
from textprior.runtime.cluster import use_cluster
from textprior.runtime.errors import InputError, Parameter, Part
from textprior.runtime.forks import require_polars
from textprior.runtime.memory import TooLarge, asked_memory, memory_limit, show_bytes
from textprior.table.formats import ARROW_FILE, format_of, is_gzipped
from textprior.table.read import ReadOptions, read_batches
from textprior.table.source import open_source, source_name
from textprior.tasks.models import trainer_of
from textprior.training.passes.one_pass import release_memory
from textprior.training.passes.scratch import is_stream, scratch_folder
from textprior.training.passes.sizes import LEAST_MEMORY, Sizes, least_memory
from textprior.training.request import Files, Request
from textprior.training.settings import memory_bytes, schema_of
from textprior.training.sources.base import RowSource, quietly
from textprior.training.sources.classes import ClassesAlone
from textprior.training.sources.memory import RowsInMemory

_MOST_GROWTH = 100  # from a file's bytes to those of a fit in memory
_WHOLE_FORMATS = {"json": 10, "xlsx": 40, "arrow": 3}  # with what reading a byte of one takes


@contextmanager
def open_rows(request: Request) -> Iterator[RowSource]:
    """Read the rows. In this block the limit on memory holds, and any cluster is in use."""
    request = _checked(request)
    run, budget = request.run, _budget_of(request)
    cluster = None if run.dry else run.cluster
    with ExitStack() as stack:
        token = asked_memory.set(memory_bytes(request.settings.memory) or math.inf)
        stack.callback(asked_memory.reset, token)
        source: RowSource | None = _in_memory_if_it_fits(request, budget)
        if source is not None:
            stack.enter_context(use_cluster(cluster))
        else:
            # Imported here, since numba is slow to load, and few runs need it so soon.
            from textprior.training.sources.disk import RowsOnDisk

            gc.collect()  # of the attempt in memory
            release_memory()
            scratch = None
            if not run.dry:
                scratch = stack.enter_context(scratch_folder(run.folder, run.resume))
            stack.enter_context(use_cluster(cluster))
            source = RowsOnDisk(request, scratch, budget)
        yield source


def rows_in_memory(request: Request) -> RowsInMemory:
    """Read the rows whole, for a task that cannot work in passes."""
    request = _checked(request)
    budget = _budget_of(request)
    return RowsInMemory(request, trainer_of(request.config), budget)


def _checked(request: Request) -> Request:
    """Return the request with a model configuration of its own, which a fit may keep."""
    require_polars("Training")
    request.check()
    config = type(request.config)(**request.config.get_params())
    return replace(request, settings=request.settings.copy(model=config))


def _budget_of(request: Request) -> Budget:
    seconds = request.settings.time_budget
    return Budget(seconds) if seconds is None or request.run.budget is None else request.run.budget


def _in_memory_if_it_fits(request: Request, budget: Budget) -> RowSource | None:
    """Return the rows in memory; or None, if they must and can be fitted in passes."""
    if not request.has_rows:
        return ClassesAlone(request, trainer_of(request.config), budget)
    obstacle = _obstacle_to_passes(request)
    try:
        if isinstance(request.rows, Files) and request.config.kind == "auto":
            others = [one for one in (request.dev, request.unlabelled) if isinstance(one, str)]
            if any(map(is_stream, [*request.rows.paths, *others])):
                # A pipe cannot be read a second time, so the choice is made before it is read.
                if request.settings.memory is not None and obstacle is None:
                    return None
                obstacle = obstacle or [
                    " To train in passes on a pipe, give ",
                    Parameter("memory"),
                    ".",
                ]
            elif (request.run.resume and request.run.has_passes) or _surely_too_large(
                request, request.rows
            ):
                limit = show_bytes(memory_limit())
                raise TooLarge(f"The table needs more than {limit} to train in memory.")
        return RowsInMemory(request, trainer_of(request.config), budget)
    except TooLarge as error:
        if obstacle is None:
            return None
        raise TooLarge(error.args, obstacle) from None


def _obstacle_to_passes(request: Request) -> "Part | None":
    """Return what to add to a refusal for lack of memory; None if passes can take over."""
    config = request.config
    if config.kind != "auto":
        return ""
    if not isinstance(request.rows, Files):
        return " To train in passes, give the path of a file or a LazyFrame, and the label's name."
    asked = [
        (Parameter("quality", "high"), getattr(config, "quality", None) == "high"),
        (Parameter("encoder"), getattr(config, "encoder", None) is not None),
        (Parameter("embedding"), bool(schema_of(request.settings).embedding)),
        (Parameter("vectors"), request.settings.vectors is not None),
        (Parameter("unlabelled"), request.unlabelled is not None),
        (Parameter("classes"), request.classes is not None),
        (Parameter("refit"), request.refit),
    ]
    for parameter, given in asked:
        if given:
            return [" It could train in passes, but not with ", parameter, ": leave that out."]
    if memory_limit() < LEAST_MEMORY:
        return f" Even training in passes needs {show_bytes(LEAST_MEMORY)}."
    return None


def _surely_too_large(request: Request, files: Files) -> bool:
    """Read just far enough to tell, since planning a fit in memory takes much of that memory."""
    room = memory_limit()
    paths = [path for path in files.paths if Path(path).is_file()]
    size = sum(Path(path).stat().st_size for path in paths)
    if request.settings.memory is None and _MOST_GROWTH * size < room:
        return False
    schema, kind = schema_of(request.settings), request.kind
    options = files.options_for(schema, kind)
    for path in paths:
        _require_streamed(path, options)
    wanted = [*schema.columns, *files.roles.labels, *files.roles.steering]
    texts = set(map(fold, schema.text))
    rows, text_bytes, labels = 0, 0, set[Any]()
    # Whichever way it trains, the files are read again, and then their faults are told.
    with quietly(), suppress(InputError):
        for path in files.paths:
            for batch in read_batches(path, options, rows=5_000, wanted=wanted):
                rows += len(batch)
                room -= 2 * int(batch.estimated_size())
                text_bytes += sum(int(c.estimated_size()) for c in batch if fold(c.name) in texts)
                if kind.exclusive:
                    labels.update(kind.count(files.roles.labels_in(batch, kind)))
                if least_memory(rows, text_bytes, len(labels)) > room:
                    return True
    return False


def _require_streamed(path: str, options: ReadOptions) -> None:
    kind = options.format or format_of(path)
    if kind not in _WHOLE_FORMATS:
        return
    size = Path(path).stat().st_size * _WHOLE_FORMATS[kind] * (5 if is_gzipped(path) else 1)
    if size <= Sizes(memory_limit()).spare:
        return
    with open_source(path) as source:
        is_json_lines = kind == "json" and b"}\n{" in source.head.replace(b"\r", b"")
    if not is_json_lines and not source.head.startswith(ARROW_FILE):
        raise InputError(
            f"{source_name(path)} can only be read whole, which takes more than "
            f"{show_bytes(memory_limit())}. Save it as Parquet, CSV or JSON Lines, or in parts."
        )
