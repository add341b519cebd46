"""Vectors on Dask give the model that they give on one machine."""

import numpy as np
import pandas as pd
import pytest

import tallybayes as tb

dd = pytest.importorskip("dask.dataframe")

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("source", ["frame", "parquet", "files"])
def test_partitions_add_up(client, tmp_path, source):
    y = np.arange(600) // 200
    frame = pd.DataFrame({"v": [*np.random.default_rng(0).normal(y[:, None], 2, (600, 20))], "y": y})
    frame.to_parquet(path := tmp_path / "a.parquet", row_group_size=100)
    expected = tb.NaiveBayes().fit(frame[["v"]], y).predict_proba(frame)
    with client.as_current():
        if source == "files":
            model = tb.NaiveBayes().fit(tb.read(path, label="y", scheduler=client.scheduler.address))
            found = model.predict_proba(frame)
        else:
            parts = (
                dd.from_pandas(frame, 5)
                if source == "frame"
                else dd.read_parquet(path, split_row_groups=True)
            )
            found = tb.NaiveBayes().fit(parts[["v"]], parts["y"]).predict_proba(parts[["v"]]).compute()
    np.testing.assert_allclose(found, expected, atol=1e-6)
