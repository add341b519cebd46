"""Cut one short text of ASCII with the kernels that cut a batch, in arrays that are kept between calls.

For one text, sizing and allocating each step's arrays takes longer than all the steps.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tallybayes._columns.tokens import UNTRACED
from tallybayes._kernels.tokens import END, SLACK, cut_pieces, cut_units, list_ngrams
from tallybayes._limits import NGRAMS
from tallybayes._types import Array

SHORT = 1024  # A short text has fewer characters than this.
_END = bytes([END])
_spare: list[tuple[Array, ...]] = []  # A thread takes its arrays out of here while it uses them.


def _arrays() -> tuple[Array, ...]:
    """Return room for the letters and the spans of any short text's units, n-grams and pieces."""
    letters = (np.empty(SHORT * each + SLACK, np.uint8) for each in (2, 2 * (NGRAMS + 2)))
    return *letters, *(np.empty((SHORT * each, 2), np.int64) for each in (1, NGRAMS, 3 * NGRAMS))


def read_short(
    text: str, rules: tuple[Array, Array], ngrams: int, pieces: Any, number: Callable[[Array, Array], Array]
) -> tuple[Array, Array]:
    """Return the bounds of the text's sections among its tokens, and the numbers of those tokens."""
    try:
        arrays = _spare.pop()
    except IndexError:
        arrays = _arrays()
    letters, piece_letters, spans, ngram_spans, piece_spans = arrays
    (kinds, forms), bounds = rules, np.empty(2, np.int64)
    count, _ = cut_units(np.frombuffer(text.encode() + _END, np.uint8), kinds, forms, letters, spans, bounds)
    if ngrams > 1:
        count, spans = list_ngrams(spans, ngrams, bounds, ngram_spans), ngram_spans
    if pieces:
        (shortest, longest, keep), sections = pieces, np.empty(2 + pieces[2], np.int64)
        count = cut_pieces(
            letters,
            spans[:count],
            bounds,
            shortest,
            longest,
            keep,
            piece_letters,
            piece_spans,
            sections,
            UNTRACED,
        )
        letters, spans, bounds = piece_letters, piece_spans, sections
    ids = number(letters, spans[:count])
    _spare.append(arrays)
    return bounds, ids
