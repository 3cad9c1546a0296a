"""A bounded store of arrays on disk. Whatever goes wrong with it costs time and nothing else."""

import contextlib
import hashlib
import json
import os
import sqlite3
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from splitbench.contract.arrays import Floats

FORMAT = 1
#: Past this size, the entries that have gone longest unused are dropped.
MAX_BYTES = 1 << 30
#: A crash loses no more than this many seconds of finished work.
_FLUSH_SECONDS = 0.25
_CHECK_BYTES = 16


def default_folder() -> Path:
    return Path(os.environ.get("SPLITBENCH_CACHE") or platformdirs.user_cache_dir("splitbench"))


class Store:
    """Entries of a JSON header and an array, in one SQLite file that runs can share."""

    def __init__(self, folder: Path) -> None:
        # Each format has a file of its own, so that no version ever reads another's.
        self.path = folder.expanduser() / f"reductions-format-{FORMAT}.sqlite"
        self._written: list[tuple[str, float, bytes]] = []
        self._used: list[tuple[float, str]] = []
        self._flushed = time.monotonic()
        self._database: sqlite3.Connection | None = None
        with self._or_do_without():
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._database = sqlite3.connect(self.path, timeout=30)
            self._database.executescript(
                "PRAGMA synchronous = OFF;"
                "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, used REAL, value BLOB);"
                "CREATE INDEX IF NOT EXISTS by_use ON entries (used);"
            )

    def get(self, key: str) -> tuple[Any, Floats] | None:
        found = None
        if self._database is not None:
            with self._or_do_without():
                query = "SELECT CAST(value AS BLOB) FROM entries WHERE key = ?"
                found = self._database.execute(query, [key]).fetchone()
        stored = (found and found[0]) or b""
        body = stored[_CHECK_BYTES:]
        if stored[:_CHECK_BYTES] != _checksum(key, body):
            return None
        self._used.append((time.time(), key))
        text, _, numbers = body.partition(b"\n")
        header, shape = json.loads(text)
        return header, np.frombuffer(numbers, "<f8").reshape(shape)

    def put(self, key: str, header: Any, values: Floats) -> None:
        body = json.dumps([header, values.shape]).encode() + b"\n" + values.astype("<f8").tobytes()
        self._written.append((key, time.time(), _checksum(key, body) + body))

    def flush(self, now: bool = False) -> None:
        if not now and time.monotonic() - self._flushed < _FLUSH_SECONDS:
            return
        if (database := self._database) is not None and (self._written or self._used):
            with self._or_do_without(), database:
                database.executemany("REPLACE INTO entries VALUES (?, ?, ?)", self._written)
                database.executemany("UPDATE entries SET used = ? WHERE key = ?", self._used)
                while _bytes_in_use(database) > MAX_BYTES and _drop_oldest(database):
                    pass
        self._written, self._used, self._flushed = [], [], time.monotonic()

    def close(self) -> None:
        self.flush(now=True)
        if self._database is not None:
            self._database.close()

    @contextlib.contextmanager
    def _or_do_without(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            print(f"Going on without the cache {self.path}: {error}.", file=sys.stderr)
            if self._database is not None:
                self._database.close()
                self._database = None
            damaged = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
            if getattr(error, "sqlite_errorcode", None) in damaged:
                with contextlib.suppress(OSError):
                    self.path.unlink()


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).digest()[:_CHECK_BYTES]


def _bytes_in_use(database: sqlite3.Connection) -> int:
    pages, free, size = (
        int(database.execute(f"PRAGMA {name}").fetchone()[0])
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size


def _drop_oldest(database: sqlite3.Connection) -> int:
    tenth = "SELECT rowid FROM entries ORDER BY used LIMIT (SELECT 1 + count(*) / 10 FROM entries)"
    return database.execute(f"DELETE FROM entries WHERE rowid IN ({tenth})").rowcount
