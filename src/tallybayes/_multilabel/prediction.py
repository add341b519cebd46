"""A multi-label model's predictions as the columns of a file."""

import polars as pl

from tallybayes._columns.table import Table
from tallybayes._errors import note, quoted
from tallybayes._model.multilabel import MultiLabelModel

_SEPARATOR = "|"  # for a model whose labels came as lists


def label_columns(
    model: MultiLabelModel, top: int | None, separator: str | None, n_jobs: int | None, table: Table
) -> list[pl.Series]:
    """The labels joined, likeliest first, and then the `top` likeliest with their probabilities."""
    separator = separator or model.form.separator or _SEPARATOR
    with model.scorer() as scorer:
        given, best, probabilities = scorer.answers(table, n_jobs, top or 0)
        names = [str(label) for label in scorer.classes]
    if clash := next((name for name in names if separator in name), None):
        note(
            f"The label {quoted(clash)} holds {separator!r}, which joins labels. "
            "Choose another with --label-separator."
        )
    # No label is "", and not null, which alone in a CSV would be a blank line that most readers skip.
    columns = [pl.Series("prediction", given.joined(separator), pl.String)]
    labels = pl.Series(names, dtype=pl.Enum(names))
    for rank, (codes, chances) in enumerate(zip(best.T, probabilities.T, strict=True), 1):
        columns += [labels.gather(codes).alias(f"class_{rank}"), pl.Series(f"p_{rank}", chances)]
    return columns
