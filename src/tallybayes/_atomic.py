"""Write a file or a folder all at once or not at all, and keep two writers of one model apart."""

import os
import re
import secrets
import shutil
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from tallybayes._access import NO_BARRIERS, Barriers, copy_access, give_usual_access, guarding
from tallybayes._errors import InputError, note

if sys.platform != "win32":
    import fcntl

FilePath = str | os.PathLike[str]
_MOST_LINKS = 40


def descriptor(path: FilePath) -> int | None:
    """Return the number of the open file that a path such as /dev/stdout stands for, if it does."""
    for _ in range(_MOST_LINKS):
        folder, name = os.path.split(os.path.abspath(path))
        if name.isdecimal() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


def is_stream(path: FilePath) -> bool:
    """Say whether a path is a device, a pipe or a log, which renaming a file over it would destroy."""
    return descriptor(path) is not None or (os.path.exists(path) and not os.path.isfile(path))


@contextmanager
def replacing(path: FilePath, barriers: Barriers = NO_BARRIERS) -> Iterator[BinaryIO]:
    """Open a draft, which takes the place, owner and permissions of `path` once the block has written it.

    Whoever is kept out by the `barriers` of what it is made from cannot read it either.
    """
    if is_stream(path):
        number = descriptor(path)
        with open(path if number is None else os.dup(number), "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    remove_drafts(target)
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    groups, replaces, narrowed = guarding(target, barriers), target.exists(), False
    # The draft starts private, since whoever opened it while it was empty could read it later.
    opener = partial(os.open, mode=0o600 if groups or replaces else 0o666)
    try:
        with ExitStack() as until_renamed:
            with open(draft, "xb", opener=opener) as file:
                if replaces:
                    narrowed = copy_access(target, draft, groups)
                elif groups:
                    give_usual_access(draft, groups)
                # The lock keeps `remove_drafts` away. On Windows, an open file cannot be removed anyway.
                if sys.platform != "win32":
                    until_renamed.callback(os.close, number := os.dup(file.fileno()))
                    with suppress(OSError):
                        fcntl.flock(number, fcntl.LOCK_EX)
                yield file
                file.flush()
                _flush(file.fileno())
            os.replace(draft, target)
    except OSError as error:
        if error.errno and str(error.filename or draft).startswith(str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)
    _sync(target.parent)
    if narrowed:
        note(
            f"Some users can no longer read {path}, since they cannot read all that it is made from. "
            "To share it, use chmod on it and on those files or their folders."
        )


def remove_drafts(path: FilePath) -> None:
    """Remove the drafts of a file whose writers were killed, and so no longer lock them."""
    target = Path(path).resolve()
    is_draft = re.compile(rf"\.{re.escape(target.name[:100])}\.[0-9a-f]{{8}}\.tmp").fullmatch
    with suppress(OSError):
        for draft in map(target.with_name, filter(is_draft, os.listdir(target.parent))):
            with suppress(OSError):
                # An empty one may be so new that its writer has yet to lock it.
                status = draft.lstat()
                if stat.S_ISREG(status.st_mode) and (status.st_size or time.time() - status.st_mtime > 60):
                    _remove_unless_locked(draft)


def _remove_unless_locked(draft: Path) -> None:
    if sys.platform != "win32":
        with open(draft, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    draft.unlink()


@contextmanager
def filling(folder: FilePath) -> Iterator[str]:
    """Make a draft folder, whose files move into this new or empty one once the block has written them."""
    target = Path(folder).resolve()
    if not (existed := target.exists()):
        target.mkdir(exist_ok=True)
    with _without_dead_drafts(target):
        if not target.is_dir() or any(target.iterdir()):
            raise InputError(f"{folder} is not an empty folder. Give `output=` a new one, or empty it.")
        draft = target / f".{secrets.token_hex(4)}.tmp"
        try:
            draft.mkdir()
            yield str(draft)
            for part in sorted(draft.glob("[!.]*")):
                part.rename(target / part.name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            if not (existed or any(target.iterdir())):
                target.rmdir()


@contextmanager
def _without_dead_drafts(folder: Path) -> Iterator[None]:
    """Lock a folder if no other writer has. Any draft folder in it is then a killed one's, and is removed."""
    with ExitStack() as held:
        if sys.platform != "win32":
            with suppress(OSError):
                held.callback(os.close, number := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
                fcntl.flock(number, fcntl.LOCK_EX | fcntl.LOCK_NB)
                for draft in folder.glob(f".{'[0-9a-f]' * 8}.tmp"):
                    shutil.rmtree(draft)
        yield


def _flush(number: int) -> None:
    """Wait until an open file is on the disk. On macOS, fsync leaves it in the drive's own cache."""
    if sys.platform == "darwin":
        with suppress(OSError):  # Some file systems lack this.
            fcntl.fcntl(number, fcntl.F_FULLFSYNC)
            return
    os.fsync(number)


def _sync(folder: Path) -> None:
    """Sync a folder where that is possible, so that a file's new name survives a power cut."""
    with suppress(OSError):
        number = os.open(folder, os.O_RDONLY)
        try:
            _flush(number)
        finally:
            os.close(number)


@contextmanager
def locked(path: FilePath, timeout: float = -1) -> Iterator[None]:
    """Wait until no other process is changing this file. One that does not exist yet needs no lock."""
    if is_stream(path) or not os.path.exists(path):
        yield
        return
    from filelock import FileLock

    target = Path(path).resolve()
    # Anyone who may replace the file must be able to open its lock, whoever made that.
    lock = target.with_name(f".{target.name[:200]}.lock")
    sticky = target.parent.stat().st_mode & stat.S_ISVTX
    with _shared_lock(lock, timeout) if sticky else FileLock(lock, timeout, mode=0o666):
        yield


@contextmanager
def _shared_lock(lock: Path, timeout: float) -> Iterator[None]:
    """Hold a lock in a folder with the sticky bit, where `FileLock` refuses a file that another user made."""
    with suppress(FileExistsError), open(lock, "xb") as new:
        os.fchmod(new.fileno(), 0o666)
    # Linux, too, may refuse another user's file here, if it is opened with O_CREAT.
    access = os.O_RDWR if os.access(lock, os.W_OK, effective_ids=True) else os.O_RDONLY
    with open(os.open(lock, access | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        deadline = time.monotonic() + timeout
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if timeout >= 0 and time.monotonic() >= deadline:
                raise TimeoutError(f"{lock} is held by another process.")
            time.sleep(0.05)
        yield
