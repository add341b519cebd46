"""Any cell is a number or our own error, and a number that is written in any notation is read back."""

import math
from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tallybayes import InputError, NaiveBayes
from tallybayes._columns.cells import looks_like_number
from tallybayes._columns.inputs import as_table
from tallybayes._columns.notation import Notation
from tallybayes._columns.schema import Schema

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note", "error::RuntimeWarning")
seeded = settings(derandomize=True, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck))

PIECES = st.sampled_from(
    [
        *"0123456789.,' -+()/%$€eEKMm万円²٣٫\u200f\u00a0\n\t\0\ud800",
        "000",
        "CR",
        "Rs.",
        ",-",
        "e999",
        "9" * 400,
    ]
)
CELLS = st.lists(PIECES, max_size=7).map("".join) | st.text(max_size=8)
NEAR_NUMBERS = st.tuples(
    st.sampled_from(["", "$", "Rs. ", "(", "-", "A", "."]),
    st.sampled_from(["0", "7", "007", "12.5", "12,5", "1,250", "1.250", "1e999", "1e-999", "9" * 400]),
    st.sampled_from(["", "K", "M", "万円", " CR", " DR", ")", ",-", "%"]),
).map("".join)
LEARNED = [
    Notation(),
    Notation(",", ("zł",)),
    Notation(".", ("$",), ("CR", "DR")),
    Notation(".", ("K",), (), 3),
]


def bound(cells, notation):
    return Schema(("x",), ("x",), True, notations={"x": notation}).bind(as_table({"x": cells}))


@seeded
@given(st.lists(CELLS | NEAR_NUMBERS | st.none(), min_size=1, max_size=6), st.sampled_from(LEARNED))
def test_any_cells_give_numbers_or_our_own_error(cells, notation):
    assert all(looks_like_number(cell or "") in (True, False) for cell in cells)
    with suppress(InputError):
        assert bound(cells, notation).numbers(["x"]).shape == (len(cells), 1)


@seeded
@given(st.lists(NEAR_NUMBERS, min_size=2, max_size=14), st.sampled_from([None, "gaussian"]))
def test_any_column_gives_a_model_or_our_own_error(cells, family):
    with suppress(InputError):
        model = NaiveBayes(families=family).fit({"x": cells}, [row % 2 for row in range(len(cells))])
        assert model.predict_proba({"x": cells}).sum() == pytest.approx(len(cells))


UNITS = st.sampled_from(["R$", "Rs.", "zł", "руб.", "د.إ", "km/h", "m²", "円"]) | st.text(
    st.characters(categories=["Lu", "Ll", "Sc"], max_codepoint=0x20BF), min_size=2, max_size=5
)
# These are a decimal mark, a group mark, and the digit zero of a script.
STYLES = [".,0", ",.0", ", 0", ",\u202f0", ".’0", "٫٬٠", "٫٬۰", ".,०", "．，０"]
NEGATIVES = [
    "-{b}{n}{a}",
    "{b}-{n}{a}",
    "{b}{n}-{a}",
    "{b}{n}{a}-",
    "({b}{n}{a})",
    "{b}({n}){a}",
    "−{b}{n}{a}",
]


@seeded
@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=5),
    st.tuples(UNITS, st.booleans(), st.sampled_from(["", " ", "\u00a0", "\u200f "])),
    st.sampled_from(STYLES),
    st.sampled_from(NEGATIVES),
)
def test_written_amounts_are_read_back(cents, marked, style, negative):
    (unit, before, gap), numbers = marked, [Decimal(each).scaleb(-2) for each in [*cents, 1, 2, 3]]
    script = str.maketrans(".,0123456789", style[:2] + "".join(chr(ord(style[2]) + i) for i in range(10)))
    sides = {"b": unit + gap, "a": ""} if before else {"b": "", "a": gap + unit}
    forms = {False: "{b}{n}{a}", True: negative}
    cells = [forms[x < 0].format(n=f"{abs(x):,.2f}".translate(script), **sides) for x in numbers]
    assert bound(cells, Notation()).numbers(["x"])[:, 0].tolist() == [*map(float, numbers)]


@seeded
@given(st.integers(0, 10**6), st.sampled_from([("", 1), ("k", 10**3), (" M", 10**6), ("億", 10**8)]))
def test_a_scaled_number_is_the_one_written_in_full(hundredths, scale):
    number = Decimal(hundredths).scaleb(-2)
    assert bound([f"{number}{scale[0]}"], Notation(scale=0)).numbers(["x"]) == float(number * scale[1])


@pytest.mark.parametrize("piece", ["1", "1,", " ", "$", "1 ", "(", "a1", "٣"])
def test_a_very_long_cell_is_no_finite_number(piece):
    with suppress(InputError):
        assert not math.isfinite(bound([f"1{piece * 200_000}<"], LEARNED[2]).numbers(["x"])[0, 0])
