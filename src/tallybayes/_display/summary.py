"""What a model has learned, as data, as text and as HTML."""

import math
from typing import TYPE_CHECKING, Any

from tallybayes._columns.labels import python_scalar
from tallybayes._display.charts import COLOURS, Palette
from tallybayes._display.distributions import commonest_rows, formatted_row
from tallybayes._display.formats import counted, describe_settings, number, percent, times
from tallybayes._display.rendering import notebook_cell
from tallybayes._errors import listing
from tallybayes._families import IGNORE
from tallybayes._families.summary import ColumnSummary
from tallybayes._model.importance import weigh_columns
from tallybayes._model.model import Model

if TYPE_CHECKING:
    from tallybayes._display.text import TextWriter

_MOST_COLUMNS = 100  # in the text


class ModelSummary:
    """What a model has learned: its classes, and what each column says about them.

    A model's `summary` method makes one. It prints as ``tallybayes show`` does, draws itself in a
    notebook, and stays as it is when the model learns more.

    Attributes
    ----------
    classes : list
        The labels, sorted.
    rows : ndarray of shape (n_classes,)
        How many rows each class has learned, or their summed weights.
    priors : ndarray of shape (n_classes,)
        Each class's probability before any evidence.
    importances : dict
        Each column's share of the model's evidence, as in ``feature_importances_``.
    ignored : list
        The columns that the model does not read.
    parameters : int
        The number of free parameters.

    Examples
    --------
    >>> from tallybayes import NaiveBayes
    >>> X = {"sky": ["sun", "sun", "rain", "rain"], "wind": ["calm", "gale", "calm", "gale"]}
    >>> summary = NaiveBayes().fit(X, ["walk", "walk", "stay", "stay"]).summary()
    >>> summary.importances
    {'sky': 1.0, 'wind': 0.0}
    >>> summary.to_dict()["columns"][0]["probabilities"]["sun"]
    {'stay': 0.25, 'walk': 0.75}
    """

    def __init__(self, model: Model, title: str = "") -> None:
        with model.scorer() as scorer:
            self.classes, self.rows, self.priors = list(scorer.classes), model.weights.copy(), scorer.prior
            self.summaries, self.importances = weigh_columns(model)
        self.title, self.settings, self.used = title, model.settings, model.schema.needed
        self.ignored = [name for name, family in model.families.items() if family == IGNORE]
        self.parameters = len(self.classes) - 1 + sum(summary.parameters for summary in self.summaries)
        self.palette = Palette(self.classes, self.rows)
        self.tuned = any(summary.weight is not None for summary in self.summaries)
        self.has_curves = any(summary.curve is not None for summary in self.summaries)
        self.bags = [summary for summary in self.summaries if any(summary.telling)]
        tables = (summary for summary in self.summaries if summary.rows and not summary.telling)
        self.distributions = sorted(tables, key=lambda summary: len(summary.sources) > 1)  # pairs last
        paired = any(len(summary.sources) > 1 for summary in self.distributions)
        self.noun = ("column or pair", "columns and pairs") if paired else ("column", "columns")

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values that JSON can hold. Classes are keyed by their printed form.

        Returns
        -------
        dict
            ``rows``, ``parameters``, ``settings``, ``ignored``, ``classes`` (each one's ``rows`` and
            ``prior``) and ``columns``, most important first. Each of those has ``column``, ``family``,
            ``importance``, ``bits``, ``weight`` (None unless tuned), and ``probabilities`` or
            ``statistics`` by value and class. A text also has each class's ``telling`` words with their
            factors. A number that is not finite is None.
        """
        return _plain(
            {
                "rows": self.rows.sum(),
                "parameters": self.parameters,
                "settings": self.settings._asdict(),
                "classes": {
                    label: {"rows": rows, "prior": prior}
                    for label, rows, prior in zip(self.classes, self.rows, self.priors, strict=True)
                },
                "columns": [*map(self._column_dict, self.summaries)],
                "ignored": self.ignored,
            }
        )

    def _column_dict(self, summary: ColumnSummary) -> dict[str, Any]:
        by_class = (dict(zip(self.classes, row, strict=True)) for row in summary.table.tolist())
        telling = {self.classes[k]: summary.factors(k, self.priors) for k in range(len(summary.telling))}
        return {
            "column": summary.column,
            "family": summary.family,
            "importance": summary.importance,
            "bits": summary.information,
            "weight": summary.weight,
            "probabilities" if summary.probabilities else "statistics": dict(
                zip(summary.rows, by_class, strict=True)
            ),
        } | ({"telling": telling} if telling else {})

    def _repr_html_(self) -> str | None:
        return notebook_cell("model.html", model=self)

    def __repr__(self) -> str:
        from tallybayes._display.text import written  # which imports Rich

        return written(write_summary, self)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [*map(_plain, value)]
    value = python_scalar(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_summary(model: ModelSummary, out: "TextWriter", top: int = 20) -> None:
    """`top` is the number of values or words that each column lists."""
    facts = (
        counted(model.rows.sum(), "row"),
        counted(len(model.classes), "class", "classes"),
        counted(len(model.used), "column"),
        counted(model.parameters, "parameter"),
    )
    out.line(", ".join(facts), "bold")
    out.line(describe_settings(model.settings))
    out.line()
    listed = sorted(model.palette.commonest[: 5 * top])
    rows = [[model.classes[k], number(model.rows[k]), number(model.priors[k])] for k in listed]
    out.table(["class", "rows", "prior"], rows, total=len(model.classes))

    summaries = model.summaries[: max(top, _MOST_COLUMNS)]
    _write_ranking(model, out, summaries, top)
    shown = sorted(model.palette.commonest[: max(len(COLOURS), top // 2)])
    if len(shown) < len(model.classes):
        out.line(f"The tables show the {len(shown)} commonest classes; a larger --top shows more.")
        out.line()
    for summary in summaries:
        if summary.rows:
            _write_column(model, out, summary, shown, top)


def _write_ranking(model: ModelSummary, out: "TextWriter", summaries: list[ColumnSummary], top: int) -> None:
    out.line("Columns, most telling first", "bold")
    rows = [
        [
            each.column,
            each.family,
            f"{each.information:.3f}" + f" a {each.unit}" * bool(each.telling),
            *["" if each.weight is None else f"{each.weight:.3f}"] * model.tuned,
            percent(each.importance),
        ]
        for each in summaries
    ]
    header = ["column", "family", "bits", *["weight"] * model.tuned, "importance"]
    out.table(header, rows, (0, 1), len(model.summaries))
    if model.has_curves:
        out.line("Bits are the model's own estimate: a curve that fits its column badly can overstate them.")
    if model.ignored:
        out.line(f"Ignored: {listing(model.ignored, top)}")
    if model.has_curves or model.ignored:
        out.line()


def _write_column(
    model: ModelSummary, out: "TextWriter", summary: ColumnSummary, classes: list[int], top: int
) -> None:
    out.line(f"{summary.column} ({summary.family})" + ": P(value | class)" * summary.probabilities, "bold")
    listed = commonest_rows(summary, classes, max(top, 3))
    rows = [[summary.rows[i], *formatted_row(summary, i, classes)] for i in listed]
    header = ["commonest" if summary.telling else "", *(model.classes[k] for k in classes)]
    out.table(header, rows, total=0 if summary.telling else len(summary.rows))
    if summary.telling:
        out.line(f"Most telling {summary.unit}s, with odds factors against the other classes", "bold")
        for k in classes:
            words = [f"{word} {times(factor)}" for word, factor in summary.factors(k, model.priors).items()]
            out.line(f"{model.classes[k]}: {', '.join(words[:top])}")
        out.line()
