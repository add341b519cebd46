"""The families hold the statistics: each names the tally that it needs, and estimates a term from it."""

from typing import Any

from tallybayes._families import dropins, tuned_evidence, tuned_tables, tuned_text
from tallybayes._families.base import Family
from tallybayes._families.plain import FAMILIES

IGNORE = "ignore"

# A model file names each block's family by one of these kinds.
KINDS: dict[str, type[Family[Any]]] = {
    **FAMILIES,
    "tuned-binned": tuned_tables.Binned,
    "tuned-categorical": tuned_tables.TunedCategorical,
    "tuned-date": tuned_tables.TunedDate,
    "tuned-pairs": tuned_tables.Pairs,
    "tuned-text": tuned_text.TunedText,
    "tuned-weighted": tuned_tables.Weighted,
    "tuned-offsets": tuned_tables.Offsets,
    "multilabel-text": tuned_evidence.LabelText,
    "multilabel-characters": tuned_evidence.LabelCharacters,
    "multilabel-bag": tuned_evidence.LabelBag,
    "multilabel-columns": tuned_evidence.LabelColumns,
    "multilabel-categorical": tuned_evidence.LabelCategories,
    "multilabel-binned": tuned_evidence.LabelBins,
    "multilabel-weights": tuned_evidence.LabelWeights,
    "scikit-learn-gaussian": dropins.DropInGaussian,
    "scikit-learn-multinomial": dropins.DropInMultinomial,
    "scikit-learn-complement": dropins.DropInComplement,
    "scikit-learn-bernoulli": dropins.DropInBernoulli,
    "scikit-learn-categorical": dropins.DropInCategorical,
}
