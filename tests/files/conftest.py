import warnings
from dataclasses import dataclass

import pytest

from tallybayes._files import Hints, Source, open_source, reader


@dataclass
class Reading:
    source: Source
    rows: list
    notes: str

    def column(self, name):
        return [row[self.source.columns.index(name)] for row in self.rows]


@pytest.fixture
def read(tmp_path):
    """Save some content (or take a path) and read it whole. A missing cell comes back as ""."""

    def read(content, name="data.csv", *, label=None, expected=(), **options):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / name
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always")
            source = open_source(str(path), Hints(label=label, expected=expected, **options))
            rows = [row for batch in source.batches() for row in batch.frame[source.columns].rows()]
        rows = [["" if cell is None else cell for cell in row] for row in rows]
        return Reading(source, rows, " ".join(str(note.message) for note in notes))

    return read


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(reader, "BATCH_BYTES", 4096)


@pytest.fixture
def save(tmp_path):
    """Save files, given as {path: content}, and return their folder."""

    def save(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path

    return save
