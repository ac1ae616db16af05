"""A share of patients has an interval here, and two shares have a difference and an exact test."""

from dataclasses import dataclass
from math import comb, hypot, sqrt
from statistics import NormalDist
from typing import NamedTuple

Z_95 = NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    """The 95 % interval of `value` runs from `low` to `high`."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Proportion:
    count: int
    total: int

    def wilson(self) -> Estimate:
        """Wilson's score interval stays within 0–1, and holds for few patients too."""
        share, spread = self.count / self.total, Z_95**2 / self.total
        centre = (share + spread / 2) / (1 + spread)
        reach = sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
        return Estimate(share, centre - reach if self.count else 0.0, centre + reach if share < 1 else 1.0)

    def minus(self, other: "Proportion") -> Estimate:
        """The interval is Newcombe's, which joins the two Wilson intervals."""
        a, b = self.wilson(), other.wilson()
        difference = a.value - b.value
        below, above = hypot(a.value - a.low, b.high - b.value), hypot(a.high - a.value, b.value - b.low)
        return Estimate(difference, difference - below, difference + above)

    def fisher_p(self, other: "Proportion") -> float:
        """Fisher's two-sided p sums the tables with these margins that are no likelier than this one."""
        both = self.count + other.count
        ways = [comb(self.total, own) * comb(other.total, both - own) for own in range(both + 1)]
        return sum(way for way in ways if way <= ways[self.count]) / sum(ways)
