"""What is read of many cells at once must be what is read of each alone."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tallybayes._columns.cells import all_folded, folded, is_placeholder, placeholders_among
from tallybayes._columns.column import Column
from tallybayes._columns.notation import find_notations
from tallybayes._columns.table import FrameTable

_PIECES = ["a", "B", " ", "\t", "True", "NA", "n/a", "[", "{", "1", "]", "ß", "’", "\x1f", "-"]
_TEXTS = st.lists(st.lists(st.sampled_from(_PIECES), max_size=3).map("".join), max_size=3)


@given(_TEXTS)
def test_many_texts_are_folded_as_each_is(texts):
    assert all_folded(texts) == [folded(text) for text in texts]
    assert placeholders_among(texts) == {text for text in texts if is_placeholder(text)}


def test_a_unit_is_found_among_strays_until_they_are_over_a_tenth():
    letters = np.random.default_rng(0).choice(list("bcdfghjklm"), (3000, 8))
    strays = [f"{row} {''.join(own)}" for row, own in enumerate(letters)]

    def units(count):
        cells = strays[:count] + [f"{row} miles" for row in range(count, 3000)]
        found = find_notations(FrameTable({"x": Column(cells)}, 3000), ["x"])
        return found["x"].units if found else None

    assert "miles" in units(300)
    assert units(310) is units(3000) is None
