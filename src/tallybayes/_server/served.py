"""Keep the model that a server answers with in step with its file and with its lessons."""

import json
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

from tallybayes._atomic import locked
from tallybayes._errors import InputError, collecting_notes, listing
from tallybayes._model import archive
from tallybayes._model.model import Model
from tallybayes._server.lessons import Lesson, LessonStore
from tallybayes._tasks.records import answers, count_records, label_meant, row_meant
from tallybayes._tasks.training import noting_new_labels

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
        return _warmed(archive.load(self.path))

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

    def __init__(self, path: str) -> None:
        if not os.path.exists(store := f"{os.path.realpath(path)}.lessons"):
            archive.load(path)  # No store may be made beside what is not a model.
        self._store, self._saved = LessonStore(store), 0
        super().__init__(path)

    def _loaded(self) -> Model:
        """Load the file, and make again the store's changes that it lacks."""
        model, store = archive.load(self.path), self._store
        saved = model.about.lessons.get(store.name, 0)
        unfit: dict[int | None, bool] = {}
        with collecting_notes():  # Notes quote rows, and so must not reach the log.
            for batch in store.added_since(saved):
                refused = _replay(model, batch, forget=False)
                unfit |= {each.key: each in refused for each in batch if each.unfit or each in refused}
            kept = {each.key for batch in store.removed_since(saved) for each in _replay(model, batch, True)}
        if refusals := sum(unfit.values()) + len(kept):
            logger.warning(
                "%d of the lessons in %s do not suit the model, and were passed over.", refusals, store.path
            )
        _warmed(model)
        store.mark_unfit(unfit)
        self._saved, self._kept, store.change = saved, kept, max(store.change, saved)
        return model

    def learn(self, rows: Sequence[Any], labels: Sequence[Any], ids: Sequence[str | None]) -> None:
        """Learn labelled rows. One with the ID of an earlier lesson replaces that lesson."""
        self.refresh()
        lessons = [Lesson.of(*each) for each in zip(rows, labels, ids, strict=True)]
        gained = _count(self.model, lessons)  # All are counted, so that an error names the request's row.
        latest = {number if each.id is None else each.id: each for number, each in enumerate(lessons)}
        pairs = [(each, None if each.id is None else self._store.find(each.id)) for each in latest.values()]
        pairs = [(new, old) for new, old in pairs if old is None or old.unfit or old[:2] != new[:2]]
        if added := [new for new, _ in pairs]:
            gained = gained if len(added) == len(lessons) else _count(self.model, added)
            with noting_new_labels(self.model):
                self._change(gained, added, [old for _, old in pairs if old])

    def forget_ids(self, ids: Sequence[str]) -> None:
        """Unlearn and erase the lessons with these IDs."""
        self.refresh()
        found = {id: self._store.find(id) for id in ids}
        if unknown := [id for id, lesson in found.items() if lesson is None]:
            raise UnknownLesson(f"No lesson has the ID {listing(unknown)}, so nothing was forgotten.")
        lessons = [lesson for lesson in found.values() if lesson]
        try:
            self._change(None, [], lessons)
        except InputError as refusal:
            self._erase_anyway(lessons, refusal)
        finally:
            self.save()  # Their text must leave the disk at once.

    def _erase_anyway(self, lessons: list[Lesson], refusal: InputError) -> None:
        """Erase lessons that cannot be subtracted, such as a pruned word. The file may not hold them yet."""
        if self.damaged:
            raise refusal
        self._store.record([], lessons)
        self.model = self._loaded()
        if kept := [each.id for each in lessons if each.key in self._kept]:
            raise StillCounted(
                f"The lessons are erased, but the model counts {listing(kept)} until it is trained again. "
                f"{refusal}"
            )

    def forget_rows(self, rows: Sequence[Any], labels: Sequence[Any]) -> None:
        """Unlearn the lessons that mean the same as these rows, or else the rows as training rows."""
        self.refresh()
        lessons = [Lesson.of(*each) for each in zip(rows, labels, strict=True)]
        with collecting_notes():  # These notes are about other requests' rows.
            found = self._store.find_alike(
                lessons, partial(row_meant, self.model), cache(partial(label_meant, self.model))
            )
        self._change(None, [], found)
        self.save()

    def _change(self, gained: Model | None, added: list[Lesson], removed: list[Lesson]) -> None:
        """Change the model and the store together, or neither. `gained` holds the counts of `added`."""
        learned = [each for each in removed if not each.unfit]
        lost = _count(self.model, learned) if learned else None
        self.model.exchange(gained, lost, confirm=partial(self._store.record, added, removed))

    def save(self, wait: float = 0) -> None:
        """Save the model, unless a command holds its file for over `wait` seconds. No lesson is lost."""
        try:
            with suppress(TimeoutError):
                self._save(wait)
            self._store.erase(self._saved)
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
            about = self.model.about
            self.model.about = about._replace(lessons={**about.lessons, store.name: store.change})
            archive.save(self.model, self.path)
            self._saved, self._version = store.change, self._file_version()

    def close(self) -> None:
        self._store.close()


def _warmed(model: Model) -> Model:
    """Estimate the model's terms and load its kernels, so that no request waits for those."""
    with collecting_notes():
        if model.label_weights.any():  # A server may teach a model its first rows.
            answers(model, [{}], None, 1)
    return model


def _replay(model: Model, lessons: list[Lesson], forget: bool) -> list[Lesson]:
    """Learn or forget lessons, and return those that the model refuses, as one of other columns may."""
    try:
        (model.forget if forget else model.learn)(_count(model, lessons))
        return []
    except InputError:
        if len(lessons) == 1:
            return lessons
        return [refused for each in lessons for refused in _replay(model, [each], forget)]


def _count(model: Model, lessons: Sequence[Lesson]) -> Model:
    rows, labels = [json.loads(each.row) for each in lessons], [json.loads(each.label) for each in lessons]
    return count_records(model, rows, labels)
