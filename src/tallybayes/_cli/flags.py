"""Define the groups of flags and the flags that commands share, and name them in messages."""

import functools
import inspect
import re
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, fields, is_dataclass
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand, TyperGroup

from tallybayes._errors import InputError, listing

_SPELLINGS = {"families": "family", "class_name": "class", "thresholds": "threshold", "cells": "set"}
_METHODS = {
    "`NaiveBayes`": "--no-tune",
    "`blank()`": "--like MODEL",
    "`choose_threshold`": "`tallybayes threshold`",
}
_TEXTS = (str, str | None, list[str], list[str] | None)
ALARM_STATUS = 3  # A check that was asked for has failed. The statuses 1 and 2 are errors.
_options: set[str] = set()  # This gathers the options of all the commands.


def _jobs(count: int) -> int:
    if count == 0:
        raise InputError("--n-jobs cannot be 0. Give a number of threads, or -1 for all.")
    return count


ModelFile = Annotated[str, Argument(metavar="MODEL", help="A model file.")]
Data = Annotated[list[str], Argument(metavar="DATA", help="Files or folders; - is standard input.")]
OptionalData = Annotated[
    list[str] | None, Argument(metavar="DATA", help="Files or folders; - is standard input.")
]
ModelOut = Annotated[str, Option("-o", "--output", metavar="MODEL", help="The model file to write.")]
OtherModelOut = Annotated[
    str | None, Option("-o", "--output", metavar="MODEL", help="Write here, and leave MODEL as it is.")
]
RowsOut = Annotated[
    str | None, Option("-o", "--output", metavar="FILE", help="A .csv, .tsv, .jsonl or .parquet to write.")
]
Raw = Annotated[bool, Option("--raw", help="Leave text that a spreadsheet would run as it is.")]
Keep = Annotated[list[str] | None, Option(metavar="COL", help="Copy this column to the output.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
FoldCount = Annotated[int | None, Option(min=2, max=1000, metavar="N", help="Folds. [default: 5]")]
Positive = Annotated[str | None, Option(metavar="CLASS", help="The class to find, such as spam.")]
MinCount = Annotated[
    float | None, Option(min=0, metavar="N", help="Drop words counted fewer times than this.")
]
Jobs = Annotated[
    int, Option("--n-jobs", metavar="N", callback=_jobs, help="The number of threads; -1 is all cores.")
]


def _text(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help)


@dataclass(frozen=True)
class FileOptions:
    """Holds the flags that say how files are read."""

    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row holds names.")
    ] = None
    delimiter: Annotated[str | None, _text("CHAR", "The character between cells, if not guessed.")] = None
    encoding: Annotated[str | None, _text("NAME", "The text encoding, if not guessed.")] = None
    sheet: Annotated[str | None, _text("NAME", "The sheet of a workbook.")] = None
    scheduler: Annotated[
        str | None, _text("ADDRESS", "Let this Dask scheduler's workers read the files.")
    ] = None


@dataclass(frozen=True)
class Labelling(FileOptions):
    """Holds the flags that say how files are read, and where their labels are."""

    label: Annotated[str | None, _text("COL", "The label column, by name or position. [default: label]")] = (
        None
    )
    class_name: Annotated[str | None, _text("NAME", "The class of every row.", "--class")] = None
    label_separator: Annotated[str | None, _text("TEXT", "What stands between a row's several labels.")] = (
        None
    )
    weight: Annotated[str | None, _text("COL", "A column of sample weights.")] = None
    id: Annotated[str | None, _text("COL", "A column of IDs, by which each row counts once.")] = None


@dataclass(frozen=True)
class Planning:
    """Holds the flags that decide what a new model counts."""

    families: Annotated[
        list[str] | None,
        _text("COL=NAME", "A column's family; NAME alone sets all.", "--family"),
    ] = None
    tune: Annotated[
        bool | None,
        Option("--tune/--no-tune", help="Tune, or give the textbook model. [default: tune 60 rows or more]"),
    ] = None
    levels: Annotated[list[str] | None, _text("COL=A,B,...", "A column's full set of values.")] = None
    ngrams: Annotated[
        int | None, _text("N", "The longest run of words, or characters, in a token. [default: 1]")
    ] = None
    tokenizer: Annotated[str | None, _text("jieba", "Cut Chinese into words with jieba.")] = None
    stop_words: Annotated[str | None, _text("FILE", "Words to leave out of texts, one on each line.")] = None
    encoder: Annotated[
        str | None, _text("NAME", "Also read texts for their meaning, with a sentence-transformers model.")
    ] = None
    date_format: Annotated[
        list[str] | None, _text("COL=FORMAT", "How a column writes its dates, such as %y%m%d.")
    ] = None
    group: Annotated[
        str | None, _text("COL", "Hold out together the rows that share this column's value.")
    ] = None
    time: Annotated[str | None, _text("COL", "Hold out the rows that are later by this column.")] = None
    half_life: Annotated[
        str | None, _text("SPAN", "Halve a row's weight for each such span of --time, as 90d.")
    ] = None


def _share(help: str) -> Any:
    return Option(metavar="P", help=help)


@dataclass(frozen=True)
class Budgeting:
    """Holds the flags of a budget."""

    positive: Positive = None
    max_fpr: Annotated[float | None, _share("Flag at most this share of the other rows.")] = None
    min_precision: Annotated[float | None, _share("Be right about this share of the flagged rows.")] = None
    min_recall: Annotated[float | None, _share("Find this share of the positive rows.")] = None
    min_accuracy: Annotated[float | None, _share("Be right this often, and call the rest unsure.")] = None


@dataclass(frozen=True)
class Estimating:
    """Holds the settings that decide the probabilities."""

    alpha: Annotated[float | None, _text("X", "Smoothing; 0 is maximum likelihood. [default: 1]")] = None
    prior_alpha: Annotated[float | None, _text("X", "Smoothing of the class prior. [default: 0]")] = None
    priors: Annotated[str | None, _text("CLASS=P,...", "The class priors, or 'uniform'.")] = None


@dataclass(frozen=True)
class Deciding(Estimating):
    """Holds the settings that decide the probabilities and the prediction."""

    costs: Annotated[str | None, _text("FILE", "A CSV with the columns true, predicted, cost.")] = None
    thresholds: Annotated[
        list[str] | None, _text("CLASS=P", "Predict this class from this probability up.", "--threshold")
    ] = None
    min_confidence: Annotated[str | None, _text("P", "Answer 'unsure' below this probability.")] = None
    unsure: Annotated[str | None, _text("LABEL", "The answer for such a row. [default: unsure]")] = None


@dataclass(frozen=True)
class AllSettings(Deciding):
    """Holds all the settings, with those that only training takes."""

    ddof: Annotated[float | None, _text("N", "Variances divide by n - ddof. [default: 1]")] = None


@dataclass(frozen=True)
class TypedRow:
    """Holds the flags that give one row in place of DATA."""

    cells: Annotated[
        list[str] | None, _text("COL=VALUE", "One cell of a row, in place of DATA.", "--set")
    ] = None
    text: Annotated[str | None, _text("TEXT", "A text to classify, in place of DATA.", "--text")] = None


@dataclass(frozen=True)
class Explaining:
    """Holds the flags that say which row of DATA to explain, and how."""

    row: Annotated[int | None, Option(min=1, metavar="N", help="The row of DATA, counted from 1.")] = None
    steps: Annotated[bool, Option("--steps", help="Show the calculation as a textbook would.")] = False
    markdown: Annotated[bool, Option("--markdown", help="Show those steps as Markdown.")] = False
    top: Annotated[
        int, Option(min=1, metavar="N", help="How many factors to list; with --steps, how many classes.")
    ] = 15
    why: Annotated[
        list[str] | None, Option(metavar="LABEL", help="Of a multi-label model, a label to explain.")
    ] = None


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer a flag for each field of a parameter that is one of the groups above."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        each.name: each.annotation for each in parameters if is_dataclass(each.annotation)
    }

    @functools.wraps(command)
    def run(**flags: Any) -> None:
        grouped = {name: kind(*(flags.pop(f.name) for f in fields(kind))) for name, kind in groups.items()}
        command(**flags, **grouped)

    flat = [each for each in parameters if each.name not in groups]
    flat += [each for kind in groups.values() for each in inspect.signature(kind).parameters.values()]
    flat.sort(key=lambda each: each.name in FileOptions.__annotations__)  # The help lists these last.
    flat = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in flat]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    _options.update(run.__annotations__)
    return run


def _converted(flag: Any, is_text: bool, ctx: Any, value: Any) -> Any:
    """Return a flag's value, without asking Typer about a default, a switch or a text, which need no work."""
    if value is flag.default and not flag.required:
        return value
    if flag.callback is None and (isinstance(value, bool) or (is_text and value)):
        return list(value) if isinstance(value, tuple) else value
    return type(flag).process_value(flag, ctx, value)


class _ConvertingLittle:
    """Spares most runs the import of Pydantic, with which recent releases of Typer convert every flag."""

    callback: Any

    def get_params(self, ctx: Any) -> list[Any]:
        flags = super().get_params(ctx)  # type: ignore[misc]
        for flag in flags:
            if hasattr(flag, "get_runtime_param"):
                hint = getattr(self.callback.__annotations__.get(flag.name), "__origin__", None)
                flag.process_value = functools.partial(_converted, flag, hint in _TEXTS)
        return flags


class Commands(_ConvertingLittle, TyperGroup):
    """Holds all the commands."""


class StrictCommand(_ConvertingLittle, TyperCommand):
    """Refuses a flag of one value that is given two, of which the parser would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        rest = super().parse_args(ctx, [*args])
        single = [each for each in self.params if each.param_type_name == "option" and not each.multiple]
        # The flags are parsed again by a copy of the command, in which every one may be repeated.
        lenient = copy(self)
        lenient.params = [*map(copy, self.params)]
        for each in lenient.params:
            each.multiple = True
        found = lenient.make_parser(ctx).parse_args([*args])[0]
        for flag in single:
            if len(values := dict.fromkeys(found.get(flag.name) or ())) < 2:
                continue
            if flag.secondary_opts:
                raise InputError(f"{flag.opts[0]} and {flag.secondary_opts[0]} are both given. Give one.")
            raise InputError(f"{flag.opts[-1]} is given more than once: {listing(values)}. Give it once.")
        return rest


def given(group: Any) -> dict[str, Any]:
    """Return the flags of a group that were given."""
    return {name: value for name, value in vars(group).items() if value is not None and value != []}


def refuse(flags: dict[str, Any], reason: str) -> None:
    """Raise for the first of these flags that was given. False stands for one such as --no-header."""
    for name, value in flags.items():
        if value is not None and value != []:
            raise InputError(f"--{'no-' * (value is False)}{_spelling(name)} {reason}. Leave it out.")


def _spelling(option: str) -> str:
    return _SPELLINGS.get(option, option).replace("_", "-")


def as_flags(message: str) -> str:
    """Return a message with flags in place of the options that it names, such as `header=False`."""

    def flag(match: re.Match[str]) -> str:
        option, value = match.groups()
        if option not in _options:
            return match[0]
        if value == "False":
            return f"--no-{_spelling(option)}"
        return f"--{_spelling(option)} {'' if value == 'True' else value}".rstrip()

    for method, command in _METHODS.items():
        message = message.replace(method, command)
    return re.sub(r"`(\w+)=([^`]*)`", flag, message)
