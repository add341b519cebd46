"""The sample command."""

import polars as pl

from tallybayes._cli.request import Request
from tallybayes._files import open_output
from tallybayes._model.sampling import batches


def sample(request: Request) -> None:
    output = request.output(request["model"])
    model = request.model()
    name, taken = str(model.about.get("label") or "label"), set(map(str, model.schema.used))
    while name in taken:
        name += "_"
    labels = pl.Series(name, [str(label) for label in model.classes])
    with open_output(output, raw=request["raw"]) as write:
        for frame, classes in batches(model, request["rows"], request["label"], request["seed"]):
            write(frame.hstack([labels.gather(classes)]))
