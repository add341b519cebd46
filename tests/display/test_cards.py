"""Each input column has one card, whose figures and sentence are true of the training rows."""

import datetime
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from layout import FAULTS

import tallybayes as tb
from tallybayes._tasks.cards.views import Curve, ValueTable

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")

TUNED = pytest.param(tb.TunedNaiveBayes, marks=pytest.mark.slow)
SENTENCE = re.compile(
    r"Of the ([\d,]+) rows where (\w+) (.*), (?:only )?(all|none|[\d.]+)%? "
    r"(?:are in class|have the label) (\w+), against ([\d.]+)% overall\."
)
WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


def cards_of(model):
    return {card.column: card for card in model.summary().cards}


def staff(classes=4, rows=3000):
    """Return a table in which a rare job is always of class c0, and the others and `age` lean to a class."""
    random = np.random.default_rng(0)
    job, age = np.minimum(random.geometric(0.08, rows), 40), random.normal(40, 10, rows).round(1)
    y = np.where(random.random(rows) < 0.4, job % classes, random.integers(0, classes, rows))
    y[(age > 50) & (random.random(rows) < 0.5)] = 1
    frame = pl.DataFrame({"job": [f"j{each}" for each in job], "age": age, "label": [f"c{k}" for k in y]})
    guards = pl.DataFrame({"job": ["guard"] * 25 + [None] * 7 + ["lone"], "age": None, "label": "c0"})
    return pl.concat([frame, guards], how="vertical_relaxed")


def rows_meant(frame, column, phrase):
    """Return the rows that a sentence's condition describes, by reading its English."""
    cell, dated = pl.col(column), frame[column].dtype.is_temporal()
    parse = datetime.datetime.fromisoformat if dated else lambda text: float(text.replace(",", ""))
    moment = cell.cast(pl.Datetime) if dated else cell
    forms = {
        r"is missing": cell.is_null,
        r"is from (.+) to (.+)": lambda low, high: moment.is_between(parse(low), parse(high)),
        r"is (?:below|before) (.+)": lambda high: moment < parse(high),
        r"is (.+) or (?:more|later)": lambda low: moment >= parse(low),
        r"falls from (\d\d):00 to (\d\d):59": lambda a, b: cell.dt.hour().is_between(int(a), int(b)),
        r"falls from (\w+day) to (\w+day)": lambda a, b: (cell.dt.weekday() - 1).is_between(
            WEEKDAYS.index(a), WEEKDAYS.index(b)
        ),
        r"falls from (\d{4}) to (\d{4})": lambda a, b: cell.dt.year().is_between(int(a), int(b)),
        r"is (.+)": lambda value: cell == (value if frame[column].dtype == pl.String else parse(value)),
    }
    return next(
        frame.filter(test(*m.groups())) for form, test in forms.items() if (m := re.fullmatch(form, phrase))
    )


def assert_true(sentence, frame):
    rows, column, phrase, share, label, overall = SENTENCE.fullmatch(str(sentence)).groups()
    meant = rows_meant(frame, column, phrase)
    assert len(meant) == int(rows.replace(",", "")) >= 20
    assert 100 * (meant["label"] == label).mean() == pytest.approx(
        float({"all": 100, "none": 0}.get(share, share)), abs=0.5
    )
    assert 100 * (frame["label"] == label).mean() == pytest.approx(float(overall), abs=0.5)


@pytest.mark.parametrize("classes", [2, 4, 26])
@pytest.mark.parametrize("kind", [tb.NaiveBayes, TUNED])
def test_a_table_has_the_true_shares_of_common_and_of_telling_values(kind, classes):
    frame = staff(classes)
    model = kind(families={"job": "categorical"}).fit(frame.drop("label"), frame["label"])
    card = cards_of(model)["job"]
    (table,) = card.views
    listed = [line.name for line in table.lines if line.is_value]
    assert {"j1", "j2", "guard"} <= set(listed) and len(listed) == 12 and "lone" not in listed
    others = f"{frame['job'].drop_nulls().n_unique() - 12} other values"
    job = pl.col("job")
    name = pl.when(job.is_null()).then(pl.lit("(missing)")).when(job.is_in(listed)).then(job)
    shares = [(pl.col("label") == label).mean().alias(label) for label in model.classes_]
    expected = frame.group_by(name.otherwise(pl.lit(others)).alias("name")).agg(pl.len(), *shares)
    assert {line.name: [line.rows, *line.shares] for line in table.lines} == {
        name: pytest.approx(figures) for name, *figures in expected.rows()
    }
    guard = next(line for line in table.lines if line.name == "guard")
    assert guard.pointed == [0] and guard.clear
    assert_true(card.sentence, frame)


@pytest.mark.parametrize(("classes", "line"), [(2, "guard 25 100% 0%"), (26, "guard 25 rows c0 100% 4%")])
def test_the_page_says_which_class_a_value_points_to(report, read, classes, line):
    assert line in read(report(staff(classes)))


@pytest.mark.parametrize("tune", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_tag_model_has_each_labels_share(read, tune):
    frame = staff(3)
    tags = [[label, *["old"] * ((age or 0) > 50)] for label, age in frame["label", "age"].rows()]
    model = tb.MultiLabelNaiveBayes(tune=tune).fit(frame.drop("label"), tags)
    cards = cards_of(model)
    first, own = cards["job"].views[0].lines[0], frame.filter(job="j1")
    shares = [*((own["label"] == f"c{k}").mean() for k in range(3)), (own["age"] > 50).mean()]
    assert (first.name, first.rows) == ("j1", len(own)) and first.shares == pytest.approx(shares)
    assert_true(cards["job"].sentence, frame)
    old = cards["age"].views[0].shares[3]
    assert old[0] < 0.01 and old[-1] > 0.9 and "the label old" in str(cards["age"].sentence)
    assert all(words in read(model._repr_html_()) for words in ("Labels learned", "guard 25 100% 0% 0% 0%"))


@pytest.mark.parametrize("shape", ["step", "band", "many values"])
@pytest.mark.parametrize("kind", [lambda: tb.NaiveBayes(families="kde"), TUNED])
def test_a_counted_curve_and_its_sentence_agree_with_the_rows(kind, shape):
    random = np.random.default_rng(1)
    x = random.gamma(4, 10, 12_000 if shape == "many values" else 3000)
    x = x if shape == "many values" else x.round(1)
    raised = (x > 30) & (x < 45) if shape == "band" else x > 60
    frame = pl.DataFrame({"x": x, "label": np.where(random.random(len(x)) < 0.1 + 0.6 * raised, "yes", "no")})
    card = cards_of(kind().fit(frame.drop("label"), frame["label"]))["x"]
    assert_true(card.sentence, frame)
    (curve,) = card.views
    inside = (curve.points > curve.shaded[0]) & (curve.points < curve.shaded[1])
    assert curve.shares[1][inside].min() > 0.4 > curve.shares[1][~inside].max()
    assert curve.shaded[0] == pytest.approx(30 if shape == "band" else 60, abs=3)
    assert np.interp(40, curve.bounds, curve.below) == pytest.approx((x < 40).mean(), abs=0.01)


@pytest.mark.parametrize("family", ["gaussian", "lognormal", "poisson", "exponential"])
def test_a_fitted_curve_is_what_the_model_predicts_and_its_sentence_has_true_means(family, read):
    y = np.arange(600) % 3 == 0
    x = 1 + np.random.default_rng(0).poisson(10 + 9 * y)
    model = tb.NaiveBayes(families=family, alpha=50).fit({"x": x}, np.where(y, "yes", "no"))
    card = cards_of(model)["x"]
    (curve,) = card.views
    points = np.exp(curve.points) if curve.logarithmic else curve.points
    assert curve.shares[1] == pytest.approx(model.predict_proba({"x": points})[:, 1]) and points.min() >= 0
    own, overall = (np.exp(np.log(each).mean()) if curve.logarithmic else each.mean() for each in (x[y], x))
    assert re.match(
        f"In the 200 rows of class yes, x .* {own:.4g}, against {overall:.4g} ", str(card.sentence)
    )
    assert "not counted" in read(model._repr_html_())


@pytest.mark.parametrize("part", ["trend", "weekend", "night"])
@pytest.mark.parametrize("kind", [tb.NaiveBayes, TUNED])
def test_a_date_has_one_card_and_prints_no_times_that_it_lacks(kind, part):
    random = np.random.default_rng(2)
    days, hours = random.integers(0, 2553, 3000), random.integers(0, 24, 3000) * (part == "night")
    when = pl.Series((np.datetime64("2015-01-05T00") + 24 * days + hours).astype("M8[us]"))
    raised = {"trend": days > 1822, "weekend": days % 7 > 4, "night": hours > 19}[part]
    label = np.where(random.random(3000) < 0.1 + 0.6 * raised, "yes", "no")
    frame = pl.DataFrame({"when": when if part == "night" else when.dt.date(), "label": label})
    model = kind(families="date").fit(frame.drop("label"), label)
    (card,) = model.summary().cards
    assert_true(card.sentence, frame)
    shown = [view.part for view in card.views if isinstance(view, Curve)]
    assert shown[1:] == {"trend": [], "weekend": ["weekday"], "night": ["hour"]}[part]
    if part != "night":
        assert not re.search(r"\d{4}-\d\d-\d\d \d\d:", str(model.summary()))
        assert "hour" not in card.quiet_parts


@pytest.mark.parametrize("family", ["categorical", "gaussian", "kde"])
def test_noise_gets_no_sentence(family):
    random = np.random.default_rng(3)
    X = {f"c{j}": random.integers(0, 30, 1000) for j in range(40)}
    cards = tb.NaiveBayes(families=family).fit(X, random.integers(0, 3, 1000)).summary().cards
    assert len(cards) == 40 and not any(card.sentence for card in cards)


def test_no_sentence_rests_on_a_few_rows_however_heavy_or_far_out():
    y, few = np.arange(400) % 2, (np.arange(400) < 12) & (np.arange(400) % 2 == 1)
    X = {"shop": np.where(few, "rare", "usual"), "amount": np.where(few, 1e6, np.arange(400) // 2)}
    assert not any(card.sentence for card in tb.NaiveBayes().fit(X, y).summary().cards)
    card = cards_of(tb.NaiveBayes().fit(X, y, sample_weight=1 + 30 * few))["shop"]
    assert "rare" not in str(card.sentence) and "weighted rows" in str(card.sentence)


def test_weights_that_average_one_are_not_called_rows():
    shop = np.arange(402) % 2
    model = tb.NaiveBayes().fit({"shop": np.where(shop, "a", "b")}, shop, sample_weight=[0.5, 1.5] * 201)
    assert "Of the 100.5 weighted rows" in str(model.summary())


@pytest.mark.parametrize("decimals", [0, 2])
@pytest.mark.parametrize("kind", [lambda: tb.NaiveBayes(families="kde"), TUNED])
def test_bounds_have_no_more_decimals_than_the_values(kind, decimals):
    random = np.random.default_rng(4)
    steps = random.integers(0, 60, 2000)
    label = np.where(random.random(2000) < 0.1 + 0.6 * ((steps > 20) & (steps < 36)), "yes", "no")
    frame = pl.DataFrame({"x": (steps / 10**decimals).round(decimals), "label": label})
    sentence = cards_of(kind().fit(frame.drop("label"), label))["x"].sentence
    assert_true(sentence, frame)
    assert not re.search(rf"\.\d{{{decimals + 1}}}", str(sentence).split(", ")[0])


def test_of_two_classes_every_sentence_and_curve_is_about_the_positive_one(read, tmp_path):
    plan, y = np.repeat(["basic", "gold"], [900, 300]), np.repeat(["stay", "left", "stay"], [600, 300, 300])
    model = tb.NaiveBayes().fit({"plan": plan, "age": np.arange(1200.0) % 900}, y)
    assert "Of the 300 rows where plan is gold, none are in class left, against 25%" in str(model.summary())
    model.report(tmp_path / "page.html", positive="stay")
    page = read((tmp_path / "page.html").read_text("utf-8"))
    assert "all are in class stay" in page and "Share of stay" in page and "class left" not in page


def test_a_value_says_how_many_spellings_it_stands_for(read):
    region = ["Midwest"] * 40 + ["midwest", "MIDWEST"] * 5 + ["South"] * 150
    model = tb.NaiveBayes().fit({"region": region}, ["a"] * 50 + ["b"] * 150)
    assert "Of the 50 rows where region is Midwest (in 3 spellings), all" in str(model.summary())
    assert "Midwest (in 3 spellings) 50 100%" in read(model._repr_html_())


def test_a_share_of_few_rows_is_not_bold_however_heavy():
    shop, y = ["rare"] * 8 + ["usual"] * 392, [1] * 8 + [1, 0, 0, 0] * 98
    for weights in (None, [9] * 8 + [1] * 392):
        (table,) = cards_of(tb.NaiveBayes().fit({"shop": shop}, y, sample_weight=weights))["shop"].views
        assert [line.clear for line in table.lines if line.name == "rare"] == [False]


def test_a_card_describes_no_single_row():
    X = {"shop": ["a", "b"] * 20 + ["own", None], "pay": [*range(41), 9876]}
    y = ["x", "y"] * 20 + ["x", "boss"]
    cards = cards_of(tb.NaiveBayes(families={"pay": "gaussian"}).fit(X, y))
    assert [line.name for line in cards["shop"].views[0].lines] == ["a", "b"]
    (small,) = cards_of(tb.NaiveBayes().fit({"shop": [*"aaabbc"]}, [*"xyxyxy"]))["shop"].views
    assert [(line.name, line.rows) for line in small.lines] == [("a", 3), ("2 other values", 3)]
    (curve,) = cards["pay"].views
    assert 0 not in curve.shares and curve.extent[1] < 100
    counts = tb.MultinomialNB().fit(np.array([X["pay"]] * 2).T, y)
    assert "9,876" not in cards_of(counts)[0].views[0].means.values()


def test_a_mean_says_when_some_rows_had_no_number():
    x = np.append(np.arange(100.0), [np.nan] * 2)
    sentence = cards_of(tb.NaiveBayes(families="gaussian").fit({"x": x}, ["a"] * 60 + ["b"] * 42))[
        "x"
    ].sentence
    assert str(sentence).startswith("In the 40 rows of class b that have a value, x averages 79.5,")


@pytest.mark.parametrize("kind", [tb.NaiveBayes, TUNED])
def test_a_text_gets_a_sentence_unless_it_is_noise(kind):
    random, y = np.random.default_rng(5), np.arange(900) % 3 == 0
    noise = [" ".join(f"word{each}" for each in row) for row in random.integers(0, 200, (900, 6))]
    X = {"note": [text + " prize" * int(spam) for text, spam in zip(noise, y, strict=True)], "noise": noise}
    cards = cards_of(kind(families="text").fit(X, np.where(y, "spam", "ham")))
    assert str(cards["note"].sentence) == 'In note, "prize" points most clearly to class spam.'
    assert not cards["noise"].sentence


@pytest.mark.slow
def test_a_chart_says_that_its_last_point_has_the_dates_learned_after_tuning(read):
    random = np.random.default_rng(6)
    days = np.append(random.integers(0, 700, 2000), random.integers(2000, 3000, 150))
    when = pl.Series(np.datetime64("2015-01-01") + days)
    y = np.where(random.random(len(days)) < 0.1 + 0.6 * (days > 400), "yes", "no")
    frame = pl.DataFrame({"when": when, "label": y})
    model = tb.TunedNaiveBayes().fit(frame[:2000].drop("label"), y[:2000])
    assert "last point" not in read(model._repr_html_())
    model.partial_fit(frame[2000:].drop("label"), y[2000:])
    assert_true(cards_of(model)["when"].sentence, frame)
    assert re.search(r"last point stands for all rows that are 2016-\S+ or later", read(model._repr_html_()))


def test_a_year_has_no_comma_and_weights_can_make_up_all(read):
    random = np.random.default_rng(7)
    year = random.integers(1990, 2020, 900)
    model = tb.NaiveBayes(families="kde").fit({"year": year}, year > 2012, sample_weight=random.random(900))
    page = read(model._repr_html_())
    assert "year is 2013 or more, all are in class True" in page and "2000" in page and "2,000" not in page


def test_a_text_without_words_says_why(read):
    codes = [f"{'AB'[row % 2] * 3}{row:07}" for row in range(100)]
    model = tb.NaiveBayes(families="characters").fit({"code": codes}, np.arange(100) % 2)
    assert "runs of characters, which are not listed" in read(model._repr_html_())


@pytest.mark.slow
def test_a_printed_notebook_cell_keeps_its_bars(chromium, tmp_path):
    frame = staff(2)
    (tmp_path / "cell.html").write_text(
        tb.NaiveBayes().fit(frame["job", "age"], frame["label"])._repr_html_(), "utf-8"
    )
    chromium.get((tmp_path / "cell.html").as_uri())
    style = "getComputedStyle(document.querySelector('.tb-values .tb-meter'), '::before')"
    assert chromium.execute_script(f"return {style}.printColorAdjust") == "exact"


def test_the_drop_ins_count_their_rows_too():
    X, y = np.array([[0, 3], [2, 0], [2, 5], [0, 0]] * 5), ["a", "b", "b", "b"] * 5
    for model, names in ((tb.BernoulliNB(), ["0 or less", "above 0"]), (tb.CategoricalNB(), ["0", "2"])):
        (table,) = cards_of(model.fit(X, y))[0].views
        assert isinstance(table, ValueTable) and [line.name for line in table.lines] == names
        assert [[line.rows, *line.shares] for line in table.lines] == [[10, 0.5, 0.5], [10, 0, 1]]
    (means,) = cards_of(tb.MultinomialNB().fit(X, y))[1].views
    assert (means.overall, means.means) == ("2", {0: "3", 1: "1.667"})


@pytest.mark.slow
def test_every_face_ranks_the_input_columns_by_their_importances(cli, read):
    random = np.random.default_rng(0)
    (a, b, credit), parts = random.integers(0, 2, (3, 4000)), random.normal(size=(5, 4000))
    y = np.where(credit, a ^ b, parts.sum(axis=0) > 0)
    amount = [
        f"{each:.2f} {'CR' if mark else 'DR'}"
        for each, mark in zip(random.gamma(9, 9, 4000), credit, strict=True)
    ]
    X = {"a": a, "b": b, "amount": amount} | {f"p{j}": each for j, each in enumerate(parts)}
    model = tb.TunedNaiveBayes(families={"a": "categorical", "b": "categorical"}).fit(X, y)
    model.save("model.tb")
    ranked = sorted(zip(X, model.feature_importances_, strict=True), key=lambda each: -each[1])
    assert [*model.summary().to_dict()["importances"].items()] == ranked
    page, shown = cli("report", "model.tb", "-o", "-").out, cli("show", "model.tb").out
    figures = [(name, f"{share:.1%}") for name, share in ranked if share > 0.001]
    assert re.findall(r"(\w+) ([\d.]+%) of the evidence", read(page))[: len(figures)] == figures
    for text in (read(page), shown):
        assert (
            re.findall(r"(\w+) +[a-z]+ +(\d+\.\d%)", text.split("telling first")[1])[: len(figures)]
            == figures
        )
        assert not re.search(r"×|\bbits\b|\bpair\b", text)
    assert "in a sum" not in page
    cards = cards_of(model)
    assert page.count("tb-card tb-column") == len(X) and cards["a"].read_with[0] == "b"
    assert "of its evidence comes from reading it together with b" in read(page)
    assert set(cards["amount"].counts) == {None, "mark"}


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 4, 26])
def test_no_word_or_date_is_broken_or_cut_on_a_phone(report, chromium, classes):
    names = {
        "j1": "Firefighter/Rescuer III",
        "j2": "Telecommunications Specialist",
        "j3": "hired on 2020-01-05",
    }
    frame = staff(classes).with_columns(
        pl.col("job").replace(names), pl.format("unrecognised_{}", "label").alias("label")
    )
    assert "Telecommunications" in report(frame, None, "--family", "job=categorical")
    chromium.get(Path("report.html").resolve().as_uri())
    faults = "return [brokenWords(document), cutTexts(document), document.documentElement.scrollWidth]"
    assert chromium.execute_script(FAULTS + faults) == [[], [], 360]


@pytest.mark.slow
def test_a_small_tables_measurements_are_curves_without_a_table_for_two_gaps(penguins):
    frame = pl.read_csv(penguins, null_values="NA")[::2]
    frame = frame.with_columns(frame["body_mass_g"].scatter([0, 1], None))
    cards = cards_of(tb.TunedNaiveBayes().fit(frame.drop("species"), frame["species"]))
    for name in ("bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"):
        assert [*map(type, cards[name].views)] == [Curve]
