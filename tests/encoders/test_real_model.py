"""A real sentence-transformers model. The sample tickets are model-written."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tallybayes as tb
from tallybayes._encoders.encoder import Encoder
from tallybayes._encoders.pretrained import Pretrained

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::tallybayes.Note")]
NAME, REQUIRED = "sentence-transformers/all-MiniLM-L6-v2", bool(os.environ.get("TALLYBAYES_TEST_ENCODER"))
TICKETS = {
    "billing": ["my invoice is wrong", "please refund my card", "refund the second invoice"],
    "accounts": ["I forgot my password", "reset my password", "my account is locked"],
    "delivery": ["where is my parcel", "the courier never came", "my order was shipped to the wrong address"],
}
TEXTS = [text for own in TICKETS.values() for text in own]
LABELS = [label for label, own in TICKETS.items() for _ in own]
NEW = ["you charged me twice", "cannot log in", "package still hasn't arrived"]  # None shares a word.


@pytest.fixture(scope="module", autouse=True)
def snapshot():
    if not (REQUIRED or find_spec("sentence_transformers")):
        pytest.skip("The extra [encoder] is not installed")
    try:
        return Pretrained.named(NAME, download=REQUIRED).folder()
    except tb.InputError as error:
        if REQUIRED:
            raise
        pytest.skip(str(error))


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    tried = []
    monkeypatch.setattr(socket.socket, "connect", lambda self, address: tried.append(address) or 1 / 0)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: tried.append(address) or 1 / 0)
    yield
    assert tried == []


@pytest.fixture(scope="module")
def reference(snapshot):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(snapshot), local_files_only=True)


@pytest.fixture
def trained(cli):
    pl.DataFrame({"text": TEXTS, "queue": LABELS}).write_csv("tickets.csv")
    return cli("train", "tickets.csv", "--label", "queue", "--encoder", NAME, "-o", "m.tb")


@pytest.fixture
def copy(snapshot, tmp_path):
    """A folder with the model's files, of which the weights are only linked."""
    shutil.copytree(snapshot, tmp_path / "copy", ignore=shutil.ignore_patterns("*.safetensors"))
    (tmp_path / "copy/model.safetensors").symlink_to(snapshot / "model.safetensors")
    return tmp_path / "copy"


def run(*arguments, **environment):
    command = [sys.executable, "-m", "tallybayes", *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_nine_tickets_are_enough_for_new_words(trained, cli, snapshot):
    assert all(line.startswith("note: Tuning takes") for line in trained.err.splitlines())
    assert list(tb.load("m.tb").predict({"text": NEW})) == [*TICKETS]
    assert "(meaning)" in cli("explain", "m.tb", "--text", NEW[0]).out
    assert f"{NAME} at revision {snapshot.name[:12]}" in cli("show", "m.tb").out


def test_the_vectors_are_those_of_sentence_transformers(reference):
    texts = [
        *TEXTS,
        "免费领取大奖",
        "https://example.org/a.jpg",
        "http://[",
        "a\0b.png",
        "many more words " * 2000,
    ]
    found = Encoder.of("all-MiniLM-L6-v2", download=False).measured([]).vectors([*texts, "a \ud800", ""])
    np.testing.assert_allclose(found[:-1], reference.encode([*texts, "a ?"]), atol=1e-5)
    assert np.isnan(found[-1]).all()


def test_only_the_start_of_a_long_text_reaches_the_model(reference, monkeypatch):
    encoder, lengths, encode = Encoder.of(NAME, False).measured([]), [], type(reference).encode

    def measuring(self, texts, **options):
        lengths.extend(map(len, texts))
        return encode(self, texts, **options)

    monkeypatch.setattr(type(reference), "encode", measuring)
    encoder.vectors(["word " * 2_000_000])
    assert lengths == [16 * reference.max_seq_length]


def test_a_copy_or_a_loaded_model_stands_in_for_the_name(trained, copy, reference):
    for same in (NAME, copy, reference, reference.encode):
        assert list(tb.load("m.tb", encoder=same).predict({"text": NEW})) == [*TICKETS]
    pooling = copy / "1_Pooling/config.json"
    by_first_token = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    pooling.write_text(json.dumps(json.loads(pooling.read_text()) | by_first_token))
    with pytest.raises(tb.InputError, match="gives another"):
        tb.load("m.tb", encoder=copy)


def test_a_new_process_forgets_a_class_and_prints_nothing_of_the_libraries(trained):
    Path("gone.csv").write_text("\n".join(["text,queue", *(f"{t},billing" for t in TICKETS["billing"])]))
    result = run("forget", "m.tb", "gone.csv")
    assert result.returncode == 0, result.stderr
    assert [line for line in result.stderr.splitlines() if "compiling" not in line] == []
    model, rows = tb.load("m.tb"), {"text": NEW}
    expected = model.blank().partial_fit({"text": TEXTS[3:]}, LABELS[3:])
    np.testing.assert_allclose(model.predict_log_proba(rows), expected.predict_log_proba(rows), atol=1e-3)


def test_an_absent_encoder_is_not_downloaded_but_its_command_fetches_it(trained, tmp_path, snapshot):
    empty = {"HF_HUB_CACHE": str(tmp_path / "hub")}
    result = run("predict", "m.tb", "--text", NEW[0], **empty)
    assert result.returncode == 1 and not (tmp_path / "hub").exists()
    program, *arguments = shlex.split(result.stderr.partition("Fetch it with:")[2])
    assert [program, *arguments[:4]] == ["hf", "download", NAME, "--revision", snapshot.name]
    if REQUIRED:
        subprocess.run(
            [Path(sys.executable).with_name(program), *arguments], env=os.environ | empty, check=True
        )
        result = run("predict", "m.tb", "--text", NEW[0], **empty)
        assert "billing" in result.stdout, result.stderr


def test_a_revision_that_was_fetched_by_its_commit_serves_for_training(snapshot, tmp_path, monkeypatch):
    own = tmp_path / snapshot.relative_to(snapshot.parents[2])  # Such a cache does not know `main`.
    own.parent.mkdir(parents=True)
    own.symlink_to(snapshot)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    model = tb.NaiveBayes(encoder=NAME).fit(TEXTS, LABELS)
    assert model.summary().encoder == f"{NAME} at revision {snapshot.name[:12]}"


def test_a_model_with_code_of_its_own_is_refused(copy, tmp_path):
    (copy / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (copy / "modules.json").write_text(json.dumps([{"name": "0", "path": "", "type": "own.Transformer"}]))
    with pytest.raises(tb.InputError, match=r"needs the code of 'own\.Transformer'"):
        tb.NaiveBayes(encoder=copy).fit(TEXTS, LABELS)
    assert not (tmp_path / "ran").exists()


def test_the_code_that_a_configuration_names_is_not_run(copy, tmp_path):
    (copy / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = {"auto_map": {"AutoModel": "own.Model"}, "attn_implementation": "kernels-community/absent"}
    for name, change in {
        "config.json": own,
        "sentence_bert_config.json": {"model_args": {"trust_remote_code": True}},
    }.items():
        (copy / name).write_text(json.dumps(json.loads((copy / name).read_text()) | change))
    assert list(tb.TunedNaiveBayes(encoder=copy).fit(TEXTS, LABELS).predict(NEW)) == [*TICKETS]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "name, message", [("pytorch_model.bin", "a pickle"), ("model.safetensors", "Cannot load")]
)
def test_pickled_or_damaged_weights_are_refused(copy, name, message):
    (copy / "model.safetensors").unlink()
    (copy / name).write_bytes(b"not weights")
    with pytest.raises(tb.InputError, match=message):
        tb.NaiveBayes(encoder=copy).fit(TEXTS, LABELS)
