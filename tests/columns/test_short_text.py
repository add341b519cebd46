"""One short text is cut into the same tokens as it is in a batch."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tallybayes._columns.short_text import SHORT
from tallybayes._columns.table import RowTable
from tallybayes._families.text import Characters, Text
from tallybayes._families.tuned_text import TunedText
from tallybayes._limits import NGRAMS
from tallybayes._tallies.vocabulary import Vocabulary

WITH_PIECES = {"weights": [1.0] * 6, "usual_weights": [1.0] * 2}
FAMILIES = {
    "words": Text(),
    "phrases": Text(ngrams=3, tokenizer="built-in 1"),
    "stop words": Text(stop_words=("a",)),
    "characters": Characters(ngrams=3),
    "counter": Characters(counter=1),
    "tuned": TunedText(),
    "repeated pairs": TunedText(repeated=np.zeros(1, np.int64)),
    "most tokens": TunedText(ngrams=NGRAMS, longest_piece=NGRAMS, **WITH_PIECES),
}


@pytest.mark.parametrize("name", FAMILIES)
@settings(deadline=None)
@given(st.text("aB1_ .!\n\0é", max_size=30))
@example("!" * (SHORT - 1))
@example("x" * (SHORT - 1))
def test_alone_and_in_a_batch(name, text):
    family, vocabulary = FAMILIES[name], Vocabulary()
    bounds, ids = family.read(vocabulary.learn, ["text"], RowTable([{"text": text}, {}], ["text"]))
    alone = family.read(vocabulary.find, ["text"], RowTable([{"text": text}], ["text"]))
    np.testing.assert_equal(alone, (bounds[: family.sections + 1], ids))
