"""Data quality: which readings cannot be trusted, which meters have failed, and where there is an outage."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from gridgene.compiling import kernel
from gridgene.readings import Quantity, to_datetime, to_instant
from gridgene.samples import Catalogue, Samples
from gridgene.warning.matcher import Notice, NoticeKind
from gridgene.warning.runs import DEAD_VOLTAGE_PU, LONGEST_OUTAGE, after_gap

FAILED_SAMPLES = 8  # in a row, before a meter is reported
_LONGEST_LONE_OUTAGE = timedelta(hours=8)  # One dark meter alone is reported sooner.
_WIDE_OUTAGE_SHARE = 0.1  # of the meters
# Repeats that chance would give once in e⁷ ≈ 1,000 samples are set aside; once in e²⁵, reported.
_DOUBTED_NATS = 7.0
_FROZEN_NATS = 25.0
# Beyond these, a number is a logger's code for "no value".
_MAX_VOLTAGE_PU = 2.0
_MAX_POWER_FACTOR = 50.0  # times the usual size of the grid's largest power
_POWER_MEMORY = 0.99
_TROUBLES = (NoticeKind.METER_SILENT, NoticeKind.METER_FROZEN, NoticeKind.METER_DEAD)
_VOLTAGE, _POWER, _OTHER = range(3)
# What a meter's channels show, as bits.
_REPORTED, _LOW, _LIVE, _BLANK, _IDLE, _FLOWING, _POWER_LOST = 1, 2, 4, 8, 16, 32, 64


@dataclass(frozen=True, eq=False)
class Quality:
    """What the checks made of some samples."""

    values: np.ndarray  # (instants, channels); NaN where missing or not to be trusted
    dark: np.ndarray  # (instants, meters) without supply
    failed: np.ndarray  # (instants, meters) frozen, garbled, or without voltage but not in an outage
    outage: np.ndarray  # (instants,) so many meters are dark that the rest cannot be judged
    after_gap: np.ndarray  # (instants,)
    notices: tuple[Notice, ...]


@dataclass
class QualityMonitor:
    """Follows each meter from sample to sample. It needs no training."""

    previous: np.ndarray  # (channels,) the latest reading of each
    repeats: np.ndarray  # (3, channels) the present run of equal readings; past repeats; past changes
    streaks: np.ndarray  # (2, meters) samples in a row that each has been silent, and without voltage
    troubles: np.ndarray  # (troubles, meters) which notices are open
    largest_power: np.ndarray  # (1,) its exponentially weighted mean
    last_time: datetime | None = None

    @classmethod
    def start(cls, catalogue: Catalogue) -> "QualityMonitor":
        channels = len(catalogue.channels)
        meters = len(catalogue.meters)
        return cls(
            np.full(channels, np.nan, np.float32),
            np.zeros((3, channels), np.int64),
            np.zeros((2, meters), np.int64),
            np.zeros((len(_TROUBLES), meters), bool),
            np.zeros(1),
        )

    def check(self, samples: Samples) -> Quality:
        """Take the next samples."""
        catalogue = samples.catalogue
        kinds = np.full(len(catalogue.channels), _OTHER)
        kinds[catalogue.quantities == Quantity.V_PU] = _VOLTAGE
        kinds[np.isin(catalogue.quantities, (Quantity.P_MW, Quantity.Q_MVAR))] = _POWER
        values = np.array(samples.values, np.float32, order="C")
        waits = np.array([_LONGEST_LONE_OUTAGE, LONGEST_OUTAGE]) / samples.sampling.interval
        meters = catalogue.meter_index
        count = self.streaks.shape[1]
        garbled, frozen, silent, dark, dead, no_voltage = np.zeros((6, len(values), count), bool)
        _remove_garbled(values, kinds, meters, self.largest_power, garbled)
        seen = np.zeros((len(values), count), np.uint8)
        _note_seen(values, kinds, meters, ~np.isnan(self.previous), seen)
        _find_dark(seen, garbled, waits.astype(float), self.streaks, silent, dark, dead, no_voltage)
        _remove_frozen(
            values, kinds, meters, no_voltage, self.previous, self.repeats, np.zeros(count), frozen
        )
        gaps = after_gap(samples, to_instant(self.last_time) if self.last_time else None)
        if len(samples):
            self.last_time = to_datetime(samples.times[-1])
        outage = dark.sum(axis=1) >= max(min(2, dark.shape[1]), _WIDE_OUTAGE_SHARE * dark.shape[1])
        notices = self._notices(samples, (silent, frozen, dead))
        return Quality(values, dark, frozen | garbled | (no_voltage & ~dark), outage, gaps, notices)

    def _notices(self, samples: Samples, troubles: tuple[np.ndarray, ...]) -> tuple[Notice, ...]:
        notices = []
        for kind, holds, was_open in zip(_TROUBLES, troubles, self.troubles, strict=True):
            changes = np.flatnonzero(np.diff(holds, axis=0, prepend=was_open[None]))
            for row, meter in zip(*np.unravel_index(changes, holds.shape), strict=True):
                at = to_datetime(samples.times[row])
                notices.append(Notice(kind, at, samples.meters[meter], ended=not holds[row, meter]))
            if len(holds):
                was_open[:] = holds[-1]
        return tuple(sorted(notices, key=lambda notice: notice.at))


@kernel
def _remove_garbled(
    values: np.ndarray, kinds: np.ndarray, meters: np.ndarray, largest_power: np.ndarray, garbled: np.ndarray
) -> None:
    """Blank impossible numbers, and mark the (instants, meters) that gave any as `garbled`."""
    for row in range(len(values)):
        power_limit = _MAX_POWER_FACTOR * largest_power[0] if largest_power[0] > 0 else np.inf
        largest = 0.0
        for channel, kind in enumerate(kinds):
            size = abs(values[row, channel])
            if size >= (_MAX_VOLTAGE_PU if kind == _VOLTAGE else power_limit if kind == _POWER else np.inf):
                values[row, channel] = np.nan
                garbled[row, meters[channel]] = True
            elif kind == _POWER and size > largest:
                largest = size
        if largest > 0:
            memory = _POWER_MEMORY if largest < largest_power[0] else 0.0
            largest_power[0] = memory * largest_power[0] + (1 - memory) * largest


@kernel
def _note_seen(
    values: np.ndarray, kinds: np.ndarray, meters: np.ndarray, has_read: np.ndarray, seen: np.ndarray
) -> None:
    """Set the bits of `seen` (instants, meters). `has_read` marks the channels that have ever had a value."""
    for row in range(len(values)):
        for channel in range(len(kinds)):
            value = values[row, channel]
            if np.isnan(value) and kinds[channel] == _POWER:
                bits = _POWER_LOST if has_read[channel] else 0
            elif np.isnan(value):
                bits = _BLANK if kinds[channel] == _VOLTAGE else 0
            elif kinds[channel] == _VOLTAGE:
                bits = _REPORTED | (_LOW if value < DEAD_VOLTAGE_PU else _LIVE)
            elif kinds[channel] == _POWER:
                bits = _REPORTED | (_IDLE if value == 0 else _FLOWING)
                has_read[channel] = True
            else:
                bits = _REPORTED
            seen[row, meters[channel]] |= bits


@kernel
def _find_dark(
    seen: np.ndarray,
    garbled: np.ndarray,
    waits: np.ndarray,
    streaks: np.ndarray,
    silent: np.ndarray,
    dark: np.ndarray,
    dead: np.ndarray,
    no_voltage: np.ndarray,
) -> None:
    """Mark the (instants, meters) that are silent, dark, dead, and without voltage for whatever reason.

    A meter has no voltage if it reads none, or if it leaves it blank while no power flows, as a smart meter
    does in an outage. It is dark unless power flows, which means a blown fuse at the meter.
    One that gives a voltage, but none of the powers that it used to, counts as silent.
    """
    for row in range(len(seen)):
        count = 0
        for meter in range(seen.shape[1]):
            bits = seen[row, meter]
            lacks_power = bits & (_LIVE | _POWER_LOST | _IDLE | _FLOWING) == _LIVE | _POWER_LOST
            is_heard = bits & _REPORTED and not garbled[row, meter] and not lacks_power
            streaks[0, meter] = 0 if is_heard else streaks[0, meter] + 1
            silent[row, meter] = streaks[0, meter] >= FAILED_SAMPLES
            if bits & _LOW or bits & (_BLANK | _IDLE | _LIVE | _FLOWING) == _BLANK | _IDLE:
                no_voltage[row, meter] = True
                streaks[1, meter] += 1
                dark[row, meter] = streaks[1, meter] <= waits[1] and bits & (_LIVE | _FLOWING) != _FLOWING
                count += dark[row, meter]
            elif bits & _LIVE:
                streaks[1, meter] = 0
        for meter in range(seen.shape[1]):
            is_waiting = dark[row, meter] and (count > 1 or streaks[1, meter] <= waits[0])
            dead[row, meter] = (
                streaks[1, meter] >= FAILED_SAMPLES and no_voltage[row, meter] and not is_waiting
            )


@kernel
def _remove_frozen(
    values: np.ndarray,
    kinds: np.ndarray,
    meters: np.ndarray,
    no_voltage: np.ndarray,
    previous: np.ndarray,
    repeats: np.ndarray,
    nats: np.ndarray,
    frozen: np.ndarray,
) -> None:
    """Blank repeats that chance does not explain, and all readings of meters without voltage.

    Zero is a natural rest, as is any tap or switch position. Marks the `frozen` (instants, meters).
    `nats` is room for a number for each meter.
    """
    run, past_repeats, past_changes = repeats[0], repeats[1], repeats[2]
    for row in range(len(values)):
        nats[:] = 0
        for channel, kind in enumerate(kinds):
            value = values[row, channel]
            if kind != _OTHER and not np.isnan(value):
                if value == previous[channel] and value != 0:
                    run[channel] += 1
                else:
                    past_repeats[channel] += min(run[channel], 4 * FAILED_SAMPLES)
                    past_changes[channel] += 1
                    run[channel] = 0
                previous[channel] = value
            if run[channel]:
                chance = (past_repeats[channel] + 3) / (past_repeats[channel] + past_changes[channel] + 4)
                nats[meters[channel]] -= run[channel] * np.log(chance)
        for channel, meter in enumerate(meters):
            frozen[row, meter] |= run[channel] >= FAILED_SAMPLES and nats[meter] > _FROZEN_NATS
            if no_voltage[row, meter] or (run[channel] > 1 and nats[meter] > _DOUBTED_NATS):
                values[row, channel] = np.nan
