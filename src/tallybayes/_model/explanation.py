"""Why a row got its class, as data. `_display` draws it."""

from collections.abc import Iterable, Sequence
from dataclasses import InitVar, dataclass
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.cells import as_text
from tallybayes._columns.table import Table
from tallybayes._columns.tokens import Tokens
from tallybayes._model.model import Model
from tallybayes._model.settings import Settings
from tallybayes._terms.base import Part
from tallybayes._types import Array, Label, Name

_PRINTED_ROWS = 3  # in a notebook's plain text


class Contribution(NamedTuple):
    """What one cell, or one word of a text, adds to each class's score.

    Attributes
    ----------
    column : str or int
        The column's name, or its position if it has none. A tuned model's pair is named ``"a × b"``.
    value : object
        The cell, or the word.
    log_likelihood : dict
        For each class, the natural logarithm of the factor by which it multiplies the class's score.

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
    model: Model | None = None
    row: Table | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the model, which is large and may hold a function that cannot be pickled."""
        return Origin, (self.settings, self.passages)


_NO_ORIGIN = Origin()


@dataclass(frozen=True)
class Explanation:
    """Why a row got its class. A model's `explain` method returns one for each row.

    A class's `log_prior` and its `contributions` add up to its `predict_joint_log_proba`. In a notebook
    it displays itself as a waterfall of evidence, under its text with the words shaded.

    Attributes
    ----------
    prediction : label
        What `predict` gives for the row: a class, or the model's `unsure` label.
    probabilities : dict
        Each class's probability.
    log_prior : dict
        The natural logarithm of each class's prior.
    contributions : list of Contribution
        One for each cell or word. Missing cells, unseen values and unseen words that add nothing are not
        listed.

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

    def steps(self, markdown: bool = False, top: int = 15) -> str:
        """The calculation as a textbook would set it out: the text of ``tallybayes explain --steps``.

        The counts behind each factor are read from the model. If that has changed since, or this
        explanation was pickled, each factor is given as a number alone.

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
        from tallybayes._display.notebook import steps_text

        return steps_text(self, markdown, top)

    def _repr_html_(self) -> str | None:
        return Explanations([self])._repr_html_()


class Explanations(list[Any]):
    """A list whose first rows display themselves in a notebook."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return type(self)(found) if isinstance(index, slice) else found

    def _repr_html_(self) -> str | None:
        from tallybayes._display.notebook import explanations_html

        return explanations_html(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """A notebook stores this text unseen beside the HTML, and every row's would take megabytes."""
        printer.pretty(list(self[:_PRINTED_ROWS]))
        if len(self) > _PRINTED_ROWS:
            printer.text(f"\nThe first {_PRINTED_ROWS} of {len(self):,}. Index or slice the list for others.")


def origin_of(explanation: Explanation) -> Origin:
    return getattr(explanation, "_origin")  # noqa: B009, as a type checker does not know the attribute


def scores_of(explanation: Explanation) -> dict[Label, float]:
    return {
        label: prior + sum(each.log_likelihood[label] for each in explanation.contributions)
        for label, prior in explanation.log_prior.items()
    }


def log_probabilities_of(explanation: Explanation) -> Array:
    """Exact even where the probabilities have rounded to 0 or 1."""
    logs = np.array([*scores_of(explanation).values()])
    if logs.max() == -np.inf:  # every class is impossible, so the prior stands
        logs = np.array([*explanation.log_prior.values()])
    logs -= logs.max()
    return logs - np.logaddexp.reduce(logs)


def explain(model: Model, table: Table) -> Explanations:
    order = {name: position for position, name in enumerate(model.schema.used)}
    with model.scorer() as scorer:

        def by_class(values: Array) -> dict[Label, float]:
            return dict(zip(scorer.classes, values.tolist(), strict=True))

        def explained(row: Table, choice: int, probabilities: Array, passages: list[Passage]) -> Explanation:
            parts = _added_up(part for term in scorer.terms for part in term.parts(row))
            parts.sort(key=lambda part: order.get(part.column, len(order)))
            return Explanation(
                policy.answers[choice],
                by_class(probabilities),
                by_class(scorer.log_prior),
                [Contribution(column, value, by_class(scores)) for column, value, scores in parts],
                Origin(scorer.settings, passages, model, row),
            )

        policy = scorer.policy
        choices, probabilities = scorer.decided(table, 1)
        rows = (table[row : row + 1] for row in range(table.rows))
        return Explanations(map(explained, rows, choices, probabilities, passages_of(model, table)))


def _added_up(parts: Iterable[Part]) -> list[Part]:
    """One part for each cell or word, however many ways the model reads it."""
    found: dict[tuple[Name, str], Part] = {}
    for part in parts:
        if (known := found.setdefault(key := (part.column, as_text(part.value)), part)) is not part:
            found[key] = known._replace(scores=np.add(known.scores, part.scores))
    return list(found.values())


def passages_of(model: Model, table: Table) -> list[list[Passage]]:
    """For each row, its texts that are not empty."""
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
    """The filled cells, and the words and lone characters of texts, that gave no evidence."""
    _, passages, model, row = origin_of(explanation)
    heard = {(each.column, as_text(each.value)) for each in explanation.contributions}
    speaking, silent = {column for column, _ in heard}, []
    if model is not None and row is not None:
        cells = (
            (name, as_text(row.texts(name)[0]).strip()) for name in model.schema.used if name not in speaking
        )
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
