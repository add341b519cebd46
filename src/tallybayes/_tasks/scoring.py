"""The scoring pass, which gives a task its rows a batch at a time, with the model's scorer."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from tallybayes._columns.labels import Labels, LabelSets, indexes_in
from tallybayes._columns.table import Table
from tallybayes._dataset.rows import Rows
from tallybayes._errors import listing, note, quoted
from tallybayes._formats import counted
from tallybayes._mail.columns import MAIL_COLUMNS, MESSAGE
from tallybayes._model.model import Model
from tallybayes._model.policy import log_odds_of
from tallybayes._model.scorer import Scorer
from tallybayes._types import Array, Label, Result

_FEWEST_TO_NOTE = 20  # rows in memory: fewer are single questions, and say little of a column


@dataclass
class Scored:
    """A batch that is bound to a model, which cannot change while a task works on it."""

    model: Model
    scorer: Scorer
    rows: Rows
    n_jobs: int | None

    @cached_property
    def _judged(self) -> tuple[Array, Array]:
        informed = np.empty(self.rows.table.rows, bool)
        return self.scorer.log_probabilities(self.rows.table, self.n_jobs, informed), informed

    @property
    def log_probabilities(self) -> Array:
        return self._judged[0]

    @property
    def informed(self) -> Array:
        """A mask of the rows that give evidence."""
        return self._judged[1]

    @cached_property
    def log_odds(self) -> Array:
        """The log odds of each class against all the others, or of each label against its absence."""
        if self.model.multilabel:
            return self.scorer.joint(self.rows.table, self.n_jobs)
        return log_odds_of(self.log_probabilities, len(self.scorer.classes))

    @cached_property
    def truth(self) -> Array:
        """What `truth_of` makes of the batch's labels."""
        return truth_of(self.rows.labels, self.scorer.classes)


def scoring(model: Model, work: Callable[[Scored], Result], n_jobs: int | None) -> Callable[[Rows], Result]:
    """Turn a task's work on a `Scored` batch into work for `Dataset.map` or `Dataset.total`."""
    return partial(score, work, n_jobs, model)


def score(work: Callable[[Scored], Result], n_jobs: int | None, model: Model, rows: Rows) -> Result:
    """Run `work` on one bound batch. The first rows of each source are checked for unseen values."""
    model.encode(rows.table)
    with model.scorer() as scorer, rows.locating():
        result = work(Scored(model, scorer, rows, n_jobs))
        if rows.first and (len(rows.source) or rows.table.rows >= _FEWEST_TO_NOTE):
            step = rows.table.rows // 200 + 1  # Drawing rows at random would cost a short run an import.
            _note_unseen(
                model, scorer, rows.table[np.arange(0, rows.table.rows, step)] if step > 1 else rows.table
            )
    return result


def scores_of(method: str, batch: Scored) -> Array:
    """Return what one of the scorer's methods, such as "probabilities", gives for a batch."""
    return getattr(batch.scorer, method)(batch.rows.table, batch.n_jobs)


def truth_of(labels: Labels | LabelSets, classes: list[Label]) -> Array:
    """Return each row's label as an index into `classes`, or -1. For several, a mask by row and class."""
    codes = indexes_in(classes, labels.classes)[labels.codes]
    if not isinstance(labels, LabelSets):
        return codes
    truth = np.zeros((labels.rows, len(classes)), bool)
    truth[labels.owners()[codes >= 0], codes[codes >= 0]] = True
    return truth


def note_uninformed(model: Model, rows: int) -> None:
    """Say that so many of a whole run's rows gave no evidence, unless their answers were unsure."""
    with model.scorer() as scorer:
        if not rows or scorer.policy.abstains:
            return
    start = f"{counted(rows, 'row')} gave no evidence, as when every cell or word is missing or unseen"
    if model.multilabel:
        note(f"{start}. Such a row gets the same labels as an empty one.")
    else:
        note(f"{start}. Such a row is answered from the prior. With `min_confidence=`, it is unsure instead.")


def _note_unseen(model: Model, scorer: Scorer, sample: Table) -> None:
    """Note the columns of mostly new values, but for measurements, encoded texts and mail's headers."""
    blocks = (block for block in model.blocks if block.family.constructor_name == "gaussian")
    expected = {name for block in blocks for name in block.columns}.union(model.encoded_columns)
    if model.schema.reads_mail:
        expected |= set(MAIL_COLUMNS) - {MESSAGE}
    for term in scorer.terms:
        for name, examples in term.unseen(sample).items():
            if name in expected:
                continue
            note(
                f"Most values in column {quoted(name)} were not seen in training, such as "
                f"{listing(examples)}, so they give no evidence. Check that it is the right column."
            )
