"""Cells as formulas, read as the library reads them."""

import math
from collections.abc import Callable
from typing import Any

from tallybayes._columns.amounts import Support
from tallybayes._export import formulas as f
from tallybayes._export.dates import Moment, read_date
from tallybayes._export.formulas import Formula
from tallybayes._export.spellings import Spellings
from tallybayes._types import Name


class CellFormulas:
    def __init__(self) -> None:
        self.faults: dict[tuple[object, ...], Formula] = {}  # the conditions under which a cell is refused
        self.texts: set[str] = set()  # the columns whose spelling matters
        self._dates: dict[tuple[Name, bool | None], Moment] = {}

    def number(
        self,
        column: Name,
        limit: float,
        support: Support | None = None,
        flags: bool = False,
        lenient: bool = False,
    ) -> Formula:
        """A word is infinity, which is refused unless the column is `lenient`."""
        x = f.number(column, flags)
        fault = (abs(x) > limit) & (abs(x) < math.inf) if lenient else abs(x) > limit
        if support:
            excludes: Callable[[Any], Any] = support.excludes  # a comparison, which a formula can make too
            fault |= excludes(x)
        self.faults[column, limit, support, flags, lenient] = fault
        return x

    def category(self, column: Name, spellings: Spellings) -> Formula:
        self.texts.add(str(column))
        return f.category(column, spellings)

    def date(self, column: Name, day_first: bool | None, lenient: bool) -> Moment:
        self.texts.add(str(column))
        if (column, day_first) not in self._dates:
            self._dates[column, day_first] = read_date(column, day_first)
        moment = self._dates[column, day_first]
        if not lenient:
            self.faults[column, day_first] = moment.unreadable
        return moment
