"""Say why a row got its class, or was or was not given each of several labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import InitVar, dataclass, replace
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.cells import as_text
from tallybayes._columns.labels import indexes_in
from tallybayes._columns.table import Table
from tallybayes._columns.tokens import Tokens
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.rows import Rows
from tallybayes._drawn import Drawn
from tallybayes._model.model import Model
from tallybayes._model.scorer import Scorer
from tallybayes._model.settings import Settings, class_index
from tallybayes._tasks.scoring import Scored, score
from tallybayes._terms.base import Part, PartColumns
from tallybayes._types import Array, Label, Name

_PRINTED_ROWS = 3  # the rows in a notebook's plain text
_RUNNERS_UP = 3  # the labels that are explained besides those that a row is given


class Contribution(NamedTuple):
    """What one cell, or one word of a text, adds to each class's score.

    Attributes
    ----------
    column : str or int
        The column's name, or its position if it has none. A tuned model's pair is named ``"a × b"``.
    value : object
        The cell, or the word.
    log_likelihood : dict
        For each class, the natural logarithm of the factor by which it multiplies the class's score. For
        each of several labels, what it adds to the label's log odds.

    Examples
    --------
    >>> import math
    >>> from tallybayes import NaiveBayes
    >>> model = NaiveBayes().fit({"sky": ["sun", "sun", "rain", "rain"]}, ["walk", "walk", "stay", "stay"])
    >>> (sun,) = model.explain({"sky": "sun"})[0].contributions
    >>> sun.column, sun.value, round(math.exp(sun.log_likelihood["walk"]), 2)
    ('sky', 'sun', 0.75)
    """

    column: Name
    value: Any
    log_likelihood: dict[Label, float]


class Passage(NamedTuple):
    """One row's text in one column, and its tokens."""

    column: Name
    text: str
    tokens: Tokens


class Origin(NamedTuple):
    """What drawing an explanation needs, beyond its fields."""

    settings: Settings = Settings()
    passages: Sequence[Passage] = ()
    thresholds: Mapping[Label, float] = {}
    informed: bool = True  # This is false if the row gives no evidence.
    model: Model | None = None
    row: Table | None = None
    sources: Sequence[tuple[PartColumns, bool]] = ()  # Each contribution reads these, and perhaps whole.

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it without the model, which is large and may hold a function that cannot be pickled."""
        return Origin, (self.settings, self.passages, self.thresholds, self.informed)


_NO_ORIGIN = Origin()


@dataclass(frozen=True)
class Explanation(Drawn):
    """Why a row got its class. A model's `explain` method returns one for each row.

    A class's `log_prior` and its `contributions` add up to its `predict_joint_log_proba`. It prints as
    ``tallybayes explain`` does. In a notebook it displays itself as a waterfall of evidence, under its text
    with the words shaded.

    For a multi-label model, each dict holds only the labels that are explained, likeliest first, and they
    add up to a label's log odds, which `decision_function` gives. If the model is tuned, the last
    contribution is ``(other labels)``: where others already account for a row, one more is less likely.

    Attributes
    ----------
    prediction : label or list
        The row's class, the model's `unsure` label, or the list of the labels that the row is given.
    probabilities : dict
        Each class's probability.
    log_prior : dict
        The natural logarithm of each class's prior, or each label's log odds before any evidence.
    contributions : list of Contribution
        One for each cell or word. Missing cells, unseen values and unseen words that add nothing are not
        listed.
    thresholds : dict
        For a multi-label model, the probability from which each label is given. Otherwise it is empty.

    Examples
    --------
    >>> from tallybayes import NaiveBayes
    >>> model = NaiveBayes().fit({"sky": ["sun", "sun", "rain", "rain"]}, ["walk", "walk", "stay", "stay"])
    >>> (why,) = model.explain({"sky": "sun"})
    >>> why.prediction
    'walk'
    >>> print(why.steps())  # doctest: +ELLIPSIS
    Class stay
      P(stay) = 2/4 = 1/2 = 0.5
      P(sky = sun | stay) = (0 + 1)/(2 + 2) = 1/4 = 0.25
    ...
    Prediction, by greatest posterior: walk
    """

    prediction: Label
    probabilities: dict[Label, float]
    log_prior: dict[Label, float]
    contributions: list[Contribution]
    _origin: InitVar[Origin] = _NO_ORIGIN  # not a field, so that the fields stay plain data

    def __post_init__(self, origin: Origin) -> None:
        object.__setattr__(self, "_origin", origin)

    @property
    def thresholds(self) -> dict[Label, float]:
        return dict(origin_of(self).thresholds)

    def steps(self, markdown: bool = False, top: int = 15) -> str:
        """Set out the calculation as a textbook would, as ``tallybayes explain --steps`` does.

        The counts behind each factor are read from the model. If that has changed since, or this
        explanation was pickled, each factor is given as a number alone. For a multi-label model, this lists
        each label's `top` strongest factors instead, as ``tallybayes explain`` does.

        Parameters
        ----------
        markdown : bool, default=False
            Whether to write Markdown in place of plain text.
        top : int, default=15
            How many of the likeliest classes to work out. The others enter as one sum.

        Returns
        -------
        str
            Each class's factors, the evidence, the posteriors and the decision.
        """
        return self._drawing().steps_text(self, markdown, top)


class Explanations(Drawn, list[Explanation]):
    """A list whose first rows display themselves in a notebook."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return type(self)(found) if isinstance(index, slice) else found

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Print only the first rows, since a notebook stores this text unseen beside the HTML."""
        printer.pretty(list(self[:_PRINTED_ROWS]))
        if len(self) > _PRINTED_ROWS:
            printer.text(f"\nThe first {_PRINTED_ROWS} of {len(self):,}. Index or slice the list for others.")


def origin_of(explanation: Explanation) -> Origin:
    return getattr(explanation, "_origin")  # noqa: B009, as a type checker does not know the attribute


def joint_scores(explanation: Explanation) -> dict[Label, float]:
    return {
        label: prior + sum(each.log_likelihood[label] for each in explanation.contributions)
        for label, prior in explanation.log_prior.items()
    }


def log_probabilities_of(explanation: Explanation) -> Array:
    """Return each class's log probability, which is exact even where the probability has rounded to 0."""
    logs = np.array([*joint_scores(explanation).values()])
    if logs.max() == -np.inf:  # every class is impossible, so the prior stands
        logs = np.array([*explanation.log_prior.values()])
    logs -= logs.max()
    return logs - np.logaddexp.reduce(logs)


def explain(model: Model, data: Dataset, labels: Sequence[Label] | None = None) -> Explanations:
    """Explain every row. `labels` are those of a multi-label model to explain, whether given or not."""
    batches = data.bind(model, labelled=False)
    return Explanations(chain.from_iterable(explain_rows(model, rows, labels) for rows in batches))


def explain_rows(model: Model, rows: Rows, labels: Sequence[Label] | None = None) -> list[Explanation]:
    """Explain each row of one bound batch."""
    # An explanation itself names the values that gave no evidence.
    return score(partial(_explained, labels), 1, model, replace(rows, first=False))


def _explained(labels: Sequence[Label] | None, batch: Scored) -> list[Explanation]:
    model, scorer, table = batch.model, batch.scorer, batch.rows.table
    asked = None if labels is None else [class_index(each, scorer.classes, "The label") for each in labels]

    def explained(
        row: Table, prediction: Any, chances: Array, informed: bool, passages: list[Passage]
    ) -> Explanation:
        shown: Any = _shown_labels(scorer, prediction, chances, asked) if model.multilabel else slice(None)
        classes = [scorer.classes[k] for k in shown] if model.multilabel else scorer.classes

        def by_class(values: Array) -> dict[Label, float]:
            return dict(zip(classes, values[shown].tolist(), strict=True))

        parts = _added_up(part for term in scorer.terms for part in term.parts(row))
        parts = model.in_column_order(parts, attrgetter("column"))
        thresholds = scorer.policy.label_thresholds
        thresholds = thresholds and {k: thresholds[k] for k in classes}
        sources = [(part.source, part.whole) for part in parts]
        return Explanation(
            prediction,
            by_class(chances),
            by_class(scorer.log_prior),
            [Contribution(part.column, part.value, by_class(part.scores)) for part in parts],
            Origin(scorer.settings, passages, thresholds, informed, model, row, sources),
        )

    decisions, probabilities = scorer.decided(table, 1, informed := np.empty(table.rows, bool))
    rows, predictions = (table[row : row + 1] for row in range(table.rows)), scorer.policy.named(decisions)
    return [
        *map(explained, rows, predictions.tolist(), probabilities, informed.tolist(), _passages(model, table))
    ]


def _shown_labels(scorer: Scorer, given: list[Label], chances: Array, asked: list[int] | None) -> Any:
    """Return the indexes of the labels asked for, or else of those given and the next few, best first."""
    first = indexes_in(scorer.classes, given)
    order = np.argsort(-chances, kind="stable")
    others = order[~np.isin(order, first)]
    shown = np.append(first, others[:_RUNNERS_UP] if asked is None else others)
    shown = shown[np.argsort(-chances[shown], kind="stable")]
    return shown if asked is None else shown[np.isin(shown, asked)]


def _added_up(parts: Iterable[Part]) -> list[Part]:
    """Return one part for each cell or word, in however many ways the model reads it."""
    found: dict[tuple[Name, str], Part] = {}
    for part in parts:
        if (known := found.setdefault(key := (part.column, as_text(part.value)), part)) is not part:
            found[key] = known._replace(scores=known.scores + part.scores, whole=known.whole or part.whole)
    return list(found.values())


def _passages(model: Model, table: Table) -> list[list[Passage]]:
    """Return each row's texts that are not empty."""
    cut: dict[Name, Tokens] = {}
    for block in model.blocks:
        for column, tokens in block.family.tokens(table, block.columns).items():
            # A column may be cut both into words alone and into words and their n-grams.
            cut[column] = max(cut.get(column, tokens), tokens, key=lambda each: len(each.spans))
    passages: list[list[Passage]] = [[] for _ in range(table.rows)]
    for column, (letters, spans, bounds) in cut.items():
        spans = spans.copy()  # without the spare room, which is several times larger
        for row, text in enumerate(map(as_text, table.texts(column))):
            if text.strip():
                own = bounds[row : row + 2]
                tokens = Tokens(letters, spans[own[0] : own[1]], own - own[0])
                passages[row].append(Passage(column, text, tokens))
    return passages


def silent_values(explanation: Explanation) -> list[tuple[Name, str]]:
    """List the filled cells, and the words and lone characters of texts, that gave no evidence."""
    origin = origin_of(explanation)
    passages, model, row = origin.passages, origin.model, origin.row
    heard = {(each.column, as_text(each.value)) for each in explanation.contributions}
    speaking, silent = {column for column, _ in heard}, []
    if model is not None and row is not None:
        names = (name for name in model.schema.used if not (name in speaking or name in model.vector_columns))
        cells = ((name, as_text(row.texts(name)[0]).strip()) for name in names)
        silent = [(name, cell) for name, cell in cells if cell]
    for column, _, tokens in passages:
        if column in speaking:
            alone: dict[int, str] = {}  # by where it ends: a word comes before the n-grams that end with it
            for token, (_, end) in enumerate(tokens.spans.tolist()):
                alone.setdefault(end, tokens.word(token))
            silent += [
                (column, word) for word in dict.fromkeys(alone.values()) if (column, word) not in heard
            ]
    return silent


def against_rest(explanation: Explanation, label: Label) -> Explanation:
    """Return one label's evidence as that of a model of two classes, such as "bread" and "not bread"."""
    name, rest, chance = str(label), f"not {label}", explanation.probabilities[label]
    contributions = [
        each._replace(log_likelihood={name: each.log_likelihood[label], rest: 0.0})
        for each in explanation.contributions
    ]
    prior = explanation.log_prior[label]
    log_prior = {name: -float(np.logaddexp(0, -prior)), rest: -float(np.logaddexp(0, prior))}
    origin = origin_of(explanation)._replace(settings=Settings(), thresholds={}, informed=True)
    return Explanation(name, {name: chance, rest: 1 - chance}, log_prior, contributions, origin)
