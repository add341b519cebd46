"""Hashing Polars' strings in place tells them apart exactly as Python does."""

import numpy as np
import polars as pl
import pytest

from tallybayes._columns.polars import string_hashes


@pytest.mark.parametrize("rows", [slice(None), slice(3, 2001), slice(0)])
def test_cells_share_a_hash_only_if_they_are_equal(rows, monkeypatch):
    """Every length, with one letter changed at every place, in several chunks and buffers."""
    texts = ["a" * length for length in range(40)] + [None, "好吃" * 9, "\0", "\0\0"]
    texts += [f"{'a' * place}b{'a' * rest}" for place in range(30) for rest in range(30)]
    shuffled = [texts[i] for i in np.random.default_rng(0).permutation(len(texts))]
    series = pl.concat(map(pl.Series, (texts, shuffled, texts)), rechunk=False)[rows]
    monkeypatch.delattr(pl.Series, "hash")
    pairs = set(zip(series.to_list(), string_hashes(series).tolist(), strict=True))
    assert len(pairs) == series.n_unique() == len({key for _, key in pairs})
