"""The statistics: each family says which tally its columns need, and estimates a term from it."""

from typing import Any

from tallybayes._families.bags import Complement, Multinomial
from tallybayes._families.base import Family
from tallybayes._families.bernoulli import Bernoulli
from tallybayes._families.categorical import Categorical
from tallybayes._families.date import Date
from tallybayes._families.dropins import DROP_IN_KINDS
from tallybayes._families.features import Bag, BagBernoulli
from tallybayes._families.gaussian import Gaussian
from tallybayes._families.kde import KernelDensity
from tallybayes._families.lognormal import LogNormal
from tallybayes._families.multilabel.tuned import MULTILABEL_KINDS
from tallybayes._families.presence import Presence
from tallybayes._families.rates import Exponential, Poisson
from tallybayes._families.text import Characters, Text, TextBernoulli, TextBinary, TextComplement
from tallybayes._families.tuned import TUNED_KINDS

IGNORE = "ignore"

# The families that users can ask for.
_OFFERED: tuple[type[Family[Any]], ...] = (
    Categorical,
    Presence,
    Bernoulli,
    Gaussian,
    Multinomial,
    Complement,
    Poisson,
    LogNormal,
    Exponential,
    KernelDensity,
    Date,
    Text,
    TextBinary,
    TextBernoulli,
    TextComplement,
    Characters,
    Bag,
    BagBernoulli,
)
FAMILIES = {family.name: family for family in _OFFERED}

# Every family that a model file may hold, by the kind that it is saved as.
KINDS: dict[str, type[Family[Any]]] = {
    **FAMILIES,
    **TUNED_KINDS,
    **MULTILABEL_KINDS,
    **DROP_IN_KINDS,
}
