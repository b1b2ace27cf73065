"""Samples, as matchers take them: every channel at the grid's instants, in per unit, MW and Mvar."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np

from gridgene.conversion import total_of_phases
from gridgene.readings import (
    EPOCH,
    MICROSECOND,
    QUANTITIES,
    TIME,
    TOTALS,
    Channel,
    IntervalChange,
    Measurand,
    Meter,
    Quantity,
    Readings,
    to_instant,
)


@dataclass(frozen=True)
class Sampling:
    """The instants of a grid: every `interval`, counted from `offset` after the Unix epoch."""

    interval: timedelta
    offset: timedelta = timedelta(0)

    def snap(self, times: np.ndarray) -> np.ndarray:
        """The nearest instant to each time."""
        step = self.interval // MICROSECOND
        offset = self.offset // MICROSECOND
        return ((times.view(np.int64) - offset + step // 2) // step * step + offset).view(TIME)

    def instant_until(self, time: datetime) -> datetime:
        """The last instant that is not after `time`."""
        return time - (time - EPOCH - self.offset) % self.interval

    def boundary_after(self, time: datetime) -> datetime:
        """The earliest time of a reading that snaps to an instant after `time`."""
        return self.instant_until(time) + self.interval - self.interval // MICROSECOND // 2 * MICROSECOND


@dataclass(frozen=True)
class Catalogue:
    """The channels that a grid is judged by, and all that is needed to sample them from its readings.

    Volts have become `v_pu`, and power and energy `p_mw` and `q_mvar`, each on its own phase.
    """

    meters: tuple[Meter, ...]
    intervals: tuple[timedelta, ...]  # at which each meter reports
    channels: tuple[Channel, ...]
    sampling: Sampling
    interval_changes: tuple[IntervalChange, ...] = ()  # each meter's in order of time

    @classmethod
    def of_totals(cls, names: tuple[str, ...], sampling: Sampling) -> "Catalogue":
        """For meters that each report V, P and Q at the bus of their own name."""
        meters = tuple(Meter(name, name) for name in names)
        channels = tuple(Channel(name, total.quantity) for name in names for total in TOTALS)
        return cls(meters, (sampling.interval,) * len(names), channels, sampling)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(meter.name for meter in self.meters)

    @cached_property
    def channel_index(self) -> dict[Channel, int]:
        return {channel: index for index, channel in enumerate(self.channels)}

    @cached_property
    def meter_index(self) -> np.ndarray:
        """(channels,) each one's meter, as an index into `meters`."""
        indices = {name: index for index, name in enumerate(self.names)}
        return np.array([indices[channel.meter] for channel in self.channels], np.intp)

    @cached_property
    def columns(self) -> dict[Measurand, np.ndarray]:
        """For each measurand, (meters,) the index of each meter's channel, or −1."""
        columns: dict[Measurand, np.ndarray] = defaultdict(lambda: np.full(len(self.meters), -1))
        for index, (channel, meter) in enumerate(zip(self.channels, self.meter_index, strict=True)):
            columns[channel.measurand][meter] = index
        return dict(columns)

    @cached_property
    def intervals_us(self) -> np.ndarray:
        """(meters,) `intervals` in microseconds."""
        return np.array([interval // MICROSECOND for interval in self.intervals], np.int64)

    @cached_property
    def quantities(self) -> np.ndarray:
        """(channels,) of strings."""
        return np.array([channel.quantity for channel in self.channels], str)

    @cached_property
    def is_totals(self) -> bool:
        """Whether the channels are just each meter's V, P and Q in turn."""
        return self.channels == Catalogue.of_totals(self.names, self.sampling).channels

    @cached_property
    def _total_columns(self) -> tuple[np.ndarray, np.ndarray]:
        """The channel that is each total, (totals,), and those of its phases, (totals, 3); −1 for none."""
        own = np.full(len(self.meters) * len(QUANTITIES), -1)
        phases = np.full((len(own), 3), -1)
        # Voltages to earth come last, so that they displace those between phases.
        for column in sorted(range(len(self.channels)), key=lambda one: -len(self.channels[one].phase)):
            channel = self.channels[column]
            if channel.quantity in QUANTITIES:
                total = self.meter_index[column] * len(QUANTITIES) + QUANTITIES.index(channel.quantity)
                if channel.phase:
                    phases[total, "ABC".index(channel.phase[0])] = column
                else:
                    own[total] = column
        return own, phases

    def renumbered(self, readings: Readings) -> Readings:
        """With these meters, and without the readings of others."""
        meter_index = readings.columns_in(self.names)
        readings = replace(readings, meter_index=meter_index, meters=self.names)
        return readings if (meter_index >= 0).all() else readings[np.flatnonzero(meter_index >= 0)]

    def totals(self, values: np.ndarray) -> np.ndarray:
        """(instants, meters, QUANTITIES) from (instants, channels). A total needs all the meter's phases."""
        shape = len(values), len(self.meters), len(QUANTITIES)
        if self.is_totals:
            return values.reshape(shape)
        own, phases = self._total_columns
        totals = np.full((len(values), len(own)), np.nan, np.float32)
        totals[:, own >= 0] = values[:, own[own >= 0]]
        phased = np.flatnonzero((phases >= 0).any(axis=1))
        is_voltage = phased % len(QUANTITIES) == QUANTITIES.index(Quantity.V_PU)
        derived = total_of_phases(values[:, phases[phased]], phases[phased] >= 0, is_voltage)
        totals[:, phased] = np.where(np.isnan(totals[:, phased]), derived, totals[:, phased])
        return totals.reshape(shape)


@dataclass(frozen=True, eq=False)
class Samples:
    """A row per instant that has any reading, in rising order. Instants may be skipped: that is a gap."""

    times: np.ndarray  # (instants,) datetime64[us], UTC
    values: np.ndarray  # (instants, channels) float32; NaN where missing
    catalogue: Catalogue

    @classmethod
    def of_totals(
        cls, times: np.ndarray, meters: tuple[str, ...], totals: np.ndarray, sampling: Sampling
    ) -> "Samples":
        """From (instants, meters, QUANTITIES)."""
        catalogue = Catalogue.of_totals(meters, sampling)
        return cls(times, totals.reshape(len(times), len(catalogue.channels)), catalogue)

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | np.ndarray) -> "Samples":
        return Samples(self.times[rows], self.values[rows], self.catalogue)

    @property
    def meters(self) -> tuple[str, ...]:
        return self.catalogue.names

    @property
    def sampling(self) -> Sampling:
        return self.catalogue.sampling

    @cached_property
    def totals(self) -> np.ndarray:
        """(instants, meters, QUANTITIES) each meter's mean voltage and total powers."""
        return self.catalogue.totals(self.values)

    def with_totals(self, totals: np.ndarray) -> "Samples":
        """The same meters and instants, with only these V, P and Q."""
        if self.catalogue.is_totals:
            return replace(self, values=totals.reshape(self.values.shape))
        return Samples.of_totals(self.times, self.meters, totals, self.sampling)

    def of_meters(self, kept: np.ndarray) -> "Samples":
        """With only the meters that `kept`, (meters,), marks."""
        catalogue = self.catalogue
        columns = np.flatnonzero(kept[catalogue.meter_index])
        meters = np.flatnonzero(kept)
        narrowed = Catalogue(
            tuple(catalogue.meters[index] for index in meters),
            tuple(catalogue.intervals[index] for index in meters),
            tuple(catalogue.channels[column] for column in columns),
            catalogue.sampling,
            catalogue.interval_changes,
        )
        return Samples(self.times, self.values[:, columns], narrowed)

    def count_before(self, time: datetime) -> int:
        return int(np.searchsorted(self.times, to_instant(time)))

    def to_readings(self) -> Readings:
        channels = self.catalogue.channels
        measurands = tuple(dict.fromkeys(channel.measurand for channel in channels))
        columns = [measurands.index(channel.measurand) for channel in channels]
        values = np.full((len(self), len(self.meters), len(measurands)), np.nan, np.float32)
        values[:, self.catalogue.meter_index, columns] = self.values
        rows, meter_index = np.nonzero(~np.isnan(values).all(axis=2))
        return Readings(
            self.times[rows], meter_index.astype(np.int32), values[rows, meter_index], self.meters, measurands
        )
