"""Lay out a blank model for some data: which family each column gets, and in which block."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

from tallybayes._columns.inference import SAMPLE_ROWS, infer_family, sample_rows
from tallybayes._columns.matrix import SparseTable
from tallybayes._columns.schema import Schema, find_column, match_names
from tallybayes._columns.table import Table, TextTable
from tallybayes._columns.tokens import BUILT_IN
from tallybayes._errors import InputError, listing, note, quoted, require, suggestion
from tallybayes._families import FAMILIES, IGNORE
from tallybayes._families.base import Family
from tallybayes._limits import COLUMNS, NGRAMS
from tallybayes._model.block import Block
from tallybayes._model.model import Model
from tallybayes._model.settings import Settings
from tallybayes._types import Name, Names

DEFAULT_FAMILIES = {SparseTable: "multinomial", TextTable: "text"}  # for inputs that need no inference
_SAMPLE_CELLS = 5_000_000


@dataclass(frozen=True)
class Layout:
    """The options that decide what is counted. Changing one takes the data again."""

    families: Any = None
    levels: Any = None
    ngrams: Any = 1
    tokenizer: Any = None

    def __post_init__(self) -> None:
        if not (self.families is None or isinstance(self.families, str | Mapping)):
            raise InputError("families must be one family's name, or {column: name}.")
        named = self.families.values() if isinstance(self.families, Mapping) else [self.families]
        for name in () if self.families is None else named:
            if name not in (known := [*FAMILIES, IGNORE]):
                raise InputError(f"There is no family {quoted(name)}. {suggestion(name, known)}")
        if self.levels is not None and not (
            isinstance(self.levels, Mapping)
            and all(isinstance(each, Iterable) and not isinstance(each, str) for each in self.levels.values())
        ):
            raise InputError("levels must have the form {column: [values]}.")
        if not (isinstance(self.ngrams, Integral) and 1 <= int(self.ngrams) <= NGRAMS):
            raise InputError(f"ngrams must be a whole number from 1 to {NGRAMS}, not {quoted(self.ngrams)}.")
        if self.tokenizer == "jieba":
            require("rjieba", "jieba")
        elif not (self.tokenizer is None or callable(self.tokenizer)):
            raise InputError(f"tokenizer must be 'jieba' or a function, not {quoted(self.tokenizer)}.")

    def family(self, name: str) -> Family[Any]:
        offered = {"ngrams": int(self.ngrams), "tokenizer": self.tokenizer or BUILT_IN}
        kind = FAMILIES[name]
        return kind(**{field.name: offered[field.name] for field in fields(kind) if field.name in offered})


def _by_column(option: Any, names: Names, purpose: str) -> dict[Name, Any]:
    if not isinstance(option, Mapping):
        return {}
    found = match_names(option, names)
    return {found[key] if key in found else find_column(key, names, purpose): option[key] for key in option}


def inference_rows(columns: int) -> int:
    """The most rows from which families are inferred."""
    return min(SAMPLE_ROWS, max(200, _SAMPLE_CELLS // columns))


def choose_families(table: Table, layout: Layout) -> dict[Name, str]:
    """Each column's family: the one that the user named, or else the one that its cells suggest."""
    everywhere = DEFAULT_FAMILIES.get(type(table))
    if isinstance(layout.families, str):
        everywhere = layout.families
    named = dict.fromkeys(_by_column(layout.levels, table.names, "to give levels to"), "categorical")
    named |= _by_column(layout.families, table.names, "to give a family to")
    if everywhere:
        return dict.fromkeys(table.names, everywhere) | named
    if len(table.names) > COLUMNS:
        raise InputError(f"The data has over {COLUMNS:,} columns, which is the limit. Pass a sparse matrix.")
    sample = table[sample_rows(table.rows, inference_rows(len(table.names)))]
    chosen = {}
    for name in table.names:
        if name in named:
            chosen[name] = named[name]
            continue
        chosen[name], remark = infer_family(name, sample.column(name), may_ignore=table.named)
        if remark:
            note(f"Column {quoted(name)} {remark}. To decide otherwise, name a family for it.")
    return chosen


def plan(table: Table, layout: Layout, settings: Settings, about: dict[str, Any]) -> Model:
    settings = settings.checked()
    if not table.rows or not table.names:
        raise InputError("There are no rows or no columns to learn from. Pass at least one of each.")
    chosen = choose_families(table, layout)
    groups: dict[str, list[Name]] = {}
    # In order of name, so that shards merge whatever the order of their columns.
    for column in sorted(chosen, key=str) if table.named else chosen:
        groups.setdefault(chosen[column], []).append(column)
    groups.pop(IGNORE, None)
    if not groups:
        raise InputError(
            f"No column is left to learn from, since all were left out: {listing(table.names)}. "
            "Name a family for one, or add a column that describes the rows."
        )

    def subset(columns: list[Name]) -> Names:
        # The very same sequence lets a wide matrix see at once that it is wanted whole.
        return table.names if columns == list(table.names) else tuple(columns)

    blocks = []
    for name in sorted(groups):
        family = layout.family(name)
        for columns in [[column] for column in groups[name]] if family.solitary else [groups[name]]:
            blocks.append(Block(family, subset(columns)))
    for column, levels in _by_column(layout.levels, table.names, "to give levels to").items():
        block = next((block for block in blocks if column in block.columns), None)
        if not (block and block.family.declare(block.tally, block.columns.index(column), levels)):
            raise InputError(
                f"Column {quoted(column)} has levels, but its family is {chosen[column]!r}. "
                "Make it 'categorical', or drop its levels."
            )
    used = subset([column for column, name in chosen.items() if name != IGNORE])
    return Model(Schema(table.names, used, table.named), blocks, settings, about)
