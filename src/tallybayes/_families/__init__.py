"""The families hold the statistics: each names the tally that it needs, and estimates a term from it.

The plain families, which users can ask for by name, are listed here.
"""

from typing import Any

from tallybayes._families.bags import Bag, BagBernoulli
from tallybayes._families.base import Family
from tallybayes._families.categorical import Categorical, Presence
from tallybayes._families.gridded import Date
from tallybayes._families.kde import KernelDensity
from tallybayes._families.multinomial import Bernoulli, Complement, Multinomial
from tallybayes._families.parametric import Exponential, Gaussian, LogNormal, Poisson
from tallybayes._families.text import Characters, Text, TextBernoulli, TextBinary, TextComplement
from tallybayes._families.vector import Vector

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
    Vector,
    Text,
    TextBinary,
    TextBernoulli,
    TextComplement,
    Characters,
    Bag,
    BagBernoulli,
)
FAMILIES = {family.name: family for family in _OFFERED}
IGNORE = "ignore"
