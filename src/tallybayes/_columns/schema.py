"""Match the columns of new data to a model's, and read their cells as the model read its own."""

import difflib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from tallybayes._columns.bags import gathered
from tallybayes._columns.cells import folded
from tallybayes._columns.column import ArrayColumn
from tallybayes._columns.messages import MESSAGE_CELLS, with_mail_cells
from tallybayes._columns.notation import PLAIN_NOTATION, Notation, find_notations, mark_column, read_columns
from tallybayes._columns.table import RowTable, Table
from tallybayes._errors import InputError, listing, note, quoted, suggestion
from tallybayes._mail.columns import CONTENT_COLUMNS, MESSAGE
from tallybayes._types import Name, Names


def match_names(wanted: Iterable[Name], offered: Names) -> dict[Name, Name]:
    """Map each wanted name that is on offer, exactly or else in another case, to the name offered."""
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


def by_column(option: Any, offered: Names, purpose: str) -> dict[Any, Any]:
    """Return an option of the form {column: value} under the names on offer. Any other form gives {}."""
    if not isinstance(option, Mapping):
        return {}
    found = match_names(option, offered)
    return {found[key] if key in found else find_column(key, offered, purpose): option[key] for key in option}


@dataclass(frozen=True)
class Schema:
    """A schema lists a model's columns, and says how their cells are read."""

    names: Names  # These are all the columns of the training data, in order.
    used: Names  # These are the columns that are not ignored.
    named: bool
    verbatim: frozenset[Name] = frozenset()  # These used columns hold words, so 10% stays as written.
    # Only columns whose numbers were not written plainly have a notation.
    notations: Mapping[Name, Notation] = field(default_factory=dict)
    optional: frozenset[Name] = frozenset()  # New data may lack these used columns.
    bag: Name | None = None  # This column gathers all the keys that are not columns.

    @cached_property
    def needed(self) -> frozenset[Name]:
        return frozenset(self.used)

    @cached_property
    def marked(self) -> dict[Name, Name]:
        """Map each column that binding adds for marks, such as CR and DR, to the column that has them."""
        return (
            {mark_column(name): name for name in self.used if self.notations.get(name, PLAIN_NOTATION).marks}
            if self.notations
            else {}
        )

    @cached_property
    def bound(self) -> Names:
        """Return the columns of a bound table, which are those that blocks may read."""
        return (*self.used, *self.marked) if self.marked else self.used

    def inputs(self, read: Iterable[Name]) -> Names:
        """Return the input columns behind some evidence, given what it reads. They share it equally.

        So a pair gives half to each of its columns, and a date's part or a mark gives all to its own.
        """
        return tuple({self.marked.get(name, name): None for name in read})

    def bound_as(self, name: Name) -> Names:
        """Return the columns of a bound table that hold an input column's cells: itself, and any marks."""
        return (name, mark_column(name)) if mark_column(name) in self.marked else (name,)

    @cached_property
    def required(self) -> Names:
        """Return the columns that a frame or a file must have."""
        return () if self.bag else self._used_except(self.optional)

    @cached_property
    def _numeric(self) -> Names:
        return self._used_except(self.verbatim)

    @cached_property
    def reads_mail(self) -> bool:
        """Whether the columns are those of mail, so that a whole message stands for them all."""
        return self.named and all(name in self.names for name in CONTENT_COLUMNS)

    @property
    def uses_message(self) -> bool:
        """Whether the model reads mail, and does not ignore the column that holds a message as one text."""
        return self.reads_mail and MESSAGE in self.needed

    def with_mail_read(self, table: Table) -> Table:
        """Return a table with mail's columns in place of a column of messages, if the model reads mail."""
        if not self.reads_mail:
            return table
        if not table.named and len(table.names) == 1:
            table = table.renamed((MESSAGE,), table.names)
        names = match_names(MESSAGE_CELLS, table.names) if table.named else {}
        return with_mail_cells(table, names) if MESSAGE in names else table

    def _used_except(self, columns: Collection[Name]) -> Names:
        return tuple(name for name in self.used if name not in columns) if columns else self.used

    def bind(self, table: Table, owner: str = "the model") -> Table:
        """Return the table's used columns under the model's names, with their numbers made plain.

        Marks that are evidence follow in columns of their own. Binding a table again changes nothing.
        """
        if self.marked and table.names == self.bound:
            return table
        table = self.select(table, owner)
        if not (notations := self._numeric and find_notations(table, self._numeric, self.notations)):
            return table
        for name, notation in notations.items():
            notation.announce(name, self.notations.get(name, PLAIN_NOTATION))
        table = read_columns(table, notations)
        return table.renamed(self.bound, self.bound) if self.marked else table

    def select(self, table: Table, owner: str = "the model") -> Table:
        """Return the table's used columns under the model's names, with their cells as written."""
        table = self.with_mail_read(table)
        if self.bag and table.named:
            return gathered(table, self.names).renamed(self.used, self.used)
        if table.names == self.used:
            return table
        if not table.named and len(table.names) == len(self.used):
            # This costs nothing, however wide a sparse matrix is.
            return table.renamed(self.used, table.names)
        sources = self._sources(table, owner)
        table = table.renamed(
            self.used if len(sources) == len(self.used) else tuple(sources), tuple(sources.values())
        )
        if len(sources) < len(self.used):
            empty = ArrayColumn(np.full(table.rows, np.nan))
            table = table.replaced({name: empty for name in self.used if name not in sources})
            table = table.renamed(self.used, self.used)
        return table

    def _sources(self, table: Table, owner: str) -> dict[Name, Name]:
        """Map each used column that the table has, in order, to the table's name for it."""
        if table.named:
            found = match_names(self.used, table.names)
            if isinstance(table, RowTable):
                if len(found) < len(self.used):
                    self._check_keys(table.names, found)
                return {name: found.get(name, name) for name in self.used}
            if not (absent := [name for name in self.required if name not in found]) and found:
                return found
            if self.named or found or len(table.names) != len(self.names):
                raise InputError(
                    f"The data lacks the model's column {listing(absent or self.used)}; it has "
                    f"{listing(table.names)}. Rename the column, or add it with empty cells."
                )
        for names in (self.names, self.required):
            if len(names) == len(table.names):
                pairs = zip(names, table.names, strict=True)
                return {name: source for name, source in pairs if name in self.needed}
        raise InputError(
            f"X has {len(table.names)} features, but {owner} is expecting {len(self.names)} features as "
            f"input: {listing(self.names)}. Pass those columns in that order, or pass them by name."
        )

    def _check_keys(self, keys: Names, found: dict[Name, Name]) -> None:
        """Note the keys that look misspelt. They would pass in silence, as an absent key is only missing."""
        known = {*found.values(), *self.names}
        absent = [str(name) for name in self.used if name not in found]
        for key in [key for key in keys if key not in known][:8]:
            if not found or difflib.get_close_matches(str(key), absent[:200], cutoff=0.8):
                note(f"The model has no column {quoted(key)}, so it was skipped. {suggestion(key, absent)}")

    def without(self, columns: Collection[Name]) -> Self:
        """Return this schema with some more columns ignored."""
        return replace(
            self,
            used=self._used_except(columns),
            verbatim=self.verbatim.difference(columns),
            notations={name: each for name, each in self.notations.items() if name not in columns},
            optional=self.optional.difference(columns),
        )

    def merged(self, other: "Schema") -> Self:
        """Return a schema that reads the data of both. They must use the same columns."""
        if other is self:
            return self
        verbatim, notations = self.verbatim | other.verbatim, {**other.notations, **self.notations}
        if clash := sorted(verbatim.intersection(notations), key=str):
            raise InputError(
                f"The models cannot be merged: one counted the column {listing(clash)} as numbers, and the "
                "other as it was written. Name the column's family for both or for neither."
            )
        notations = {
            name: each.merged(name, other.notations.get(name, each)) for name, each in notations.items()
        }
        return replace(self, verbatim=verbatim, notations=notations, optional=self.optional | other.optional)

    def stored(self) -> dict[str, Any]:
        """Return what a model file holds of the schema besides the columns' names, as JSON."""
        return {
            "verbatim": sorted(self.verbatim, key=str),
            "notations": [[name, *self.notations[name].stored()] for name in sorted(self.notations, key=str)],
            "optional": sorted(self.optional, key=str),
            "bag": self.bag,
        }

    @classmethod
    def restored(cls, names: Names, read: Names, named: bool, stored: Any) -> Self:
        """Read what `stored` returned, for blocks that `read` some columns, or raise ValueError."""
        notations = {name: Notation.restored(*fields) for name, *fields in stored["notations"]}
        verbatim, optional = frozenset(stored["verbatim"]), frozenset(stored["optional"])
        used = names
        if read is not names:  # A sparse matrix has too many columns to list.
            added = {mark_column(name) for name, each in notations.items() if each.marks}
            own = set(read) - added
            used = tuple(name for name in names if name in own)
            if len(used) < len(own) or not used or not added.isdisjoint(names):
                raise ValueError("its blocks do not match its columns")
            used = names if len(used) == len(names) else used
        if ({*verbatim, *notations, *optional, stored["bag"]} - {None}).difference(used):
            raise ValueError("its schema names a column that it does not use")
        if not verbatim.isdisjoint(notations):
            raise ValueError("its schema gives a notation to a column of words")
        return cls(names, used, named, verbatim, notations, optional, stored["bag"])
