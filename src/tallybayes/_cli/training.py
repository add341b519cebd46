"""Turn the flags of the commands that train into a `Training`. The others need not import all of that."""

from tallybayes._cli import flags as f
from tallybayes._cli.options import by_name, loaded, pair, settings_of
from tallybayes._columns.schema import by_column
from tallybayes._dataset.files import FileDataset
from tallybayes._files import decoded
from tallybayes._model.planning import CountingOptions
from tallybayes._model.settings import Settings
from tallybayes._tasks.training import Choosing, Training


def training_of(
    data: FileDataset, planning: f.Planning, settings: f.Estimating, n_jobs: int, like: str | None = None
) -> Training:
    """Turn flags into a `Training`, and tell the data which rows to hold out together."""
    if like is not None:
        f.refuse(vars(planning), "cannot change what --like takes from its model")
        pattern = loaded(like, settings)
        return Training(settings=pattern.settings, like=pattern, n_jobs=n_jobs, choosing=Choosing.UNWANTED)
    data.split(planning.group, planning.time)
    pairs = (item.rpartition("=") for item in planning.families or ())
    families = by_name("--family", ((column.strip(), name.strip().lower()) for column, _, name in pairs))
    if others := families.pop("", None):
        bound = data.bind(None)
        evidence = [name for name in bound.columns if name != bound.id_column]
        families = dict.fromkeys(evidence, others) | by_column(families, bound.columns, "for --family")
    levels = by_name("--levels", (pair("--levels", "COL=A,B,C", item) for item in planning.levels or ()))
    formats = (pair("--date-format", "COL=%d/%m/%Y", item) for item in planning.date_format or ())
    counting = CountingOptions(
        families,
        {column: values.split(",") for column, values in levels.items()},
        1 if planning.ngrams is None else planning.ngrams,
        planning.tokenizer,
        _lines(planning.stop_words) if planning.stop_words else None,
        by_name("--date-format", formats),
        planning.encoder,
    )
    named = [*f.given(planning), *f.given(settings)]
    return Training(
        counting,
        Settings(**settings_of(settings)),
        planning.tune,
        strict=True,
        n_jobs=n_jobs,
        named=named,
        half_life=planning.half_life,
    )


def _lines(path: str) -> list[str]:
    with open(path, "rb") as file:
        return decoded(path, file.read())[0].splitlines()
