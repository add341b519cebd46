"""The statistics of a model whose rows have any number of labels.

Each row counts under all its labels, and under the class EVERY_ROW, which sorts first. The rows that lack a
label are that class less the label. Each label's score is its own log odds.
"""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from tallybayes._columns.labels import EVERY_ROW, LabelSets, gather, indexes_in
from tallybayes._columns.table import Table
from tallybayes._columns.veils import unveiled
from tallybayes._errors import InputError, quoted, renumbering
from tallybayes._families.base import Context
from tallybayes._families.evidence import LabelEvidence, entries_of, with_complements
from tallybayes._families.tuned_evidence import LabelWeights
from tallybayes._kernels.labels import add_rivals
from tallybayes._model.block import Block, cannot_forget
from tallybayes._model.settings import Settings
from tallybayes._tallies.base import CannotForget, exceeds, weights_without
from tallybayes._tallies.scatter import Scatter
from tallybayes._tallies.word_counts import WordCounts
from tallybayes._terms.base import Parts, Term, cell_parts, looked_up
from tallybayes._types import Array, Label

SUREST_RIVAL = 20.0  # in log odds: past this, taking a label out of the rivals' sum would lose the others
OTHER_LABELS = "(other labels)"
_WRONG_LABELS = "so they were not learned with these labels"


def not_for_labels(what: str) -> InputError:
    return InputError(
        f"{what} does not apply to a multi-label model, which decides each label on its own. "
        "It needs a model of one class for each row."
    )


def check_label_settings(settings: Settings) -> None:
    for name in ("priors", "costs", "min_confidence", "unsure"):
        if getattr(settings, name) != getattr(Settings(), name):
            raise not_for_labels(f"The option {name}")
    if not settings.alpha:
        raise InputError("alpha must be above 0 in a multi-label model, or one word could rule a label out.")


def count_under_labels(blocks: list[Block], chunk: Table, sets: LabelSets) -> Array:
    """Count each row under EVERY_ROW and under its labels, and return the weight that each class gains."""
    rows = np.append(np.arange(sets.rows), sets.owners())
    y, weights = np.append(np.zeros(sets.rows, np.int64), sets.codes + 1), sets.row_weights()[rows]
    for block in blocks:
        family, tally = cast(Any, block.family), cast(Any, block.tally)
        tally.repeats_rows = True
        if family.reads_text:  # a text is cut into words only once
            bounds, ids = family.read(tally.vocabulary.learn, block.columns, chunk)
            bounds, tokens = gather(bounds, rows)
            tally.count(bounds, ids[tokens], y, weights)
        elif block.columns:
            with renumbering(rows):
                family.count(tally, chunk[rows], block.columns, y, weights)
    return np.bincount(y, weights, len(sets.classes) + 1)


def check_complements(block: Block, forgotten: Block, context: Context) -> None:
    """Refuse rows that were forgotten without a label that they had, which leaves its complement negative."""
    classes, weights = context.classes, context.weights
    if classes[0] is not EVERY_ROW or exceeds(weights, weights[:1]).any():
        label = quoted(classes[weights.argmax()])
        raise cannot_forget(f"more rows would have the label {label} than remain, {_WRONG_LABELS}")
    if len(classes) > 1 and (position := _excess(block, forgotten, context)) is not None:
        column = quoted(block.columns[position])
        raise cannot_forget(f"in column {column}, a label would count more than all rows, {_WRONG_LABELS}")


def _excess(block: Block, forgotten: Block, context: Context) -> int | None:
    """Return the position of a column in which a label has counts that all the rows together lack."""
    if isinstance(block.tally, WordCounts) and isinstance(forgotten.tally, WordCounts):
        gone = forgotten.tally.vocabulary
        words = block.tally.vocabulary.find(gone.letters, gone.spans())
        batches = entries_of(block.tally, words[words >= 0])
        return 0 if any(exceeds(each.counts, each.totals).any() for each in batches) else None
    if isinstance(block.tally, Scatter):
        return 0 if exceeds(block.tally.weights, block.tally.weights[:1]).any() else None
    try:
        with_complements(block.tally, context)
    except CannotForget as error:
        return error.position
    return None


def smoothed_prior(weights: Array, unit: float) -> Array:
    """Return each label's log odds, given the weight of all rows and then that of each label's."""
    with np.errstate(divide="ignore"):  # without smoothing, a label that every row has is certain
        return np.log(weights[1:] + unit / 2) - np.log(weights_without(weights) + unit / 2)


def tuned_terms(
    tuned: LabelWeights, evidence: list[LabelEvidence], labels: list[Label], weights: Array
) -> tuple[Array, list[Term]]:
    """Give the evidence the weights that tuning chose, and return the prior log odds and the terms."""
    scale, rivalry, shift = tuned.calibration
    *of_views, of_prior, intercept = tuned.weights[indexes_in(unveiled(tuned.labels, labels), labels)].T
    if len(of_views) != sum(len(each.untuned) for each in evidence):
        raise InputError("The model is damaged: its weights do not fit its columns. Train it again.")
    log_prior = scale * (of_prior * smoothed_prior(weights, tuned.unit) + intercept) + shift
    for each in evidence:
        each.weights = scale * np.array([of_views.pop(0) for _ in each.untuned], float)
    return log_prior, [*evidence, *[_Rivals(tuned, log_prior, evidence)] * bool(rivalry)]


@dataclass
class _Rivals(Term):
    """Where other labels already account for a row, one more is less likely. This term is added last."""

    tuned: LabelWeights
    log_prior: Array
    evidence: list[LabelEvidence]

    def add_scores(self, table: Table, scores: Array) -> None:
        add_rivals(*self.tuned.calibration, SUREST_RIVAL, np.empty_like(scores[:1]), scores)

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        scores = self.log_prior[None].repeat(table.rows, axis=0)
        for term in self.evidence:
            term.add_scores(table, scores)
        self.add_scores(table, rivalled := scores.copy())
        added = looked_up(rivalled - scores, np.arange(table.rows), classes)
        return [cell_parts([OTHER_LABELS], added[..., None], lambda *_: "", literal=False)]
