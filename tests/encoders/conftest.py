import polars as pl
import pytest
import toy_encoder

from tallybayes._encoders import encoder


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A folder that passes for a saved model. The small encoder runs in its place, and counts its texts."""
    (path := tmp_path / "toy").mkdir()
    (path / "modules.json").write_text(f'["{tmp_path.as_posix()}"]')  # No other test's vectors then serve.
    counting = toy_encoder.Counting()
    monkeypatch.setattr(encoder, "loaded", lambda pretrained: pretrained.folder() and counting)
    return path, counting


@pytest.fixture
def write_tickets(tmp_path):
    def write(rows, seed=0, name="tickets.csv"):
        texts, labels = toy_encoder.tickets(rows, seed)
        ids = [f"t{seed}-{row}" for row in range(rows)]
        pl.DataFrame({"id": ids, "text": texts, "queue": labels}).write_csv(tmp_path / name)
        return texts, labels

    return write
