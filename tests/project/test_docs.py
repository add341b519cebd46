"""The docs' examples run, their links lead somewhere, and every command and flag is documented."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
import typer

from tallybayes._cli.commands import app
from tallybayes._families import KINDS

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md")])
# A command that asks nothing of the shell runs in this process, which saves a second.
PLAIN_COMMAND = re.compile(r"^(tallybayes [^|<>;&$`*?~(){}\\\n]*)$", re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks_of(page):
    return re.findall(
        r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::tallybayes.Note")
@pytest.mark.parametrize("page", list(filter(blocks_of, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    namespace = {"__name__": "__main__"}
    for language, code in blocks_of(page):
        if language == "python":
            exec(compile(code, str(page), "exec"), namespace)
            continue
        for piece in filter(str.strip, PLAIN_COMMAND.split(code)):
            if PLAIN_COMMAND.fullmatch(piece):
                cli(*shlex.split(piece, comments=True)[1:])
            else:
                result = subprocess.run(["bash", "-ec", piece], capture_output=True, text=True)
                assert result.returncode == 0, result.stderr


@each_page
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_command_and_flag_is_documented():
    manual = (ROOT / "docs/reference/command-line.md").read_text(encoding="utf-8")
    commands = typer.main.get_command(app).commands
    flags = {
        flag
        for command in commands.values()
        for each in command.params
        for flag in each.opts
        if flag[:2] == "--"
    }
    wanted = [*(f"tallybayes {name}" for name in commands), *flags]
    assert [name for name in wanted if not re.search(rf"{name}(?![\w-])", manual)] == []


def test_every_stored_family_and_option_is_documented():
    manual = (ROOT / "docs/internals/model-file.md").read_text(encoding="utf-8")
    wanted = {*KINDS, *(option.name for family in KINDS.values() for option in fields(family))}
    assert [name for name in wanted if f"`{name}`" not in manual] == []
