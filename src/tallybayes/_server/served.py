"""Keep the model that a server answers with in step with its file and with its lessons."""

import json
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

from tallybayes._atomic import locked, remove_drafts
from tallybayes._columns.cells import category_key
from tallybayes._errors import InputError, collecting_notes, listing
from tallybayes._model import archive
from tallybayes._model.model import Model
from tallybayes._server.fields import checked_id
from tallybayes._tasks.counting import RowCounter
from tallybayes._tasks.learning import note_passed_over, noting_new_labels
from tallybayes._tasks.lessons import teaching
from tallybayes._tasks.lessons.restoring import restore, with_former_rows
from tallybayes._tasks.lessons.store import Lesson, LessonStore, made_id, store_path
from tallybayes._tasks.lessons.syncing import catch_up, mark_in_step, standing
from tallybayes._tasks.lessons.undoing import UndoGuard
from tallybayes._tasks.records import Records, answers, as_batch, label_meant, own_id, row_meant

logger = logging.getLogger("tallybayes")


class UnknownLesson(InputError):
    """No stored lesson has one of the IDs."""


class StillCounted(InputError):
    """The model could not unlearn some lessons, though they were erased."""


class ServedModel:
    """A model that follows its file. Any thread may read `model`, but only one may call the methods."""

    def __init__(self, path: str) -> None:
        self.path, self.damaged = path, False
        self._version = self._file_version()
        self.model = self._loaded()

    def _file_version(self) -> tuple[int, ...] | None:
        with suppress(OSError):
            status = os.stat(self.path)
            return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return None

    def _loaded(self) -> Model:
        return _warmed(_opened(self.path))

    def refresh(self) -> None:
        """Take up the file, if it has been replaced."""
        if (version := self._file_version()) == self._version:
            return
        self._version = version
        try:
            self.model, self.damaged = self._loaded(), False
            logger.info("%s was replaced, and the new model is now serving.", self.path)
        except (InputError, OSError) as error:
            self.damaged = True
            logger.warning("The last model is still serving, since its file no longer opens: %s", error)

    def save(self, wait: float = 0) -> None:
        """Do nothing, since this model takes no lessons."""

    def close(self) -> None:
        """Do nothing, since this model holds no file open."""


class LearningModel(ServedModel):
    """A served model that takes lessons.

    Its file says up to which of the store's changes it has learned, so the later ones can be made again.
    """

    _saved: int  # This is the last change that the file holds.
    _kept: set[int | None]  # These are the keys of the removed lessons that the model could not unlearn.
    _guard: UndoGuard

    def __init__(self, path: str) -> None:
        if not os.path.exists(store := store_path(path)):
            _opened(path)  # No store may be made beside what is not a model.
        self._store, self._saved = LessonStore(store), 0
        remove_drafts(path)
        super().__init__(path)

    def _loaded(self) -> Model:
        """Load the file, and make again the store's changes that it lacks."""
        model, store = _opened(self.path), self._store
        saved = model.about.lessons.get(store.name, 0)
        unfit, kept = catch_up(model, store)
        if refusals := sum(unfit.values()) + len(kept):
            logger.warning(
                "%d of the lessons in %s do not suit the model, and were passed over.", refusals, store.path
            )
        _warmed(model)
        store.mark_unfit(unfit)
        self._saved, self._kept, store.change = saved, kept, max(store.change, saved)
        self._guard = UndoGuard(model, store)
        return model

    def learn(
        self, rows: Sequence[Any], labels: Sequence[Any], ids: Sequence[str | None], correct: bool = False
    ) -> list[dict[str, Any]]:
        """Learn labelled rows, and return each one's ID and its label's probability before and after.

        One with the ID of an earlier lesson replaces that lesson. A correction is repeated until it takes.
        If one could not be forgotten again, all are refused.
        """
        self.refresh()
        model, data = self.model, Records(self.model, rows, labels)
        taught = RowCounter(model, 1)(data.rows)  # All are counted, so an error names the request's row.
        ids = [id or own or made_id() for id, own in zip(ids, self._ids_in(rows, ids), strict=True)]
        lessons = [Lesson.of(*each) for each in zip(rows, labels, ids, strict=True)]
        lessons = with_former_rows(model, self._store, lessons)
        lines = [*{each.id: row for row, each in enumerate(lessons)}.values()]  # The last of an ID counts.
        lessons = [lessons[row] for row in lines]
        self._guard.check(lessons, lines, taught)
        stored = {new: old for new in lessons if (old := self._store.find(str(new.id)))}
        before = teaching.chances(model, data)
        with noting_new_labels(model):
            self._guard.transaction(partial(self._learn, lessons, stored, lines, correct), [*stored.values()])
        chances = zip(ids, before, teaching.chances(model, data), strict=True)
        return [{"id": id, "before": before, "after": after} for id, before, after in chances]

    def _ids_in(self, rows: Sequence[Any], given: Sequence[str | None] = ()) -> list[str | None]:
        """Return the ID that each row brings with it, unless the request gives IDs."""
        if any(given):
            return [None] * len(rows)
        cells = enumerate((own_id(self.model, row) for row in rows), 1)
        return [None if category_key(cell) is None else checked_id(cell, number) for number, cell in cells]

    def _learn(
        self, lessons: list[Lesson], stored: dict[Lesson, Lesson], lines: list[int], correct: bool
    ) -> None:
        """Change the model and then the store. The caller's transaction makes it both or neither.

        `stored` maps each lesson that replaces another to that one.
        """
        model = self.model
        counted = teaching.as_counted(model, [*stored.values()])
        held = {new: old[:4] for new, old in stored.items() if counted.get(old) == old}
        if rewritten := [old for new, old in stored.items() if old in counted and old.row != new.row]:
            teaching.forget(model, rewritten)
        teaching.learn(model, lessons, weighted=False, lines=lines)
        if correct:
            teaching.correct(model, lessons)
        weighed = teaching.as_counted(model, lessons)
        if changed := [each for each in lessons if held.get(each) != weighed[each][:4]]:
            self._store.record(
                [weighed[each] for each in changed], [stored[e] for e in changed if e in stored]
            )

    def forget_ids(self, ids: Sequence[str], restoring: bool = False) -> None:
        """Unlearn and erase the lessons with these IDs. If `restoring`, put back the rows they relabelled."""
        self.refresh()
        found = {id: self._store.find(id) for id in ids}
        if unknown := [id for id, lesson in found.items() if lesson is None]:
            raise UnknownLesson(
                f"No lesson has the ID {listing(unknown)}, so nothing was forgotten. For a training row, "
                'also give its "rows" and "labels".'
            )
        lessons = [lesson for lesson in found.values() if lesson]
        restored = restore(self.model, self._store, lessons) if restoring else []
        self._forget([each for each in lessons if each not in restored], [])
        if restored and self._saved == self._store.change:
            self._store.release(restored)
            self.save()

    def forget_rows(
        self, rows: Sequence[Any], labels: Sequence[Any], ids: Sequence[str] | None = None
    ) -> None:
        """Unlearn the lessons that have these IDs or mean the same as these rows, or else training rows."""
        self.refresh()
        model, named = self.model, ids or self._ids_in(rows)
        stored = [self._store.find(id) if id else None for id in named]
        sent = [Lesson.of(*each) for each in zip(rows, labels, named, strict=True)]
        if ids or (all(named) and self._knows_all(sent, stored)):
            found = [lesson or each for lesson, each in zip(stored, sent, strict=True)]
        else:
            meanings = partial(row_meant, model), cache(partial(label_meant, model))
            with collecting_notes():  # These notes are about other requests' rows.
                found = self._store.find_alike([each._replace(id=None) for each in sent], *meanings)
        lessons, training_rows = [e for e in dict.fromkeys(found) if e.key], [e for e in found if not e.key]
        self._forget(lessons, training_rows, [row for row, each in enumerate(found) if not each.key])

    def _knows_all(self, sent: list[Lesson], stored: list[Lesson | None]) -> bool:
        """Say whether each row's ID is that of a stored lesson or of a learned row."""
        learned = self.model.memory.ledger.knows(teaching.entries_for(self.model, sent).ids)
        return all(lesson or known for lesson, known in zip(stored, learned, strict=True))

    def _forget(self, lessons: list[Lesson], training_rows: list[Lesson], lines: Sequence[int] = ()) -> None:
        """Change the model and the store together, or neither. Their text then leaves the disk at once."""
        model = self.model
        if model.encoded_columns:  # The texts are encoded first, since predictions wait for the transaction.
            rows = [json.loads(each.row) for each in lessons + training_rows]
            with suppress(InputError), collecting_notes():  # A row that cannot be read is dealt with below.
                model.encode(as_batch(model, rows).table)

        def forget() -> None:
            passed_over = set(
                teaching.forget(model, training_rows, lines=lines).passed_over if training_rows else ()
            )
            if counted := [*teaching.as_counted(model, lessons)]:
                teaching.forget(model, counted)
            subtracted = [each for row, each in enumerate(training_rows) if row not in passed_over]
            if lessons or subtracted:
                self._store.record([], lessons + subtracted)
            note_passed_over(len(passed_over))

        try:
            self._guard.transaction(forget, lessons)
            if training_rows:
                self._guard = UndoGuard(model, self._store)
        except InputError as refusal:
            if training_rows or self.damaged:
                raise
            self._erase_anyway(lessons, refusal)
        finally:
            self.save()

    def _erase_anyway(self, lessons: list[Lesson], refusal: InputError) -> None:
        """Erase lessons that cannot be subtracted, such as a pruned word. The file may not hold them yet."""
        self._store.record([], lessons)
        self.model = self._loaded()
        if kept := [each.id for each in lessons if each.key in self._kept]:
            raise StillCounted(
                f"The lessons are erased, but the model counts {listing(kept)} until it is trained again. "
                f"{refusal}"
            )

    def lesson(self, id: str) -> Lesson | None:
        """Return the lesson with this ID as the model has it, if there is one."""
        stored = self._store.find(id)
        return stored and next(iter(standing(self.model, [stored])), None)

    def lessons(self, before: int, most: int) -> tuple[list[Lesson], int | None]:
        """Return a page of the lessons with keys below one, newest first, and the key for any next page."""
        stored = self._store.newest(before, most + 1)
        return standing(self.model, stored[:most]), stored[most - 1].key if len(stored) > most else None

    def save(self, wait: float = 0) -> None:
        """Save the model, unless a command holds its file for over `wait` seconds. No lesson is lost."""
        try:
            self._save(wait)
            self._store.erase(self._saved)
        except TimeoutError:
            pass  # Nothing is erased, since the command may have read lessons that were forgotten meanwhile.
        except (InputError, OSError) as error:
            logger.warning("%s is not up to date, but its lessons are kept: %s", self.path, error)

    def _save(self, wait: float) -> None:
        store = self._store
        if store.change == self._saved and self._file_version() == self._version:
            return
        with locked(self.path, wait):
            self.refresh()
            if self.damaged or store.change == self._saved:  # A damaged file may be half copied.
                return
            mark_in_step(self.model, store)
            with collecting_notes() as notes:  # These are for whoever runs the server, and not for a client.
                archive.save(self.model, self.path)
            for each in notes:
                logger.warning("%s", each)
            self._saved, self._version = store.change, self._file_version()

    def close(self) -> None:
        with suppress(OSError):
            self._store.rewrite()
        self._store.close()


def _opened(path: str) -> Model:
    """Open a model and load any encoder, so that no request waits for that, or finds it absent."""
    model = archive.load(path)
    if model.encoded_columns and model.about.encoder:
        model.about.encoder.warm()
    return model


def _warmed(model: Model) -> Model:
    """Estimate the model's terms and load its kernels, so that no request waits for those."""
    with collecting_notes():
        if model.label_weights.any():  # A server may teach a model its first rows.
            answers(model, [{}], None, 1)
    return model
