"""Find who is kept from reading some files, so that what is made from those keeps the same users out."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_READ, _ENTER = 4, 1  # These are the permissions of one kind of user.
_OWNER, _OWNER_AND_GROUP = 0o7700, 0o7770  # These masks take away the permissions of everyone else.
_ACCESS_LIST = "system.posix_acl_access"


class Group(NamedTuple):
    """Stands for the users whom a file's permissions for its group are about."""

    id: int
    access_list: bytes  # If the file has an access control list, that says who they are.

    @classmethod
    def of(cls, path: Path) -> "Group":
        with suppress(OSError, AttributeError):  # Only Linux has the function.
            return cls(path.stat().st_gid, os.getxattr(path, _ACCESS_LIST))
        return cls(path.stat().st_gid, b"")


class Barrier(NamedTuple):
    """A file or a folder keeps out all but its owner, and perhaps one group."""

    group: Group | None  # This is None if only the owner is let in.
    folder: Path | None = None  # If it is a folder's barrier, it also guards an output that lies inside.


Barriers = frozenset[Barrier]
NO_BARRIERS: Barriers = frozenset()


def barriers_of(*paths: str | os.PathLike[str] | None) -> Barriers:
    """Return the barriers of some files or folders, of all in them, and of the folders that they lie in."""
    sources = {Path(os.path.realpath("/dev/stdin" if path == "-" else path)) for path in paths if path}
    # A pipe, or a file that has gone, says nothing of who may read its rows.
    sources = {source for source in sources if os.path.isfile(source) or os.path.isdir(source)}
    found = {each for source in sources for each in _within(source)}
    folders = {folder for source in sources for folder in source.parents}
    return frozenset(found.union(*(_barrier(folder, _ENTER) for folder in folders)))


def _within(source: Path) -> Iterator[Barrier]:
    """Yield the barriers of a file, or of a folder and of all that is not hidden in it."""
    if os.path.isfile(source):
        yield from _barrier(source, _READ)
    for folder, inner, files in os.walk(source):
        yield from _barrier(Path(folder), _READ | _ENTER)
        inner[:] = [name for name in inner if name[0] != "."]
        for file in (Path(folder, name) for name in files if name[0] != "."):
            yield from barriers_of(file) if file.is_symlink() else _barrier(file, _READ)


def _barrier(path: Path, needed: int) -> Iterator[Barrier]:
    """Yield a barrier unless every user has the needed permissions."""
    with suppress(OSError):  # A mail program moves a message at any time.
        mode = path.stat().st_mode
        group, others = (mode >> shift & needed == needed for shift in (3, 0))
        if not (group and others):
            yield Barrier(Group.of(path) if group else None, path if stat.S_ISDIR(mode) else None)


def guarding(target: Path, barriers: Barriers) -> set[Group | None]:
    """Return the groups of the barriers that a file at this place must keep up by its own permissions."""
    return {each.group for each in barriers if each.folder not in target.parents}


def copy_access(pattern: Path, draft: Path, groups: set[Group | None]) -> bool:
    """Give a private draft another file's owner, group and permissions, as far as this user may.

    If there are `groups`, no other user gets access who is not in them all. Return whether that narrows it.
    """
    status = pattern.stat()
    _give(draft, status.st_uid, status.st_gid)
    with suppress(OSError, AttributeError):  # The draft may have inherited a list from its folder.
        os.removexattr(draft, _ACCESS_LIST)
    mode = allowed = stat.S_IMODE(status.st_mode)
    if groups:
        own = Group.of(pattern)._replace(id=draft.stat().st_gid)
        allowed &= _OWNER_AND_GROUP if groups == {own} else _OWNER
    if allowed == mode:
        shutil.copystat(pattern, draft)  # This copies any access control list, and the times too.
        os.utime(draft)
    else:
        draft.chmod(allowed)
    return allowed != mode


def give_usual_access(draft: Path, groups: set[Group | None]) -> None:
    """Give a private draft the access of a new file, less that of any user who is not in all the `groups`."""
    usual = draft.with_name(f"{draft.name}~")  # An empty file shows what the umask and the folder allow.
    usual.touch(exist_ok=False)
    try:
        for group in filter(None, groups):
            _give(usual, -1, group.id)
        copy_access(usual, draft, groups)
    finally:
        usual.unlink()


def _give(path: Path, owner: int, group: int) -> None:
    """Change a file's group and its owner, each if this user may. -1 leaves one as it is."""
    for change in ((-1, group), (owner, -1)) if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(path, *change)
