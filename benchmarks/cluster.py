"""Training on a Dask cluster of one worker and of two, and the bytes that it moves."""

import os
import pickle
import tempfile
from functools import partial
from pathlib import Path

import distributed
import harness
import numpy as np
import polars as pl
from streaming import COMMAND, repeat_adult, run

from tallybayes import load


def start_cluster(workers: int) -> distributed.LocalCluster:
    """Each worker keeps to one core, as if it were a small machine."""
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        env={"POLARS_MAX_THREADS": "1"},
        plugins=[OneCore()],
    )


class OneCore(distributed.WorkerPlugin):
    def setup(self, worker: distributed.Worker) -> None:
        if hasattr(os, "sched_setaffinity"):
            cores = sorted(os.sched_getaffinity(0))
            for thread in os.listdir("/proc/self/task"):
                os.sched_setaffinity(int(thread), [cores[worker.name % len(cores)]])


class Meter(distributed.WorkerPlugin):
    """Weighs what each task of a worker leaves, as it would travel."""

    name = "meter"

    def setup(self, worker: distributed.Worker) -> None:
        self.worker, self.sizes = worker, []

    def transition(self, key: str, start: str, finish: str, **_: object) -> None:
        if start == "executing" and finish == "memory":
            self.sizes.append((key.partition("-")[0], len(pickle.dumps(self.worker.data[key]))))


def weigh(cluster: distributed.LocalCluster, train: partial) -> dict[str, list[int]]:
    """The sizes of the tasks' results, by the kind of task."""
    with distributed.Client(cluster) as client:
        client.register_plugin(Meter())
        train()
        sizes: dict[str, list[int]] = {}
        for own in client.run(lambda dask_worker: dask_worker.plugins["meter"].sizes).values():
            for kind, size in own:
                sizes.setdefault(kind, []).append(size)
        return sizes


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--megabytes", type=int, default=2000, help="the file's size")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(prefix="tallybayes-") as folder,
        start_cluster(1) as one,
        start_cluster(2) as two,
    ):
        path = Path(folder, "adult.csv")
        repeat_adult(options.data, path, options.megabytes)
        ways = {
            "No cluster, all cores": [],
            "One worker": ["--scheduler", one.scheduler_address],
            "Two workers": ["--scheduler", two.scheduler_address],
        }
        models = [Path(folder, f"{number}.tb") for number in range(len(ways))]
        trainers = [
            partial(run, *COMMAND, "train", path, "--label", "label", "-o", model, *flags)
            for model, flags in zip(models, ways.values(), strict=True)
        ]
        for train in trainers:
            train()
        rows = pl.read_csv(options.data / "tables" / "adult.csv.gz")
        expected, *others = [load(model).predict_proba(rows) for model in models]
        for probabilities in others:
            np.testing.assert_allclose(probabilities, expected, atol=1e-9, rtol=0)
        seconds = harness.race(*trainers, rounds=options.rounds)
        sizes = weigh(two, trainers[2])
        read = path.stat().st_size / len(sizes["counts"])
    lines = [
        [way, harness.duration(own), f"{seconds[1] / own:.2f}×"]
        for way, own in zip(ways, seconds, strict=True)
    ]
    parts = [
        f"`train` on {options.megabytes:,} MB of adult, repeated, start-up included. Each worker is a "
        "process on loopback, held to one core; the scheduler and the client share those cores. All three "
        "give the same model.",
        harness.markdown(["Run on", "Time", "Speed against one worker"], lines),
        f"Each of the {len(sizes['counts'])} partitions is {read / 1e6:.1f} MB of the file. It sends at "
        f"most {max(sizes['counts']):,} bytes of counts into the tree, and a report of "
        f"{max(sizes['outcome']):,} bytes to the client. These are pickled sizes, without Dask's own "
        "messages.",
        harness.machine("distributed"),
    ]
    harness.publish("cluster", "\n\n".join(parts), options.write)


if __name__ == "__main__":
    main()
