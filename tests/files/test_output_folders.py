"""A folder of output is written by one run at a time, and a killed run does not block the next."""

import os
import sys
from pathlib import Path

import pytest

from tallybayes import InputError
from tallybayes._atomic import filling

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Folders cannot be locked there.")


def test_the_draft_of_a_killed_run_is_removed(cli, save):
    folder = save({"t.csv": "size,label\n1,a\n2,a\n8,b\n9,b\n", "out/.0123abcd.tmp/part-0.csv": "half"})
    cli("train", "t.csv", "-o", "m.tb")
    cli("predict", "m.tb", "t.csv", "-o", "out/")
    assert [name[:5] for name in os.listdir(folder / "out")] == ["part-"]


def test_the_draft_of_a_live_run_stays(tmp_path):
    with filling(tmp_path) as draft:
        Path(draft, "part").write_text("whole")
        with pytest.raises(InputError, match="not an empty folder"), filling(tmp_path):
            pass
    assert os.listdir(tmp_path) == ["part"]


@pytest.mark.parametrize("name", ["out", "out/.hidden/file"])
def test_the_files_of_the_user_stay(save, name):
    folder = save({name: "mine"})
    with pytest.raises(InputError, match="not an empty folder"), filling(folder / "out"):
        pass
    assert (folder / name).read_text() == "mine"
