"""The false-warning budget. It is a ceiling: it may raise a threshold, and never lowers one."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

NEEDED_WARNINGS = 5  # Less healthy time than allows this many says little about the rate.
_REMEMBERED_WARNINGS = 20  # Calibration looks back over the healthy time that allows this many.
_SPENT_SHARE = 0.75  # of the budget, since a few months' count of false warnings is itself uncertain
_MIN_PRIOR = 0.02


@dataclass(frozen=True)
class Peak:
    """How high a suspect rose that came to nothing."""

    family: str
    level: float  # against its threshold before the budget raised it
    weeks: float  # of healthy time before it


@dataclass
class Budget:
    per_week: float
    weeks: float = 0.0  # of healthy time so far
    peaks: list[Peak] = field(default_factory=list)
    factors: dict[str, float] = field(default_factory=dict)  # by family; 1 for any other
    forgotten_weeks: float = 0.0  # whose peaks are gone, so a smaller budget cannot look back over them

    @property
    def remembered_weeks(self) -> float:
        return min(self.weeks - self.forgotten_weeks, _REMEMBERED_WARNINGS / self.per_week)

    def note(self, family: str, level: float) -> None:
        if level >= 1:
            self.peaks.append(Peak(family, level, self.weeks))

    def calibrate(self, weeks: float, priors: Mapping[str, float]) -> None:
        """Add healthy time, and set the factors that would have kept the remembered peaks within the budget.

        The family with the most false warnings for its prior gives one up, until few enough are left.
        """
        self.weeks += weeks
        span = self.remembered_weeks
        self.forgotten_weeks = self.weeks - span
        self.peaks = [peak for peak in self.peaks if peak.weeks >= self.forgotten_weeks]
        heights = defaultdict(list)
        for peak in sorted(self.peaks, key=lambda peak: -peak.level):
            heights[peak.family].append(peak.level)
        allowed = _SPENT_SHARE * (self.per_week * span + 1)
        self.factors = {}
        # A threshold set just above a past peak will be passed a little more often than the past suggests.
        while (count := sum(map(len, heights.values()))) and count + len(self.factors) / 2 > allowed:
            noisiest = max(
                sorted(heights), key=lambda one: len(heights[one]) / (priors.get(one, 0) + _MIN_PRIOR)
            )
            self.factors[noisiest] = round(heights[noisiest].pop() + 0.001, 3)
