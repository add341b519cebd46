"""Model a tuned text by the count ratios of its distinct words, word pairs and pieces, each with a weight."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from tallybayes._columns.column import Column
from tallybayes._columns.table import FrameTable, Table
from tallybayes._columns.tokens import Tokens
from tallybayes._families.base import Context, Family
from tallybayes._families.ratios import check_weights, shares_of
from tallybayes._families.summary import ColumnSummary
from tallybayes._families.text import LONGEST_PIECE, Text
from tallybayes._kernels import words as kernels
from tallybayes._kernels.fingerprints import BUCKET_BITS, drop_rare_pairs, fingerprint_words, look_up_weights
from tallybayes._kernels.lanes import LANES
from tallybayes._kernels.tokens import PIECE
from tallybayes._tallies.vocabulary import Vocabulary
from tallybayes._tallies.word_counts import WordCounts
from tallybayes._terms.base import Term
from tallybayes._terms.word_scores import KnownTokens, Words
from tallybayes._types import Array, Name

TOKEN_VIEWS = 3  # Each kind of token has so many, which the kernel `estimate_entries` describes.
_SMOOTHING = 0.5
_FULL_SHARE = 0.2  # A word that this share of the classes have counted is scored as a vector of them all.
_SCORED_ALONE = 50_000  # A summary scores only so many words alone, since rarer ones are never telling.


def fingerprints_of(vocabulary: Vocabulary, words: Array) -> Array:
    out = np.empty(len(words), np.int64)
    fingerprint_words(words, vocabulary.letters, vocabulary.edges, out)
    return out


def _buckets_of(fingerprints: Array) -> Array:
    """Return where sorted fingerprints start that have each value of the top bits, and where they end."""
    half = 1 << (BUCKET_BITS - 1)
    starts = fingerprints.searchsorted(np.arange(-half, half) << (64 - BUCKET_BITS))
    return np.append(starts, len(fingerprints))


def _in_order(fingerprints: Array) -> bool:
    typed = (fingerprints.dtype, fingerprints.ndim) == (np.int64, 1)
    return typed and not (fingerprints[1:] < fingerprints[:-1]).any()


def _are_pieces(vocabulary: Vocabulary, tokens: Array) -> Array:
    return vocabulary.letters[vocabulary.edges[tokens]] == PIECE


def class_smoothing(tally: WordCounts) -> Array:
    """Return each class's smoothing, which follows its share of the tokens so that an even word is silent."""
    tokens = tally.tokens
    return _SMOOTHING * (len(tokens) * shares_of(tokens) if np.count_nonzero(tokens) else tokens + 1)


def score_entries(
    tally: WordCounts, words: Array, word_weights: Array, weights: Array, unit: float, out: Array
) -> None:
    """Write the scores of these words' entries to `out`."""
    stored = tally.vocabulary.letters, tally.vocabulary.edges, tally.runs, tally.entry_class, tally.counts
    texts, smoothing = tally.documents.sum(), class_smoothing(tally)
    kernels.estimate_entries(words, word_weights, *stored, unit, texts, smoothing, weights, out)


class ScaledWords(Words):
    """A long text is surer than a short one, but not in proportion to its length.

    One more text changes every word's score, through the classes' shares and the words' rarity. So after a
    change, only the words that are met are estimated, until that has cost as much as estimating them all.
    Threads may do so at once, since they write the same numbers.
    """

    def __init__(self, family: "TunedText", tally: WordCounts, context: Context) -> None:
        (column,) = context.columns
        read = partial(family.read, tally.vocabulary.find, [column])
        super().__init__(column, read, partial(family.trace, tally.vocabulary, [column]), tally)
        self._family, self._per_token = family, self.per_class[0]
        self._reading = family.sections, -1.0 if family.tolerated is None else family.tolerated
        self.mark_stale(context)

    def mark_stale(self, context: Context) -> None:
        self.make_room()
        self._runs = self.tally.runs
        self._stale, self._estimated, self._by_kind = True, 0, context.in_use(*self._family.by_kind)
        self._per_token[:] = self._discount_per_token(context)

    def _discount_per_token(self, context: Context) -> Array | float:
        """Share the prior's discount among a usual text's tokens, so that a blank text gets none of it."""
        tally, discount = self.tally, context.outgrown * self._family.prior_discount
        if not discount or not tally.documents.any():
            return 0.0
        length = self._family.sections * tally.tokens.sum() / tally.documents.sum()
        return -discount * np.log(tally.classes * shares_of(context.weights)) / max(length, 1) ** 0.5

    def _refresh(self, ids: Array) -> None:
        family, vocabulary = self._family, self.tally.vocabulary
        self._estimated += len(ids)
        whole = self._estimated >= vocabulary.size
        words = vocabulary.known_words() if whole else ids[ids >= 0]
        word_weights = family.weights_of(vocabulary, words)
        score_entries(self.tally, words, word_weights, self._by_kind, family.unit, self.per_entry)
        if whole:
            self._fill_out_runs()
            self._stale = False

    def _fill_out_runs(self) -> None:
        """Give the words that many classes have counted a score for every class, which is quicker to add."""
        tally = self.tally
        common = np.flatnonzero(tally.runs[:, 1] >= max(_FULL_SHARE * tally.classes, LANES))
        if len(common):
            owners, entries = tally.entries(common)
            runs, starts = tally.runs.copy(), len(tally.counts) + tally.classes * np.arange(len(common))
            runs[common, 0], runs[common, 1] = starts, tally.classes
            scores = np.append(self.per_entry[: len(tally.counts)], np.zeros(len(common) * tally.classes))
            scores[starts[owners] + tally.entry_class[entries]] = scores[entries]
            self.per_entry = scores  # Other threads must have these before the runs that lead to them.
            self._runs = runs

    def add_read(self, bounds: Array, ids: Array, scores: Array) -> Array:  # type: ignore[override]
        """Add the scores of texts that have been read, and return the factor that scaled each section."""
        if self._stale:
            self._refresh(ids)
        scales, stored = np.empty(len(bounds) - 1), (self._runs, self.tally.entry_class, self.per_entry)
        kernels.add_scaled_words(bounds, ids, *self._reading, *stored, self._per_token, scales, scores)
        return scales

    def scores_of(self, words: Array) -> Array:
        if self._stale:
            self._refresh(words.astype(np.int32))
        return super().scores_of(words)

    def known_tokens(self, table: Table) -> KnownTokens:
        found = self.trace(table)
        scales = self.add_read(*self.read(table), np.zeros((table.rows, self.tally.classes)))
        sections = found.rows * self._family.sections + _are_pieces(self.tally.vocabulary, found.ids)
        return found._replace(shares=found.shares * scales[sections])


@dataclass(frozen=True, eq=False)
class TunedText(Text):
    """Each distinct token of a text counts once, by the weights that tuning chose."""

    binary = True
    punctuation = True
    working = Family.working  # The textbook's formula has no weights.

    ngrams: int = 2
    # These weigh the views of words, and then those of any pieces.
    weights: list[float] | tuple[float, ...] = (1.0, 0.0, 0.0)
    grown: list[float] | None = None  # The weights move toward these as the model outgrows its tuning.
    # In a grown model, a usual text takes back this much of each class's log share of the rows.
    prior_discount: float = 0.0
    # Weights are kept by sorted fingerprint, so that a word whose counts are forgotten is not spelt out.
    fingerprints: Array = field(default_factory=partial(np.zeros, 0, np.int64))
    word_weights: Array = field(default_factory=partial(np.zeros, 0, np.float32))
    # These serve any other word or piece: a rare one, or one that is first seen after tuning.
    usual_weights: list[float] | tuple[float, ...] = (1.0,)
    # This share of a text's words may be unknown. With None, all unknown words are overlooked.
    tolerated: float | None = 1.0
    unit: float = 1.0
    longest_piece: int = LONGEST_PIECE
    counter: int = 0
    # If there are any of these sorted fingerprints, a pair of words is read only if it has one of them.
    repeated: Array = field(default_factory=partial(np.zeros, 0, np.int64))

    def __post_init__(self) -> None:
        super().__post_init__()
        check_weights(self.weights, (TOKEN_VIEWS * self.sections,), self.unit, self.grown)
        check_weights([*self.usual_weights, self.tolerated or 0, self.prior_discount], (self.sections + 2,))
        check_weights(self.word_weights, (len(self.fingerprints),))
        in_order = _in_order(self.fingerprints) and _in_order(self.repeated)
        if self.word_weights.dtype != np.float32 or not in_order:
            raise ValueError("its word weights are of the wrong type, or out of order")

    @cached_property
    def sections(self) -> int:  # type: ignore[override]
        return 2 if len(self.weights) > TOKEN_VIEWS else 1

    @cached_property
    def by_kind(self) -> Array:
        """The tuned and the grown weights of the views and the usual weight, for words and for pieces."""
        both = self.weights, self.grown or self.weights
        kinds = [np.column_stack([np.reshape(own, (-1, TOKEN_VIEWS)), self.usual_weights]) for own in both]
        return np.array([own[[0, -1]] for own in kinds], float)

    @cached_property
    def _buckets(self) -> Array:
        return _buckets_of(self.fingerprints)

    @cached_property
    def _repeated_buckets(self) -> Array:
        return _buckets_of(self.repeated)

    @cached_property
    def _keeps_all_words(self) -> bool:
        return super()._keeps_all_words and not len(self.repeated)

    def words(self, table: Table, column: Name) -> Tokens:
        tokens = super().words(table, column)
        if not len(self.repeated):
            return tokens
        kept = drop_rare_pairs(*tokens, self.repeated, self._repeated_buckets)
        return tokens._replace(spans=tokens.spans[:kept])

    def weights_of(self, vocabulary: Vocabulary, words: Array) -> Array:
        """Return some words' own weights, with NaN for a word that has none."""
        wanted, out = fingerprints_of(vocabulary, words), np.empty(len(words))
        look_up_weights(wanted, self.fingerprints, self._buckets, self.word_weights, out)
        return out

    @cached_property
    def pieces(self) -> tuple[int, int, bool] | None:  # type: ignore[override]
        return (1, self.longest_piece, True) if self.sections > 1 else None

    def estimate(self, tally: WordCounts, context: Context) -> Term:
        return ScaledWords(self, tally, context)

    def revise(self, term: Term, changed: Array, tally: WordCounts, context: Context) -> Term:
        assert isinstance(term, ScaledWords)
        term.mark_stale(context)
        return term

    def listed(self, tally: WordCounts) -> Array:
        words = super().listed(tally)
        return words[~_are_pieces(tally.vocabulary, words)]

    def scores_alone(self, tally: WordCounts, context: Context, words: Array) -> Array:
        """Return what each word adds. A common one scores as a text of just it does, pieces and all."""
        (column,), common = context.columns, words[:_SCORED_ALONE].tolist()
        term = ScaledWords(self, tally, context)
        texts = FrameTable({column: Column([*map(tally.vocabulary.word, common)])}, len(common))
        alone, scores = np.zeros((len(common), tally.classes)), term.scores_of(words)
        term.add_scores(texts, alone)
        single = np.flatnonzero(np.diff(self.words(texts, column).bounds) == 1)
        scores[single] = alone[single]
        return scores

    def summarise(self, tally: WordCounts, context: Context) -> list[ColumnSummary]:
        weight = context.in_use(self.weights, self.grown).sum().item()
        return [replace(each, weight=weight) for each in super().summarise(tally, context)]
