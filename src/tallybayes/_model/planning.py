"""Plan a blank model for some data: each column's family and notation, and the blocks that hold them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any

from tallybayes._columns.bags import BAG, column_keys, gathered, is_gathered, nested
from tallybayes._columns.cells import SPREADSHEET_ERRORS
from tallybayes._columns.date_inference import (
    check_has_dates,
    find_date_notation,
    note_unread_dates,
    unread_date,
)
from tallybayes._columns.date_patterns import checked_pattern
from tallybayes._columns.inference import (
    Choice,
    holds_only_numbers,
    infer_family,
    word_weights,
    words_for_missing,
)
from tallybayes._columns.mark_inference import holds_measurements
from tallybayes._columns.notation import PLAIN_NOTATION, Notation, find_notations, read_columns
from tallybayes._columns.schema import Schema, by_column, find_column, match_names
from tallybayes._columns.table import SAMPLE_ROWS, RowTable, SparseTable, Table, TextTable
from tallybayes._columns.tokens import stored_tokenizer, tokenizer_option
from tallybayes._columns.vectors import dimensions_of
from tallybayes._encoders.encoder import Encoder
from tallybayes._errors import InputError, listing, note, quoted, require, suggestion
from tallybayes._families import FAMILIES, IGNORE
from tallybayes._families.base import Family
from tallybayes._families.gridded import Date
from tallybayes._families.meaning import Meaning, texts_of
from tallybayes._families.stop_words import checked_stop_words
from tallybayes._families.text import Characters
from tallybayes._families.vector import Vector
from tallybayes._limits import COLUMNS, NGRAMS
from tallybayes._model.about import MULTILABEL, About
from tallybayes._model.block import Block
from tallybayes._model.encoded import encoded_columns, phrases_as_text
from tallybayes._model.model import Model
from tallybayes._model.settings import Settings
from tallybayes._types import Name, Names

DEFAULT_FAMILIES = {SparseTable: "multinomial", TextTable: "text"}  # These inputs need no inference.
# Where rows are bags, each of these families stands for a family of bags.
_FOR_BAGS = {
    "bag": "bag",
    "multinomial": "bag",
    "bag-bernoulli": "bag-bernoulli",
    "bernoulli": "bag-bernoulli",
}
_SAMPLE_CELLS = 5_000_000
_WORDY = {name for name, family in FAMILIES.items() if not family.reads_numbers} | {IGNORE}


@dataclass(frozen=True)
class CountingOptions:
    """Holds the options that decide what is counted. Changing one takes the data again."""

    families: Any = None
    levels: Any = None
    ngrams: Any = 1
    tokenizer: Any = None
    stop_words: Any = None
    date_format: Any = None
    encoder: Any = None
    tuned: bool = False  # If set, the dates and codes that only tuning can use stay, as optional columns.
    # These columns are no evidence, as IDs are not, unless they have a family.
    ignored: tuple[Name, ...] = ()
    time: Name | None = None  # This column gives the rows' times, and may have a format too.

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
        object.__setattr__(self, "stop_words", checked_stop_words(self.stop_words))
        if not isinstance(self.date_format, Mapping | None):
            raise InputError("date_format must have the form {column: format}.")
        formats = {name: checked_pattern(each) for name, each in (self.date_format or {}).items()}
        object.__setattr__(self, "date_format", formats)
        if not isinstance(self.encoder, Encoder | None):
            object.__setattr__(self, "encoder", Encoder.of(self.encoder, download=True))

    def date_formats(self, columns: Names) -> dict[Name, str]:
        """Return the formats that were given for any of these columns, under their names."""
        found = match_names(self.date_format, columns) if self.date_format else {}
        return {own: self.date_format[name] for name, own in found.items()}

    def text_options(self) -> list[str]:
        """Return the names of the options for texts that are set."""
        given = {"ngrams": self.ngrams != 1, "tokenizer": self.tokenizer, "stop_words": self.stop_words}
        return [name for name, value in (given | {"encoder": self.encoder}).items() if value]

    def family(self, name: str) -> Family[Any]:
        offered = {
            "ngrams": int(self.ngrams),
            "tokenizer": stored_tokenizer(self.tokenizer),
            "stop_words": self.stop_words,
        }
        kind = FAMILIES[name]
        return kind(**{field.name: offered[field.name] for field in fields(kind) if field.name in offered})


def inference_rows(columns: int) -> int:
    """Return the most rows from which the families of so many columns are inferred."""
    return min(SAMPLE_ROWS, max(200, _SAMPLE_CELLS // columns))


def plan(table: Table, options: CountingOptions, settings: Settings, about: About, files: int = 1) -> Model:
    """Return a blank model for a table whose cells are as they were written, in the order of its `files`."""
    settings = settings.checked()
    if not table.rows or not table.names:
        raise InputError("There are no rows or no columns to learn from. Pass at least one of each.")
    table, bag = _with_bag(table, options)
    fixed = _named_families(table, options)
    if bag:
        fixed[bag] = _FOR_BAGS.get(family := fixed.get(bag, "bag"), family)
    sample = table.sample(inference_rows(len(table.names)))
    notations = _notations(sample, fixed, files)
    fixed |= {name: "gaussian" for name, each in notations.items() if each.is_marked and name not in fixed}
    sample = read_columns(sample, notations, strict=False)

    choices = _choices(sample, [name for name in table.names if name not in fixed], files)
    if options.encoder:
        choices |= phrases_as_text(sample, fixed, choices)
    tried = _tried(choices, about) if options.tuned else {}
    _announce(choices, tried)
    plain = fixed | {name: choice.family for name, choice in choices.items()}
    chosen = plain | {name: choice.if_tuned for name, choice in tried.items()}

    schema = _schema(table, sample, chosen, notations, _optional(plain, tried), bag)
    blocks = _blocks(sample, schema.bound, chosen | dict.fromkeys(schema.marked, "categorical"), options)
    missing = {*SPREADSHEET_ERRORS}
    if schema.verbatim:
        missing.update(
            words_for_missing(sample, [name for name in schema.used if name not in schema.verbatim])
        )
    for block in blocks:
        block.tally.declare_missing(missing)
        if isinstance(block.family, Characters) and (choice := tried.get(block.columns[0])):
            block.family = replace(block.family, ngrams=1, counter=choice.counter)
    if options.encoder and (texts := encoded_columns(schema, plain)):
        encoder = options.encoder.measured(text for name in texts for text in texts_of(sample, name))
        meaning, about = Meaning(encoder.dimensions, encoder=encoder), about._replace(encoder=encoder)
        blocks += [Block(meaning, _subset(sample, [name])) for name in texts]
    return Model(schema, blocks, settings, about)


def _notations(sample: Table, named: Mapping[Name, str], files: int) -> dict[Name, Notation]:
    """Return how the columns write their numbers. Marked ones need a named family, or to be measurements."""
    found = find_notations(sample, [name for name in sample.names if named.get(name) not in _WORDY])
    return {
        name: each
        for name, each in found.items()
        if name in named
        or not each.is_marked
        or holds_measurements(name, sample.column(name), each, sample.named, files)
    }


def _optional(plain: Mapping[Name, str], tried: Mapping[Name, Choice]) -> frozenset[Name]:
    """Return the tried columns that data may lack, given their families in the plain model.

    What that model reads stays required if it is text, or if the model might otherwise read nothing.
    """
    alone = all(name in tried for name, family in plain.items() if family != IGNORE)
    return frozenset(name for name in tried if plain[name] == IGNORE or not (alone or plain[name] == "text"))


def _schema(
    table: Table,
    sample: Table,
    chosen: Mapping[Name, str],
    notations: Mapping[Name, Notation],
    optional: frozenset[Name],
    bag: Name | None,
) -> Schema:
    """Return the schema for these families, after a note on each notation that may surprise."""
    if not (used := _subset(table, [name for name in table.names if chosen[name] != IGNORE])):
        raise InputError(
            f"No column is left to learn from, since all were left out: {listing(table.names)}. "
            "Name a family for one, or add a column that describes the rows."
        )
    wordy = (name for name in used if chosen[name] in _WORDY)
    verbatim = frozenset(name for name in wordy if _stays_as_written(name, FAMILIES[chosen[name]], sample))
    kept = {name: each for name, each in notations.items() if chosen[name] != IGNORE and name not in verbatim}
    for name, notation in kept.items():
        notation.announce(name, PLAIN_NOTATION)
    kept = {name: replace(each, doubtful="") for name, each in kept.items()}
    return Schema(table.names, used, table.named, verbatim, kept, optional, bag if bag in used else None)


def _with_bag(table: Table, options: CountingOptions) -> tuple[Table, Name | None]:
    """Gather the keys of rows that are bags of features into one column, but for those that are named."""
    if BAG in table.names and is_gathered(table.column(BAG)):
        return table, BAG
    everywhere = options.families if isinstance(options.families, str) else None
    if not isinstance(table, RowTable) or everywhere not in (None, *_FOR_BAGS):
        return table, None
    named = [*(() if everywhere else options.families or ()), *(options.levels or ()), *options.ignored]
    records = table.sample().records
    columns = column_keys(records)
    asked = everywhere in _FOR_BAGS.values() or (BAG in named and BAG not in table.names)
    if asked and all(nested(cell) is None for cell in records[0].values()):
        columns = set()
    if columns is None:
        return table, None
    columns.update(match_names(named, table.names).values())
    if columns.issuperset(table.names):
        return table, None
    return gathered(table.sample(), [name for name in table.names if name in columns]), BAG


def _subset(table: Table, columns: list[Name]) -> Names:
    """Return the columns as names. The table's own sequence tells a wide matrix that it is wanted whole."""
    return table.names if columns == list(table.names) else tuple(columns)


def _named_families(table: Table, options: CountingOptions) -> dict[Name, str]:
    """Return the families that the user named, or that the table's type implies."""
    everywhere = options.families if isinstance(options.families, str) else DEFAULT_FAMILIES.get(type(table))
    if not everywhere and len(table.names) > COLUMNS:
        raise InputError(f"The data has over {COLUMNS:,} columns, which is the limit. Pass a sparse matrix.")
    named = dict.fromkeys(table.names, everywhere) if everywhere else {}
    named |= (
        dict.fromkeys(match_names(options.ignored, table.names).values(), IGNORE) if options.ignored else {}
    )
    named |= dict.fromkeys(by_column(options.levels, table.names, "to give levels to"), "categorical")
    for name in options.date_format:
        if not match_names([name], [options.time or ""]):  # The times may come apart from the table.
            find_column(name, table.names, "to give a format of dates to")
    named |= dict.fromkeys(dated := options.date_formats(table.names), "date")
    named |= by_column(options.families, table.names, "to give a family to")
    if clash := [name for name in dated if named[name] not in ("date", IGNORE)]:
        raise InputError(
            f"Column {quoted(clash[0])} has a format of dates, but its family is {named[clash[0]]!r}. "
            "Make it 'date', or drop its format."
        )
    return named


def _choices(sample: Table, columns: Names, files: int) -> dict[Name, Choice]:
    """Return the families that the cells suggest."""
    choices = {name: infer_family(name, sample.column(name), sample.named, files) for name in columns}
    for name, choice in choices.items():
        if not sample.named or choice.if_tuned == "date":
            continue
        if example := unread_date(name, sample.column(name), choice.numeric):
            note_unread_dates(name, example, left_out=choice.family == IGNORE)
            choices[name] = choice._replace(remark="")  # It would give another cause.
    if words := word_weights(sample, [name for name, choice in choices.items() if choice.numeric]):
        choices |= dict.fromkeys(words, Choice("multinomial"))
        note(
            f"{len(words):,} columns are nearly all zero, so they are read as the weights of words, by the "
            "family 'multinomial'. To decide otherwise, name a family."
        )
    return choices


def _tried(choices: Mapping[Name, Choice], about: About) -> dict[Name, Choice]:
    """Return the columns that tuning tries with another family. For several labels, those are identifiers."""
    tried = {name: choice for name, choice in choices.items() if choice.if_tuned}
    if about.estimator != MULTILABEL:
        return tried
    return {name: own for name, own in tried.items() if own.if_tuned != "date" and own.family != "text"}


def _announce(choices: Mapping[Name, Choice], tried: Mapping[Name, Choice]) -> None:
    """Note the choices that may surprise."""
    for name, choice in choices.items():
        if name not in tried and choice.remark:
            is_identifier = choice.family == IGNORE and choice.if_tuned == "characters"
            tuning = " A tuned model would try it." if is_identifier else ""
            note(f"Column {quoted(name)} {choice.remark}. {choice.advice}{tuning}")
        elif name in tried and choice.counter:
            note(
                f"In column {quoted(name)}, a number is left out: it follows the order of the rows. "
                f"{choice.advice}"
            )


def _stays_as_written(name: Name, family: type[Family[Any]], sample: Table) -> bool:
    """Say whether a column of words keeps its spelling. 1,000 is a number, but 10% keeps its unit."""
    return family.reads_text or not holds_only_numbers(sample.column(name))


def _blocks(sample: Table, used: Names, chosen: Mapping[Name, str], options: CountingOptions) -> list[Block]:
    groups: dict[str, list[Name]] = {}
    # Columns go in order of name, so that shards merge whatever the order of theirs.
    for column in sorted(used, key=str) if sample.named else used:
        groups.setdefault(chosen[column], []).append(column)
    blocks = []
    for name, columns in sorted(groups.items()):
        family = options.family(name)
        if isinstance(family, Date):
            given = options.date_formats(columns)
            for each in columns:
                check_has_dates(each, sample.column(each))
                notation = find_date_notation(each, sample.column(each), sample, given.get(each, ""))
                blocks.append(Block(Date(notation), _subset(sample, [each])))
        elif isinstance(family, Vector):
            for each in columns:
                vector = Vector(dimensions_of(each, sample.column(each)))
                blocks.append(Block(vector, _subset(sample, [each])))
        elif family.one_column_per_block:
            blocks += [Block(family, _subset(sample, [each])) for each in columns]
        else:
            blocks.append(Block(family, _subset(sample, columns)))
    for column, levels in by_column(options.levels, sample.names, "to give levels to").items():
        block = next((block for block in blocks if column in block.columns), None)
        if not (block and block.family.declare(block.tally, block.columns.index(column), levels)):
            raise InputError(
                f"Column {quoted(column)} has levels, but its family is {chosen[column]!r}. "
                "Make it 'categorical', or drop its levels."
            )
    return blocks


def text_options(model: Model) -> dict[str, Any]:
    """Return the `ngrams`, `tokenizer` and `stop_words` of a model's texts, as constructors take them."""
    families: list[Any] = [block.family for block in model.blocks if getattr(block.family, "tokenizer", None)]
    if not families:
        return {}
    lengths = [getattr(family, "ngrams", 1) for family in families]
    return {
        "ngrams": min(lengths) if model.label_tuning else max(lengths),  # Tuning raises that of words to 2.
        "tokenizer": tokenizer_option(families[0].tokenizer),
        "stop_words": list(families[0].stop_words) or None,
    }


def declared_levels(model: Model) -> dict[Name, list[str]]:
    """Return the full set of values of each column that was given one."""
    return {block.columns[j]: values for block in model.blocks for j, values in block.tally.levels().items()}
