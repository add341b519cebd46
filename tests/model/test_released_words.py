"""A model of a format that did not count each word's rows goes on showing its words as it forgets."""

import json

import pytest
from model.test_model_file import members_of, write

import tallybayes as tb

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")


def saved_in_format_2(model, path):
    model.save(path)
    members = {name: own for name, own in members_of(path).items() if "holders" not in name}
    members["manifest.json"] = json.dumps(json.loads(members["manifest.json"]) | {"version": 2}).encode()
    write(path, members)
    return path


@pytest.mark.parametrize("kind", [tb.NaiveBayes, tb.MultiLabelNaiveBayes])
def test_common_words_outlast_most_of_their_rows_and_one_rows_stay_hidden(kind, tmp_path):
    texts = ["refund please", "crash again"] * 20 + ["refund zebra zebra zebra"]
    labels = ["billing", "tech"] * 20 + ["billing"]
    labels = labels if kind is tb.NaiveBayes else [[each] for each in labels]
    model = tb.load(saved_in_format_2(kind(families="text").fit(texts, labels), tmp_path / "model"))
    shown = json.dumps(model.forget(texts[:30], labels[:30]).summary().to_dict())
    assert "refund" in shown and "crash" in shown and "zebra" not in shown
