"""Encoded windows on disk, so that a second training does not encode them again.

SQLite's transactions make the file safe under a kill and under several jobs. It holds digests and
vectors, never text. SQLite does not notice a changed byte, so each vector has a checksum.
"""

import hashlib
import os
import sqlite3
import zlib
from array import array
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from textprior.inference.encoder import Encoder, Window
from textprior.runtime.errors import InputError, warn

_DEFAULT_MEGABYTES = 2000
_SECONDS_TO_WAIT = 60  # for another job's write
_CHECKSUM_BYTES = 4
_SETUP = """
PRAGMA page_size = 32768;
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS vectors (digest BLOB UNIQUE, vector BLOB);
"""
_SELECT = "SELECT CAST(coalesce(vector, '') AS BLOB) FROM vectors WHERE digest = ?"
_BYTES_USED = """SELECT (page_count - freelist_count) * page_size
FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
_DROP_OLDEST = """DELETE FROM vectors WHERE rowid IN
(SELECT rowid FROM vectors ORDER BY rowid LIMIT ?)"""


class VectorCache:
    """One encoder's part of the cache. A cache that cannot be used is warned of, and skipped.

    An entry may lack the encoder's upper layers. `width` says how much of a vector is wanted.
    """

    def __init__(self, encoder: Encoder) -> None:
        self.path, self.limit, self.width = cache_path(), _size_limit(), encoder.width
        # The probe tells apart machines that round differently.
        self._identity = hashlib.sha256()
        for part in (encoder.graph, encoder.embeddings, encoder.scales, encoder.positions):
            self._identity.update(np.ascontiguousarray(part).data)
        self._identity.update(encoder.probe.data)

    def get(self, windows: Iterable[Window]) -> dict[Window, np.ndarray]:
        """Return the vectors that the cache holds intact. The others are to be encoded again."""
        found: dict[Window, np.ndarray] = {}
        if self.path is None or not self.limit or not os.path.exists(self.path):  # noqa: PTH110
            return found
        damaged = 0
        with self._failing_softly(self.path), closing(_connect(self.path)) as database:
            for window in windows:
                digest = self._digest(window)
                for (entry,) in database.execute(_SELECT, [digest]):
                    vector = entry[:-_CHECKSUM_BYTES]
                    if entry != _with_checksum(digest, vector):
                        damaged += 1
                    elif len(vector) >= 2 * self.width:
                        found[window] = np.frombuffer(vector, "<f2", self.width)
        if damaged:
            warn(f"The encoder's cache had {damaged:,} damaged vector(s), which are encoded again.")
        return found

    def put(self, means: Mapping[Window, np.ndarray]) -> None:
        """Add these vectors, and drop the oldest entries beyond the size limit."""
        if self.path is None or not self.limit or not means:
            return
        rows = []
        for window, mean in means.items():
            digest = self._digest(window)
            rows.append((digest, _with_checksum(digest, mean.astype("<f2").tobytes())))
        with self._failing_softly(self.path), closing(_connect(self.path)) as database, database:
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
            while (excess := database.execute(_BYTES_USED).fetchone()[0] - self.limit) > 0:
                if not database.execute(_DROP_OLDEST, [1 + excess // (4 * self.width)]).rowcount:
                    break

    def _digest(self, window: Window) -> bytes:
        digest = self._identity.copy()
        digest.update(array("i", window))
        return digest.digest()[:16]

    @contextmanager
    def _failing_softly(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                warn(f"The encoder's cache {path} was damaged, and starts again empty.")
                with suppress(OSError):
                    path.unlink()
                    return
            self.path = None
            warn(
                f"Cannot use the encoder's cache {path}: {error}. Training goes on without it. "
                "Set TEXTPRIOR_CACHE to a folder that you may write to, or to 'off'."
            )


def cache_path() -> Path | None:
    folder = os.environ.get("TEXTPRIOR_CACHE")
    if folder and folder.lower() in ("off", "0"):
        return None
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "textprior")
    return Path(os.path.expanduser(folder or usual), "encoded.sqlite")  # noqa: PTH111


def _size_limit() -> int:
    megabytes = os.environ.get("TEXTPRIOR_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not megabytes.isdecimal():
        raise InputError(
            f"TEXTPRIOR_CACHE_MB is {megabytes!r}. Give a whole number of megabytes, such as 500."
        )
    return int(megabytes) * 10**6


def _with_checksum(digest: bytes, vector: bytes) -> bytes:
    """Append a checksum. It covers the key too, so a vector under another's key is noticed."""
    return vector + zlib.crc32(digest + vector).to_bytes(_CHECKSUM_BYTES, "little")


def _connect(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(0o600)  # vectors say something of their texts, and the folder may be open
    database = sqlite3.connect(path, timeout=_SECONDS_TO_WAIT)
    try:
        database.executescript(_SETUP)
    except sqlite3.Error:
        database.close()
        raise
    return database
