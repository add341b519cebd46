"""The estimators on Dask DataFrames, against the same estimators on pandas."""

import os
import threading
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tallybayes import NaiveBayes, TunedNaiveBayes
from tallybayes._errors import InputError, Note

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Column 'id' is left out")]


def split(frame):
    return frame.drop(columns="label"), frame["label"]


def spread(frame, partitions=7):
    return dd.from_pandas(frame, npartitions=partitions)


def assert_same(model, expected, X):
    assert model.families_ == expected.families_
    assert_allclose(model.predict_joint_log_proba(X), expected.predict_joint_log_proba(X), rtol=1e-9)


@pytest.fixture
def on_cluster(client):
    with client.as_current():
        yield


@pytest.fixture(params=["embedded", "cluster"])
def anywhere(request):
    if request.param == "cluster":
        request.getfixturevalue("on_cluster")


@pytest.mark.parametrize("kind", [NaiveBayes, TunedNaiveBayes])
def test_fit_gives_the_single_machine_model(anywhere, rows, kind):
    with pytest.warns(Note, match="'id' is left out"):
        model = kind().fit(*split(spread(rows)))
    expected = kind().fit(*split(rows))
    assert_same(model, expected, rows)
    assert model.score(*split(spread(rows))) == pytest.approx(expected.score(*split(rows)))
    pd.testing.assert_series_equal(
        model.predict(spread(rows)).compute(), pd.Series(expected.predict(rows), name="prediction")
    )


def test_families_come_from_the_rows_that_one_machine_samples():
    """Each column has ten values and one rare one, so its family depends on the very rows drawn."""
    random = np.random.default_rng(0)
    cells = random.integers(10, size=(30_000, 20))
    cells[random.integers(30_000, size=20), np.arange(20)] = 99
    frame = pd.DataFrame(cells).add_prefix("x").assign(label=cells[:, 0] % 2)
    expected = NaiveBayes().fit(*split(frame))
    assert set(expected.families_.values()) == {"categorical", "gaussian"}
    assert_same(NaiveBayes().fit(*split(spread(frame))), expected, frame[:100])


def test_partial_fit_and_forget(anywhere, rows):
    early, late = rows[:1500], rows[1500:]
    model = NaiveBayes().partial_fit(*split(spread(early))).partial_fit(*split(spread(late)))
    assert_same(model, NaiveBayes().fit(*split(rows)), rows)
    assert_same(model.forget(*split(spread(late))), NaiveBayes().fit(*split(early)), rows)


def test_weights_and_empty_partitions(rows):
    rows["weight"] = np.where(rows["id"] < 900, 0, rows["id"] % 3)
    frame = spread(rows)
    frame, rows = frame[~frame["id"].between(1000, 2000)], rows[~rows["id"].between(1000, 2000)]

    def parts(data):
        return data[["size", "colour", "message"]], data["label"], data["weight"]

    model, expected = NaiveBayes().fit(*parts(frame)), NaiveBayes().fit(*parts(rows))
    assert_same(model, expected, rows)
    assert model.score(*parts(frame)) == pytest.approx(expected.score(*parts(rows)))
    assert_allclose(model.predict_proba(frame).compute(), expected.predict_proba(rows), atol=1e-9)


def test_a_series_of_texts_and_declared_levels(rows):
    frame = spread(rows)
    texts = NaiveBayes().fit(frame["message"], frame["label"])
    expected = NaiveBayes().fit(rows["message"], rows["label"])
    assert_allclose(texts.predict_proba(frame["message"]).compute(), expected.predict_proba(rows["message"]))

    rows["colour"] = pd.Categorical(rows["colour"], [*rows["colour"].unique(), "never seen"])
    assert_same(NaiveBayes().fit(*split(spread(rows))), NaiveBayes().fit(*split(rows)), rows)


@pytest.mark.parametrize(
    "method", ["predict_proba", "predict_log_proba", "predict_joint_log_proba", "predict_risk"]
)
def test_scores_are_lazy_and_of_the_model_as_it_was(rows, method):
    model, read = NaiveBayes(costs={"ant": {"bee": 5}}).fit(*split(rows)), []
    rows.index = rows.index * 2
    watched = spread(rows).map_partitions(lambda part: read.append(1) or part, meta=spread(rows)._meta)
    lazy, expected = getattr(model, method)(watched), getattr(model, method)(rows)
    assert not read
    model.partial_fit(*split(rows[:500]))
    pd.testing.assert_frame_equal(lazy.compute(), pd.DataFrame(expected, rows.index, ["ant", "bee", "cat"]))


def test_explain_matches_columns_by_name(rows):
    model = NaiveBayes().fit(*split(rows))
    (explanation,) = model.explain(spread(rows[["message", "colour", "size", "id"]][:1], 1))
    assert explanation.probabilities == model.explain(rows[:1])[0].probabilities


def test_a_bad_cell_names_its_partition_and_changes_nothing(anywhere, rows):
    model = NaiveBayes().fit(*split(rows))
    before, bad = model.predict_proba(rows), rows.astype({"size": str})
    bad.loc[2004, "size"] = "large"
    place = r"X.partitions\[2\], row 5, column 'size': 'large'"
    with pytest.raises(InputError, match=place):
        model.partial_fit(*split(spread(bad, 3)))
    with pytest.raises(InputError, match=place):
        model.predict(spread(bad, 3)).compute()
    assert (model.predict_proba(rows) == before).all()


def test_mismatched_inputs_are_refused_at_once(rows):
    X, y = split(spread(rows))
    for labels in (rows["label"], y.repartition(npartitions=2), None):
        with pytest.raises(InputError, match="y must be a Dask Series with the same 7 partitions"):
            NaiveBayes().fit(X, labels)
    with pytest.raises(InputError, match="no rows"):
        NaiveBayes().fit(*split(spread(rows[:0])))
    with pytest.raises(InputError, match="lacks the model's column 'size'"):
        NaiveBayes().fit(X, y).predict(X.drop(columns="size"))


def test_a_note_made_while_predicting_reaches_the_client(anywhere, rows):
    model, heard = NaiveBayes().fit(*split(rows)), threading.Event()
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = lambda message, *_: (
            "Most values in column 'colour'" in str(message) and heard.set()
        )
        model.predict(spread(rows.assign(colour="new"))).compute()
        assert heard.wait(20)


def test_only_workers_hold_rows(on_cluster, rows):
    class Anchored(str):
        """A cell that cannot arrive in the client."""

        def __reduce__(self, client=os.getpid()):  # noqa: B008
            def arrive(text):
                assert os.getpid() != client
                return text

            return arrive, (str(self),)

    def anchor(part):
        return part.assign(id=pd.Series(map(Anchored, part["id"]), part.index, object))

    frame = spread(rows).map_partitions(anchor, meta=rows[:0].astype({"id": object}))
    assert_same(NaiveBayes().fit(*split(frame)), NaiveBayes().fit(*split(rows)), rows)


def test_a_worker_killed_midway_changes_nothing(on_cluster, assassin, rows):
    model = NaiveBayes().fit(*split(spread(rows, 12)))
    assert assassin.exists()
    assert_same(model, NaiveBayes().fit(*split(rows)), rows)
