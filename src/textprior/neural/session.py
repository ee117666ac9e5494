"""What the runs of one fit share: a device, other processes, a checkpoint, and when to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import torch

from textprior.neural.checkpoint import Checkpoint
from textprior.neural.devices import World, isolated
from textprior.runtime.progress import Progress
from textprior.training.base import Task


@dataclass
class Session:
    task: Task
    device: torch.device
    world: World
    checkpoint: Checkpoint
    interrupted: bool = False

    def must_stop(self, reserve: float = 0.0) -> bool:
        """Whether Ctrl-C was pressed, or no more than `reserve` seconds are left."""
        return self.world.any(self.interrupted or self.task.budget.remaining <= reserve)


@contextmanager
def open_session(task: Task, device: torch.device, key: str) -> Iterator[Session]:
    """key: the `fingerprint` that a checkpoint must have to be resumed."""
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
