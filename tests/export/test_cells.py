"""Names and cells, however they are typed and spelt."""

import itertools

import numpy as np
import polars as pl
import pytest

from tallybayes import NaiveBayes

pytestmark = pytest.mark.slow

AWKWARD = [
    "it's", 'say "so"', "back\\slash\\", "two\nlines", "cr\r\nlf", "颜色：青绿", "%s {0} $1 ? :x", "a'); --",
    "/* [^a-z]* */", "\\'", "tab\tbed", "😀", "^", "]", "-", "*", "(a|b)+", "a\x01b", "NULL",
]  # fmt: skip


def telling(values):
    """A model in which each value, and an unseen one, has probabilities of its own."""
    cells = [value for count, value in enumerate(values, 1) for _ in range(count + 1)]
    y = ["a" if i == 0 else "b" for count in range(1, len(values) + 1) for i in range(count + 1)]
    return NaiveBayes(families="categorical").fit(pl.DataFrame({"x": cells}), y)


def column(cells):
    return pl.DataFrame({"x": cells})


def test_awkward_values(engine, agree):
    upper = [f" {value.upper()}" for value in AWKWARD]
    agree(engine, telling(AWKWARD), column([*AWKWARD, *upper, "it", "\\", "ab", "b", "'", "", "?", None]))


def test_awkward_names_and_classes(engine, agree):
    names = [*AWKWARD, "v0", "v1", "v2", "source", "column1", "select"]
    random = np.random.default_rng(0)
    frame = pl.DataFrame({name: random.choice(["p", "q"], 60) for name in names[::2]})
    frame = frame.with_columns(pl.Series(name, random.normal(size=60)) for name in names[1::2])
    agree(engine, NaiveBayes().fit(frame, [AWKWARD[i % 8] for i in range(60)]), frame)


def test_padding_case_and_width(engine, agree):
    model = telling(
        ["New York", "Éclair", "Straße", "ΟΔΟΣ", "Москва", "ABC", "２号线", "5 m²", "India", "µg"]
    )
    cells = [
        " New York\t", "\u3000new york\xa0", "NEW   YORK", "new\tyork", "new \n york", "newyork", "éCLAIR",
        "eclair", "STRASSE", "straße", "STRAẞE", "οδος", "οδοσ", "МОСКВА", "ａｂｃ", "2号线", "5 M²", "5 m2",
        "INDIA", "ındia", "ΜG", "   ", " ? ",
    ]  # fmt: skip
    assert len(np.unique(agree(engine, model, column(cells))[:, 0])) == 11


@pytest.mark.parametrize("words", [["Yes", "No"], ["Y", "N"], ["t", "f"]])
def test_a_boolean_column_stands_for_yes_and_no(database, words):
    model = telling([*words, "Unsure"])
    model.save("model.tb")
    frame = column(["true", "false", None] if database.name == "sqlite" else [True, False, None])
    assert database.predict(frame)[2] == pytest.approx(model.predict_proba(column([*words, None])))


def test_short_codes_keep_their_case(engine, agree):
    agree(engine, telling(["AA", "Aa", "aa", "b"]), column(["AA", " Aa ", "aa\n", "aA", "B", " b", "ＡＡ"]))


NUMBERS = [
    "0",
    "1",
    "10",
    "-2",
    "0.5",
    "0.3",
    "0.30000000000000004",
    "1e-05",
    "1e+20",
    "1e+100",
    "007",
    "2E3",
]
LONG = ["9007199254740992", "9007199254740993", "123456789012345600"]


@pytest.mark.parametrize(
    "cells",
    [
        [0, 1, 10, 100, -2, 7, 2000, None, *map(int, LONG), 123456789012345601],
        [0.0, -0.0, 1.0, 10.0, -2.0, 0.5, 0.3, 0.1 + 0.2, 1e-5, 1e20, 1e100, 7.0, 1.5, np.nan, np.inf, None],
        [
            *NUMBERS,
            *LONG,
            "123456789012345601",
            "1.0",
            " 1.00 ",
            "+1",
            "1.",
            "01",
            "-0",
            "-0.0",
            ".5",
            "0.50",
        ],
        [
            "10.0",
            "1e1",
            "1e+1",
            "1E+01",
            "1e+001",
            "0.00001",
            "7",
            "2e3",
            "2000",
            "TRUE",
            ".",
        ],
        [True, False, None],
    ],
    ids=["integer", "real", "text", "more text", "boolean"],
)
def test_numeric_categories(engine, agree, cells):
    agree(engine, telling(NUMBERS + LONG), column(cells))


def test_numeric_categories_that_only_the_library_may_read(engine):
    telling(NUMBERS).save("model.tb")
    assert engine.predict(column(["1x", "１", "$1", "1,000"]))[1] == [None] * 4


@pytest.mark.parametrize(
    "cells", [[True, False, None], [1, 0, 2], [1.0, 0.0], ["TRUE", " false", "True", "1", "0.0", "yes"]]
)
def test_boolean_categories(engine, agree, cells):
    agree(engine, telling([True, False]), column(cells))


def test_random_spellings(engine, agree):
    random = np.random.default_rng(0)
    cells = ["".join(each) for n in (1, 2, 3, 4) for each in itertools.product("01.-+e aA", repeat=n)]
    model = telling(["a a", "0", "1", "-1", "0.1", "10", "1e1", *random.choice(cells, 30).tolist()])
    agree(engine, model, column(cells))


def test_a_very_long_value(engine, agree):
    long = "long\n" * 6000 + "end"
    agree(engine, telling([long, "short"]), column([long, long[:-1], "SHORT"]))


def test_numbers_in_text_columns(database, agree):
    model = NaiveBayes(families="gaussian").fit(column([0.0, 2, 1, 5]), list("aabb"))
    cells = ["1", " 2.5\t", "+.5", "5.", "-1E0", "007", "", "?", "NA", "n/a", "NaN", "\\N", "—", None]
    agree(database, model, column(cells))
    words = ["abc", "1x", "1,5", "1_0", "0x1", "1e", "yes", "inf", "1 2"]
    assert database.predict(column(words))[1] == [None] * len(words)


@pytest.mark.parametrize("cells", [[True, False, None], ["Yes", "n", "T", " false", "3", "?"], [0, 2]])
def test_flags(database, agree, cells):
    agree(database, NaiveBayes(families="bernoulli").fit(column([0, 0, 1, 0]), list("aabb")), column(cells))


@pytest.mark.parametrize("kind", ["numeric(6, 2)", "real", "varchar(9)", "char(9)"])
@pytest.mark.parametrize("family", ["categorical", "gaussian"])
def test_other_column_types(database, agree, family, kind):
    frame = column([0.1, 1.0, 1.0, 2.5, 10.0])
    agree(database, NaiveBayes(families=family).fit(frame, list("aabbb")), frame, types={"x": kind})


def test_a_column_that_ignores_case(database, agree):
    collation = '"en-x-icu"' if database.name == "postgres" else "NOCASE"
    values = ["AA", "Aa", "aa"]
    agree(database, telling(values), column([*values, "aA"]), types={"x": f"text COLLATE {collation}"})
