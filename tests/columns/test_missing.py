"""What a blank or a placeholder means: evidence in a tick box, and otherwise a missing cell."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tallybayes import NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes._errors.Note")


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, lambda X: pl.DataFrame(X, strict=False)])
@pytest.mark.parametrize(
    ("tick", "blank"),
    [("Tent", None), ("x", " "), (1, None), (True, None), ("1", ""), ("yes", "NA"), ("None", None)],
)
def test_a_tick_box_is_evidence_either_way(tick, blank, frame):
    X, y = frame({"tent": [tick] * 3 + [blank] + [tick] + [blank] * 5}), [0] * 4 + [1] * 6
    model = NaiveBayes().fit(X, y)
    assert model.families_ == {"tent": "presence"}
    joint = np.exp(model.predict_joint_log_proba([{"tent": "anything"}, {"tent": None}, {}]))
    np.testing.assert_allclose(joint, [[0.4 * 4 / 6, 0.6 * 2 / 8], *[[0.4 * 2 / 6, 0.6 * 6 / 8]] * 2])


def test_presence_is_explained_and_sampled():
    model = NaiveBayes(families="presence", alpha=0).fit({"remark": ["late", "lost", "", ""]}, [1, 1, 0, 0])
    assert [each.value for each in model.explain({"remark": ""})[0].contributions] == ["(blank)"]
    X, y = model.sample(20, random_state=0)
    assert list(X["remark"].is_not_null()) == list(y == 1)


def columns_with_evidence(model, row):
    return {each.column for each in model.explain(row)[0].contributions}


@pytest.mark.parametrize("gap", ["NA", "NULL", "\\N", "n/a"])
def test_the_numbers_show_how_the_categories_write_missing(gap):
    X = {"sex": ["male", "female", gap] * 4, "land": ["GB", "FR", gap] * 4}
    mass, y, row = [str(n + 0.5) for n in range(11)], [0, 1] * 6, {"sex": gap, "land": gap}
    unproven = NaiveBayes().fit(X | {"mass": [*mass, "3"]}, y)
    assert columns_with_evidence(unproven, row) == {"sex", "land"}
    proven = NaiveBayes().fit(X | {"mass": [*mass, gap]}, y)
    assert columns_with_evidence(proven, row) == ({"land"} if gap == "NA" else set())

    # A shard that had no proof still merges, and forgets.
    merged = unproven.merge(proven).forget(X | {"mass": [*mass, "3"]}, y)
    np.testing.assert_allclose(merged.predict_proba(X | {"mass": y}), proven.predict_proba(X | {"mass": y}))


def test_it_is_the_model_of_the_file_with_empty_cells(penguins):
    written, clean = (pl.read_csv(penguins, infer_schema=False, null_values=gap) for gap in (None, "NA"))
    found, expected = (
        NaiveBayes().fit(X.drop("species"), X["species"]).predict_proba(X) for X in (written, clean)
    )
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize(("gap", "evidence"), [("#DIV/0!", set()), ("#N/A", set()), ("/", {"word"})])
def test_a_spreadsheets_errors_are_missing_everywhere_and_a_slash_among_numbers(gap, evidence):
    model = NaiveBayes().fit({"fee": ["1.5", "2.5", gap] * 4, "word": ["red", "blue", gap] * 4}, [0, 1] * 6)
    assert model.families_["fee"] == "gaussian"
    assert columns_with_evidence(model, {"fee": gap, "word": gap}) == evidence
