"""Turn what a model file of an older format holds into today's, so that nothing else need know of formats."""

import base64
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tallybayes._columns.cells import is_number_key, is_placeholder
from tallybayes._model.about import MULTILABEL
from tallybayes._terms.axes import restored_axis
from tallybayes._terms.layout import GridLayout
from tallybayes._types import Array, Name

Stored = dict[str, Any]  # This is a block's options or its tally, as JSON values and arrays.

_TEXTS = ("text", "text-binary", "text-bernoulli", "text-complement", "tuned-text")
_WORD_WEIGHT = np.dtype([("fingerprint", "<i8"), ("weight", "<f4")])


def migrate(manifest: dict[str, Any], weights: Array) -> None:
    """Rewrite an older manifest in place. Its blocks' options and tallies already hold their arrays.

    The result is not trusted: the loader checks it as it checks any other file.
    """
    if manifest["version"] < 2:
        _to_format_2(manifest)
    if manifest["version"] < 3:
        _to_format_3(manifest)
        _estimate_holders(manifest, weights)


def _to_format_3(manifest: dict[str, Any]) -> None:
    """Widen the notations of dates and numbers, and say that the model knows no IDs, even of its lessons."""
    for options in (block["options"] for block in manifest["blocks"]):
        for holder in (options, *options.get("axes", ())):
            if "day_first" in holder or holder.get("part"):  # An axis left out an order that was unknown.
                holder["notation"] = {"day_first": holder.pop("day_first", None), "any_year": True}
    manifest.update(periods=[], id_labels=[])
    manifest["about"]["unlisted"] = manifest["about"].get("lessons", {})
    # A column had one unit at most, and the dash of 12,- was a minus.
    manifest["schema"]["notations"] = [
        [name, decimal, unit.split(), [], None, True]
        for name, decimal, unit in manifest["schema"]["notations"]
    ]


def _estimate_holders(manifest: dict[str, Any], weights: Array) -> None:
    """Estimate how many rows had each category and word. One row is taken to repeat a word up to thrice.

    The other uses count as a row each, since forgetting takes off a holder for every row.
    """
    # In a multi-label model, the first class counts every row, and the others count some of them again.
    classes = 1 if manifest["about"]["estimator"] == MULTILABEL else len(weights)
    total = float(weights[:classes].sum())
    unit = total / (manifest.get("row_count") or total) if total else 1.0
    for tally in (block["tally"] for block in manifest["blocks"]):
        if "declared" in tally:
            tally["holders"] = (tally["counts"][:, :classes].sum(axis=1) / unit).round()
        elif "letters" in tally:
            sums = np.append(0.0, (tally["counts"] * (tally["classes"] < classes)).cumsum(dtype=float))
            counts = np.diff(sums[tally["run_lengths"].cumsum(dtype=np.int64)], prepend=0) / unit
            tally["holders"] = np.maximum(counts.round() - 2, 1).astype(np.int64)


def _to_format_2(manifest: dict[str, Any]) -> None:
    verbatim = []
    for block in manifest["blocks"]:
        if step := _STEPS.get(block["family"]):
            step(block["options"], block["tally"])
        verbatim += _columns_of_words(block)
    manifest["schema"] = {"verbatim": verbatim, "notations": [], "optional": [], "bag": None}


def _columns_of_words(block: Mapping[str, Any]) -> list[Name]:
    """Return the columns in which a block has counted words, so that a 10% or a 1,5 there is no number."""
    columns = range(listed) if type(listed := block["columns"]) is int else listed
    kind = block["options"]["family"] if block["family"] == "tuned-weighted" else block["family"]
    if kind in _TEXTS:
        return [columns[0]]
    if kind not in ("categorical", "tuned-categorical"):
        return []
    return [
        name
        for name, keys in zip(columns, block["tally"]["keys"], strict=True)
        if not all(is_number_key(key) or is_placeholder(key) for key in keys)
    ]


def _categories(options: Stored, tally: Stored) -> None:
    """Add each column's totals, and say that no word stands for a missing cell."""
    columns = np.split(tally["counts"], np.cumsum([*map(len, tally["keys"])])[:-1])
    tally.update(totals=np.array([each.sum(axis=0) for each in columns]), placeholders=[])


def _bins(options: Stored, tally: Stored) -> None:
    """Make an axis of each column's edges."""
    axes = [{"edges": edges} for edges in options.pop("edges")]
    options.update(axes=axes, sources=[[j] for j in range(len(axes))])


def _pairs(options: Stored, tally: Stored) -> None:
    """Give the joint evidence no weight and each pair all its cells, and sum each axis's own counts."""
    axes, pairs = [*map(restored_axis, options["axes"])], options["pairs"]
    options["weights"] = [[*weights, 0.0] for weights in options["weights"]]
    options["sources"] = [[j] for j in range(len(axes))]
    options.update(key_counts=[0] * len(pairs), keys=np.zeros(0, np.int64))
    margins: dict[int, Array] = {}
    for (first, second), grid in zip(pairs, GridLayout(axes, pairs).split(tally["counts"]), strict=True):
        cells = grid.reshape(len(grid), axes[first].size, axes[second].size)
        margins |= {first: cells.sum(axis=2).T, second: cells.sum(axis=1).T}
    tally["counts"] = np.vstack([tally["counts"], *(margins[j] for j in range(len(axes)))])


def _tuned_text(options: Stored, tally: Stored) -> None:
    """Unpack the word weights from base64, and go on overlooking a text's unknown words."""
    records = np.frombuffer(base64.b64decode(options["word_weights"]), _WORD_WEIGHT)
    options.update(fingerprints=records["fingerprint"].copy(), word_weights=records["weight"].copy())
    options.update(usual_weights=[options.pop("usual_weight")], tolerated=None)


_STEPS: dict[str, Callable[[Stored, Stored], None]] = {
    "categorical": _categories,
    "tuned-categorical": _categories,
    "tuned-binned": _bins,
    "tuned-pairs": _pairs,
    "tuned-text": _tuned_text,
}
