import os
import signal

import numpy as np
import pandas as pd
import pytest

from tallybayes._files import reader

dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
IMPORTS = ["distributed", "dask.dataframe", "tallybayes._dataset.files", "tallybayes._estimators.tuned"]


@pytest.fixture(scope="session")
def client(tmp_path_factory):
    """Two worker processes on loopback, which cut even a small file into many partitions.

    They are forked from one that has made their imports, as are those that replace a killed one.
    """
    with dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}):
        distributed.utils.get_mp_context().set_forkserver_preload(IMPORTS)
        yield from cluster_client(tmp_path_factory.mktemp("workers"))


def cluster_client(folder):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=folder,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        client.register_worker_callbacks(lambda: setattr(reader, "BATCH_BYTES", 2**14))
        yield client


@pytest.fixture
def rows():
    """Sorted by label, so that most partitions lack classes, values and words which others have."""
    random = np.random.default_rng(0)
    kind = np.sort(random.integers(3, size=3000))
    return pd.DataFrame(
        {
            "id": np.arange(len(kind)),
            "size": random.normal(1e6 + kind, 1).round(3),
            "colour": [f"c{code}" for code in kind + random.integers(4, size=len(kind))],
            "message": [" ".join(f"w{n}" for n in 5 * k + random.integers(200, size=9)) for k in kind],
            "label": np.array(["ant", "bee", "cat"])[kind],
        }
    )


@pytest.fixture
def assassin(client, tmp_path):
    """Kills the first worker that starts to count a third partition. The file that it returns then exists."""
    evidence = tmp_path / "killed"

    class Assassin(distributed.WorkerPlugin):
        name, started = "assassin", 0

        def transition(self, key, start, finish, **_):
            if finish == "executing" and str(key).startswith("count-"):
                self.started += 1
                if self.started == 3:
                    try:
                        evidence.touch(exist_ok=False)
                    except FileExistsError:
                        return
                    os.kill(os.getpid(), signal.SIGKILL)

    before = set(client.run(os.getpid).values())
    client.register_plugin(Assassin())
    yield evidence
    client.wait_for_workers(2, timeout=20)
    client.unregister_worker_plugin("assassin")
    assert len(before - set(client.run(os.getpid).values())) == 1
