"""No imports run in a circle, counting those inside functions and those for type checkers."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "src"


def imports_under(root):
    """Return, for each module under a folder, the others there that it imports."""
    paths = {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
        for path in root.rglob("*.py")
    }

    def imported(path):
        package = ".".join(path.parent.relative_to(root).parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                parent = resolve_name("." * node.level + (node.module or ""), package)
                children = (f"{parent}.{alias.name}" for alias in node.names)
                yield from (child if child in paths else parent for child in children)

    return {name: sorted(paths.keys() & imported(path)) for name, path in sorted(paths.items())}


def a_circle_under(root):
    """Return modules of which each imports the next, and the last is the first, or else an empty list."""
    try:
        TopologicalSorter(imports_under(root)).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def test_no_imports_run_in_a_circle():
    assert (SOURCE / "tallybayes").is_dir()
    assert a_circle_under(SOURCE) == []


def test_late_imports_and_those_for_type_checkers_count(tmp_path):
    (package := tmp_path / "p").mkdir()
    (package / "a.py").write_text("def late():\n    from p import b")
    (package / "b.py").write_text("if TYPE_CHECKING:\n    from .c import Name")
    (package / "c.py").write_text("import os")
    assert a_circle_under(tmp_path) == []
    (package / "c.py").write_text("import p.a")
    assert a_circle_under(tmp_path) == ["p.a", "p.b", "p.c", "p.a"]
