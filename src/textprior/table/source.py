"""A file or standard input as blocks of bytes, unpacked if it is gzipped."""

import glob
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

from textprior.runtime.display import printable, quoted
from textprior.runtime.errors import InputError, Parameter
from textprior.runtime.reading import open_for_reading
from textprior.runtime.temporary import temporary_folder
from textprior.table.options import check_expansion

BLOCK_BYTES = 1 << 20
# A Path keeps only one of an address's two slashes. One letter is a Windows drive.
_ADDRESS = re.compile(r"([A-Za-z][A-Za-z0-9+]+):[/\\]")
_FETCHERS = {
    "s3": "aws s3 cp ADDRESS -",
    "gs": "gcloud storage cat ADDRESS",
    "hdfs": "hdfs dfs -cat ADDRESS",
}
_OTHER_ARCHIVES = {
    **{b"BZh%d1AY" % level: "bzip2" for level in range(1, 10)},
    b"Rar!\x1a": "rar",
    b"\x04\x22\x4d\x18": "lz4",
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"7z\xbc\xaf": "7z",
}
# What Spark and Dask leave beside a table's parts.
_BOOKKEEPING = {"_SUCCESS", "_metadata", "_common_metadata"}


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


def check_readable(path: str | os.PathLike[str]) -> None:
    """Refuse now a path that could not be opened later."""
    refuse_address(path)
    if str(path) != "-" and not os.access(path, os.R_OK):
        raise InputError(f"Cannot read {source_name(path)}. Check the path.")


def refuse_address(path: str | os.PathLike[str]) -> None:
    found = _ADDRESS.match(str(path))
    if found and not os.path.lexists(path):
        command = _FETCHERS.get(found[1].lower(), "curl -sL ADDRESS")
        # The address itself is not shown, since it may hold a password or a signature.
        raise InputError(
            f"{found[1]}://… is an address, and addresses are not read. Download the file, or pipe "
            f"it in and give - as its path: {command} | textprior …"
        )


@contextmanager
def open_source(path: str | os.PathLike[str]) -> Iterator[Source]:
    """Open a path, or standard input for `-`."""
    name = source_name(path)
    if str(path) == "-":
        yield source_of(sys.stdin.buffer, name)
        return
    refuse_address(path)
    with ExitStack() as stack:
        with _as_input_error(name):
            file = stack.enter_context(open_for_reading(path))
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
    """Give a path to the bytes, for formats that seek. A pipe or a .gz is copied out first."""
    if source.path is not None:
        yield source.path
        return
    with temporary_folder() as folder:
        with refusing_damage(source.name, "stream"), (folder / "table").open("wb") as file:
            file.writelines(source.blocks)
        yield folder / "table"


@contextmanager
def refusing_damage(name: str, kind: str) -> Iterator[None]:
    """Refuse the file on any error of its reader, which may be of many types, or a panic."""
    from polars.exceptions import PanicException

    try:
        yield
    except (InputError, Warning, MemoryError):
        raise
    except (Exception, PanicException) as error:
        raise InputError(
            f"{name} is not a readable {kind}: {quoted(error, 120)}. "
            "Copy or save it again, or give its true format with ",
            Parameter("format"),
            ".",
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


def expanded(paths: Sequence[str]) -> list[str]:
    """Return the paths, with each pattern replaced by its files. A real path is no pattern."""
    found = []
    for path in paths:
        refuse_address(path)
        is_pattern = not os.path.lexists(path) and re.search(r"[*?[]", path)
        found += _matches(path) if is_pattern else [path]
    return [path for path in found if Path(path).name not in _BOOKKEEPING] or found


def _matches(pattern: str) -> list[str]:
    paths = sorted(glob.glob(os.path.expanduser(pattern), recursive=True))  # noqa: PTH111, PTH207
    if not paths:
        raise InputError(f"No file matches {quoted(pattern, 200)}. Check the pattern.")
    # `**` matches a folder and its files, which must not be read twice.
    matched = set(map(Path, paths))
    return [path for path in paths if matched.isdisjoint(Path(path).parents)]
