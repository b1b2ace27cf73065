"""A record's phase voltages and currents in primary units, with a whole number of samples a cycle."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gridgene.diagnosis.channels import VoltageChoice, amps_per_unit, channel_columns, volts_per_unit
from gridgene.errors import InputError
from gridgene.formats.comtrade import Record

USUAL_HZ = (50.0, 60.0)
POWER_HZ = (15.0, 450.0)  # From railways to aircraft.
ISLAND_HZ = (30.0, 35.0, 40.0, 70.0, 75.0, 80.0, 90.0)
MAX_PER_CYCLE = 256
WAVEFORM_PER_CYCLE = 8  # Recorders fill the time between bursts with slower values that are not a waveform.
MIN_PER_CYCLE = 3.9  # Relays' filtered reports have four.
SHORTEST_CYCLES = 0.6
DEAD_VOLTS = 0.5  # Pick-up on an idle input stays below this peak, as stored.
LARGEST_VOLTS = 1e12
_BLOCK_SAMPLES = 1 << 14  # Interpolating takes many times the memory of its samples.
_OTHER_NODES = np.array([[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]])


class NoWaveform(InputError):
    """The record is sound, but holds no alternating voltage to analyse."""


class DeadVoltage(NoWaveform):
    """The voltage was recorded, and there was none."""


@dataclass(frozen=True, eq=False)
class Waveform:
    """`volts` and `amps` are (samples, 3), with NaN for an absent phase and for at least a cycle at each gap.

    `per_cycle` is a multiple of four. Without `has_zero_sequence`, the phases lack that part.
    """

    times_s: np.ndarray
    volts: np.ndarray
    present: np.ndarray
    has_zero_sequence: bool
    frequency_hz: float
    per_cycle: int
    amps: np.ndarray

    @property
    def has_voltage(self) -> bool:
        return bool(self.present.any())

    @cached_property
    def current_phases(self) -> np.ndarray:
        """(3,) which phases' currents were measured."""
        return ~np.isnan(self.amps).all(axis=0)

    def index(self, time_s: float) -> int:
        return int(np.searchsorted(self.times_s, time_s))


def phase_waveform(record: Record, choice: VoltageChoice | None, currents: tuple[str, ...] = ()) -> Waveform:
    """`currents` are labels as in `VoltageChoice.currents`. With no `choice`, it has only those."""
    voltage_columns = channel_columns(record, choice.channels if choice else ())
    current_columns = channel_columns(record, [label for label in currents if label])
    count = len(voltage_columns)
    channels = [record.channels[column] for column in (*voltage_columns, *current_columns)]
    units = [*map(volts_per_unit, channels[:count]), *map(amps_per_unit, channels[count:])]
    with np.errstate(all="ignore"):
        stored = record.analog[:, [*voltage_columns, *current_columns]] * [unit or 1.0 for unit in units]
        values = stored * [channel.to_primary for channel in channels]
    values[~(np.abs(values) < LARGEST_VOLTS)] = np.nan
    if np.isnan(values[:, :count]).all(axis=0).any() or np.isnan(values).all():
        raise NoWaveform("a voltage channel holds no values", file=record.name)
    if choice and (np.nanmax(stored[:, :count], 0) - np.nanmin(stored[:, :count], 0)).max() < 2 * DEAD_VOLTS:
        raise DeadVoltage("the voltage channels are dead throughout", file=record.name)
    del stored  # Each of these arrays may take hundreds of megabytes.
    skews_s = np.array([channel.skew_s for channel in channels])
    timing = slice(count or None)  # The frequency is the voltage's, where there is one.
    hz = _nominal_hz(record, values[:, timing])
    hz *= 1 + _slip(*_resample(record, values[:, timing], skews_s[timing], hz)[1:])
    times_s, measured, per_cycle = _resample(record, values, skews_s, hz)
    amps = np.full((len(times_s), 3), np.nan)
    amps[:, [phase for phase, label in enumerate(currents) if label]] = measured[:, count:]
    if choice is None:
        return Waveform(times_s, np.full_like(amps, np.nan), np.zeros(3, bool), True, hz, per_cycle, amps)
    return Waveform(times_s, *_to_phases(measured[:, :count], choice), hz, per_cycle, amps)


def superimposed(values: np.ndarray, onset: int, length: int, per_cycle: int) -> np.ndarray:
    """What `length` samples from `onset` add to the cycle before them, had that gone on."""
    after = values[onset : onset + length]
    return after - np.resize(values[onset - per_cycle : onset], after.shape)


def _to_phases(measured: np.ndarray, choice: VoltageChoice) -> tuple[np.ndarray, np.ndarray, bool]:
    """The least-norm solution, which has no zero-sequence part where the channels cannot see one."""
    weights = choice.weights
    present = np.abs(weights).sum(axis=0) > 0
    volts = measured @ np.linalg.pinv(weights).T
    volts[:, ~present] = np.nan
    return volts, present, bool(weights.sum(axis=1).any())


def _nominal_hz(record: Record, volts: np.ndarray) -> float:
    """The frequency that fits the waveform best, since files declare the wrong one or none."""
    declared = [record.nominal_hz] if POWER_HZ[0] <= record.nominal_hz <= POWER_HZ[1] else []
    step_s = np.diff(record.times_s).min(initial=np.inf)
    possible = [hz for hz in dict.fromkeys([*declared, *USUAL_HZ]) if step_s * hz < 1 / MIN_PER_CYCLE]
    if not possible:
        raise NoWaveform("there are under four samples a cycle", file=record.name)
    spread = np.nan_to_num(np.abs(np.diff(volts, axis=0))).max(axis=1)
    first = int(np.argmax(spread >= np.quantile(spread, 0.75)))
    stretch = slice(first, np.searchsorted(record.times_s, record.times_s[first] + 0.1))
    times_s = record.times_s[stretch]
    values = np.nan_to_num(volts[stretch])
    values = values - values.mean(axis=0)

    def strength(hz: float) -> float:
        return float(np.abs(np.exp(-2j * np.pi * hz * times_s) @ values).sum())

    best = max(possible, key=strength)
    if strength(best) > 0.5 * np.abs(values).sum():  # A pure sinusoid gives π/4.
        return best
    # An islanded generator may run at any speed.
    return max([best, *(hz for hz in ISLAND_HZ if step_s * hz < 1 / MIN_PER_CYCLE)], key=strength)


def _bursts(times_s: np.ndarray, hz: float) -> list[slice]:
    """The stretches, of over half a cycle, that are sampled fast enough to be a waveform."""
    steps = np.diff(times_s) * hz
    fast = steps <= min(1.1 * max(1 / WAVEFORM_PER_CYCLE, steps.min()), 1.1 / MIN_PER_CYCLE)
    edges = np.flatnonzero(np.diff(fast, prepend=False, append=False)).reshape(-1, 2)
    whole = (times_s[edges[:, 1]] - times_s[edges[:, 0]]) * hz >= SHORTEST_CYCLES
    return [slice(first, last + 1) for first, last in edges[whole]]


def _resample(
    record: Record, volts: np.ndarray, skews_s: np.ndarray, hz: float
) -> tuple[np.ndarray, np.ndarray, int]:
    """Every new sample lies on one grid from time zero, and whole cycles are left out of long gaps."""
    bursts = _bursts(record.times_s, hz)
    if not bursts:
        raise NoWaveform("the record is too short to measure a cycle", file=record.name)
    cycles = sum(np.ptp(record.times_s[burst]) for burst in bursts) * hz
    mean_per_cycle = sum(burst.stop - burst.start for burst in bursts) / cycles
    per_cycle = int(np.clip(4 * round(mean_per_cycle / 4), WAVEFORM_PER_CYCLE, MAX_PER_CYCLE))
    ticks: list[np.ndarray] = []
    values = []
    for burst in bursts:
        times_s = record.times_s[burst]
        first, last = times_s[[0, -1]] * hz * per_cycle
        grid = np.arange(np.ceil(first), np.floor(last) + 1)
        if ticks:
            gap = per_cycle + int(grid[0] - ticks[-1][-1] - 1) % per_cycle
            ticks.append(np.linspace(ticks[-1][-1], grid[0], gap + 2)[1:-1])
            values.append(np.full((gap, len(skews_s)), np.nan))
        ticks.append(grid)
        resampled = np.empty((len(grid), len(skews_s)))
        for columns in _sampled_alike(volts[burst], skews_s):
            own_times_s = times_s + skews_s[columns[0]]
            wanted_s = grid / (hz * per_cycle)
            resampled[:, columns] = _interpolate(own_times_s, volts[burst].T[columns], wanted_s, hz).T
        values.append(resampled)
    return np.concatenate(ticks) / (hz * per_cycle), np.concatenate(values), per_cycle


def _sampled_alike(values: np.ndarray, skews_s: np.ndarray) -> list[list[int]]:
    """The columns, in groups that share a skew and miss the same samples."""
    groups = defaultdict(list)
    for column, skew_s in enumerate(skews_s):
        groups[skew_s, np.isnan(values[:, column]).tobytes()].append(column)
    return list(groups.values())


def _interpolate(times_s: np.ndarray, values: np.ndarray, wanted_s: np.ndarray, hz: float) -> np.ndarray:
    """The cubic through the four nearest known samples; NaN where over a sixth of a cycle is missing.

    `values` are (channels, samples), of channels that miss the same samples.
    """
    known = np.flatnonzero(~np.isnan(values[0]))
    interpolated = np.full((len(values), wanted_s.size), np.nan)
    if known.size < 4:
        return interpolated
    first = np.clip(np.searchsorted(times_s[known], wanted_s) - 2, 0, known.size - 4)
    most_missing = max(1, (times_s.size - 1) / (np.ptp(times_s) * hz) / 6)
    for start in range(0, wanted_s.size, _BLOCK_SAMPLES):
        block = slice(start, start + _BLOCK_SAMPLES)
        nodes = known[first[block] + np.arange(4)[:, None]]
        offsets = wanted_s[block] - times_s[nodes]
        others = offsets[_OTHER_NODES]
        weights = others.prod(axis=1) / (others - offsets[:, None]).prod(axis=1)  # Lagrange's
        is_far = np.abs(offsets).min(axis=0) * hz > 0.2
        weights[0, (np.diff(nodes, axis=0).max(axis=0) > 1 + most_missing) | is_far] = np.nan
        interpolated[:, block] = np.einsum("cns,ns->cs", np.take(values, nodes, axis=1), weights)
    return interpolated


def cycle_phasors(volts: np.ndarray, per_cycle: int, hop: int) -> np.ndarray:
    """Peak phasors of the one-cycle windows that start every `hop` samples, against the first sample."""
    turns = np.exp(-2j * np.pi * np.arange(per_cycle) / per_cycle) * 2 / per_cycle
    if len(volts) < per_cycle:
        return np.empty((0, volts.shape[1]), complex)
    windows = np.lib.stride_tricks.sliding_window_view(volts, per_cycle, axis=0)[::hop]
    starts = np.arange(len(windows)) * hop
    return windows @ turns * np.exp(-2j * np.pi * starts / per_cycle)[:, None]


def _slip(volts: np.ndarray, per_cycle: int) -> float:
    """How much faster than assumed the phasors turn, in turns a cycle, over the first steady cycles."""
    phasors = cycle_phasors(volts, per_cycle, per_cycle // 2)
    sizes = np.nan_to_num(np.linalg.norm(phasors, axis=1))
    live = np.flatnonzero(np.minimum(sizes[2:], sizes[:-2]) > 0.3 * sizes.max(initial=0))[:40]
    if not live.size:
        return 0.0
    earlier = phasors[live]
    later = phasors[live + 2]
    steady = np.abs(np.abs(later) - np.abs(earlier)).max(axis=1) < 0.01 * sizes[live]
    turns = np.angle((later * earlier.conj()).sum(axis=1)) / (2 * np.pi)
    return float(np.clip(np.median(turns[steady][:3] if steady.any() else turns), -0.1, 0.1))
