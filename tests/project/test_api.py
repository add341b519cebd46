"""The public names document themselves."""

import doctest
import inspect
import re
import shutil
from pathlib import Path

import pytest

import tallybayes

ROOT = Path(__file__).parents[2]
each_name = pytest.mark.parametrize("name", tallybayes.__all__)


def own_methods(kind):
    members = inspect.getmembers(kind, inspect.isfunction)
    return [each for name, each in members if name[0] != "_" and each.__module__.startswith("tallybayes")]


@each_name
def test_every_argument_is_described(name):
    public = getattr(tallybayes, name)
    described = [public] if inspect.isfunction(public) else own_methods(public)
    if hasattr(public, "fit"):
        described.append(public)
    for each in described:
        manual = inspect.getdoc(each) or ""
        names = inspect.signature(each).parameters.keys() - {"self"}
        lacking = [
            name for name in names if not re.search(rf"^[\w, *]*\b{name}\b[\w, ]*( :|$)", manual, re.M)
        ]
        assert manual and (not lacking or manual.startswith("Refuse, since")), (each, lacking)
    assert f"::: tallybayes.{name}\n" in (ROOT / "docs/reference/api.md").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::tallybayes.Note")
def test_the_docstrings_examples_run(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    assert [name for name in tallybayes.__all__ if ">>>" not in getattr(tallybayes, name).__doc__] == []
    source = Path(tallybayes.__file__).parent
    for path in source.rglob("*.py"):
        if ">>>" in path.read_text(encoding="utf-8"):
            name = ".".join(path.relative_to(source.parent).with_suffix("").parts)
            results = doctest.testmod(__import__(name, fromlist=["_"]))
            assert results.attempted and not results.failed, name
