"""Walk folders, and read the files that are each a row or a mailbox of rows: texts and mail."""

import glob
import os
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from tallybayes._columns.messages import read_message
from tallybayes._errors import InputError, listing, note
from tallybayes._files import reader
from tallybayes._files.decoding import NOT_A_TABLE, SUFFIX, TABLE_NAME, ByteFile, decoded
from tallybayes._files.header import Hints
from tallybayes._files.mailboxes import is_mail, is_mbox, mbox_messages
from tallybayes._files.reader import Batch, Extent, Reader
from tallybayes._limits import CELL_BYTES
from tallybayes._mail.allowance import MESSAGE_BYTES
from tallybayes._mail.columns import EVIDENCE_COLUMNS, MAIL_COLUMNS, MESSAGE_ID

# Thunderbird keeps an index beside each mailbox, and Apple Mail a table of contents. A Maildir gives a
# deleted or moved message the flag T.
CLUTTER = re.compile(
    r"\..*|__MACOSX|Thumbs\.db|desktop\.ini|.*\.msf|table_of_contents|(?s:.*)[:;!]2,[A-Z]*T[A-Za-z]*"
)
_MAIL_FAMILIES = {
    at: "text" if name in EVIDENCE_COLUMNS else "ignore" for at, name in enumerate(MAIL_COLUMNS)
}
PARTITION = re.compile(r"([^=]+)=(.*)")  # Hive, Spark and DuckDB name a partition's folder so.


def expand_paths(paths: Iterable[str]) -> list[str]:
    """Return the paths, with its files in place of each pattern and each folder of tables or mailboxes."""
    found = (
        (not os.path.exists(path) and sorted(glob.glob(path, recursive=True))) or [path] for path in paths
    )
    return [each for path in chain(*found) for each in (os.path.isdir(path) and _parts(Path(path))) or [path]]


def _parts(folder: Path) -> list[str]:
    """Return the files of a folder of tables, at any depth, or of mailboxes. Any other folder gives none."""
    parts = []
    try:
        for file in _files_under(folder):
            inner = file.relative_to(folder)
            # Spark leaves _SUCCESS and the like beside its files.
            if any(name[0] == "_" for name in inner.parts) or NOT_A_TABLE.search(file.name):
                continue
            if not (file.suffix or file.stat().st_size):  # Thunderbird keeps an emptied mailbox so.
                continue
            if not (_is_table(file) or (len(inner.parts) == 1 and _holds_many_rows(file))):
                return []
            parts.append(str(file))
    except (OSError, InputError):  # Reading the folder will report the fault.
        return []
    return parts


def _is_table(path: Path) -> bool:
    named = TABLE_NAME.search(path.name) or PARTITION.fullmatch(path.parent.name)
    return bool(named) or ByteFile(str(path), str(path)).start(4) == b"PAR1"


def _holds_many_rows(path: Path) -> bool:
    """Return whether a file is JSON or a mailbox. A single message may start as a mailbox does."""
    file = ByteFile(str(path), str(path))
    head = file.start(2**20)
    several = file.suffix == ".mbox" or path.name == "mbox" or b"\n\nFrom " in head.replace(b"\r", b"")
    return file.suffix == ".json" or (several and is_mbox(head, file.suffix))


def partition_cells(path: str) -> dict[str, str | None]:
    """Return by column the values in a path's last folders, as in `year=2024/island=Dream/0.parquet`."""
    cells: dict[str, str | None] = {}
    for folder in reversed(Path(path).parent.parts):
        if not (named := PARTITION.fullmatch(folder)):
            break
        value = None if named[2] == "__HIVE_DEFAULT_PARTITION__" else unquote(named[2])
        cells = {unquote(named[1]): value} | cells
    return cells


def _is_maildir(folder: Path) -> bool:
    return os.path.isdir(folder / "cur") and os.path.isdir(folder / "new")


def _whole_mailbox(folder: Path) -> Path:
    """Return the folder or, for a Maildir's `cur` or `new`, the one that it lies in."""
    return folder.parent if folder.name in ("cur", "new") else folder


def _visible(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not CLUTTER.fullmatch(entry.name))


def _files_under(folder: Path) -> Iterator[Path]:
    """Yield a folder's files at any depth. A Maildir gives only the messages that have been delivered."""
    maildir = _is_maildir(folder)
    # Maildir++ keeps Junk, Sent and Trash inside the inbox, and they are not of its class.
    if maildir and (inner := sorted(entry for entry in folder.iterdir() if _is_maildir(entry))):
        note(
            f"{folder}: its subfolders are not read with it: {listing((each.name for each in inner), 3)}. "
            f"To read one, give its own path, such as {inner[0]}."
        )
    for entry in [folder / "cur", folder / "new"] if maildir else _visible(folder):
        if entry.is_file():
            yield entry
        elif entry.is_dir() and not entry.is_symlink():
            yield from _files_under(entry)


class Document(NamedTuple):
    path: str
    name: str  # This is the path as the user would write it.
    label: str | None = None


def open_folder(path: str, name: str, hints: Hints) -> Reader:
    """Open a folder with a subfolder for each class, or else one whose files' class is named after it."""
    root = Path(path)
    entries = [] if _is_maildir(root) else _visible(root)
    by_class = {_class_name(entry.name): list(_files_under(entry)) for entry in entries if entry.is_dir()}
    labelled = any(by_class.values())
    if labelled and (loose := [entry.name for entry in entries if not entry.is_dir()]):
        note(f"{name}: skipped files that are in no class's subfolder: {listing(loose, 3)}.")
    documents = [
        Document(str(file), _printable(os.path.join(name, file.relative_to(root))), label)
        for label, files in (by_class.items() if labelled else [(None, list(_files_under(root)))])
        for file in files
    ]
    maildir = _is_maildir(_whole_mailbox(root))
    if not (documents or maildir):
        raise InputError(f"{name} is a folder with no files. Give one that holds texts, mail or tables.")
    some = documents[:: 1 + len(documents) // 20]
    holds_mail = maildir or hints.mail or sum(map(_is_mail, some)) * 2 > len(some)
    # A model of one text that was learned from such folders has read its mail as it is stored.
    as_mail = holds_mail and not (labelled and hints.wants_one_text(MAIL_COLUMNS))
    found = (Messages if as_mail else Texts)(name, documents, hints)
    if not labelled:
        found.class_name = _class_name(_whole_mailbox(Path(os.path.abspath(name))).name)
    return found


def open_mail(file: ByteFile, head: bytes, hints: Hints, spooled: bool) -> Reader:
    emptied = not (head.strip() or spooled or file.suffix in (".eml", ".emlx"))
    found = Messages(file.name, [] if emptied else [Document(file.path, _printable(file.name))], hints)
    if emptied or (is_mbox(head, file.suffix) and not spooled):
        found.class_name = class_named_after(file.name)
    return found


def class_named_after(path: str) -> str:
    """Return the class of a mailbox or a file of lines. Apple Mail exports a mailbox as NAME.mbox/mbox."""
    own = Path(os.path.abspath(SUFFIX.sub("", path)))
    return _class_name(own.parent.name if own.name == "mbox" else re.sub(r"(?i)\.txt$", "", own.name))


def _is_mail(document: Document) -> bool:
    with suppress(InputError, OSError):  # Reading the file will report the fault.
        file = ByteFile(document.path, document.name)
        return is_mail(file.start(2**16), file.suffix)
    return False


def _class_name(name: str) -> str:
    return _printable(re.sub(r"(?i)^\.|\.(mbox|mbx)$", "", name))


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


class Documents(Reader):
    keys: Sequence[str]  # These are the keys of a row's cells.

    def __init__(self, name: str, documents: list[Document], hints: Hints) -> None:
        self.name, self.documents, self.encoding = name, documents, hints.encoding
        self.names = [hints.text_column if hints.wants_one_text(self.keys) else self.keys[0], *self.keys[1:]]
        if documents and documents[0].label is not None:
            self.names, self.label = [*self.names, "label"], len(self.names)

    @abstractmethod
    def _rows(self, document: Document) -> Iterator[tuple[dict[str, str], float]]:
        """Yield each row's cells by column, with the share of the document read so far."""

    def read(self, extent: Extent = None, numbers: Sequence[int] = ()) -> Iterator[Batch]:
        keys = [*self.keys, *["label"] * (self.label is not None), *self.extras]
        rows, size = [], 0
        for done, document in enumerate(self.documents):
            for cells, share in self._rows(document):
                cells["file"] = document.name
                if document.label is not None:
                    cells["label"] = document.label
                rows.append([cells.get(column) for column in keys])
                size += sum(map(len, cells.values()))
                if size >= reader.BATCH_BYTES:
                    yield Batch(self.frame(rows), (done + share) / len(self.documents))
                    rows, size = [], 0
        yield Batch(self.frame(rows), 1)


class Texts(Documents):
    has_header = False
    keys, extras = ("text",), ("file",)

    def _rows(self, document: Document) -> Iterator[tuple[dict[str, str], float]]:
        data = ByteFile(document.path, document.name).start(CELL_BYTES + 1)
        if len(data) > CELL_BYTES:
            raise InputError(
                f"{document.name} is longer than {CELL_BYTES >> 20} MB, the limit for one text. Split it."
            )
        text, encoding = decoded(document.name, data, self.encoding)
        if not self.encoding and encoding != "utf-8":
            note(f"{self.name}: read some files as {encoding}. If that is wrong, give `encoding=`.")
        yield {"text": text}, 1


class Messages(Documents):
    keys, extras = MAIL_COLUMNS, (MESSAGE_ID, "file")
    families = _MAIL_FAMILIES

    def _rows(self, document: Document) -> Iterator[tuple[dict[str, str], float]]:
        mbox = False
        try:
            file = ByteFile(document.path, document.name)
            mbox = is_mbox(file.start(2**12), file.suffix)
            for message, share in mbox_messages(file) if mbox else [(file.start(MESSAGE_BYTES), 1)]:
                yield read_message(message), share
        except FileNotFoundError:  # A mail program renames or moves a message at any time.
            if document.name == self.name:
                raise
        except InputError as error:
            if mbox or len(self.documents) == 1:
                raise
            note(f"{error} It was read as an empty message.")
            yield {}, 1
