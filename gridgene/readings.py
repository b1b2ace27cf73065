"""Readings as meters report them, and samples as matchers take them: snapped to the grid's interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from gridgene.errors import InputError

QUANTITIES = ("v_pu", "p_mw", "q_mvar")
TIME = np.dtype("datetime64[us]")
MICROSECOND = timedelta(microseconds=1)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_instant(time: datetime) -> np.datetime64:
    return np.datetime64(time.astimezone(UTC).replace(tzinfo=None), "us")


def to_datetime(instant: np.datetime64) -> datetime:
    return EPOCH + int(instant.astype(TIME).astype(np.int64)) * MICROSECOND


@dataclass(frozen=True)
class Sampling:
    """The instants of a grid: every `interval`, counted from `offset` after the Unix epoch."""

    interval: timedelta
    offset: timedelta = timedelta(0)

    def snap(self, times: np.ndarray) -> np.ndarray:
        """The nearest instant to each time."""
        step, offset = self.interval // MICROSECOND, self.offset // MICROSECOND
        return ((times.view(np.int64) - offset + step // 2) // step * step + offset).view(TIME)

    def instant_until(self, time: datetime) -> datetime:
        """The last instant that is not after `time`."""
        return time - (time - EPOCH - self.offset) % self.interval

    def boundary_after(self, time: datetime) -> datetime:
        """The earliest time of a reading that snaps to an instant after `time`."""
        return self.instant_until(time) + self.interval - self.interval // MICROSECOND // 2 * MICROSECOND


@dataclass(frozen=True, eq=False)
class Samples:
    """A row per instant that has any reading, in rising order. Instants may be skipped: that is a gap."""

    times: np.ndarray  # (instants,) datetime64[us], UTC
    meters: tuple[str, ...]
    values: np.ndarray  # (instants, meters, QUANTITIES) float32; NaN where missing
    sampling: Sampling

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | np.ndarray) -> "Samples":
        return Samples(self.times[rows], self.meters, self.values[rows], self.sampling)

    def count_before(self, time: datetime) -> int:
        return int(np.searchsorted(self.times, to_instant(time)))

    def to_readings(self) -> "Readings":
        rows, meter_index = np.nonzero(~np.isnan(self.values).all(axis=2))
        return Readings(
            self.times[rows], meter_index.astype(np.int32), self.values[rows, meter_index], self.meters
        )


@dataclass(frozen=True, eq=False)
class Readings:
    """A row per meter and time, in order of arrival. For one meter, time and quantity the later row wins."""

    times: np.ndarray  # (readings,) datetime64[us], UTC
    meter_index: np.ndarray  # (readings,) int32, into `meters`
    values: np.ndarray  # (readings, QUANTITIES) float32; NaN where missing
    meters: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | np.ndarray) -> "Readings":
        return Readings(self.times[rows], self.meter_index[rows], self.values[rows], self.meters)

    @classmethod
    def join(cls, parts: Sequence["Readings"]) -> "Readings":
        if not parts:
            return cls(
                np.empty(0, TIME), np.empty(0, np.int32), np.empty((0, len(QUANTITIES)), np.float32), ()
            )
        if len(parts) == 1:
            return parts[0]
        meters = tuple(dict.fromkeys(name for part in parts for name in part.meters))
        return cls(
            np.concatenate([part.times for part in parts]),
            np.concatenate([part.columns_in(meters) for part in parts]),
            np.concatenate([part.values for part in parts]),
            meters,
        )

    def columns_in(self, meters: tuple[str, ...]) -> np.ndarray:
        """The place of each reading's meter in `meters`, or −1."""
        if meters == self.meters:
            return self.meter_index
        places = {name: place for place, name in enumerate(meters)}
        return np.array([places.get(name, -1) for name in self.meters], np.int32)[self.meter_index]

    def infer_sampling(self, interval: timedelta | None = None) -> Sampling:
        """The usual step between one meter's readings, unless it is given, and where in it they fall."""
        stamps = self.times.view(np.int64)
        busiest = np.argsort(-np.bincount(self.meter_index), kind="stable")[:_METERS_TO_ASK]
        series = [np.unique(stamps[self.meter_index == meter]) for meter in busiest]
        steps = np.concatenate([np.diff(times) for times in series] or [np.empty(0, np.int64)])
        if not len(steps):
            raise InputError("too little history: no meter has readings at two different times")
        median = int(np.quantile(steps, 0.5, method="lower"))
        usual = _tidy(float(steps[np.abs(steps - median) <= median / 4].mean()))
        step = interval // MICROSECOND if interval else usual
        phases = np.concatenate(series) % step
        turn = np.angle(np.exp(2j * np.pi * phases / step).mean()) / (2 * np.pi)
        on_the_mark = step != usual or (abs(turn) < _JITTER_SHARE and np.ptp(phases) > 0)
        offset = 0 if on_the_mark else round(turn * step) % step
        return Sampling(step * MICROSECOND, offset * MICROSECOND)

    def snap(self, sampling: Sampling, meters: Sequence[str] | None = None) -> Samples:
        """Samples of `meters` (default: all). Of a meter's readings nearest one instant, the earliest counts.

        The earliest, because that is the one live matching has when the instant is complete.
        """
        names = self.meters if meters is None else tuple(meters)
        columns = self.columns_in(names)
        known = columns >= 0
        kept, columns = (self, columns) if known.all() else (self[known], columns[known])
        instants = sampling.snap(kept.times)
        times = np.unique(instants)
        cells = np.searchsorted(times, instants) * len(names) + columns
        values = np.full((len(times) * len(names), len(QUANTITIES)), np.nan, np.float32)
        if np.bincount(cells).max(initial=0) <= 1:
            values[cells] = kept.values
        else:
            by_rank = np.lexsort((-np.arange(len(kept)), kept.times))
            for quantity in range(len(QUANTITIES)):
                present = by_rank[~np.isnan(kept.values[by_rank, quantity])]
                filled, first = np.unique(cells[present], return_index=True)
                values[filled, quantity] = kept.values[present[first], quantity]
        return Samples(times, names, values.reshape(len(times), len(names), len(QUANTITIES)), sampling)


_METERS_TO_ASK = 5  # Enough to outvote one odd meter, without a pass over the readings for each of thousands.
_JITTER_SHARE = 0.1  # Stamps scattered this close to whole multiples of the step are taken to mean them.


def _tidy(step_us: float) -> int:
    """The round number of minutes, seconds or milliseconds that a measured step stands for, if any."""
    for unit in (60_000_000, 1_000_000, 100_000, 1_000):
        rounded = round(step_us / unit) * unit
        if abs(rounded - step_us) <= 0.002 * step_us:
            return rounded
    return max(1, round(step_us))
