"""What a user may set for a grid's early warning."""

import math
import re
from dataclasses import dataclass
from enum import StrEnum

from gridgene.errors import InputError
from gridgene.genes import MAX_GENE_LENGTH

SHORTEST_GENE = 8  # Fewer letters turn up in any history.
MAX_IMPORTANCE = 100


_PERIODS_PER_WEEK = {
    "minute": 7 * 24 * 60,
    "hour": 7 * 24,
    "day": 7,
    "week": 1,
    "month": 7 / 30.4375,
    "year": 7 / 365.25,
}


def parse_budget(text: str) -> float:
    """False warnings a week, from the likes of `1/week` or `12 per hour`."""
    match = re.fullmatch(r"(\d*\.?\d+)\s*(?:/|per)\s*([a-z]+?)s?", text.strip().lower())
    if not match or match[2] not in _PERIODS_PER_WEEK or not float(match[1]):
        periods = ", ".join(_PERIODS_PER_WEEK)
        raise InputError(
            f"{text!r} is not a count above 0 and a period ({periods}), as in 1/week", field="budget"
        )
    return float(match[1]) * _PERIODS_PER_WEEK[match[2]]


class Method(StrEnum):
    SIGNATURE = "signature"
    CLASSIC = "classic"


@dataclass(frozen=True)
class Settings:
    method: Method = Method.SIGNATURE
    budget_per_week: float = 1.0  # false warnings; signature only
    horizon: int | None = None  # samples over which a fault develops; None is 32 hours; signature only
    weights: tuple[float, float, float] = (0.4, 0.2, 0.4)  # of V, P and Q in a bus goal
    importances: tuple[int, int, int, int] = (1, 2, 3, 4)  # of E, G, M and B in an alignment
    gap: int = 2
    threshold: float = 0.8  # share of a gene's score against itself; classic only
    gene_length: int = 40

    def __post_init__(self) -> None:
        rules = {
            "budget_per_week": (0 < self.budget_per_week < math.inf, "must be above 0"),
            "horizon": (self.horizon is None or 4 <= self.horizon <= 1024, "must be from 4 to 1,024 samples"),
            "weights": (
                len(self.weights) == 3
                and min(self.weights) >= 0
                and math.isclose(sum(self.weights), 1, abs_tol=1e-6),
                "must be three numbers of 0 or more that add up to 1",
            ),
            "importances": (
                len(self.importances) == 4
                and all(1 <= importance <= MAX_IMPORTANCE for importance in self.importances),
                f"must be four numbers from 1 to {MAX_IMPORTANCE}",
            ),
            "gap": (1 <= self.gap <= MAX_IMPORTANCE**2, f"must be from 1 to {MAX_IMPORTANCE**2:,}"),
            "threshold": (0 < self.threshold <= 1, "must be above 0 and at most 1"),
            "gene_length": (
                4 <= self.gene_length <= MAX_GENE_LENGTH,
                f"must be from 4 to {MAX_GENE_LENGTH:,}",
            ),
        }
        for field, (holds, rule) in rules.items():
            if not holds:
                raise InputError(rule, field=field)
