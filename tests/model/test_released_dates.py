"""A model of a format that knew no eras goes on reading the years that it learned."""

import datetime
import json

import numpy as np
import pytest
from model.test_model_file import members_of, write

import tallybayes as tb


@pytest.mark.parametrize("kind", [tb.NaiveBayes, tb.TunedNaiveBayes])
@pytest.mark.parametrize("year", [1402, 2566])
def test_years_of_another_era_are_taken_as_written(kind, year, tmp_path):
    days = np.array([datetime.date(year, 1, 1) + datetime.timedelta(n * 3) for n in range(120)], "M8[D]")
    model = kind(families="date").fit({"when": days}, np.is_busday(days))
    model.save(path := tmp_path / "model")
    members = {name: own for name, own in members_of(path).items() if "holders" not in name}
    manifest = json.loads(members["manifest.json"]) | {"version": 2}
    for options in (block["options"] for block in manifest["blocks"]):
        if options.pop("notation", None) is not None:
            options["day_first"] = None
        for axis in options.get("axes", ()):
            axis.pop("notation", None)
    write(path, members | {"manifest.json": json.dumps(manifest).encode()})
    found = tb.load(path).predict_proba({"when": [*map(str, days)]})
    np.testing.assert_array_equal(found, model.predict_proba({"when": days}))
