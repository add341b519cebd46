"""Dates in the world's languages and eras, and in the user's own format. The samples are model-written."""

import datetime
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from babel import dates as cldr
from hypothesis import given, settings
from hypothesis import strategies as st

import tallybayes as tb
from tallybayes._columns.column import Column
from tallybayes._columns.date_inference import are_dates, find_date_notation, unread_date
from tallybayes._columns.date_patterns import checked_pattern
from tallybayes._columns.dates import DateNotation, checked_seconds, seconds
from tallybayes._errors import collecting_notes

EPOCH = datetime.datetime(1970, 1, 1)
MOMENTS = [datetime.datetime(2023, 1, 1) + datetime.timedelta(minutes=12_347 * i) for i in range(80)]
WEEKEND = [moment.weekday() >= 5 for moment in MOMENTS]
LOCALES = "ar_EG ar_SY cs de el en_GB es es_MX fa fi fr he hi hr hu id ja ko lt pl pt ru th tr vi zh_Hant"
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def as_moments(found):
    return [EPOCH + datetime.timedelta(seconds=each) if each == each else None for each in found]


def read(cells, **options):
    column = Column(cells)
    return as_moments(seconds(column, find_date_notation("when", column, **options)))


def spelt(pattern):
    return [moment.strftime(pattern) for moment in MOMENTS]


def notes_of(work):
    with collecting_notes() as notes:
        work()
    return " ".join(notes)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("locale", LOCALES.split())
def test_dates_are_read_as_each_language_writes_them(locale):
    def written(moment, width):
        day, time = cldr.format_date(moment, width, locale), cldr.format_time(moment, "medium", locale=locale)
        return cldr.get_datetime_format(width, locale).replace("'", "").format(time, day)

    columns = [[written(moment, width) for moment in MOMENTS] for width in ("long", "full")]
    columns.append([cldr.format_datetime(moment, "dd/MMM/yy h:mm a", locale=locale) for moment in MOMENTS])
    for cells in columns[: 2 if locale == "th" else 3]:
        assert are_dates(cells)
        assert read(cells) == MOMENTS


@pytest.mark.parametrize(
    "text",
    [
        "2024/03/25 3:04:00 PM GMT+8",
        "2024/03/25 3:04:00 p. m. UTC-3",
        "2024-03-25 15:04 GMT+5:30",
        "2024-03-25T15:04:00+01:00[Europe/Berlin]",
        "2024/03/25 3:04:00 PM MEZ",
        "2024/03/25 3:04:00 PM WITA",
        "2024/03/25 3:04:00 PM UTC−4",
        "2024/03/25 3:04:00 م غرينتش+3",
        "25.03.2024 15:04 MESZ",
        "2024-03-25 15.04",
        "25. Mrz 2024, 15:04 Uhr",
        "25 MARS 2024 à 15h04",
        "25-MAR-24 03.04.00.000000 PM",
        "٢٥/٠٣/٢٠٢٤ ٣:٠٤ م",
        "15:04 25/03/2024",
        "25/03/2567 15:04",
        "25 มี.ค. 67 15:04",
    ],
)
def test_more_spellings_of_one_moment(text):
    assert read([text]) == [datetime.datetime(2024, 3, 25, 15, 4)]


def test_a_name_means_what_it_does_in_the_language_of_its_column():
    assert read(["3 lip 2024", "3 paź 2024"])[0].month == 7
    assert read(["3 lip 2024", "3 ožu 2024"])[0].month == 6
    assert read(["3 marraskuuta 2024"])[0].month == 11
    with pytest.warns(tb.Note, match="another month in another language"):
        read(["3 lip 2024", "4 lip 2024"])


def test_a_column_learned_in_english_reads_the_names_on_which_languages_agree():
    cells = [cldr.format_date(datetime.date(2024, month, 3), "d MMM y", "es") for month in range(1, 13)]
    assert [each.month for each in as_moments(seconds(Column(cells), DateNotation()))] == [*range(1, 13)]
    with pytest.raises(tb.InputError, match="different things in different languages"):
        checked_seconds("when", Column(["3 lip 2024"]), DateNotation(), lenient=False)


@pytest.mark.slow
def test_english_dates_and_other_columns_do_not_import_babel():
    code = (
        "import sys, tallybayes as tb\n"
        "days = [f'Mon, {n % 28 + 1} Mar 2024 3:04 PM' for n in range(80)]\n"
        "texts = [f'I paid {n} for 24 of item{n}x' for n in range(80)]\n"
        "tb.NaiveBayes(families={'a': 'date'}).fit({'a': days, 'b': days, 'c': texts}, [0, 1] * 40)\n"
        "sys.exit('babel' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-W", "ignore", "-c", code]).returncode == 0


@pytest.mark.parametrize("model", [tb.NaiveBayes(families={"posted": "date"}), tb.TunedNaiveBayes()])
def test_a_few_words_among_dates_are_missing(model):
    cells = ["Pending"] * 10 + ["On hold"] * 2 + spelt("%Y-%m-%d")
    with pytest.warns(tb.Note, match="words such as 'On hold' are no dates"):
        model.fit({"posted": cells, "side": [0, 1] * 46}, [False] * 12 + WEEKEND)
    assert model.families_["posted"] == "date"
    with pytest.warns(tb.Note, match="'Pending'"):
        pending, empty = model.predict_proba([{"posted": "Pending", "side": 0}, {"posted": "", "side": 0}])
    assert pending.tolist() == empty.tolist()


def test_a_few_dates_among_words_are_no_column_of_dates():
    assert not are_dates(["2024-01-02", "2024-01-03", "new", "open", "closed"])


def test_a_buddhist_year_gets_its_own_leap_day_and_weekday():
    assert read(["29/02/2567", "15/03/2568"]) == [
        datetime.datetime(2024, 2, 29),
        datetime.datetime(2025, 3, 15),
    ]
    assert read(["2568-03-15"]) == read(["25680315"]) == [datetime.datetime(2025, 3, 15)]


@pytest.mark.parametrize("cell", ["15/03/2568", "2568-03-15", "1403/01/15", "1445-09-24"])
def test_a_year_of_another_era_than_was_learned_is_refused(cell):
    with pytest.raises(tb.InputError, match="of another era"):
        checked_seconds("when", Column([cell]), DateNotation(True), lenient=False)


@pytest.mark.parametrize("year", ["68", "2081"])
def test_years_far_ahead_get_a_note(year):
    with pytest.warns(tb.Note, match="another century or era"):
        read([f"15/03/{year}", f"16/03/{year}"])


@pytest.mark.parametrize(
    "pattern",
    ["1403/%m/%d", "113/%m/%d", "令和6年%m月%d日", "R6.%m.%d", "%Y-W%W", "%Y %m %d", "%Y-%m", "%d~%m~%Y"],
)
def test_a_column_that_looks_like_dates_and_is_not_read_so_gets_a_note(pattern):
    notes = notes_of(lambda: tb.NaiveBayes().fit({"when": spelt(pattern), "side": [0, 1] * 40}, WEEKEND))
    assert "Column 'when' looks like dates" in notes and "date_format" in notes


@pytest.mark.parametrize(
    "form",
    ["10.0.{0}.{1}", "555-01{0:02}-{1:04}", "{0}-{1}", "{0}:{1:02}", "v{0}.{1}.0", "Room {0}, floor {1}"],
)
def test_other_numbers_with_marks_get_none(form):
    cells = [form.format(n % 9, n % 30) for n in range(200)]
    assert not are_dates(cells) and not unread_date("code", Column(cells))


@pytest.mark.parametrize(
    "form", ["{0}.{1}.{2}", "{2}-{1}-{0}", "3{0}x1{0}x1{1}", "INV-2024-{2:04}", "{2}/202{0}"]
)
def test_versions_scores_sizes_and_numbered_papers_get_none(form):
    assert not unread_date("code", Column([form.format(n % 9 + 1, n % 13, n % 29) for n in range(300)]))


def test_unread_dates_that_are_left_out_get_one_cause():
    notes = notes_of(lambda: tb.NaiveBayes().fit({"when": spelt("113/%m/%d"), "side": [0, 1] * 40}, WEEKEND))
    assert "is not read as dates, and is left out" in notes and "identifier" not in notes


def test_a_column_of_only_words_is_refused_as_dates():
    with pytest.raises(tb.InputError, match="'state' holds no dates, only words such as 'closed'"):
        tb.NaiveBayes(families="date").fit({"state": ["open", "closed", ""]}, [0, 1, 0])


def test_plain_numbers_look_like_dates_only_under_such_a_name():
    cells = [*map(int, spelt("%y%m%d"))]
    notes = notes_of(
        lambda: tb.NaiveBayes().fit({"order_date": cells, "mass": cells, "side": [0, 1] * 40}, WEEKEND)
    )
    assert "'order_date' looks like dates" in notes and "'mass' looks like dates" not in notes


def early(pattern):
    """Return dates whose day and month are both 12 or less."""
    return [datetime.date(2024, 1 + n % 12, 1 + n % 11).strftime(pattern) for n in range(80)]


def learned_order(path, delimiter, **columns):
    rows = zip(*columns.values(), WEEKEND, strict=True)
    path.write_text("\n".join(delimiter.join(map(str, row)) for row in [(*columns, "label"), *rows]))
    model = tb.NaiveBayes(families={"due": "date"})
    notes = notes_of(lambda: model.fit(tb.read(path)))
    return model._model.blocks[0].family.notation.day_first, "either way round" in notes


def test_the_other_columns_or_the_separator_settle_the_order(tmp_path):
    path, due = tmp_path / "rows.csv", early("%d/%m/%Y")
    assert learned_order(path, ",", due=due, opened=spelt("%d/%m/%Y %H:%M")) == (True, False)
    assert learned_order(path, ";", due=due, opened=spelt("%m/%d/%Y")) == (False, False)
    assert learned_order(path, ",", due=early("%d.%m.%Y")) == (True, False)
    assert learned_order(path, ";", due=due) == (True, True)
    assert learned_order(path, ",", due=due, a=spelt("%d/%m/%Y"), b=spelt("%m/%d/%Y")) == (False, True)


def test_a_column_learned_year_first_reads_other_orders_where_they_are_clear():
    midnights = [moment.replace(hour=0, minute=0) for moment in MOMENTS]
    for pattern in ("%d/%m/%Y", "%m/%d/%Y"):
        assert as_moments(seconds(Column(spelt(pattern)), DateNotation())) == midnights
    for notation in (DateNotation(), DateNotation(False, "%m/%d/%Y")):
        assert as_moments(seconds(Column(["03.04.2024"]), notation)) == [datetime.datetime(2024, 4, 3)]


@pytest.mark.parametrize("kind", [tb.NaiveBayes, tb.TunedNaiveBayes, tb.MultiLabelNaiveBayes])
@pytest.mark.parametrize(
    "pattern, cell", [("%y%m%d", str), ("%d%m%Y", int), ("%j of %Y", str), ("%y-%m-%d", str)]
)
def test_a_format_gives_the_model_of_the_same_dates_in_iso(kind, pattern, cell, tmp_path):
    y = [[str(each)] for each in WEEKEND] if kind is tb.MultiLabelNaiveBayes else WEEKEND
    own, iso = {"When": [*map(cell, spelt(pattern))]}, {"When": spelt("%Y-%m-%d")}
    kind(date_format={"when": pattern}).fit(own, y).save(tmp_path / "m.tb")
    model, expected = (
        tb.load(tmp_path / "m.tb"),
        kind(families={"When": "date"}).fit(iso, y).predict_proba(iso),
    )
    assert model.date_format == {"when": pattern}
    assert np.array_equal(model.predict_proba(own), expected)
    assert np.array_equal(model.predict_proba({"When": spelt("%d %B %Y")}), expected)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"date_format": "%Y"}, "must have the form"),
        ({"date_format": {"when": "dd/mm/yyyy"}}, "cannot read 'dd/mm/yyyy'"),
        ({"date_format": {"when": "%Y %Q"}}, "cannot read"),
        ({"date_format": {"wehn": "%Y"}}, "no column 'wehn'"),
        ({"date_format": {"when": "%m/%d/%Y"}}, "is no date of the format"),
        ({"date_format": {"when": "%Y%m%d"}}, "is no date of the format"),
        ({"date_format": {"when": "%d/%m/%Y"}, "families": {"when": "text"}}, "its family is 'text'"),
    ],
)
def test_a_wrong_format_is_refused(options, message):
    with pytest.raises(tb.InputError, match=message):
        tb.TunedNaiveBayes(**options).fit({"when": spelt("%d/%m/%Y")}, WEEKEND)


@pytest.mark.slow
def test_the_commands_keep_a_format_for_a_column_and_for_the_times(cli):
    for name, pattern in {"own.csv": "%y%d%m", "iso.csv": "%Y-%m-%d"}.items():
        rows = [f"{day},{day},{label}" for day, label in zip(spelt(pattern), WEEKEND, strict=True)]
        Path(name).write_text("\n".join(["due,opened,label", *rows]))
    timed = ("--time", "opened", "--half-life", "200d")
    flags = {
        "own": (*timed, "--date-format", "due=%y%d%m", "--date-format", "opened=%y%d%m"),
        "iso": (*timed, "--family", "date"),
    }
    results = []
    for name, own in flags.items():
        cli("train", f"{name}.csv", *own, "-o", name)
        cli("retrain", name, f"{name}.csv")
        evaluation = json.loads(cli("evaluate", f"{name}.csv", *own, "--folds", "2", "--json").out)
        results.append((cli("predict", name, f"{name}.csv").out, evaluation["accuracy"]))
    assert results[0] == results[1] and results[0][0].count("True") > 10


def test_shards_merge_whatever_their_spellings():
    iso, spanish = spelt("%Y-%m-%d"), [cldr.format_date(moment, "long", "es") for moment in MOMENTS]
    first, second, whole = (
        tb.NaiveBayes(families="date").fit({"when": cells}, WEEKEND * (len(cells) // 80))
        for cells in (iso, spanish, iso * 2)
    )
    assert np.allclose(first.merge(second).predict_proba({"when": iso}), whole.predict_proba({"when": iso}))


@seeded
@given(
    st.datetimes(datetime.datetime(1970, 1, 1), datetime.datetime(2059, 1, 1)),
    st.permutations(["%d", "%m", "%Y", "%H", "%M", "%S"]),
    st.lists(st.sampled_from(["", " ", "/", "-", ".", " x ", "|", "(", "%%"]), min_size=6, max_size=6),
)
def test_a_format_reads_what_strftime_writes(moment, directives, marks):
    pattern = "".join(map(str.__add__, directives, marks))
    assert read([moment.strftime(pattern)], given=checked_pattern(pattern)) == [moment.replace(microsecond=0)]


PIECES = [
    *"0123456789",
    *"/-.:, +(T%年月时²٣İ",
    "12",
    "31",
    "2024",
    "2568",
    "mar",
    "ago",
    "PM",
    "th",
    "GMT",
    "\n",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | st.text(max_size=120)


@pytest.mark.slow
@seeded
@given(st.lists(TEXTS | st.floats() | st.integers() | st.none() | st.dates(), min_size=1, max_size=4), TEXTS)
def test_any_cells_and_any_format_give_dates_or_our_own_error(cells, pattern):
    for options in ({"families": "date"}, {"date_format": {"when": f"%Y{pattern}"}}, {}):
        with collecting_notes():
            try:
                model = tb.NaiveBayes(**options).fit({"when": cells}, [1] * len(cells))
            except tb.InputError:
                continue
            assert np.isfinite(model.predict_proba({"when": cells})).all()
