"""Meters that have been silent, or without voltage, for too long. The classic matcher reports them."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from gridgene.readings import Samples, to_datetime
from gridgene.warning.matcher import Notice, NoticeKind
from gridgene.warning.runs import dead_meters

SILENT_SAMPLES = 8
LONGEST_OUTAGE = timedelta(days=1)  # After this, the rest of the grid must be watched again.


@dataclass
class Streaks:
    """For each meter, how many samples in a row it has been so."""

    silent: np.ndarray
    dead: np.ndarray

    @classmethod
    def start(cls, meters: int) -> "Streaks":
        return cls(np.zeros(meters, np.int64), np.zeros(meters, np.int64))

    def advance(self, samples: Samples) -> tuple[np.ndarray, tuple[Notice, ...]]:
        """(instants, meters) True where a meter counts as failed, and the notices in order of time."""
        missing, dead = np.isnan(samples.values), dead_meters(samples)
        silences = _count(missing.all(axis=2), ~missing.all(axis=2), self.silent)
        deaths = _count(dead, ~dead & ~missing[:, :, 0], self.dead)
        self.silent, self.dead = silences[-1], deaths[-1]
        failed = deaths > max(LONGEST_OUTAGE // samples.sampling.interval, SILENT_SAMPLES)
        notices = [
            Notice(kind, to_datetime(samples.times[row]), samples.meters[meter], bool(holds[row, meter]))
            for kind, holds in (
                (NoticeKind.METER_SILENT, silences >= SILENT_SAMPLES),
                (NoticeKind.METER_DEAD, failed),
            )
            for row, meter in np.argwhere(holds[1:] != holds[:-1])
        ]
        return failed[1:], tuple(sorted(notices, key=lambda notice: notice.at))


def _count(adds: np.ndarray, resets: np.ndarray, carried: np.ndarray) -> np.ndarray:
    """(1 + instants, meters) the `adds` since the last of `resets`. The first row is `carried`."""
    totals = carried + np.cumsum(adds, axis=0)
    return np.vstack([carried, totals - np.maximum.accumulate(totals * resets, axis=0)])
