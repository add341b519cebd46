"""Write a file or a folder all at once or not at all, and keep two writers of one model apart."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tallybayes._errors import InputError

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
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Open a draft, which takes the place, owner and permissions of `path` once the block has written it."""
    if is_stream(path):
        number = descriptor(path)
        with open(path if number is None else os.dup(number), "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                _copy_access(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)
    _sync(target.parent)


@contextmanager
def filling(folder: FilePath) -> Iterator[str]:
    """Make a draft folder, whose files move into this new or empty one once the block has written them."""
    target = Path(folder).resolve()
    if (existed := target.exists()) and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Give `output=` a new one, or empty it.")
    target.mkdir(exist_ok=True)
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


def _copy_access(source: Path, copy: Path) -> None:
    """Copy a file's permissions and, as far as this user may, its owner and group."""
    status = source.stat()
    for owner, group in ((-1, status.st_gid), (status.st_uid, -1)) if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(copy, owner, group)
    shutil.copystat(source, copy)  # This copies any access control list too.
    os.utime(copy)


def _sync(folder: Path) -> None:
    """Sync a folder where that is possible, so that a file's new name survives a power cut."""
    with suppress(OSError):
        number = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(number)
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
    with FileLock(lock, timeout, mode=0o666):
        yield
