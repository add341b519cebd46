"""Subtract rows from a model's blocks, or say why it cannot have learned them."""

from tallybayes._errors import InputError, quoted
from tallybayes._families.base import Context
from tallybayes._model.block import Block
from tallybayes._tallies.base import CannotForget, exceeds
from tallybayes._tallies.journal import Journal
from tallybayes._types import Array


def refusal(problem: str) -> InputError:
    return InputError(
        f"Cannot forget these rows: {problem}. The model is unchanged. Pass the rows and labels "
        "as they were learned, or train again without them."
    )


def forget(block: Block, rows: Block, places: Array, context: Context, journal: Journal) -> None:
    """`context` holds the weights that the classes have without these rows."""
    try:
        block.subtract(rows, places, journal)
    except CannotForget as error:
        raise refusal(f"in column {quoted(block.columns[error.position])}, {error.problem}") from None
    weights = context.weights
    if not weights[places].all() and (left := block.tally.occupied() & (weights == 0)).any():
        raise refusal(f"the class {quoted(context.classes[left.argmax()])} would have counts but no rows")
    if (excess := exceeds(block.tally.filled(), weights[:, None])).any():
        column = quoted(block.columns[int(excess.any(axis=0).argmax())])
        raise refusal(f"in column {column}, more values than rows would remain")
    if problem := block.family.contradiction(block.tally, context):
        raise refusal(problem)
