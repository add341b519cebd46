"""Tell numbers with marks that are measurements, such as Rs 500, from codes, such as A123 and Room 12."""

import re
from functools import cache

import numpy as np

from tallybayes._columns.column import Column
from tallybayes._columns.identifiers import are_long_codes, is_amount_name, is_code_name
from tallybayes._columns.inference import FEW, LEADING_ZERO, infer_family
from tallybayes._columns.marks import Mark, taken_apart
from tallybayes._columns.notation import Notation
from tallybayes._limits import MAGNITUDE
from tallybayes._types import Array, Name

# CLDR writes these currencies before a number in two or more Latin letters. To look them up would mean
# reading every locale, so a test checks them against it.
CURRENCY_SYMBOLS = frozenset(
    "Afl Ar B/ Br Bs BsS Cg FBu FC FCFA FG Fdj Gs Ksh Le MK MTn NAf Nfk Nu "  # noqa: SIM905
    "RF RM Rf Rp Rs S/ SR TSh UM USh VT kr zł".split()
)
_MONEY = re.compile(r"\d[., ']\d{3}[.,]?$|[.,]\d\d$")  # The digits end in a group of three, or in cents.
_FEW_SIZES = 30  # Fewer numbers do not show how they are spread.
_MANY_VALUES = 100  # Days, seats and versions have no more different numbers than this.


def holds_measurements(name: Name, column: Column, notation: Notation, may_ignore: bool, files: int) -> bool:
    """Return whether numbers with marks are measurements. Otherwise they are judged as they are written."""
    apart = zip(*taken_apart(column.distinct()[1]), strict=True)
    cells = [(digits, around) for digits, around in apart if around]
    marks = {mark for around in {around for _, around in cells} for mark in notation.marks_in(around)}
    words = {mark for mark in marks if not mark.familiar}
    money = sum(bool(_MONEY.search(digits)) for digits, _ in cells) > len(cells) / 2
    if (words or notation.scale is not None) and (
        any(map(is_code_name, [name, *(mark.spelling for mark in words)]))
        or any(mark.before and mark.key == "v" for mark in words)  # The .10 of v1.10 is no cents.
        or any(LEADING_ZERO.fullmatch(digits) for digits, _ in cells)
        or (not money and all(around.joined for _, around in cells))
    ):
        return False
    read, _ = notation.read(name, column, strict=False)
    numbers, _ = read.plain_numbers()
    assert numbers is not None
    numbers = numbers[np.abs(numbers) <= MAGNITUDE]
    # One word after the numbers is a unit, and so is a currency. Any other may be part of a code.
    doubtful = {mark for mark in words if (notation.marks or mark.before) and not _is_currency(mark)}
    if doubtful and not _show_amounts(name, numbers, doubtful, money):
        return False
    # With a unit, numbers are no identifiers or dates, unless they count the rows one by one.
    has_unit = money or (not doubtful and all(mark.apart or mark.before for mark in words))
    counts_rows = 2 * int(np.count_nonzero(np.abs(np.diff(numbers)) == 1)) > len(numbers)
    choice = infer_family(name, read, may_ignore and (counts_rows or not has_unit), files)
    return choice.family == "gaussian" and not choice.if_tuned


def _is_currency(mark: Mark) -> bool:
    """Return whether a mark is a currency's symbol or ISO code. Case counts, since BR12 is no Br12."""
    spelling = mark.spelling.replace(".", "")
    if spelling in CURRENCY_SYMBOLS or spelling[:1].lower() + spelling[1:] in CURRENCY_SYMBOLS:
        return True
    return len(spelling) == 3 and spelling.isupper() and spelling in _currency_codes()


@cache
def _currency_codes() -> set[str]:
    """Return the ISO codes of the currencies that are in use."""
    from babel.core import get_global

    territories = get_global("territory_currencies").values()
    return {code for used in territories for code, _, end, is_tender in used if is_tender and not end}


def _show_amounts(name: Name, numbers: Array, words: set[Mark], money: bool) -> bool:
    """Return whether the numbers beside some words show enough signs of being amounts.

    No one sign is enough, since some kind of code shows each of them.
    """
    distinct, sizes = len(np.unique(numbers)), np.abs(numbers)
    if distinct <= (1 if money else FEW):
        return False
    if (numbers % 1 == 0).all() and are_long_codes(name, numbers):
        return False
    prefixes = [mark for mark in words if mark.before]
    like_prices = [money, np.mean(numbers % 10 == 0) > 0.5, is_amount_name(name)]
    signs = [
        *like_prices,
        all(mark.apart for mark in words),
        distinct >= _FEW_SIZES and 10 * np.percentile(sizes, 25) < sizes.max(),  # Most amounts are small.
        # Codes that start with letters have many values too.
        distinct > min(len(numbers) / 2, _MANY_VALUES) and (any(like_prices) or not prefixes),
    ]
    return sum(signs) >= (2 if all(mark.is_short for mark in prefixes) else 3)
