"""A summary takes memory in step with the classes, and its measures stay right."""

import tracemalloc

import numpy as np
import pytest

import tallybayes as tb


def peak_of(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "tags"), [("gaussian", False), ("poisson", False), ("kde", False), ("gaussian", True)]
)
def test_a_curve_takes_memory_in_step_with_the_classes(family, tags):
    def peak(classes):
        y = np.arange(classes).repeat(3)
        x = 10 + 7 * y + np.random.default_rng(0).integers(5, size=len(y))
        model = (
            tb.MultiLabelNaiveBayes(families=family, tune=False) if tags else tb.NaiveBayes(families=family)
        )
        model.fit({"x": x}, [[k] for k in y.tolist()] if tags else y).predict({"x": [1]})
        return peak_of(lambda: model.summary().to_dict())

    assert peak(400) < 5 * peak(100)


@pytest.mark.parametrize("classes", [3, 40, 500])
def test_the_bits_of_a_curve_are_its_mutual_information(classes):
    from scipy.stats import norm

    y = np.arange(classes).repeat(2)
    model = tb.NaiveBayes(families="gaussian", ddof=0).fit({"x": y + np.tile([-1, 1], classes)}, y)
    x, step = np.linspace(-8, classes + 8, 5000, retstep=True)
    mixture = norm.pdf(x[:, None], np.arange(classes)).mean(axis=1)
    expected = -(mixture * np.log2(mixture)).sum() * step - norm.entropy() / np.log(2)
    assert model.summary().to_dict()["columns"][0]["bits"] == pytest.approx(expected, rel=0.01)


@pytest.mark.slow
def test_a_table_too_large_to_list_keeps_its_commonest_values():
    y = np.append(np.arange(1500).repeat(2), [1499] * 5)
    model = tb.NaiveBayes(families="categorical").fit({"code": [f"v{k}" for k in y]}, y)
    table = model.summary().to_dict()["columns"][0]["probabilities"]
    assert len(table) < 750 and "v1499" in table
    assert sum(own["7"] for own in table.values()) == pytest.approx(1)
