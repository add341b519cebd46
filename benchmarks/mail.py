"""A spam filter beside bogofilter: recall at few false alarms, and the cost of one message."""

import gzip
import mailbox
import os
import re
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import harness
import numpy as np
import polars as pl

import tallybayes as tb

COMMAND = [sys.executable, "-m", "tallybayes"]
CLASSES = ("ham", "spam")
FALSE_ALARMS = (0.005, 0.01)
SEEDS = range(5)
DELIVERED, DELIVERED_BY_COMMAND = 300, 15
HOSTILE = Path(__file__).parent.parent / "tests" / "mail" / "hostile.py"


def run(*arguments: object) -> bytes:
    done = subprocess.run(list(map(str, arguments)), stdout=subprocess.PIPE)
    assert done.returncode == 0 or (arguments[0] == "bogofilter" and done.returncode < 3), arguments
    return done.stdout


def unpacked(data: Path, split: str, folder: Path) -> list[Path]:
    """bogofilter reads no gzip, so both programs get plain mailboxes."""
    (folder / split).mkdir()
    paths = [folder / split / f"{name}.mbox" for name in CLASSES]
    for path in paths:
        path.write_bytes(gzip.decompress((data / "mail" / split / f"{path.name}.gz").read_bytes()))
    return paths


def our_scores(model: Path, boxes: list[Path]) -> list[np.ndarray]:
    rows = pl.read_csv(run(*COMMAND, "predict", model, *boxes, "--keep", "file"))
    odds = pl.col("p_spam").log() - pl.col("p_ham").log()
    return [rows.filter(file=str(box)).select(odds).to_series().to_numpy() for box in boxes]


def bogofilter_scores(folder: Path, boxes: list[Path]) -> list[np.ndarray]:
    return [
        np.array(run("bogofilter", "-C", "-d", folder, "-M", "-TT", "-I", box).split(), float)
        for box in boxes
    ]


def recall(ham: np.ndarray, spam: np.ndarray, false_alarms: float) -> float:
    """At the lowest threshold that at most this share of the ham exceeds."""
    return float(np.mean(spam > np.sort(ham)[::-1][int(false_alarms * len(ham))]))


def spread(train: list[Path], test: list[Path], model: Path) -> str:
    """Tuning draws its folds at random, and a few of the ham decide the threshold."""
    found = []
    for seed in SEEDS:
        tb.TunedNaiveBayes(random_state=seed).fit(tb.read(train)).save(model)
        found.append(recall(*our_scores(model, test), FALSE_ALARMS[0]))
    return f"Over {len(SEEDS)} seeds, our first figure runs from {min(found):.3f} to {max(found):.3f}."


def delivery(command: list[object], message: Path) -> tuple[float, int]:
    """Return the seconds and the peak kilobytes of one process that marks a message."""
    with open(message, "rb") as file:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdin=file, stdout=subprocess.PIPE)
        marked = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    assert status == 0 and re.search(rb"(?m)^X-(Tallybayes|Bogosity): ", marked), command
    return seconds, usage.ru_maxrss


def deliveries(model: Path, folder: Path, test: list[Path]) -> str:
    """Time each program on the same messages in turn, and then the command on the hostile ones."""
    every = [box.get_bytes(key) for box in map(mailbox.mbox, test) for key in box.iterkeys()]
    ours, file = [*COMMAND, "filter", model], folder / "message"
    with subprocess.Popen(
        [*COMMAND, "serve", model, "--port", "0"], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            url = next(filter(None, (re.search(r"http://\S+/", line) for line in server.stderr)))[0]
            programs = {
                "`bogofilter -p -e`": ["bogofilter", "-C", "-d", folder, "-p", "-e"],
                "`curl` and `tallybayes serve`": ["curl", "-sf", "--data-binary", "@-", f"{url}filter"],
                "`tallybayes filter`": ours,
            }
            times = {name: [] for name in programs}
            for number, message in enumerate(every[:: len(every) // DELIVERED][:DELIVERED]):
                file.write_bytes(message)
                for name, command in programs.items():
                    if command is not ours or number % (DELIVERED // DELIVERED_BY_COMMAND) == 0:
                        times[name].append(delivery(command, file)[0])
        finally:
            server.terminate()
    medians = [statistics.median(own) for own in times.values()]
    rows = [
        [name, harness.duration(own), f"{own / medians[0]:.1f}"]
        for name, own in zip(times, medians, strict=True)
    ]
    hostile = {}
    for name in runpy.run_path(HOSTILE)["MESSAGES"]:
        # A process starts with its parent's peak memory, so another one makes the message.
        make = (
            f"import runpy, sys; sys.stdout.buffer.write(runpy.run_path(sys.argv[1])['MESSAGES'][{name!r}]())"
        )
        with open(file, "wb") as out:
            subprocess.run([sys.executable, "-c", make, HOSTILE], stdout=out, check=True)
        hostile[name] = delivery(ours, file)
    seconds, kilobytes = map(max, zip(*hostile.values(), strict=True))
    return (
        "One message in, and the same out with its verdict, as a whole process. These are medians over "
        f"{DELIVERED} test messages, and over {DELIVERED_BY_COMMAND} of them for the command.\n\n"
        f"{harness.markdown(['Program', 'Time for a message', 'In the time of bogofilter'], rows)}\n\n"
        f"Of the {len(hostile)} hostile messages in `tests/mail/hostile.py`, none takes `tallybayes filter` "
        f"more than {harness.duration(seconds)} or {kilobytes / 1000:.0f} MB, with start-up."
    )


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="tallybayes-") as name:
        folder, model = Path(name), Path(name) / "filter.tb"
        train, test = (unpacked(options.data, split, folder) for split in ("train", "test"))
        run(*COMMAND, "train", *train, "-o", model)
        for flag, box in zip(("-n", "-s"), train, strict=True):
            run("bogofilter", "-C", "-d", folder, "-M", flag, "-I", box)
        programs = {
            "tallybayes, tuned": partial(our_scores, model, test),
            run("bogofilter", "-V").decode().splitlines()[0]: partial(bogofilter_scores, folder, test),
        }
        ours, theirs = scores = [program() for program in programs.values()]
        assert list(map(len, ours)) == list(map(len, theirs))
        seconds = harness.race(*programs.values(), rounds=options.rounds)
        delivered, seeds = deliveries(model, folder, test), spread(train, test, model)
    rows = [
        [name, *(f"{recall(*own, share):.3f}" for share in FALSE_ALARMS), harness.duration(taken)]
        for name, own, taken in zip(programs, scores, seconds, strict=True)
    ]
    header = [
        "Program",
        *(f"Recall at {share:.1%} false alarms" for share in FALSE_ALARMS),
        "Time to classify",
    ]
    method = (
        "The SpamAssassin public corpus, from mailboxes, with no other option. The test mail is "
        f"{len(ours[0]):,} ham and {len(ours[1]):,} spam. Each time is of whole processes, with start-up. "
        "What tallybayes reads of a message was chosen by cross-validation within the training mail, with "
        "senders, topics of spam and routes held out in turn. It started from choices made on this test mail."
    )
    harness.publish(
        "mail",
        "\n\n".join([method, harness.markdown(header, rows), seeds, delivered, harness.machine()]),
        options.write,
    )


if __name__ == "__main__":
    main()
