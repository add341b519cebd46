"""What a model should answer, worked out from the rows that it should hold."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from statistics import NormalDist, mean, stdev

import polars as pl
from sklearn import naive_bayes

import tallybayes as tb


@dataclass(frozen=True)
class Recipe:
    """A model to make. Each row is a tuple of cells in the order of `families`, and then its label."""

    kind: str
    families: dict
    rows: list
    options: dict = field(default_factory=dict)

    def but(self, *more_rows, **options):
        """Return this recipe with more rows or other options."""
        return replace(self, rows=[*self.rows, *more_rows], options=self.options | options)

    @property
    def tags(self):
        return self.kind == "MultiLabelNaiveBayes"

    @property
    def tuned(self):
        return self.kind == "TunedNaiveBayes" or self.options.get("tune", False)

    @property
    def drop_in(self):
        return self.kind.endswith("NB")

    def records(self, rows):
        """Return each row's cells by name, without its label."""
        return [dict(zip(self.families, row, strict=False)) for row in rows]

    def table(self, rows):
        return pl.DataFrame(self.records(rows)) if self.drop_in else self.records(rows)

    def labelled(self, rows):
        return self.table(rows), [row[-1] for row in rows]

    def fit(self):
        options = self.options if self.drop_in else self.options | {"families": self.families}
        return getattr(tb, self.kind)(**options).fit(*self.labelled(self.rows))

    @cached_property
    def fitted(self):
        """One fit for all the tests, which must not change it."""
        return self.fit()


class Expected:
    """The rows that a model should hold. A subclass gives their `probabilities` and `evidence`."""

    def __init__(self, recipe):
        self.recipe, self.rows = recipe, list(recipe.rows)

    def labels_of(self, row):
        return [str(label) for label in (row[-1] if self.recipe.tags else row[-1:])]

    def classes(self):
        """Return the number of rows in each class."""
        return Counter(label for row in self.rows for label in self.labels_of(row))


class Textbook(Expected):
    """The formulas of naive Bayes, in exact fractions but for a Gaussian's density."""

    def probabilities(self, row):
        joint = {label: self._joint(row, label) for label in self.classes()}
        if self.recipe.tags:
            return {
                label: own / (own + self._joint(row, label, having=False)) for label, own in joint.items()
            }
        return {label: own / sum(joint.values()) for label, own in joint.items()}

    def evidence(self, row, label, rival=None):
        """Return each cell's or word's log odds of the label, against a rival or else against the rest."""
        own = self._likelihoods(row, self._rows_of(label))
        other = self._likelihoods(row, self._rows_of(rival or label, having=rival is not None))
        return {part: math.log(own[part] / other[part]) for part in own}

    def _rows_of(self, label, having=True):
        return [row for row in self.rows if (label in self.labels_of(row)) == having]

    def _joint(self, row, label, having=True):
        rows = self._rows_of(label, having)
        prior = Fraction(self.recipe.options.get("priors", {}).get(label, len(rows)))
        return prior * math.prod(self._likelihoods(row, rows).values())

    def _likelihoods(self, row, rows):
        """Return the likelihood among some rows of each known cell or word, by its column and value."""
        found, alpha = {}, Fraction(self.recipe.options.get("alpha", 1))
        for j, (column, family) in enumerate(self.recipe.families.items()):
            own = [each[j] for each in rows if each[j] is not None]
            if row[j] is None:
                continue
            if family == "gaussian":
                found[column, str(row[j])] = NormalDist(mean(own), stdev(own)).pdf(row[j])
            elif family == "multinomial":
                total = sum(sum(each[:-1]) for each in rows) + alpha * len(self.recipe.families)
                found[column, str(row[j])] = ((sum(own) + alpha) / total) ** row[j]
            else:  # the categories here are single words, so they count as a text's words do
                known = {word for each in self.rows for word in (each[j] or "").split()}
                words = " ".join(own).split()
                for word in known.intersection(row[j].split()):
                    share = (words.count(word) + alpha) / (len(words) + alpha * len(known))
                    found[column, word] = share ** row[j].split().count(word)
        return found


class Namesake(Expected):
    """Scikit-learn's estimator of the drop-in's name."""

    def probabilities(self, row):
        model = getattr(naive_bayes, self.recipe.kind)(**self.recipe.options)
        model.fit([each[:-1] for each in self.rows], [each[-1] for each in self.rows])
        cells = row[: len(self.recipe.families)]
        return dict(zip(map(str, model.classes_), model.predict_proba([cells])[0], strict=True))


class Recounted(Expected):
    """A model with the recipe's tuning, which counts the rows in one pass and explains them."""

    _counted = None

    def _model(self):
        if self._counted != self.rows:
            self._counted = list(self.rows)
            self._latest = self.recipe.fitted.blank().partial_fit(*self.recipe.labelled(self.rows))
        return self._latest

    def probabilities(self, row):
        return self._model().predict_proba_one(*self.recipe.records([row]))

    def evidence(self, row, label, rival=None):
        asked = {"labels": [label]} if self.recipe.tags else {}
        (explanation,) = self._model().explain(self.recipe.records([row]), **asked)
        found = Counter()
        for column, value, scores in explanation.contributions:
            if column in self.recipe.families:
                found[column, str(value)] += scores[label] - scores.get(rival, 0)
        return found


def expected_of(recipe):
    if recipe.tuned:
        return Recounted(recipe)
    return Namesake(recipe) if recipe.drop_in and recipe.kind != "MultinomialNB" else Textbook(recipe)
