"""This script writes reference/commands.md from the commands themselves.

It reads their parameters, because the text of --help varies with the terminal and with Typer's version.
"""

from collections import Counter
from pathlib import Path
from typing import get_type_hints

from typer.main import get_command

from tallybayes._cli.commands import app

PAGE = Path(__file__).parent / "reference" / "commands.md"
SHARED_FROM = 3  # A flag that this many commands take is described once, at the end of the page.
INTRODUCTION = """\
<!-- Do not edit this page. `python docs/write_commands.py` writes it from the commands. -->

# Commands

[The command line](command-line.md) describes exit statuses and output. `tallybayes COMMAND --help` lists a
command's flags, and `tallybayes --version` prints the release."""


def is_argument(parameter):
    return parameter.param_type_name == "argument"


def spelling(parameter, names):
    """Return a parameter as it is typed under these names, such as `--keep COL` or `DATA...`."""
    words = [] if is_argument(parameter) else [", ".join(names)]
    if is_argument(parameter) or not parameter.is_flag:
        words.append(parameter.metavar or parameter.name.upper())
    return " ".join(words) + ("..." if parameter.nargs == -1 else "")


def meaning(command, parameter):
    """Return a parameter's help, with whether it may be repeated and its default."""
    # The help comes from the annotation, because some versions of Click erase that of an argument.
    text = get_type_hints(command.callback, include_extras=True)[parameter.name].__metadata__[0].help
    if parameter.multiple:
        text += " [may be repeated]"
    if parameter.default is not None and parameter.default is not False:
        text += f" [default: {parameter.default}]"
    return text.replace("|", r"\|")


def rows_of(command):
    """Return each of a command's parameters with its row of a table, the arguments first."""
    return [
        (each, f"| `{spelling(each, each.opts + each.secondary_opts)}` | {meaning(command, each)} |")
        for each in sorted(command.params, key=is_argument, reverse=True)
    ]


def table(heading, rows):
    return "\n".join([f"| {heading} | Meaning |", "|---|---|", *rows])


def usage(name, command):
    """Return a command's line of usage, with its arguments and the flags that it requires."""
    words = ["tallybayes", name]
    for parameter in sorted(command.params, key=is_argument, reverse=True):
        if parameter.required:
            words.append(spelling(parameter, parameter.opts[:1]))
        elif is_argument(parameter):
            words.append(f"[{spelling(parameter, [])}]")
    return " ".join([*words, "[FLAGS]"])


def section(name, command, shared):
    """Yield the paragraphs that describe one command."""
    yield f"## {name}"
    yield " ".join(command.help.split())
    yield f"    {usage(name, command)}"
    rows = rows_of(command)
    yield table("Argument or flag", [row for _, row in rows if row not in shared])
    if names := [f"`{each.opts[0]}`" for each, row in rows if row in shared]:
        yield f"[Shared flags](#shared-flags): {', '.join(names)}."


def page():
    """Return the whole page as Markdown."""
    commands = get_command(app).commands
    rows = [pair for command in commands.values() for pair in rows_of(command)]
    # Arguments, and flags with a short name such as -o, are described under each command that takes them.
    uses = Counter(row for each, row in rows if each.opts[0].startswith("--"))
    shared = sorted(row for row, count in uses.items() if count >= SHARED_FROM)
    paragraphs = [INTRODUCTION]
    for name, command in commands.items():
        paragraphs += section(name, command, shared)
    paragraphs += ["## Shared flags", table("Flag", shared)]
    return "\n\n".join(paragraphs) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
