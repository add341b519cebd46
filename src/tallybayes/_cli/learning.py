"""The commands that write a model: train, update, forget and merge."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from tallybayes._cli.dataset import Dataset, open_dataset
from tallybayes._cli.request import SMOOTHING_FLAGS, Request, flag, is_model
from tallybayes._cli.rows import Rows
from tallybayes._columns.cells import category_key, folded
from tallybayes._columns.inference import SAMPLE_ROWS
from tallybayes._columns.labels import looks_measured
from tallybayes._display.formats import counted, inert, some
from tallybayes._errors import CellError, InputError, listing, note, quoted
from tallybayes._families import IGNORE
from tallybayes._model import archive
from tallybayes._model.merging import merge
from tallybayes._model.model import Model
from tallybayes._model.planning import plan
from tallybayes._model.settings import Settings

LAYOUT_FLAGS = ("families", "levels", "ngrams", "tokenizer", "tune")
TUNING_ROWS = 100_000


def train(request: Request) -> None:
    output = _model_output(request, *request["data"])
    if request["like"]:
        request.refuse(LAYOUT_FLAGS, "cannot change what --like takes from its model")
        like = archive.load(request["like"])
        dataset, model = open_dataset(request, request["data"], like, labelled=True), like.blank()
        request.configure(model)
    else:
        dataset = open_dataset(request, request["data"], None, labelled=True)
        model = planned(request, dataset)
        if request["tune"]:
            model = tuned(request, dataset, model, dataset.sample(TUNING_ROWS))
    model.absorb(count(request, dataset, model))
    request.check_classes(model)
    if len(model.classes) == 1:
        note(f"Every row has the label {quoted(model.classes[0])}, so the model can predict nothing else.")
    _finish(request, model, output, dataset.skipped)


def update(request: Request) -> None:
    with _locked(request["model"]):
        model = archive.load(request["model"])
        dataset = open_dataset(request, request["data"], model, labelled=True)
        more = count(request, dataset, model)
        if new := sorted(set(more.classes) - set(model.classes)):
            note(f"Learned the new class {listing(new)}.")
        model.absorb(more)
        _finish(request, model, request["model"], dataset.skipped)


def forget(request: Request) -> None:
    with _locked(request["model"]):
        model = archive.load(request["model"])
        dataset = open_dataset(request, request["data"], model, labelled=True)
        model.subtract(count(request, dataset, model))
        _finish(request, model, request["model"], dataset.skipped)


def merge_files(request: Request) -> None:
    output = _model_output(request)
    first, *others = request["models"]
    with _locked(output):
        model = archive.load(first)
        for path in others:
            other = archive.load(path)
            try:
                model = merge(model, other)
            except InputError as error:
                raise InputError(f"{first} and {path}: {error}") from None
        _finish(request, model, output, 0)


def planned(request: Request, dataset: Dataset) -> Model:
    """A blank plain model for the data. From here on, the dataset yields that model's columns."""
    if request["tune"]:
        fixed = ("levels", "ngrams", *SMOOTHING_FLAGS)
        request.refuse(fixed, "has no effect with --tune, which decides that itself")
    source, settings = dataset.sources[0], request.settings(Settings())
    layout = request.layout(list(dataset.bindings[0].columns), source.levels)
    sample = dataset.sample(SAMPLE_ROWS)
    if not sample.table.rows:
        sample = next(iter(dataset))  # the few rows with a label may lie outside the sample
    _check_labels(sample, f"{dataset.name}: the label column {quoted(source.label)}")
    about = {"label": source.label, "label_position": source.columns.index(str(source.label))}
    model = plan(sample.table, layout, settings, {"estimator": "NaiveBayes", **about})
    if not model.text_columns:
        for name in filter(request.__getitem__, ("ngrams", "tokenizer", "min_count")):
            note(f"{flag(name)} has no effect: no column is read as text. Name one with --family COL=text.")
    dataset.use(model)
    return model


def tuned(request: Request, dataset: Dataset, plain: Model, sample: Rows) -> Model:
    from tallybayes._tuning import tune

    assert sample.labels is not None
    try:
        return tune(plain, sample.table, sample.labels, 0)
    except CellError:
        count(request, dataset, plain)  # which raises it again, with its row in the file
        raise


def count(request: Request, dataset: Dataset, like: Model) -> Model:
    """A model of the dataset's rows alone."""
    return dataset.total(partial(Rows.counted, model=like.blank(), n_jobs=request["n_jobs"]), like.blank())


def _check_labels(sample: Rows, column: str) -> None:
    assert sample.labels is not None
    classes, rows = sample.labels.classes, sample.table.rows
    fix = "Give --label the column that holds the classes, or group its values first."
    if looks_measured(classes):
        raise InputError(f"{column} looks like a measurement: it holds {listing(classes, 3)}. {fix}")
    if len(classes) > max(10, 0.9 * rows):
        raise InputError(f"{column} looks like an ID or a measurement: nearly every row has its own. {fix}")
    if len(classes) > 30 and all(label.lstrip("-").isdecimal() for label in classes):
        note(f"{column} holds {len(classes):,} different numbers. If it is a measurement, group its values.")


def _note_lookalikes(model: Model) -> None:
    seen: dict[str, object] = {}
    for label in model.classes:
        twin = seen.setdefault(folded(category_key(label) or "").rstrip(".。"), label)
        if twin != label:
            note(f"The labels {listing([twin, label])} are different classes. If not, spell them alike.")


def _model_output(request: Request, *inputs: str) -> str:
    path = request.output(*inputs, request["costs"], model=True)
    if path is None or path == "-":
        raise InputError("A model is not text. Give -o the name of a file.")
    return path


@contextmanager
def _locked(path: str) -> Iterator[None]:
    """Keeps another command from changing the model between this one's reading and writing it."""
    if not is_model(path):
        yield
        return
    from filelock import FileLock

    target = Path(path).resolve(strict=True)
    with FileLock(target.with_name(f".{target.name}.lock")):
        yield


def _finish(request: Request, model: Model, path: str, skipped: int) -> None:
    if request["min_count"]:
        model.prune(request["min_count"])
    for remark in model.remarks():
        note(remark)
    _note_lookalikes(model)
    archive.save(model, path)
    counts = {str(label): _whole(weight) for label, weight in zip(model.classes, model.weights, strict=True)}
    rows = _whole(model.weights.sum())
    if request["json"]:
        print(json.dumps({"rows": rows, "classes": counts, "columns": model.families, "skipped": skipped}))
        return
    print(inert(f"Saved {path}: {counted(rows, 'row')} in {counted(len(counts), 'class', 'classes')}."))
    if counts:
        print(inert("  classes: " + some([f"{label} ({count:,})" for label, count in counts.items()])))
    for family in sorted(set(model.families.values()), key=lambda name: (name == IGNORE, name)):
        columns = [str(name) for name, own in model.families.items() if own == family]
        print(inert(f"  {family}: {some(columns)}"))


def _whole(weight: float) -> float:
    return int(weight) if weight == int(weight) else float(weight)
