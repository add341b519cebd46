"""Hold what a model knows of which rows it has learned, and turn that into a model file's arrays."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.fingerprints import FINGERPRINT_BYTES
from tallybayes._columns.labels import Labels, LabelSets
from tallybayes._errors import InputError
from tallybayes._formats import counted
from tallybayes._model.fingerprint_sample import KEPT_FINGERPRINTS, FingerprintSample
from tallybayes._model.ledger import Entries, Ledger
from tallybayes._tallies.base import checked
from tallybayes._types import Array, Label


class Memory(NamedTuple):
    """A memory holds hashes, and no cells. None of its parts is changed in place."""

    ledger: Ledger = Ledger()
    sample: FingerprintSample = FingerprintSample()
    # These are the fingerprints of forgotten rows that must not be mistaken for rows without an ID.
    forgotten: Array = np.zeros(0, np.int64)

    def has_forgotten(self, fingerprints: Array) -> Array:
        """Return a mask of the rows that were forgotten, and of which no other copy is known."""
        return np.isin(fingerprints, self.forgotten) & ~np.isin(fingerprints, self.sample.fingerprints)

    def merged(self, other: "Memory") -> "Memory":
        """Return the memory of both sides' rows, or refuse if they share an ID."""
        ledger = self.ledger
        if (entries := other.ledger.entries()) is not None:
            if shared := int(ledger.knows(entries.ids).sum()):
                raise InputError(
                    f"The models cannot be merged: they share {counted(shared, 'ID')}, whose rows would "
                    "count twice. Let one learn the other's rows instead, which skips those that it knows."
                )
            ledger = ledger.with_entries(entries)
        return Memory(ledger, self.sample.joined(other.sample), np.union1d(self.forgotten, other.forgotten))

    def stored(self) -> tuple[list[Label], dict[str, Array]]:
        """Return the ledger's labels, and the arrays that are not empty."""
        order = np.lexsort((self.sample.rows, self.sample.fingerprints))
        arrays = {
            "sample": _packed(self.sample.fingerprints[order]),
            "sample_rows": self.sample.rows[order],
            "forgotten": _packed(self.forgotten),
        }
        arrays = {name: array for name, array in arrays.items() if len(array)}
        if (entries := self.ledger.entries()) is None:
            return [], arrays
        labels = entries.labels
        arrays |= {"ids": entries.ids, "contents": _packed(entries.contents)}
        arrays["labels"] = labels.codes.astype(np.uint16)
        if isinstance(labels, LabelSets):
            arrays["label_counts"] = np.diff(labels.bounds).astype(np.uint16)
        if labels.weights is not None and (labels.weights != 1).any():
            arrays["weights"] = labels.weights
        return labels.classes, arrays

    @classmethod
    def restored(cls, classes: list[Label], arrays: Mapping[str, Any], multilabel: bool) -> "Memory":
        """Read what `stored` returned, or raise ValueError if it is unsound."""
        state, sample, ledger = dict(arrays), FingerprintSample(), Ledger()
        if len(fingerprints := _unpacked(state, "sample")):
            sample = FingerprintSample(
                fingerprints, checked(state, "sample_rows", np.float32, fingerprints.shape)
            )
        if len(sample) > KEPT_FINGERPRINTS or (sample.rows < 1).any():
            raise ValueError("its sample of fingerprints is impossible")
        if "ids" in state:
            contents = _unpacked(state, "contents")
            ids = checked(state, "ids", np.int64, contents.shape, signed=True)
            if not len(ids) or (ids[1:] <= ids[:-1]).any():
                raise ValueError("its IDs are repeated or out of order")
            ledger = Ledger((Entries(ids, contents, _labels(classes, state, multilabel)),), len(ids))
        return cls(ledger, sample, _unpacked(state, "forgotten"))


def _packed(hashes: Array) -> Array:
    return hashes.astype("<i8").view(np.uint8).reshape(-1, 8)[:, :FINGERPRINT_BYTES]


def _unpacked(state: dict[str, Any], key: str) -> Array:
    if key not in state:
        return np.zeros(0, np.int64)
    packed = checked(state, key, np.uint8, (None, FINGERPRINT_BYTES))
    return np.pad(packed, ((0, 0), (0, 8 - FINGERPRINT_BYTES))).view("<i8")[:, 0]


def _labels(classes: list[Label], state: dict[str, Any], multilabel: bool) -> Labels | LabelSets:
    shape = state["ids"].shape
    weights = checked(state, "weights", np.float64, shape) if "weights" in state else None
    sizes = checked(state, "label_counts", np.uint16, shape).astype(np.int64) if multilabel else None
    codes = checked(state, "labels", np.uint16, shape if sizes is None else (sizes.sum(),)).astype(np.int64)
    if codes.max(initial=-1) >= len(classes):
        raise ValueError("an ID has a label that does not exist")
    if sizes is None:
        return Labels(classes, codes, weights)
    return LabelSets(classes, np.append(0, sizes.cumsum()), codes, weights)
