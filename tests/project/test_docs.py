"""The docs' examples run, their links lead somewhere, and the reference keeps up with the source."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from dataclasses import fields
from itertools import pairwise
from pathlib import Path

import pytest
import typer

from tallybayes._cli.commands import app
from tallybayes._families import FAMILIES
from tallybayes._model.archive import KINDS

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
NAVIGATION = (ROOT / "mkdocs.yml").read_text(encoding="utf-8")
GUIDE = [ROOT / "docs" / name for name in re.findall(r"guide/\S+\.md", NAVIGATION)]
# A command that asks nothing of the shell runs in this process, which saves a second.
PLAIN_COMMAND = re.compile(r"^(tallybayes [^|<>;&$`*?~(){}\\\n]*)$", re.MULTILINE)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks_of(page):
    return re.findall(
        r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def run_examples(page, cli):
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


# The guide's pages share a folder, since each uses the files that the earlier ones made.
READINGS = {"guide": GUIDE} | {
    name_of(page): [page] for page in PAGES if blocks_of(page) and page not in GUIDE
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::tallybayes.Note")
@pytest.mark.parametrize("pages", READINGS.values(), ids=READINGS)
def test_examples_run(pages, cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for page in pages:
        run_examples(page, cli)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for link, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / (link or page.name)
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                link
            )


def test_each_page_of_the_guide_leads_to_the_next():
    assert sorted(GUIDE) == sorted(ROOT.glob("docs/guide/*.md"))
    for page, following in pairwise(GUIDE):
        assert page.read_text(encoding="utf-8").endswith(f"]({following.name}).\n"), page.name


def test_the_home_page_links_to_every_page():
    home = ROOT / "docs" / "index.md"
    others = [page.relative_to(home.parent).as_posix() for page in home.parent.rglob("*.md") if page != home]
    assert [name for name in others if f"]({name})" not in home.read_text(encoding="utf-8")] == []


def test_the_page_of_commands_is_up_to_date():
    script = runpy.run_path(str(ROOT / "docs" / "write_commands.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), (
        "Run: python docs/write_commands.py"
    )


def test_every_command_and_flag_is_documented():
    manual = (ROOT / "docs/reference/commands.md").read_text(encoding="utf-8")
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


def test_every_family_is_in_the_reference():
    manual = (ROOT / "docs/reference/families.md").read_text(encoding="utf-8")
    assert [name for name in FAMILIES if f"`{name}`" not in manual] == []
