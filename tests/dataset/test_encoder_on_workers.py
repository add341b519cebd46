import numpy as np
import pandas as pd
import pytest
from toy_encoder import encode, tickets

import tallybayes as tb

dd = pytest.importorskip("dask.dataframe")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::tallybayes.Note")]


def test_workers_encode_as_one_process_does(client, tmp_path):
    frame = pd.DataFrame(dict(zip(["text", "queue"], tickets(900), strict=True)))
    frame.to_csv(tmp_path / "tickets.csv", index=False)
    new, truth = tickets(60, seed=1)
    expected = tb.NaiveBayes(encoder=encode).fit(frame[["text"]], frame["queue"]).predict_log_proba(new)

    files = tb.read(tmp_path / "tickets.csv", label="queue", scheduler=client.scheduler.address)
    np.testing.assert_allclose(
        tb.NaiveBayes(encoder=encode).fit(files).predict_log_proba(new), expected, atol=1e-6
    )
    with client.as_current():
        parts = dd.from_pandas(frame, npartitions=3)
        model = tb.TunedNaiveBayes(encoder=encode).fit(parts[["text"]], parts["queue"])
        found = model.predict(dd.from_pandas(pd.DataFrame({"text": new}), npartitions=2)).compute()
    assert np.mean(found == truth) > 0.95
