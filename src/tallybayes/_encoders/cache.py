"""Keep the vectors that this process has made, under digests of their texts, so that none is made twice.

They lie in a private database of SQLite's, which moves to a nameless temporary file as it grows.
"""

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

_ROOM = 4 * 2**30  # This holds over two million vectors of 384 numbers, which take hours to make.
IN_MEMORY = 64 * 2**20  # So many bytes of vectors need no file.
_SETUP = f"""
    PRAGMA page_size = 32768;
    PRAGMA cache_size = -{(IN_MEMORY + IN_MEMORY // 2) // 1024};
    PRAGMA journal_mode = MEMORY;
    CREATE TABLE vectors (key BLOB UNIQUE, vector BLOB);
"""
_ROW_BYTES = 64  # This is about what a row's key takes, with its place in the index.


class VectorCache:
    """Holds the latest vectors, up to `room` bytes of them. Any thread may use it."""

    def __init__(self) -> None:
        self.room = _ROOM
        self.reset()

    def reset(self) -> None:
        """Start empty, as a forked process must, since it would share its parent's file."""
        self.encoding = threading.RLock()  # Whoever makes vectors holds this, so that no two make the same.
        self._lock, self._size = threading.Lock(), 0
        self._database: sqlite3.Connection | None = None

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            if self._database is None:
                (database := sqlite3.connect("", check_same_thread=False)).executescript(_SETUP)
                self._database = database
            try:
                with self._database:
                    yield self._database
            except sqlite3.OperationalError as error:
                problem = f"{error}. Name a folder with more room in TMPDIR"
                raise OSError(None, problem, "The temporary file of the encoder's vectors") from None

    def lacking(self, keys: Iterable[bytes]) -> list[bytes]:
        """Return the keys that have no vector."""
        query = "SELECT 1 FROM vectors WHERE key = ?"
        with self._transaction() as database:
            return [key for key in keys if not database.execute(query, (key,)).fetchone()]

    def find(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        """Return the vectors of those keys that have one."""
        query = "SELECT vector FROM vectors WHERE key = ?"
        with self._transaction() as database:
            return {key: row[0] for key in keys if (row := database.execute(query, (key,)).fetchone())}

    def add(self, vectors: Mapping[bytes, bytes]) -> None:
        """Keep some new vectors, and drop the oldest ones to make room."""
        with self._transaction() as database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", vectors.items())
            self._size += sum(len(each) + _ROW_BYTES for each in vectors.values())
            oldest = "SELECT rowid, length(vector) FROM vectors ORDER BY rowid LIMIT 1"
            while self._size > self.room and (row := database.execute(oldest).fetchone()):
                database.execute("DELETE FROM vectors WHERE rowid = ?", row[:1])
                self._size -= row[1] + _ROW_BYTES


CACHE = VectorCache()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=CACHE.reset)
