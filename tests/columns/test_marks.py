"""A number's marks are its unit, its scale or evidence beside it, and the letters of a code are none."""

import datetime
import json
import re
import zipfile

import numpy as np
import polars as pl
import pytest
from babel import Locale, localedata
from babel.numbers import get_territory_currencies
from sklearn.base import clone

import tallybayes as tb
from tallybayes import MultiLabelNaiveBayes, NaiveBayes, TunedNaiveBayes
from tallybayes._columns.inputs import as_table
from tallybayes._columns.mark_inference import CURRENCY_SYMBOLS
from tallybayes._model.archive import checksum

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")

RANDOM = np.random.default_rng(0)
ROWS = 120
LARGE, CREDIT = RANDOM.random((2, ROWS)) < 0.5
AMOUNTS = np.round(np.exp(RANDOM.normal(4 + 3 * LARGE, 0.4)), 2)
WHOLE = np.ceil(AMOUNTS).astype(int)
SIDES = np.where(CREDIT, "CR", "DR")
KINDS = np.array(["food", "rent", "refund", "pay"])[LARGE + 2 * CREDIT]
TAGS = [["large"] * int(a) + ["credit"] * int(b) for a, b in zip(LARGE, CREDIT, strict=True)]
STATEMENT = pl.DataFrame({"amount": [f"{x:,.2f} {side}" for x, side in zip(AMOUNTS, SIDES, strict=True)]})
APART = pl.DataFrame({"amount": AMOUNTS, "amount (mark)": SIDES})


def scores(cells, asked=None):
    """Return a plain model's scores for the cells that it learned, or for others."""
    model = NaiveBayes().fit({"x": list(cells)}, KINDS)
    return model.predict_joint_log_proba({"x": list(cells if asked is None else asked)})


@pytest.mark.parametrize(
    "form",
    [
        *("R$ {}", "Rs.{}", "kr. {}", "S/. {}", "रु.{}", "US${}", "RM{}", "FCFA {}", "＄{}"),
        *("{}円", "{}K", "{}\u00a0zł", "{}\u202fруб.", "\u200f{}\u00a0د.إ.\u200f", "{} บาท", "{} 千克"),
        *("{} km/h", "{} m²", "{} m2", "{}℃", "{} sq ft", "{} l/100km", '{}"', "€{} p.a."),
    ],
)
def test_one_mark_is_a_unit(form):
    for numbers, digits in [(AMOUNTS, "{:,.2f}"), (WHOLE, "{}")]:
        cells = [form.format(digits.format(x)) for x in numbers]
        np.testing.assert_array_equal(scores(cells), scores(numbers))


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        *((cell, -12.5) for cell in ("-kr 12.5", "kr -12.5", "kr-12.5", "12.5- kr", "12.5 kr-", "−12.5 KR.")),
        *((cell, -12.5) for cell in ("(kr 12.5)", "kr (12.5)", "(12.5) kr", "(12.5 kr)", "\u200e-12.5 kr")),
        *(("kr.50", 50), ("kr .50", 0.5), ("$.50", 0.5), ("kr 120,-", 120), ("kr 120.–", 120), ("12/-", 12)),
        *(
            ("kr 12,34,567.5", 1234567.5),
            ("١٬٢٣٤٫٥ kr", 1234.5),
            ("۱۲ kr", 12),
            ("१२.५", 12.5),
            ("12 (kr)", 12),
        ),
        *(("12 zł", 12), ("R$ 12", 12), ("12", 12), (12, 12)),
    ],
)
def test_one_cell_is_read_on_its_own(cell, number):
    np.testing.assert_array_equal(scores([f"kr {x}" for x in AMOUNTS], [cell]), scores(AMOUNTS, [number]))


@pytest.mark.parametrize("cell", ["under 12", "1.2M", "<5", "-12 kr-", "(12 kr", "1½ kr", "12 kr 50", "10²"])
def test_a_cell_that_may_mean_another_number_is_refused(cell):
    with pytest.raises(tb.InputError, match="is not a number"):
        scores([f"kr {x}" for x in AMOUNTS], [cell])


def test_a_slip_among_bare_numbers_is_no_mark():
    with pytest.raises(tb.InputError, match=r"row 120, column 'x': '1O' is not a number"):
        scores([*map(str, AMOUNTS[1:]), "1O"])
    with pytest.raises(tb.InputError, match="'12abc' is not a number"):
        scores(AMOUNTS, ["12abc"])


def test_a_new_unit_throughout_a_column_is_dropped_with_a_note():
    with pytest.warns(tb.Note, match="without 'złotych'"):
        np.testing.assert_array_equal(scores(AMOUNTS, [f"{x} złotych" for x in AMOUNTS]), scores(AMOUNTS))


def test_a_mark_that_goes_with_one_number_is_a_unit():
    days = [0, 1, 1, *WHOLE[3:]]
    np.testing.assert_array_equal(
        scores(["0", "1 day", "1 day", *(f"{x} days" for x in days[3:])]), scores(days)
    )


@pytest.mark.parametrize(
    ("small", "large", "factor"),
    [
        ("{}K", "{}M", 1000),
        ("${}", "${}k", 1),
        ("{} €", "{} K€", 1),
        ("{}円", "{}千円", 1),
        ("{}m", "{}bn", 10**6),
    ],
)
def test_scales_multiply(small, large, factor):
    cells = [large.format(x / 1000) if x >= 1000 else small.format(x) for x in WHOLE]
    np.testing.assert_array_equal(scores(cells), scores(WHOLE * factor))


@pytest.mark.parametrize("large", ["{}K", "{}M"])
def test_a_word_in_place_of_a_learned_scale_is_refused(large):
    with pytest.raises(tb.InputError, match="'5 Mio' is not a number"):
        scores([(large if x > 1000 else "{}K").format(x) for x in WHOLE], ["5 Mio"])


def test_new_scales_are_counted_in_the_learned_one():
    found = scores([f"{x}万円" for x in WHOLE], ["1.2億円", "5000円", "70万", "70"])
    np.testing.assert_array_equal(found, scores(WHOLE, [12000, 0.5, 70, 70]))


@pytest.mark.parametrize(
    ("credit", "debit"),
    [
        *(("{} CR", "{} DR"), ("{} Cr.", "{}"), ("${} CR", "${} DR"), ("Rs. {} (Cr)", "Rs. {} (Dr)")),
        *(("${}", "€{}"), ("CHF {}", "{} zł"), ("貸{}", "借{}"), ("{}M", "{}F"), ("{} m", "{} km")),
    ],
)
def test_marks_that_vary_are_evidence(credit, debit):
    cells = [(credit if own else debit).format(f"{x:.2f}") for x, own in zip(AMOUNTS, CREDIT, strict=True)]
    np.testing.assert_allclose(scores(cells), NaiveBayes().fit(APART, KINDS).predict_joint_log_proba(APART))


def test_a_new_or_absent_mark_gives_no_evidence():
    cells = ["80 XY", "80", 80, "€80 cr.", None]
    rows = {"amount": [80, 80, 80, 80, None], "amount (mark)": [None, None, None, "CR", None]}
    expected = NaiveBayes().fit(APART, KINDS).predict_joint_log_proba(rows)
    np.testing.assert_allclose(scores(STATEMENT["amount"], cells), expected)


NUMBERS = RANDOM.integers(100, 1000, ROWS)


@pytest.mark.parametrize(
    ("cells", "family"),
    [
        *(
            ([form.format(x) for x in NUMBERS], "categorical")
            for form in ("A{}", "INV-{:05}", "SKU1{}", "{}-E")
        ),
        *(([form.format(x) for x in NUMBERS], "text") for form in ("Room {}", "No. {}", "Order {} shipped")),
        ([f"Q{x % 4 + 1}" for x in NUMBERS], "categorical"),
        ([f"Bus {x % 20}" for x in NUMBERS], "categorical"),
        ([f"{x % 30 + 1}{'ABC'[x % 7 % 3]}" for x in NUMBERS], "categorical"),
        ([f"v1.{x % 20 + 10}" for x in NUMBERS], "categorical"),
        ([f"{x % 28 + 1} {'Jan' if x % 3 else 'Feb'}" for x in NUMBERS], "categorical"),
        ([f"{x % 4}K" for x in NUMBERS], "categorical"),
        ([f"C{row}" for row in range(ROWS)], "ignore"),
        ([f"{row}th" for row in range(ROWS)], "ignore"),
    ],
)
def test_codes_stay_as_written(cells, family):
    model = NaiveBayes().fit({"x": cells, "other": AMOUNTS}, KINDS)
    assert model.families_["x"] == family
    assert not model._model.schema.notations


@pytest.mark.parametrize("rows", [20, 3000])
@pytest.mark.parametrize(
    ("name", "form", "is_amount"),
    [
        *(("x", form, True) for form in ("RM{}", "Rp{}000", "Kr{}", "Rs. {}", "S/ {}", "CHF {}.–", "AED{}")),
        *(("x", "N{}00", True), ("price", "R{}", True)),
        *(("x", form, False) for form in ("R{}", "BR{}", "LH {}", "Bus {}", "{}.jpg", "Tel. 609 {} 397")),
        *(("app_version", "iOS {}.10", False), ("x", "v{}.10", False)),
    ],
)
def test_amounts_and_codes_are_told_apart_in_few_rows_and_in_many(name, form, is_amount, rows):
    numbers = np.random.default_rng(1).integers(100, 400, rows)
    X = {name: [form.format(x) for x in numbers], "other": np.arange(rows) % 3}
    assert (NaiveBayes().fit(X, numbers > 250).families_[name] == "gaussian") == is_amount


def test_whole_amounts_that_repeat_still_have_marks_that_are_evidence():
    numbers, sides = np.random.default_rng(1).integers(100, 400, 3000), np.tile(["CR", "DR"], 1500)
    X = {"x": [f"{x} {side}" for x, side in zip(numbers, sides, strict=True)]}
    y = (numbers > 250) + 2 * (sides == "CR")
    assert NaiveBayes().fit(X, y).predict({"x": ["20 DR", "900 DR", "20 CR", "900 CR"]}).tolist() == [
        0,
        1,
        2,
        3,
    ]


@pytest.mark.slow
def test_the_symbols_of_currencies_are_those_of_cldr():
    found = set()
    for locale in map(Locale.parse, localedata.locale_identifiers()):
        if locale.territory and locale.currency_formats["standard"].pattern.startswith("¤"):
            codes = get_territory_currencies(locale.territory, datetime.date(2025, 1, 1))
            found |= {locale.currency_symbols.get(code, code).replace(".", "") for code in codes} - {*codes}
    localedata._cache.clear()  # It now holds every locale.
    assert {each for each in found if re.fullmatch("[A-Za-z][A-Za-zł/]+", each)} <= CURRENCY_SYMBOLS


def test_a_named_family_settles_whether_letters_are_a_unit():
    X = {"x": [f"R{x}" for x in NUMBERS]}
    found = NaiveBayes(families="gaussian").fit(X, KINDS).predict_joint_log_proba(X)
    np.testing.assert_array_equal(found, scores(NUMBERS))


MODELS = {
    "plain": (NaiveBayes, KINDS),
    "tuned": (TunedNaiveBayes, KINDS),
    "tags": (lambda: MultiLabelNaiveBayes(tune=False), TAGS),
    "tuned tags": (MultiLabelNaiveBayes, TAGS),
}


@pytest.fixture(params=MODELS)
def kind(request):
    return MODELS[request.param]


def test_every_model_learns_saves_and_explains_marks(kind, tmp_path):
    make, y = kind
    expected = make().fit(APART, y)
    make().fit(STATEMENT, y).save(tmp_path / "m.tb")
    model = tb.load(tmp_path / "m.tb")
    np.testing.assert_allclose(model.predict_proba(STATEMENT), expected.predict_proba(APART))
    assert model.families_ == {"amount": "gaussian"}
    label = model.classes_[0]
    base, *apart = expected.contributions(APART, label)
    np.testing.assert_allclose(model.contributions(STATEMENT, label), np.c_[base, sum(apart)])
    assert model.reasons([{"amount": "80.00 CR"}], label=label)["column", "value"].rows() == [
        ("amount", "80 CR")
    ]
    (why,) = model.explain({"amount": "80.00 CR"})
    assert [each[:2] for each in why.contributions[:2]] == [("amount", 80), ("amount (mark)", "CR")]


def test_every_model_merges_and_forgets_marks(kind):
    make, y = kind
    model = make().fit(STATEMENT, y)
    expected = model.predict_proba(STATEMENT)
    halves = (model.blank().partial_fit(STATEMENT[rows], y[rows]) for rows in (slice(60), slice(60, None)))
    np.testing.assert_allclose(next(halves).merge(next(halves)).predict_proba(STATEMENT), expected)
    model.partial_fit([{"amount": "5 CR"}, {"amount": "7.5"}], y[:2])
    assert not np.allclose(model.predict_proba(STATEMENT), expected, rtol=1e-9, atol=0)
    model.forget({"amount": ["5.00 cr", 7.5]}, y[:2])
    np.testing.assert_allclose(model.predict_proba(STATEMENT), expected)


def test_a_row_whose_mark_changes_is_another_row():
    model = NaiveBayes().fit(STATEMENT, KINDS)._model
    table = as_table({"amount": ["5 CR", "5.00 cr", "5 DR", "5"]})
    credit, respelt, debit, bare = model.fingerprints(model.schema.bind(table))
    assert credit == respelt and len({credit, debit, bare}) == 3


def test_marks_count_for_their_column_in_clones_and_samples():
    model = NaiveBayes().fit(STATEMENT.to_numpy(), KINDS)
    assert model.n_features_in_ == 1
    twin = clone(model).set_params(families=model.families_).fit(STATEMENT.to_numpy(), KINDS)
    assert twin.score(STATEMENT.to_numpy(), KINDS) > 0.95
    X, y = model.sample(200, random_state=0)
    assert model.score(X.to_numpy(), y) > 0.9


@pytest.mark.parametrize(("one", "other"), [("{}K", "{}M"), ("{} CR", None)])
def test_shards_that_read_marks_differently_do_not_merge(one, other):
    first = NaiveBayes().fit({"amount": [one.format(x) for x in AMOUNTS]}, KINDS)
    second = NaiveBayes().fit({"amount": [other.format(x) for x in AMOUNTS]} if other else STATEMENT, KINDS)
    with pytest.raises(tb.InputError, match=r"cannot be merged: .*column 'amount"):
        first.merge(second)


@pytest.mark.parametrize("tune", ["--tune", "--no-tune"])
def test_the_commands_and_the_server_read_marks(tune, cli, client):
    STATEMENT.with_columns(kind=KINDS).write_csv("statement.csv")
    assert (
        json.loads(cli("evaluate", "statement.csv", "--label", "kind", tune, "--json").out)["accuracy"] > 0.95
    )
    assert "'CR', 'DR'" in cli("train", "statement.csv", "--label", "kind", tune, "-o", "m.tb").err
    assert "amount (mark)" in cli("show", "m.tb").out
    assert re.search(r"amount \(mark\) +CR", cli("explain", "m.tb", "--set", "amount=60 CR").out)
    server, rows = client("m.tb", learn=True), [{"amount": "60 CR"}, {"amount": "1,100.00 DR"}]

    def answers():
        return server.post("/predict", json={"rows": rows}).json()

    before = answers()
    assert [each["prediction"] for each in before["predictions"]] == ["refund", "rent"]
    for route in ("/learn", "/forget"):
        server.post(route, json={"rows": rows, "labels": ["pay", "pay"]}).raise_for_status()
        same = answers()["predictions"][0]["probabilities"] == pytest.approx(
            before["predictions"][0]["probabilities"]
        )
        assert same == (route == "/forget")


def test_a_model_of_format_2_reads_its_column_as_it_learned_it(tmp_path):
    NaiveBayes().fit({"x": [f"{x} kg" for x in AMOUNTS]}, KINDS).save(tmp_path / "m.tb")
    with zipfile.ZipFile(tmp_path / "m.tb") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"]) | {"version": 2}
    manifest["schema"]["notations"] = [["x", ".", " kg"]]
    members["manifest.json"] = json.dumps(manifest).encode()
    with zipfile.ZipFile(tmp_path / "old.tb", "w") as archive:
        for name, content in (members | {"sha256": checksum(members)}).items():
            archive.writestr(name, content)
    found = tb.load(tmp_path / "old.tb").predict_joint_log_proba({"x": ["12.5 kg", "12.- kg"]})
    np.testing.assert_array_equal(found, scores(AMOUNTS, [12.5, -12]))


def test_marks_that_tell_nothing_are_still_read_by_a_saved_tuned_model(tmp_path):
    TunedNaiveBayes().fit(STATEMENT, LARGE).save(tmp_path / "m.tb")
    assert tb.load(tmp_path / "m.tb").predict({"amount": ["50 CR", "1,100 DR"]}).tolist() == [False, True]
