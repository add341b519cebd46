"""Rewrite numbers as people spell them (1.234,5 or (12) or $1,200) into plain ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from .._errors import CellError, listing, note, quoted

UNIT = r"[$€£¥￥%]|元|°[CF]|\b(?:USD|EUR|GBP|CNY)| (?:[kmµ]?[gm]|cm|ms|s|min|h|m?[lL]|k?Hz|V|k?Wh?|[kMG]B)$"
LOOKALIKES = {chr(0xFF10 + digit): str(digit) for digit in range(10)} | {
    "．": ".", "，": ",", "－": "-", "＋": "+", "−": "-", "–": "-", "’": "'",
    "\u00a0": " ", "\u202f": " ", "\u2009": " ",
}  # fmt: skip
# Digits and what may surround them: a quick way to pass over columns of words.
NUMBERLIKE = r"^[^a-zA-Z0-9０-９]{0,4}(?:[A-Z]{3} ?)?[0-9０-９][^a-df-zA-DF-Z]*[a-zA-Z]{0,3}\s*$"
OTHER_MARK = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    """A number with this decimal mark. Groups of two digits are the Indian style."""
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{OTHER_MARK[mark]} '][0-9]{{3}})+"
    if mark == ".":
        grouped += r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    return rf"^[-+]?(?:(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?$"


def _bare(cells: pl.Series, unit: str | None) -> pl.Series:
    """Without the unit, and with a plain minus sign in front."""
    cells = cells.str.replace_many(LOOKALIKES)
    if unit:
        cells = cells.str.replace(unit, "", literal=True)
    return cells.str.strip_chars().str.replace(r"^(?:\( ?(.*?) ?\)|(.+)-|- (.+))$", "-${1}${2}${3}")


@dataclass(frozen=True)
class Notation:
    """How one column spells its numbers."""

    mark: str
    unit: str | None
    ambiguous: str | None = None  # a cell that the other mark would fit as well

    def rewrite(self, cells: pl.Series) -> pl.Series:
        """Plain numbers. Other cells stay as they are, for whoever reads the column to judge."""
        bare, fits = cells, cells.str.contains(_pattern(self.mark))
        if not fits.all():
            bare = _bare(cells, self.unit)
            fits = bare.str.contains(_pattern(self.mark))
            self._check_mark(cells, ~fits & bare.str.contains(_pattern(OTHER_MARK[self.mark])))
        plain = bare.str.replace_many({OTHER_MARK[self.mark]: "", " ": "", "'": "", self.mark: "."})
        return plain.zip_with(fits.fill_null(False), cells)

    def announce(self, name: str, column: str) -> None:
        place = f"{name}, column {quoted(column)}"
        if self.ambiguous:
            note(
                f"{place}: {quoted(self.ambiguous)} is ambiguous, and was read as "
                f"{self.rewrite(pl.Series([self.ambiguous]))[0]}. "
                "If that is wrong, save the numbers with a decimal point and no thousands marks."
            )
        if self.unit:
            note(f"{place}: read as numbers, without {quoted(self.unit.strip())}.")

    def _check_mark(self, cells: pl.Series, contrary: pl.Series) -> None:
        for row in contrary.arg_true().head(1):
            raise CellError(
                cells.name,
                row,
                f"{quoted(cells[row])} does not fit the column's other numbers, whose decimal mark is "
                f"{self.mark!r}. Write them all in one way.",
            )


@dataclass(frozen=True)
class _Evidence:
    unit: str | None
    marks: str  # the decimal marks that fit the most cells
    plain: bool  # whether every number reads as it stands
    example: str | None  # a cell whose value depends on the mark


def _evidence(cells: pl.Series) -> _Evidence | None:
    """What a column shows of its notation, if it is one of numbers."""
    cells = cells.drop_nulls().unique(maintain_order=True)
    digits = cells.filter(cells.str.contains("[0-9０-９]"))
    units = digits.str.replace_many(LOOKALIKES).str.strip_chars().str.extract(UNIT, 0).drop_nulls().unique()
    if len(units) > 1 or len(cells) - len(digits) > max(3, len(digits) // 10):
        return None
    unit = units[0] if len(units) else None
    bare = _bare(digits, unit)
    point, comma = (bare.str.contains(_pattern(mark)) for mark in ".,")
    numbers = point | comma
    if (~numbers).sum() > max(1 if len(digits) > 4 else 0, len(digits) // 10):
        return None
    lead = int(point.sum()) - int(comma.sum())
    return _Evidence(
        unit,
        marks="." if lead > 0 else "," if lead < 0 or (point != comma).any() else ".,",
        plain=not digits.filter(numbers).str.strip_chars().cast(pl.Float64, strict=False).has_nulls(),
        example=next(iter(digits.filter(numbers & bare.str.contains("[.,]")).head(1)), None),
    )


def find_notations(name: str, sample: pl.DataFrame, columns: Sequence[str], mark: str) -> dict[str, Notation]:
    """The notation of each column that needs rewriting. `mark` is the decimal mark if no cell tells."""
    if not columns or not sample.height:
        return {}
    # All columns as one, since a call for each is slow in a wide table.
    cells = pl.concat([sample[column] for column in columns], rechunk=True).str.strip_chars()

    def columns_with(found: pl.Series) -> list[str]:
        return [columns[index] for index in np.unique(found.arg_true().to_numpy() // sample.height)]

    plain = cells.cast(pl.Float64, strict=False).is_not_null()
    spelled = columns_with(~plain & cells.str.contains(NUMBERLIKE))
    found = {column: seen for column in spelled if (seen := _evidence(sample[column])) and not seen.plain}
    if not found and mark == ".":
        return {}

    told = {seen.marks for seen in found.values()} - {".,"}
    pointed = set(columns_with(plain & cells.str.contains(".", literal=True)))
    decimal = set(columns_with(plain & cells.str.contains(r"\.") & ~cells.str.contains(_pattern(","))))
    told |= {"."} if decimal else set()
    sure = len(told) == 1
    mark = told.pop() if sure else mark
    # A column such as 1.250, 980, 12.400 reads as it stands, but not beside decimal commas.
    grouped = [column for column in columns if column in pointed - decimal and column not in found]
    if mark == "," and sure:
        # Columns of whole numbers too, in which 1.250 may yet appear.
        rest = [column for column in columns_with(plain) if column not in decimal and column not in found]
        found |= {column: seen for column in rest if (seen := _evidence(sample[column]))}
    elif mark == "," and grouped:
        note(
            f"{name}: the points in {listing(grouped)} were read as decimal points. "
            "If they set apart thousands, remove them."
        )

    return {
        column: Notation(mark, seen.unit, seen.example)
        if seen.marks == ".,"
        else Notation(seen.marks, seen.unit)
        for column, seen in found.items()
    }
