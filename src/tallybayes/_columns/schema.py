"""Match the columns of new data to the columns that a model was trained on."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from tallybayes._columns.cells import folded
from tallybayes._columns.table import RowTable, Table
from tallybayes._errors import InputError, listing, note, quoted, suggestion
from tallybayes._types import Name, Names


def match_names(wanted: Iterable[Name], offered: Names) -> dict[Name, Name]:
    """For each wanted name that is on offer, exactly or else in another case, the name offered."""
    exact = set(offered)
    found: dict[Name, Name] = {}
    loose: dict[str, list[Name]] = {}
    wanted = dict.fromkeys(wanted)
    for name in offered:
        if name not in wanted:
            loose.setdefault(folded(str(name)), []).append(name)
    for name in wanted:
        candidates = [name] if name in exact else loose.get(folded(str(name)), [])
        if len(candidates) > 1:
            raise InputError(f"Column {quoted(name)} could be any of {listing(candidates)}. Rename one.")
        if candidates:
            found[name] = candidates[0]
    return found


def find_column(name: Name, offered: Names, purpose: str) -> Name:
    found = match_names([name], offered)
    if not found:
        raise InputError(f"There is no column {quoted(name)} {purpose}. {suggestion(name, offered)}")
    return found[name]


@dataclass(frozen=True)
class Schema:
    names: Names  # every column of the training data, in order
    used: Names  # those that are not ignored
    named: bool

    @cached_property
    def needed(self) -> frozenset[Name]:
        return frozenset(self.used)

    def bind(self, table: Table, owner: str = "the model") -> Table:
        """The table's used columns under the model's names."""
        if table.names == self.used:
            return table
        if table.named:
            found = match_names(self.used, table.names)
            if len(found) == len(self.used):
                return table.renamed(self.used, list(found.values()))
            if isinstance(table, RowTable):
                self._check_keys(table.names, found)
                return table.renamed(self.used, [found.get(name, name) for name in self.used])
            if self.named or found or len(table.names) != len(self.names):
                absent = [name for name in self.used if name not in found]
                raise InputError(
                    f"The data lacks the model's column {listing(absent)}; it has {listing(table.names)}. "
                    "Rename the column, or add it with empty cells."
                )
        if len(table.names) == len(self.used):
            return table.renamed(self.used, table.names)
        if len(table.names) == len(self.names):
            pairs = zip(self.names, table.names, strict=True)
            return table.renamed(self.used, [source for name, source in pairs if name in self.needed])
        raise InputError(
            f"X has {len(table.names)} features, but {owner} is expecting {len(self.names)} features as "
            f"input: {listing(self.names)}. Pass those columns in that order, or pass them by name."
        )

    def _check_keys(self, keys: Names, found: dict[Name, Name]) -> None:
        """An absent key is a missing cell, so a misspelt one would otherwise pass in silence."""
        known = {*found.values(), *self.names}
        absent = [str(name) for name in self.used if name not in found]
        for key in [key for key in keys if key not in known][:8]:
            if not found or difflib.get_close_matches(str(key), absent[:200], cutoff=0.8):
                note(f"The model has no column {quoted(key)}, so it was skipped. {suggestion(key, absent)}")
