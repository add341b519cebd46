"""Amounts with any mark, and dates in any language, show where a table starts and ends."""

import pytest

import tallybayes as tb

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")

AMOUNTS = [100 + 7 * n * n % 300 for n in range(20)]


@pytest.mark.parametrize("form", ["{} zł", "RM{}", "3 de abril de 2{}"])
def test_a_first_row_like_those_below_is_data(form, tmp_path):
    rows = [f"{form.format(x)},{'ab'[n % 2] if n else 'rare'}\n" for n, x in enumerate(AMOUNTS)]
    (path := tmp_path / "rows.csv").write_text("".join(rows), "utf-8")
    model = tb.NaiveBayes(families="categorical").fit(tb.read(path, label="2"))
    assert model.classes_.tolist() == ["a", "b", "rare"]


@pytest.mark.parametrize("form", ["{} zł", "${}", "{},00"])
@pytest.mark.parametrize(("excess", "classes"), [(0, ["a", "b"]), (1, ["Total", "a", "b"])])
def test_a_full_last_row_is_totals_if_its_amounts_add_up(form, excess, classes, tmp_path):
    rows = [*zip("ab" * 10, AMOUNTS, strict=True), ("Total", sum(AMOUNTS) + excess)]
    text = "kind;amount\n" + "".join(f"{kind};{form.format(x)}\n" for kind, x in rows)
    (path := tmp_path / "rows.csv").write_text(text, "utf-8")
    assert tb.NaiveBayes().fit(tb.read(path, label="kind")).classes_.tolist() == classes
