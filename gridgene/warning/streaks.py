"""Meters that have been silent, frozen or without voltage for too long. The classic matcher reports them."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from gridgene.readings import QUANTITIES, to_datetime
from gridgene.samples import Samples
from gridgene.warning.matcher import Notice, NoticeKind
from gridgene.warning.runs import FAILED_SAMPLES, LONGEST_OUTAGE, dead_meters

# A voltage alone, if it is coarsely rounded, may well stand still for hours.
LONGEST_REPEAT, LONGEST_VOLTAGE_REPEAT = timedelta(hours=2), timedelta(days=1)


@dataclass
class Streaks:
    """For each meter, how many samples in a row it has been so."""

    silent: np.ndarray
    dead: np.ndarray
    repeated: np.ndarray
    latest: np.ndarray  # (meters, QUANTITIES) the last reading that each gave

    @classmethod
    def start(cls, meters: int) -> "Streaks":
        silent, dead, repeated = np.zeros((3, meters), np.int64)
        return cls(silent, dead, repeated, np.full((meters, len(QUANTITIES)), np.nan, np.float32))

    def advance(self, samples: Samples) -> tuple[np.ndarray, tuple[Notice, ...]]:
        """(instants, meters) True where a meter counts as failed, and the notices in order of time."""
        missing, dead = np.isnan(samples.totals), dead_meters(samples)
        silences = _count(missing.all(axis=2), ~missing.all(axis=2), self.silent)
        deaths = _count(dead, ~dead & ~missing[:, :, 0], self.dead)
        self.silent, self.dead = silences[-1], deaths[-1]
        failed, frozen = deaths > _samples_in(LONGEST_OUTAGE, samples), self._find_frozen(samples)
        notices = [
            Notice(kind, to_datetime(samples.times[row]), samples.meters[meter], bool(holds[row, meter]))
            for kind, holds in (
                (NoticeKind.METER_SILENT, silences >= FAILED_SAMPLES),
                (NoticeKind.METER_DEAD, failed),
                (NoticeKind.METER_FROZEN, frozen),
            )
            for row, meter in np.argwhere(holds[1:] != holds[:-1])
        ]
        return (failed | frozen)[1:], tuple(sorted(notices, key=lambda notice: notice.at))

    def _find_frozen(self, samples: Samples) -> np.ndarray:
        """(1 + instants, meters), from the state before. A blank is neither a repeat nor a change."""
        values = np.concatenate([self.latest[None], samples.totals])
        rows = np.arange(len(values))[:, None, None] * ~np.isnan(values)
        held = np.take_along_axis(values, np.maximum.accumulate(rows), axis=0)
        reported = ~np.isnan(samples.totals)
        changed = (reported & (samples.totals != held[:-1])).any(axis=2) | dead_meters(samples)
        repeats = _count(reported.any(axis=2) & ~changed, changed, self.repeated)
        self.repeated, self.latest = repeats[-1], held[-1]
        limits = [_samples_in(time, samples) for time in (LONGEST_REPEAT, LONGEST_VOLTAGE_REPEAT)]
        has_power, has_voltage = (abs(held[:, :, 1:]) > 0).any(axis=2), held[:, :, 0] > 0
        return (has_power & (repeats >= limits[0])) | (has_voltage & (repeats >= limits[1]))


def _samples_in(time: timedelta, samples: Samples) -> int:
    return max(time // samples.sampling.interval, FAILED_SAMPLES)


def _count(adds: np.ndarray, resets: np.ndarray, carried: np.ndarray) -> np.ndarray:
    """(1 + instants, meters) the `adds` since the last of `resets`. The first row is `carried`."""
    totals = carried + np.cumsum(adds, axis=0)
    return np.vstack([carried, totals - np.maximum.accumulate(totals * resets, axis=0)])
