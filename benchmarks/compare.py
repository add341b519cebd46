"""Time the main paths of the working tree against another commit, and fail if any is over 5% slower.

Each side runs in a process of its own, from its own copy of the source and with its own cache of compiled
code. In a round each side times a path once, and they take turns to go first.
"""

import argparse
import io
import math
import os
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from harness import duration, machine, markdown
from main_paths import PATHS
from scipy.stats import binom

HERE = Path(__file__).resolve().parent
LIMIT = 1.05
# A process can be lucky in where its memory lies, so new ones take over after this many rounds.
ROUNDS_PER_PROCESS = 4
# A quick path is repeated until one timing takes this many seconds.
TIMING = 0.08
# With fewer rounds, even their whole range is not a 95% confidence interval for the median.
FEWEST_ROUNDS = 6


def unpack(commit, folder):
    """Put the source of a commit into a folder."""
    archive = subprocess.run(["git", "archive", commit, "src"], cwd=HERE.parent, capture_output=True)
    if archive.returncode:
        sys.exit(f"Cannot unpack {commit!r}: {archive.stderr.decode().strip()}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")


class Side:
    """A process that times paths with the source in one folder."""

    def __init__(self, folder, hash_seed):
        self.folder = folder
        environment = os.environ | {
            "PYTHONPATH": str(folder / "src"),
            "NUMBA_CACHE_DIR": str(folder / "compiled"),
            "PYTHONHASHSEED": str(hash_seed),
        }
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package starts from bytecode.
        with (folder / "errors").open("w") as errors:
            self.process = subprocess.Popen(
                [sys.executable, HERE / "main_paths.py", folder / "src"],
                cwd=folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()

    def ask(self, name, calls):
        """Start a timing of a path, and return a function that waits for the seconds of one call."""
        print(name, calls, file=self.process.stdin, flush=True)

        def wait():
            if not (answer := self.process.stdout.readline()):
                sys.exit(f"{(self.folder / 'errors').read_text()}\n{name} failed in the {self.folder.name}.")
            return float(answer)

        return wait


def measure(folder, names, rounds):
    """Return, for each path, the seconds of the base and of the tree in each round."""
    times = {name: [] for name in names}
    for first in range(0, rounds, ROUNDS_PER_PROCESS):
        turns = range(first, min(first + ROUNDS_PER_PROCESS, rounds))
        print(f"Rounds {turns[0] + 1} to {turns[-1] + 1} of {rounds}", file=sys.stderr)
        with Side(folder / "base", first) as base, Side(folder / "tree", first) as tree:
            for name in names:
                # These two timings only set the number of calls, so the sides may warm up together.
                warming = base.ask(name, 1), tree.ask(name, 1)
                calls = math.ceil(TIMING / max(wait() for wait in warming))
                for turn in turns:
                    order = (tree, base) if turn % 2 else (base, tree)
                    seconds = {side: side.ask(name, calls)() for side in order}
                    times[name].append((seconds[base], seconds[tree]))
    return times


def median_and_interval(ratios):
    """Return the median, and the ends of the sign test's 95% confidence interval for it."""
    ratios = sorted(ratios)
    outside = int(binom.ppf(0.025, len(ratios), 0.5)) - 1
    return statistics.median(ratios), ratios[outside], ratios[-1 - outside]


def report(times):
    """Print a line for each path, and return the names of those that are slower beyond the noise."""
    lines, slower = [], []
    for name, rounds in times.items():
        ratio, low, high = median_and_interval([tree / base for base, tree in rounds])
        verdict = "SLOWER" if low > LIMIT else "unclear" if ratio > LIMIT else ""
        medians = (duration(statistics.median(side)) for side in zip(*rounds, strict=True))
        lines.append([name, *medians, f"{ratio:.3f}", f"{low:.3f} to {high:.3f}", verdict])
        if low > LIMIT:
            slower.append(name)
    print(markdown(["Path", "Base", "Tree", "Tree / base", "95% interval", "Verdict"], lines))
    print(f"\n{machine()} Times and ratios are medians of the rounds.")
    if any(line[-1] == "unclear" for line in lines):
        print("An unclear path may be slower, or only noisy. Time it alone, with more rounds.")
    return slower


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"The paths are {', '.join(PATHS)}.")
    parser.add_argument("base", help="the commit to compare with")
    parser.add_argument("paths", nargs="*", help="time only the paths whose names hold one of these")
    parser.add_argument("--rounds", type=int, default=12, help="the timings of each path on each side")
    arguments = parser.parse_intermixed_args()
    if arguments.rounds < FEWEST_ROUNDS:
        parser.error(f"it takes {FEWEST_ROUNDS} rounds to tell a change from noise")
    for part in arguments.paths:
        if not any(part in name for name in PATHS):
            parser.error(f"no path's name holds {part!r}; --help lists them")
    names = [name for name in PATHS if any(part in name for part in arguments.paths or [""])]

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        unpack(arguments.base, folder / "base")
        shutil.copytree(
            HERE.parent / "src", folder / "tree/src", ignore=shutil.ignore_patterns("__pycache__")
        )
        times = measure(folder, names, arguments.rounds)
    if slower := report(times):
        sys.exit(f"Over {LIMIT - 1:.0%} slower than {arguments.base}: {', '.join(slower)}")


if __name__ == "__main__":
    main()
