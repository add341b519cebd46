"""Workers find the same rows and classes in a file as one machine does."""

import pytest

import tallybayes as tb

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::tallybayes.Note")]


def test_workers_skip_the_notes_below_a_table(client, rows, tmp_path):
    (path := tmp_path / "t.csv").write_text(rows[["label", "size"]].to_csv(index=False) + "\nSource: us,\n")
    data = tb.read(path, scheduler=client.scheduler.address)
    model = tb.NaiveBayes().fit(data)
    assert (model.classes_.tolist(), len(model.predict(data))) == (["ant", "bee", "cat"], len(rows))


@pytest.mark.parametrize(
    "good", ["the soup was fine\nthe staff were kind", "fine soup\nkind staff\nnice view"]
)
def test_workers_take_files_of_lines_for_classes(client, tmp_path, good):
    (tmp_path / "good.txt").write_text(good)
    (tmp_path / "bad.txt").write_text("cold food\nrude waiter\nlong wait")
    data = tb.read(tmp_path / "*.txt", scheduler=client.scheduler.address)
    assert tb.NaiveBayes().fit(data).classes_.tolist() == ["bad", "good"]
