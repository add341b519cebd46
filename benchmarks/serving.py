"""The server's speed beside scikit-learn behind Starlette and Uvicorn, and a load with kills. Needs wrk."""

import json
import math
import pickle
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import polars as pl
from harness import duration, machine, markdown, parser, publish
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import tallybayes as tb

CONNECTIONS, ROUNDS, KILLS = 8, 3, 5
SCRIPT = """
local bodies, next = {}, 0
for line in io.lines("%s") do
  bodies[#bodies + 1] = wrk.format("POST", "/predict", {Host = "localhost"}, line)
end
function request() next = next %% #bodies + 1; return bodies[next] end
function done(summary, latency)
  local failed = summary.errors.status + summary.errors.read + summary.errors.write + summary.errors.connect
  print(summary.requests / summary.duration * 1e6, latency:percentile(50), latency:percentile(99), failed)
end
"""


@contextmanager
def running(*arguments):
    """A server on a free port of loopback, which is killed at the end."""
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            url = next(found[0] for line in process.stderr if (found := re.search(r"http://[\d.:]+/", line)))
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                client.post("/predict", json={"rows": ["warm up"]}).raise_for_status()
                yield process, client
        finally:
            process.kill()


def ours(model, *flags):
    return running("-m", "tallybayes", "serve", model, "--port", 0, *flags)


def wrk(client, script, seconds, connections=CONNECTIONS):
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", script, str(client.base_url)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def figures(load):
    """Requests a second, and the median and 99th percentile in microseconds. No request may have failed."""
    *found, failed = map(float, load.communicate()[0].split()[-4:])
    assert not failed
    return found


def speeds(folder, train, script, seconds):
    texts, labels = train["text"].to_list(), train["label"].to_list()
    peer = make_pipeline(CountVectorizer(), MultinomialNB()).fit(texts, labels)
    (folder / "peer.pickle").write_bytes(pickle.dumps(peer))
    tb.NaiveBayes().fit(texts, labels).save(folder / "plain.tb")
    tb.TunedNaiveBayes().fit(texts, labels).save(folder / "tuned.tb")
    with (
        running(Path(__file__).with_name("peer_server.py"), folder / "peer.pickle") as (_, theirs),
        ours(folder / "plain.tb") as (_, plain),
        ours(folder / "tuned.tb") as (_, tuned),
    ):
        clients = {"scikit-learn": theirs, "tallybayes": plain, "tallybayes, tuned": tuned}
        results = {name: [] for name in clients}
        for _ in range(ROUNDS):
            for name, client in clients.items():
                results[name].append(figures(wrk(client, script, seconds)))
    medians = {
        name: [statistics.median(each) for each in zip(*own, strict=True)] for name, own in results.items()
    }
    return [
        [
            name,
            f"{rate:,.0f} ({rate / medians['scikit-learn'][0]:.1f}×)",
            duration(p50 / 1e6),
            duration(p99 / 1e6),
        ]
        for name, (rate, p50, p99) in medians.items()
    ]


def resident(process):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def kill(*processes):
    for process in processes:
        process.kill()


def mixed(folder, train, test, script, seconds):
    """Lessons, corrections and forgetting under wrk's predictions. An unanswered request is sent again."""
    model, draw, taught, sent, pending = folder / "plain.tb", random.Random(0), {}, 0, None
    texts, classes, memory = test["text"].to_list(), sorted(set(train["label"])), []

    def next_request():
        id = str(draw.randrange(500))
        if id in taught and draw.random() < 0.05:
            return "/forget", {"ids": [id]}
        return "/learn", {"rows": [draw.choice(texts)], "labels": [draw.choice(classes)], "ids": [id]}

    for life in range(KILLS + 1):
        last = life == KILLS
        with ours(model, "--learn") as (process, client):
            span = 8 * seconds if last else draw.uniform(0.3, 1) * seconds
            load, end = wrk(client, script, math.ceil(span), 2), time.monotonic() + span
            if not last:
                threading.Timer(span, kill, [process, load]).start()
            while not last or time.monotonic() < end:
                repeated, (path, body) = pending is not None, (pending := pending or next_request())
                try:
                    status = client.post(path, json=body).status_code
                except httpx.TransportError:
                    break
                assert status == 200 or (status == 404 and repeated)
                taught.pop(body["ids"][0], None)
                if path == "/learn":
                    taught[body["ids"][0]] = body["rows"][0], body["labels"][0]
                sent, pending = sent + 1, None
                if last and sent % 10 == 0:
                    memory.append(resident(process))
            if last:
                rate, _, p99 = figures(load)
                process.terminate()
                assert process.wait() == 0
            load.wait()
    rows, labels = zip(*train.select("text", "label").rows(), *taught.values(), strict=True)
    expected = tb.NaiveBayes().fit(list(rows), list(labels)).predict_joint_log_proba(texts)
    np.testing.assert_allclose(tb.load(model).predict_joint_log_proba(texts), expected, rtol=1e-9)
    quarters = ", ".join(f"{np.median(each):.0f}" for each in np.array_split(memory, 4))
    return (
        f"Under wrk's predictions, {sent:,} lessons, corrections and requests to forget were acknowledged, "
        f"with {KILLS} kills by SIGKILL in between. The final model equals a fit on the acknowledged rows. "
        f"In the last {8 * seconds} s the server also answered {rate:,.0f} predictions a second over two "
        f"connections, with a 99th percentile of {duration(p99 / 1e6)}. By quarters, it held {quarters} MB."
    )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--seconds", type=int, default=2, help="of each run of wrk")
    options, rows = arguments.parse_args(), []
    for name in ("short/banking77", "text/sms_spam"):
        data = pl.read_csv(options.data / f"{name}.csv.gz", infer_schema=False).drop_nulls()
        train, test = (data.filter(split=part) for part in ("train", "test"))
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "bodies").write_text(
                "".join(json.dumps({"rows": [text]}) + "\n" for text in test["text"])
            )
            (script := folder / "load.lua").write_text(SCRIPT % (folder / "bodies"))
            title = f"{Path(name).name}, {train['label'].n_unique()} classes"
            rows += [[title, *row] for row in speeds(folder, train, script, options.seconds)]
            if name.endswith("spam"):
                outcome = mixed(folder, train, test, script, options.seconds)
    text = (
        f"`benchmarks/serving.py`. wrk sends one text a request over {CONNECTIONS} connections on loopback, "
        "and every answer holds all the classes' probabilities. The peer is `CountVectorizer` and "
        "`MultinomialNB` behind Starlette and Uvicorn, with Python's JSON. The ratio compares whole servers: "
        f"ours also has leaner HTTP, and msgspec. {machine('starlette', 'uvicorn', 'msgspec')}\n\n"
        f"{markdown(['Data', 'Server', 'Requests a second', 'Median', '99th percentile'], rows)}\n\n{outcome}"
    )
    publish("serving", text, options.write)


if __name__ == "__main__":
    main()
