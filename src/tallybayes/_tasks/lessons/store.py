"""Keep what a server was taught in a SQLite file, as docs/internals/lesson-store.md describes."""

import json
import os
import re
import sqlite3
import time
import uuid
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from tallybayes._atomic import FilePath, locked
from tallybayes._columns.fingerprints import id_key
from tallybayes._errors import InputError
from tallybayes._limits import NESTING

_APPLICATION_ID, _STORE_VERSION = int.from_bytes(b"tbls"), 2
_MADE_ID = "lesson-"  # The ID that a lesson gets, if it was sent without one, starts so.
# These are the tables of version 1, which `_to_version_2` brings up to date.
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
PRAGMA user_version = 1;
COMMIT;
"""
_PRAGMAS = (
    *("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON", "temp_store = MEMORY"),
    "fullfsync = ON",  # On macOS, nothing less reaches the disk.
)
_BATCH_ROWS = 1000
_WAIT_SECONDS = 1  # A reader keeps the log from being emptied for a moment.
_SMALL_BYTES, _REWRITE_SECONDS = 2**23, 60  # A larger store than this is rewritten at most so often.
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_TOKEN = re.compile(_STRING.pattern + r"|[][{}]")


class Lesson(NamedTuple):
    """A labelled row that a server was taught, with the row and the label as JSON."""

    row: str
    label: str
    id: str | None = None  # Only a training row that is being forgotten may lack one.
    weight: float = 1.0
    key: int | None = None  # This finds it in the store.
    unfit: bool = False  # The model could not learn such a lesson.
    former: str | None = None  # This JSON holds the row, label and weight of a training row that it relabels.

    @classmethod
    def of(cls, row: Any, label: Any, id: str | None = None) -> "Lesson":
        row = dict(sorted(row.items())) if isinstance(row, dict) else row  # Keys may come in any order.
        return cls(json.dumps(row), json.dumps(label), id)

    @property
    def has_own_id(self) -> bool:
        """Whether the lesson was sent with its ID, by which other data may know it too."""
        return not (self.id is None or self.id.startswith(_MADE_ID))


def made_id(meaning: Hashable = None) -> str:
    """Return an ID for a lesson that was sent without one: a new one, or the one for its row's `meaning`."""
    made = uuid.uuid4() if meaning is None else uuid.uuid5(uuid.NAMESPACE_OID, ascii(meaning))
    return _MADE_ID + made.hex[:20]


def _shallow(row: str) -> str:
    """Return a row's JSON with a string in place of each cell that is nested past the limit.

    An earlier release stored such rows, which Python may fail to parse. A model reads any nested cell as that
    very string, so it counts the same.
    """
    if row.count("[") + row.count("{") <= NESTING:
        return row
    pieces: list[str] = []
    depth = deepest = start = copied = 0
    for token in _TOKEN.finditer(row):
        if token[0] in ("[", "{"):
            depth += 1
            start, deepest = (token.start(), depth) if depth == 2 else (start, max(deepest, depth))
        elif token[0] in ("]", "}") and (depth := depth - 1) == 1 and deepest > NESTING:
            cell = _STRING.sub(_unescaped, row[start : token.end()])
            pieces += row[copied:start], json.dumps(cell)
            copied = token.end()
    return "".join([*pieces, row[copied:]])


def _unescaped(string: re.Match[str]) -> str:
    return json.dumps(json.loads(string[0]), ensure_ascii=False)


def store_path(model_path: FilePath) -> str:
    return f"{os.path.realpath(model_path)}.lessons"


class LessonStore:
    """The lessons, with a numbered change for each request. One thread uses the store at a time."""

    def __init__(self, path: str, copy: bool = False) -> None:
        """Open or make a store as its one writer, or else read a `copy` of it, even while it is served."""
        self.path = path
        self._has_traces = True  # The file may hold bits of erased lessons, if the last server was killed.
        self._next_rewrite = 0.0
        try:
            with ExitStack() as opened:
                if not copy:
                    opened.enter_context(self._as_only_writer())
                self._db = sqlite3.connect(
                    ":memory:" if copy else path, _WAIT_SECONDS, check_same_thread=False
                )
                opened.callback(self._db.close)
                if copy:
                    self._read_copy()
                self._open()
                self.close = opened.pop_all().close
        except (sqlite3.Error, TimeoutError) as error:
            if isinstance(error, TimeoutError) or getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
                older = f"A server of an older release has locked {path}. Stop it, and start it again."
                other = f"Another server is learning into {path}. Stop it, or leave out --learn."
                raise InputError(older if copy else other) from None
            raise InputError(f"{path} cannot be used ({error}). Restore it, or move it away.") from None

    def _as_only_writer(self) -> AbstractContextManager[None]:
        if not os.path.exists(self.path):  # Only its owner may read users' text.
            os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o600))
        return locked(self.path, timeout=0)

    def _read_copy(self) -> None:
        if not os.access(self.path, os.R_OK):
            raise InputError(f"Only its owner may read {self.path}. Run the command as that user.")
        with closing(
            sqlite3.connect(f"{Path(self.path).as_uri()}?mode=rw", _WAIT_SECONDS, uri=True)
        ) as stored:
            # Reading first holds one state for the whole copy, and fails where copying would wait for ever.
            stored.executescript("BEGIN; SELECT 1 FROM sqlite_master;")
            stored.backup(self._db)

    def _open(self) -> None:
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
        if version < 2:
            self._to_version_2()
        next(self._batches("0"), None)  # A store that lacks a column is refused now, and not at first use.

    def _to_version_2(self) -> None:
        """Give each lesson a weight, and an ID that is spelt as a cell is. Of two that clash, one is made."""
        ids: dict[str, int] = {}  # This holds the key of each lesson that is still there, by its new ID.
        renamed = []
        for key, id, removed in self._db.execute(
            "SELECT rowid, id, removed FROM lessons WHERE added ORDER BY 1"
        ):
            new = id_key(id)
            if new is None or (removed is None and ids.setdefault(new, key) != key):
                new = f"{_MADE_ID}{self.name[:8]}-{key}"
            renamed += [(new, key)] * (new != id)
        with self._db:
            self._db.execute("BEGIN")
            self._db.execute("ALTER TABLE lessons ADD COLUMN weight REAL NOT NULL DEFAULT 1")
            self._db.execute("ALTER TABLE lessons ADD COLUMN former TEXT")
            self._db.executemany(
                "UPDATE lessons SET id = NULL WHERE rowid = ?", [each[1:] for each in renamed]
            )
            self._db.executemany("UPDATE lessons SET id = ? WHERE rowid = ?", renamed)
            self._db.execute("PRAGMA user_version = 2")

    def _one(self, query: str, *values: Any) -> Any:
        return self._db.execute(query, values).fetchone()

    def _batches(self, condition: str, *values: Any) -> Iterator[list[Lesson]]:
        found = self._db.execute(
            f"SELECT row, label, id, weight, rowid, unfit, former FROM lessons WHERE {condition}", values
        )
        while batch := found.fetchmany(_BATCH_ROWS):
            yield [Lesson(_shallow(row), *rest) for row, *rest in batch]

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
        return self._batches("added > ? AND removed IS NULL ORDER BY rowid", change)

    def has_added_since(self, change: int) -> bool:
        return self._one("SELECT 1 FROM lessons WHERE added > ? AND removed IS NULL", change) is not None

    def held_at(self, change: int) -> Iterator[list[Lesson]]:
        """Yield batches of the lessons that a model counted once it had made a change."""
        return self._batches("added BETWEEN 1 AND ?1 AND coalesce(removed > ?1, 1) AND NOT unfit", change)

    def newest(self, before: int, most: int) -> list[Lesson]:
        """Return the lessons whose keys are below one, newest first."""
        found = self._batches("rowid < ? AND removed IS NULL ORDER BY rowid DESC LIMIT ?", before, most)
        return [each for batch in found for each in batch]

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
                "INSERT INTO lessons (row, label, id, weight, former, added, removed) "
                "VALUES (?, ?, ?, ?, ?, ?, ?)",
                [(*each[:4], each.former, change, None) for each in added]
                + [(*each[:4], None, 0, change) for each in removed if each.key is None],
            )
        self.change = change

    def release(self, lessons: Sequence[Lesson]) -> None:
        """Remove the lessons with these IDs so that no model forgets them: they become training rows."""
        with self._writing():
            self._db.executemany(
                "UPDATE lessons SET removed = added WHERE id = ? AND removed IS NULL",
                [[each.id] for each in lessons],
            )

    def mark_unfit(self, unfit: dict[int | None, bool]) -> None:
        """Record, for each of some keys, whether the model has refused that lesson."""
        with self._writing():
            self._db.executemany("UPDATE lessons SET unfit = ?2 WHERE rowid = ?1", unfit.items())

    def erase(self, saved: int) -> None:
        """Overwrite the removed lessons, but for those that a model saved at this change still holds.

        A corrected label stays while its row is stored anyway, since a copy of the model may still count it.
        """
        with self._writing():
            deleted = self._db.execute(
                """DELETE FROM lessons WHERE (removed <= ?1 OR removed > ?1 AND added > ?1) AND NOT EXISTS (
                    SELECT 1 FROM lessons AS kept
                    WHERE kept.id = lessons.id AND kept.removed IS NULL AND kept.row = lessons.row
                )""",
                [saved],
            )
        self._has_traces |= deleted.rowcount > 0
        # The log is emptied every time, since a kill or a full disk may have come between the two steps.
        with self._writing():
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        if time.monotonic() >= self._next_rewrite:
            self.rewrite()

    def rewrite(self) -> None:
        """Write the file afresh, if lessons have been erased since it last was.

        SQLite overwrites what it deletes, but not the copies that it left when it moved rows between pages.
        """
        if not self._has_traces:
            return
        with self._writing():
            if self._one("PRAGMA page_count")[0] * self._one("PRAGMA page_size")[0] > _SMALL_BYTES:
                self._next_rewrite = time.monotonic() + _REWRITE_SECONDS
            self._db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")
        self._has_traces = False
