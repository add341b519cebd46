"""Load a workbook's sheets in a process of their own, whose memory is capped.

Calamine fills the whole rectangle around a sheet's cells, and copies a shared text into each cell that uses
it. So a small file of any format can ask for any amount of memory, and calamine aborts if it gets none.

The other process runs this file as a script, which is why it imports nothing from the package.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple, cast

_SENT_CELLS = 2**16  # So many cells are pickled at a time.


class LoadError(Exception):
    """Calamine could not read the workbook. The message is its reason."""


class Loaded(NamedTuple):
    rows: list[list[Any]]
    start: tuple[int, int]  # The first of the rows' cells has this row and column in the sheet.
    height: int
    width: int
    merges: list[tuple[tuple[int, int], tuple[int, int]]]  # Each has its first cell and its last.


class SheetLoader:
    """Asks the other process for sheets. It raises MemoryError past the cap, and else `LoadError`."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self._process = process
        self._requests, self._answers, self._errors = (
            cast(IO[bytes], pipe) for pipe in (process.stdin, process.stdout, process.stderr)
        )
        self.visible: dict[str, bool] = self._answer()  # The keys are the names of the sheets of cells.

    def load(self, sheet: str, most_rows: int | None = None) -> Loaded:
        pickle.dump((sheet, most_rows), self._requests)
        self._requests.flush()
        return Loaded([row for rows in iter(self._answer, None) for row in rows], *self._answer())

    def _answer(self) -> Any:
        with suppress(EOFError, pickle.UnpicklingError):
            return pickle.load(self._answers)
        printed = self._errors.read().decode(errors="replace").strip()
        # Rust aborts when it gets no memory, and the system may kill the process first. Calamine itself
        # refuses a sheet that would take gigabytes.
        if self._process.wait() != 1 or "MemoryError" in printed or "Cell limit exceeded" in printed:
            raise MemoryError
        raise LoadError(printed.rpartition("\n")[2].split(": ", 1)[-1])


@contextmanager
def sheet_loader(path: str, memory: int) -> Iterator[SheetLoader]:
    """Open a workbook in a process that may take `memory` bytes, and that ends with the block."""
    command = [sys.executable, "-P", "-S", __file__, path, str(memory)]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "RUST_BACKTRACE": "0"}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=variables) as process:
        try:
            yield SheetLoader(process)
        finally:
            process.kill()


def _cap_memory(memory: int) -> None:
    """Limit this process where the system enforces it, and keep an abort from dumping its core."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        given, _ = resource.getrlimit(resource.RLIMIT_AS)
        if given == resource.RLIM_INFINITY or memory < given:
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))


def _send(answer: Any) -> None:
    pickle.dump(answer, sys.stdout.buffer)
    sys.stdout.buffer.flush()


def _serve(path: str) -> None:
    """Send the sheets' names, and then answer each request that `SheetLoader.load` makes."""
    import python_calamine as calamine

    with open(path, "rb") as file:  # A path would be judged by its extension.
        book = calamine.CalamineWorkbook.from_filelike(file)
    sheets = [each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
    _send({each.name: each.visible == calamine.SheetVisibleEnum.Visible for each in sheets})
    sheet, merges = None, []
    while True:
        name, most_rows = pickle.load(sys.stdin.buffer)
        if sheet is None or sheet.name != name:
            sheet = None  # The last sheet makes room for the next.
            try:
                sheet = book.get_sheet_by_name(name, load_merged_cells=True)
                merges = sheet.merged_cell_ranges
            except calamine.MergedCellsNotSupported:  # An ods file raises this.
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows, step = sheet.to_python(nrows=most_rows), 1 + _SENT_CELLS // (1 + sheet.width)
        while rows:
            _send(rows[:step])
            del rows[:step]
        _send(None)
        _send((sheet.start or (0, 0), sheet.height, sheet.width, merges))


if __name__ == "__main__":
    _cap_memory(int(sys.argv[2]))
    _serve(sys.argv[1])
