"""Keep the fingerprints of a few rows, and tell from two such samples whether their rows overlap."""

from typing import NamedTuple

import numpy as np

from tallybayes._types import Array

KEPT_FINGERPRINTS = 3000  # A model keeps at most so many, at ten bytes each.
_PASS_FINGERPRINTS = 2**18  # A pass over some data keeps at most so many.
_REFILLED = 0.9  # Thinning leaves a sample about this full.
_NONE, _NO_ROWS = np.zeros(0, np.int64), np.zeros(0, np.float32)


class Match(NamedTuple):
    """Says how much of some data a model seems to have learned."""

    share: float  # This share of the data's rows was learned, beyond the repeats that chance explains.
    p_value: float  # Rows that repeat by nature would match so well with at most this chance.
    repeated: float  # This share of the data's rows repeats a learned one, for whatever reason.


class FingerprintSample:
    """A sample is random, and is never changed in place. Each fingerprint stands for some `rows`."""

    def __init__(self, fingerprints: Array = _NONE, rows: Array = _NO_ROWS) -> None:
        self.fingerprints, self.rows = fingerprints, rows

    @classmethod
    def of(cls, fingerprints: Array, rows: int) -> "FingerprintSample":
        """Make the sample of so many rows, of which these were drawn."""
        (each := np.empty(len(fingerprints), np.float32)).fill(rows / (len(fingerprints) or 1))
        return cls(fingerprints, each)

    def __len__(self) -> int:
        return len(self.fingerprints)

    def __add__(self, other: "FingerprintSample") -> "FingerprintSample":
        return self.joined(other, _PASS_FINGERPRINTS)

    def joined(self, other: "FingerprintSample", most: int = KEPT_FINGERPRINTS) -> "FingerprintSample":
        """Return a sample of the rows of both, with at most so many fingerprints."""
        fingerprints = np.concatenate((self.fingerprints, other.fingerprints))
        both = FingerprintSample(fingerprints, np.concatenate((self.rows, other.rows)))
        return both if len(fingerprints) <= most else both._thinned(most)

    def _thinned(self, most: int) -> "FingerprintSample":
        """Return at most so many fingerprints. Those that stand for the fewest rows are likeliest to go."""
        least = np.float32(self.rows.sum(dtype=float) / (_REFILLED * most))
        draws = np.random.default_rng(self.fingerprints[-1]).random(len(self))
        kept = np.flatnonzero(draws * least < self.rows)[:most]
        return FingerprintSample(self.fingerprints[kept], np.maximum(self.rows[kept], least))

    def holding(self, fingerprints: Array) -> Array:
        """Return those of some fingerprints that are in the sample."""
        if len(fingerprints) == 1:  # NumPy's search of sets is slow to start.
            return fingerprints[: int(fingerprints[0] in self.fingerprints)]
        return fingerprints[np.isin(fingerprints, self.fingerprints)]

    def without(self, fingerprints: Array) -> "FingerprintSample":
        """Return the sample without one entry for each of these fingerprints, as far as it has any."""
        kept, gone = np.ones(len(self), bool), np.sort(fingerprints)
        among = np.flatnonzero(np.isin(self.fingerprints, gone))
        among = among[self.fingerprints[among].argsort(kind="stable")]
        own = self.fingerprints[among]
        ranks = np.arange(len(own)) - own.searchsorted(own)
        kept[among] = ranks >= gone.searchsorted(own, "right") - gone.searchsorted(own)
        return FingerprintSample(self.fingerprints[kept], self.rows[kept])

    def match(self, data: "FingerprintSample") -> Match:
        """Compare this sample of a model's rows with a sample of some data.

        If the data is new, and comes as the model's rows did, then the copies of a fingerprint fall into the
        two samples at random. So one that occurs several times is in both with a known chance. A learned
        row's is in both far more often.
        """
        if not np.isin(self.fingerprints, data.fingerprints).any():
            return Match(0.0, 1.0, 0.0)
        _, codes, copies = np.unique(
            np.append(self.fingerprints, data.fingerprints), return_inverse=True, return_counts=True
        )
        own = np.bincount(codes[: len(self)], minlength=len(copies))
        in_both, side = (own > 0) & (own < copies), len(self) / len(codes)
        several = copies[copies > 1]
        # These are the shares of the repeated fingerprints that lie in one sample alone.
        expected = float(np.mean(side**several + (1 - side) ** several))
        found = 1 - in_both.sum() / len(several)
        repeated = self.rows[in_both[codes[: len(self)]]].mean() * in_both.sum() / np.sum(own < copies)
        if found >= expected:
            return Match(0.0, 1.0, min(float(repeated), 1))
        share = repeated * (1 - found / expected) / (1 - found)
        return Match(min(float(share), 1), _chance(found, expected, len(several)), min(float(repeated), 1))


def _chance(found: float, expected: float, trials: int) -> float:
    """Return Chernoff's bound on the chance that a share of some trials falls so far below its mean."""
    entropy = (found and found * np.log(found / expected)) + (1 - found) * np.log(
        (1 - found) / (1 - expected)
    )
    return float(np.exp(-trials * entropy))
