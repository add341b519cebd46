"""Tune a multi-label model: choose how to read its columns, and score rows that it has not counted."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.amounts import read_amounts
from tallybayes._columns.labels import LabelSets, indexes_in
from tallybayes._columns.table import Table
from tallybayes._errors import CellError, note
from tallybayes._families.categorical import Categorical, Presence
from tallybayes._families.gaussian import Gaussian
from tallybayes._families.tuned_evidence import (
    LabelBag,
    LabelBins,
    LabelCategories,
    LabelCharacters,
    LabelColumns,
    LabelText,
    TunedWords,
)
from tallybayes._model.about import MULTILABEL, About
from tallybayes._model.block import Block
from tallybayes._model.model import Model
from tallybayes._model.multilabel import check_label_settings, smoothed_prior
from tallybayes._model.policy import to_probabilities
from tallybayes._model.scorer import likeliest
from tallybayes._tuning.columns import choose_bins
from tallybayes._tuning.label_weights import Cases, HeldOutPairs, fit_weights
from tallybayes._tuning.sample import FEWEST_ROWS, SAMPLE_ROWS
from tallybayes._tuning.weights import one_blas_thread
from tallybayes._types import Array, Name

_SAMPLE_COST = 30_000_000  # in numbers read
_FOLDS = 5  # the rows that are held out at once are at most one in this many
_JUDGED_ROWS, _JUDGED_SCORES = (2000, 14_000), 2**22  # least and most; rows times labels
_FEATURE_CELLS = 2**23  # pairs of a row and a label, times the views
_PAIRS = 40_000  # of a row and a label, that are drawn at random
_HARDEST = 5  # of each row's labels, which are always looked at
_MOST_COPIES = 10  # of the average text
_BINS = 64
_WEIGHED_COLUMNS = 400  # of one block, at most, that get weights of their own
_SPARSE_COLUMNS, _SPARSE_SHARE = 50, 0.2  # counts are read as words if so many, and so few are above zero
_CLIP = 1e3  # no row that a density all but rules out may outweigh the rest

_TUNED_WORDS: dict[str, type[LabelText]] = {
    **dict.fromkeys(("text", "text-binary", "text-bernoulli", "text-complement"), LabelText),
    **dict.fromkeys(("bag", "bag-bernoulli"), LabelBag),
    "characters": LabelCharacters,
}


def start(
    plain: Model,
    table: Table,
    labels: LabelSets,
    tune: bool,
    random_state: Any,
    groups: Array | None = None,
    time: Array | None = None,
) -> Model:
    """A blank multi-label model in place of a blank plain one. Tuning reads a bounded sample of the table.

    Given each row's group, no row is scored by others of its group. Given its time, only by earlier rows.
    """
    check_label_settings(plain.settings)
    matrix, columns, separator = labels.form
    about = About(MULTILABEL, separator=separator, label_matrix=matrix, label_columns=list(columns))
    model = Model(plain.schema, plain.blank().blocks, plain.settings, about)
    if not tune:
        return model
    random = np.random.default_rng(random_state)
    most = min(table.rows, SAMPLE_ROWS, max(1000, _SAMPLE_COST // table.cost()))
    rows = random.choice(table.rows, most, replace=False)
    if time is not None:
        keys = -time[rows]
    elif (own := _copies(table[rows], model.text_columns) if groups is None else groups[rows]) is not None:
        keys = random.permutation(own.max() + 1)[own]
    else:
        keys = np.arange(most)
    rows, split = rows[keys.argsort(kind="stable")], _Split(np.sort(keys), time is not None)
    try:
        with one_blas_thread():
            tuned = _tuned(model, table[rows], labels.take(rows), split, random)
    except CellError:
        return model  # which meets the same cell when it counts, and then knows its file and row
    if tuned is None:
        note(
            f"Tuning takes at least {FEWEST_ROWS} rows, with a label that some have and some lack, so this "
            "is a plain naive Bayes model. Train again when there are more."
        )
    return tuned or model


class _Split(NamedTuple):
    """Which of the sample's rows must be held out together."""

    keys: Array  # of the rows, which are sorted by them
    in_time: bool  # whether the rows run from the latest to the earliest

    def around(self, fold: Array) -> Array:
        """What to hold out with some consecutive rows: their whole groups, or all that are not earlier."""
        first = 0 if self.in_time else self.keys.searchsorted(self.keys[fold[0]])
        return np.arange(first, self.keys.searchsorted(self.keys[fold[-1]], "right"))


def _copies(table: Table, texts: list[Name]) -> Array | None:
    """Groups of the rows that have the same texts, each of which would otherwise be scored by its twin.

    Texts that are few, or come a great many times, are rather categories, which rows to come will have too.
    """
    groups = np.zeros(table.rows, np.int64)
    for name in texts:
        groups = np.unique(groups * table.rows + table.column(name).distinct()[0], return_inverse=True)[1]
    return groups if max(FEWEST_ROWS, table.rows / _MOST_COPIES) <= groups.max() + 1 < table.rows else None


def _tuned(
    plain: Model, table: Table, labels: LabelSets, split: _Split, random: np.random.Generator
) -> Model | None:
    weights = labels.row_weights()
    # In this unit the weights sum to Kish's effective number of rows.
    unit = float(np.average(weights, weights=weights / weights.max()))
    sizes = np.bincount(labels.codes)
    if round(weights.sum() / unit) < FEWEST_ROWS or not ((sizes > 1) & (sizes < labels.rows)).any():
        return None
    blocks = [_tuned_block(block, table, unit) for block in plain.blocks]
    model = Model(plain.schema, blocks, plain.settings, plain.about)
    pairs = _held_out_pairs(model, table, labels, split, unit, random)
    if pairs.cases.truth.all() or not pairs.cases.truth.any():
        return None
    chosen = Block(fit_weights(pairs, labels, unit), ())
    return Model(plain.schema, [*blocks, chosen], plain.settings, plain.about)


def _tuned_block(block: Block, table: Table, unit: float) -> Block:
    """A block that has no tuned form keeps its plain family, whose log odds get one weight."""
    family, columns = block.family, block.columns
    if words := _TUNED_WORDS.get(family.name):
        kept = {name: getattr(family, name) for name in family.options()}
        kept.update(ngrams=max(kept["ngrams"], 2), unit=unit)
        return Block(words(**kept), columns)
    if not family.dense and len(columns) >= _SPARSE_COLUMNS:
        present, _ = read_amounts(some := table[:200], columns, binary=True)
        if present.values.sum() < _SPARSE_SHARE * some.rows * len(columns):
            return Block(LabelColumns(unit=unit), columns)
    if len(columns) <= _WEIGHED_COLUMNS and type(family) in (Categorical, Presence):
        return Block(LabelCategories(unit), columns, block.tally if type(family) is Categorical else None)
    if len(columns) <= _WEIGHED_COLUMNS and type(family) is Gaussian:
        table.check_unusual(numbers := table.numbers(columns), columns)
        return Block(
            LabelBins([choose_bins(each, _BINS).edges.tolist() for each in numbers.T], unit), columns
        )
    return block


@contextmanager
def _without(model: Model, part: Model) -> Iterator[None]:
    """Take some of a scratch model's rows out of it for a while. Labels stay, even with no rows left."""
    places, weights = indexes_in(model.classes, part.classes), model.weights.copy()
    model.weights[places] = np.maximum(weights[places] - part.weights, 0)
    for mine, theirs in zip(model.blocks, part.blocks, strict=True):
        mine.tally.subtract_part(theirs.tally, places)
    yield
    model.weights = weights
    for mine, theirs in zip(model.blocks, part.blocks, strict=True):
        mine.tally.add(theirs.tally, places)


def _held_out_pairs(
    blank: Model, table: Table, labels: Any, split: _Split, unit: float, random: np.random.Generator
) -> HeldOutPairs:
    """All true pairs and all that look likely are kept. The many others are sampled, and weighed up."""
    model, width = blank.of_rows(table, labels, None), len(labels.classes)
    views, texts = 0, []
    for each in blank.blank(labels.classes[:1]).evidence():
        if isinstance(each, TunedWords):
            texts.append(slice(views, views + len(each.untuned)))
        views += len(each.untuned)
    room = _FEATURE_CELLS // views
    hardest = min(_HARDEST, width)
    judged = int(np.clip(_JUDGED_SCORES // width, *_JUDGED_ROWS))
    judged = min(judged, table.rows // 2 if split.in_time else table.rows)  # the earliest rows only teach
    judged = min(judged, max(room // (2 * hardest + len(labels.codes) // labels.rows), 500))
    least_chance = min(_PAIRS, room // 2) / (judged * width)
    step = max(1, _FEATURE_CELLS // 4 // (views * width))
    found = []
    for fold in np.array_split(np.arange(judged), -(-judged * _FOLDS // table.rows)):
        held = split.around(fold)
        with _without(model, blank.of_rows(table[held], labels.take(held), None)):
            evidence, prior = model.evidence(), smoothed_prior(model.weights, unit)
            untuned = np.concatenate([each.untuned for each in evidence])
            for rows in np.split(fold, range(step, len(fold), step)):
                chunk, sets = table[rows], labels.select(rows)
                scores = np.empty((views, len(rows), width), np.float32)
                for j, view in enumerate(view for each in evidence for view in each.views(chunk)):
                    np.clip(view, -_CLIP, _CLIP, out=scores[j])
                truth = np.zeros((len(rows), width), bool)
                truth[sets.owners(), sets.codes] = True
                rough = np.tensordot(untuned.astype(np.float32), scores, 1) + prior / 2
                chances = np.minimum(truth + (least_chance + 2 * to_probabilities(prior)), 1)
                np.put_along_axis(chances, likeliest(rough, hardest), 1, axis=1)
                chances[:, model.weights[1:] < unit * 1e-6] = 0  # a model never scores a label without rows
                i, k = np.nonzero(random.random(chances.shape) < chances)
                features = np.vstack([scores[:, i, k], prior[k]])
                weights = sets.row_weights()[i] / unit
                found.append((rows[i], k, features, truth[i, k], weights, 1 / chances[i, k]))
    columns = [np.concatenate(each, axis=-1) for each in zip(*found, strict=True)]
    order = columns[1].argsort(kind="stable")
    rows, k, features, *cases = (each[..., order] for each in columns)
    return HeldOutPairs(rows, k, features, Cases(*cases), texts, smoothed_prior(model.weights, unit))
