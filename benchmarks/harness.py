"""Time tallybayes and a peer in turn, and write the results into docs/benchmarks.md."""

import argparse
import gc
import os
import platform
import re
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument(
        "--data", type=Path, default=os.environ.get("TALLYBAYES_DATA"), help="the data sets"
    )
    arguments.add_argument("--write", action="store_true", help="put the results into docs/benchmarks.md")
    return arguments


def settle() -> None:
    """Wait until no thread is busy. After a call, BLAS's threads spin for a while, on the next one's core."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            return


def race(*runners: Callable[[], object], rounds: int = 5, calls: int = 1) -> list[float]:
    """Each runner's median seconds per call. They take turns, so that a slow spell falls on all of them.

    Call each once beforehand, to check its result: that also warms it.
    """
    times: list[list[float]] = [[] for _ in runners]
    for _ in range(rounds):
        for own, runner in zip(times, runners, strict=True):
            gc.collect()
            settle()
            start = time.perf_counter()
            for _ in range(calls):
                runner()
            own.append((time.perf_counter() - start) / calls)
    return [statistics.median(own) for own in times]


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def machine(*packages: str) -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    versions = ", ".join(f"{name} {version(name)}" for name in ("numba", "polars", "scikit-learn", *packages))
    processor = named[1] if named else platform.processor()
    return (
        f"Measured on {os.cpu_count()} cores of {processor}, Python {platform.python_version()}, {versions}."
    )


def publish(section: str, text: str, write: bool) -> None:
    """Print the text and, if asked, put it between `<!-- section -->` and `<!-- /section -->`."""
    print(text, flush=True)
    if write:
        before, rest = PAGE.read_text().split(f"<!-- {section} -->")
        after = rest.split(f"<!-- /{section} -->")[1]
        PAGE.write_text(f"{before}<!-- {section} -->\n{text}\n<!-- /{section} -->{after}")
