"""Which files a folder or a pattern stands for, and the cells that their paths hold."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

from tallybayes._errors import InputError, listing, note
from tallybayes._files.compression import NOT_A_TABLE, TABLE_NAME, ByteFile
from tallybayes._files.mail import is_mbox

# Thunderbird keeps an index beside each mailbox, and Apple Mail a table of contents.
CLUTTER = re.compile(r"\..*|__MACOSX|Thumbs\.db|desktop\.ini|.*\.msf|table_of_contents")
PARTITION = re.compile(r"([^=]+)=(.*)")  # a folder's name, as Hive, Spark and DuckDB write it


def expand_paths(paths: Iterable[str]) -> list[str]:
    """With its files in place of each pattern, and of each folder of tables or of mailboxes."""
    found = (
        (not os.path.exists(path) and sorted(glob.glob(path, recursive=True))) or [path] for path in paths
    )
    return [each for path in chain(*found) for each in (os.path.isdir(path) and _parts(Path(path))) or [path]]


def _parts(folder: Path) -> list[str]:
    """The files of a folder of tables, at any depth, or of mailboxes. Any other folder is one source."""
    parts = []
    try:
        for file in files_under(folder):
            inner = file.relative_to(folder)
            # Spark leaves _SUCCESS and the like beside its files.
            if any(name[0] == "_" for name in inner.parts) or NOT_A_TABLE.search(file.name):
                continue
            if not (_is_table(file) or (len(inner.parts) == 1 and _holds_many_rows(file))):
                return []
            parts.append(str(file))
    except (OSError, InputError):  # which reading the folder reports
        return []
    return parts


def _is_table(path: Path) -> bool:
    named = TABLE_NAME.search(path.name) or PARTITION.fullmatch(path.parent.name)
    return bool(named) or ByteFile(str(path), str(path)).start(4) == b"PAR1"


def _holds_many_rows(path: Path) -> bool:
    """Whether a file is JSON or a mailbox. A single message may start as a mailbox does."""
    file = ByteFile(str(path), str(path))
    head = file.start(2**20)
    several = file.suffix == ".mbox" or path.name == "mbox" or b"\n\nFrom " in head.replace(b"\r", b"")
    return file.suffix == ".json" or (several and is_mbox(head, file.suffix))


def partition_cells(path: str) -> dict[str, str | None]:
    """By column, the values in the last folders of a path such as `year=2024/island=Dream/0.parquet`."""
    cells: dict[str, str | None] = {}
    for folder in reversed(Path(path).parent.parts):
        if not (named := PARTITION.fullmatch(folder)):
            break
        value = None if named[2] == "__HIVE_DEFAULT_PARTITION__" else unquote(named[2])
        cells = {unquote(named[1]): value} | cells
    return cells


def is_maildir(folder: Path) -> bool:
    return os.path.isdir(folder / "cur") and os.path.isdir(folder / "new")


def visible(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not CLUTTER.fullmatch(entry.name))


def files_under(folder: Path) -> Iterator[Path]:
    """Of a Maildir, only the messages that have been delivered."""
    maildir = is_maildir(folder)
    # Maildir++ keeps Junk, Sent and Trash inside the inbox, and they are not of its class.
    if maildir and (inner := sorted(entry for entry in folder.iterdir() if is_maildir(entry))):
        note(
            f"{folder}: its subfolders are not read with it: {listing((each.name for each in inner), 3)}. "
            f"To read one, give its own path, such as {inner[0]}."
        )
    for entry in [folder / "cur", folder / "new"] if maildir else visible(folder):
        if entry.is_file():
            yield entry
        elif entry.is_dir() and not entry.is_symlink():
            yield from files_under(entry)
