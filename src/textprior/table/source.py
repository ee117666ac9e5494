"""A file or standard input as blocks of bytes, unpacked if it is gzipped."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

from textprior.runtime.display import printable, quoted
from textprior.runtime.errors import InputError
from textprior.runtime.temporary import temporary_folder
from textprior.table.limits import check_expansion

BLOCK_BYTES = 1 << 20
_OTHER_ARCHIVES = {
    **{b"BZh%d1AY" % level: "bzip2" for level in range(1, 10)},
    b"Rar!\x1a": "rar",
    b"\x04\x22\x4d\x18": "lz4",
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"7z\xbc\xaf": "7z",
}


@dataclass(frozen=True)
class Source:
    """An open file.

    name: what messages call it.
    head: its first block, for telling formats apart.
    blocks: all of its blocks, the first included.
    path: where the same bytes lie on disk, if they do.
    """

    name: str
    head: bytes
    blocks: Iterator[bytes]
    path: Path | None


def source_name(path: str | os.PathLike[str]) -> str:
    return "standard input" if str(path) == "-" else printable(str(path))


@contextmanager
def open_source(path: str | os.PathLike[str]) -> Iterator[Source]:
    """Open a path, or standard input for `-`."""
    name = source_name(path)
    if str(path) == "-":
        yield source_of(sys.stdin.buffer, name)
        return
    with ExitStack() as stack:
        with _as_input_error(name):
            file = stack.enter_context(Path(path).open("rb"))
        yield source_of(file, name, Path(path).absolute() if Path(path).is_file() else None)


def source_of(file: IO[bytes], name: str, path: Path | None = None) -> Source:
    with _as_input_error(name):
        start = file.read(2)
    packed = start == b"\x1f\x8b"
    blocks = _blocks(_Rewound(start, file), packed, name)
    head = next(blocks, b"")
    for magic, kind in _OTHER_ARCHIVES.items():
        if head.startswith(magic):
            raise InputError(f"{name} is compressed with {kind}. Unpack it, or use gzip.")
    return Source(name, head, chain([head], blocks), None if packed else path)


@contextmanager
def on_disk(source: Source) -> Iterator[Path]:
    """Some formats keep their index at the end, so a pipe or a .gz is copied out first."""
    if source.path is not None:
        yield source.path
        return
    with temporary_folder() as folder:
        with refusing_damage(source.name, "stream"), (folder / "table").open("wb") as file:
            file.writelines(source.blocks)
        yield folder / "table"


@contextmanager
def refusing_damage(name: str, kind: str) -> Iterator[None]:
    """Damaged files make the libraries that read them raise errors of many types, and panic."""
    from polars.exceptions import PanicException

    try:
        yield
    except (InputError, Warning, MemoryError):
        raise
    except (Exception, PanicException) as error:
        raise InputError(
            f"{name} is not a readable {kind}: {quoted(error, 120)}. "
            "Copy or save it again, or give its true format with --format."
        ) from error


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek. It counts what is read."""

    def __init__(self, start: bytes, file: Any) -> None:
        self._start, self._file, self.count = start, file, 0

    def read(self, size: int = -1) -> bytes:
        parts, self._start = [self._start[:size]], self._start[size:]
        # One system call at a time: inside `read`, a stalled pipe would keep SIGTERM waiting.
        left = size - len(parts[0])
        while left and (part := self._file.read1(left)):
            parts.append(part)
            left -= len(part)
        data = b"".join(parts)
        self.count += len(data)
        return data


def _blocks(raw: _Rewound, packed: bool, name: str) -> Iterator[bytes]:
    stream: Any = gzip.GzipFile(fileobj=raw, mode="rb") if packed else raw
    size = 0
    with _as_input_error(name):
        while block := stream.read(BLOCK_BYTES):
            size += len(block)
            check_expansion(name, raw.count, size)
            yield block


@contextmanager
def _as_input_error(name: str) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{name} is a damaged or cut-off gzip file. Copy it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
