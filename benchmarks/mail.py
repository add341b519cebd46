"""A spam filter trained on mailboxes, beside bogofilter: recall at few false alarms, and time."""

import gzip
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import harness
import numpy as np
import polars as pl

COMMAND = [sys.executable, "-m", "tallybayes"]
CLASSES = ("ham", "spam")
FALSE_ALARMS = (0.005, 0.01)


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
    rows = [
        [name, *(f"{recall(*own, share):.3f}" for share in FALSE_ALARMS), harness.duration(time)]
        for name, own, time in zip(programs, scores, seconds, strict=True)
    ]
    header = [
        "Program",
        *(f"Recall at {share:.1%} false alarms" for share in FALSE_ALARMS),
        "Time to classify",
    ]
    method = (
        "The SpamAssassin public corpus, from mailboxes, with no other option. The test mail is "
        f"{len(ours[0]):,} ham and {len(ours[1]):,} spam. Each time is of whole processes, with start-up. "
        "What tallybayes reads of a message was chosen by the results on this test mail."
    )
    harness.publish(
        "mail", "\n\n".join([method, harness.markdown(header, rows), harness.machine()]), options.write
    )


if __name__ == "__main__":
    main()
