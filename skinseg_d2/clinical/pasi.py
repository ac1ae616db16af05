"""The Psoriasis Area and Severity Index is worked out here. Areas are percentages of a body region."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

REGION_WEIGHTS = {"head": 0.1, "arms": 0.2, "trunk": 0.3, "legs": 0.4}
SIGNS = ("erythema", "induration", "scale")
MAX_SIGN = 4
BAND_EDGES = (10, 30, 50, 70, 90)
RESPONSES = (100, 90, 75)
# Three photos of 33.3 % each show the whole region.
COVER_ROUNDING = 0.5
# A measured share of skin below this is stray pixels, which must not lift a score from 0 to 1.
STRAY_SHARE = 0.001


def area_score(percent: float) -> int:
    """The score is 0 for none, then 1–6 for under 10, 30, 50, 70, 90 and from 90 %."""
    if not 0 <= percent <= 100:
        raise ValueError(f"An area is 0–100 %, not {percent}.")
    return 1 + bisect_right(BAND_EDGES, percent) if percent else 0


def measured_percent(lesion_share: float) -> float:
    """A model's lesion share of visible skin (0–1) becomes an area."""
    return 100 * lesion_share if lesion_share >= STRAY_SHARE else 0.0


@dataclass(frozen=True)
class Area:
    """A region is `low` percent affected if all that was not seen is clear, and `high` if none is."""

    low: float
    high: float

    @classmethod
    def pool(cls, parts: Sequence[tuple[float, float]]) -> "Area":
        """The parts do not overlap, and each is (percent of the region, percent of it affected)."""
        seen = sum(covers for covers, _ in parts)
        whole = seen if seen >= 100 - COVER_ROUNDING else 100
        low = sum(covers * affected for covers, affected in parts) / whole
        # Rounded, so that float error cannot carry an area across a band's edge.
        return cls(round(low, 9), round(low + whole - seen, 9))

    @property
    def percent(self) -> float | None:
        return self.low if self.low == self.high else None

    @property
    def score(self) -> int | None:
        """The score is None unless the whole range lies in one band."""
        score = area_score(self.low)
        return score if score == area_score(self.high) else None


@dataclass(frozen=True)
class RegionState:
    """A region has this state at one visit. `signs` holds those of `SIGNS` that were graded."""

    area: Area
    signs: Mapping[str, int]

    @property
    def points(self) -> int | None:
        """The points are signs times area score. A clear region needs no signs: any would give 0."""
        score = self.area.score
        if not score:
            return score
        return score * sum(self.signs.values()) if len(self.signs) == len(SIGNS) else None


def weighted_sum(by_region: Mapping[str, float | None]) -> float | None:
    """Areas sum to body surface area, and points to PASI. A missing region is unknown, not clear."""
    total = 0.0
    for region, weight in REGION_WEIGHTS.items():
        value = by_region.get(region)
        if value is None:
            return None
        total += weight * value
    return round(total, 6)


def improvement(baseline: float | None, later: float | None) -> float | None:
    """The improvement is the fall as a percentage of the baseline, and is negative for a rise."""
    if not baseline or later is None:
        return None
    return round(100 * (baseline - later) / baseline, 6)


def response(improved: float | None) -> int | None:
    """The response is the highest of PASI 75, 90 and 100 that an improvement reaches."""
    return next((level for level in RESPONSES if improved is not None and improved >= level), None)
