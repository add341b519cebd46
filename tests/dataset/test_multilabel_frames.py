import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client

import tallybayes as tb

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def client():
    with Client(n_workers=1, threads_per_worker=2, processes=False, dashboard_address=None) as client:
        yield client


def test_a_dask_frame_of_lists_gives_the_local_model(client, mixed):
    X, labels = mixed(240)
    labels[-1] = ["late"]
    frame = dd.from_pandas(pd.DataFrame(X | {"tags": labels}), npartitions=3)
    model = tb.MultiLabelNaiveBayes().fit(rows := frame.drop(columns="tags"), frame["tags"])
    local = tb.MultiLabelNaiveBayes().fit(X, labels)
    np.testing.assert_allclose(model.predict_proba(rows).compute(), local.predict_proba(X), atol=1e-6)
    assert model.predict(rows).compute().tolist() == local.predict(X)
    assert model.score(rows, frame["tags"]) == pytest.approx(local.score(X, labels))


def test_a_dask_frame_of_zeros_and_ones_gets_one_back(client, questions):
    texts, labels = questions(90)
    y = pd.DataFrame({name: [int(name in own) for own in labels] for name in ("cake", "none", "bread")})
    frame = dd.from_pandas(y.assign(text=texts), npartitions=3)
    model = tb.MultiLabelNaiveBayes(tune=False).fit(frame[["text"]], frame[list(y)])
    expected = tb.MultiLabelNaiveBayes(tune=False).fit(texts, y).predict(texts)
    pd.testing.assert_frame_equal(model.predict(frame[["text"]]).compute(), expected, check_column_type=False)
