"""The threshold that keeps to a false-warning budget, and the spreads behind it, as the seasons move."""

import math
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property

import numpy as np

from gridgene.compiling import kernel
from gridgene.warning.scoring import WEEK
from gridgene.warning.signature.spreads import WINSOR_SPREADS
from gridgene.warning.trigger import CALM_LEVEL, CALM_SAMPLES

# Calibration looks back over as much healthy time as the budget allows this many warnings in, up to a limit.
REMEMBERED_WARNINGS, LONGEST_MEMORY = 10, 52 * WEEK
NEEDED_WARNINGS = 5  # In less time than allows this many, the threshold is an extrapolation.
LOWEST_THRESHOLD = 0.7  # even odds of a fault
SPREAD_SAMPLES = 1000  # the memory of a spread: ten days at 15 minutes
_FEWEST_PEAKS, _KEPT_PEAKS = 10, 400
BLIND_THRESHOLD = 10.0  # with no healthy peaks to go by
_SHORTEST_TAIL = 0.25


@dataclass(frozen=True)
class Budget:
    per_week: float
    interval: timedelta

    @property
    def samples_per_warning(self) -> float:
        return WEEK / self.interval / self.per_week

    @property
    def memory_samples(self) -> float:
        return min(REMEMBERED_WARNINGS * self.samples_per_warning, LONGEST_MEMORY / self.interval)

    @cached_property
    def period_samples(self) -> float:
        """Between calibrations: a week, or less under a larger budget."""
        return min(self.samples_per_warning, WEEK / self.interval)


@dataclass
class Peaks:
    """The highest excursions of the healthy score. Each would raise one warning under a lower threshold."""

    found: list[tuple[float, int]] = field(default_factory=list)  # height, and healthy samples before it
    samples: int = 0
    extreme: float = 0.0  # the top of the present rise, or the bottom of the present fall
    rising: bool = True
    calm_samples: int = 0

    def extend(self, scores: np.ndarray) -> None:
        extreme, rising, calm = self.extreme, self.rising, self.calm_samples
        for samples, score in enumerate(scores.tolist(), self.samples + 1):
            if not rising:
                rising = CALM_LEVEL * score > extreme
                if rising or score < extreme:
                    extreme = score
            elif score >= CALM_LEVEL * extreme:
                extreme, calm = score if score > extreme else extreme, 0
            elif (calm := calm + 1) == CALM_SAMPLES:
                self.found.append((extreme, samples))
                extreme, rising, calm = score, False, 0
        self.extreme, self.rising, self.calm_samples = extreme, rising, calm
        self.samples += len(scores)
        if len(self.found) > 2 * _KEPT_PEAKS:
            self.found = sorted(self.found, reverse=True)[:_KEPT_PEAKS]

    def healthy_samples(self, budget: Budget) -> float:
        return min(self.samples, budget.memory_samples)

    def threshold(self, budget: Budget) -> float:
        """By peaks over a threshold: above a lower peak, the heights fall off exponentially."""
        span = self.healthy_samples(budget)
        self.found = [peak for peak in self.found if peak[1] >= self.samples - span]
        heights = sorted((height for height, _ in self.found), reverse=True)
        if len(heights) < 2:
            return BLIND_THRESHOLD
        allowed = span / budget.samples_per_warning
        count = min(len(heights) - 1, max(_FEWEST_PEAKS, round(1.5 * allowed)))
        # By the median, which one unlogged fault among the peaks does not move.
        tail = max((heights[count // 2] - heights[count]) / math.log(2), _SHORTEST_TAIL)
        return round(max(heights[count] + tail * math.log(count / allowed), LOWEST_THRESHOLD), 3)


@dataclass
class Lesson:
    """What a stretch of samples will teach, once a horizon has passed after it without an outage."""

    due: int  # in samples seen
    squares: np.ndarray  # (scales, patterns) the sum of winsorised z²
    scores: np.ndarray


@dataclass
class Adaptation:
    variances: np.ndarray  # (scales, patterns) of healthy z
    peaks: Peaks
    lessons: list[Lesson] = field(default_factory=list)

    def note(self, z: np.ndarray, scores: np.ndarray, kept: np.ndarray, due: int) -> None:
        if not self.lessons or self.lessons[-1].due != due:
            self.lessons.append(Lesson(due, np.zeros_like(self.variances), np.empty(0)))
        lesson = self.lessons[-1]
        _add_squares(lesson.squares, z, kept, WINSOR_SPREADS**2 * self.variances)
        lesson.scores = np.concatenate([lesson.scores, scores[kept]])

    def learn(self, seen: int) -> None:
        while self.lessons and self.lessons[0].due <= seen:
            lesson = self.lessons.pop(0)
            change = (lesson.squares - len(lesson.scores) * self.variances) / SPREAD_SAMPLES
            self.variances = np.maximum(self.variances + change, 1)
            self.peaks.extend(lesson.scores)


@kernel
def _add_squares(squares: np.ndarray, z: np.ndarray, kept: np.ndarray, caps: np.ndarray) -> None:
    """Row by row, so that the sum is the same in any batches."""
    for row in range(len(z)):
        for scale in range(z.shape[1] * kept[row]):
            for pattern in range(z.shape[2]):
                squares[scale, pattern] += min(z[row, scale, pattern] ** 2, caps[scale, pattern])
