"""What a case can do to a model, and what each face must then show.

A step's `refused` and `note` are patterns that the message must match. After every change, refused or not,
the model's rows, classes and probabilities are checked against the rows that it should hold.
"""

from collections import Counter
from itertools import chain, zip_longest

import pytest
from faces.drivers import FACES, MODEL, Library
from faces.expected import expected_of

import tallybayes as tb


def close_to(numbers):
    return pytest.approx({key: float(number) for key, number in numbers.items()}, rel=0, abs=1e-9)


def check_model(face, expected):
    assert face.totals() == (len(expected.rows), expected.classes())
    rows = [expected.rows[0], expected.rows[-1]]
    for row, (_, probabilities) in zip(rows, face.predict(rows), strict=True):
        assert probabilities == close_to(expected.probabilities(row))


class Case:
    """A model and the steps that it goes through. `refused` is for a model that cannot be made at all."""

    def __init__(self, recipe, *steps, refused=None):
        self.recipe, self.steps, self.refused = recipe, steps, refused

    def faces(self):
        """Return the names of the faces that offer all of the steps."""
        names = [name for name in FACES if all(hasattr(FACES[name], step.method) for step in self.steps)]
        return [name for name in names if not (self.refused and name == "server")]

    def run(self, name, request):
        face, expected = FACES[name](self.recipe, request), expected_of(self.recipe)
        with face.expecting(self.refused):
            face.fit()
        if self.refused:
            return
        for step in self.steps:
            step.run(face, expected)
        face.close()
        reader = Library(self.recipe, request)
        reader.model = tb.load(MODEL)
        check_model(reader, expected)


class Change:
    """A step that changes the model. `meaning` is the label that the rows' own labels are spellings of."""

    def __init__(self, *rows, refused=None, note=None, meaning=None):
        self.given, self.refused, self.note = rows, refused, note
        self.rows = rows if meaning is None else [(*row[:-1], meaning) for row in rows]

    def run(self, face, expected):
        with face.expecting(self.refused, self.note):
            getattr(face, self.method)(self.given)
        if not self.refused:
            self.record(expected)
        check_model(face, expected)

    def record(self, expected):
        expected.rows += self.rows


class Learn(Change):
    method = "learn"


class Forget(Change):
    method = "forget"

    def record(self, expected):
        for row in self.rows:
            expected.rows.remove(row)


class Merge(Change):
    """Merge in the model of another recipe."""

    method = "merge"

    def __init__(self, recipe, **outcome):
        super().__init__(*recipe.rows, **outcome)
        self.given = recipe


class Configure(Change):
    """Set some options of the policy on the fitted model, and save it."""

    method = "configure"

    def __init__(self, options, **outcome):
        super().__init__(**outcome)
        self.given = options


class Predict:
    """Each row ends with the prediction that it must get. `exactly` has some of the first's probabilities."""

    method = "predict"

    def __init__(self, *rows, exactly=None, refused=None):
        self.rows, self.exactly, self.refused = rows, exactly or {}, refused

    def run(self, face, expected):
        with face.expecting(self.refused):
            answers = face.predict(self.rows)
        if self.refused:
            return
        for label, fraction in self.exactly.items():
            assert expected.probabilities(self.rows[0])[label] == fraction
        for row, (prediction, probabilities) in zip(self.rows, answers, strict=True):
            assert probabilities == close_to(expected.probabilities(row))
            assert prediction == row[-1]


class Reasons:
    """Each row ends with the class that its reasons must be for, or the labels that it is given."""

    method = "reasons"

    def __init__(self, *rows, top, label=None):
        self.rows, self.top, self.label = rows, top, label

    def run(self, face, expected):
        with face.expecting():
            found = face.reasons(self.rows, self.top, self.label)
        for row, reasons in zip(self.rows, found, strict=True):
            evidence = self._evidence(row, expected)
            # Equal reasons may come in either order, so the order is checked by the log odds alone.
            ranked = [
                [(label, odds) for odds in sorted(filter(None, own.values()), reverse=True)]
                for label, own in evidence.items()
            ]
            in_turns = [*filter(None, chain(*zip_longest(*ranked)))][: self.top]
            assert [each.label for each in reasons] == [label for label, _ in in_turns]
            assert [each.log_odds for each in reasons] == pytest.approx([odds for _, odds in in_turns])
            for column, value, log_odds, label in reasons:
                assert log_odds == pytest.approx(evidence[label][column, value])
            assert max(Counter((each.label, each.column, each.value) for each in reasons).values()) == 1

    @staticmethod
    def _evidence(row, expected):
        """Return the evidence under each label that a reason may name, which is None for one class."""
        if expected.recipe.tags:
            return {label: expected.evidence(row, label) for label in row[-1]}
        others = {label: p for label, p in expected.probabilities(row).items() if label != row[-1]}
        return {None: expected.evidence(row, row[-1], max(others, key=others.get))}
