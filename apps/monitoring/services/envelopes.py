"""Any stretch of readings in a few hundred points that keep every spike: the least and most of each step."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.history.services.readings import of_meters
from apps.history.services.summaries import outline
from gridgene.readings import MICROSECOND, QUANTITIES, TIME, to_instant
from gridgene.samples import Sampling

STEPS = 700  # about one to a pixel
GAP_STEPS = 2.5  # of the usual distance between points; a longer one breaks the line


@dataclass(frozen=True, eq=False)
class Envelope:
    """A row of NaN marks a gap."""

    times: np.ndarray
    lows: np.ndarray  # (times, QUANTITIES)
    highs: np.ndarray


class _Steps:
    def __init__(self) -> None:
        self.firsts = np.full(STEPS, np.iinfo(np.int64).max)
        self.lows, self.highs = np.full((2, STEPS, len(QUANTITIES)), np.nan, np.float32)

    def add(self, steps: np.ndarray, stamps: np.ndarray, values: np.ndarray) -> None:
        """The rows are in order of time."""
        if not len(steps):
            return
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
        lows, highs = (np.insert(side[filled], gaps, np.nan, axis=0) for side in (self.lows, self.highs))
        return Envelope(np.insert(stamps, gaps, stamps[gaps]).view(TIME), lows, highs)


def envelopes(
    grid: Grid, start: datetime, end: datetime, meters: Sequence[str | None], sampling: Sampling | None
) -> list[Envelope]:
    """One for each of `meters`, where None stands for all together."""
    origin, width = to_instant(start).astype(np.int64), (end - start) // MICROSECOND // STEPS + 1
    totals = [_Steps() for _ in meters]
    wanted = equipment(grid).meter_names if None in meters else set(filter(None, meters))
    for part in outline(grid, start, end, width * MICROSECOND):
        readings = of_meters(part, wanted)
        stamps = (sampling.snap(readings.times) if sampling else readings.times).view(np.int64)
        steps = ((stamps - origin) // width).clip(0, STEPS - 1)
        for meter, total in zip(meters, totals, strict=True):
            rows = slice(None) if meter is None else readings.columns_in((meter,)) == 0
            total.add(steps[rows], stamps[rows], readings.values[rows])
    return [total.envelope() for total in totals]
