"""An export names the columns whose cells it cannot read as the training data wrote them."""

import pytest

import tallybayes as tb


def test_columns_with_units_are_named(tmp_path):
    forms = {"fee": "RM{}", "cap": "{}K", "age": "{}"}
    X = {name: [form.format(n * n) for n in range(20)] for name, form in forms.items()}
    model = tb.NaiveBayes().fit(X, [0, 1] * 10)
    with pytest.warns(tb.Note, match="learned 'fee', 'cap' with units"):
        model.export(tmp_path / "model.sql")
