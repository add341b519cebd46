"""Speed and peak memory of the commands: on large files, on many small ones, and with many classes."""

import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import harness

COMMAND = [sys.executable, "-m", "tallybayes"]
QUERY = 'pl.scan_csv(path).select(pl.len(), pl.all().null_count()).collect(engine="streaming")'
SCAN = f"import sys, polars as pl; path = sys.argv[1]; print({QUERY}.item(0, 0))"
# This parses every column, and puts a label and two numbers of full precision on the disk, as `predict` does.
COPY = """
import os, sys, polars as pl
total = pl.sum_horizontal(pl.col(pl.Int64), pl.col(pl.String).is_null())
share = total / (total + 200_003)
query = pl.scan_csv(sys.argv[1]).select("label", p=share).with_columns(q=1 - pl.col("p"))
query.sink_csv(sys.argv[2])
with open(sys.argv[2], "rb+") as file:
    os.fsync(file.fileno())
"""
CLASSES, WORDS, DOCUMENTS, LENGTH = 1000, 200_000, 200_000, 20
FILES, FILE_ROWS = 1000, 20_000
TOP = "`predict --top 3 -o FILE`"

# Each document has one word that makes the vocabulary complete, six of its class's own, and random ones.
WRITE_DOCUMENTS = f"""
import sys, numpy as np, polars as pl
random = np.random.default_rng(0)
labels = random.integers({CLASSES}, size={DOCUMENTS})
words = random.integers({WORDS}, size=({DOCUMENTS}, {LENGTH}))
words[:, 0] = np.arange({DOCUMENTS}) % {WORDS}
own = {WORDS // CLASSES}
words[:, 1:7] = labels[:, None] * own + random.integers(own, size=({DOCUMENTS}, 6))
texts = [" ".join(f"w{{word}}" for word in row) for row in words.tolist()]
pl.DataFrame({{"text": texts, "label": [f"c{{label}}" for label in labels]}}).write_csv(sys.argv[1])
"""
LIBRARY = """
import sys, polars as pl
from tallybayes import NaiveBayes
frame = pl.read_csv(sys.argv[1])
texts, labels = frame["text"].to_list(), frame["label"].to_list()
print((NaiveBayes().fit(texts, labels).predict(texts) == labels).mean())
"""


class Run(NamedTuple):
    seconds: float
    processor_seconds: float
    peak_bytes: int
    output: str
    written_bytes: int = 0


def run(*arguments: object) -> Run:
    """A child's peak memory is never below its parent's, which is why this script holds no data itself."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, arguments)), stdout=subprocess.PIPE, text=True) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, arguments
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak, output)


def repeat_adult(data: Path, path: Path, megabytes: int) -> int:
    """Writes adult's rows again and again, and returns how many rows that makes."""
    header, _, rows = gzip.decompress((data / "tables" / "adult.csv.gz").read_bytes()).partition(b"\n")
    times = -(-megabytes * 10**6 // len(rows))
    with open(path, "wb") as file:
        file.write(header + b"\n")
        for _ in range(times):
            file.write(rows)
        os.fsync(file.fileno())  # or the first program timed would compete with the disk
    return times * rows.count(b"\n")


def count_lines(path: Path) -> int:
    with open(path, "rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(2**20), b""))


def table_round(path: Path, rows: int) -> dict[str, Run]:
    model, output = path.with_suffix(".tb"), path.with_name("predictions.csv")

    def writing(*arguments: object) -> Run:
        own = run(*arguments, output)._replace(written_bytes=output.stat().st_size)
        assert count_lines(output) - 1 == rows
        output.unlink()
        return own

    runs = {
        "Polars scan": run(sys.executable, "-c", SCAN, path),
        "Polars scan and write": writing(sys.executable, "-c", COPY, path),
        "`train`": run(*COMMAND, "train", path, "--label", "label", "-o", model, "--json"),
        "`predict -o FILE`": writing(*COMMAND, "predict", model, path, "-o"),
        "`evaluate`": run(*COMMAND, "evaluate", model, path, "--json"),
        "`update`": run(*COMMAND, "update", model, path, "--json"),
        "`train --no-tune`": run(*COMMAND, "train", path, "--no-tune", "-o", model),
        "`predict -o FILE`, plain model": writing(*COMMAND, "predict", model, path, "-o"),
    }
    counted = [json.loads(runs[name].output)["rows"] for name in ("`train`", "`evaluate`", "`update`")]
    assert counted == [rows, rows, 2 * rows]
    assert int(runs["Polars scan"].output) == rows
    return runs


def tables(data: Path, folder: Path, sizes: list[int], rounds: int) -> str:
    path, lines = folder / "adult.csv", []
    table_round(path, repeat_adult(data, path, 1))  # compiles the kernels
    for megabytes in sizes:
        rows = repeat_adult(data, path, megabytes)
        results = [table_round(path, rows) for _ in range(rounds)]
        seconds = {name: statistics.median(each[name].seconds for each in results) for name in results[0]}
        lines += [
            [
                f"{megabytes:,} MB",
                name,
                harness.duration(own),
                harness.duration(statistics.median(each[name].processor_seconds for each in results)),
                f"{seconds['Polars scan'] / own:.2f}×",
                f"{max(each[name].peak_bytes for each in results) / 1e6:,.0f} MB",
                f"{written / 1e6:,.0f} MB" if (written := results[0][name].written_bytes) else "",
            ]
            for name, own in seconds.items()
        ]
    path.unlink()
    return (
        "The rows of adult, repeated, as CSV. The model is tuned, but for the last two rows of each size. "
        f"Each time is of a whole process, start-up included. Polars parses every column, with `{QUERY}`. "
        "Its scan and write also prints a label and two numbers for each row, as `predict` does, but scores "
        "nothing.\n\n"
    ) + harness.markdown(
        ["File", "Program", "Time", "Processor time", "Speed against Polars", "Peak memory", "Written"], lines
    )


def many_files(data: Path, folder: Path, rounds: int) -> str:
    header, *rows = gzip.decompress((data / "tables" / "adult.csv.gz").read_bytes()).splitlines(keepends=True)
    model, lines = folder / "files.tb", []
    for count in (1, FILES):
        step = FILE_ROWS // count
        paths = [folder / f"{count}-{number}.csv" for number in range(count)]
        for number, path in enumerate(paths):
            path.write_bytes(b"".join([header, *rows[number * step : (number + 1) * step]]))
        commands = [["train", *paths, "--label", "label", "-o", model], ["predict", model, *paths]]
        seconds = [
            statistics.median(run(*COMMAND, *each).seconds for _ in range(rounds)) for each in commands
        ]
        lines.append([f"{count:,}", *map(harness.duration, seconds)])
    return f"The first {FILE_ROWS:,} rows of adult, in one CSV file or in many.\n\n" + harness.markdown(
        ["Files", "`train`", "`predict`"], lines
    )


def many_classes(folder: Path, rounds: int) -> str:
    path, model, output = folder / "documents.csv", folder / "documents.tb", folder / "predictions.csv"
    run(sys.executable, "-c", WRITE_DOCUMENTS, path)
    runs = {
        "`fit`, then `predict`": run(sys.executable, "-c", LIBRARY, path),
        "`train`": run(*COMMAND, "train", path, "-o", model, "--json"),
        "`train --no-tune`": run(*COMMAND, "train", path, "--no-tune", "-o", model),
        "`predict`, all probabilities, discarded": run(*COMMAND, "predict", model, path, "-o", os.devnull),
    }
    compared = {
        TOP: ["predict", model, path, "--top", 3, "-o", output],
        "`evaluate`": ["evaluate", model, path, "--json"],
    }
    results = [{name: run(*COMMAND, *each) for name, each in compared.items()} for _ in range(rounds)]
    runs |= {name: sorted(each[name] for each in results)[rounds // 2] for name in compared}
    assert len(json.loads(runs["`train`"].output)["classes"]) == CLASSES
    assert (
        float(runs["`fit`, then `predict`"].output) == json.loads(runs["`evaluate`"].output)["accuracy"] > 0.9
    )
    assert count_lines(output) == DOCUMENTS + 1
    lines = [
        [
            name,
            harness.duration(own.seconds),
            f"{own.seconds / runs[TOP].seconds:.2f}×",
            f"{own.peak_bytes / 1e6:,.0f} MB",
        ]
        for name, own in runs.items()
    ]
    return (
        f"A text model of {CLASSES:,} classes and {WORDS:,} words, from {DOCUMENTS:,} generated documents of "
        f"{LENGTH} words, which it then predicts. The last two times are medians, and only `train` is "
        "of a tuned model.\n\n"
    ) + harness.markdown(["Step", "Time", "Time against `predict --top 3`", "Peak memory"], lines)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--megabytes", type=int, nargs="*", default=[500, 5000], help="the files' sizes")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="tallybayes-") as folder:
        parts = [
            tables(options.data, Path(folder), options.megabytes, options.rounds),
            many_files(options.data, Path(folder), options.rounds),
            many_classes(Path(folder), options.rounds),
        ]
    harness.publish("streaming", "\n\n".join([*parts, harness.machine()]), options.write)


if __name__ == "__main__":
    main()
