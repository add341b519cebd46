"""The families of tuned models. Their fields hold what tuning chose; their tallies count as any others do."""

from typing import Any

from tallybayes._families.base import Family
from tallybayes._families.tuned.adjustments import Offsets, Weighted
from tallybayes._families.tuned.columns import Binned, TunedCategorical, TunedDate
from tallybayes._families.tuned.pairs import Pairs
from tallybayes._families.tuned.text import TunedText

TUNED_KINDS: dict[str, type[Family[Any]]] = {
    "tuned-binned": Binned,
    "tuned-categorical": TunedCategorical,
    "tuned-date": TunedDate,
    "tuned-pairs": Pairs,
    "tuned-text": TunedText,
    "tuned-weighted": Weighted,
    "tuned-offsets": Offsets,
}
