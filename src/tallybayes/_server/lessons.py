"""Keep what a server was taught in a SQLite file, as docs/internals/lesson-store.md describes."""

import json
import os
import sqlite3
import uuid
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from tallybayes._errors import InputError

_APPLICATION_ID, _STORE_VERSION = int.from_bytes(b"tbls"), 1
_TABLES = f"""
BEGIN;
CREATE TABLE store (name TEXT NOT NULL, change INTEGER NOT NULL);
CREATE TABLE lessons (
    id TEXT, row TEXT NOT NULL, label TEXT NOT NULL,
    added INTEGER NOT NULL, removed INTEGER, unfit INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX by_id ON lessons (id) WHERE removed IS NULL;
CREATE INDEX by_removal ON lessons (removed) WHERE removed IS NOT NULL;
CREATE INDEX by_addition ON lessons (added);
INSERT INTO store VALUES ('{{name}}', 0);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {_STORE_VERSION};
COMMIT;
"""
_PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON", "temp_store = MEMORY")
_BATCH_ROWS = 1000


class Lesson(NamedTuple):
    """A labelled row that a server was taught, with the row and the label as JSON."""

    row: str
    label: str
    id: str | None = None
    key: int | None = None  # This finds it in the store.
    unfit: bool = False  # The model could not learn such a lesson, so it is not to be subtracted.

    @classmethod
    def of(cls, row: Any, label: Any, id: str | None = None) -> "Lesson":
        row = dict(sorted(row.items())) if isinstance(row, dict) else row  # Keys may come in any order.
        return cls(json.dumps(row), json.dumps(label), id)


class LessonStore:
    """The lessons, with a numbered change for each request. One thread uses the store at a time."""

    def __init__(self, path: str) -> None:
        self.path = path
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))  # Only its owner may read users' text.
        self._db = sqlite3.connect(path, timeout=0, check_same_thread=False)
        try:
            self._open()
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
                raise InputError(
                    f"Another server is learning into {path}. Stop it, or leave out --learn."
                ) from None
            raise InputError(f"{path} cannot be used ({error}). Restore it, or move it away.") from None

    def _open(self) -> None:
        self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
        kind, version = (self._one(f"PRAGMA {name}")[0] for name in ("application_id", "user_version"))
        if not (empty := self._one("SELECT 1 FROM sqlite_master") is None) and kind != _APPLICATION_ID:
            raise sqlite3.DatabaseError("it is not a lesson store")
        if version > _STORE_VERSION:
            raise InputError(f"{self.path} was written by a newer tallybayes. Upgrade tallybayes.")
        for pragma in _PRAGMAS:
            self._db.execute(f"PRAGMA {pragma}")
        if empty:
            self._db.executescript(_TABLES.format(name=uuid.uuid4().hex))
        self.name, self.change = self._one("SELECT name, change FROM store")

    def close(self) -> None:
        self._db.close()

    def _one(self, query: str, *values: Any) -> Any:
        return self._db.execute(query, values).fetchone()

    def _batches(self, condition: str, *values: Any) -> Iterator[list[Lesson]]:
        found = self._db.execute(
            f"SELECT row, label, id, rowid, unfit FROM lessons WHERE {condition}", values
        )
        while batch := found.fetchmany(_BATCH_ROWS):
            yield [Lesson(*each) for each in batch]

    def find(self, id: str) -> Lesson | None:
        """Return the lesson that now has this ID, if any does."""
        return next(self._batches("id = ? AND removed IS NULL", id), [None])[0]

    def find_alike(
        self,
        lessons: Sequence[Lesson],
        row_of: Callable[[str], Hashable],
        label_of: Callable[[str], Hashable],
    ) -> list[Lesson]:
        """Return, for each lesson, a stored one of the same row and label, or else the lesson itself.

        The functions say what the JSON means. That depends on the model, which may be replaced, so it is not
        stored.
        """
        meanings = [(row_of(each.row), label_of(each.label)) for each in lessons]
        labels, alike = {label for _, label in meanings}, {each: list[Lesson]() for each in meanings}
        for batch in self.added_since(0):
            for each in batch:
                if (label := label_of(each.label)) in labels:
                    alike.get((row_of(each.row), label), []).append(each)
        # Lessons may differ only in a key that the model ignores, so one that is written the same goes first.
        written = {each[:2] for each in lessons}
        for own in alike.values():
            own.sort(key=lambda each: each[:2] in written)
        return [(alike[meaning] or [each]).pop() for each, meaning in zip(lessons, meanings, strict=True)]

    def added_since(self, change: int) -> Iterator[list[Lesson]]:
        """Yield batches of the lessons that were added after a change, and are still there."""
        return self._batches("added > ? AND removed IS NULL", change)

    def removed_since(self, change: int) -> Iterator[list[Lesson]]:
        """Yield batches of the lessons that a model held at a change, and that were removed after it."""
        return self._batches("added <= ?1 AND removed > ?1 AND NOT unfit", change)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self._db:
                yield
        except sqlite3.OperationalError as error:
            raise OSError(f"{self.path} cannot be written: {error}") from None

    def record(self, added: Sequence[Lesson], removed: Sequence[Lesson]) -> None:
        """Write one change to the disk. A removed lesson without a key was a training row."""
        change = self.change + 1
        with self._writing():
            self._db.execute("UPDATE store SET change = ?", [change])
            self._db.executemany(
                "UPDATE lessons SET removed = ? WHERE rowid = ?", [(change, e.key) for e in removed]
            )
            self._db.executemany(
                "INSERT INTO lessons (row, label, id, added, removed) VALUES (?, ?, ?, ?, ?)",
                [(*each[:3], change, None) for each in added]
                + [(*each[:3], 0, change) for each in removed if each.key is None],
            )
        self.change = change

    def mark_unfit(self, unfit: dict[int | None, bool]) -> None:
        """Record, for each of some keys, whether the model has refused that lesson."""
        with self._writing():
            self._db.executemany("UPDATE lessons SET unfit = ?2 WHERE rowid = ?1", unfit.items())

    def erase(self, saved: int) -> None:
        """Overwrite the removed lessons, but for those that a model saved at this change still holds.

        A corrected label stays while its row is stored anyway, since a copy of the model may still count it.
        """
        with self._writing():
            self._db.execute(
                """DELETE FROM lessons WHERE (removed <= ?1 OR removed > ?1 AND added > ?1) AND NOT EXISTS (
                    SELECT 1 FROM lessons AS kept
                    WHERE kept.id = lessons.id AND kept.removed IS NULL AND kept.row = lessons.row
                )""",
                [saved],
            )
        # The log is emptied every time, since a kill or a full disk may have come between the two steps.
        with self._writing():
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
