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
        garbled = _remove_garbled(
            values, kinds, catalogue.meter_index, self.largest_power, len(self.streaks.T)
        )
        silent, dark, dead, no_voltage = _find_dark(
            values, garbled, kinds, catalogue.meter_index, waits.astype(float), self.streaks
        )
        frozen = _remove_frozen(values, kinds, catalogue.meter_index, no_voltage, self.previous, self.repeats)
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
    values: np.ndarray, kinds: np.ndarray, meters: np.ndarray, largest_power: np.ndarray, meter_count: int
) -> np.ndarray:
    """Blank impossible numbers. Returns the (instants, meters) that gave any."""
    garbled = np.zeros((len(values), meter_count), np.bool_)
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
    return garbled


@kernel
def _find_dark(
    values: np.ndarray,
    garbled: np.ndarray,
    kinds: np.ndarray,
    meters: np.ndarray,
    waits: np.ndarray,
    streaks: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The (instants, meters) that are silent, dark, dead, and without voltage for whatever reason.

    A meter has no voltage if it reads none, or if it leaves it blank while no power flows, as a smart meter
    does in an outage. It is dark unless power flows, which means a blown fuse at the meter.
    """
    shape = len(values), streaks.shape[1]
    silent = np.zeros(shape, np.bool_)
    dark = np.zeros(shape, np.bool_)
    dead = np.zeros(shape, np.bool_)
    no_voltage = np.zeros(shape, np.bool_)
    has_voltage_channel = np.zeros(shape[1], np.bool_)
    for channel, kind in enumerate(kinds):
        has_voltage_channel[meters[channel]] |= kind == _VOLTAGE
    seen = np.empty((5, shape[1]), np.bool_)
    reported, low, live, idle, flowing = seen[0], seen[1], seen[2], seen[3], seen[4]
    for row in range(len(values)):
        seen[:] = False
        for channel, kind in enumerate(kinds):
            value = values[row, channel]
            if not np.isnan(value):
                meter = meters[channel]
                reported[meter] = True
                if kind == _VOLTAGE:
                    (low if value < DEAD_VOLTAGE_PU else live)[meter] = True
                elif kind == _POWER:
                    (idle if value == 0 else flowing)[meter] = True
        count = 0
        for meter in range(shape[1]):
            streaks[0, meter] = 0 if reported[meter] and not garbled[row, meter] else streaks[0, meter] + 1
            silent[row, meter] = streaks[0, meter] >= FAILED_SAMPLES
            is_blank = has_voltage_channel[meter] and idle[meter] and not (live[meter] or flowing[meter])
            if low[meter] or is_blank:
                no_voltage[row, meter] = True
                streaks[1, meter] += 1
                dark[row, meter] = streaks[1, meter] <= waits[1] and (live[meter] or not flowing[meter])
                count += dark[row, meter]
            elif live[meter]:
                streaks[1, meter] = 0
        for meter in range(shape[1]):
            is_waiting = dark[row, meter] and (count > 1 or streaks[1, meter] <= waits[0])
            dead[row, meter] = (
                streaks[1, meter] >= FAILED_SAMPLES and no_voltage[row, meter] and not is_waiting
            )
    return silent, dark, dead, no_voltage


@kernel
def _remove_frozen(
    values: np.ndarray,
    kinds: np.ndarray,
    meters: np.ndarray,
    no_voltage: np.ndarray,
    previous: np.ndarray,
    repeats: np.ndarray,
) -> np.ndarray:
    """Blank repeats that chance does not explain, and all readings of meters without voltage.

    Zero is a natural rest, as is any tap or switch position. Returns the frozen (instants, meters).
    """
    frozen = np.zeros_like(no_voltage)
    run, past_repeats, past_changes = repeats[0], repeats[1], repeats[2]
    nats = np.empty(no_voltage.shape[1])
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
    return frozen
