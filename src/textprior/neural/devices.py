"""Where a network runs: which device, and with which other processes under torchrun."""

import atexit
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
import torch
from torch import distributed, nn

from textprior.runtime.errors import InputError
from textprior.runtime.memory import require_memory, show_bytes

DEVICE_VARIABLE = "TEXTPRIOR_DEVICE"

Value = TypeVar("Value")
_NO_GPU_MEMORY = re.compile("out of memory|_ALLOC_FAILED")
_one_fit_at_a_time = threading.RLock()

if hasattr(os, "register_at_fork"):
    # OpenMP's threads do not survive a fork, and torch would wait for them for ever.
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def choose_device(asked: str = "auto") -> torch.device:
    """Return the device of this name; for "auto", the variable's, else CUDA, else the CPU."""
    names, setting = _present(), "device"
    if asked == "auto":
        asked, setting = os.environ.get(DEVICE_VARIABLE) or "auto", DEVICE_VARIABLE
    name = names[0] if asked == "auto" else asked
    if name not in names:
        raise InputError(
            f"This machine has no device {asked!r}. "
            f"Set {setting} to one of: auto, {', '.join(names)}."
        )
    if name == "cuda":
        return torch.device(name, int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    return torch.device(name)


def device_to_predict(trained_on: str) -> torch.device:
    """Return the variable's device, else the one that training was asked to use, if it is here."""
    stays = trained_on in _present() and not os.environ.get(DEVICE_VARIABLE)
    return choose_device(trained_on if stays else "auto")


def _present() -> list[str]:
    """MPS is untested, so it comes last, where "auto" never takes it."""
    return ["cuda"] * torch.cuda.is_available() + ["cpu"] + ["mps"] * torch.mps.is_available()


@contextmanager
def memory_advice(fix: str = f"Free it, or set {DEVICE_VARIABLE}=cpu.") -> Iterator[None]:
    """Turn torch's failures to allocate into messages. Only CUDA's have a class of their own."""
    try:
        yield
    except RuntimeError as error:
        if "can't allocate memory" in str(error):
            raise MemoryError from error
        if isinstance(error, torch.OutOfMemoryError) or _NO_GPU_MEMORY.search(str(error)):
            raise InputError(f"The GPU has run out of memory. {fix}") from None
        raise


def require_room(size: float, device: torch.device, job: str, fix: str) -> None:
    """Refuse a job that does not fit in the machine's memory, or in a CUDA card's."""
    require_memory(size, job, fix)
    if device.type == "cuda" and size > (room := torch.cuda.mem_get_info(device)[1]):
        raise InputError(
            f"{job} needs about {show_bytes(size)} and the GPU has {show_bytes(room)}. {fix}"
        )


@contextmanager
def isolated(device: torch.device) -> Iterator[None]:
    """Lend torch's global random state to one fit, with denormal numbers flushed to zero.

    Fits in other threads wait, so that a seed gives the same model wherever it runs.
    """
    others = [] if device.type == "cpu" else [device.index or 0]
    kind = device.type if others else "cuda"
    with _one_fit_at_a_time, torch.random.fork_rng(others, device_type=kind):
        was_flushing = bool(torch.tensor(1e-30) * 1e-10 == 0)
        torch.set_flush_denormal(True)
        try:
            yield
        finally:
            torch.set_flush_denormal(was_flushing)


def seed_torch(device: torch.device, *keys: int) -> None:
    seed = int(np.random.SeedSequence(keys).generate_state(1)[0])
    # torch.manual_seed visits every kind of device, which is too slow to do at each step.
    (torch.default_generator if device.type == "cpu" else torch).manual_seed(seed)


@dataclass(frozen=True)
class World:
    """The processes that train one network. All must make the same calls in the same order."""

    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls) -> Self:
        """Return the processes that torchrun started, or this one alone."""
        if "RANK" not in os.environ or int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return cls()
        if not distributed.is_initialized():
            distributed.init_process_group("gloo")  # NCCL cannot sum sparse gradients
            atexit.register(distributed.destroy_process_group)
        return cls(distributed.get_rank(), distributed.get_world_size())

    def wrap(self, network: nn.Module) -> nn.Module:
        """Return a module whose backward pass averages gradients over the processes."""
        return network if self.size == 1 else nn.parallel.DistributedDataParallel(network)

    def total(self, values: np.ndarray) -> np.ndarray:
        if self.size == 1:
            return values
        tensor = torch.tensor(values)
        distributed.all_reduce(tensor)
        return tensor.numpy()

    def any(self, flag: bool) -> bool:
        """Clocks and signals differ between processes, and their decisions must not."""
        return bool(self.total(np.array([int(flag)]))[0])

    def from_first(self, value: Value) -> Value:
        """Return the value that rank 0 gave."""
        box = [value]
        if self.size > 1:
            distributed.broadcast_object_list(box)
        return box[0]
