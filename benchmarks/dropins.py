"""Race the five drop-ins against scikit-learn's estimators, on random data, through the public interface."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from harness import PAGE, duration, machine, markdown, parser, publish, race
from sklearn import naive_bayes

import tallybayes
from tallybayes._threads import thread_count

NAMES = ["GaussianNB", "CategoricalNB", "MultinomialNB", "ComplementNB", "BernoulliNB"]
CHART = PAGE.parent / "images" / "dropins.svg"
RANDOM = np.random.default_rng(0)


class Timing(NamedTuple):
    """Seconds."""

    name: str
    method: str
    theirs: float
    one_thread: float
    ours: float
    moving: float
    estimated: float | None = None  # fitting, and then the first prediction, which estimates the tables


def labels(rows, classes):
    return RANDOM.permutation(np.arange(rows) % classes)


def dense(name, rows, columns=50, classes=10):
    y = labels(rows, classes)
    if name == "GaussianNB":
        return RANDOM.standard_normal((rows, columns)) + RANDOM.normal(0, 0.2, (classes, columns))[y], y
    X = RANDOM.integers(0, 12, (rows, columns))
    return (X if name == "CategoricalNB" else (X // 4).astype(float)), y


def sparse(rows, columns=100_000, classes=20, entries=57, zipf=False):
    """Columns are equally likely or, by Zipf's law, as likely as one over their rank, in a random order."""
    places = RANDOM.integers(0, columns, rows * entries, np.int32)
    if zipf:
        chances = 1 / np.arange(1, columns + 1)
        places = RANDOM.choice(
            RANDOM.permutation(columns).astype(np.int32), len(places), p=chances / chances.sum()
        )
    counts = RANDOM.integers(1, 4, len(places)).astype(float)
    X = sp.csr_array((counts, places, np.arange(rows + 1, dtype=np.int32) * entries), (rows, columns))
    X.sum_duplicates()
    return X, labels(rows, classes)


def move(X, cells):
    """The least that any method must do: read the input and fill so many fresh cells, on all the threads."""
    threads, out = thread_count(-1), np.empty(cells)

    def share(out, *inputs):
        out.fill(max(each.max() for each in inputs))

    arrays = (out, X.data, X.indices) if sp.issparse(X) else (out, X)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(share, *(np.array_split(each, threads) for each in arrays)))


def fitted(name, X, y):
    """Scikit-learn's, and ours on one thread and on all, once they are seen to agree."""
    ours = getattr(tallybayes, name)
    models = [model.fit(X, y) for model in (getattr(naive_bayes, name)(), ours(n_jobs=1), ours())]
    some = X[:200]
    # Scikit-learn's sums of float32 drift.
    tolerance = 1e-3 if getattr(X, "dtype", None) == np.float32 else 1e-9
    for model in models[1:]:
        np.testing.assert_allclose(model.predict_proba(some), models[0].predict_proba(some), atol=tolerance)
    return models


def race_large(name, X, y):
    models, row = fitted(name, X, y), X[:1]
    fits = [partial(model.fit, X, y) for model in models]
    learning, answering = (partial(move, X, size * len(models[0].classes_)) for size in X.shape[::-1])
    fit = race(*fits, learning, lambda: models[2].fit(X, y).predict(row), rounds=3)
    for model in models:
        model.predict(row)
    predict = race(*[partial(model.predict_proba, X) for model in models], answering, rounds=3)
    return [Timing(name, "fit", *fit), Timing(name, "predict_proba", *predict)]


def large_results():
    results = [each for name in NAMES[:2] for each in race_large(name, *dense(name, 1_000_000))]
    X, y = sparse(300_000)
    results += [each for name in NAMES[2:] for each in race_large(name, X, y)]
    words = race_large("MultinomialNB", *sparse(300_000, entries=68, zipf=True))
    return results + [each._replace(name="MultinomialNB, Zipf") for each in words]


def large_table(results):
    header = ["Estimator", "Method", "scikit-learn", "One thread", "All threads", "Moving the bytes"]
    rows = [
        [
            each.name,
            f"`{each.method}`",
            duration(each.theirs),
            f"{duration(each.one_thread)} ({each.theirs / each.one_thread:.1f}×)",
            f"{duration(each.ours)} (**{each.theirs / each.ours:.1f}×**)",
            f"{duration(each.moving)} ({each.theirs / each.moving:.0f}×)",
            f"{duration(each.estimated)} ({each.theirs / each.estimated:.1f}×)" if each.estimated else "",
        ]
        for each in results
    ]
    return markdown([*header, "With the first prediction"], rows)


def onnx_session(model):
    """The model as the few float32 operators that it needs, in ONNX Runtime on one thread."""
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    classes, columns = model.theta_.shape
    constants = {
        "means": model.theta_,
        "scales": np.sqrt(0.5 / model.var_),
        "peaks": (np.log(model.class_prior_) - 0.5 * np.log(2 * np.pi * model.var_).sum(axis=1))[None],
    }
    graph = helper.make_graph(
        [
            helper.make_node("Sub", ["x", "means"], ["gaps"]),
            helper.make_node("Mul", ["gaps", "scales"], ["z"]),
            helper.make_node("ReduceSumSquare", ["z"], ["squares"], axes=[1], keepdims=0),
            helper.make_node("Sub", ["peaks", "squares"], ["scores"]),
            helper.make_node("Softmax", ["scores"], ["p"]),
        ],
        "one row",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, columns])],
        [helper.make_tensor_value_info("p", TensorProto.FLOAT, [1, classes])],
        [numpy_helper.from_array(value.astype(np.float32), name) for name, value in constants.items()],
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    built = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    return onnxruntime.InferenceSession(built.SerializeToString(), options)


def one_row_table():
    X, y = dense("GaussianNB", 10_000)
    theirs, _, ours = fitted("GaussianNB", X, y)
    row, session = X[:1], onnx_session(theirs)
    runners = {
        "scikit-learn": partial(theirs.predict_proba, row),
        "ONNX Runtime, float32, five operators": partial(session.run, None, {"x": row.astype(np.float32)}),
        "tallybayes": partial(ours.predict_proba, row),
    }
    for runner in runners.values():
        np.testing.assert_allclose(np.ravel(runner()), theirs.predict_proba(row)[0], atol=1e-4)
    times = race(*runners.values(), rounds=9, calls=1000)
    rows = [
        [who, duration(time), f"{times[0] / time:.1f}×"] for who, time in zip(runners, times, strict=True)
    ]
    return markdown(["`GaussianNB.predict_proba`, one row of 50", "Time", "Speed-up"], rows)


def changed(change_X=lambda X: X, change_y=lambda y: y):
    def make(name):
        X, y = dense(name, 50_000)
        return change_X(X), change_y(y)

    return make


SHAPES = {
    "50,000 × 50, 10 classes": changed(),
    "two classes": partial(dense, rows=50_000, classes=2),
    "1,000 classes, 3,000 rows": partial(dense, rows=3000, classes=1000),
    "10,000 columns, 500 rows": partial(dense, rows=500, columns=10_000),
    "float32": changed(lambda X: X.astype(np.float32)),
    "Fortran order": changed(np.asfortranarray),
    "pandas": changed(lambda X: pd.DataFrame(X).add_prefix("x"), pd.Series),
    "string labels": changed(change_y=lambda y: np.char.add("class ", y.astype(str))),
    "100 rows": partial(dense, rows=100),
    "sparse, 30,000 × 100,000, two classes": lambda name: name in NAMES[2:] and sparse(30_000, classes=2),
    "sparse, 10,000 × 10,000, 1,000 classes": lambda name: name in NAMES[2:] and sparse(10_000, 10_000, 1000),
}


def speed_ups(name, X, y):
    theirs, _, ours = fitted(name, X, y)
    calls = 50 if X.shape[0] <= 100 else 1
    fit = race(partial(theirs.fit, X, y), partial(ours.fit, X, y), rounds=3, calls=calls)
    ours.predict(X[:1])
    predict = race(partial(theirs.predict_proba, X), partial(ours.predict_proba, X), rounds=3, calls=calls)
    return f"{fit[0] / fit[1]:.1f} / {predict[0] / predict[1]:.1f}"


def shapes_table():
    rows = [
        [shape, *(speed_ups(name, *data) if (data := make(name)) else "" for name in NAMES)]
        for shape, make in SHAPES.items()
    ]
    return markdown(["Input", *NAMES], rows)


def peak_share(model, X, y):
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / X.nbytes:.1%}"


def growth_row(name):
    X, y = dense(name, 1_000_000)
    theirs, _, ours = fitted(name, X[:1000], y[:1000])
    tenth = slice(len(X) // 10)
    fit = race(partial(ours.fit, X, y), partial(ours.fit, X[tenth], y[tenth]))
    predict = race(partial(ours.predict_proba, X), partial(ours.predict_proba, X[tenth]))
    growth = f"{fit[0] / fit[1]:.1f} / {predict[0] / predict[1]:.1f}"
    singles = np.asfortranarray(X, np.float32)
    # Tracing slows scikit-learn's many small allocations, so it gets a tenth of the rows.
    return [
        name,
        growth,
        peak_share(ours, X, y),
        peak_share(ours, singles, y),
        peak_share(theirs, X[tenth], y[tenth]),
    ]


def growth_table():
    header = ["Estimator", "Time for ten times the rows", "Memory", "Memory, float32 in Fortran order"]
    return markdown([*header, "scikit-learn's memory"], map(growth_row, NAMES))


def draw(results, path):
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True, sharex=True)
    for panel, method in zip(panels, ["fit", "predict_proba"], strict=True):
        own = [each for each in results if each.method == method]
        for offset, field, colour in [(-0.2, "one_thread", "#9ec5e8"), (0.2, "ours", "#1f5fa8")]:
            ratios = [each.theirs / getattr(each, field) for each in own]
            label = "all threads" if field == "ours" else "one thread"
            bars = panel.barh(np.arange(len(own)) + offset, ratios, 0.38, color=colour, label=label)
            panel.bar_label(bars, fmt="{:.1f}×", padding=3, fontsize=9)
        panel.set(title=method, xlabel="times as fast as scikit-learn")
        panel.set_yticks(range(len(own)), [each.name for each in own])
        panel.margins(x=0.15)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    panels[1].legend(loc="lower right", frameon=False)
    path.parent.mkdir(exist_ok=True)
    with rc_context({"svg.hashsalt": "tallybayes"}):
        figure.savefig(path, metadata={"Date": None})


def main():
    write = parser(__doc__).parse_args().write
    gc.freeze()  # or each collection between rounds walks all the imported modules
    results = large_results()
    if write:
        draw(results, CHART)
    parts = [
        f"{machine('onnxruntime')} Run `python benchmarks/dropins.py`.",
        f"![Speed-ups of the drop-ins over scikit-learn](images/{CHART.name})",
        "The Gaussian and categorical data are 1,000,000 × 50, with 10 classes and 12 categories. The other "
        "three share a sparse matrix of 300,000 × 100,000, with 17 million entries spread evenly and 20 "
        "classes. The Zipf matrix is as large, and its columns are as common as words are. "
        "Times include validation and encoding the labels. Moving the bytes is the machine's limit: NumPy's "
        "`max` over the input, and filling a fresh array of the result's size, on all threads. "
        "`fit` only counts, and the first prediction estimates the tables: the last "
        "column times both, against scikit-learn's `fit` alone.",
        large_table(results),
        one_row_table(),
        "Other inputs, as speed-ups of `fit` / `predict_proba` on all threads. They are dense, and like the "
        "first unless they say otherwise.",
        shapes_table(),
        "Growth from 100,000 to 1,000,000 dense rows of 50, for `fit` / `predict_proba`; and the peak of "
        "what `fit` allocates, the model and the labels' codes included, as a share of the input's size.",
        growth_table(),
    ]
    publish("dropins", "\n\n".join(parts), write)


if __name__ == "__main__":
    main()
