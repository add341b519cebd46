"""An output is no more readable than what it is made from, and writers of one file leave each other alone."""

import os
import shutil
import struct
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import tallybayes as tb
from tallybayes import _atomic
from tallybayes._atomic import locked, replacing
from tallybayes._server.served import LearningModel

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="needs Unix's permissions"),
    pytest.mark.filterwarnings("ignore::tallybayes.Note"),
]
as_root = pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="needs root")
ROWS = "size,label\n" + "".join(f"{n % 7 + n % 2},{'ab'[n % 2]}\n" for n in range(24))


def made(name, mode, content=ROWS):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    path.chmod(mode)
    return name


def mode(path):
    return os.stat(path).st_mode & 0o777


@pytest.fixture(autouse=True)
def models(cli):
    before = os.umask(0o022)
    cli("train", made("open.csv", 0o644), "-o", "open.tb")
    cli("train", made("private.csv", 0o600), "-o", "private.tb")
    yield
    os.umask(before)


@pytest.mark.parametrize(
    "source, umask, expected",
    [
        (0o644, 0o022, 0o644),
        (0o666, 0o022, 0o644),
        (0o640, 0o022, 0o640),
        (0o400, 0o022, 0o600),
        (0o640, 0o077, 0o600),
        (0o660, 0o002, 0o660),
        (0o604, 0o022, 0o600),
    ],
)
def test_a_new_model_is_as_readable_as_its_data_and_the_umask_allow(cli, source, umask, expected):
    os.umask(umask)
    assert "can no longer" not in cli("train", "open.csv", made("t.csv", source), "-o", "new.tb").err
    assert mode("new.tb") == expected and not [*Path().glob(".*.tmp*")]


@pytest.mark.parametrize(
    "command",
    [
        "train open.csv --like {}.tb -o out.tb",
        "merge open.tb {}.tb -o out.tb",
        "retrain open.tb {}.csv -o out.tb",
        "retrain {}.tb open.csv -o out.tb",
        "predict {}.tb open.csv -o out.csv",
        "predict open.tb {}.csv -o out.parquet",
        "predict open.tb {}.csv -o out/",
        "sample {}.tb -n 3 -o out.csv",
        "audit {}.csv -o out.csv",
        "report {}.tb -o out.html",
        "report open.tb {}.csv -o out.html",
        "export {}.tb -o out.sql",
    ],
)
@pytest.mark.parametrize("source, expected", [("private", 0o600), ("open", 0o644)])
def test_every_command_passes_privacy_on(cli, command, source, expected):
    cli(*(words := command.format(source).split()))
    assert {mode(file) for file in [*Path(words[-1]).glob("*")] or words[-1:]} == {expected}


def test_a_model_that_learns_private_rows_becomes_private_with_a_note(cli):
    assert "can no longer" not in cli("forget", "open.tb", made("one.csv", 0o600, "size,label\n0,a\n")).err
    assert mode("open.tb") == 0o644
    assert "Some users can no longer read open.tb" in cli("update", "open.tb", "private.csv").err
    assert mode("open.tb") == 0o600
    os.chmod("open.tb", 0o664)
    cli("update", "open.tb", "open.csv")
    assert mode("open.tb") == 0o664


@pytest.mark.parametrize(
    "private, expected",
    [
        ("home", 0o600),
        ("home/texts", 0o600),
        ("home/texts/a", 0o600),
        ("home/texts/b/1.txt", 0o600),
        ("home/texts/.index", 0o644),
        (".", 0o644),
    ],
)
def test_folders_count_unless_the_output_lies_in_them_too(cli, private, expected):
    for name in ("a/1.txt", "b/1.txt", ".index"):
        made(f"home/texts/{name}", 0o644, "some words")
    os.chmod(private, 0o700)
    cli("train", "home/texts", "-o", "new.tb")
    assert mode("new.tb") == expected


def test_links_and_standard_input_stand_for_their_files(cli, monkeypatch):
    os.symlink("private.csv", "link.csv")
    cli("train", "link.csv", "-o", "linked.tb")
    own = os.dup(0)
    with open("private.csv") as file:
        monkeypatch.setattr(sys, "stdin", file)
        os.dup2(file.fileno(), 0)
        try:
            cli("train", "-", "-o", "piped.tb")
        finally:
            os.dup2(own, 0)
            os.close(own)
    assert mode("linked.tb") == mode("piped.tb") == 0o600


@pytest.mark.parametrize("kind", [tb.NaiveBayes, tb.TunedNaiveBayes, tb.MultiLabelNaiveBayes, tb.GaussianNB])
def test_the_library_knows_the_files_that_a_model_has_read(kind):
    def saved(model):
        Path("new.tb").unlink(missing_ok=True)
        model.save("new.tb")
        return mode("new.tb")

    public, private = tb.read("open.csv"), tb.read("private.csv")
    assert saved(kind().fit(private)) == saved(kind().fit(public).partial_fit(private)) == 0o600
    assert saved(tb.load("new.tb")) == 0o600
    assert saved(kind().fit(private).fit(public)) == 0o644


@pytest.mark.parametrize("store, expected", [(None, 0o600), (0o640, 0o640), (0o644, 0o644)])
def test_a_taught_model_is_as_private_as_its_lessons(cli, store, expected):
    for name in ("served", "updated", "retrained"):
        shutil.copy("open.tb", name)
        with closing(LearningModel(name)) as served:
            os.chmod(f"{name}.lessons", store or mode(f"{name}.lessons"))
            served.save()
            assert mode(name) == 0o644
            served.learn([{"size": 3}], ["a"], [None])
            if name == "served":
                served.save()
    cli("update", "updated", "open.csv")
    cli("lessons", "retrained", "-o", "out.csv")
    cli("retrain", "retrained", "open.csv")
    assert [*map(mode, ["served", "updated", "retrained", "out.csv"])] == [expected] * 4


@as_root
def test_only_the_group_that_may_read_the_data_may_read_the_model(cli):
    os.chown(made("team.csv", 0o640), -1, 4321)
    cli("train", "team.csv", "-o", "team.tb")
    assert (os.stat("team.tb").st_gid, mode("team.tb")) == (4321, 0o640)
    cli("update", "open.tb", "team.csv")
    cli("train", "team.csv", made("own.csv", 0o640), "-o", "both.tb")
    assert mode("open.tb") == mode("both.tb") == 0o600


def test_an_access_list_is_kept_but_not_mistaken_for_a_group(cli):
    entries = [(1, 6, -1), (2, 4, 4321), (4, 0, -1), (16, 4, -1), (32, 0, -1)]  # One other user may read.
    access_list = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in entries)
    try:
        os.setxattr("open.tb", "system.posix_acl_access", access_list)
    except (OSError, AttributeError):
        pytest.skip("needs access control lists")
    cli("update", "open.tb", "open.csv")
    assert os.getxattr("open.tb", "system.posix_acl_access") == access_list
    cli("merge", "open.tb", "open.tb", "-o", "new.tb")
    assert (mode("open.tb"), mode("new.tb")) == (0o640, 0o600)


def test_a_save_removes_abandoned_drafts_of_its_own_file_only(cli):
    abandoned = made(".open.tb.0123abcd.tmp", 0o600)
    others = [made(name, 0o600) for name in (".private.tb.0123abcd.tmp", ".open.tb.notes.tmp")]
    with replacing("open.tb") as slower:
        assert not os.path.exists(abandoned)
        slower.write(Path("private.tb").read_bytes())
        slower.flush()
        cli("update", "open.tb", "open.csv")
    assert sorted(map(str, Path().glob(".*.tmp"))) == sorted(others)
    assert Path("open.tb").read_bytes() == Path("private.tb").read_bytes()


@contextmanager
def user(number):
    os.seteuid(number)
    try:
        yield
    finally:
        os.seteuid(0)


@as_root
def test_another_users_failed_update_in_a_sticky_folder_shuts_nobody_out(cli):
    cli("update", "private.tb", "open.csv")  # Other users may be unable to import what this needs.
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o1777)
        model, data = shutil.copy("open.tb", folder), shutil.copy("open.csv", folder)
        os.chown(model, 4321, 4321)
        with user(4322):
            assert "not permitted" in cli("update", model, data, fails=True).err
        with user(4321):
            cli("update", model, data)
        cli("update", model, data)
        assert tb.load(model)._model.rows == 72


def test_a_lock_in_a_sticky_folder_has_one_holder(tmp_path):
    tmp_path.chmod(0o1700)
    with locked("open.tb"), pytest.raises(TimeoutError), locked("open.tb", 0.01):
        pass
    with locked("open.tb", 0):
        pass


@pytest.mark.parametrize("supported", [True, False])
def test_a_save_on_macos_asks_the_drive_to_flush(monkeypatch, supported):
    def control(number, request):
        if not supported:
            raise OSError("This file system lacks it.")
        calls.append(request)

    calls = []
    with monkeypatch.context() as mac:
        mac.setattr(sys, "platform", "darwin")
        mac.setattr(_atomic.fcntl, "F_FULLFSYNC", 51, raising=False)
        mac.setattr(_atomic.fcntl, "fcntl", control)
        mac.setattr(os, "fsync", lambda number: calls.append("fsync"))
        with replacing("open.tb") as file:
            file.write(b"new")
    assert calls == [51 if supported else "fsync"] * 2  # The file is flushed, and then its folder.
