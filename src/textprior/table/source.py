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
from typing import Any, BinaryIO

from textprior.runtime.display import printable
from textprior.runtime.errors import InputError
from textprior.table.limits import check_expansion

BLOCK_BYTES = 1 << 20
_OTHER_ARCHIVES = {
    b"BZh91AY": "bzip2",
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
    with ExitStack() as stack:
        with _as_input_error(name):
            piped = str(path) == "-"
            file = sys.stdin.buffer if piped else stack.enter_context(Path(path).open("rb"))
            start = file.read(2)
        packed = start == b"\x1f\x8b"
        blocks = _blocks(_Rewound(start, file), packed, name)
        head = next(blocks, b"")
        for magic, kind in _OTHER_ARCHIVES.items():
            if head.startswith(magic):
                raise InputError(f"{name} is compressed with {kind}. Unpack it, or use gzip.")
        on_disk = not piped and not packed and Path(path).is_file()
        yield Source(name, head, chain([head], blocks), Path(path) if on_disk else None)


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek. It counts what is read."""

    def __init__(self, start: bytes, file: BinaryIO) -> None:
        self._start, self._file, self.count = start, file, 0

    def read(self, size: int = -1) -> bytes:
        data, self._start = self._start[:size], self._start[size:]
        data += self._file.read(size - len(data))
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
