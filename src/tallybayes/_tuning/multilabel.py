"""Tune a multi-label model: score held-out rows, and fit the weights, calibration and threshold to those.

A *case* is a held-out row together with one label, which the row has or lacks.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tallybayes._columns.amounts import read_amounts
from tallybayes._columns.labels import indexes_in
from tallybayes._columns.table import Table
from tallybayes._families.categorical import Categorical, Presence
from tallybayes._families.parametric import Gaussian
from tallybayes._families.tuned_evidence import (
    LabelBag,
    LabelBins,
    LabelCategories,
    LabelCharacters,
    LabelColumns,
    LabelText,
    LabelWeights,
    TunedWords,
)
from tallybayes._families.vector import Vector
from tallybayes._model.block import Block
from tallybayes._model.model import Model
from tallybayes._model.multilabel import SUREST_RIVAL, smoothed_prior
from tallybayes._model.policy import to_probabilities
from tallybayes._model.scorer import likeliest
from tallybayes._tuning.columns import choose_bins, read_numbers
from tallybayes._tuning.copies import rarest_labels, word_twins
from tallybayes._tuning.sample import LEAST_GAIN, Advance, TuningRows
from tallybayes._tuning.spelling import are_random_keys, longest_piece, schema_for
from tallybayes._tuning.vectors import untuned_vector
from tallybayes._types import Array, Label

_FOLDS = 5  # At most one row in this many is held out at once.
_JUDGED_ROWS = 2000, 14_000  # Between these bounds, the rows times the labels come to `_JUDGED_SCORES`.
_JUDGED_SCORES = 2**22
_FEATURE_CELLS = 2**23  # This bounds the cases times the views.
_DRAWN_CASES = 40_000
_HARDEST = 5  # This many of a row's likeliest labels are always cases.
_BINS = 64
_WEIGHED_COLUMNS = 400  # The columns of a wider block share one weight.
_SPARSE_COLUMNS, _SPARSE_SHARE = 50, 0.2  # Counts are read as words if they are so many, and so seldom there.
_CLIP = 1e3  # No row that a density all but rules out may outweigh the rest.

_STEPS = 40
_SETTLED = 0.01  # A further step must promise this many nats.
_SHARED_RIDGE, _OWN_RIDGE, _PRIOR_RIDGE, _FAINT_RIDGE = 3.0, 10.0, 10.0, 0.1
_SILENT_RIDGE = 3.0
_LEAST_SPREAD = 1.0  # A view that varies little in few rows must not get a weight that later rows blow up.

_TUNED_WORDS: dict[str, type[LabelText]] = {
    **dict.fromkeys(("text", "text-binary", "text-bernoulli", "text-complement"), LabelText),
    **dict.fromkeys(("bag", "bag-bernoulli"), LabelBag),
    "characters": LabelCharacters,
}


class Cases(NamedTuple):
    """In this sample of cases, each stands for `multiples` of its kind."""

    truth: Array
    weights: Array
    multiples: Array

    def select(self, some: slice | Array) -> "Cases":
        return Cases(*(each[some] for each in self))


class ScoredCases(NamedTuple):
    """These cases are sorted by label, and were scored by a model that had not counted their rows."""

    rows: Array
    labels: Array
    features: Array  # These are the views and then the prior log odds, each indexed by case.
    cases: Cases
    texts: list[slice]  # These are the places of each text's views among the features.
    prior: Array  # These are the labels' log odds in the whole sample.


def tune_labels(
    plain: Model, rows: TuningRows, random: np.random.Generator, advance: Advance
) -> Model | None:
    """Return a blank tuned model, or None if there is no label that some rows have and others lack."""
    sizes, unit = np.bincount(rows.labels.codes), rows.unit()
    if not ((sizes > 1) & (sizes < rows.table.rows)).any():
        return None
    if rows.time is not None:
        keys = -rows.time
    elif (groups := word_twins(plain, rows.table) if rows.groups is None else rows.groups) is not None:
        keys = random.permutation(groups.max() + 1)[groups]
    else:
        keys = np.arange(rows.table.rows)
    rows = rows.take(keys.argsort(kind="stable"))
    optional, strata = plain.schema.optional, rarest_labels(rows.labels)
    blocks = [
        _tuned_block(block, rows.table, unit)
        for block in plain.blocks
        if optional.isdisjoint(block.columns)
        or not are_random_keys(rows.table.column(block.columns[0]), strata)
    ]
    while blocks:
        blank = Model(plain.schema, blocks, plain.settings, plain.about)
        scored = _score_held_out(blank, rows, np.sort(keys), unit, random, advance)
        if scored.cases.truth.all() or not scored.cases.truth.any():
            return None
        texts = [block for block in blocks if isinstance(block.family, LabelText)]
        on_trial = [each for each in zip(texts, scored.texts, strict=True) if each[0].columns[0] in optional]
        if not (useless := next((block for block, views in on_trial if not _adds(views, scored)), None)):
            break
        blocks = [block for block in blocks if block is not useless]
    schema = schema_for(plain.schema, blocks)
    chosen = Block(fit_label_weights(scored, rows.labels.classes, unit), ())
    return Model(schema, [*blocks, chosen], plain.settings, plain.about)


def untuned_labels(plain: Model, table: Table) -> Model:
    """Return the model for rows that cannot be tuned on: the plain one, without the identifiers on trial.

    A plain vector is far too sure of itself, so it and any words beside it take their fixed weights.
    """
    blocks = [block for block in plain.blocks if plain.schema.optional.isdisjoint(block.columns)]
    blocks = blocks or plain.blocks
    if any(isinstance(block.family, Vector) for block in blocks):
        blocks = [
            _tuned_block(block, table, 1.0)
            if isinstance(block.family, Vector) or block.family.name in _TUNED_WORDS
            else block
            for block in blocks
        ]
    return Model(schema_for(plain.schema, blocks), blocks, plain.settings, plain.about)


def _adds(views: slice, scored: ScoredCases) -> bool:
    """Return whether some views improve the held-out cases' log odds beyond chance."""
    features, cases = scored.features, scored.cases
    spreads = np.maximum(features.std(axis=1, keepdims=True), _LEAST_SPREAD)
    scaled = np.vstack(
        [(features - features.mean(axis=1, keepdims=True)) / spreads, np.ones(len(cases.truth))]
    )

    def loss(some: Array) -> float:
        ridge = np.append(np.full(len(some) - 1, _SHARED_RIDGE), _FAINT_RIDGE)
        _, log_odds = regress(some, cases, features[-1], ridge)
        return (cases.weights * cases.multiples) @ (np.logaddexp(0, log_odds) - cases.truth * log_odds)

    return loss(np.delete(scaled, views, axis=0)) - loss(scaled) > LEAST_GAIN


def _tuned_block(block: Block, table: Table, unit: float) -> Block:
    """Return a block's tuned form. Without one it keeps its plain family, whose log odds get one weight."""
    family, columns = block.family, block.columns
    if isinstance(family, Vector):
        return Block(untuned_vector(family, unit), columns)
    if words := _TUNED_WORDS.get(family.name):
        kept = {name: getattr(family, name) for name in family.options()}
        if words is LabelCharacters:
            kept["longest_piece"] = longest_piece(table.column(columns[0]))
        else:
            kept["ngrams"] = max(kept["ngrams"], 2)
        return Block(words(**kept, unit=unit), columns)
    if not family.dense and len(columns) >= _SPARSE_COLUMNS:
        present, _ = read_amounts(some := table[:200], columns, binary=True)
        if present.values.sum() < _SPARSE_SHARE * some.rows * len(columns):
            return Block(LabelColumns(unit=unit), columns)
    if len(columns) <= _WEIGHED_COLUMNS and type(family) in (Categorical, Presence):
        return Block(LabelCategories(unit), columns, block.tally if type(family) is Categorical else None)
    if len(columns) <= _WEIGHED_COLUMNS and type(family) is Gaussian:
        edges = [choose_bins(each, _BINS).edges.tolist() for each in read_numbers(table, columns).T]
        return Block(LabelBins(edges, unit), columns)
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


def _score_held_out(
    blank: Model, sample: TuningRows, keys: Array, unit: float, random: np.random.Generator, advance: Advance
) -> ScoredCases:
    """Score each fold by a model of the other rows. `keys` sort the rows by group, or latest first.

    All true cases and all that look likely are kept. The many others are sampled, and weighed up.
    """
    table, labels, in_time = sample.table, sample.labels, sample.time is not None
    model, width = blank.of_rows(table, labels, None), len(labels.classes)
    views, texts = 0, []
    for each in blank.blank(labels.classes[:1]).evidence():
        if isinstance(each, TunedWords):
            texts.append(slice(views, views + len(each.untuned)))
        views += len(each.untuned)
    room = _FEATURE_CELLS // views
    hardest = min(_HARDEST, width)
    judged = int(np.clip(_JUDGED_SCORES // width, *_JUDGED_ROWS))
    judged = min(judged, table.rows // 2 if in_time else table.rows)  # The earliest rows only teach.
    judged = min(judged, max(room // (2 * hardest + len(labels.codes) // labels.rows), 500))
    least_chance = min(_DRAWN_CASES, room // 2) / (judged * width)
    step = max(1, _FEATURE_CELLS // 4 // (views * width))
    found = []
    for fold in np.array_split(np.arange(judged), -(-judged * _FOLDS // table.rows)):
        advance(0.8 * fold[0] / judged)
        # With a fold go its rows' whole groups, or all the rows that are not earlier.
        first = 0 if in_time else keys.searchsorted(keys[fold[0]])
        held = np.arange(first, keys.searchsorted(keys[fold[-1]], "right"))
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
                chances[:, model.weights[1:] < unit * 1e-6] = 0  # No model scores a label without rows.
                i, k = np.nonzero(random.random(chances.shape) < chances)
                features = np.vstack([scores[:, i, k], prior[k]])
                weights = sets.row_weights()[i] / unit
                found.append((rows[i], k, features, truth[i, k], weights, 1 / chances[i, k]))
    columns = [np.concatenate(each, axis=-1) for each in zip(*found, strict=True)]
    order = columns[1].argsort(kind="stable")
    rows, k, features, *cases = (each[..., order] for each in columns)
    return ScoredCases(rows, k, features, Cases(*cases), texts, smoothed_prior(model.weights, unit))


def regress(features: Array, cases: Cases, offsets: Array, ridge: Array) -> tuple[Array, Array]:
    """Return a logistic regression's coefficients, and each case's log odds had the case been left out.

    `features` is indexed by feature and case, and `offsets` is added to the log odds.
    """
    truth, weights = cases.truth, cases.weights * cases.multiples

    def loss_at(log_odds: Array, coefficients: Array) -> float:
        softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
        return weights @ (softplus - truth * log_odds) + ridge @ coefficients**2 / 2

    coefficients, log_odds = np.zeros(len(features)), offsets
    loss = loss_at(log_odds, coefficients)
    for _ in range(_STEPS):
        chances = to_probabilities(log_odds)
        variances = chances * (1 - chances)
        inverse = np.linalg.inv((features * (weights * variances)) @ features.T + np.diag(ridge))
        gradient = features @ (weights * (truth - chances)) - ridge * coefficients
        step = inverse @ gradient
        if step @ gradient < _SETTLED:
            break
        change = step @ features
        while (lower := loss_at(log_odds + change, coefficients + step)) > loss and step.any():
            step, change = step / 2, change / 2
        coefficients, log_odds, loss = coefficients + step, log_odds + change, lower
    # One Newton step away from the fit approximates the fit without a case (Pregibon 1981).
    reach = cases.weights * ((inverse @ features) * features).sum(axis=0)
    return coefficients, log_odds - reach * (truth - chances) / np.maximum(1 - reach * variances, 0.1)


def fit_label_weights(scored: ScoredCases, labels: list[Label], unit: float) -> LabelWeights:
    """Fit weights that all labels share, and then each label's own, as far as its rows can justify them."""
    features, cases, prior = scored.features, scored.cases, scored.features[-1].copy()
    centres = features[:, cases.truth].mean(axis=1)
    spreads = np.append(np.maximum(features[:-1].std(axis=1), _LEAST_SPREAD), 1.0)
    features = np.vstack([(features - centres[:, None]) / spreads[:, None], np.ones(len(prior))])
    views = len(features) - 2
    ridge = np.array([*[_SHARED_RIDGE] * views, _PRIOR_RIDGE, _FAINT_RIDGE])
    shared, scores = regress(features, cases, prior, ridge)

    weights = np.tile(shared, (len(labels) + 1, 1))
    own = np.delete(np.arange(views + 2), views)  # A label's prior is no more than a second intercept to it.
    ridge = np.full(len(own), _OWN_RIDGE)
    for k, (first, last) in enumerate(pairwise(scored.labels.searchsorted(np.arange(len(weights))))):
        some = slice(first, last)
        change, scores[some] = regress(features[own, some], cases.select(some), scores[some], ridge)
        weights[k, own] += change

    weights[:, :-1] /= spreads
    weights[:, -1] -= weights[:, :-1] @ centres
    weights[:, -2] += 1  # The prior was the offset.
    calibration, log_odds = _calibrate(scored, scores)
    if scored.texts:
        _make_silence_neutral(weights, scored, calibration)
        _learn_from_silence(weights, scored, calibration)
    return LabelWeights(labels, weights, calibration, _best_threshold(log_odds, cases), unit)


def _make_silence_neutral(weights: Array, scored: ScoredCases, calibration: list[float]) -> None:
    """Weigh each text's last two views so that a row whose texts are all silent is left with the prior.

    No regression can, since the sample may have no such row. A silent text adds what its words usually do.
    What the prior then still lacks is shared among the texts, by how much each tells of the label.
    """
    scale, rivalry, shift = calibration
    stands_for, rows = scored.cases.weights * scored.cases.multiples, len(weights)

    def means(values: Array, counts: Array) -> Array:
        """Return each label's mean. One imagined case of the overall mean serves a label that has none."""
        sums, totals = (np.bincount(scored.labels, each, rows) for each in (values * counts, counts))
        return (sums + sums.sum() / totals.sum()) / (totals + 1)

    said = [(weights[scored.labels, text].T * scored.features[text]).sum(axis=0) for text in scored.texts]
    usual = np.array([means(each, stands_for) for each in said])
    telling = np.array([means(each, stands_for * scored.cases.truth) for each in said]) - usual
    telling = np.maximum(telling, 1e-3)
    rivals = np.zeros(rows)
    for _ in range(3):  # The scores must make up for the rivals, which in turn follow from the scores.
        odds = np.exp(np.minimum((scored.prior - shift - rivalry * rivals[:-1]) / scale, SUREST_RIVAL))
        rivals = np.log1p(odds.sum() - np.append(odds, 0))
    lacking = -(shift + rivalry * rivals) / scale - weights[:, -1] - usual.sum(axis=0)
    for text, own, share in zip(scored.texts, usual, telling / telling.sum(axis=0), strict=True):
        weights[:, text.stop - 2] = own + share * lacking
        weights[:, text.stop - 1] = share * (1 / scale - weights[:, -2])


def _learn_from_silence(weights: Array, scored: ScoredCases, calibration: list[float]) -> None:
    """Let a silent text tell of a label, as a missing cell may, where the sample has such texts."""
    scale, rivalry, shift = calibration
    for view in (text.stop - 2 for text in scored.texts):
        silent = np.flatnonzero(scored.features[view])
        labels = scored.labels[silent]
        scores = (weights[labels, :-1].T * scored.features[:, silent]).sum(axis=0) + weights[labels, -1]
        rivals = _rivals(scored.rows[silent], scores, scored.cases.multiples[silent])
        log_odds = scale * scores + rivalry * rivals + shift
        for k in np.unique(labels):
            some = slice(*labels.searchsorted([k, k + 1]))
            ones, ridge = np.ones((1, len(silent[some]))), np.array([_SILENT_RIDGE])
            (change,), _ = regress(ones, scored.cases.select(silent[some]), log_odds[some], ridge)
            weights[k, view] += change / scale


def _rivals(rows: Array, scores: Array, multiples: Array) -> Array:
    """Return, for each case, the logarithm of 1 plus the odds of its row's other labels."""
    odds = np.exp(np.minimum(scores, SUREST_RIVAL)) * multiples
    return np.log1p(np.bincount(rows, odds)[rows] - odds)


def _calibrate(scored: ScoredCases, scores: Array) -> tuple[list[float], Array]:
    """Return the weights of a label's score, of its rivals' and of 1, and the log odds that they give."""
    features = np.array([scores, _rivals(scored.rows, scores, scored.cases.multiples), np.ones(len(scores))])
    ridge = np.array([_OWN_RIDGE, _OWN_RIDGE, _FAINT_RIDGE])
    change, log_odds = regress(features, scored.cases, scores, ridge)
    # Where the columns tell nothing, held-out scores run against the truth, which is no reason to turn them.
    return ([1.0, 0.0, 0.0], scores) if change[0] <= -1 else ((change + np.eye(3)[0]).tolist(), log_odds)


def _best_threshold(log_odds: Array, cases: Cases) -> float:
    """Return half of the best micro F1, which is the threshold that gives it if probabilities are calibrated.

    Taking it from the F1, rather than from where the F1 happened to peak, is steadier on few rows.
    """
    order = np.argsort(-log_odds)
    weights = (cases.weights * cases.multiples)[order]
    right = np.cumsum(weights * cases.truth[order])
    return round(max(float((right / (weights.cumsum() + right[-1])).max()), 0.01), 2)
