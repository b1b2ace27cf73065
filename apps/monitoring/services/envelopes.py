"""Any stretch of readings in a few hundred points that keep every spike: the least and most of each step."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

import numpy as np

from apps.core.memory import cached_in_bytes
from apps.grids.models import Grid
from apps.history.services import backlog
from apps.history.services.summaries import ALL_METERS, outline, overall_outline
from gridgene.readings import MICROSECOND, TIME, Measurand, Readings, to_instant
from gridgene.samples import Sampling

STEPS = 700  # about one to a pixel
GAP_STEPS = 2.5  # of the usual distance between points; a longer one breaks the line


@dataclass(frozen=True, eq=False)
class Envelope:
    """Of one measurand. Each array is (points,), and a NaN marks a gap."""

    times: np.ndarray
    lows: np.ndarray
    highs: np.ndarray


Envelopes = dict[Measurand, Envelope]


class _Steps:
    def __init__(self) -> None:
        self.firsts = np.full(STEPS, np.iinfo(np.int64).max)
        self.lows = np.full(STEPS, np.nan)
        self.highs = np.full(STEPS, np.nan)

    def add(self, steps: np.ndarray, stamps: np.ndarray, values: np.ndarray) -> None:
        """The rows are in order of time."""
        starts = np.flatnonzero(np.diff(steps, prepend=-1))
        at = steps[starts]
        self.firsts[at] = np.minimum(self.firsts[at], stamps[starts])
        self.lows[at] = np.fmin(self.lows[at], np.fmin.reduceat(values, starts))
        self.highs[at] = np.fmax(self.highs[at], np.fmax.reduceat(values, starts))

    def envelope(self) -> Envelope:
        filled = self.firsts < np.iinfo(np.int64).max
        stamps = self.firsts[filled]
        distances = np.diff(stamps)
        usual = np.median(distances) if len(distances) else 0
        gaps = np.flatnonzero(distances > GAP_STEPS * usual) + 1
        lows, highs = (np.insert(side[filled], gaps, np.nan) for side in (self.lows, self.highs))
        return Envelope(np.insert(stamps, gaps, stamps[gaps]).view(TIME), lows, highs)


def watched_envelopes(
    grid: Grid, start: datetime, end: datetime, meters: Sequence[str], sampling: Sampling
) -> list[Envelopes]:
    """As `envelopes`, for a page that refreshes itself. The readings are read again only once they change."""
    return _envelopes_at(grid, grid.revision, backlog.last_block(grid), start, end, tuple(meters), sampling)


@cached_in_bytes(share=1 / 100)
def _envelopes_at(
    grid: Grid,
    revision: UUID,
    last_block: int,
    start: datetime,
    end: datetime,
    meters: tuple[str, ...],
    sampling: Sampling,
) -> list[Envelopes]:
    return envelopes(grid, start, end, meters, sampling)


def envelopes(
    grid: Grid, start: datetime, end: datetime, meters: Sequence[str], sampling: Sampling | None
) -> list[Envelopes]:
    """Of all that each of `meters` has reported."""
    step = _step(start, end)
    return _gathered(outline(grid, start, end, step, set(meters)), meters, start, step, sampling)


def overall_envelopes(grid: Grid, start: datetime, end: datetime, sampling: Sampling | None) -> Envelopes:
    """Of the totals of all meters together."""
    step = _step(start, end)
    return _gathered(overall_outline(grid, start, end, step), [ALL_METERS], start, step, sampling)[0]


def _step(start: datetime, end: datetime) -> timedelta:
    return (end - start) // STEPS + MICROSECOND


def _gathered(
    parts: Iterable[Readings],
    meters: Sequence[str],
    start: datetime,
    step: timedelta,
    sampling: Sampling | None,
) -> list[Envelopes]:
    origin = to_instant(start).astype(np.int64)
    found: list[dict[Measurand, _Steps]] = [defaultdict(_Steps) for _ in meters]
    for readings in parts:
        stamps = (sampling.snap(readings.times) if sampling else readings.times).view(np.int64)
        steps = ((stamps - origin) // (step // MICROSECOND)).clip(0, STEPS - 1)
        for meter, own in zip(meters, found, strict=True):
            if meter not in readings.meters:
                continue
            is_own = readings.meter_index == readings.meters.index(meter)
            for measurand, values in zip(readings.measurands, readings.values.T, strict=True):
                if (rows := is_own & ~np.isnan(values)).any():
                    own[measurand].add(steps[rows], stamps[rows], values[rows])
    return [{measurand: own[measurand].envelope() for measurand in sorted(own)} for own in found]
