"""What the runs of one fit share: a device, other processes, a checkpoint, and when to stop."""

import hashlib
import json
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch

from textprior.inference.dataset import Dataset
from textprior.inference.model import State
from textprior.neural.devices import World, isolated
from textprior.runtime.archive import DamagedArchive, read_archive, write_archive
from textprior.runtime.atomic import check_writable
from textprior.runtime.errors import InputError, warn
from textprior.runtime.memory import memory_limit
from textprior.runtime.progress import Progress
from textprior.training.base import Task
from textprior.training.trained import as_json

COPIES_TO_WRITE = 2.25  # of a state, in memory: serialized, zipped, and the weights copied
_WORK_PER_WRITE = 20  # so that writing takes at most a twentieth of the time
_SECONDS_WITHIN_EPOCH = 60
_BYTES_A_SECOND = 20e6  # a cautious guess, until a write has been timed


def fingerprint(settings: dict[str, Any], task: Task, *parts: Dataset | None) -> str:
    """Return a digest of all that decides what a fit learns, the same on every platform."""
    vectors = task.vectors and (task.vectors.name, task.vectors.stat().st_size)
    facts = settings, task.labels.state(), task.labels.metric, task.seed, vectors
    digest = hashlib.sha256(json.dumps(as_json(facts), sort_keys=True).encode())
    for data in filter(None, parts):
        for name, column in [*data.texts.items(), *data.fields.items()]:
            digest.update(json.dumps([name, column.tolist()]).encode())
        digest.update(json.dumps([data.token_rules, [*data.numbers], sorted(data.dates)]).encode())
        arrays = data.labels, data.weights, data.groups, data.times, data.copies
        for values in (*arrays, *data.numbers.values()):
            digest.update(b"none" if values is None else np.asarray(values, "<f8").tobytes())
    return digest.hexdigest()


class Checkpoint:
    """`runs` holds, by name, the outcome of each finished run and the state of the current one.

    Only the first process touches the file. A damaged file costs only its progress.
    """

    def __init__(self, task: Task, key: str, world: World) -> None:
        self.path = task.checkpoint if world.rank == 0 else None
        self.key, self.budget = key, task.budget
        self.runs: State = world.from_first(self._read(self.path) if self.path else {})
        self._written = time.monotonic()
        self._cost: float | None = None  # of the last write, in seconds
        if self.runs:
            task.progress.note(f"Going on from the checkpoint {task.checkpoint}.")

    def _read(self, path: Path) -> State:
        check_writable(path)
        if not path.exists():
            return {}
        try:
            saved = read_archive(path)
        except DamagedArchive:  # one that cannot be read just now must not be replaced
            warn(f"The checkpoint {path} is damaged, so training starts afresh.")
            return {}
        if isinstance(saved, dict) and saved.get("key") == self.key:
            return saved["runs"]
        warn(f"The checkpoint {path} is of other data or settings, so training starts afresh.")
        return {}

    def due(self, size: int, epoch_ended: bool) -> bool:
        """Return whether it is time to write about `size` bytes."""
        cost = self._cost or size / _BYTES_A_SECOND
        if self.path is None or self.budget.remaining < 2 * cost:
            return False
        since = time.monotonic() - self._written
        wait = max(0 if epoch_ended else _SECONDS_WITHIN_EPOCH, _WORK_PER_WRITE * cost)
        if since < wait and not (epoch_ended and self._cost is None):
            return False
        if psutil.Process().memory_info().rss + COPIES_TO_WRITE * size > memory_limit():
            warn("Training goes on without checkpoints: there is not the memory to write one.")
            self.path = None
        return self.path is not None

    def write(self, name: str, run: State) -> None:
        assert self.path is not None
        started = time.monotonic()
        state = {"key": self.key, "runs": {**self.runs, name: run}}
        try:
            write_archive(self.path, state, private=True)
        except InputError as error:
            warn(f"Training goes on without checkpoints. {error}")
            self.path = None
        self._written = time.monotonic()
        self._cost = self._written - started


@dataclass
class Session:
    task: Task
    device: torch.device
    world: World
    checkpoint: Checkpoint
    interrupted: bool = False

    def must_stop(self, reserve: float = 0.0) -> bool:
        """Return whether Ctrl-C was pressed, or no more than `reserve` seconds are left."""
        return self.world.any(self.interrupted or self.task.budget.remaining <= reserve)


@contextmanager
def open_session(task: Task, device: torch.device, key: str) -> Iterator[Session]:
    """Start a fit. A checkpoint is resumed only if its `fingerprint` is `key`."""
    world = World.join()
    if world.size > 1:  # where no seed was given, each process has drawn its own
        progress = Progress() if world.rank else task.progress
        task = replace(task, seed=world.from_first(task.seed), progress=progress)
    with isolated(device):
        session = Session(task, device, world, Checkpoint(task, key, world))
        with _deferring_ctrl_c(session):
            yield session


@contextmanager
def _deferring_ctrl_c(session: Session) -> Iterator[None]:
    """The first Ctrl-C asks the loop to stop between steps; a second one acts as usual."""
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def note(*_: object) -> None:
        session.interrupted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, note)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
