"""The first stage: set aside what failed meters report, and find the outages and gaps."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from gridgene.compiling import kernel
from gridgene.readings import QUANTITIES, to_datetime, to_instant
from gridgene.samples import Samples
from gridgene.warning.matcher import Notice, NoticeKind
from gridgene.warning.runs import DEAD_VOLTAGE_PU, FAILED_SAMPLES, LONGEST_OUTAGE, after_gap
from gridgene.warning.signature.channels import Channels

# One dark meter may be an outage at its bus or its own failure. Matching waits this long to see.
LONE_OUTAGE, LONE_OUTAGE_SAMPLES = timedelta(hours=8), 64
LEAST_SHARE = 0.25  # of the channels; an instant with fewer is skipped
_BRIDGED_INTERVALS = 2  # A row further from the one before cannot be predicted from it.
# Repeats that chance would give once in e⁷ ≈ 1,000 instants are set aside; once in e²⁵, reported.
_DOUBTED_NATS, _FROZEN_NATS = 7.0, 25.0
_PLAUSIBLE_VOLTAGE_PU, _PLAUSIBLE_FACTOR = 2.0, 20.0  # the second, of the grid's largest usual power
_SIZED_ROWS = 1000
_TROUBLES = (NoticeKind.METER_SILENT, NoticeKind.METER_FROZEN, NoticeKind.METER_DEAD)


@dataclass(frozen=True, eq=False)
class Screened:
    values: np.ndarray  # (instants, channels) float32; NaN where missing or not to be trusted
    usable: np.ndarray  # (instants,) not an outage, and enough channels
    broken: np.ndarray  # (instants,) in an outage or just after a long gap: what went before is over
    outage: np.ndarray  # (instants,)
    fresh: np.ndarray  # (instants,) usable, but with no usable row just before
    failed: np.ndarray  # (instants, meters) frozen, garbled, or dead without an outage
    notices: tuple[Notice, ...] = ()

    def __getitem__(self, rows: slice) -> "Screened":
        """Without the notices."""
        return Screened(
            self.values[rows],
            self.usable[rows],
            self.broken[rows],
            self.outage[rows],
            self.fresh[rows],
            self.failed[rows],
        )


@dataclass
class ScreenState:
    previous: np.ndarray  # (channels,) the latest reading of each
    repeats: np.ndarray  # (channels,) how often in a row it came again
    voltages: np.ndarray  # (meters,) the latest of each
    silent_for: np.ndarray  # (meters,) instants in a row
    dark_for: np.ndarray
    troubles: np.ndarray  # (troubles, meters) which notices are open
    last_time: datetime | None = None
    last_usable: datetime | None = None


@dataclass(frozen=True, eq=False)
class Screen:
    channels: Channels
    repeat_nats: np.ndarray  # (channels,) −log of the chance that a working meter repeats its reading
    limits: np.ndarray  # (channels,) Beyond these, a number is a logger's code for "no value".

    @classmethod
    def fit(cls, channels: Channels, samples: Samples) -> "Screen":
        before, after = samples.totals[:-1], samples.totals[1:]
        pairs = np.isfinite(before) & np.isfinite(after) & (after != 0)
        chances = (((after == before) & pairs).sum(axis=0, dtype=np.int32) + 1) / (
            pairs.sum(axis=0, dtype=np.int32) + 2
        )
        sizes = abs(
            samples.totals[:: 1 + len(samples) // _SIZED_ROWS, channels.meter_index, channels.quantities]
        )
        sizes = np.quantile(np.where(np.isfinite(sizes), sizes, 0), 0.9, axis=0)
        limits = _PLAUSIBLE_FACTOR * float(sizes[~channels.is_voltage].max(initial=0)) or np.inf
        nats = -np.log(chances[channels.meter_index, channels.quantities])
        return cls(channels, nats, np.where(channels.is_voltage, _PLAUSIBLE_VOLTAGE_PU, limits))

    def start(self) -> ScreenState:
        size, meters = len(self.channels), len(self.channels.meters)
        return ScreenState(
            np.full(size, np.nan),
            np.zeros(size, np.int64),
            np.full(meters, np.nan),
            np.zeros(meters, np.int64),
            np.zeros(meters, np.int64),
            np.zeros((len(_TROUBLES), meters), bool),
        )

    def advance(self, samples: Samples, state: ScreenState) -> Screened:
        channels, interval = self.channels, samples.sampling.interval
        readings = np.ascontiguousarray(samples.totals)
        waits = LONGEST_OUTAGE / interval, min(LONE_OUTAGE / interval, LONE_OUTAGE_SAMPLES)
        dark, dead, outage = _find_dark(readings, *waits, state.voltages, state.dark_for)
        places = channels.meter_index * len(QUANTITIES) + channels.quantities
        values, garbled = _read(readings.reshape(len(readings), -1), places, channels.signs, self.limits)
        silent = _find_silent(readings, garbled, state.silent_for)
        frozen, trusted = _set_aside(
            values, dark, channels.meter_index, self.repeat_nats, state.previous, state.repeats
        )
        usable = ~outage & (trusted >= LEAST_SHARE * len(channels))
        troubles = np.stack([silent, frozen, dead], axis=1)
        broken = outage | after_gap(samples, to_instant(state.last_time) if state.last_time else None)
        fresh, times = np.zeros(len(samples), bool), samples.times[usable]
        if len(times):
            before = to_instant(state.last_usable) if state.last_usable else np.datetime64(0, "us")
            fresh[usable] = np.diff(times, prepend=before) > np.timedelta64(_BRIDGED_INTERVALS * interval)
            state.last_usable = to_datetime(times[-1])
        state.last_time = to_datetime(samples.times[-1])
        failed = frozen | garbled | (dark & ~outage[:, None])
        return Screened(values, usable, broken, outage, fresh, failed, _notices(samples, troubles, state))


@kernel
def _find_dark(
    readings: np.ndarray, longest: float, lone: float, voltages: np.ndarray, dark_for: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (instants, meters) without voltage, those dead (dark in a grid that is not), and the outages.

    An outage lasts up to `longest` samples, or `lone` if it shows at one meter only.
    """
    dark, dead = np.zeros(readings.shape[:2], np.bool_), np.zeros(readings.shape[:2], np.bool_)
    outage, unpowered = np.zeros(len(readings), np.bool_), np.empty(len(voltages), np.bool_)
    for row in range(len(readings)):
        count = 0
        for meter in range(len(voltages)):
            voltage, active, reactive = (
                readings[row, meter, 0],
                readings[row, meter, 1],
                readings[row, meter, 2],
            )
            if not np.isnan(voltage):
                voltages[meter] = voltage
            # A blank after a zero counts, unless power flows or all is blank.
            if voltages[meter] < DEAD_VOLTAGE_PU and (not np.isnan(voltage) or active == 0 or reactive == 0):
                dark[row, meter] = True
                dark_for[meter] += 1
                # Power without voltage is a blown fuse at the meter.
                unpowered[meter] = dark_for[meter] <= longest and not abs(active) > 0
                count += unpowered[meter]
            else:
                dark_for[meter] = 0
        for meter in range(len(voltages)):
            if dark[row, meter]:
                waiting = unpowered[meter] and (count > 1 or dark_for[meter] <= lone)
                outage[row] |= waiting
                dead[row, meter] = dark_for[meter] >= FAILED_SAMPLES and not waiting
    return dark, dead, outage


@kernel
def _read(
    readings: np.ndarray, places: np.ndarray, signs: np.ndarray, limits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The channels at `places` in each row of `readings`, and the (instants, meters) with absurd numbers."""
    values = np.empty((len(readings), len(places)), np.float32)
    garbled = np.zeros((len(readings), readings.shape[1] // len(QUANTITIES)), np.bool_)
    for row in range(len(readings)):
        for channel, place in enumerate(places):
            value = readings[row, np.uint64(place)]
            if abs(value) >= limits[channel]:
                value, garbled[row, place // len(QUANTITIES)] = np.float32(np.nan), True
            values[row, channel] = value * signs[channel]
    return values, garbled


@kernel
def _find_silent(readings: np.ndarray, garbled: np.ndarray, silent_for: np.ndarray) -> np.ndarray:
    """(instants, meters) True once a meter has long given nothing of use."""
    silent = np.empty_like(garbled)
    for row in range(len(readings)):
        for meter in range(len(silent_for)):
            blank = (
                np.isnan(readings[row, meter, 0])
                and np.isnan(readings[row, meter, 1])
                and np.isnan(readings[row, meter, 2])
            )
            silent_for[meter] = silent_for[meter] + 1 if blank or garbled[row, meter] else 0
            silent[row, meter] = silent_for[meter] >= FAILED_SAMPLES
    return silent


@kernel
def _set_aside(
    values: np.ndarray,
    dark: np.ndarray,
    meters: np.ndarray,
    repeat_nats: np.ndarray,
    previous: np.ndarray,
    repeats: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Blank the `values` of dark meters, and repeats that are not to be trusted. Zero is a natural rest.

    Returns the frozen (instants, meters), and how many channels each instant has left.
    """
    frozen, trusted = np.zeros_like(dark), np.zeros(len(values), np.int64)
    nats = np.empty(dark.shape[1])
    for row in range(len(values)):
        suspects = count = 0
        for channel in range(len(meters)):
            value, before, streak = values[row, channel], previous[channel], repeats[channel]
            again, blank = (value == before) & (value != 0), np.isnan(value)
            repeats[channel] = streak = streak + 1 if again else streak * blank
            previous[channel] = before if blank else value
            suspects, count = suspects + streak, count + (not blank)
        for meter in range(len(nats)):
            nats[meter], suspects = 0, suspects + dark[row, meter]
        if suspects:
            for channel, meter in enumerate(meters):
                nats[meter] += repeats[channel] * repeat_nats[channel]
            for channel, meter in enumerate(meters):
                frozen[row, meter] |= repeats[channel] >= FAILED_SAMPLES and nats[meter] > _FROZEN_NATS
                if dark[row, meter] or (repeats[channel] and nats[meter] > _DOUBTED_NATS):
                    count -= not np.isnan(values[row, channel])
                    values[row, channel] = np.nan
        trusted[row] = count
    return frozen, trusted


@kernel
def find_resets(usable: np.ndarray, broken: np.ndarray, pending: bool) -> tuple[np.ndarray, bool]:
    """For each usable row, whether a break has come since the one before; and if one is left `pending`."""
    resets, count = np.empty(len(usable), np.bool_), 0
    for row in range(len(usable)):
        resets[count] = pending = pending or broken[row]
        if usable[row]:
            count, pending = count + 1, False
    return resets[:count], pending


def _notices(samples: Samples, troubles: np.ndarray, state: ScreenState) -> tuple[Notice, ...]:
    changes = troubles != np.concatenate([state.troubles[None], troubles[:-1]])
    state.troubles = troubles[-1]
    return tuple(
        Notice(
            _TROUBLES[trouble],
            to_datetime(samples.times[row]),
            samples.meters[meter],
            ended=not troubles[row, trouble, meter],
        )
        for row, trouble, meter in zip(*np.unravel_index(np.flatnonzero(changes), changes.shape), strict=True)
    )
