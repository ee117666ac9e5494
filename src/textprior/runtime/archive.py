"""The model file: a zip of JSON and safetensors, with a format version and checksums.

manifest.json        {"format": "textprior", "version": 3}
state.json           {"state": the tree, with null where JSON cannot hold a value,
                      "arrays": [path, ...], "floats": [[path, "nan" | "inf" | "-inf"], ...]}
arrays.safetensors   the array that belongs at "arrays"[i], under the name str(i)
plain.safetensors    those that deflate would hardly shrink, and be slow to read back
the zip's comment    the SHA-256, in hex, of every byte before it

A path is the list of keys and indices that leads to a value.
"""

import hashlib
import io
import json
import math
import os
import zipfile
import zlib
from typing import Any, BinaryIO

import numpy as np
import safetensors.numpy

from textprior.runtime.errors import InputError
from textprior.runtime.memory import require_memory, show_bytes
from textprior.runtime.migrations import MIGRATIONS
from textprior.runtime.reading import open_for_reading

FORMAT_VERSION = 3
MAX_UNPACKED_BYTES = 16 * 10**9

_MANIFEST, _STATE, _ARRAYS = "manifest.json", "state.json", "arrays.safetensors"
_PLAIN = "plain.safetensors"
_DIGEST_LENGTH = 64
_COMPRESSION_LEVEL = 3  # higher levels take much longer over weights and gain little
_HUGE_BYTES = 50_000_000  # of weights, which the lowest level packs nearly as well
_SAMPLES, _SAMPLE_BYTES = 8, 8192


class DamagedArchive(InputError):
    """The file could be read, but it is no whole model file."""


def write_archive(path: str | os.PathLike[str], state: Any, private: bool = False) -> None:
    """Save nested dicts and lists of JSON values and NumPy arrays of numbers or booleans.

    The same state gives the same bytes. Dicts keep their order, and tuples come back as lists.
    Only its owner can read a `private` file.
    """
    from textprior.runtime.atomic import atomic_write  # a predictor starts sooner without it

    packer = _Packer()
    tree = packer.pack(state, ())
    document = {"state": tree, "arrays": packer.array_paths, "floats": packer.floats}
    plain = {name: array for name, array in packer.arrays.items() if _is_incompressible(array)}
    others = {name: array for name, array in packer.arrays.items() if name not in plain}
    content = _sealed_zip(
        {
            _MANIFEST: json.dumps({"format": "textprior", "version": FORMAT_VERSION}).encode(),
            _STATE: json.dumps(document, separators=(",", ":"), allow_nan=False).encode(),
            _ARRAYS: safetensors.numpy.save(others),
            **({_PLAIN: safetensors.numpy.save(plain)} if plain else {}),
        }
    )
    with atomic_write(path, private) as file:
        file.write(content)


def read_archive(path: str | os.PathLike[str]) -> Any:
    """Return the state that `write_archive` saved, brought up to the present format."""
    try:
        opened = open_for_reading(path)
    except OSError as error:
        raise InputError(
            f"Cannot read the model {path}: {error.strerror or error}. "
            "Give the file that training saved."
        ) from error
    with opened:
        try:
            return _read(opened if opened.seekable() else io.BytesIO(opened.read()), path)
        except (InputError, MemoryError):
            raise
        except Exception as error:  # zipfile, zlib, json and safetensors share no base class
            raise _damaged(path) from error


class _Packer:
    """Takes out of a tree what JSON cannot hold, and notes where it was."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.array_paths: list[tuple] = []
        self.floats: list[tuple[tuple, str]] = []

    def pack(self, value: Any, path: tuple) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            # safetensors scrambles an array that is not C-contiguous.
            self.arrays[str(len(self.arrays))] = np.asarray(value, order="C")
            self.array_paths.append(path)
            return None
        if isinstance(value, float) and not math.isfinite(value):
            self.floats.append((path, str(value)))
            return None
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return {key: self.pack(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [
                item if type(item) is str else self.pack(item, (*path, index))
                for index, item in enumerate(value)
            ]
        if value is None or isinstance(value, str | int | float):
            return value
        raise TypeError(
            f"Cannot save the {type(value).__name__} at {list(path)}: a state holds JSON values, "
            "dicts with string keys and arrays of numbers."
        )


def _is_incompressible(array: np.ndarray) -> bool:
    """Tell whether the array is large, and samples of it deflate by under a fifth."""
    if array.nbytes < _SAMPLES * _SAMPLE_BYTES:
        return False
    starts = range(0, array.nbytes, array.nbytes // _SAMPLES)
    content = array.reshape(-1).view(np.uint8)
    sample = b"".join(content[start : start + _SAMPLE_BYTES].tobytes() for start in starts)
    return len(zlib.compress(sample, _COMPRESSION_LEVEL)) > 0.8 * len(sample)


def _sealed_zip(members: dict[str, bytes]) -> memoryview:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = bytes(_DIGEST_LENGTH)
        for name, data in members.items():
            entry = zipfile.ZipInfo(name)  # dated 1980, so that the bytes repeat
            entry.create_system, entry.external_attr = 3, 0o644 << 16
            level = 0 if name == _PLAIN else 1 if len(data) > _HUGE_BYTES else _COMPRESSION_LEVEL
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED, level)
    content = buffer.getbuffer()
    content[-_DIGEST_LENGTH:] = hashlib.sha256(content[:-_DIGEST_LENGTH]).hexdigest().encode()
    return content


def _read(file: BinaryIO, path: object) -> Any:
    start = file.read(64)
    if not start.startswith(b"PK") or _MANIFEST.encode() not in start:
        raise _not_a_model(path)
    with zipfile.ZipFile(file) as archive:
        _check_size(archive, path)
        # The version comes before the checksum, which a later format may compute otherwise.
        version = _version(json.loads(_member(archive, _MANIFEST)), path)
        if not _is_intact(file):
            raise _damaged(path)
        document = json.loads(_member(archive, _STATE))
        arrays = safetensors.numpy.load(_member(archive, _ARRAYS))
        if _PLAIN in archive.namelist():
            arrays |= safetensors.numpy.load(_member(archive, _PLAIN))
    for index, place in enumerate(document["arrays"]):
        _put(document, ["state", *place], arrays[str(index)])
    for place, spelling in document["floats"]:
        _put(document, ["state", *place], float(spelling))
    state = document["state"]
    for older in range(version, FORMAT_VERSION):
        state = MIGRATIONS[older](state)
    return state


def _check_size(archive: zipfile.ZipFile, path: object) -> None:
    size = sum(entry.file_size for entry in archive.infolist())
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path} unpacks to {show_bytes(size)}, past the limit of "
            f"{show_bytes(MAX_UNPACKED_BYTES)} for a model. Check that it is the right file."
        )
    require_memory(2 * size, f"Loading {path}", "Use a machine with more.")


def _version(manifest: Any, path: object) -> int:
    if not isinstance(manifest, dict) or manifest.get("format") != "textprior":
        raise _not_a_model(path)
    if manifest["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has model format {manifest['version']}, and this textprior reads up to "
            f"{FORMAT_VERSION}. Upgrade textprior."
        )
    return manifest["version"]


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    entry = archive.getinfo(name)
    if entry.compress_type != zipfile.ZIP_DEFLATED:
        raise zipfile.BadZipFile(f"{name} is not deflated")
    with archive.open(entry) as member:
        return member.read(entry.file_size)  # never more than the size that was checked


def _is_intact(file: BinaryIO) -> bool:
    """Check the digest, which covers the headers that a zip's own CRCs leave unchecked."""
    left = file.seek(-_DIGEST_LENGTH, os.SEEK_END)
    expected = file.read()
    digest = hashlib.sha256()
    file.seek(0)
    while chunk := file.read(min(left, 1 << 20)):
        digest.update(chunk)
        left -= len(chunk)
    return digest.hexdigest().encode() == expected


def _put(tree: Any, place: list[str | int], value: Any) -> None:
    for key in place[:-1]:
        tree = tree[key]
    tree[place[-1]] = value


def _not_a_model(path: object) -> DamagedArchive:
    return DamagedArchive(f"{path} is not a textprior model. Give the file that training saved.")


def _damaged(path: object) -> DamagedArchive:
    return DamagedArchive(
        f"The model {path} is damaged: it was cut short or changed after it was saved. "
        "Copy it again from where it was made, or train it again."
    )
