"""A term that asks of each cell only whether it is filled."""

from typing import Any

from tallybayes._columns.cells import is_unticked
from tallybayes._columns.table import Table
from tallybayes._terms.lookup import Index, Lookup
from tallybayes._types import Name

BLANK, FILLED = "(blank)", "(filled)"


class PresenceIndex(Index):
    """Has just the keys BLANK and FILLED."""

    def find(self, value: Any) -> int:
        return self.exact[BLANK if is_unticked(value) else FILLED]


class Filled(Lookup):
    def _shown(self, cell: Any) -> Any:
        return BLANK if is_unticked(cell) else cell

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        return {}
