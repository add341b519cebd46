"""Put mail's cells in place of whole messages, and give each message its ID."""

from collections.abc import Mapping
from typing import Any

from tallybayes._columns.column import Column
from tallybayes._columns.fingerprints import digest_of_cells
from tallybayes._columns.table import Table
from tallybayes._mail.columns import MAIL_COLUMNS, MESSAGE, MESSAGE_ID, is_message
from tallybayes._types import Name

MESSAGE_CELLS = (*MAIL_COLUMNS, MESSAGE_ID)


def read_message(message: Any) -> dict[str, str]:
    """Return a whole message's cells. The reader is imported here, so that only mail waits for it."""
    from tallybayes._mail.cells import message_cells

    return message_cells(message)


def with_mail_cells(table: Table, names: Mapping[Name, Name]) -> Table:
    """Return a table with all of mail's columns, which are filled from each whole message in `message`.

    `names` has the table's own name for each of those columns that it has. Any other text stays as it is.
    """
    written = table.texts(names[MESSAGE])
    read = {row: read_message(cell) for row, cell in enumerate(written) if is_message(cell)}
    columns: dict[Name, Column] = {}
    for name in MESSAGE_CELLS if read else (name for name in MAIL_COLUMNS if name not in names):
        given = table.texts(names[name]) if name in names else [None] * table.rows
        cells = [read[row][name] if row in read else cell for row, cell in enumerate(given)]
        columns[name] = Column(cells)
    return table.replaced(columns) if columns else table


def message_key(cells: Mapping[Any, Any]) -> str:
    """Return a message's ID, which is of all its cells, since mail programs reuse and omit Message-IDs."""
    return f"message-{digest_of_cells([cells.get(name) for name in MESSAGE_CELLS])}"
